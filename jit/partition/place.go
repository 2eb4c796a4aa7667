package partition

import (
	"cmp"
	"slices"

	"github.com/rawvm/rawvm/jit/schedule"
)

// leadOnlyFrom is the number of tiles from which a loop's lead tile does only what it must. It then runs ahead
// of the others, and its cache misses are off the critical path.
const leadOnlyFrom = 8

// cluster groups operations that should share a tile, in an order in which each group follows those that
// feed it. A group is an expression tree of at most size operations: a value with one user gains nothing by
// travelling, unless the tree is large enough to keep two tiles busy.
func (b *Block) cluster(size int) [][]int32 {
	nodes := b.Graph.Nodes
	users, height := make([]int, len(nodes)), make([]int32, len(nodes))
	for n := len(nodes) - 1; n >= 0; n-- {
		height[n] += max(nodes[n].Latency, 1)
		for _, v := range nodes[n].Operands {
			users[v]++
			height[v] = max(height[v], height[n])
		}
		for _, v := range nodes[n].After {
			height[v] = max(height[v], height[n]-nodes[v].Latency+1)
		}
	}
	if b.Loop != nil {
		for _, c := range b.Loop.Carried {
			if c.Next != schedule.NoNode {
				users[c.Next]++
			}
		}
	}

	trees := make([][]int32, len(nodes))
	for n, node := range nodes {
		if node.Input {
			continue
		}
		for _, v := range node.Operands {
			if users[v] == 1 && !b.Pinned[v] && !b.Pinned[n] && len(trees[n])+len(trees[v]) < size {
				trees[n], trees[v] = append(trees[n], trees[v]...), nil
			}
		}
		trees[n] = append(trees[n], int32(n))
	}
	trees = slices.DeleteFunc(trees, func(tree []int32) bool { return tree == nil })
	slices.SortStableFunc(trees, func(x, y []int32) int { return cmp.Compare(height[root(y)], height[root(x)]) })
	return trees
}

func root(tree []int32) int32 { return tree[len(tree)-1] }

// placer puts each cluster on the tile where a rough model says that its result is ready soonest.
type placer struct {
	*Block
	shape schedule.Shape
	// home is the tile of each operation placed so far, and reached the tiles that have each value.
	home, reached []schedule.TileSet
	// wanted is the tiles already known to need each value.
	wanted []schedule.TileSet
	done   []int32
	// busy marks the cycles in which each tile issues.
	busy  [][]bool
	taken []int32
}

// place gives the tile of each operation, and the tiles that hold each input.
func (b *Block) place(shape schedule.Shape, clusters [][]int32) []schedule.TileSet {
	count := len(b.Graph.Nodes)
	p := &placer{
		Block: b, shape: shape, busy: make([][]bool, shape.Tiles()), done: make([]int32, count),
		home: make([]schedule.TileSet, count), reached: make([]schedule.TileSet, count), wanted: make([]schedule.TileSet, count),
	}
	p.findLeadsNeeds()
	for _, tree := range clusters {
		best := 0
		if !b.Pinned[root(tree)] {
			best = p.bestTile(tree)
		}
		p.try(tree, best, true)
	}
	if b.Loop != nil {
		p.holdInputs()
	}
	return p.home
}

func (p *placer) findLeadsNeeds() {
	for n, node := range p.Graph.Nodes {
		if p.Loop == nil {
			p.wanted[n] |= p.Graph.Keep[n]
		}
		if node.Input && (p.Loop == nil || p.Pinned[n] || p.Graph.Keep[n] != 0) {
			p.home[n], p.reached[n] = schedule.Lead, schedule.Lead
		}
	}
	if p.Loop != nil {
		p.wanted[p.Loop.Condition] = schedule.Lead
	}
	for n := len(p.Graph.Nodes) - 1; n >= 0; n-- {
		// Short integer operations that feed the lead tile, such as address arithmetic, are wanted there too.
		if node := &p.Graph.Nodes[n]; p.Pinned[n] || p.wanted[n] != 0 && node.Latency == 1 {
			for _, v := range node.Operands {
				p.wanted[v] = schedule.Lead
			}
		}
	}
}

func (p *placer) bestTile(tree []int32) int {
	wanted := p.wanted[root(tree)]
	if p.Loop != nil {
		for _, c := range p.Loop.Carried {
			if c.Next == root(tree) {
				wanted |= p.reached[c.Input] | p.wanted[c.Input]
			}
		}
	}
	best, bestCost := -1, int32(0)
	for t := range p.shape.Tiles() {
		if t == 0 && p.Loop != nil && p.shape.Tiles() >= leadOnlyFrom && !wanted.Has(0) {
			continue
		}
		cost, onward := p.try(tree, t, false), int32(0)
		for to := range (wanted &^ schedule.Only(t)).All() {
			onward = max(onward, p.shape.Transit(t, to))
		}
		if cost += onward * costPerCycle; best < 0 || cost < bestCost {
			best, bestCost = t, cost
		}
	}
	return best
}

// costPerCycle weighs a cycle's delay against a cycle that a word spends in the network, in others' way.
const costPerCycle = 3

// try gives the cost of running a cluster on tile t, and keeps it there if commit is set.
func (p *placer) try(tree []int32, t int, commit bool) (cost int32) {
	p.taken = p.taken[:0]
	for _, n := range tree {
		node := &p.Graph.Nodes[n]
		start := int32(0)
		for _, v := range node.Operands {
			at := p.done[v]
			if local := p.reached[v].Has(t) || slices.Contains(tree, v); !local && !p.heldAnywhere(v) {
				transit := p.shape.Transit(p.home[v].First(), t)
				at = p.issue(t, at+transit, 1)
				cost += transit
			}
			if commit {
				p.reached[v] |= schedule.Only(t)
			}
			start = max(start, at)
		}
		p.done[n] = p.issue(t, start, node.Issue) + node.Latency
		if commit {
			p.home[n], p.reached[n] = schedule.Only(t), schedule.Only(t)
		}
	}
	if !commit {
		for _, cycle := range p.taken {
			p.busy[t][cycle] = false
		}
	}
	return cost + p.done[root(tree)]*costPerCycle
}

// heldAnywhere reports whether a value can be on any tile from the start, as a loop's inputs can.
func (p *placer) heldAnywhere(v int32) bool { return p.Loop != nil && p.Graph.Nodes[v].Input }

// issue takes tile t's first free cycles from a given one on, and gives the first.
func (p *placer) issue(t int, from, cycles int32) (first int32) {
	for cycle, left := from, cycles; left > 0; cycle++ {
		if missing := int(cycle) + 1 - len(p.busy[t]); missing > 0 {
			p.busy[t] = append(p.busy[t], make([]bool, missing)...)
		}
		if !p.busy[t][cycle] {
			if left == cycles {
				first = cycle
			}
			p.busy[t][cycle] = true
			p.taken = append(p.taken, cycle)
			left--
		}
	}
	return first
}

// holdInputs gives each tile its own copy of the loop's inputs that it reads, or passes on to another input.
func (p *placer) holdInputs() {
	for n, node := range p.Graph.Nodes {
		if node.Input {
			p.home[n] = p.reached[n]
		}
	}
	for changed := true; changed; {
		changed = false
		for _, c := range p.Loop.Carried {
			if c.Next != schedule.NoNode && p.Graph.Nodes[c.Next].Input && p.home[c.Input]&^p.home[c.Next] != 0 {
				p.home[c.Next] |= p.home[c.Input]
				changed = true
			}
		}
	}
}
