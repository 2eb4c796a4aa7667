package footprint

import (
	"fmt"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/loop"
)

// maxDoubtfulTrips is how long to follow an inner loop that may already have ended.
const maxDoubtfulTrips = 256

// A step is a value that the walker evaluates, or that has an effect. Operands and result are slots.
type step struct {
	*ir.Value
	args              []int32
	result            int32
	access            *Access
	wasFalse, wasTrue bool
}

type block struct {
	*ir.Block
	phis, steps []step
	succs       []*block
	// inner is the loop that the block heads, unless that is the one being followed.
	inner *ir.Loop
	// exits counts the edges out of that loop that have been followed since it was entered.
	exits int
	// A block waits, with the values that its phis will take, from when an edge into it is followed until it runs.
	waiting, reached bool
	arriving         []value
}

// walker runs the blocks of a loop in an order in which each follows its forward predecessors. Control is
// certain wherever only one block is waiting.
type walker struct {
	*Footprint
	bases
	analysis *loop.Analysis
	loop     *ir.Loop
	blocks   []*block
	blockOf  map[*ir.Block]*block
	// bodies lists each loop's own blocks, and the headers of those directly inside it.
	bodies map[*ir.Loop][]*block
	slotOf map[*ir.Value]int32
	slots  []value

	// stored is the bytes that the trip has certainly written so far.
	stored byteSet

	waiting, budget int
	err             error
}

func isInteger(t op.Type) bool { return t == op.I32 || t == op.I64 }

func newWalker(a *loop.Analysis, l *ir.Loop) *walker {
	w := &walker{
		Footprint: &Footprint{Reached: map[*ir.Block]bool{}, Decided: map[*ir.Value]bool{}},
		bases:     bases{forms: []loop.Linear{{}}, sums: map[[3]int32]int32{}},
		analysis:  a, loop: l, blockOf: map[*ir.Block]*block{}, bodies: map[*ir.Loop][]*block{},
		slotOf: map[*ir.Value]int32{}, slots: make([]value, 1), stored: byteSet{},
	}
	for _, b := range a.Shape(l).Blocks {
		w.blockOf[b] = &block{Block: b}
		w.blocks = append(w.blocks, w.blockOf[b])
		for _, v := range b.Values {
			if decides(v) {
				w.need(v.Args[0])
			}
		}
	}
	for _, b := range w.blocks {
		around := a.Forest.Of(b.Block)
		w.bodies[around] = append(w.bodies[around], b)
		if around != l && around.Header == b.Block {
			b.inner, w.bodies[around.Parent] = around, append(w.bodies[around.Parent], b)
		}
		w.compile(b)
	}
	w.blocks[0].waiting, w.waiting = true, 1
	return w
}

// decides reports whether a value's first operand is an address or a condition.
func decides(v *ir.Value) bool {
	return v.Kind == ir.Load || v.Kind == ir.Store || v.Kind == ir.Guard || v.Kind == ir.Branch || v.Kind == ir.Switch
}

// need gives slots to a value and to the integers that it is computed from. Slot 0 stays unknown.
func (w *walker) need(root *ir.Value) {
	for work := []*ir.Value{root}; len(work) > 0; {
		v := work[len(work)-1]
		work = work[:len(work)-1]
		if w.slotOf[v] != 0 || !isInteger(v.Type) {
			continue
		}
		var known value
		switch header := w.loop.Header; {
		case v.Kind == ir.Const:
			known = constant(v.Type, v.Imm)
		case v.Kind == ir.Phi && v.Block == header || !w.analysis.Inside(w.loop, v):
			if x := w.analysis.At(v, header); v.Type == op.I32 && w.analysis.Invariant(w.loop, x.First(w.loop)) {
				known = w.valueOf(x)
			}
		case v.Kind == ir.Phi || v.Kind == ir.Compute || v.Kind == ir.Select:
			work = append(work, v.Args...)
		}
		w.slotOf[v], w.slots = int32(len(w.slots)), append(w.slots, known)
	}
}

func (w *walker) stepOf(v *ir.Value) step {
	s := step{Value: v, result: w.slotOf[v]}
	for _, arg := range v.Args[:min(len(v.Args), 3)] {
		s.args = append(s.args, w.slotOf[arg])
	}
	return s
}

func (w *walker) compile(b *block) {
	for _, phi := range b.Phis {
		if w.slotOf[phi] != 0 && b.Block != w.loop.Header {
			s := step{Value: phi, result: w.slotOf[phi]}
			for _, arg := range phi.Args {
				s.args = append(s.args, w.slotOf[arg])
			}
			b.phis = append(b.phis, s)
		}
	}
	b.arriving = make([]value, len(b.phis))
	for _, v := range b.Values {
		if v.Kind != ir.Const && v.Kind != ir.Checkpoint && (w.slotOf[v] != 0 || !v.IsPure()) {
			b.steps = append(b.steps, w.stepOf(v))
		}
	}
	for _, succ := range b.Succs {
		b.succs = append(b.succs, w.blockOf[succ])
	}
}

// trip runs a loop's blocks once, and its inner loops to their end.
func (w *walker) trip(l *ir.Loop) {
	for _, b := range w.bodies[l] {
		switch {
		case !b.waiting || w.err != nil:
		case b.inner != nil && b.inner != l:
			w.innerLoop(b)
		default:
			w.run(b)
		}
	}
}

func (w *walker) innerLoop(header *block) {
	doubtful := 0
	for header.exits = 0; header.waiting && w.err == nil; w.trip(header.inner) {
		if header.exits > 0 {
			if doubtful++; doubtful > maxDoubtfulTrips {
				w.err = fmt.Errorf("the trips of the loop at %v are not constant", header.Values[0].Pos)
			}
		}
	}
	if doubtful > 0 {
		w.forget(header.inner)
	}
}

// forget makes a loop's values unknown, when it is not certain in which trip they were last computed.
func (w *walker) forget(l *ir.Loop) {
	for _, b := range w.bodies[l] {
		if b.inner != nil && b.inner != l {
			w.forget(b.inner)
			continue
		}
		for _, steps := range [...][]step{b.phis, b.steps} {
			for i := range steps {
				w.slots[steps[i].result] = value{}
			}
		}
	}
}

func (w *walker) run(b *block) {
	certain := w.waiting == 1
	b.waiting, b.reached = false, true
	w.waiting--
	w.Work += int64(len(b.Values))
	if w.budget -= len(b.steps); w.budget < 0 {
		w.err = errTooLong
	}
	for i := range b.phis {
		w.slots[b.phis[i].result] = b.arriving[i]
	}
	for i := 0; i < len(b.steps) && w.err == nil; i++ {
		s := &b.steps[i]
		if result := w.step(b, s, certain); s.result != 0 {
			w.slots[s.result] = result
		}
	}
}

func (w *walker) step(b *block, s *step, certain bool) value {
	var first value
	if len(s.args) > 0 {
		first = w.slots[s.args[0]]
	}
	switch s.Kind {
	case ir.Compute:
		w.MayStop = w.MayStop || s.Op.Has(op.Traps) && s.MayTrap()
		if s.result != 0 {
			return w.evaluate(s.Value, first, w.slots[s.args[len(s.args)-1]])
		}
	case ir.Select:
		switch mayBeFalse, mayBeTrue := w.slots[s.args[2]].truth(); {
		case !mayBeFalse:
			return first
		case !mayBeTrue:
			return w.slots[s.args[1]]
		}
		return join(s.Type, first, w.slots[s.args[1]])
	case ir.Load, ir.Store:
		w.record(s, first, certain)
		return bounded(s.Op, value{}, value{})
	case ir.Guard:
		mayBeFalse, mayBeTrue := s.observe(first)
		w.MayStop = w.MayStop || mayBeFalse && s.Imm != 0 || mayBeTrue && s.Imm == 0
	case ir.Jump:
		w.follow(b, 0)
	case ir.Branch:
		mayBeFalse, mayBeTrue := s.observe(first)
		if mayBeTrue {
			w.follow(b, 0)
		}
		if mayBeFalse {
			w.follow(b, 1)
		}
	case ir.Switch:
		for i, succ := range b.Succs {
			if !first.isConst() || succ == b.CaseSucc(uint64(uint32(first.low))) {
				w.follow(b, i)
			}
		}
	case ir.GlobalGet, ir.GlobalSet, ir.MemorySize, ir.RefBase:
	default:
		w.err = fmt.Errorf("it has a %v at %v", s.Kind, s.Pos)
	}
	return value{}
}

func (s *step) observe(condition value) (mayBeFalse, mayBeTrue bool) {
	mayBeFalse, mayBeTrue = condition.truth()
	s.wasFalse, s.wasTrue = s.wasFalse || mayBeFalse, s.wasTrue || mayBeTrue
	return mayBeFalse, mayBeTrue
}

func (w *walker) follow(from *block, edge int) {
	to := from.succs[edge]
	if to == nil {
		shape := w.analysis.Shape(w.loop)
		w.MayStop = w.MayStop || from.Block != shape.Latch || from.Succs[edge] != shape.Exit
		return
	}
	if to.Block == w.loop.Header {
		return
	}
	for forest, l := w.analysis.Forest, w.analysis.Forest.Of(from.Block); !forest.Contains(l, to.Block); l = l.Parent {
		w.blockOf[l.Header].exits++
	}
	if len(to.phis) > 0 {
		pred := to.PredIndex(from.Block)
		for i := range to.phis {
			arriving := w.slots[to.phis[i].args[pred]]
			if to.waiting {
				arriving = join(to.phis[i].Type, arriving, to.arriving[i])
			}
			to.arriving[i] = arriving
		}
	}
	if !to.waiting {
		to.waiting = true
		w.waiting++
	}
}
