package op

import (
	"math"
	"testing"

	"github.com/rawvm/rawvm/internal/trap"
)

func TestLookup(t *testing.T) {
	for o := Invalid + 1; o < Count; o++ {
		if got, ok := ByName(o.String()); !ok || got != o {
			t.Errorf("ByName(%s) = %s", o, got)
		}
		if got, ok := ByCode(o.Info().Code); !ok || got != o {
			t.Errorf("ByCode(%#x) = %s, want %s", o.Info().Code, got, o)
		}
	}
	for _, code := range []uint32{0, 0x41, 0x16a, 0xfc0008, 0xfd000c, 0xfd0100, 0xfe0000} {
		if o, ok := ByCode(code); ok {
			t.Errorf("ByCode(%#x) = %s, want none", code, o)
		}
	}
}

func TestScalarEdges(t *testing.T) {
	const minusOne = math.MaxUint64
	for _, c := range []struct {
		op         Op
		a, b, want uint64
		trap       trap.Kind
	}{
		{op: I32Add, a: math.MaxUint32, b: 1, want: 0},
		{op: I32ShrS, a: 1 << 31, b: 63, want: math.MaxUint32},
		{op: I32Rotr, a: 1, b: 33, want: 1 << 31},
		{op: I64Rotl, a: 5, b: 64, want: 5},
		{op: I32Clz, a: 0, want: 32},
		{op: I32Extend8S, a: 0x180, want: 0xffffff80},
		{op: I32DivS, a: 1 << 31, b: math.MaxUint32, trap: trap.IntegerOverflow},
		{op: I64DivS, a: 1 << 63, b: minusOne, trap: trap.IntegerOverflow},
		{op: I64RemS, a: 1 << 63, b: minusOne, want: 0},
		{op: I32RemU, a: 1, b: 0, trap: trap.DivideByZero},
		{op: F32Add, a: 0x7f800001, b: 0xffc00002, want: 0x7fc00001},
		{op: F32Mul, a: bits32(2), b: 0xff800002, want: 0xffc00002},
		{op: F64Sub, a: infinity64, b: infinity64, want: 0xfff8 << 48},
		{op: F32Sqrt, a: bits32(-1), b: 0x7f800001, want: 0xffc00000},
		{op: F64Min, a: 0, b: sign64, want: sign64},
		{op: F32Max, a: sign32, b: 0, want: 0},
		{op: F32Max, a: infinity32, b: 0x7f800003, want: 0x7fc00003},
		{op: F32Neg, a: 0x7f800001, want: 0xff800001},
		{op: F64Nearest, a: bits64(-0.5), want: sign64},
		{op: F32Nearest, a: bits32(2.5), want: bits32(2)},
		{op: F64PromoteF32, a: 0xff800001, want: 0xfff8000020000000},
		{op: F32DemoteF64, a: 0x7ff0000020000001, want: 0x7fc00001},
		{op: F32ConvertI64U, a: 0x8000008000000001, want: 0x5f000001},
		{op: I32TruncF64S, a: bits64(-2147483648.9), want: 1 << 31},
		{op: I32TruncF64S, a: bits64(-2147483649), trap: trap.IntegerOverflow},
		{op: I32TruncF32U, a: bits32(-0.9), want: 0},
		{op: I64TruncF32S, a: bits32(-1 << 63), want: 1 << 63},
		{op: I64TruncF64S, a: bits64(1 << 63), trap: trap.IntegerOverflow},
		{op: I64TruncF64U, a: bits64(1 << 63), want: 1 << 63},
		{op: I64TruncF32U, a: 0x7fc00000, trap: trap.InvalidConversion},
		{op: I32TruncSatF32S, a: 0xffc00000, want: 0},
		{op: I32TruncSatF64S, a: bits64(-1e10), want: 1 << 31},
		{op: I64TruncSatF64U, a: infinity64, want: minusOne},
	} {
		if got, kind := Eval(c.op, c.a, c.b); got != c.want || kind != c.trap {
			t.Errorf("%s(%#x, %#x) = %#x, %v; want %#x, %v", c.op, c.a, c.b, got, kind, c.want, c.trap)
		}
	}
	if got := Extend(I32Load16S, 0x8000); got != 0xffff8000 {
		t.Errorf("i32.load16_s of 0x8000 = %#x", got)
	}
}

func TestVectorEdges(t *testing.T) {
	ramp := Vector{0x0706050403020100, 0x8f0e0d0c0b0a0908}
	for _, c := range []struct {
		op            Op
		a, b, c, want Vector
		lane          uint8
	}{
		{op: I8x16AddSatS, a: Vector{Lo: 0x807f}, b: Vector{Lo: 0xff01}, want: Vector{Lo: 0x807f}},
		{op: I8x16SubSatU, a: Vector{Hi: 0xff01}, b: Vector{Hi: 0x0102}, want: Vector{Hi: 0xfe00}},
		{op: I8x16Swizzle, a: ramp, b: Vector{Lo: 0x0320100f}, want: Vector{Lo: 0x0300008f}},
		{op: I8x16Shuffle, b: ramp, c: Vector{Hi: 0x111f}, want: Vector{Hi: 0x018f}},
		{op: I8x16ExtractLaneS, a: ramp, lane: 15, want: Vector{Lo: 0xffffff8f}},
		{op: I8x16Bitmask, a: ramp, want: Vector{Lo: 0x8000}},
		{op: I8x16NarrowI16x8U, a: Vector{Hi: 0x0100ffff}, b: Vector{Lo: 7}, want: Vector{0xff00 << 32, 7}},
		{op: I16x8Q15mulrSatS, a: Vector{Lo: 0x8000}, b: Vector{Lo: 0x8000}, want: Vector{Lo: 0x7fff}},
		{op: I16x8ShrS, a: Vector{Lo: 0x8000}, b: Vector{Lo: 17}, want: Vector{Lo: 0xc000}},
		{op: I32x4DotI16x8S, a: Vector{Lo: 0x80008000}, b: Vector{Lo: 0x80008000}, want: Vector{Lo: 1 << 31}},
		{op: I64x2ExtendHighI32x4S, a: ramp, want: Vector{0x0b0a0908, 0xffffffff8f0e0d0c}},
		{op: I64x2ReplaceLane, a: ramp, b: Vector{Lo: 9}, lane: 1, want: Vector{ramp.Lo, 9}},
		{op: I64x2LtS, a: ramp, want: Vector{Hi: math.MaxUint64}},
		{op: F32x4Pmin, a: Vector{Lo: 0x7f800001}, want: Vector{Lo: 0x7f800001}},
		{op: F64x2ConvertLowI32x4S, a: Vector{Lo: 0xffffffff}, want: Vector{Lo: bits64(-1)}},
	} {
		if got := EvalVector(c.op, c.a, c.b, c.c, c.lane); got != c.want {
			t.Errorf("%s(%x, %x) = %x, want %x", c.op, c.a, c.b, got, c.want)
		}
	}
}

func evalAny(o Op, a, b uint64) Vector {
	if o.Has(Vectors) {
		return EvalVector(o, Vector{a, b}, Vector{b, ^a}, Vector{}, 0)
	}
	if o.Info().Args[0] == I32 || o.Info().Args[0] == F32 {
		a, b = uint64(uint32(a)), uint64(uint32(b))
	}
	r, _ := Eval(o, a, b)
	return Vector{Lo: r}
}

func TestSwappedAndNegated(t *testing.T) {
	edges := []uint64{0, 1, sign32, sign64, infinity32, infinity32 + 1, infinity64, infinity64 + 1, math.MaxUint64}
	for o := range Count {
		swapped, swaps := Swapped(o)
		negated, negates := Negated(o)
		for _, a := range edges {
			for _, b := range edges {
				if negates && evalAny(o, a, b).Lo+evalAny(negated, a, b).Lo != 1 {
					t.Errorf("%s does not negate %s for %#x, %#x", negated, o, a, b)
				}
				if !swaps {
					continue
				}
				got := evalAny(swapped, b, a)
				if o.Has(Vectors) {
					got = EvalVector(swapped, Vector{b, ^a}, Vector{a, b}, Vector{}, 0)
				}
				if got != evalAny(o, a, b) {
					t.Errorf("%s does not swap %s for %#x, %#x", swapped, o, a, b)
				}
			}
		}
	}
}
