package buffer

import (
	"errors"
	"math"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/footprint"
	"github.com/rawvm/rawvm/jit/loop"
	"github.com/rawvm/rawvm/jit/pass"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

// maxTrips keeps the products of trips and strides far from overflow.
const maxTrips = 1 << 30

// Nest is a counted loop with whatever is inside it, and once surveyed the arrays that it touches.
type Nest struct {
	*footprint.Footprint
	Shape *loop.Shape
	// Trips is exact if constant is set, an upper limit if bounded is, and otherwise what the profile suggests.
	Trips             int64
	constant, bounded bool

	analysis *loop.Analysis
	writer   *loop.Writer
	count    *loop.Count
	accesses int64
	arrays   []*array
}

// NewNest takes a quick look at a loop, and says why if it cannot do without the cache.
func NewNest(a *loop.Analysis, l *ir.Loop) (*Nest, error) {
	n := &Nest{Shape: a.Shape(l), analysis: a, writer: a.Writer(), count: a.Counted(l)}
	if n.count == nil {
		return nil, errors.New("its trips cannot be counted")
	}
	n.Trips, n.constant = a.ConstantTrips(l)
	if n.bounded = n.constant; !n.constant {
		n.Trips = int64(min(l.Header.Freq/max(n.Shape.Preheader.Freq, 1e-9), 1<<20)) + 1
	}
	for _, b := range n.Shape.Blocks {
		for _, v := range b.Values {
			switch {
			case v.Kind == ir.Load || v.Kind == ir.Store:
				n.accesses++
			case v.Kind == ir.Fork:
				return nil, errors.New("a loop inside it is spread over tiles")
			case (v.Kind == ir.GlobalGet || v.Kind == ir.GlobalSet) && v.Index >= tilert.MaxPinnedGlobals:
				return nil, errors.New("it uses a global that is not pinned")
			}
		}
	}
	if n.Trips > maxTrips {
		return nil, errors.New("it has too many trips")
	}
	return n, nil
}

// HasConstantTrips reports whether Trips is exact.
func (n *Nest) HasConstantTrips() bool { return n.constant }

// Survey finds the footprint of a trip, following it for at most budget operations, and from that the arrays.
func (n *Nest) Survey(budget int) (err error) {
	if n.Footprint, err = footprint.Of(n.analysis, n.Shape.Loop, budget); err != nil {
		return err
	}
	most := int64(0)
	if n.bounded {
		most = n.Trips
	}
	n.arrays = findArrays(n.analysis, n.Shape.Loop, n.Accesses, most)
	return nil
}

// Guard makes sure, before the loop, that its trips can be counted and its arrays are apart and in bounds.
func (n *Nest) Guard(c *pass.Context) error {
	separate := n.separate(n.analysis.Func.Nowhere(), nil)
	checkpoint := c.Checkpoint(n.analysis.Forest, n.Shape.Loop)
	switch known := separate.Kind == ir.Const; {
	case known && separate.Imm == 0:
		return errors.New("it writes an array that overlaps another")
	case checkpoint == nil:
		return errors.New("nothing may be assumed of it")
	case !known && !c.MayAssume(checkpoint, ir.ArraysApart):
		return errors.New("its arrays have overlapped")
	case !c.MayAssume(checkpoint, ir.ArraysInBounds):
		return errors.New("its arrays have reached outside the memory")
	}
	at := ir.Before(checkpoint)
	c.Assume(checkpoint, n.separate(at, nil), ir.ArraysApart)
	c.Assume(checkpoint, n.inBounds(at), ir.ArraysInBounds)
	return nil
}

// and joins two conditions, each 0 or 1, and is a constant as soon as one of them is false.
func and(at ir.Cursor, a, b *ir.Value) *ir.Value {
	if a.Kind == ir.Const {
		return at.Select(b, a, a)
	}
	if b.Kind == ir.Const {
		return at.Select(a, b, b)
	}
	return at.Op(op.I32And, a, b)
}

// EmitTrips writes the number of trips as an i64, and whether that can be relied on.
func (n *Nest) EmitTrips(at ir.Cursor) (trips, valid *ir.Value) {
	trips, valid = n.count.Emit(at, n.OuterCounter(at))
	return trips, and(at, valid, at.Op(op.I64LeU, trips, at.I64(maxTrips)))
}

// OuterCounter gives the counters of the loops around the nest's, or stand-ins if the code goes nowhere.
func (n *Nest) OuterCounter(at ir.Cursor) func(*ir.Loop) *ir.Value {
	return func(l *ir.Loop) *ir.Value {
		if at == n.analysis.Func.Nowhere() {
			return at.Add(ir.Phi, op.I32)
		}
		return n.writer.Write(at, loop.Counter(l))
	}
}

// bounds writes the range of addresses that an array touches in the whole loop, as i64s that count from an address.
func (n *Nest) bounds(at ir.Cursor, g *array, from loop.Linear, trips *ir.Value) (low, high *ir.Value) {
	low = at.Op(op.I64ExtendI32U, g.first.Plus(-1, from).Emit(at, n.OuterCounter(at)))
	high = at.Op(op.I64Add, low, at.I64(g.extent))
	if g.stride == 0 {
		return low, high
	}
	travel := at.Op(op.I64Mul, at.Op(op.I64Sub, trips, at.I64(1)), at.I64(g.stride))
	if g.stride < 0 {
		return at.Op(op.I64Add, low, travel), high
	}
	return low, at.Op(op.I64Add, high, travel)
}

// separate writes whether the trips can be counted, and no byte that is written belongs to two rows or arrays.
// It does not compare the arrays that known, if it is not nil, knows to be apart.
func (n *Nest) separate(at ir.Cursor, known func(g, other *array) bool) *ir.Value {
	trips, ok := n.EmitTrips(at)
	if known != nil {
		ok = at.I32(1)
	}
	if n.bounded {
		trips = at.I64(n.Trips)
	}
	for i, g := range n.arrays {
		if g.written && g.lanes > 1 {
			ok = and(at, ok, at.Op(op.I64LeS, at.Op(op.I64Mul, at.Op(op.I64Sub, trips, at.I64(1)), at.I64(g.pace())), at.I64(g.pitch-g.width)))
		}
		for _, other := range n.arrays[:i] {
			if (g.written || other.written) && (known == nil || !known(g, other)) {
				ok = and(at, ok, n.apart(at, g, other, trips))
			}
		}
	}
	return ok
}

func (n *Nest) apart(at ir.Cursor, g, other *array, trips *ir.Value) *ir.Value {
	// Arrays with a common base are apart or not wherever that lies.
	var base loop.Linear
	if g.first.SameTerms(other.first) {
		base = g.first.Plus(1, loop.Linear{Const: math.MinInt32})
	}
	low, high := n.bounds(at, g, base, trips)
	otherLow, otherHigh := n.bounds(at, other, base, trips)
	return at.Op(op.I32Or, at.Op(op.I64LeS, high, otherLow), at.Op(op.I64LeS, otherHigh, low))
}

// inBounds writes whether no access wraps or traps.
func (n *Nest) inBounds(at ir.Cursor) *ir.Value {
	trips, _ := n.EmitTrips(at)
	ok := at.I32(1)
	size := at.Op(op.I64Shl, at.Op(op.I64ExtendI32U, at.Add(ir.MemorySize, op.I32)), at.I64(16))
	for _, g := range n.arrays {
		low, high := n.bounds(at, g, loop.Linear{}, trips)
		ok = and(at, ok, and(at, at.Op(op.I64GeS, low, at.I64(g.slack)), at.Op(op.I64LeS, high, size)))
	}
	return ok
}
