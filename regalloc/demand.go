package regalloc

import "slices"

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
	demandFound bool
	demandLists []demand
	// wanted is a sparse set: the list being built or consulted.
	wanted []demand
	quotas []int
}

const (
	// Remoteness is a distance in instructions, except that these stand for a use after the loop, and for none.
	afterLoop   = 1e7
	neverWanted = 1e11

	// loopLength is the distance to get through a loop.
	loopLength = 100
	// slotOperandCost is what reading a RegOrSlot operand from its slot costs, as a share of a reload.
	slotOperandCost = 0.5
	// negligible is a chance not worth carrying to earlier blocks.
	negligible = 1.0 / 1024
)

// remoteness says how little is lost by not having the value in a register, ahead instructions before the point
// that d describes, in a block at the given loop depth.
func (d *demand) remoteness(ahead, depth int32) float32 {
	remoteness := atMost((float32(ahead)+d.distance+1)/d.chance, afterLoop)
	if d.depth < depth {
		remoteness += float32(afterLoop * float32(min(depth-d.depth, 16)))
	}
	return remoteness
}

// atMost is min without the special cases for NaN and zeros, which made that a tenth of the allocator's time.
func atMost(x, limit float32) float32 {
	if x > limit {
		return limit
	}
	return x
}

// demandFor is v's entry in wanted, or nil.
func (a *allocator) demandFor(v VReg) *demand {
	if k := a.values[v].index; uint(k) < uint(len(a.wanted)) && a.wanted[k].value == v {
		return &a.wanted[k]
	}
	return nil
}

// wantAtStart sets wanted to the demand at the start of b.
func (a *allocator) wantAtStart(b int32) {
	a.findDemand()
	a.wanted = append(a.wanted[:0], within(a.demandLists, a.blocks[b].demand)...)
	for k := range a.wanted {
		a.values[a.wanted[k].value].index = int32(k)
	}
}

// wantAtEnd sets wanted to the demand at the end of b.
func (a *allocator) wantAtEnd(b int32) {
	a.findDemand()
	a.wanted = a.wanted[:0]
	a.wantAfter(b, false)
}

// wantAfter adds what the successors of b want to wanted, whose entries stand. It is as seen from the block's
// end, or else from its start.
func (a *allocator) wantAfter(b int32, fromStart bool) {
	block, depth := &a.f.Blocks[b], a.blocks[b].depth
	wanted, values, standing := a.wanted, a.values, int32(len(a.wanted))
	var total, ahead float32
	if fromStart {
		ahead = float32(block.End - block.First)
	}
	for _, s := range block.Succs {
		total += a.blocks[s].freq
	}
	for _, s := range block.Succs {
		succ := &a.blocks[s]
		share, detour := succ.freq/total+minFreq, float32(0)
		if l := a.headed(s); l != nil && a.precedes(b, s) {
			// The header's chances are for one trip, and there are more until a call or the exit.
			share, detour = max(1, succ.freq/(l.entryFreq+l.callFreq)), loopLength
		}
		for _, d := range within(a.demandLists, succ.demand) {
			v, chance, distance := d.value, atMost(d.chance*share, 1), d.distance+ahead
			val := &values[v]
			if val.isParamOf(s) {
				v = block.Args[val.def]
				if val = &values[v]; val.constant {
					continue
				}
			}
			if d.depth < succ.depth {
				chance, distance = chance+minFreq, distance+detour
			} else if d.chance < negligible {
				continue
			}
			switch k := val.index; {
			case val.constant && depth == 0 || fromStart && val.isResultIn(b):
			case uint(k) >= uint(len(wanted)) || wanted[k].value != v:
				val.index = int32(len(wanted))
				wanted = append(wanted, demand{v, chance, distance, min(d.depth, depth)})
			case k >= standing:
				wanted[k].combine(chance, distance, min(d.depth, depth))
			}
		}
	}
	a.wanted = wanted
}

// combine adds the demand of another path. The conversions keep results the same on CPUs that fuse arithmetic.
func (d *demand) combine(chance, distance float32, depth int32) {
	sum := d.chance + chance
	d.distance = (float32(d.distance*d.chance) + float32(distance*chance)) / sum
	d.chance, d.depth = atMost(sum, 1), max(d.depth, depth)
}

// findDemand runs when it is first needed, which is never in a function without merges or evictions.
func (a *allocator) findDemand() {
	if a.demandFound {
		return
	}
	a.demandFound, a.demandLists = true, a.demandLists[:0]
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
	if a.onlyJumps(b) && len(block.Args) == 0 && a.blocks[block.Succs[0]].loop == info.loop {
		info.demand = a.blocks[block.Succs[0]].demand
		return
	}
	a.wanted = a.wanted[:0]
	for i := block.First; i < block.End && i <= info.firstCall; i++ {
		for _, o := range a.f.OperandsOf(i) {
			if o.Role >= Def || o.Where == Anywhere {
				continue
			}
			if val := &a.values[o.VReg]; !val.isResultIn(b) && a.demandFor(o.VReg) == nil {
				d := demand{o.VReg, 1, float32(i - block.First), info.depth}
				if o.Where == RegOrSlot {
					d.chance = slotOperandCost
				}
				val.index = int32(len(a.wanted))
				a.wanted = append(a.wanted, d)
			}
		}
	}
	if info.firstCall == block.End {
		a.wantAfter(b, true)
	}
	first := len(a.demandLists)
	if len(a.wanted) > 2*a.regCount+8 {
		a.keepNearest(info.depth)
	} else {
		a.demandLists = append(a.demandLists, a.wanted...)
	}
	info.demand = since(a.demandLists, first)
}

// keepNearest lists as much of wanted as the registers could hold. Constants are counted apart, as they give way
// easily.
func (a *allocator) keepNearest(depth int32) {
	a.ranking = a.ranking[:0]
	for k := range a.wanted {
		a.ranking.add(floatKey(a.wanted[k].remoteness(0, depth)), k)
	}
	a.quotas = zeroed(a.quotas, 2*len(a.classes))
	for _, entry := range a.ranking.sorted() {
		d := a.wanted[entry.index()]
		val := &a.values[d.value]
		kind := 2 * int(val.class)
		if val.constant {
			kind++
		}
		if a.quotas[kind]++; a.quotas[kind] <= a.classes[val.class].size {
			a.demandLists = append(a.demandLists, d)
		}
	}
}
