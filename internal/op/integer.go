package op

import (
	"math"
	"math/bits"

	"github.com/rawvm/rawvm/internal/trap"
)

func truth(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

// EvalI32Eqz is the meaning of [I32Eqz].
func EvalI32Eqz(a uint64) uint64 { return truth(uint32(a) == 0) }

// EvalI32Eq is the meaning of [I32Eq].
func EvalI32Eq(a, b uint64) uint64 { return truth(uint32(a) == uint32(b)) }

// EvalI32Ne is the meaning of [I32Ne].
func EvalI32Ne(a, b uint64) uint64 { return truth(uint32(a) != uint32(b)) }

// EvalI32LtS is the meaning of [I32LtS].
func EvalI32LtS(a, b uint64) uint64 { return truth(int32(a) < int32(b)) }

// EvalI32LtU is the meaning of [I32LtU].
func EvalI32LtU(a, b uint64) uint64 { return truth(uint32(a) < uint32(b)) }

// EvalI32GtS is the meaning of [I32GtS].
func EvalI32GtS(a, b uint64) uint64 { return truth(int32(a) > int32(b)) }

// EvalI32GtU is the meaning of [I32GtU].
func EvalI32GtU(a, b uint64) uint64 { return truth(uint32(a) > uint32(b)) }

// EvalI32LeS is the meaning of [I32LeS].
func EvalI32LeS(a, b uint64) uint64 { return truth(int32(a) <= int32(b)) }

// EvalI32LeU is the meaning of [I32LeU].
func EvalI32LeU(a, b uint64) uint64 { return truth(uint32(a) <= uint32(b)) }

// EvalI32GeS is the meaning of [I32GeS].
func EvalI32GeS(a, b uint64) uint64 { return truth(int32(a) >= int32(b)) }

// EvalI32GeU is the meaning of [I32GeU].
func EvalI32GeU(a, b uint64) uint64 { return truth(uint32(a) >= uint32(b)) }

// EvalI32Clz is the meaning of [I32Clz].
func EvalI32Clz(a uint64) uint64 { return uint64(bits.LeadingZeros32(uint32(a))) }

// EvalI32Ctz is the meaning of [I32Ctz].
func EvalI32Ctz(a uint64) uint64 { return uint64(bits.TrailingZeros32(uint32(a))) }

// EvalI32Popcnt is the meaning of [I32Popcnt].
func EvalI32Popcnt(a uint64) uint64 { return uint64(bits.OnesCount32(uint32(a))) }

// EvalI32Add is the meaning of [I32Add].
func EvalI32Add(a, b uint64) uint64 { return uint64(uint32(a) + uint32(b)) }

// EvalI32Sub is the meaning of [I32Sub].
func EvalI32Sub(a, b uint64) uint64 { return uint64(uint32(a) - uint32(b)) }

// EvalI32Mul is the meaning of [I32Mul].
func EvalI32Mul(a, b uint64) uint64 { return uint64(uint32(a) * uint32(b)) }

// EvalI32And is the meaning of [I32And].
func EvalI32And(a, b uint64) uint64 { return uint64(uint32(a) & uint32(b)) }

// EvalI32Or is the meaning of [I32Or].
func EvalI32Or(a, b uint64) uint64 { return uint64(uint32(a) | uint32(b)) }

// EvalI32Xor is the meaning of [I32Xor].
func EvalI32Xor(a, b uint64) uint64 { return uint64(uint32(a) ^ uint32(b)) }

// EvalI32DivS is the meaning of [I32DivS].
func EvalI32DivS(a, b uint64) (uint64, trap.Kind) {
	if uint32(b) == 0 {
		return 0, trap.DivideByZero
	}
	if int32(b) == -1 && int32(a) == math.MinInt32 {
		return 0, trap.IntegerOverflow
	}
	return uint64(uint32(int32(a) / int32(b))), trap.None
}

// EvalI32DivU is the meaning of [I32DivU].
func EvalI32DivU(a, b uint64) (uint64, trap.Kind) {
	if uint32(b) == 0 {
		return 0, trap.DivideByZero
	}
	return uint64(uint32(a) / uint32(b)), trap.None
}

// EvalI32RemS is the meaning of [I32RemS].
func EvalI32RemS(a, b uint64) (uint64, trap.Kind) {
	if uint32(b) == 0 {
		return 0, trap.DivideByZero
	}
	return uint64(uint32(int32(a) % int32(b))), trap.None
}

// EvalI32RemU is the meaning of [I32RemU].
func EvalI32RemU(a, b uint64) (uint64, trap.Kind) {
	if uint32(b) == 0 {
		return 0, trap.DivideByZero
	}
	return uint64(uint32(a) % uint32(b)), trap.None
}

// EvalI32Shl is the meaning of [I32Shl].
func EvalI32Shl(a, b uint64) uint64 { return uint64(uint32(a) << (b & 31)) }

// EvalI32ShrS is the meaning of [I32ShrS].
func EvalI32ShrS(a, b uint64) uint64 { return uint64(uint32(int32(a) >> (b & 31))) }

// EvalI32ShrU is the meaning of [I32ShrU].
func EvalI32ShrU(a, b uint64) uint64 { return uint64(uint32(a) >> (b & 31)) }

// EvalI32Rotl is the meaning of [I32Rotl].
func EvalI32Rotl(a, b uint64) uint64 { return uint64(bits.RotateLeft32(uint32(a), int(b))) }

// EvalI32Rotr is the meaning of [I32Rotr].
func EvalI32Rotr(a, b uint64) uint64 { return uint64(bits.RotateLeft32(uint32(a), -int(b))) }

// EvalI32Extend8S is the meaning of [I32Extend8S].
func EvalI32Extend8S(a uint64) uint64 { return uint64(uint32(int8(a))) }

// EvalI32Extend16S is the meaning of [I32Extend16S].
func EvalI32Extend16S(a uint64) uint64 { return uint64(uint32(int16(a))) }

// EvalI64Eqz is the meaning of [I64Eqz].
func EvalI64Eqz(a uint64) uint64 { return truth(a == 0) }

// EvalI64Eq is the meaning of [I64Eq].
func EvalI64Eq(a, b uint64) uint64 { return truth(a == b) }

// EvalI64Ne is the meaning of [I64Ne].
func EvalI64Ne(a, b uint64) uint64 { return truth(a != b) }

// EvalI64LtS is the meaning of [I64LtS].
func EvalI64LtS(a, b uint64) uint64 { return truth(int64(a) < int64(b)) }

// EvalI64LtU is the meaning of [I64LtU].
func EvalI64LtU(a, b uint64) uint64 { return truth(a < b) }

// EvalI64GtS is the meaning of [I64GtS].
func EvalI64GtS(a, b uint64) uint64 { return truth(int64(a) > int64(b)) }

// EvalI64GtU is the meaning of [I64GtU].
func EvalI64GtU(a, b uint64) uint64 { return truth(a > b) }

// EvalI64LeS is the meaning of [I64LeS].
func EvalI64LeS(a, b uint64) uint64 { return truth(int64(a) <= int64(b)) }

// EvalI64LeU is the meaning of [I64LeU].
func EvalI64LeU(a, b uint64) uint64 { return truth(a <= b) }

// EvalI64GeS is the meaning of [I64GeS].
func EvalI64GeS(a, b uint64) uint64 { return truth(int64(a) >= int64(b)) }

// EvalI64GeU is the meaning of [I64GeU].
func EvalI64GeU(a, b uint64) uint64 { return truth(a >= b) }

// EvalI64Clz is the meaning of [I64Clz].
func EvalI64Clz(a uint64) uint64 { return uint64(bits.LeadingZeros64(a)) }

// EvalI64Ctz is the meaning of [I64Ctz].
func EvalI64Ctz(a uint64) uint64 { return uint64(bits.TrailingZeros64(a)) }

// EvalI64Popcnt is the meaning of [I64Popcnt].
func EvalI64Popcnt(a uint64) uint64 { return uint64(bits.OnesCount64(a)) }

// EvalI64Add is the meaning of [I64Add].
func EvalI64Add(a, b uint64) uint64 { return a + b }

// EvalI64Sub is the meaning of [I64Sub].
func EvalI64Sub(a, b uint64) uint64 { return a - b }

// EvalI64Mul is the meaning of [I64Mul].
func EvalI64Mul(a, b uint64) uint64 { return a * b }

// EvalI64And is the meaning of [I64And].
func EvalI64And(a, b uint64) uint64 { return a & b }

// EvalI64Or is the meaning of [I64Or].
func EvalI64Or(a, b uint64) uint64 { return a | b }

// EvalI64Xor is the meaning of [I64Xor].
func EvalI64Xor(a, b uint64) uint64 { return a ^ b }

// EvalI64DivS is the meaning of [I64DivS].
func EvalI64DivS(a, b uint64) (uint64, trap.Kind) {
	if b == 0 {
		return 0, trap.DivideByZero
	}
	if int64(b) == -1 && int64(a) == math.MinInt64 {
		return 0, trap.IntegerOverflow
	}
	return uint64(int64(a) / int64(b)), trap.None
}

// EvalI64DivU is the meaning of [I64DivU].
func EvalI64DivU(a, b uint64) (uint64, trap.Kind) {
	if b == 0 {
		return 0, trap.DivideByZero
	}
	return a / b, trap.None
}

// EvalI64RemS is the meaning of [I64RemS].
func EvalI64RemS(a, b uint64) (uint64, trap.Kind) {
	if b == 0 {
		return 0, trap.DivideByZero
	}
	return uint64(int64(a) % int64(b)), trap.None
}

// EvalI64RemU is the meaning of [I64RemU].
func EvalI64RemU(a, b uint64) (uint64, trap.Kind) {
	if b == 0 {
		return 0, trap.DivideByZero
	}
	return a % b, trap.None
}

// EvalI64Shl is the meaning of [I64Shl].
func EvalI64Shl(a, b uint64) uint64 { return a << (b & 63) }

// EvalI64ShrS is the meaning of [I64ShrS].
func EvalI64ShrS(a, b uint64) uint64 { return uint64(int64(a) >> (b & 63)) }

// EvalI64ShrU is the meaning of [I64ShrU].
func EvalI64ShrU(a, b uint64) uint64 { return a >> (b & 63) }

// EvalI64Rotl is the meaning of [I64Rotl].
func EvalI64Rotl(a, b uint64) uint64 { return bits.RotateLeft64(a, int(b)) }

// EvalI64Rotr is the meaning of [I64Rotr].
func EvalI64Rotr(a, b uint64) uint64 { return bits.RotateLeft64(a, -int(b)) }

// EvalI64Extend8S is the meaning of [I64Extend8S].
func EvalI64Extend8S(a uint64) uint64 { return uint64(int8(a)) }

// EvalI64Extend16S is the meaning of [I64Extend16S].
func EvalI64Extend16S(a uint64) uint64 { return uint64(int16(a)) }

// EvalI64Extend32S is the meaning of [I64Extend32S].
func EvalI64Extend32S(a uint64) uint64 { return uint64(int32(a)) }

// EvalRefIsNull is the meaning of [RefIsNull].
func EvalRefIsNull(a uint64) uint64 { return truth(a == 0) }
