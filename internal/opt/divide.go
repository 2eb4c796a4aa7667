package opt

import (
	"math/bits"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
)

// foldDivide replaces an integer division or remainder by a constant. A 64-bit one needs a power of two, since
// the IR has no product wide enough for the reciprocal of anything else.
func foldDivide(c *folder, o operation) *ir.Value {
	signed := o.op == o.ops.divS || o.op == o.ops.remS
	if !o.byConst || o.k == 0 || signed && o.k == ir.AllOnes(o.t) {
		return nil
	}
	divisor, negative := o.k, signed && o.k>>(ir.Bits(o.t)-1) != 0
	if negative {
		divisor = -divisor & ir.AllOnes(o.t)
	}
	// shift is the logarithm of the divisor, rounded up.
	shift, power := uint64(bits.Len64(divisor-1)), bits.OnesCount64(divisor) == 1
	var quotient *ir.Value
	switch {
	case power && o.op == o.ops.remU:
		return c.emitImm(o.ops.and, o.x, divisor-1)
	case power && (!signed || divisor == 1):
		quotient = c.emitImm(o.ops.shrU, o.x, shift)
	case power:
		// Adding divisor-1 to a negative dividend makes the shift round towards zero.
		bias := c.emitImm(o.ops.shrU, c.emitImm(o.ops.shrS, o.x, ir.Bits(o.t)-1), ir.Bits(o.t)-shift)
		quotient = c.emitImm(o.ops.shrS, c.emit(o.ops.add, o.x, bias), shift)
	case o.t == op.I64:
		return nil
	case signed:
		quotient = c.signedQuotient(o.x, divisor, shift)
	default:
		quotient = c.unsignedQuotient(o.x, divisor, shift)
	}
	switch {
	case o.op == o.ops.remS || o.op == o.ops.remU:
		return c.emit(o.ops.sub, o.x, c.emitImm(o.ops.mul, quotient, divisor))
	case negative:
		return c.emit(o.ops.sub, c.integer(o.t, 0), quotient)
	}
	return quotient
}

// reciprocal is 2^scale / divisor rounded up, and by how much its product with the divisor overshoots. The
// divisor is not a power of two, and scale is at most 64.
func reciprocal(divisor, scale uint64) (factor, excess uint64) {
	factor = (1<<scale-1)/divisor + 1
	return factor, factor*divisor - 1<<scale
}

// signedQuotient divides an i32 by multiplying in 64 bits. That rounds down, so a negative result is one short.
func (c *folder) signedQuotient(x *ir.Value, divisor, shift uint64) *ir.Value {
	factor, _ := reciprocal(divisor, 31+shift)
	product := c.emitImm(op.I64Mul, c.emit(op.I64ExtendI32S, x), factor)
	floor := c.emit(op.I32WrapI64, c.emitImm(op.I64ShrS, product, 31+shift))
	return c.emit(op.I32Sub, floor, c.emitImm(op.I32ShrS, x, 31))
}

func (c *folder) unsignedQuotient(x *ir.Value, divisor, shift uint64) *ir.Value {
	wide := c.emit(op.I64ExtendI32U, x)
	// The error is excess * x / 2^scale, which must stay below 1 for every x.
	if factor, excess := reciprocal(divisor, 31+shift); excess <= 1<<(shift-1) {
		return c.emit(op.I32WrapI64, c.emitImm(op.I64ShrU, c.emitImm(op.I64Mul, wide, factor), 31+shift))
	}
	// One more bit always suffices, but makes the factor 33 bits long, so its top bit is added apart.
	factor, _ := reciprocal(divisor, 32+shift)
	high := c.emitImm(op.I64ShrU, c.emitImm(op.I64Mul, wide, factor-1<<32), 32)
	return c.emit(op.I32WrapI64, c.emitImm(op.I64ShrU, c.emit(op.I64Add, high, wide), shift))
}

// foldFloatDivide multiplies by the reciprocal of a power of two, where both are normal and so nothing rounds
// differently.
func foldFloatDivide(c *folder, o operation) *ir.Value {
	fraction, bias, mul := uint64(52), uint64(1023), op.F64Mul
	if o.t == op.F32 {
		fraction, bias, mul = 23, 127, op.F32Mul
	}
	sign := o.k & (1 << (ir.Bits(o.t) - 1))
	exponent := (o.k ^ sign) >> fraction
	if !o.byConst || o.k != sign|exponent<<fraction || exponent == 0 || exponent >= 2*bias {
		return nil
	}
	return c.emit(mul, o.x, c.constants.Get(o.t, sign|(2*bias-exponent)<<fraction))
}
