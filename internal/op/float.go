package op

import "math"

// A product passes through an explicit conversion, which forbids Go to fuse it with an addition
// once both are inlined. NaNs are made from bits, since CPUs disagree about them.

const (
	sign32, sign64         = 1 << 31, 1 << 63
	infinity32, infinity64 = 0xff << 23, 0x7ff << 52
	quiet32, quiet64       = 1 << 22, 1 << 51
)

func f32(a uint64) float32 { return math.Float32frombits(uint32(a)) }
func f64(a uint64) float64 { return math.Float64frombits(a) }

func bits32(x float32) uint64 { return uint64(math.Float32bits(x)) }
func bits64(x float64) uint64 { return math.Float64bits(x) }

// result32 gives the bits of r, which was computed from a and b, under the rule for NaNs.
func result32(r float32, a, b uint64) uint64 {
	if r != r {
		if a&^sign32 > infinity32 {
			return a | quiet32
		}
		if b&^sign32 > infinity32 {
			return b | quiet32
		}
		return sign32 | infinity32 | quiet32
	}
	return bits32(r)
}

// result64 gives the bits of r, which was computed from a and b, under the rule for NaNs.
func result64(r float64, a, b uint64) uint64 {
	if r != r {
		if a&^sign64 > infinity64 {
			return a | quiet64
		}
		if b&^sign64 > infinity64 {
			return b | quiet64
		}
		return sign64 | infinity64 | quiet64
	}
	return bits64(r)
}

// EvalF32Eq is the meaning of [F32Eq].
func EvalF32Eq(a, b uint64) uint64 { return truth(f32(a) == f32(b)) }

// EvalF32Ne is the meaning of [F32Ne].
func EvalF32Ne(a, b uint64) uint64 { return truth(f32(a) != f32(b)) }

// EvalF32Lt is the meaning of [F32Lt].
func EvalF32Lt(a, b uint64) uint64 { return truth(f32(a) < f32(b)) }

// EvalF32Gt is the meaning of [F32Gt].
func EvalF32Gt(a, b uint64) uint64 { return truth(f32(a) > f32(b)) }

// EvalF32Le is the meaning of [F32Le].
func EvalF32Le(a, b uint64) uint64 { return truth(f32(a) <= f32(b)) }

// EvalF32Ge is the meaning of [F32Ge].
func EvalF32Ge(a, b uint64) uint64 { return truth(f32(a) >= f32(b)) }

// EvalF32Abs is the meaning of [F32Abs].
func EvalF32Abs(a uint64) uint64 { return a &^ sign32 }

// EvalF32Neg is the meaning of [F32Neg].
func EvalF32Neg(a uint64) uint64 { return a ^ sign32 }

// EvalF32Copysign is the meaning of [F32Copysign].
func EvalF32Copysign(a, b uint64) uint64 { return a&^sign32 | b&sign32 }

// EvalF32Ceil is the meaning of [F32Ceil].
func EvalF32Ceil(a uint64) uint64 { return result32(float32(math.Ceil(float64(f32(a)))), a, a) }

// EvalF32Floor is the meaning of [F32Floor].
func EvalF32Floor(a uint64) uint64 { return result32(float32(math.Floor(float64(f32(a)))), a, a) }

// EvalF32Trunc is the meaning of [F32Trunc].
func EvalF32Trunc(a uint64) uint64 { return result32(float32(math.Trunc(float64(f32(a)))), a, a) }

// EvalF32Nearest is the meaning of [F32Nearest].
func EvalF32Nearest(a uint64) uint64 {
	return result32(float32(math.RoundToEven(float64(f32(a)))), a, a)
}

// EvalF32Sqrt is the meaning of [F32Sqrt].
func EvalF32Sqrt(a uint64) uint64 { return result32(float32(math.Sqrt(float64(f32(a)))), a, a) }

// EvalF32Add is the meaning of [F32Add].
func EvalF32Add(a, b uint64) uint64 { return result32(f32(a)+f32(b), a, b) }

// EvalF32Sub is the meaning of [F32Sub].
func EvalF32Sub(a, b uint64) uint64 { return result32(f32(a)-f32(b), a, b) }

// EvalF32Mul is the meaning of [F32Mul].
func EvalF32Mul(a, b uint64) uint64 { return result32(float32(f32(a)*f32(b)), a, b) }

// EvalF32Div is the meaning of [F32Div].
func EvalF32Div(a, b uint64) uint64 { return result32(f32(a)/f32(b), a, b) }

// EvalF32Min is the meaning of [F32Min].
func EvalF32Min(a, b uint64) uint64 { return result32(min(f32(a), f32(b)), a, b) }

// EvalF32Max is the meaning of [F32Max].
func EvalF32Max(a, b uint64) uint64 { return result32(max(f32(a), f32(b)), a, b) }

// EvalF64Eq is the meaning of [F64Eq].
func EvalF64Eq(a, b uint64) uint64 { return truth(f64(a) == f64(b)) }

// EvalF64Ne is the meaning of [F64Ne].
func EvalF64Ne(a, b uint64) uint64 { return truth(f64(a) != f64(b)) }

// EvalF64Lt is the meaning of [F64Lt].
func EvalF64Lt(a, b uint64) uint64 { return truth(f64(a) < f64(b)) }

// EvalF64Gt is the meaning of [F64Gt].
func EvalF64Gt(a, b uint64) uint64 { return truth(f64(a) > f64(b)) }

// EvalF64Le is the meaning of [F64Le].
func EvalF64Le(a, b uint64) uint64 { return truth(f64(a) <= f64(b)) }

// EvalF64Ge is the meaning of [F64Ge].
func EvalF64Ge(a, b uint64) uint64 { return truth(f64(a) >= f64(b)) }

// EvalF64Abs is the meaning of [F64Abs].
func EvalF64Abs(a uint64) uint64 { return a &^ sign64 }

// EvalF64Neg is the meaning of [F64Neg].
func EvalF64Neg(a uint64) uint64 { return a ^ sign64 }

// EvalF64Copysign is the meaning of [F64Copysign].
func EvalF64Copysign(a, b uint64) uint64 { return a&^sign64 | b&sign64 }

// EvalF64Ceil is the meaning of [F64Ceil].
func EvalF64Ceil(a uint64) uint64 { return result64(math.Ceil(f64(a)), a, a) }

// EvalF64Floor is the meaning of [F64Floor].
func EvalF64Floor(a uint64) uint64 { return result64(math.Floor(f64(a)), a, a) }

// EvalF64Trunc is the meaning of [F64Trunc].
func EvalF64Trunc(a uint64) uint64 { return result64(math.Trunc(f64(a)), a, a) }

// EvalF64Nearest is the meaning of [F64Nearest].
func EvalF64Nearest(a uint64) uint64 { return result64(math.RoundToEven(f64(a)), a, a) }

// EvalF64Sqrt is the meaning of [F64Sqrt].
func EvalF64Sqrt(a uint64) uint64 { return result64(math.Sqrt(f64(a)), a, a) }

// EvalF64Add is the meaning of [F64Add].
func EvalF64Add(a, b uint64) uint64 { return result64(f64(a)+f64(b), a, b) }

// EvalF64Sub is the meaning of [F64Sub].
func EvalF64Sub(a, b uint64) uint64 { return result64(f64(a)-f64(b), a, b) }

// EvalF64Mul is the meaning of [F64Mul].
func EvalF64Mul(a, b uint64) uint64 { return result64(float64(f64(a)*f64(b)), a, b) }

// EvalF64Div is the meaning of [F64Div].
func EvalF64Div(a, b uint64) uint64 { return result64(f64(a)/f64(b), a, b) }

// EvalF64Min is the meaning of [F64Min].
func EvalF64Min(a, b uint64) uint64 { return result64(min(f64(a), f64(b)), a, b) }

// EvalF64Max is the meaning of [F64Max].
func EvalF64Max(a, b uint64) uint64 { return result64(max(f64(a), f64(b)), a, b) }
