package footprint

import (
	"math"
	"math/bits"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/trap"
	"github.com/rawvm/rawvm/jit/loop"
)

// A value is what is known of an integer. An i32 is bases[base] plus something from low to high, modulo 2³².
// Base 0 is zero. An i64 is known only as a constant, in low and high alike. The zero value is unknown.
type value struct {
	known     bool
	base      int32
	low, high int64
}

func between(low, high int64) value { return value{known: true, low: low, high: high} }

func constant(t op.Type, bits uint64) value {
	if t == op.I32 {
		return between(int64(int32(bits)), int64(int32(bits)))
	}
	return between(int64(bits), int64(bits))
}

func (v value) isExact() bool { return v.known && v.low == v.high }
func (v value) isConst() bool { return v.isExact() && v.base == 0 }

// isNatural reports whether an i32 is in its range whether it is read as signed or not.
func (v value) isNatural() bool {
	return v.known && v.base == 0 && v.low >= 0 && v.high <= math.MaxInt32
}

// truth says whether a condition may be zero, and whether it may not.
func (v value) truth() (mayBeFalse, mayBeTrue bool) {
	if !v.known || v.base != 0 {
		return true, true
	}
	return v.low <= 0 && v.high >= 0, v.low != 0 || v.high != 0
}

// wrapped brings an i32's range back to start within 32 bits.
func (v value) wrapped() value {
	if v.high-v.low > math.MaxInt32 {
		return value{}
	}
	shift := int64(int32(v.low)) - v.low
	v.low, v.high = v.low+shift, v.high+shift
	return v
}

func join(t op.Type, a, b value) value {
	if a == b {
		return a
	}
	if t != op.I32 || !a.known || !b.known || a.base != b.base {
		return value{}
	}
	return value{true, a.base, min(a.low, b.low), max(a.high, b.high)}.wrapped()
}

// bases numbers the symbolic parts of values: forms without a constant.
type bases struct {
	forms []loop.Linear
	sums  map[[3]int32]int32
}

func (s *bases) number(x loop.Linear) int32 {
	x.Const = 0
	i := slices.IndexFunc(s.forms, x.SameTerms)
	if i < 0 {
		i, s.forms = len(s.forms), append(s.forms, x)
	}
	return int32(i)
}

func (s *bases) valueOf(x loop.Linear) value {
	return value{true, s.number(x), int64(x.Const), int64(x.Const)}
}

// plus is a + times·b.
func (s *bases) plus(a value, times int32, b value) value {
	if !a.known || !b.known {
		return value{}
	}
	switch key := [3]int32{a.base, times, b.base}; {
	case b.base == 0:
	case a.base == 0 && times == 1:
		a.base = b.base
	default:
		sum, seen := s.sums[key]
		if !seen {
			sum = s.number(s.forms[a.base].Plus(times, s.forms[b.base]))
			s.sums[key] = sum
		}
		a.base = sum
	}
	b = b.wrapped()
	low, high := int64(times)*b.low, int64(times)*b.high
	a.low, a.high = a.low+min(low, high), a.high+max(low, high)
	return a.wrapped()
}

// evaluate applies an operation to what is known of its operands.
func (s *bases) evaluate(v *ir.Value, a, b value) value {
	if a.isConst() && b.isConst() {
		mask := ir.AllOnes(v.Args[0].Type)
		if result, fault := op.Eval(v.Op, uint64(a.low)&mask, uint64(b.low)&mask); fault == trap.None {
			return constant(v.Type, result)
		}
	}
	switch {
	case v.Op.Has(op.Compares) && v.Args[0].Type == op.I32:
		return s.compare(v.Op, a, b)
	case v.Op.Has(op.Compares):
		return between(0, 1)
	case v.Op == op.I32Add:
		return s.plus(a, 1, b)
	case v.Op == op.I32Sub:
		return s.plus(a, -1, b)
	case v.Op == op.I32Mul && a.isConst():
		return s.plus(between(0, 0), int32(a.low), b)
	case v.Op == op.I32Mul && b.isConst():
		return s.plus(between(0, 0), int32(b.low), a)
	case v.Op == op.I32Shl && b.isConst():
		return s.plus(between(0, 0), 1<<(b.low&31), a)
	}
	// A base whose low bits are zero leaves those bits to the offset.
	if b.isConst() && b.low >= 0 && a.isExact() && bits.Len64(uint64(b.low)) <= s.forms[a.base].SameLowBits() {
		switch v.Op {
		case op.I32And:
			return constant(op.I32, uint64(a.low&b.low))
		case op.I32Or:
			return value{true, a.base, a.low | b.low, a.low | b.low}
		default:
		}
	}
	return bounded(v.Op, a, b)
}

// bounded is the range of an operation that keeps its result small.
func bounded(o op.Op, a, b value) value {
	switch {
	case o == op.I32And && a.isNatural() && b.isNatural():
		return between(0, min(a.high, b.high))
	case o == op.I32And && a.isNatural():
		return between(0, a.high)
	case o == op.I32And && b.isNatural():
		return between(0, b.high)
	case (o == op.I32Or || o == op.I32Xor) && a.isNatural() && b.isNatural():
		return between(0, 1<<bits.Len64(uint64(a.high|b.high))-1)
	case o == op.I32ShrU && b.isConst() && a.isNatural():
		return between(a.low>>(b.low&31), a.high>>(b.low&31))
	case o == op.I32ShrU && b.isConst() && b.low&31 != 0:
		return between(0, math.MaxUint32>>(b.low&31))
	case o == op.I32RemU && b.isNatural() && b.low > 0:
		return between(0, b.high-1)
	case o == op.I32Load8U:
		return between(0, math.MaxUint8)
	case o == op.I32Load16U:
		return between(0, math.MaxUint16)
	default:
		return value{}
	}
}

func (s *bases) compare(o op.Op, a, b value) value {
	if o == op.I32Eqz {
		o, b = op.I32Eq, between(0, 0)
	}
	decided := func(x, y int64) value {
		result, _ := op.Eval(o, uint64(x), uint64(y))
		return constant(op.I32, result)
	}
	switch {
	case o == op.I32Eq || o == op.I32Ne:
		if mayEqual, mayDiffer := s.plus(a, -1, b).truth(); !mayEqual {
			return decided(0, 1)
		} else if !mayDiffer {
			return decided(0, 0)
		}
	case a.isNatural() && b.isNatural():
		if result := decided(a.low, b.high); result == decided(a.high, b.low) {
			return result
		}
	}
	return between(0, 1)
}

// Bounds gives a range that an i32 always lies in, if a few operations before it show one.
func Bounds(v *ir.Value) (low, high int64, ok bool) {
	s := bases{forms: []loop.Linear{{}}}
	x := s.bounds(v, 4)
	return x.low, x.high, x.known
}

func (s *bases) bounds(v *ir.Value, depth int) value {
	switch {
	case v.Type != op.I32 || depth == 0:
		return value{}
	case v.Kind == ir.Const:
		return constant(op.I32, v.Imm)
	case v.Kind == ir.Load || v.Kind == ir.RawLoad:
		return bounded(v.Op, value{}, value{})
	case v.Kind == ir.Select:
		return join(op.I32, s.bounds(v.Args[0], depth-1), s.bounds(v.Args[1], depth-1))
	case v.Kind == ir.Compute:
		return s.evaluate(v, s.bounds(v.Args[0], depth-1), s.bounds(v.Args[len(v.Args)-1], depth-1))
	default:
		return value{}
	}
}
