package nest

import (
	"errors"
	"math"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/pass"
)

// An array is neighbouring accesses that move together. In the first trip of the outermost loop they touch the
// bytes from low to high, counted from the first address of the one that leads.
type array struct {
	leader    *Access
	low, high int64
	// lowest is where their operands start, before offsets are added.
	lowest  int64
	written bool
}

func (n *Nest) arrays() (arrays []*array) {
	for _, x := range n.Accesses {
		low, high := n.reach(x, x.Loops[1:])
		i := slices.IndexFunc(arrays, func(g *array) bool {
			gap, near := int64(x.first.Const-g.leader.first.Const), 4*abs(x.stride(n.Loop))+high-low
			return x.Address.SameTerms(g.leader.Address) && slices.Equal(x.Loops, g.leader.Loops) && gap+low <= g.high+near && gap+high >= g.low-near
		})
		if i < 0 {
			i, arrays = len(arrays), append(arrays, &array{leader: x})
		}
		g := arrays[i]
		gap := int64(x.first.Const - g.leader.first.Const)
		g.low, g.high, g.lowest = min(g.low, gap+low), max(g.high, gap+high), min(g.lowest, gap+low-int64(x.Imm))
		g.written = g.written || x.Writes()
	}
	return arrays
}

// pairs yields the places of the arrays that must be apart.
func pairs(arrays []*array) func(func(int, int) bool) {
	return func(yield func(int, int) bool) {
		for i, g := range arrays {
			for j, h := range arrays[:i] {
				if (g.written || h.written) && !together(g.leader, h.leader) && !yield(i, j) {
					return
				}
			}
		}
	}
}

// separation reports whether the arrays that must be apart are known to overlap, and whether they are known not to.
func (n *Nest) separation() (overlap, apart bool) {
	arrays := n.arrays()
	span := func(g *array) (low, high int64) {
		low, high = n.reach(g.leader, g.leader.Loops[:1])
		return low + g.low, high - g.leader.width() + g.high
	}
	apart = true
	for i, j := range pairs(arrays) {
		x, y := arrays[i].leader.first, arrays[j].leader.first
		low, high := span(arrays[i])
		otherLow, otherHigh := span(arrays[j])
		if gap := int64(y.Const - x.Const); x.SameTerms(y) && low < gap+otherHigh && gap+otherLow < high {
			return true, false
		}
		apart = apart && x.SameTerms(y) && n.trips[n.Loop] > 0
	}
	return false, apart
}

// Guard makes sure, before the nest, that its trips can be counted, that no access wraps or traps, and that those
// which do not move together are apart. An error says why it may not, and then nothing has changed.
func (n *Nest) Guard(c *pass.Context) error {
	checkpoint := c.Checkpoint(n.analysis.Forest, n.Loop)
	overlap, apart := n.separation()
	switch {
	case overlap:
		return errors.New("it writes an array that overlaps another")
	case !c.MayAssume(checkpoint, ir.ArraysInBounds) || !apart && !c.MayAssume(checkpoint, ir.ArraysApart):
		return errors.New("its arrays may not be taken to be apart and in bounds")
	}
	at, arrays := ir.Before(checkpoint), n.arrays()
	trips, holds := n.emitTrips(at)
	require := func(condition *ir.Value) { holds = at.Op(op.I32And, holds, condition) }
	require(at.Op(op.I64LeU, trips, at.I64(maxTrips)))
	lows, highs := make([]*ir.Value, len(arrays)), make([]*ir.Value, len(arrays))
	lowest, highest := at.I64(0), at.I64(0)
	for i, g := range arrays {
		stride := g.leader.stride(n.Loop)
		low := at.Op(op.I64ExtendI32U, n.writer.Write(at, g.leader.first))
		high := at.Op(op.I64Add, low, at.Op(op.I64Mul, at.Op(op.I64Sub, trips, at.I64(1)), at.I64(stride)))
		if stride < 0 {
			low, high = high, low
		}
		lows[i], highs[i] = at.Op(op.I64Add, low, at.I64(g.low)), at.Op(op.I64Add, high, at.I64(g.high))
		lowest = at.Op(op.I64Or, lowest, at.Op(op.I64Add, low, at.I64(g.lowest)))
		highest = at.Select(highs[i], highest, at.Op(op.I64GtS, highs[i], highest))
	}
	require(at.Op(op.I64GeS, lowest, at.I64(0)))
	// Below 2³¹, addresses that differ by a constant modulo 2³² differ by just that.
	require(at.Op(op.I64LeS, highest, at.I64(math.MaxInt32)))
	require(at.Op(op.I64LeS, highest, at.Op(op.I64Shl, at.Op(op.I64ExtendI32U, at.Add(ir.MemorySize, op.I32)), at.I64(16))))
	c.Assume(checkpoint, holds, ir.ArraysInBounds)
	if !apart {
		holds = at.I32(1)
		for i, j := range pairs(arrays) {
			require(at.Op(op.I32Or, at.Op(op.I64LeS, highs[i], lows[j]), at.Op(op.I64LeS, highs[j], lows[i])))
		}
		c.Assume(checkpoint, holds, ir.ArraysApart)
	}
	return nil
}

func (n *Nest) emitTrips(at ir.Cursor) (trips, valid *ir.Value) {
	return n.count.Emit(at, n.writer.Counters(at))
}

// foldOffsets makes the offsets of a guarded nest's accesses part of their 32-bit sums, which cannot wrap. The host
// can then add both in one address mode.
func (n *Nest) foldOffsets() {
	for _, x := range n.Accesses {
		if x.Imm != 0 {
			at := ir.Before(x.Value)
			x.Args[0], x.Imm = at.Op(op.I32Add, x.Args[0], at.I32(int64(x.Imm))), 0
		}
	}
}
