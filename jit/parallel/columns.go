package parallel

// When the trips of a loop depend on each other but those of the one loop inside it do not, each tile takes some
// trips of the inner loop, its columns, through the whole of the outer one. The nest then forks only once. Every
// tile has the same number of columns, and the lead tile does any that are left over afterwards.

import (
	"fmt"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/buffer"
	"github.com/rawvm/rawvm/jit/loop"
)

// spreadColumns gives the reason that it is passed, if the nest has no columns to share.
func (s *spreader) spreadColumns(dependent error) error {
	inner, columns, steps := s.findColumns()
	if inner == nil {
		return dependent
	}
	var each int64
	if s.estimate, each = chooseColumns(s.Machine, s.nest, columns); s.tiles < 2 {
		return fmt.Errorf("%w, and it has too few columns", dependent)
	}
	if err := s.checkExits(); err != nil {
		return err
	}
	k := Outline(s.analysis, s.nest.Shape)
	header, latch := k.Blocks[inner.Loop.Header], k.Blocks[inner.Latch]
	at := k.Entry()
	skip(header, latch, at.Op(op.I32Mul, k.Rank, at.I32(each)), steps)
	EndAfter(header, latch, at.I32(each), each)
	share := &buffer.Share{Trips: s.nest.Trips, Bounded: true, Rank: k.Rank, Tiles: s.tiles}
	if err := s.accept(k, share, "columns"); err != nil {
		return fmt.Errorf("%w, and as for its columns, %w", dependent, err)
	}

	start, done, outputs := s.fork(k, nil)
	shared := s.tiles * each
	if shared == columns {
		k.Replace(start, done, outputs)
		return nil
	}
	k.Precede(start, done)
	at = ir.Before(done.Terminator())
	skip(inner.Loop.Header, inner.Latch, at.I32(shared), steps)
	EndAfter(inner.Loop.Header, inner.Latch, at.I32(columns-shared), columns-shared)
	s.leftover = inner.Loop.Header
	return nil
}

// findColumns finds the one loop inside the nest, if both have constant trips and nothing but induction
// variables, and every store is in the inner one. It gives the step of each of that loop's phis.
func (s *spreader) findColumns() (inner *loop.Shape, columns int64, steps []int32) {
	a, loops := s.analysis, s.analysis.Forest.Loops
	if s.loop.IsInnermost() || !s.nest.HasConstantTrips() || len(s.reductions) > 0 {
		return nil, 0, nil
	}
	l := loops[s.loop.Index+1]
	columns, known := a.ConstantTrips(l)
	if next := l.Index + 1; !known || next < len(loops) && loops[next].Parent == s.loop || !l.IsInnermost() || len(a.Shape(l).SideExits) > 0 {
		return nil, 0, nil
	}
	for _, phi := range l.Header.Phis {
		step, ok := a.Step(phi)
		if !ok || !step.IsConst() || phi.Type != op.I32 {
			return nil, 0, nil
		}
		steps = append(steps, step.Const)
	}
	for _, b := range s.nest.Shape.Blocks {
		// What the inner loop leaves depends on how many trips it had.
		if !a.Forest.Contains(l, b) && slices.ContainsFunc(slices.Concat(b.Phis, b.Values), func(v *ir.Value) bool {
			return v.Kind == ir.Store || v.Kind != ir.Checkpoint && slices.ContainsFunc(v.Args, func(arg *ir.Value) bool { return a.Inside(l, arg) })
		}) {
			return nil, 0, nil
		}
	}
	return a.Shape(l), columns, steps
}

// skip starts a loop's induction variables some trips on.
func skip(header, latch *ir.Block, trips *ir.Value, steps []int32) {
	in := 1 - header.PredIndex(latch)
	preheader := header.Preds[in]
	// The interpreter would start the loop from its first trip.
	preheader.Values = slices.DeleteFunc(preheader.Values, func(v *ir.Value) bool { return v.Kind == ir.Checkpoint })
	at := ir.Before(preheader.Terminator())
	for i, phi := range header.Phis {
		phi.Args[in] = at.Op(op.I32Add, phi.Args[in], at.Op(op.I32Mul, trips, at.I32(int64(steps[i]))))
	}
}
