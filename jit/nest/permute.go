package nest

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/loop"
)

// Band is the two outermost loops of a nest, when their trips form a rectangle that may be walked in another order.
//
// Its transformations leave the blocks as they are. The old induction variables become functions of two indices,
// computed at the top of the inner loop, and the loops get new counters from which those indices follow. The last
// trip is the same in every order, so what comes after the nest sees the same values. Both need the nest's
// Guard, and the scalar passes to follow.
type Band struct {
	*Nest
	Inner *loop.Shape
	// before is the outer loop's blocks that lead to the inner one.
	before                 []*ir.Block
	outerSteps, innerSteps []int32
}

// Band is nil unless the outer loop does nothing but run one inner loop, both have only induction variables,
// and no dependence goes forward in one and backward in the other.
func (n *Nest) Band() *Band {
	band := &Band{Nest: n}
	for _, b := range n.Loop.Blocks {
		switch l := n.analysis.Forest.Of(b); {
		case l != n.Loop && band.Inner == nil:
			band.Inner = n.analysis.Shape(l)
		case l != n.Loop || b != n.Latch && len(b.Succs) > 1 || b != l.Header && len(b.Phis) > 0 || slices.ContainsFunc(b.Values, (*ir.Value).IsAccess):
			return nil
		case band.Inner == nil:
			band.before = append(band.before, b)
		}
	}
	if band.Inner == nil {
		return nil
	}
	var outer, inner bool
	band.outerSteps, outer = n.steps(n.Loop)
	band.innerSteps, inner = n.steps(band.Inner.Loop)
	if !outer || !inner || n.Carries(Later, Earlier) {
		return nil
	}
	return band
}

// A length is a loop's trips as an i32, and how many that is expected to be.
type length struct {
	trips    *ir.Value
	expected int64
}

func (b *Band) constant(trips int64) length {
	return length{ir.Before(b.Preheader.Terminator()).I32(trips), trips}
}

func (b *Band) outerTrips() length {
	at := ir.Before(b.Preheader.Terminator())
	trips, _ := b.emitTrips(at)
	return length{at.Op(op.I32WrapI64, trips), b.expectedTrips()}
}

// Interchange makes the inner loop the outer one.
func (b *Band) Interchange() {
	b.reindex(b.constant(b.trips[b.Inner.Loop]), b.outerTrips(), func(_ ir.Cursor, slow, fast *ir.Value) (i, j *ir.Value) { return fast, slow })
}

// Tile cuts the inner loop into tiles of some trips, which divide its own, and runs the whole outer loop for one
// tile after another. It gives the header of the loop over the tiles.
func (b *Band) Tile(trips int64) *ir.Block {
	outer := b.outerTrips()
	header := b.Loop.Header.SplitEdge(b.Loop.Header.PredIndex(b.Preheader))
	latch := b.Exit.SplitEdge(b.Exit.PredIndex(b.Latch))
	latch.AddSucc(header, 0)
	end := latch.Terminator()
	end.Kind, end.Args = ir.Branch, []*ir.Value{nil}
	tile := recount(header, latch, b.constant(b.trips[b.Inner.Loop]/trips))
	b.reindex(outer, b.constant(trips), func(at ir.Cursor, slow, fast *ir.Value) (i, j *ir.Value) {
		return slow, at.Op(op.I32Add, at.Op(op.I32Mul, tile, at.I32(trips)), fast)
	})
	return header
}

// recount makes a loop run so many trips, and gives its counter.
func recount(header, latch *ir.Block, n length) *ir.Value {
	if latch.Succs[0] != header {
		latch.SwapSuccs()
	}
	latch.Odds[0], latch.Odds[1] = 1-1/float32(n.expected), 1/float32(n.expected)
	back, end := header.PredIndex(latch), latch.Terminator()
	zero := ir.Before(header.Preds[1-back].Terminator()).I32(0)
	counter, at := header.AddPhi(op.I32, zero, zero), ir.Before(end)
	counter.Args[back] = at.Op(op.I32Add, counter, at.I32(1))
	end.Args[0] = at.Op(op.I32Ne, counter.Args[back], n.trips)
	return counter
}

// reindex gives the loops new trips. indices gives the old counters from the new.
func (b *Band) reindex(outerTrips, innerTrips length, indices func(at ir.Cursor, slow, fast *ir.Value) (i, j *ir.Value)) {
	outer, inner := b.Loop.Header, b.Inner.Loop.Header
	for _, block := range b.Blocks {
		block.Values = slices.DeleteFunc(block.Values, func(v *ir.Value) bool { return v.Kind == ir.Checkpoint })
	}
	var moved []*ir.Value
	for _, block := range b.before {
		last := len(block.Values) - 1
		moved, block.Values = append(moved, block.Values[:last]...), block.Values[last:]
	}
	outerPhis, innerPhis, body := outer.Phis, inner.Phis, inner.Values[0]
	outer.Phis, inner.Phis = nil, nil
	at := ir.Before(body)
	i, j := indices(at, recount(outer, b.Latch, outerTrips), recount(inner, b.Inner.Latch, innerTrips))
	place := func(v *ir.Value) {
		v.Block, inner.Values = inner, slices.Insert(inner.Values, slices.Index(inner.Values, body), v)
	}
	// Each phi turns into a sum where it stands in all its users.
	rewrite := func(phis []*ir.Value, steps []int32, back int, index *ir.Value) {
		for k, phi := range phis {
			phi.Kind, phi.Op, phi.Pos = ir.Compute, op.I32Add, body.Pos
			phi.Args = []*ir.Value{phi.Args[1-back], at.Op(op.I32Mul, index, at.I32(int64(steps[k])))}
			place(phi)
		}
	}
	rewrite(outerPhis, b.outerSteps, outer.PredIndex(b.Latch), i)
	for _, v := range moved {
		place(v)
	}
	rewrite(innerPhis, b.innerSteps, inner.PredIndex(b.Inner.Latch), j)
}
