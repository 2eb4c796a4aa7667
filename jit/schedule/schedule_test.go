package schedule_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/rawvm/rawvm/jit/schedule"
	"github.com/rawvm/rawvm/target/mesh"
)

func operation(latency int32, operands ...int32) schedule.Node {
	return schedule.Node{Issue: 1, Latency: latency, File: schedule.Words, ReadsPort: true, WritesPort: true, Operands: operands}
}

func graphOn(shape schedule.Shape, tiles []int, nodes ...schedule.Node) *schedule.Graph {
	g := &schedule.Graph{Nodes: nodes, Shape: shape, FIFODepth: 4, Keep: make([]schedule.TileSet, len(nodes))}
	g.Registers[schedule.Words] = 50
	for _, t := range tiles {
		g.Home = append(g.Home, schedule.Only(t))
	}
	g.Keep[len(nodes)-1] = g.Home[len(nodes)-1]
	return g
}

func order(steps []schedule.Step) (nodes []int32) {
	for _, step := range steps {
		nodes = append(nodes, step.Node)
	}
	return nodes
}

func TestLongChainStartsFirstAndShortWorkFillsItsGaps(t *testing.T) {
	table := graphOn(schedule.Shape{Width: 1, Height: 1}, []int{0, 0, 0, 0, 0},
		operation(1), operation(1, 0), operation(4), operation(4, 2), operation(1, 1, 3)).Schedule()
	if got, want := order(table.Tiles[0]), []int32{2, 0, 1, 3, 4}; !slices.Equal(got, want) || table.Cycles != 9 {
		t.Errorf("order %v in %d cycles, want %v in 9", got, table.Cycles, want)
	}
}

func TestScarceRegistersKeepSourceOrder(t *testing.T) {
	g := graphOn(schedule.Shape{Width: 1, Height: 1}, []int{0, 0, 0, 0, 0},
		operation(4), operation(1, 0), operation(4), operation(1, 2), operation(1, 1, 3))
	g.Registers[schedule.Words] = 1
	if got, want := order(g.Schedule().Tiles[0]), []int32{0, 1, 2, 3, 4}; !slices.Equal(got, want) {
		t.Errorf("order %v, want %v", got, want)
	}
}

func TestOperandGoesFromALUToALUWithoutInstructions(t *testing.T) {
	table := graphOn(schedule.Shape{Width: 2, Height: 2}, []int{0, 3}, operation(4), operation(1, 0)).Schedule()
	if send, use := table.Tiles[0], table.Tiles[3]; len(send) != 1 || !send[0].ToPort || len(use) != 1 || use[0].FromPort != 0 {
		t.Errorf("steps %v and %v, want one each, through the port", send, use)
	}
	if want := int32(4 + 2 + 2 + 1); table.Cycles != want {
		t.Errorf("%d cycles, want %d", table.Cycles, want)
	}
}

// A replay runs a timetable's programs in any order that their FIFOs allow.
type replay struct {
	*testing.T
	graph  *schedule.Graph
	table  *schedule.Timetable
	links  [][mesh.NumLinks][]int32
	inbox  [][]int32
	holds  []schedule.TileSet
	issued []bool
}

func (r *replay) stepTile(t int) bool {
	if len(r.table.Tiles[t]) == 0 {
		return false
	}
	step := r.table.Tiles[t][0]
	run := step.Kind == schedule.Run
	takes, sends := step.Kind == schedule.Receive || run && step.FromPort != schedule.NoNode, step.Kind == schedule.Send || step.ToPort
	if takes && len(r.inbox[t]) == 0 || sends && len(r.links[t][mesh.Tile]) == r.graph.FIFODepth {
		return false
	}
	r.table.Tiles[t] = r.table.Tiles[t][1:]
	taken, needs := int32(schedule.NoNode), []int32{step.Node}
	if takes {
		taken, r.inbox[t] = r.inbox[t][0], r.inbox[t][1:]
	}
	if run {
		needs, r.issued[step.Node] = r.graph.Nodes[step.Node].Operands, true
		for _, n := range r.graph.Nodes[step.Node].After {
			if !r.issued[n] {
				r.Fatalf("%d runs before %d", step.Node, n)
			}
		}
	}
	for _, v := range needs {
		if v != taken && !r.holds[v].Has(t) {
			r.Fatalf("tile %d does not have %d for %+v", t, v, step)
		}
	}
	if sends {
		r.links[t][mesh.Tile] = append(r.links[t][mesh.Tile], step.Node)
	} else {
		r.holds[step.Node] |= schedule.Only(t)
	}
	return true
}

func (r *replay) stepSwitch(t int) bool {
	if len(r.table.Switches[t]) == 0 {
		return false
	}
	routes := r.table.Switches[t][0].From
	var outlets [mesh.NumLinks]*[]int32
	for to, from := range routes {
		if from == mesh.NoLink {
			continue
		}
		outlets[to] = &r.inbox[t]
		if link := mesh.Link(to); link != mesh.Tile {
			dx, dy := link.Step()
			outlets[to] = &r.links[t+dx+dy*r.graph.Shape.Width][link.Opposite()]
		}
		if len(r.links[t][from]) == 0 || len(*outlets[to]) == r.graph.FIFODepth {
			return false
		}
	}
	r.table.Switches[t] = r.table.Switches[t][1:]
	for to, outlet := range outlets {
		if outlet != nil {
			*outlet = append(*outlet, r.links[t][routes[to]][0])
		}
	}
	for from := mesh.North; from < mesh.NumLinks; from++ {
		if slices.Contains(routes[:], from) {
			r.links[t][from] = r.links[t][from][1:]
		}
	}
	return true
}

func randomGraph(t *rapid.T) *schedule.Graph {
	shape := schedule.Shape{Width: rapid.IntRange(1, 4).Draw(t, "width"), Height: rapid.IntRange(1, 3).Draw(t, "height")}
	g := &schedule.Graph{Shape: shape, FIFODepth: rapid.IntRange(1, 4).Draw(t, "depth")}
	g.Registers[schedule.Words] = rapid.IntRange(1, 8).Draw(t, "registers")
	anyTile := rapid.IntRange(0, shape.Tiles()-1)
	for n := range rapid.Int32Range(1, 80).Draw(t, "nodes") {
		home, node := schedule.Only(anyTile.Draw(t, "tile")), schedule.Node{Input: true}
		if n > 0 && rapid.IntRange(0, 5).Draw(t, "input") > 0 {
			earlier := rapid.SliceOfNDistinct(rapid.Int32Range(0, n-1), 0, 3, rapid.ID)
			node = operation(rapid.Int32Range(1, 5).Draw(t, "latency"), earlier.Draw(t, "operands")...)
			node.ReadsPort, node.WritesPort = rapid.Bool().Draw(t, "reads"), rapid.Bool().Draw(t, "writes")
			node.After = slices.DeleteFunc(earlier.Draw(t, "after"), func(v int32) bool { return g.Home[v] != home || g.Nodes[v].Input })
		}
		keep := schedule.TileSet(0)
		for _, tile := range rapid.SliceOfN(anyTile, 0, 2).Draw(t, "keep") {
			keep |= schedule.Only(tile)
		}
		g.Nodes, g.Home, g.Keep = append(g.Nodes, node), append(g.Home, home), append(g.Keep, keep)
	}
	return g
}

func TestProgramsDeliverEveryOperandWhateverTheTiming(t *testing.T) {
	for seed := range 300 {
		g := rapid.Custom(randomGraph).Example(seed)
		tiles := g.Shape.Tiles()
		r := &replay{
			T: t, graph: g, table: g.Schedule(), links: make([][mesh.NumLinks][]int32, tiles), inbox: make([][]int32, tiles),
			holds: make([]schedule.TileSet, len(g.Nodes)), issued: make([]bool, len(g.Nodes)),
		}
		for n, node := range g.Nodes {
			if node.Input {
				r.holds[n], r.issued[n] = g.Home[n], true
			}
		}
		// Each part runs as far ahead as it can, which is the timing least like the scheduler's.
		for moved := true; moved; {
			moved = false
			for tile := range tiles {
				for r.stepTile(tile) || r.stepSwitch(tile) {
					moved = true
				}
			}
		}
		for tile := range tiles {
			if left := len(r.table.Tiles[tile]) + len(r.table.Switches[tile]) + len(r.inbox[tile]); left > 0 {
				t.Fatalf("seed %d: tile %d is stuck with %d things to do", seed, tile, left)
			}
		}
		for n := range g.Nodes {
			if !r.issued[n] || g.Keep[n]&^r.holds[n] != 0 {
				t.Fatalf("seed %d: node %d: issued %v, held by %b, to be kept by %b", seed, n, r.issued[n], r.holds[n], g.Keep[n])
			}
		}
	}
}
