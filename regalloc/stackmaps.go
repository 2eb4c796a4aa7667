package regalloc

import "slices"

// emitStackMaps gives every call a map. Whatever lives through a call is in its slot by then.
func (a *allocator) emitStackMaps() {
	a.result.StackMaps = slices.Grow(a.result.StackMaps, a.calls)
	for b := range a.f.Blocks {
		block, first := &a.f.Blocks[b], len(a.result.StackMaps)
		for i := a.blocks[b].firstCall; i < block.End; i = a.callFrom(i+1, block.End) {
			a.result.StackMaps = append(a.result.StackMaps, StackMap{Instr: i})
		}
		if maps := a.result.StackMaps[first:]; a.hasRefs && len(maps) > 0 {
			a.fillStackMaps(block, maps)
		}
	}
}

// fillStackMaps goes backwards over a block, with the live references as a sparse set.
func (a *allocator) fillStackMaps(block *Block, maps []StackMap) {
	live := a.liveRefs[:0]
	has := func(v VReg) bool {
		k := a.values[v].index
		return uint(k) < uint(len(live)) && live[k] == v
	}
	add := func(v VReg) {
		if a.f.VRegs[v].Ref && a.values[v].spill != none && !has(v) {
			a.values[v].index = int32(len(live))
			live = append(live, v)
		}
	}
	for _, s := range block.Succs {
		for _, word := range a.liveIn.of(s) {
			for g := range ones(word.index, word.bits) {
				add(a.globals[g])
			}
		}
	}
	for _, arg := range block.Args {
		add(arg)
	}
	for i := block.End - 1; len(maps) > 0; i-- {
		ops := a.f.OperandsOf(i)
		for _, o := range ops {
			if o.Role == LateUse {
				add(o.VReg)
			} else if o.Role >= Def && has(o.VReg) {
				k, last := a.values[o.VReg].index, live[len(live)-1]
				live[k], a.values[last].index = last, k
				live = live[:len(live)-1]
			}
		}
		if m := &maps[len(maps)-1]; m.Instr == i {
			m.Slots = slices.Grow(m.Slots, len(live))
			for _, v := range live {
				m.Slots = append(m.Slots, a.resolve(slotOf(v)).Index)
			}
			slices.Sort(m.Slots)
			maps = maps[:len(maps)-1]
		}
		for _, o := range ops {
			if o.Role == Use {
				add(o.VReg)
			}
		}
	}
	a.liveRefs = live
}
