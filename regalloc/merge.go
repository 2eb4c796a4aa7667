package regalloc

import "slices"

// Where paths meet, the registers' contents are modelled on the most important path, and the other edges pay to
// match. A value that some paths lack keeps its register if reloading it on those costs less than reloading it at
// its use. That is what confines the cost of a cold call to the cold path.
//
// A loop's header also takes in the values that the loop wants, constants among them, so that they are loaded on
// the way in. Its back edges are still unknown; review.go corrects the guess.

// candidate is a value that may start a block in a register.
type candidate struct {
	value   VReg
	reg     reg     // where the model path has it
	other   reg     // where some other path has it
	unsaved bool    // on some path
	missing float32 // the frequency of the paths that would have to load it
}

type merger struct {
	candidates []candidate
}

// nearly makes a comparison of frequencies go the same way whatever the rounding.
const nearly = 0.98

func (a *allocator) merge(b int32) {
	l := a.headed(b)
	if l != nil {
		a.startTrial(l)
	} else if a.homeLoop != a.blocks[b].loop {
		a.setHomes(a.blocks[b].loop)
	}
	model := a.modelPath(b)
	a.wantAtStart(b)
	a.gatherCandidates(b, model, l != nil)
	total := a.surveyPaths(b, model)
	a.releaseAll()

	kept := a.candidates[:0]
	for k := range a.candidates {
		c := &a.candidates[k]
		if d := a.demandFor(c.value); l == nil && a.worthKeeping(c, d, total) || l != nil && a.worthCarrying(c, d, l) {
			kept = append(kept, *c)
		} else {
			a.turnAway(c)
		}
	}
	a.candidates = kept
	a.dropExcess()
	a.seatCandidates(b, l)
	a.blocks[b].entry = a.record()
}

// modelPath is the scanned predecessor with the most to lose.
func (a *allocator) modelPath(b int32) int32 {
	model, most := none, float32(-1)
	for _, p := range a.preds.of(b) {
		info := &a.blocks[p]
		if stake := info.freq * float32(2+info.exit.end-info.exit.first); a.precedes(p, b) && stake > most {
			model, most = p, stake
		}
	}
	return model
}

func (a *allocator) gatherCandidates(b, model int32, header bool) {
	a.restore(model)
	a.candidates = a.candidates[:0]
	add := func(v VReg, r reg) { a.candidates = append(a.candidates, candidate{value: v, reg: r, other: noReg}) }
	for _, h := range within(a.holdings, a.blocks[model].exit) {
		if a.see(h.value).next != dead {
			add(h.value, h.reg)
		}
	}
	if header {
		for _, d := range a.wanted {
			if val := a.see(d.value); val.reg == noReg && !val.isParamOf(b) {
				add(d.value, noReg)
			}
		}
	}
	for k, p := range a.f.Blocks[b].Params {
		param := a.see(p)
		if param.entry, param.unused = noReg, param.next == dead; !param.unused {
			add(p, a.values[a.f.Blocks[model].Args[k]].reg)
		}
	}
}

// surveyPaths looks for the candidates in each scanned predecessor, and returns the frequency of those together.
func (a *allocator) surveyPaths(b, model int32) (total float32) {
	survey := func(p int32) {
		freq := a.blocks[p].freq
		total += freq
		for k := range a.candidates {
			c := &a.candidates[k]
			v := a.passedFrom(p, b, c.value)
			switch val := &a.values[v]; {
			case val.reg != noReg:
				c.other, c.unsaved = val.reg, c.unsaved || !val.saved && !val.constant
			case v != c.value && (val.constant || a.see(v).next != dead):
				// This argument cannot be in the parameter's slot already, so a register is no dearer.
			default:
				c.missing += freq
			}
		}
	}
	survey(model)
	for _, p := range a.preds.of(b) {
		if p != model && a.precedes(p, b) {
			a.restore(p)
			survey(p)
		}
	}
	return total
}

// worthKeeping says whether c should have a register where forward paths of frequency total meet.
func (a *allocator) worthKeeping(c *candidate, d *demand, total float32) bool {
	switch {
	case d != nil && c.missing < nearly*d.chance*total:
		return true
	case a.isAtHome(c.value):
		return 2*c.missing < total
	case a.values[c.value].constant:
		return false
	}
	return c.missing == 0 || c.unsaved && c.missing*coldRatio < total
}

// worthCarrying says whether c should have a register at the header of l.
func (a *allocator) worthCarrying(c *candidate, d *demand, l *loop) bool {
	if l.tries > 0 {
		return slices.Contains(within(a.admitted, l.admitted), c.value)
	}
	val, freq := &a.values[c.value], a.blocks[l.header].freq
	clobbered := min(l.callFreq, max(0, freq-l.entryFreq))
	switch used := l.uses(d); {
	case val.isParamOf(l.header):
		return used || l.callFreq*coldRatio < freq
	case used && clobbered < float32(nearly*d.chance*(freq-l.entryFreq))+minFreq && nearly*c.missing <= d.chance*freq:
		return true
	case val.constant && d == nil && !a.isAtHome(c.value):
		return false
	}
	return c.missing == 0 && l.callFreq < nearly*l.entryFreq
}

// uses says whether d, which may be nil, is a demand at the header from within the loop.
func (l *loop) uses(d *demand) bool { return d != nil && d.depth >= l.depth }

func (a *allocator) turnAway(c *candidate) {
	if c.reg != noReg && !a.values[c.value].isParamOf(a.block) {
		freq := a.blocks[a.block].freq
		if l := a.headed(a.block); l != nil {
			freq = l.entryFreq
		}
		a.noteEviction(c.value, max(0, freq-c.missing))
	}
}

// dropExcess leaves no more candidates in a class than it has registers.
func (a *allocator) dropExcess() {
	a.quotas = zeroed(a.quotas, len(a.classes))
	excess := false
	for _, c := range a.candidates {
		class := a.values[c.value].class
		a.quotas[class]++
		excess = excess || a.quotas[class] > a.classes[class].size
	}
	if !excess {
		return
	}
	a.ranking = a.ranking[:0]
	for k, c := range a.candidates {
		remoteness := float32(neverWanted)
		if d := a.demandFor(c.value); d != nil {
			remoteness = d.remoteness(0, a.blocks[a.block].depth)
		}
		a.ranking.add(floatKey(remoteness*a.cheapness(&a.values[c.value])), k)
	}
	clear(a.quotas)
	for _, entry := range a.ranking.sorted() {
		c := &a.candidates[entry.index()]
		class := a.values[c.value].class
		if a.quotas[class]++; a.quotas[class] > a.classes[class].size {
			a.turnAway(c)
			c.value = noValue
		}
	}
	a.candidates = slices.DeleteFunc(a.candidates, func(c candidate) bool { return c.value == noValue })
}

// seatCandidates gives each candidate a register, where it is already if possible. At the header of a loop l they
// make way for the loop's Fixed operands.
func (a *allocator) seatCandidates(b int32, l *loop) {
	fixed := &noRegs
	if l != nil {
		fixed = &l.fixed
	}
	a.claims, a.shunned = claims{}, a.homeRegs
	a.shunned.addAll(fixed)
	round := func(choose func(c candidate, param bool) reg) {
		for _, c := range a.candidates {
			val := &a.values[c.value]
			if val.reg != noReg {
				continue
			}
			param := val.isParamOf(b)
			if r := choose(c, param); r != noReg && a.free.has(r) {
				a.settle(c.value, r)
				if val.saved = !c.unsaved && !param; param {
					val.entry = r
				}
			}
		}
	}
	round(func(c candidate, param bool) reg {
		if hint := a.values[c.value].hint; param && fixed.has(hint) {
			return hint
		}
		if param || fixed.has(c.reg) {
			return noReg
		}
		return c.reg
	})
	round(func(c candidate, _ bool) reg {
		for _, r := range [...]reg{c.reg, c.other} {
			if a.free.has(r) && !fixed.has(r) {
				return r
			}
		}
		return noReg
	})
	round(func(c candidate, _ bool) reg {
		r := a.idle(c.value, reading, false)
		if fixed.has(r) {
			r = a.idleOutside(a.values[c.value].class, fixed, r)
		}
		return r
	})
}

// idleOutside is a free register of a class that is not in avoid, or else fallback.
func (a *allocator) idleOutside(class Class, avoid *regSet, fallback reg) reg {
	c := &a.classes[class]
	for w := c.firstWord; w < c.endWord; w++ {
		if word := a.available(c, w, reading) &^ avoid[w]; word != 0 {
			return lowest(w, word)
		}
	}
	return fallback
}
