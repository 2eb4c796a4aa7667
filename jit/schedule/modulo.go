package schedule

// Modulo scheduling, in two halves: first which stage each operation belongs to, and then the order of the kernel.
//
// The textbook way reserves a slot for each operation in a table of one period, and backtracks. But a tile issues one
// instruction a cycle, so the table of a good schedule is completely full, which is where that search fails; and the
// tile interlocks, so no order is wrong, only slower. Here a trip is laid out alone by the list scheduler, and pushed
// apart until every dependence between trips holds at the least possible period. Cutting that into lengths of one
// period gives legal stages wherever the first cut falls. Several places are tried, each kernel goes through the list
// scheduler again, and the one that runs fastest on a model of the tile wins.
//
// There are no rotating registers, and kernels are not unrolled. Instead the readers of a value from the last round
// are put before its next definition, so that both can have one register. Where that fails the move is counted.

import (
	"cmp"
	"slices"

	"github.com/rawvm/rawvm/target/mesh"
)

const (
	// MaxStages is how many trips may be in progress at once.
	MaxStages = 3
	// cuts is how many places are tried for the first cut.
	cuts = 6
	// spillCycles is charged for each register too many.
	spillCycles = 3
)

// EdgeKind is why one operation depends on another.
type EdgeKind uint8

// The kinds of edge.
const (
	Follows EdgeKind = iota // it must issue later
	Reads                   // it takes the result
	Shares                  // it takes the result, and both must be in one stage
)

// Edge says that To depends on the From of Distance trips earlier, which is less than MaxStages for Follows.
type Edge struct {
	From, To, Distance int32
	Kind               EdgeKind
}

// Loop is one trip of a loop on one tile. Its nodes have no Operands or After, and edges within a trip go forward.
type Loop struct {
	Nodes []Node
	Edges []Edge
	// Test is the node that decides whether there is another trip. Its branch ends the kernel.
	Test int32
	// Harmless marks the nodes that may run for a trip that turns out not to happen.
	Harmless []bool
	// Registers is how many are free for the nodes' results, and Trips is the expected number.
	Registers [numFiles]int
	Trips     float64
}

// Pipeline is a kernel: in each round it runs each node, in Order, for the trip that began Stage rounds ago.
type Pipeline struct {
	Stage, Order []int32
	Stages       int32
	// Cycles is the estimate for a round, and Bound the least that issue, dividers and recurrences allow.
	Cycles, Bound int32
}

// Pipeline gives the best kernel, and the best that has only one stage.
func (l *Loop) Pipeline() (best, plain *Pipeline) {
	n := len(l.Nodes)
	source := make([]int32, n)
	for i := range source {
		source[i] = int32(i)
	}
	plain = l.kernel(make([]int32, n), source)
	alone := l.run(&Pipeline{Stage: plain.Stage, Order: plain.Order}, 1)
	l.hurryTest(alone)
	period, times := l.leastPeriod(alone)
	best = plain
	// A deeper pipeline takes longer to fill, and runs its first stages in vain if the test comes late.
	total := func(p *Pipeline) float64 {
		return float64(p.Cycles)*(l.Trips+float64(p.Stage[l.Test])) + float64(p.Stages-1)*float64(4+max(plain.Cycles-p.Cycles, 0))
	}
	for cut := int32(0); times != nil && cut < cuts && best.Cycles > period; cut++ {
		stage, offset := make([]int32, n), make([]int32, n)
		for i, t := range times {
			t += period * cut / cuts
			stage[i], offset[i] = t/period, t%period
		}
		if l.legalize(stage) {
			if p := l.kernel(stage, offset); total(p) < total(best) {
				best = p
			}
		}
	}
	best.Bound = period
	return best, plain
}

func (l *Loop) delay(e Edge) int32 {
	if e.Kind == Follows {
		return l.Nodes[e.From].Issue
	}
	return l.Nodes[e.From].Latency
}

// hurryTest lets the test and what it is made of start as early as they can.
func (l *Loop) hurryTest(times []int32) {
	feeds := make([]bool, len(l.Nodes))
	feeds[l.Test], times[l.Test] = true, 0
	for _, e := range slices.Backward(l.Edges) {
		if feeds[e.To] && e.Kind != Follows && e.Distance == 0 {
			feeds[e.From], times[e.From] = true, 0
		}
	}
}

// leastPeriod finds the shortest period that the tile and the recurrences allow, and times no earlier than the
// given ones at which every edge holds.
func (l *Loop) leastPeriod(earliest []int32) (period int32, times []int32) {
	var busy [mesh.NumDividers]int32
	low, high := int32(1), int32(1)
	for _, node := range l.Nodes {
		low, high = low+node.Issue, high+node.Latency
		if node.Divider != mesh.NoDivider {
			busy[node.Divider] += node.Latency
		}
	}
	low = max(low, slices.Max(busy[:]))
	for try := low; low < high; try = (low + high) / 2 {
		if l.relax(earliest, try) != nil {
			high = try
		} else {
			low = try + 1
		}
	}
	return low, l.relax(earliest, low)
}

// relax is nil if a recurrence is longer than the period.
func (l *Loop) relax(earliest []int32, period int32) []int32 {
	const sweeps = 8
	times := slices.Clone(earliest)
	for range sweeps {
		settled := true
		for _, e := range l.Edges {
			if ready := times[e.From] + l.delay(e) - period*e.Distance; ready > times[e.To] {
				times[e.To], settled = ready, false
			}
		}
		if settled {
			return times
		}
	}
	return nil
}

// legalize delays nodes until no edge goes back a round and nothing harmful runs before the last trip's test. It
// reports whether that leaves a pipeline at all, and not too deep a one.
func (l *Loop) legalize(stage []int32) bool {
	for settled := false; !settled; {
		if settled = true; slices.Max(stage) > MaxStages {
			return false
		}
		atLeast := func(n, least int32) {
			if stage[n] < least {
				stage[n], settled = least, false
			}
		}
		for _, e := range l.Edges {
			if atLeast(e.To, stage[e.From]-e.Distance); e.Kind == Shares {
				atLeast(e.From, stage[e.To])
			}
		}
		for n, harmless := range l.Harmless {
			if !harmless {
				atLeast(int32(n), stage[l.Test])
			}
		}
	}
	first := slices.Min(stage)
	for n := range stage {
		stage[n] -= first
	}
	return slices.Max(stage) > 0 && slices.Max(stage) < MaxStages
}

// age is how many rounds before To's an edge's From ran.
func (p *Pipeline) age(e Edge) int32 { return p.Stage[e.To] + e.Distance - p.Stage[e.From] }

// kernel orders the nodes for some stages, starting from their places in a rough order.
func (l *Loop) kernel(stage, place []int32) *Pipeline {
	rough := &Pipeline{Stage: stage, Stages: slices.Max(stage) + 1}
	rough.Order = l.sort(rough, place)
	l.rate(rough)
	g, nodeOf := l.graph(rough)
	listed := &Pipeline{Stage: stage, Stages: rough.Stages}
	for _, step := range g.Schedule().Tiles[0] {
		listed.Order = append(listed.Order, nodeOf[step.Node])
	}
	if l.rate(listed); listed.Cycles <= rough.Cycles {
		return listed
	}
	return rough
}

// sort orders the kernel by place, as far as its edges allow. A node also waits for the readers of its last result,
// unless nothing could go on then.
func (l *Loop) sort(p *Pipeline, place []int32) (order []int32) {
	n := len(l.Nodes)
	needs, wishes := make([]int32, n), make([]int32, n)
	releases := make([][]*int32, n)
	for _, e := range l.Edges {
		switch age := p.age(e); {
		case age == 0:
			needs[e.To]++
			releases[e.From] = append(releases[e.From], &needs[e.To])
		case age == 1 && e.Kind != Follows && e.From != e.To:
			wishes[e.From]++
			releases[e.To] = append(releases[e.To], &wishes[e.From])
		}
	}
	left := make([]int32, n)
	for i := range left {
		left[i] = int32(i)
	}
	slices.SortStableFunc(left, func(a, b int32) int { return cmp.Compare(place[a], place[b]) })
	for len(left) > 0 {
		i := slices.IndexFunc(left, func(v int32) bool { return needs[v] == 0 && wishes[v] == 0 })
		if i < 0 {
			i = slices.IndexFunc(left, func(v int32) bool { return needs[v] == 0 })
		}
		for _, count := range releases[left[i]] {
			*count--
		}
		order, left = append(order, left[i]), slices.Delete(left, i, i+1)
	}
	return order
}

func (p *Pipeline) positions() []int32 {
	position := make([]int32, len(p.Order))
	for i, n := range p.Order {
		position[n] = int32(i)
	}
	return position
}

// graph is a round of a kernel for the list scheduler, in which values from earlier rounds are inputs.
func (l *Loop) graph(p *Pipeline) (g *Graph, nodeOf []int32) {
	g = &Graph{Shape: Shape{1, 1}, Registers: l.Registers, FIFODepth: 1}
	input := map[int32]int32{}
	for _, e := range l.Edges {
		if _, known := input[e.From]; !known && e.Kind != Follows && p.age(e) > 0 {
			input[e.From], nodeOf = int32(len(nodeOf)), append(nodeOf, e.From)
			g.Nodes = append(g.Nodes, Node{Input: true, File: l.Nodes[e.From].File})
		}
	}
	first, position := int32(len(nodeOf)), p.positions()
	for _, n := range p.Order {
		g.Nodes, nodeOf = append(g.Nodes, l.Nodes[n]), append(nodeOf, n)
	}
	g.Home, g.Keep = slices.Repeat([]TileSet{Lead}, len(nodeOf)), make([]TileSet, len(nodeOf))
	add := func(list *[]int32, n int32) {
		if !slices.Contains(*list, n) {
			*list = append(*list, n)
		}
	}
	for _, e := range l.Edges {
		from, to := first+position[e.From], first+position[e.To]
		switch age := p.age(e); {
		case age == 0 && e.Kind == Follows:
			add(&g.Nodes[to].After, from)
		case age == 0:
			add(&g.Nodes[to].Operands, from)
		case e.Kind != Follows:
			add(&g.Nodes[to].Operands, input[e.From])
			if g.Keep[from] = Lead; age == 1 && to < from {
				add(&g.Nodes[from].After, to)
			}
		}
	}
	return g, nodeOf
}

// run plays some rounds on a model of the tile, and gives when each node issues in the last. It sets Cycles to how
// long that one took.
func (l *Loop) run(p *Pipeline, rounds int32) []int32 {
	reads := make([][]Edge, len(l.Nodes))
	for _, e := range l.Edges {
		if e.Kind != Follows {
			reads[e.To] = append(reads[e.To], e)
		}
	}
	var dividers [mesh.NumDividers]int32
	issued, now := make([][]int32, rounds), int32(0)
	for round := range rounds {
		start := now
		issued[round] = make([]int32, len(l.Nodes))
		for _, n := range p.Order {
			node := &l.Nodes[n]
			for _, e := range reads[n] {
				if age := p.age(e); age <= round {
					now = max(now, issued[round-age][e.From]+l.Nodes[e.From].Latency)
				}
			}
			if node.Divider != mesh.NoDivider {
				now = max(now, dividers[node.Divider])
				dividers[node.Divider] = now + node.Latency
			}
			issued[round][n], now = now, now+node.Issue
		}
		now = max(now, issued[round][l.Test]+l.Nodes[l.Test].Latency) + 1
		p.Cycles = now - start
	}
	return issued[rounds-1]
}

// rate sets a kernel's cycles, with those of its moves and spills.
func (l *Loop) rate(p *Pipeline) {
	l.run(p, MaxStages+1)
	n, position := int32(len(l.Nodes)), p.positions()
	// A value lives from its position until its last reader's, counting on through later rounds.
	ends := slices.Clone(position)
	for _, e := range l.Edges {
		if e.Kind != Follows {
			ends[e.From] = max(ends[e.From], p.age(e)*n+position[e.To])
		}
	}
	var changes [numFiles][]int
	for file := range changes {
		changes[file] = make([]int, n)
	}
	for v, end := range ends {
		change := changes[l.Nodes[v].File]
		change[0] += int(end / n)
		change[position[v]]++
		change[end%n]--
		p.Cycles += max(end-position[v]-1, 0) / n
	}
	for file := Words; file < numFiles; file++ {
		live, most := 0, 0
		for _, change := range changes[file] {
			live += change
			most = max(most, live)
		}
		p.Cycles += int32(max(most-l.Registers[file], 0)) * spillCycles
	}
}
