package regalloc

import (
	"cmp"
	"slices"
)

// Liveness says what must be kept; demand says what is worth a register. For the start of each block it lists the
// values that an instruction will need in a register before the next call, with the chance of that and the
// distance to it. An argument is wanted as much as its parameter is, and an Anywhere operand is not wanted at all.
//
// A list keeps only about as many values as there are registers, so the work is linear however many are live.
// Nothing iterates to a fixed point either: a second sweep over the loops carries demand round their back edges.

type demand struct {
	value    VReg
	chance   float32
	distance float32 // in instructions
	depth    int32   // of the innermost loop that the way to the use need not leave
}

type demands struct {
	demandLists []demand
	// wanted is a sparse set: the list being built or consulted.
	wanted []demand
	quotas []int
}

const (
	// Remoteness is a distance in instructions, or one of these.
	afterLoop   = 1e7
	neverWanted = 1e11

	// loopLength is the distance to get through a loop.
	loopLength = 100
	// negligible is a chance not worth carrying to earlier blocks.
	negligible = 1.0 / 1024
)

// remoteness says how little is lost by not having the value in a register, ahead instructions before the point
// that d describes, in a block at the given loop depth.
func (d *demand) remoteness(ahead, depth int32) float32 {
	remoteness := min((float32(ahead)+d.distance+1)/d.chance, afterLoop)
	if d.depth < depth {
		remoteness += afterLoop * float32(min(depth-d.depth, 16))
	}
	return remoteness
}

// demandFor is v's entry in wanted, or nil.
func (a *allocator) demandFor(v VReg) *demand {
	if k := a.values[v].index; uint(k) < uint(len(a.wanted)) && a.wanted[k].value == v {
		return &a.wanted[k]
	}
	return nil
}

func (a *allocator) want(d demand) {
	a.values[d.value].index = int32(len(a.wanted))
	a.wanted = append(a.wanted, d)
}

// wantAtStart sets wanted to the demand at the start of b.
func (a *allocator) wantAtStart(b int32) {
	a.wanted = a.wanted[:0]
	for _, d := range within(a.demandLists, a.blocks[b].demand) {
		a.want(d)
	}
}

// wantAtEnd sets wanted to the demand at the end of b.
func (a *allocator) wantAtEnd(b int32) {
	a.wanted = a.wanted[:0]
	block, depth := &a.f.Blocks[b], a.blocks[b].depth
	var total float32
	for _, s := range block.Succs {
		total += a.blocks[s].freq
	}
	for _, s := range block.Succs {
		succ := &a.blocks[s]
		share, entering := succ.freq/total, false
		if l := a.headed(s); l != nil && a.precedes(b, s) {
			// The header's chances are for one trip, and there are more until a call or the exit.
			share, entering = max(1, succ.freq/(l.entryFreq+l.callFreq)), true
		}
		for _, d := range within(a.demandLists, succ.demand) {
			val := &a.values[d.value]
			if val.constant && depth == 0 {
				continue
			}
			if val.isParamOf(s) {
				if d.value = block.Args[val.def]; a.values[d.value].constant {
					continue
				}
			}
			if entering && d.depth < succ.depth {
				d.distance += loopLength
			}
			d.chance, d.depth = min(1, max(d.chance*share, minFreq)), min(d.depth, depth)
			if old := a.demandFor(d.value); old != nil {
				old.combine(d)
			} else {
				a.want(d)
			}
		}
	}
}

// combine adds the demand of another path. The conversions keep results the same on CPUs that fuse arithmetic.
func (d *demand) combine(e demand) {
	chance := d.chance + e.chance
	d.distance = (float32(d.distance*d.chance) + float32(e.distance*e.chance)) / chance
	d.chance, d.depth = min(1, chance), max(d.depth, e.depth)
}

func (a *allocator) findDemand() {
	a.demandLists = a.demandLists[:0]
	for _, b := range slices.Backward(a.order[1:]) {
		a.findDemandOf(b)
	}
	for _, b := range slices.Backward(a.order) {
		if a.blocks[b].depth > 0 {
			a.findDemandOf(b)
		}
	}
}

func (a *allocator) findDemandOf(b int32) {
	block, info := &a.f.Blocks[b], &a.blocks[b]
	last := a.callFrom(block.First, block.End)
	if last == block.End {
		last--
		a.wantAtEnd(b)
		for k := range a.wanted {
			a.wanted[k].distance += float32(block.End - block.First)
		}
	} else {
		a.wanted = a.wanted[:0]
	}
	for i := last; i >= block.First; i-- {
		for _, o := range a.f.OperandsOf(i) {
			if o.Role >= Def || o.Where == Anywhere || a.values[o.VReg].isResultIn(b) {
				continue
			}
			d := demand{o.VReg, 1, float32(i - block.First), info.depth}
			if old := a.demandFor(o.VReg); old != nil {
				*old = d
			} else {
				a.want(d)
			}
		}
	}
	first := len(a.demandLists)
	for _, d := range a.wanted {
		if !a.values[d.value].isResultIn(b) && (d.chance > negligible || d.depth < info.depth) {
			a.demandLists = append(a.demandLists, d)
		}
	}
	if list := a.demandLists[first:]; len(list) > 2*a.regCount+8 {
		a.demandLists = a.demandLists[:first+len(a.nearest(list, info.depth))]
	}
	info.demand = since(a.demandLists, first)
}

// isResultIn says whether an instruction of block b defines the value.
func (v *value) isResultIn(b int32) bool { return v.block == b && !v.param }

// callFrom is the first call among the instructions [i, end), or end.
func (a *allocator) callFrom(i, end int32) int32 {
	for i < end && !a.f.Instrs[i].Call {
		i++
	}
	return i
}

// nearest cuts list down to what the registers could hold. Constants are counted apart, as they give way easily.
func (a *allocator) nearest(list []demand, depth int32) []demand {
	slices.SortFunc(list, func(d, e demand) int {
		return cmp.Or(cmp.Compare(d.remoteness(0, depth), e.remoteness(0, depth)), cmp.Compare(d.value, e.value))
	})
	a.quotas = zeroed(a.quotas, 2*len(a.classes))
	return slices.DeleteFunc(list, func(d demand) bool {
		val := &a.values[d.value]
		kind := 2 * int(val.class)
		if val.constant {
			kind++
		}
		a.quotas[kind]++
		return a.quotas[kind] > a.classes[val.class].size
	})
}
