package regalloc

import (
	"slices"
	"sort"
)

// A parameter and its arguments share a slot where they are never live together, so that a variable which lives in
// memory is not copied on every edge. That takes exact live ranges. Unrelated groups take turns in a slot by a
// cruder test, the span from first to last, and only with others of their size, so slots never partly overlap.
//
// Positions count instructions in the order of the scan, each with the moves before it.

type slotter struct {
	ranges           lists[extent]
	spilledSet, open []uint64 // sets of globals
	openWords        []int32
	groups           []int32  // a union-find forest of spills
	joined           []extent // memory for the ranges of groups
	byEnd            ranking
	freeSlots        [3][]int32 // by size
}

func (a *allocator) assignSlots() {
	if len(a.spilled) == 0 {
		return
	}
	a.findRanges()
	a.groupSpills()
	a.packGroups()
	for k, loc := range a.result.Locs {
		if loc.Kind == InSlot {
			a.result.Locs[k] = a.resolve(loc)
		}
	}
}

// resolve replaces the VReg in an InSlot location by its slot.
func (a *allocator) resolve(loc Loc) Loc {
	if loc.Kind == InSlot {
		loc.Index = a.spilled[a.values[loc.Index].spill].slot
	}
	return loc
}

func (a *allocator) findRanges() {
	a.ranges.reset()
	a.spilledSet, a.open, a.openWords = zeroed(a.spilledSet, len(a.live)), zeroed(a.open, len(a.live)), a.openWords[:0]
	for k := range a.spilled {
		if g := a.values[a.spilled[k].value].global; g != none {
			a.spilledSet[g>>6] |= 1 << (g & 63)
		}
	}
	at := int32(0)
	for _, b := range a.order {
		block := &a.f.Blocks[b]
		a.crossInto(b, at)
		for _, p := range block.Params {
			if param := &a.values[p]; param.spill != none {
				a.openRange(param, at)
			}
		}
		for _, in := range a.f.Instrs[block.First:block.End] {
			at++
			for k := in.First; k < in.End; k++ {
				o := a.f.Operands[k]
				val := &a.values[o.VReg]
				if val.spill == none {
					continue
				}
				if o.Role >= Def {
					born := a.result.Locs[k]
					if a.spilled[val.spill].born = born; born.Kind == InSlot || a.nextUses[k] == dead {
						a.openRange(val, at-1)
					} else {
						a.openRange(val, at)
					}
				}
				if a.nextUses[k] == dead {
					a.closeRange(val, at)
				}
			}
		}
	}
	a.crossInto(0, at) // nothing is live into the entry
	a.ranges.seal(len(a.spilled))
}

// crossInto opens and closes ranges to match what is live into b.
func (a *allocator) crossInto(b, at int32) {
	a.markLiveIn(b)
	for _, w := range a.openWords {
		for g := range ones(w, a.open[w]&^a.live[w]) {
			a.closeRange(&a.values[a.globals[g]], at)
		}
	}
	a.clearLiveIn(b)
	for _, word := range a.liveIn.of(b) {
		for g := range ones(word.index, word.bits&a.spilledSet[word.index]&^a.open[word.index]) {
			a.openRange(&a.values[a.globals[g]], at)
		}
	}
	a.openWords = a.openWords[:0]
	for _, word := range a.liveIn.of(b) {
		a.openWords = append(a.openWords, word.index)
	}
}

func (a *allocator) openRange(val *value, at int32) {
	a.spilled[val.spill].liveSince = at
	if g := val.global; g != none {
		a.open[g>>6] |= 1 << (g & 63)
		a.openWords = append(a.openWords, g>>6)
	}
}

func (a *allocator) closeRange(val *value, at int32) {
	s := &a.spilled[val.spill]
	if s.liveSince == none {
		return
	}
	a.ranges.add(val.spill, extent{s.liveSince, at})
	s.liveSince = none
	if g := val.global; g != none {
		a.open[g>>6] &^= 1 << (g & 63)
	}
}

// groupSpills joins parameters with their arguments, along the most frequent edges first.
func (a *allocator) groupSpills() {
	a.groups, a.ranking = sized(a.groups, len(a.spilled)), a.ranking[:0]
	for k := range a.spilled {
		a.groups[k], a.spilled[k].ranges = int32(k), a.ranges.of(int32(k))
	}
	for k, arg := range a.arguments {
		if a.values[arg.value].spill != none && a.values[arg.param].spill != none {
			a.ranking.add(^floatKey(arg.freq), k)
		}
	}
	a.joined = a.joined[:0]
	for _, entry := range a.ranking.sorted() {
		arg := &a.arguments[entry.index()]
		x, y := root(a.groups, a.values[arg.value].spill), root(a.groups, a.values[arg.param].spill)
		if len(a.spilled[x].ranges) > len(a.spilled[y].ranges) {
			x, y = y, x
		}
		switch small, large := &a.spilled[x], &a.spilled[y]; {
		case x == y || small.refused == y:
		case overlap(small.ranges, large.ranges):
			small.refused = y
		default:
			a.groups[x], large.ranges = y, interleave(a.roomFor(large.ranges, len(small.ranges)), small.ranges)
		}
	}
}

// roomFor is ranges with capacity for n more.
func (a *allocator) roomFor(ranges []extent, n int) []extent {
	if len(ranges)+n <= cap(ranges) {
		return ranges
	}
	first, size := len(a.joined), 2*(len(ranges)+n)
	a.joined = slices.Grow(a.joined, size)[:first+size]
	return append(a.joined[first:first:first+size], ranges...)
}

// overlap says whether two sorted lists of ranges share a position.
func overlap(few, many []extent) bool {
	for _, r := range few {
		many = many[sort.Search(len(many), func(k int) bool { return many[k].end > r.first }):]
		if len(many) > 0 && many[0].first < r.end {
			return true
		}
	}
	return false
}

// interleave adds the sorted ranges few to the sorted ranges many.
func interleave(many, few []extent) []extent {
	rest := len(many)
	many = append(many, few...)
	for k, r := range slices.Backward(few) {
		at := sort.Search(rest, func(j int) bool { return many[j].first > r.first })
		copy(many[at+k+1:], many[at:rest])
		many[at+k], rest = r, at
	}
	return many
}

func (a *allocator) packGroups() {
	a.ranking, a.byEnd = a.ranking[:0], a.byEnd[:0]
	for k, parent := range a.groups {
		if ranges := a.spilled[k].ranges; parent == int32(k) {
			a.ranking.add(uint32(ranges[0].first), k)
			a.byEnd.add(uint32(ranges[len(ranges)-1].end), k)
		}
	}
	a.freeSlots[1], a.freeSlots[2] = a.freeSlots[1][:0], a.freeSlots[2][:0]
	ended := a.byEnd.sorted()
	for _, start := range a.ranking.sorted() {
		for ; ended[0].key() <= start.key(); ended = ended[1:] {
			s := &a.spilled[ended[0].index()]
			free := &a.freeSlots[a.f.VRegs[s.value].Words]
			*free = append(*free, s.slot)
		}
		s := &a.spilled[start.index()]
		s.slot = a.takeSlot(a.f.VRegs[s.value].Words)
	}
	for k := range a.spilled {
		a.spilled[k].slot = a.spilled[root(a.groups, int32(k))].slot
	}
}

func (a *allocator) takeSlot(words uint8) int32 {
	if free := a.freeSlots[words]; len(free) > 0 {
		a.freeSlots[words] = free[:len(free)-1]
		return free[len(free)-1]
	}
	if words == 2 && a.result.SpillWords%2 == 1 {
		a.freeSlots[1] = append(a.freeSlots[1], a.result.SpillWords)
	}
	return a.newSlot(int32(words))
}

// newSlot grows the spill area by a slot aligned to its size.
func (a *allocator) newSlot(words int32) int32 {
	slot := (a.result.SpillWords + words - 1) / words * words
	a.result.SpillWords = slot + words
	return slot
}
