package regalloc

import "slices"

// sequencer turns simultaneous moves into a sequence. Its tables are indexed by place, and zero between uses.
type sequencer struct {
	group   []Move
	emitted []Move
	readers []int32
	blocked []int32 // one more than the index in group of the move that waits to write here
	// parking is a slot for breaking a cycle when the scratch register is needed on the way round.
	parking int32
}

const registerPlaces = 256

// place numbers the registers and slots together, after place 0 for constants.
func place(loc Loc) int32 {
	switch loc.Kind {
	case InRegister:
		return 1 + loc.Index
	case InSlot:
		return 1 + registerPlaces + loc.Index
	}
	return 0
}

// emitMoves gathers the moves of every pass in layout order.
func (a *allocator) emitMoves() {
	places := 1 + registerPlaces + int(a.result.SpillWords)
	a.readers, a.blocked = zeroed(a.readers, places), zeroed(a.blocked, places)
	a.emitted, a.group, a.parking = a.emitted[:0], a.group[:0], none
	early := a.earlyStores.sorted()
	storeUpTo := func(i int32) {
		for ; len(early) > 0 && early[0].key() <= uint32(i); early = early[1:] {
			s := &a.spilled[early[0].index()]
			a.emitted = append(a.emitted, Move{int32(early[0].key()), s.value, s.born, Loc{InSlot, s.slot}})
		}
	}
	for b := range int32(len(a.blocks)) {
		info, block, first := &a.blocks[b], &a.f.Blocks[b], len(a.emitted)
		for moves := within(a.moves, info.moves); len(moves) > 0; {
			i := moves[0].Before
			storeUpTo(i)
			for ; len(moves) > 0 && moves[0].Before == i; moves = moves[1:] {
				a.join(moves[0])
			}
			a.sequence()
		}
		storeUpTo(block.End - 1)
		if len(block.Succs) > 1 {
			a.hoistEdge(b)
		} else {
			a.emitEdge(b, block.End-1)
		}
		a.advanceReloads(a.emitted[first:], block.First)
	}
	if len(a.emitted) > 0 {
		a.result.Moves = slices.Clone(a.emitted)
	}
}

// emitEdge emits the moves of the edge that leaves b.
func (a *allocator) emitEdge(b, before int32) {
	for _, m := range within(a.edgeMoves, a.blocks[b].edgeMoves) {
		m.Before = before
		a.join(m)
	}
	for _, arg := range within(a.arguments, a.blocks[b].arguments) {
		if k := a.values[arg.param].spill; k != none && a.spilled[k].place == onEdges && !a.isInParamSlot(arg) {
			a.group = append(a.group, Move{before, arg.value, a.resolve(arg.from), Loc{InSlot, a.spilled[k].slot}})
		}
	}
	a.sequence()
}

// join adds m to the group, unless it is a store that an earlier one has replaced.
func (a *allocator) join(m Move) {
	if m.To.Kind != InSlot || a.spilled[a.values[m.VReg].spill].place == atEvictions {
		m.From, m.To = a.resolve(m.From), a.resolve(m.To)
		a.group = append(a.group, m)
	}
}

// sequence emits the group so that no location is written before it has been read, and empties it.
func (a *allocator) sequence() {
	for _, m := range a.group {
		a.readers[place(m.From)]++
	}
	for k, m := range a.group {
		if to := place(m.To); a.readers[to] > 0 {
			a.blocked[to] = int32(k) + 1
		} else {
			a.emit(m)
			a.unblock(m.From)
		}
	}
	for k, m := range a.group {
		if a.blocked[place(m.To)] != 0 {
			a.breakCycle(k)
		}
	}
	a.group = a.group[:0]
}

// unblock notes that from has been read, and emits the chain of moves that were waiting for that.
func (a *allocator) unblock(from Loc) {
	for {
		at := place(from)
		if a.readers[at]--; a.readers[at] > 0 || a.blocked[at] == 0 {
			return
		}
		m := a.group[a.blocked[at]-1]
		a.blocked[at] = 0
		a.emit(m)
		from = m.From
	}
}

// breakCycle emits the cycle of moves through number k of the group, by setting one value aside.
func (a *allocator) breakCycle(k int) {
	first, betweenSlots := a.group[k], 0
	for m := first; ; {
		if m.From.Kind == InSlot && m.To.Kind == InSlot {
			first = m
			betweenSlots++
		}
		if m = a.group[a.blocked[place(m.From)]-1]; m == a.group[k] {
			break
		}
	}
	aside := a.scratchFor(first.VReg)
	if betweenSlots > 1 {
		if a.parking == none {
			a.parking = a.newSlot(2)
		}
		aside = Loc{InSlot, a.parking}
	}
	a.emit(Move{first.Before, first.VReg, first.From, aside})
	a.blocked[place(first.To)] = 0
	a.unblock(first.From)
	a.emit(Move{first.Before, first.VReg, aside, first.To})
}

func (a *allocator) emit(m Move) {
	if m.From.Kind != InRegister && m.To.Kind != InRegister {
		scratch := a.scratchFor(m.VReg)
		a.emitted = append(a.emitted, Move{m.Before, m.VReg, m.From, scratch})
		m.From = scratch
	}
	a.emitted = append(a.emitted, m)
}

func (a *allocator) scratchFor(v VReg) Loc {
	return Loc{InRegister, int32(a.classes[a.values[v].class].scratch)}
}
