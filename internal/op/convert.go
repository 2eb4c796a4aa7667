package op

import (
	"math"

	"github.com/rawvm/rawvm/internal/trap"
)

// belowInt64 is the greatest float64 whose integer part is too small for an int64.
const belowInt64 = -(1<<63 + 1<<11)

// unfit is the trap for a number whose integer part does not fit.
func unfit(x float64) trap.Kind {
	if x != x {
		return trap.InvalidConversion
	}
	return trap.IntegerOverflow
}

// saturated is the result for a number whose integer part does not fit.
func saturated(x float64, least, greatest uint64) uint64 {
	switch {
	case x < 0:
		return least
	case x > 0:
		return greatest
	}
	return 0
}

// EvalI32WrapI64 is the meaning of [I32WrapI64].
func EvalI32WrapI64(a uint64) uint64 { return uint64(uint32(a)) }

// EvalI64ExtendI32S is the meaning of [I64ExtendI32S].
func EvalI64ExtendI32S(a uint64) uint64 { return uint64(int32(a)) }

// EvalI64ExtendI32U is the meaning of [I64ExtendI32U].
func EvalI64ExtendI32U(a uint64) uint64 { return uint64(uint32(a)) }

// EvalI32TruncF64S is the meaning of [I32TruncF64S].
func EvalI32TruncF64S(a uint64) (uint64, trap.Kind) {
	x := f64(a)
	if x > math.MinInt32-1 && x < 1<<31 {
		return uint64(uint32(int32(x))), trap.None
	}
	return 0, unfit(x)
}

// EvalI32TruncF32S is the meaning of [I32TruncF32S].
func EvalI32TruncF32S(a uint64) (uint64, trap.Kind) { return EvalI32TruncF64S(widen(a)) }

// EvalI32TruncSatF64S is the meaning of [I32TruncSatF64S].
func EvalI32TruncSatF64S(a uint64) uint64 {
	x := f64(a)
	if x > math.MinInt32-1 && x < 1<<31 {
		return uint64(uint32(int32(x)))
	}
	return saturated(x, 1<<31, math.MaxInt32)
}

// EvalI32TruncSatF32S is the meaning of [I32TruncSatF32S].
func EvalI32TruncSatF32S(a uint64) uint64 { return EvalI32TruncSatF64S(widen(a)) }

// EvalI32TruncF64U is the meaning of [I32TruncF64U].
func EvalI32TruncF64U(a uint64) (uint64, trap.Kind) {
	x := f64(a)
	if x > -1 && x < 1<<32 {
		return uint64(int64(x)), trap.None
	}
	return 0, unfit(x)
}

// EvalI32TruncF32U is the meaning of [I32TruncF32U].
func EvalI32TruncF32U(a uint64) (uint64, trap.Kind) { return EvalI32TruncF64U(widen(a)) }

// EvalI32TruncSatF64U is the meaning of [I32TruncSatF64U].
func EvalI32TruncSatF64U(a uint64) uint64 {
	x := f64(a)
	if x > -1 && x < 1<<32 {
		return uint64(int64(x))
	}
	return saturated(x, 0, math.MaxUint32)
}

// EvalI32TruncSatF32U is the meaning of [I32TruncSatF32U].
func EvalI32TruncSatF32U(a uint64) uint64 { return EvalI32TruncSatF64U(widen(a)) }

// EvalI64TruncF64S is the meaning of [I64TruncF64S].
func EvalI64TruncF64S(a uint64) (uint64, trap.Kind) {
	x := f64(a)
	if x > belowInt64 && x < 1<<63 {
		return uint64(int64(x)), trap.None
	}
	return 0, unfit(x)
}

// EvalI64TruncF32S is the meaning of [I64TruncF32S].
func EvalI64TruncF32S(a uint64) (uint64, trap.Kind) { return EvalI64TruncF64S(widen(a)) }

// EvalI64TruncSatF64S is the meaning of [I64TruncSatF64S].
func EvalI64TruncSatF64S(a uint64) uint64 {
	x := f64(a)
	if x > belowInt64 && x < 1<<63 {
		return uint64(int64(x))
	}
	return saturated(x, 1<<63, math.MaxInt64)
}

// EvalI64TruncSatF32S is the meaning of [I64TruncSatF32S].
func EvalI64TruncSatF32S(a uint64) uint64 { return EvalI64TruncSatF64S(widen(a)) }

// EvalI64TruncF64U is the meaning of [I64TruncF64U].
func EvalI64TruncF64U(a uint64) (uint64, trap.Kind) {
	x := f64(a)
	if x > -1 && x < 1<<64 {
		return uint64(x), trap.None
	}
	return 0, unfit(x)
}

// EvalI64TruncF32U is the meaning of [I64TruncF32U].
func EvalI64TruncF32U(a uint64) (uint64, trap.Kind) { return EvalI64TruncF64U(widen(a)) }

// EvalI64TruncSatF64U is the meaning of [I64TruncSatF64U].
func EvalI64TruncSatF64U(a uint64) uint64 {
	x := f64(a)
	if x > -1 && x < 1<<64 {
		return uint64(x)
	}
	return saturated(x, 0, math.MaxUint64)
}

// EvalI64TruncSatF32U is the meaning of [I64TruncSatF32U].
func EvalI64TruncSatF32U(a uint64) uint64 { return EvalI64TruncSatF64U(widen(a)) }

// EvalF32ConvertI32S is the meaning of [F32ConvertI32S].
func EvalF32ConvertI32S(a uint64) uint64 { return bits32(float32(int32(a))) }

// EvalF32ConvertI32U is the meaning of [F32ConvertI32U].
func EvalF32ConvertI32U(a uint64) uint64 { return bits32(float32(uint32(a))) }

// EvalF32ConvertI64S is the meaning of [F32ConvertI64S].
func EvalF32ConvertI64S(a uint64) uint64 { return bits32(float32(int64(a))) }

// EvalF32ConvertI64U is the meaning of [F32ConvertI64U].
func EvalF32ConvertI64U(a uint64) uint64 { return bits32(float32(a)) }

// EvalF64ConvertI32S is the meaning of [F64ConvertI32S].
func EvalF64ConvertI32S(a uint64) uint64 { return bits64(float64(int32(a))) }

// EvalF64ConvertI32U is the meaning of [F64ConvertI32U].
func EvalF64ConvertI32U(a uint64) uint64 { return bits64(float64(uint32(a))) }

// EvalF64ConvertI64S is the meaning of [F64ConvertI64S].
func EvalF64ConvertI64S(a uint64) uint64 { return bits64(float64(int64(a))) }

// EvalF64ConvertI64U is the meaning of [F64ConvertI64U].
func EvalF64ConvertI64U(a uint64) uint64 { return bits64(float64(a)) }

// widen promotes an f32, leaving to the CPU which NaN a NaN becomes.
func widen(a uint64) uint64 { return bits64(float64(f32(a))) }

// An f64 has this many more bits of fraction than an f32. A NaN keeps the top of its payload.
const extraFraction = 52 - 23

// EvalF32DemoteF64 is the meaning of [F32DemoteF64].
func EvalF32DemoteF64(a uint64) uint64 {
	if a&^sign64 > infinity64 {
		return a>>32&sign32 | infinity32 | quiet32 | a>>extraFraction&(quiet32-1)
	}
	return bits32(float32(f64(a)))
}

// EvalF64PromoteF32 is the meaning of [F64PromoteF32].
func EvalF64PromoteF32(a uint64) uint64 {
	if a&^sign32 > infinity32 {
		return a&sign32<<32 | infinity64 | quiet64 | a&(quiet32-1)<<extraFraction
	}
	return widen(a)
}

// EvalI32ReinterpretF32 is the meaning of [I32ReinterpretF32].
func EvalI32ReinterpretF32(a uint64) uint64 { return a }

// EvalI64ReinterpretF64 is the meaning of [I64ReinterpretF64].
func EvalI64ReinterpretF64(a uint64) uint64 { return a }

// EvalF32ReinterpretI32 is the meaning of [F32ReinterpretI32].
func EvalF32ReinterpretI32(a uint64) uint64 { return a }

// EvalF64ReinterpretI64 is the meaning of [F64ReinterpretI64].
func EvalF64ReinterpretI64(a uint64) uint64 { return a }

// Extend gives the result of a scalar load from the bytes that it read, zero-extended.
func Extend(o Op, raw uint64) uint64 {
	switch o {
	case I32Load8S:
		return EvalI32Extend8S(raw)
	case I32Load16S:
		return EvalI32Extend16S(raw)
	case I64Load8S:
		return EvalI64Extend8S(raw)
	case I64Load16S:
		return EvalI64Extend16S(raw)
	case I64Load32S:
		return EvalI64Extend32S(raw)
	default:
		return raw
	}
}
