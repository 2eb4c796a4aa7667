package regalloc

// The scan stores a value wherever it is evicted before its slot is known to hold it. That is right for a cold call
// in a hot loop, but wrong for a loop that evicts a value from outside, or for many evictions in turn. Since a value
// never changes, one store at its definition can replace all of those, and it does so whenever it runs less often.
//
// A parameter is defined on its edges. There the store is free if the argument is already in the same slot.

// storePlace is where a value is written to its slot.
type storePlace uint8

const (
	atEvictions storePlace = iota
	atDefinition
	onEdges
)

// spill is a value that needs a slot.
type spill struct {
	value  VReg
	place  storePlace
	stores int32   // at evictions
	freq   float32 // of those
	free   float32 // the frequency of edges on which a parameter needs no store
	born   Loc     // where it is defined
	slot   int32

	liveSince int32
	ranges    []extent // where its group is live, if it is the group's root
	refused   int32    // the last group found to overlap that
}

type spills struct {
	spilled     []spill
	earlyStores ranking // spills stored at their definitions, by the instruction that follows
	liveRefs    []VReg  // for stack maps
	slotter
}

func (a *allocator) needSlot(v VReg) *spill {
	val := &a.values[v]
	if val.spill == none {
		val.spill = int32(len(a.spilled))
		a.spilled = append(a.spilled, spill{value: v, liveSince: none, refused: none})
	}
	return &a.spilled[val.spill]
}

// countStores finds the values that need slots.
func (a *allocator) countStores() {
	for b := range a.blocks {
		info := &a.blocks[b]
		for _, moves := range [...][]Move{within(a.moves, info.moves), within(a.edgeMoves, info.edgeMoves)} {
			for k := range moves {
				if moves[k].To.Kind == InSlot {
					s := a.needSlot(moves[k].VReg)
					s.stores++
					s.freq += info.freq
				}
			}
		}
		for _, p := range a.f.Blocks[b].Params {
			if param := &a.values[p]; !param.unused && param.entry == noReg {
				a.needSlot(p).place = onEdges
			}
		}
	}
}

func (a *allocator) placeStores() {
	a.earlyStores = a.earlyStores[:0]
	for k := range a.spilled {
		s := &a.spilled[k]
		if val := &a.values[s.value]; !val.param && s.costsMoreThan(a.blocks[val.block].freq) {
			a.storeEarly(s, val.def+1, s.born)
		}
	}
	for _, b := range a.order {
		if len(a.f.Blocks[b].Params) > 0 {
			a.placeParamStores(b)
		}
	}
}

// costsMoreThan says whether the stores at evictions are worse than one of the given frequency. A single one wins a
// tie, since the value has had more time to arrive.
func (s *spill) costsMoreThan(freq float32) bool {
	return s.stores > 1 && s.freq > nearly*freq || nearly*s.freq > freq
}

func (a *allocator) storeEarly(s *spill, before int32, from Loc) {
	s.place = atDefinition
	s.born = from
	a.earlyStores.add(uint32(before), int(a.values[s.value].spill))
}

func (a *allocator) placeParamStores(b int32) {
	var total float32
	for _, p := range a.preds.of(b) {
		total += a.blocks[p].freq
		for _, arg := range within(a.arguments, a.blocks[p].arguments) {
			if k := a.values[arg.param].spill; k != none && (arg.value == arg.param || a.isInParamSlot(arg)) {
				a.spilled[k].free += arg.freq
			}
		}
	}
	for _, p := range a.f.Blocks[b].Params {
		param := &a.values[p]
		if param.spill == none {
			continue
		}
		switch s := &a.spilled[param.spill]; {
		case s.place == onEdges || !s.costsMoreThan(total-s.free):
		case s.free > 0:
			s.place = onEdges
		default:
			a.storeEarly(s, a.f.Blocks[b].First, a.inRegister(param.entry))
		}
	}
}

// isInParamSlot says whether an argument is in the slot of its parameter, which has one, before the edge's moves.
func (a *allocator) isInParamSlot(arg argument) bool {
	k := a.values[arg.value].spill
	if k == none {
		return false
	}
	s := &a.spilled[k]
	return s.slot == a.spilled[a.values[arg.param].spill].slot && (arg.saved || s.place != atEvictions)
}
