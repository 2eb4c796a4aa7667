// Package partition spreads the operations of one block over tiles: it clusters the dependence graph, places
// the clusters, and has package schedule order the instructions and routes. It tries several numbers of tiles
// and sizes of cluster, and keeps the plan that it estimates fastest, if that beats staying on one tile.
//
// When the block is the whole body of a loop, every tile runs the loop. Values that go round it stay on the
// tiles that use them, and only cross to the lead tile before the first iteration and after the last.
package partition

import (
	"fmt"
	"slices"

	"github.com/rawvm/rawvm/jit/schedule"
	"github.com/rawvm/rawvm/target/mesh"
)

const (
	// A block needs this many operations that are free to move, and at most maxNodes in all.
	minFree, maxNodes = 32, 8192
	// opsPerTile is the least work that is worth one more tile.
	opsPerTile = 8
	// A plan must take at most this share of one tile's cycles, since estimates leave out cache misses.
	worthwhile = 0.85
	// wakeCycles is what the lead tile spends on waking each worker, and wakeLatency the wait for the last.
	wakeCycles, wakeLatency = 3, 20
	// verdictCycles is what telling every tile whether the loop goes on adds to an iteration.
	verdictCycles = 6
)

var clusterSizes = []int{6, 3, 12}

// Block is a block to be spread.
type Block struct {
	// Graph has the block on one tile. Its Keep marks the values that are used after the block.
	Graph *schedule.Graph
	// Pinned marks the operations that must run on the lead tile, and the inputs that cannot leave it.
	Pinned []bool
	// Loop is nil unless the block branches to itself.
	Loop *Loop
}

// Loop describes a block's way back to itself.
type Loop struct {
	Carried []Carry
	// Condition decides, on the lead tile, whether the loop goes on.
	Condition int32
	// Trips is the expected number of iterations for each entry.
	Trips float64
	// Setup is the cycles that workers take to copy the tables that they read.
	Setup float64
}

// Carry says that an input takes the value of node Next, or a constant if that is schedule.NoNode, for the
// next iteration.
type Carry struct{ Input, Next int32 }

// Plan is a block spread over tiles.
type Plan struct {
	Shape schedule.Shape
	// Enter sends a loop's inputs from the lead tile, and Leave brings its results back. They are nil for a
	// plain block, whose Body does both.
	Enter, Body, Leave *schedule.Timetable
	// Home is the tile of each operation, or the tiles that hold each input.
	Home []schedule.TileSet
	// Cycles is the estimate for one execution or iteration, and Alone the same on one tile.
	Cycles, Alone float64
}

// Spread finds the best plan. If there is none, it says why not.
func Spread(b *Block, m *mesh.Machine) (plan *Plan, whyNot string) {
	free := 0
	for n, node := range b.Graph.Nodes {
		if !node.Input && !b.Pinned[n] {
			free++
		}
	}
	if free < minFree {
		return nil, fmt.Sprintf("only %d of its operations can leave the lead tile", free)
	}
	if len(b.Graph.Nodes) > maxNodes {
		return nil, fmt.Sprintf("it has more than %d operations", maxNodes)
	}
	alone := float64(b.Graph.Schedule().Cycles)
	if bound := float64(b.lowerBound()); bound > worthwhile*alone {
		return nil, fmt.Sprintf("its critical path and the lead tile's own work take %.0f of its %.0f cycles", bound, alone)
	}
	// More tiles are tried for as long as they help, and other sizes of cluster only where a plan is in sight.
	try := func(shape schedule.Shape, size int) (better bool) {
		p := b.plan(shape, size)
		if better = plan == nil || p.Cycles < plan.Cycles; better {
			plan = p
		}
		return better
	}
	for i, shape := range shapes(m, free/opsPerTile) {
		if !try(shape, clusterSizes[0]) && i > 1 || i > 0 && plan.Cycles > alone {
			break
		}
	}
	if shape := plan.Shape; plan.Cycles < alone {
		for _, size := range clusterSizes[1:] {
			try(shape, size)
		}
	}
	if plan.Cycles > worthwhile*alone {
		return nil, fmt.Sprintf("the best plan, on %d tiles, takes %.0f cycles against %.0f on one", plan.Shape.Tiles(), plan.Cycles, alone)
	}
	plan.Alone = alone
	return plan, ""
}

// lowerBound is the cycles that no plan can beat.
func (b *Block) lowerBound() int32 {
	var pinned, longest int32
	done := make([]int32, len(b.Graph.Nodes))
	for n, node := range b.Graph.Nodes {
		for _, v := range node.Operands {
			done[n] = max(done[n], done[v])
		}
		done[n] += node.Latency
		longest = max(longest, done[n])
		if b.Pinned[n] {
			pinned += node.Issue
		}
	}
	if b.Loop == nil {
		return max(pinned, longest) + wakeCycles + wakeLatency
	}
	return max(pinned, longest)
}

// shapes lists near-square rectangles of the mesh, each about twice the one before.
func shapes(m *mesh.Machine, maxTiles int) []schedule.Shape {
	var all []schedule.Shape
	for s := (schedule.Shape{Width: 1, Height: 1}); s.Width < m.Width || s.Height < m.Height; {
		if s.Width < m.Width && (s.Width <= s.Height || s.Height == m.Height) {
			s.Width = min(2*s.Width, m.Width)
		} else {
			s.Height = min(2*s.Height, m.Height)
		}
		if s.Tiles() > min(maxTiles, schedule.MaxTiles) {
			break
		}
		all = append(all, s)
	}
	return all
}

func (b *Block) plan(shape schedule.Shape, clusterSize int) *Plan {
	g := *b.Graph
	g.Shape = shape
	g.Home = b.place(shape, b.cluster(clusterSize))
	p := &Plan{Shape: shape, Home: g.Home}
	wake := float64(wakeCycles*(shape.Tiles()-1) + wakeLatency)
	if b.Loop == nil {
		p.Body = g.Schedule()
		p.Cycles = wake + float64(p.Body.Cycles)
		return p
	}

	// The second iteration is the one to keep: by then the tiles overlap as they will from there on.
	g.Keep = b.keptInLoop(g.Home)
	first := g.Schedule()
	g.Start = b.nextStart(&first.End)
	p.Body = g.Schedule()
	p.Enter, p.Leave = b.transfers(&g, p.Body)
	p.Cycles = float64(p.Body.Cycles-first.Cycles+verdictCycles) +
		(wake+b.Loop.Setup+float64(p.Enter.Cycles+p.Leave.Cycles))/b.Loop.Trips
	return p
}

// keptInLoop is where each value must be at the end of an iteration.
func (b *Block) keptInLoop(home []schedule.TileSet) []schedule.TileSet {
	keep := make([]schedule.TileSet, len(home))
	for n, node := range b.Graph.Nodes {
		if node.Input || b.Graph.Keep[n] != 0 {
			keep[n] = home[n]
		}
	}
	for _, c := range b.Loop.Carried {
		keep[c.Input] &= b.Graph.Keep[c.Input]
	}
	for _, c := range b.Loop.Carried {
		if c.Next != schedule.NoNode {
			keep[c.Next] |= home[c.Input]
		}
	}
	keep[b.Loop.Condition] |= schedule.Lead
	return keep
}

func (b *Block) nextStart(end *schedule.Times) *schedule.Times {
	start := &schedule.Times{Tiles: end.Tiles, Switches: end.Switches, Values: make([]int32, len(end.Values))}
	for _, c := range b.Loop.Carried {
		if c.Next != schedule.NoNode {
			start.Values[c.Input] = end.Values[c.Next]
		}
	}
	return start
}

// transfers schedules the values that cross from the lead tile before a loop, and back to it afterwards.
func (b *Block) transfers(body *schedule.Graph, table *schedule.Timetable) (enter, leave *schedule.Timetable) {
	count := len(body.Nodes)
	moves := func() *schedule.Graph {
		return &schedule.Graph{
			Nodes: slices.Repeat([]schedule.Node{{Input: true}}, count), Shape: body.Shape, FIFODepth: body.FIFODepth,
			Home: make([]schedule.TileSet, count), Keep: make([]schedule.TileSet, count),
		}
	}
	in, out := moves(), moves()
	for n, node := range body.Nodes {
		if node.Input {
			in.Home[n], in.Keep[n] = schedule.Lead, body.Home[n]
		} else if b.Graph.Keep[n] != 0 {
			out.Home[n], out.Keep[n] = body.Home[n], schedule.Lead
		}
	}
	// A value has one definition on each tile, so one that reaches the lead in every iteration is not sent again.
	for _, step := range table.Tiles[0] {
		if step.Kind == schedule.Receive {
			out.Keep[step.Node] = 0
		}
	}
	return in.Schedule(), out.Schedule()
}
