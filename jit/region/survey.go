package region

import (
	"math/bits"
	"slices"

	"github.com/rawvm/rawvm/internal/bytecode"
	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/profiler"
)

// fate is what a region does with an edge.
type fate uint8

const (
	kept fate = iota
	cut       // it has never been taken
	exit      // it leaves the loop that the region stands for
)

// rareEntry is how many times rarer than all together an arrival at a dispatch loop must be to be cut off. Go
// resumes a goroutine by entering each of its functions in the middle, which would give their loops several
// entries, and the interpreter can afford to do that.
const rareEntry = 32

// survey is the part of a graph that a region covers, with a copy of what the profile said of it.
type survey struct {
	*graph
	// loop is the loop that it covers, or WholeFunction.
	loop int32
	// visits counts executions by block, taken by edge, and entries those of the whole.
	visits, taken   []uint64
	entries, called uint64
	// flips says of each branch, by its first edge, how often it changed its way, out of ir.AlwaysFlips.
	flips []uint8
	// seen holds what is known of loads and stores, by pc.
	seen map[uint32]*ir.Addresses

	fates []fate
	// order is the covered blocks in reverse postorder.
	order []int32
	nodes []node

	instructions, cut, threaded int
	returns                     bool
}

type node struct {
	// preds counts the distinct blocks with a kept edge to it, and lastPred is one more than the latest.
	preds, lastPred int32
	// closesCycle says that one of those is not before it in the order.
	closesCycle bool
	open        bool
}

// count turns a profile, which may be nil, into counts for blocks and edges.
func count(g *graph, profile *profiler.Func) *survey {
	s := &survey{graph: g, loop: WholeFunction, visits: make([]uint64, len(g.blocks)), taken: make([]uint64, len(g.edges))}
	s.flips = make([]uint8, len(g.edges))
	if profile == nil {
		return s
	}
	s.entries, s.called, s.visits[0] = profile.Calls, profile.Calls, profile.Calls
	s.seen = make(map[uint32]*ir.Addresses, len(profile.Accesses))
	for pc, access := range profile.Accesses {
		s.seen[pc] = new(access.Addresses())
	}
	for i := range g.blocks {
		b := &g.blocks[i]
		if in := &g.code.Code[b.first]; in.Kind == bytecode.Loop {
			s.visits[i] = profile.Trips[in.C]
		}
		taken := s.taken[b.firstEdge:b.endEdge]
		switch last := g.last(b); {
		case last.Kind == bytecode.Switch:
			copy(taken, profile.Switches[last.C])
		case len(taken) == 2:
			taken[0], taken[1] = profile.Branches[last.C].Taken(), profile.Branches[last.C].NotTaken()
			s.flips[b.firstEdge] = uint8(min(ir.AlwaysFlips*profile.Branches[last.C].Flips()/(taken[0]+taken[1]+1), ir.AlwaysFlips))
			s.discountFailures(b, profile.Resumed[last.C])
		case len(taken) == 1:
			taken[0] = s.visits[i]
		}
		for j, e := range g.edges[b.firstEdge:b.endEdge] {
			if int(e.to) > i && !e.threaded() {
				s.visits[e.to] += taken[j]
			}
		}
	}
	s.countCompiledTrips(profile)
	return s
}

// discountFailures keeps only a few of the times that an edge was taken because its guard failed. The many times
// that the guard held were not counted either.
func (s *survey) discountFailures(b *block, resumed [2]uint64) {
	for side, n := range resumed {
		if edge := b.firstEdge + int32(side); n > 0 && n <= s.taken[edge] && !s.leavesLoop(b, edge) {
			s.taken[edge] -= n - uint64(bits.Len64(n))
		}
	}
}

// countCompiledTrips adds a guess for what loops did after compiled code took them over: as many trips for each
// entry as before, or twice those seen if no entry was interpreted to its end.
func (s *survey) countCompiledTrips(profile *profiler.Func) {
	const unfinished, maxCount = 2, 1 << 48
	if !slices.ContainsFunc(profile.Loops, func(l profiler.Loop) bool { return l.Handovers > 0 }) {
		return
	}
	// Index 0 is for what is in no loop.
	scales := make([]float64, len(s.headers)+1)
	scales[0] = 1
	for i, header := range s.headers {
		scale := scales[s.code.Loops[i].Parent+1]
		if handed := profile.Loops[i].Handovers; handed > 0 && !s.blocks[header].dispatches {
			entries := max(s.entriesTo(header), 1)
			if scale *= float64(entries) / float64(entries-min(handed, entries)+1); handed >= entries {
				scale *= unfinished
			}
		}
		scales[i+1] = scale
	}
	scaled := func(count uint64, loop int32) uint64 { return uint64(min(float64(count)*scales[loop+1], maxCount)) }
	for i := range s.blocks {
		b := &s.blocks[i]
		s.visits[i] = scaled(s.visits[i], b.loop)
		for j := b.firstEdge; j < b.endEdge; j++ {
			loop := b.loop
			for !s.inside(loop, s.edges[j].to) {
				loop = s.code.Loops[loop].Parent
			}
			s.taken[j] = scaled(s.taken[j], loop)
		}
	}
}

// allThreaded reports whether every jump to a dispatch block that has run was threaded.
func (s *survey) allThreaded(header int32) bool {
	for j := int(s.blocks[header].firstEdge); j < len(s.edges); j++ {
		if s.edges[j].to == header && s.taken[j] > 0 {
			return false
		}
	}
	return true
}

// cycleHeads marks the blocks that threaded jumps have gone back to.
func (s *survey) cycleHeads() []bool {
	heads := make([]bool, len(s.blocks))
	for i, b := range s.blocks {
		if j := b.firstEdge; j < b.endEdge && s.edges[j].threaded() && int(s.edges[j].to) <= i && s.taken[j] > 0 {
			heads[s.edges[j].to] = true
		}
	}
	return heads
}

// cover chooses the blocks of a region that starts at the top of a loop or of the function.
func (s *survey) cover(loop int32, speculate bool) {
	s.loop = loop
	start := int32(0)
	if loop != WholeFunction {
		start = s.headers[loop]
		s.entries = s.entriesTo(start)
	}
	s.discountThreaded(start)
	s.fates, s.nodes = make([]fate, len(s.edges)), make([]node, len(s.blocks))
	type visit struct{ block, next int32 }
	var stack []visit
	// seen holds, for each block, one more than the last block that has been seen to go there.
	seen := make([]int32, len(s.blocks))
	enter := func(b int32) {
		s.nodes[b].open = true
		s.admit(b, speculate, seen)
		stack = append(stack, visit{b, s.blocks[b].endEdge})
	}
	s.nodes[start].preds = 1
	enter(start)
	for len(stack) > 0 {
		top := &stack[len(stack)-1]
		if top.next == s.blocks[top.block].firstEdge {
			s.nodes[top.block].open = false
			s.order = append(s.order, top.block)
			stack = stack[:len(stack)-1]
			continue
		}
		top.next--
		to := s.edges[top.next].to
		if n := &s.nodes[to]; s.fates[top.next] == kept && n.lastPred != top.block+1 {
			n.preds, n.lastPred, n.closesCycle = n.preds+1, top.block+1, n.closesCycle || n.open
			if n.preds == 1 {
				enter(to)
			}
		}
	}
	slices.Reverse(s.order)
}

// entriesTo counts the arrivals at a loop's header from outside it.
func (s *survey) entriesTo(header int32) (entries uint64) {
	if header == 0 {
		entries = max(s.called, 1)
	}
	for j, e := range s.edges[:s.blocks[header].firstEdge] {
		if e.to == header {
			entries += s.taken[j]
		}
	}
	return entries
}

// discountThreaded leaves each dispatch block with the counts of the arrivals that still go through it.
func (s *survey) discountThreaded(start int32) {
	// A loop region is entered in mid-run, so it needs entries wherever the guest can stay for long.
	entered := int32(-1)
	if b := &s.blocks[start]; s.loop != WholeFunction && b.dispatches {
		entered = start
		if s.allThreaded(start) {
			heads := s.cycleHeads()
			s.visits[start] = s.entries
			for j := b.firstEdge; j < b.endEdge; j++ {
				if s.taken[j] = min(s.taken[j], 1); !heads[s.edges[j].to] {
					s.taken[j] = 0
				}
			}
		}
	}
	for j, e := range s.edges {
		if e.threaded() && e.bypassed != entered {
			s.taken[e.entry] -= min(s.taken[j], s.taken[e.entry])
			s.visits[e.bypassed] -= min(s.taken[j], s.visits[e.bypassed])
		}
	}
	// Only a loop around the whole function is looked at, so that this stays linear.
	if len(s.headers) > 0 && s.loop == WholeFunction {
		s.forgetRareEntries(s.headers[0])
	}
}

func (s *survey) forgetRareEntries(header int32) {
	b := &s.blocks[header]
	if !b.dispatches || !s.allThreaded(header) {
		return
	}
	taken := s.taken[b.firstEdge:b.endEdge]
	if commonest := slices.Max(taken); commonest > s.visits[header]/2 {
		for j, n := range taken {
			if n*rareEntry < commonest {
				taken[j] = 0
			}
		}
	}
}

// admit adds a block to the region, and decides the fates of its edges. Edges to one block share their fate.
func (s *survey) admit(i int32, speculate bool, seen []int32) {
	b := &s.blocks[i]
	for _, weight := range s.code.Weights[b.first:b.end] {
		s.instructions += int(weight)
	}
	s.returns = s.returns || s.last(b).Kind == bytecode.Return
	ran, anyCut := false, false
	for j := b.firstEdge; j < b.endEdge; j++ {
		if s.taken[j] > 0 {
			ran, seen[s.edges[j].to] = true, i+1
		}
	}
	for j := b.firstEdge; j < b.endEdge; j++ {
		switch e := &s.edges[j]; {
		case !s.inside(s.loop, e.to):
			s.fates[j] = exit
		case speculate && ran && seen[e.to] != i+1:
			s.fates[j], anyCut = cut, true
		case e.threaded():
			s.threaded++
		}
	}
	if anyCut {
		s.cut++
	}
}

// leavesLoop reports whether an edge of a block goes out of the loop that the block is in.
func (s *survey) leavesLoop(b *block, edge int32) bool { return !s.inside(b.loop, s.edges[edge].to) }

// weight is an edge's count plus a guess that is too small to matter beside any evidence.
func (s *survey) weight(b *block, edge int32) float32 {
	const likely, even, unlikely, hardly = 0.009, 0.003, 0.0003, 0.00001
	guess := float32(even)
	switch to := &s.blocks[s.edges[edge].to]; {
	case s.last(to).Kind == bytecode.Unreachable:
		guess = hardly
	case s.leavesLoop(b, edge):
		guess = unlikely
	case to.first <= b.first:
		guess = likely
	}
	return float32(s.taken[edge]) + guess
}

// frequency is how often a block runs for each entry.
func (s *survey) frequency(b int32) float32 {
	const unseen = 0.001
	return (float32(s.visits[b]) + unseen) / float32(max(s.entries, 1))
}
