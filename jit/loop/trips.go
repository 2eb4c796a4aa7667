package loop

import (
	"math"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
)

// Shape describes a loop with one way in and one way round.
type Shape struct {
	Loop             *ir.Loop
	Preheader, Latch *ir.Block
	// Blocks are all of the loop's, inner loops included, in reverse postorder of the forward edges.
	Blocks []*ir.Block
	// Exit is where the latch leaves to, or nil. SideExits are the other blocks with an edge that leaves.
	Exit      *ir.Block
	SideExits []*ir.Block
}

// Initial is a header phi's value on the first trip.
func (s *Shape) Initial(phi *ir.Value) *ir.Value { return phi.Args[phi.Block.PredIndex(s.Preheader)] }

// Next is a header phi's value on the next trip.
func (s *Shape) Next(phi *ir.Value) *ir.Value { return phi.Args[phi.Block.PredIndex(s.Latch)] }

// Shape is nil unless the loop's header has one predecessor outside it and one inside.
func (a *Analysis) Shape(l *ir.Loop) *Shape {
	s, known := a.shapes[l]
	if known {
		return s
	}
	if preds := l.Header.Preds; len(preds) == 2 && a.Forest.Contains(l, preds[0]) != a.Forest.Contains(l, preds[1]) {
		s = &Shape{Loop: l, Preheader: preds[0], Latch: preds[1]}
		if a.Forest.Contains(l, s.Preheader) {
			s.Preheader, s.Latch = s.Latch, s.Preheader
		}
		s.Blocks = a.appendBlocks(nil, l)
		for _, b := range s.Blocks {
			switch i := slices.IndexFunc(b.Succs, func(succ *ir.Block) bool { return !a.Forest.Contains(l, succ) }); {
			case i < 0:
			case b == s.Latch && b.Terminator().Kind == ir.Branch && a.Forest.Of(b) == l:
				s.Exit = b.Succs[i]
			default:
				s.SideExits = append(s.SideExits, b)
			}
		}
	}
	a.shapes[l] = s
	return s
}

func (a *Analysis) appendBlocks(blocks []*ir.Block, l *ir.Loop) []*ir.Block {
	for _, b := range l.Blocks {
		if inner := a.Forest.Of(b); inner != l {
			blocks = a.appendBlocks(blocks, inner)
		} else {
			blocks = append(blocks, b)
		}
	}
	return blocks
}

// Count is the test of a counted loop: it goes round again while Test(First + Step·counter, Bound) at its latch.
type Count struct {
	Test         op.Op
	First, Bound Linear
	Step         int32
}

// Counted is nil unless the loop's latch compares an i32 induction variable with an invariant.
func (a *Analysis) Counted(l *ir.Loop) *Count {
	s := a.Shape(l)
	if s == nil || s.Exit == nil {
		return nil
	}
	condition := s.Latch.Terminator().Args[0]
	c := &Count{Test: op.I32Ne, First: a.At(condition, s.Latch)}
	if condition.Kind == ir.Compute && condition.Op.Has(op.Compares) {
		if condition.Args[0].Type != op.I32 {
			return nil
		}
		c.Test, c.First = op.I32Eq, a.At(condition.Args[0], s.Latch)
		if len(condition.Args) == 2 {
			c.Test, c.Bound = condition.Op, a.At(condition.Args[1], s.Latch)
		}
	}
	if s.Latch.Succs[0] == s.Exit {
		c.Test, _ = op.Negated(c.Test)
	}
	if c.Test == op.I32Ne {
		c.First, c.Bound = c.First.Plus(-1, c.Bound), Linear{}
	} else if c.First.Stride(l) == 0 {
		c.First, c.Bound = c.Bound, c.First
		c.Test, _ = op.Swapped(c.Test)
	}
	c.First, c.Step = c.First.First(l), c.First.Stride(l)
	order, ordered := orders[c.Test]
	if c.Step == 0 || c.Test != op.I32Ne && (!ordered || order.rising != (c.Step > 0)) || !a.Invariant(l, c.First) || !a.Invariant(l, c.Bound) {
		return nil
	}
	return c
}

var orders = map[op.Op]struct{ signed, rising, inclusive bool }{
	op.I32LtS: {true, true, false}, op.I32LeS: {true, true, true}, op.I32GtS: {true, false, false}, op.I32GeS: {true, false, true},
	op.I32LtU: {false, true, false}, op.I32LeU: {false, true, true}, op.I32GtU: {false, false, false}, op.I32GeU: {false, false, true},
}

// Emit writes code for the number of trips, an i64 from 1 to 2³², if no side exit ends the loop sooner. That is
// right only if the i32 valid is not zero: a variable may step over its bound, or wrap before it gets there.
func (c *Count) Emit(at ir.Cursor, counter func(*ir.Loop) *ir.Value) (trips, valid *ir.Value) {
	size := max(int64(c.Step), -int64(c.Step))
	if c.Test == op.I32Ne {
		distance := c.First
		if c.Step > 0 {
			distance = distance.Times(-1)
		}
		d := distance.Emit(at, counter)
		again := at.Op(op.I64ExtendI32U, at.Op(op.I32DivU, d, at.I32(size)))
		return at.Op(op.I64Add, again, at.I64(1)), at.Op(op.I32Eqz, at.Op(op.I32RemU, d, at.I32(size)))
	}

	order, extend, lowest, highest := orders[c.Test], op.I64ExtendI32U, int64(0), int64(math.MaxUint32)
	if order.signed {
		extend, lowest, highest = op.I64ExtendI32S, math.MinInt32, math.MaxInt32
	}
	first, bound := at.Op(extend, c.First.Emit(at, counter)), at.Op(extend, c.Bound.Emit(at, counter))
	distance, rounding := at.Op(op.I64Sub, bound, first), size-1
	if !order.rising {
		distance = at.Op(op.I64Sub, first, bound)
	}
	if order.inclusive {
		rounding++
	}
	distance = at.Op(op.I64Add, distance, at.I64(rounding))
	again := at.Op(op.I64DivU, at.Select(distance, at.I64(0), at.Op(op.I64GtS, distance, at.I64(0))), at.I64(size))
	last := at.Op(op.I64Add, first, at.Op(op.I64Mul, again, at.I64(int64(c.Step))))
	return at.Op(op.I64Add, again, at.I64(1)), at.Op(op.I64LeU, at.Op(op.I64Sub, last, at.I64(lowest)), at.I64(highest-lowest))
}

// ConstantTrips is the number of trips of a counted loop, if that is known and no side exit ends it sooner.
func (a *Analysis) ConstantTrips(l *ir.Loop) (int64, bool) {
	c := a.Counted(l)
	if c == nil || !c.First.IsConst() || !c.Bound.IsConst() {
		return 0, false
	}
	trips, valid := c.Emit(a.Func.Nowhere(), nil)
	return int64(trips.Imm), valid.Imm != 0
}
