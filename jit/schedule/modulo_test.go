package schedule

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rawvm/rawvm/target/mesh"
)

// chainLoop counts with its first two nodes, and passes a value down the others, the last of which is a store.
func chainLoop(latencies ...int32) *Loop {
	l := &Loop{Test: 1, Trips: 100, Edges: []Edge{{0, 0, 1, Reads}, {0, 1, 0, Reads}}}
	l.Registers[Words] = 32
	for i, latency := range append([]int32{1, 1}, latencies...) {
		node := Node{Issue: 1, Latency: latency, File: Words}
		if latency >= 10 {
			node.Divider = mesh.NumDividers - 1
		}
		if l.Nodes, l.Harmless = append(l.Nodes, node), append(l.Harmless, i <= len(latencies)); i > 2 {
			l.Edges = append(l.Edges, Edge{int32(i - 1), int32(i), 0, Reads})
		}
	}
	return l
}

func TestPipelineKeepsTheDividerBusy(t *testing.T) {
	best, plain := chainLoop(3, 4, 20, 4, 4, 1).Pipeline()
	if best.Bound != 20 || best.Cycles > 22 || plain.Cycles < 36 {
		t.Errorf("%d cycles against %d in one stage and a bound of %d, want about 20, 36 and 20", best.Cycles, plain.Cycles, best.Bound)
	}
}

func TestPipelineIsBoundByARecurrence(t *testing.T) {
	l := chainLoop(3, 4, 4, 4, 4, 1)
	l.Edges = append(l.Edges, Edge{6, 3, 1, Reads})
	if best, _ := l.Pipeline(); best.Bound != 16 || best.Cycles < 16 || best.Cycles > 17 {
		t.Errorf("%d cycles and a bound of %d, want 16", best.Cycles, best.Bound)
	}
}

func TestPipelinesKeepEveryEdge(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pipelined := 0
	for range 300 {
		n := 3 + random.Int32N(20)
		l := &Loop{Test: random.Int32N(n), Trips: 100}
		l.Registers[Words] = 16
		for to := range n {
			l.Nodes = append(l.Nodes, Node{Issue: 1, Latency: 1 + random.Int32N(8), File: Words})
			l.Harmless = append(l.Harmless, random.IntN(4) > 0)
			if to > 0 {
				l.Edges = append(l.Edges, Edge{to - 1 - random.Int32N(min(to, 3)), to, 0, EdgeKind(random.IntN(3))})
			}
			if random.IntN(6) == 0 {
				l.Edges = append(l.Edges, Edge{random.Int32N(n), to, 1 + random.Int32N(2), EdgeKind(random.IntN(2))})
			}
		}
		p, _ := l.Pipeline()
		if len(slices.Compact(slices.Sorted(slices.Values(p.Order)))) != int(n) || p.Stages > MaxStages {
			t.Fatalf("%+v is no kernel of %+v", p, l)
		}
		position := p.positions()
		for _, e := range l.Edges {
			if age := p.age(e); age < 0 || age == 0 && position[e.From] >= position[e.To] || age > 0 && e.Kind == Shares {
				t.Fatalf("%+v breaks %+v", p, e)
			}
		}
		for v, harmless := range l.Harmless {
			if !harmless && p.Stage[v] < p.Stage[l.Test] {
				t.Fatalf("%+v runs node %d before the test", p, v)
			}
		}
		pipelined += int(min(p.Stages-1, 1))
	}
	if pipelined < 50 {
		t.Errorf("only %d loops were pipelined", pipelined)
	}
}
