package regalloc

import "math/bits"

// hintDepth bounds the chain of parameters followed for a hint.
const hintDepth = 4

// preferred is the register in which v would save a move later on, or noReg.
func (a *allocator) preferred(v VReg) reg {
	val := &a.values[v]
	if a.isAtHome(v) && !val.isParamOf(a.loops[a.homeLoop].header) {
		return val.home
	}
	for range hintDepth {
		if val.becomes == noValue {
			break
		}
		if val = &a.values[val.becomes]; val.entry != noReg {
			return val.entry
		}
	}
	return val.hint
}

// unclaimed is word w of the registers of c that the instruction has not claimed for h.
func (a *allocator) unclaimed(c *class, w uint8, h halves) uint64 {
	w &= 3
	word := c.regs[w]
	if h&reading != 0 {
		word &^= a.early[w]
	}
	if h&writing != 0 {
		word &^= a.late[w]
	}
	return word
}

// available is the part of unclaimed that can be had without an eviction.
func (a *allocator) available(c *class, w uint8, h halves) uint64 {
	word := a.free[w&3]
	if h == writing {
		word |= a.leaving[w&3]
	}
	return word & a.unclaimed(c, w, h)
}

func (a *allocator) isAvailable(c *class, r reg, h halves) bool {
	return a.available(c, uint8(r>>6), h)&(1<<(r&63)) != 0
}

// hinted is the register that v has a reason to want, if it is available, or else noReg.
func (a *allocator) hinted(v VReg, h halves, seize bool) reg {
	val := &a.values[v]
	c := &a.classes[val.class]
	if r := a.preferred(v); r != noReg && (a.isAvailable(c, r, h) || seize && a.canSeize(val, r, h)) {
		return r
	}
	// Another path may have left it there.
	if r := val.last; r != noReg && val.global != none && !a.shunned.has(r) && a.isAvailable(c, r, h) {
		return r
	}
	return noReg
}

// canSeize says whether val may push the value out of r, because that costs nothing or would soon happen anyway.
func (a *allocator) canSeize(val *value, r reg, h halves) bool {
	if a.unclaimed(&a.classes[val.class], uint8(r>>6), h)&(1<<(r&63)) == 0 {
		return false
	}
	held := &a.values[a.held[r]]
	doomed := r == val.hint && 2*val.hintFreq > a.blocks[a.block].freq || a.callComesFirst(held.next)
	return (doomed || held.saved || held.constant || held.reg == noReg) && !a.isWanted(a.held[r])
}

// isWanted says whether v is expected to need a register before the next call.
func (a *allocator) isWanted(v VReg) bool {
	switch next := a.values[v].next; {
	case a.callComesFirst(next):
		return false
	case next < beyond || a.isAtHome(v):
		return true
	default:
		return next == beyond && a.demandAtEnd(v) != nil
	}
}

func (a *allocator) demandAtEnd(v VReg) *demand {
	if !a.knowsEnd {
		a.wantAtEnd(a.block)
		a.knowsEnd = true
	}
	return a.demandFor(v)
}

// idle is the best register for v that can be had without a loss, or noReg. Only if seize is set may it be occupied.
func (a *allocator) idle(v VReg, h halves, seize bool) reg {
	if r := a.hinted(v, h, seize); r != noReg {
		return r
	}
	return a.unhinted(&a.classes[a.values[v].class], h)
}

// unhinted is the available register of c that others are least likely to want, or noReg.
func (a *allocator) unhinted(c *class, h halves) reg {
	fallback := noReg
	for w := c.firstWord; w < c.endWord; w++ {
		word := a.available(c, w, h)
		if good := word &^ a.shunned[w&3]; good != 0 {
			// An operand's register suits a back end that has a shorter form for two addresses.
			if shared := good & a.leaving[w&3]; shared != 0 {
				good = shared
			}
			return lowest(w, good)
		}
		if word != 0 && fallback == noReg {
			fallback = lowest(w, word)
		}
	}
	return fallback
}

// take finds v a register, whatever has to be evicted. It fails with noReg.
func (a *allocator) take(v VReg, h halves) reg {
	r := a.idle(v, h, true)
	if r == noReg {
		if r = a.victim(v, h, -1); r == noReg {
			a.failf("instruction %d needs more registers than class %d has", a.at, a.values[v].class)
		}
	}
	return r
}

// spare finds v a register for the whole instruction, evicting only a value more remote than limit.
func (a *allocator) spare(v VReg, limit float32) reg {
	if r := a.idle(v, throughout, true); r != noReg {
		return r
	}
	return a.victim(v, throughout, limit)
}

// victim is the register of v's class whose value is most remote, and more so than limit, or noReg.
func (a *allocator) victim(v VReg, h halves, limit float32) reg {
	c, best := &a.classes[a.values[v].class], noReg
	for w := c.firstWord; w < c.endWord; w++ {
		for r := range ones(int32(w), a.unclaimed(c, w, h)) {
			held := a.held[reg(r)]
			if remoteness := a.remoteness(held, a.values[held].next); remoteness > limit {
				best, limit = reg(r), remoteness
			}
		}
	}
	return best
}

// callComesFirst says whether a call in this block will evict a value before its next use.
func (a *allocator) callComesFirst(next int32) bool {
	return next > a.nextCall && a.nextCall < a.f.Blocks[a.block].End && next != anywhere
}

// remoteness says how little is lost by evicting v, given its next use.
func (a *allocator) remoteness(v VReg, next int32) float32 {
	remoteness := float32(neverWanted)
	switch {
	case next == dead:
		// The instruction reads it for the last time.
		return 0
	case a.callComesFirst(next):
		return 8 * neverWanted
	case next < beyond:
		remoteness = float32(next - a.at)
	case next == beyond:
		if d := a.demandAtEnd(v); d != nil {
			remoteness = d.remoteness(a.f.Blocks[a.block].End-a.at, a.blocks[a.block].depth)
		}
	}
	return remoteness * a.cheapness(&a.values[v])
}

// cheapness favours evicting a constant, and then a value that needs no store here.
func (a *allocator) cheapness(val *value) float32 {
	switch {
	case val.constant:
		return 4
	case val.saved && val.reg != noReg || 2*a.blocks[val.block].freq < a.blocks[a.block].freq:
		return 2
	}
	return 1
}

// chooseForReload finds a register for v, which is in its slot. Reloads take turns from the top of the file, away
// from the registers that have just been in use, so that they can be started early.
func (a *allocator) chooseForReload(v VReg, h halves) reg {
	if r := a.hinted(v, h, true); r != noReg {
		return r
	}
	avoid := a.shunned
	for _, recent := range a.reloaded {
		avoid.add(recent)
	}
	r := a.lastAvailable(&a.classes[a.values[v].class], h, &avoid)
	if r == noReg {
		return a.take(v, h)
	}
	a.reloaded = [...]reg{r, a.reloaded[0]}
	return r
}

// lastAvailable is the least preferred available register outside avoid, or noReg.
func (a *allocator) lastAvailable(c *class, h halves, avoid *regSet) reg {
	for w := c.endWord; w > c.firstWord; w-- {
		if word := a.available(c, w-1, h) &^ avoid[(w-1)&3]; word != 0 {
			return lowest(w-1, 1<<(bits.Len64(word)-1))
		}
	}
	return noReg
}

// chooseForDef finds a register for the plain Def k of in.
func (a *allocator) chooseForDef(k int, in Instr) reg {
	v := a.ops[k].VReg
	c := &a.classes[a.values[v].class]
	if in.Copy && k == 0 && a.ops[1].Where != Anywhere {
		// The source gives up its register if it dies, or was only loaded for the copy.
		r := a.numbers[a.locs[1].Reg()]
		if c.regs.has(r) && !a.late.has(r) && (a.leaving.has(r) || a.values[a.ops[1].VReg].reg != r) {
			return r
		}
	}
	if a.after[k] == dead {
		// An in-order machine may still be writing this one, so use the register that will be taken last.
		if r := a.lastAvailable(c, writing, &noRegs); r != noReg {
			return r
		}
	}
	return a.take(v, writing)
}
