package regalloc

import "math"

// Between instructions a value is in at most one register, and a live value that is in none is in its slot or is
// a constant. Until slots are assigned, the Index of an InSlot location is the VReg whose slot it is.

// Besides an instruction, a value's next use can be one of these.
const (
	dead     int32 = -1
	beyond   int32 = math.MaxInt32 - 1 // in a later block, if anywhere
	anywhere int32 = math.MaxInt32     // only Anywhere operands are left
)

// holding is a register's contents at the start or end of a block.
type holding struct {
	value VReg
	reg   reg
	saved bool
}

type scanner struct {
	held [256]VReg
	free regSet

	holdings []holding
	moves    []Move  // those before one instruction are simultaneous
	nextUses []int32 // by operand: its value's next use after the instruction
	steps    []step  // by operand
	shapes   []step  // by instruction of the block: its operands' steps together

	block    int32
	stamp    int32 // counts the blocks scanned
	nextCall int32 // in the block, or its end
	knowsEnd bool  // wanted is the demand at the block's end

	// shunned is the registers that values without a hint stay out of, since others will want them.
	shunned regSet

	merger
	reviewer
}

func (a *allocator) scan() {
	a.holdings, a.moves, a.evictions, a.admitted = a.holdings[:0], a.moves[:0], a.evictions[:0], a.admitted[:0]
	a.nextUses, a.steps = sized(a.nextUses, len(a.f.Operands)), sized(a.steps, len(a.f.Operands))
	a.spilled, a.pendingLoads, a.displaced = a.spilled[:0], a.pendingLoads[:0], a.displaced[:0]
	a.free, a.stamp, a.block, a.demandFound = a.all, 0, none, false
	for r := range a.regCount {
		a.held[r] = noValue
	}
	a.budget, a.furthest = 0, none
	a.setHomes(0)
	for rank := int32(0); int(rank) < len(a.order) && a.err == nil; {
		a.scanBlock(a.order[rank])
		rank = a.rankAfter(rank)
	}
}

func (a *allocator) scanBlock(b int32) {
	block, info := &a.f.Blocks[b], &a.blocks[b]
	previous := a.block
	a.block, a.knowsEnd = b, false
	a.stamp++
	a.markLiveOut(b)
	fixed := a.lookAhead(block)
	if a.isMerge(b) {
		a.merge(b)
	} else if b != 0 {
		a.inherit(a.preds.of(b)[0], previous)
	}
	a.clearLiveOut(b)

	if a.homeLoop != info.loop {
		a.setHomes(info.loop)
	}
	a.shunned = a.homeRegs
	a.shunned.addAll(&fixed)
	first := len(a.moves)
	a.reloaded = [...]reg{noReg, noReg}
	a.nextCall = info.firstCall
	for i := block.First; i < block.End && a.err == nil; i++ {
		if i > a.nextCall {
			a.nextCall = a.callFrom(i, block.End)
		}
		if shape := a.shapes[i-block.First]; shape&^simpleSteps != 0 || shape != 0 && !a.scanSimple(i) {
			a.scanInstr(i, shape)
		}
	}
	info.moves, info.exit = since(a.moves, first), a.record()
	a.proposeEntries(b)
}

// callFrom is the first call among the instructions [i, end), or end.
func (a *allocator) callFrom(i, end int32) int32 {
	for i < end && !a.f.Instrs[i].Call {
		i++
	}
	return i
}

// lookAhead goes backwards over a block to find each operand's step and next use. It leaves each value's next
// at its first use, and returns the registers that the block's instructions insist on.
func (a *allocator) lookAhead(block *Block) (fixed regSet) {
	a.shapes = sized(a.shapes, int(block.End-block.First))
	for i := block.End - 1; i >= block.First; i-- {
		in := a.f.Instrs[i]
		ops, steps, nextUses := a.f.Operands[in.First:in.End], a.steps[in.First:in.End], a.nextUses[in.First:in.End]
		var shape step
		if in.Call || in.Copy {
			shape = unusual
		}
		for k, o := range ops {
			nextUses[k], steps[k] = a.see(o.VReg).next, stepFor[o.Where&7][o.Role&3]
			shape |= steps[k]
		}
		defs := 0
		for _, o := range ops {
			switch val := &a.values[o.VReg]; {
			case o.Role >= Def:
				defs++
			case o.Where != Anywhere:
				val.next = i
			case val.next == dead && !val.constant:
				val.next = anywhere
			}
		}
		if defs > 1 {
			shape |= unusual
		}
		if shape&(fixedOperand|reusingDef) != 0 {
			for k, o := range ops {
				switch {
				case o.Where == Fixed && i > 0 && (o.Role < Def || !in.Call):
					fixed.add(a.numbers[o.Reg])
				case o.Where != Reuse:
				case ops[o.Reg].Where == Fixed:
					steps[k] = fixedOperand
				default:
					steps[o.Reg] = reusedUse
				}
			}
		}
		a.shapes[i-block.First] = shape
	}
	return fixed
}

// see returns v with a next that is good for this block. Only in a loop does a constant outlive its last use.
func (a *allocator) see(v VReg) *value {
	val := &a.values[v]
	if val.seen != a.stamp {
		val.seen, val.next = a.stamp, dead
		if a.isLive(val) || val.constant && a.blocks[a.block].depth > 0 {
			val.next = beyond
		}
	}
	return val
}

// inherit starts a block with what its only predecessor left, which is still in place if it was scanned last.
func (a *allocator) inherit(pred, previous int32) {
	if pred != previous {
		a.restore(pred)
	}
	for _, h := range within(a.holdings, a.blocks[pred].exit) {
		if val := a.see(h.value); val.next == dead {
			val.reg = noReg
			a.release(h.reg)
		}
	}
}

// proposeEntries makes the first path to reach a merge suggest its parameters' registers to the other paths.
func (a *allocator) proposeEntries(b int32) {
	block := &a.f.Blocks[b]
	if len(block.Args) == 0 || !a.precedes(b, block.Succs[0]) {
		return
	}
	for k, p := range a.f.Blocks[block.Succs[0]].Params {
		if param := &a.values[p]; param.entry == noReg {
			param.entry = a.values[block.Args[k]].reg
		}
	}
}

func (a *allocator) hold(r reg, v VReg) {
	a.held[r] = v
	a.free.remove(r)
}

func (a *allocator) release(r reg) {
	a.held[r] = noValue
	a.free.add(r)
}

// settle makes r the register of v.
func (a *allocator) settle(v VReg, r reg) {
	a.hold(r, v)
	a.values[v].reg, a.values[v].last = r, r
}

// record returns the extent of a copy of the registers' contents.
func (a *allocator) record() extent {
	first := len(a.holdings)
	for w, all := range &a.all {
		for r := range ones(int32(w), all&^a.free[w]) {
			v := a.held[reg(r)]
			a.holdings = append(a.holdings, holding{v, reg(r), a.values[v].saved})
		}
	}
	return since(a.holdings, first)
}

// restore sets the registers to what they hold at the end of b.
func (a *allocator) restore(b int32) {
	a.releaseAll()
	for _, h := range within(a.holdings, a.blocks[b].exit) {
		a.hold(h.reg, h.value)
		a.values[h.value].reg, a.values[h.value].saved = h.reg, h.saved
	}
}

func (a *allocator) releaseAll() {
	for w, all := range &a.all {
		for r := range ones(int32(w), all&^a.free[w]) {
			a.values[a.held[reg(r)]].reg, a.held[reg(r)] = noReg, noValue
		}
	}
	a.free = a.all
}

// locate is where v is best read from.
func (a *allocator) locate(v VReg) Loc {
	switch val := &a.values[v]; {
	case val.reg != noReg:
		return a.inRegister(val.reg)
	case val.constant:
		return Loc{IsConstant, int32(v)}
	}
	return slotOf(v)
}

func slotOf(v VReg) Loc { return Loc{InSlot, int32(v)} }
