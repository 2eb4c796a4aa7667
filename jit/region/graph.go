package region

import (
	"github.com/rawvm/rawvm/internal/bytecode"
	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
)

// graph is the control flow of a function's bytecode. It never changes, and does not depend on the profile.
//
// Go's compiler has no way to say "goto" but to set a local to the target's number and jump to the top of a
// loop around the whole body, which opens with a br_table. Such a jump is threaded: its edge leads straight to
// the case, and that dispatch loop is left with only the arrivals from outside it.
type graph struct {
	code   *bytecode.Func
	live   *bytecode.Live
	blocks []block
	edges  []edge
	// headers is the block that opens each loop.
	headers []int32
}

// block is the instructions from first up to end, and has the edges from firstEdge up to endEdge: for a
// conditional jump the taken one and then the other, and for a Switch one for each entry.
type block struct {
	first, end         uint32
	firstEdge, endEdge int32
	// loop is the innermost loop around it that is not a dispatch loop, or -1.
	loop int32
	// dispatches says that it opens a loop which threaded jumps bypass.
	dispatches bool
}

type edge struct {
	to int32
	// bypassed is, for a threaded jump, the dispatch block, and entry the edge of that block that it stands for.
	// Otherwise both are -1.
	bypassed, entry int32
}

func (e *edge) threaded() bool { return e.entry >= 0 }

func (g *graph) last(b *block) *bytecode.Instr { return &g.code.Code[b.end-1] }

func newGraph(program *bytecode.Program, code *bytecode.Func, thread bool) (*graph, error) {
	live, err := bytecode.Liveness(program, code)
	if err != nil {
		return nil, err
	}
	g := &graph{code: code, live: live, headers: make([]int32, len(code.Loops))}
	blockAt := make([]int32, len(code.Code))
	count := int32(0)
	for pc := range uint32(len(code.Code)) {
		if live.StartsBlock(pc) {
			count++
		}
		blockAt[pc] = count - 1
	}
	g.blocks, g.edges = make([]block, count), make([]edge, 0, 2*count)
	first := uint32(0)
	for pc, i := range blockAt {
		if end := uint32(pc + 1); pc == len(blockAt)-1 || blockAt[end] != i {
			g.addBlock(&g.blocks[i], first, end, blockAt)
			first = end
		}
	}
	for i, l := range code.Loops {
		g.headers[i] = blockAt[l.Header]
	}
	if thread {
		g.threadJumps()
	}
	g.findLoops()
	return g, nil
}

func (g *graph) addBlock(b *block, first, end uint32, blockAt []int32) {
	b.first, b.end, b.firstEdge = first, end, int32(len(g.edges))
	add := func(pc uint32) { g.edges = append(g.edges, edge{to: blockAt[pc], bypassed: -1, entry: -1}) }
	last := g.last(b)
	switch last.Kind {
	case bytecode.Jump, bytecode.JumpIf, bytecode.JumpIfZero:
		add(uint32(last.Imm))
	case bytecode.Switch:
		for _, pc := range g.code.Switches[last.C] {
			add(pc)
		}
	}
	if last.Kind.FallsThrough() {
		add(end)
	}
	b.endEdge = int32(len(g.edges))
}

func (g *graph) threadJumps() {
	// The edges of a Switch are never threaded themselves, so the order does not matter.
	for i := range g.blocks {
		b := &g.blocks[i]
		if _, ok := g.live.Threaded(b.end - 1); ok {
			_, index, _ := g.code.Dispatch(b.end - 1)
			e := &g.edges[b.firstEdge]
			dispatch := &g.blocks[e.to]
			dispatch.dispatches = true
			entry := dispatch.entry(uint64(index))
			*e = edge{to: g.edges[entry].to, bypassed: e.to, entry: entry}
		}
	}
}

// entry is the edge that the block's Switch takes for an index.
func (b *block) entry(index uint64) int32 {
	return b.firstEdge + int32(min(index, uint64(b.endEdge-b.firstEdge-1)))
}

func (g *graph) findLoops() {
	var open []int32
	for i := range g.blocks {
		b := &g.blocks[i]
		for len(open) > 0 && b.first >= g.code.Loops[open[len(open)-1]].End {
			open = open[:len(open)-1]
		}
		if in := &g.code.Code[b.first]; in.Kind == bytecode.Loop && !b.dispatches {
			open = append(open, int32(in.C))
		}
		if b.loop = -1; len(open) > 0 {
			b.loop = open[len(open)-1]
		}
	}
}

// inside reports whether a block starts in a loop. Every block is inside WholeFunction.
func (g *graph) inside(loop, b int32) bool {
	if loop == WholeFunction {
		return true
	}
	l, pc := &g.code.Loops[loop], g.blocks[b].first
	return l.Header <= pc && pc < l.End
}

// liveSlots lists the slots that are live in a frame that holds values of the types, one list after the other.
func liveSlots(live bytecode.SlotSet, lists ...[]op.Type) []ir.Slot {
	var slots []ir.Slot
	next := bytecode.Slot(0)
	for _, types := range lists {
		for _, t := range types {
			if live.Has(next) {
				slots = append(slots, ir.Slot{Index: next, Type: t})
			}
			next += bytecode.Slot(t.Slots())
		}
	}
	return slots
}

// headerSlots lists the slots that are live at a loop's header.
func (g *graph) headerSlots(loop uint32) []ir.Slot {
	l := &g.code.Loops[loop]
	return liveSlots(g.live.At(l.Header), g.code.Locals, l.Stack)
}
