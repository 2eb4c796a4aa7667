package partition_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/rawvm/rawvm/jit/partition"
	"github.com/rawvm/rawvm/jit/schedule"
	"github.com/rawvm/rawvm/target/mesh"
)

// chains is a loop of independent chains of operations, each of which carries one value round.
func chains(count, length int, latency int32) *partition.Block {
	g := &schedule.Graph{Shape: schedule.Shape{Width: 1, Height: 1}, FIFODepth: 4}
	g.Registers[schedule.Words] = 48
	add := func(node schedule.Node) int32 {
		g.Nodes = append(g.Nodes, node)
		return int32(len(g.Nodes) - 1)
	}
	b := &partition.Block{Graph: g, Loop: &partition.Loop{Trips: 100, Condition: add(schedule.Node{Issue: 1, Latency: 1})}}
	for range count {
		input := add(schedule.Node{Input: true, File: schedule.Words})
		last := input
		for range length {
			last = add(schedule.Node{Issue: 1, Latency: latency, File: schedule.Words, ReadsPort: true, WritesPort: true, Operands: []int32{last}})
		}
		b.Loop.Carried = append(b.Loop.Carried, partition.Carry{Input: input, Next: last})
	}
	g.Home, g.Keep = slices.Repeat([]schedule.TileSet{schedule.Lead}, len(g.Nodes)), make([]schedule.TileSet, len(g.Nodes))
	b.Pinned = make([]bool, len(g.Nodes))
	b.Pinned[b.Loop.Condition] = true
	return b
}

func TestCarriedValuesStayOnTheirTiles(t *testing.T) {
	m := mesh.DefaultMachine()
	plan, whyNot := partition.Spread(chains(15, 24, 1), &m)
	if plan == nil {
		t.Fatal(whyNot)
	}
	if plan.Cycles > plan.Alone/8 {
		t.Errorf("%.0f cycles on %d tiles, against %.0f on one", plan.Cycles, plan.Shape.Tiles(), plan.Alone)
	}
	if routes := slices.Concat(plan.Body.Switches...); len(routes) > 0 {
		t.Errorf("each iteration has the routes %v", routes)
	}
}

func TestBlocksThatCannotGainSayWhy(t *testing.T) {
	m := mesh.DefaultMachine()
	for want, b := range map[string]*partition.Block{"critical path": chains(3, 40, 4), "only 20 of its operations": chains(10, 2, 1)} {
		if plan, whyNot := partition.Spread(b, &m); plan != nil || !strings.Contains(whyNot, want) {
			t.Errorf("got %q, want %q", whyNot, want)
		}
	}
}
