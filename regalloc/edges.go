package regalloc

// argument is a value passed along an edge to a parameter, which may turn out to need it in its slot.
type argument struct {
	value, param VReg
	from         Loc
	saved        bool // the value's own slot holds it
	freq         float32
}

type edges struct {
	edgeMoves []Move
	arguments []argument
}

// connectBlocks finds the moves that turn what each block leaves into what its successor expects. Only a merge
// expects anything else, and since no edge is critical, its moves go before the jumps to it.
func (a *allocator) connectBlocks() {
	a.edgeMoves, a.arguments = a.edgeMoves[:0], a.arguments[:0]
	for _, b := range a.order {
		if !a.isMerge(b) {
			continue
		}
		a.markLiveIn(b)
		for _, p := range a.preds.of(b) {
			a.connect(p, b)
		}
		a.clearLiveIn(b)
	}
}

func (a *allocator) connect(p, b int32) {
	a.restore(p)
	pred, jump := &a.blocks[p], a.f.Blocks[p].End-1
	firstMove, firstArgument := len(a.edgeMoves), len(a.arguments)
	var mayStayUnsaved regSet
	for _, h := range within(a.holdings, a.blocks[b].entry) {
		v := a.passedFrom(p, b, h.value)
		r := a.values[v].reg
		if r != h.reg {
			a.edgeMoves = append(a.edgeMoves, Move{jump, v, a.locate(v), a.inRegister(h.reg)})
		}
		if !h.saved && !a.values[h.value].isParamOf(b) {
			mayStayUnsaved.add(r)
		}
	}
	for _, h := range within(a.holdings, pred.exit) {
		if !h.saved && !mayStayUnsaved.has(h.reg) && a.isLive(&a.values[h.value]) {
			a.edgeMoves = append(a.edgeMoves, Move{jump, h.value, a.inRegister(h.reg), slotOf(h.value)})
		}
	}
	for k, v := range a.f.Blocks[p].Args {
		if val, param := &a.values[v], a.f.Blocks[b].Params[k]; !a.values[param].unused {
			a.arguments = append(a.arguments, argument{v, param, a.locate(v), val.reg == noReg || val.saved, pred.freq})
		}
	}
	pred.edgeMoves, pred.arguments = since(a.edgeMoves, firstMove), since(a.arguments, firstArgument)
}
