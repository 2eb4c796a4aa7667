package nest

import (
	"math"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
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

// Overlaps reports whether the Condition is known to be false.
func (n *Nest) Overlaps() bool {
	arrays := n.arrays()
	span := func(g *array) (low, high int64) {
		low, high = n.reach(g.leader, g.leader.Loops[:1])
		return low + g.low, high - g.leader.width() + g.high
	}
	for i, j := range pairs(arrays) {
		x, y := arrays[i].leader.first, arrays[j].leader.first
		low, high := span(arrays[i])
		otherLow, otherHigh := span(arrays[j])
		if gap := int64(y.Const - x.Const); x.SameTerms(y) && low < gap+otherHigh && gap+otherLow < high {
			return true
		}
	}
	return false
}

// Condition writes, before the nest, whether its trips can be counted, no access wraps or traps, and accesses that
// do not move together are apart.
func (n *Nest) Condition(at ir.Cursor) *ir.Value {
	trips, holds := n.emitTrips(at)
	require := func(condition *ir.Value) { holds = at.Op(op.I32And, holds, condition) }
	require(at.Op(op.I64LeU, trips, at.I64(maxTrips)))
	// Below 2³¹, addresses that differ by a constant modulo 2³² differ by just that.
	size := at.Op(op.I64Shl, at.Op(op.I64ExtendI32U, at.Add(ir.MemorySize, op.I32)), at.I64(16))
	size = at.Select(size, at.I64(math.MaxInt32), at.Op(op.I64LtU, size, at.I64(math.MaxInt32)))

	arrays := n.arrays()
	lows, highs := make([]*ir.Value, len(arrays)), make([]*ir.Value, len(arrays))
	for i, g := range arrays {
		stride := g.leader.stride(n.Loop)
		low := at.Op(op.I64ExtendI32U, n.writer.Write(at, g.leader.first))
		high := at.Op(op.I64Add, low, at.Op(op.I64Mul, at.Op(op.I64Sub, trips, at.I64(1)), at.I64(stride)))
		if stride < 0 {
			low, high = high, low
		}
		lows[i], highs[i] = at.Op(op.I64Add, low, at.I64(g.low)), at.Op(op.I64Add, high, at.I64(g.high))
		require(at.Op(op.I64GeS, low, at.I64(-g.lowest)))
		require(at.Op(op.I64LeS, highs[i], size))
	}
	for i, j := range pairs(arrays) {
		require(at.Op(op.I32Or, at.Op(op.I64LeS, highs[i], lows[j]), at.Op(op.I64LeS, highs[j], lows[i])))
	}
	return holds
}

func (n *Nest) emitTrips(at ir.Cursor) (trips, valid *ir.Value) {
	return n.count.Emit(at, n.writer.Counters(at))
}
