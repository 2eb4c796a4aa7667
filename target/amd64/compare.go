package amd64

import (
	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/target/amd64/asm"
)

// The predicates of VCMPSS and its kin.
const (
	floatEqual, floatLess, floatLessOrEqual, floatNotEqual = 0, 1, 2, 4
	floatGreaterOrEqual, floatGreater                      = 13, 14
)

// relation is the outcome in the flags for which a comparison of a with b holds.
type relation struct {
	cond      asm.Cond
	predicate int32
}

// Since an unordered comparison sets the flags as "below" does, floats are only ever tested for "above".
var relations = [...]relation{
	op.I32Eq: {cond: asm.Equal}, op.I64Eq: {cond: asm.Equal},
	op.I32Ne: {cond: asm.NotEqual}, op.I64Ne: {cond: asm.NotEqual},
	op.I32LtS: {cond: asm.Less}, op.I64LtS: {cond: asm.Less},
	op.I32LtU: {cond: asm.Below}, op.I64LtU: {cond: asm.Below},
	op.I32GtS: {cond: asm.Greater}, op.I64GtS: {cond: asm.Greater},
	op.I32GtU: {cond: asm.Above}, op.I64GtU: {cond: asm.Above},
	op.I32LeS: {cond: asm.LessOrEqual}, op.I64LeS: {cond: asm.LessOrEqual},
	op.I32LeU: {cond: asm.BelowOrEqual}, op.I64LeU: {cond: asm.BelowOrEqual},
	op.I32GeS: {cond: asm.GreaterOrEqual}, op.I64GeS: {cond: asm.GreaterOrEqual},
	op.I32GeU: {cond: asm.AboveOrEqual}, op.I64GeU: {cond: asm.AboveOrEqual},

	op.F32Eq: {asm.Equal, floatEqual}, op.F64Eq: {asm.Equal, floatEqual},
	op.F32Ne: {asm.NotEqual, floatNotEqual}, op.F64Ne: {asm.NotEqual, floatNotEqual},
	op.F32Lt: {asm.Below, floatLess}, op.F64Lt: {asm.Below, floatLess},
	op.F32Gt: {asm.Above, floatGreater}, op.F64Gt: {asm.Above, floatGreater},
	op.F32Le: {asm.BelowOrEqual, floatLessOrEqual}, op.F64Le: {asm.BelowOrEqual, floatLessOrEqual},
	op.F32Ge: {asm.AboveOrEqual, floatGreaterOrEqual}, op.F64Ge: {asm.AboveOrEqual, floatGreaterOrEqual},
}

// fuses reports whether v is a comparison that its user should repeat. That is cheaper than testing its result.
func (c *compiler) fuses(v *ir.Value) bool {
	return v.Kind == ir.Compute && v.Op.Has(op.Compares) && v.Block == c.at.Block
}

// test sets the flags, and returns the outcome for which the integer v is not zero.
func (c *compiler) test(v *ir.Value) asm.Cond {
	var negated bool
	for range maxPeeled {
		isZeroTest := c.fuses(v) && len(v.Args) == 1
		if !isZeroTest && !v.Is(op.I64ExtendI32U) {
			break
		}
		v, negated = v.Args[0], negated != isZeroTest
	}
	cond := asm.NotEqual
	if c.fuses(v) && len(v.Args) == 2 {
		cond = c.compare(v)
	} else {
		c.testBits(v)
	}
	if negated {
		return cond.Not()
	}
	return cond
}

// testBits sets the flags as comparing the integer v with zero does.
func (c *compiler) testBits(v *ir.Value) {
	size := sizeOf(v.Type)
	switch {
	case (v.Is(op.I32And) || v.Is(op.I64And)) && c.absorbs(v):
		c.emit(asm.TEST, size, c.use(v.Args[0]), c.useOrImmediate(v.Args[1]))
	case c.canFold(v):
		c.emit(asm.CMP, size, c.source(v), asm.Imm(0))
	default:
		r := c.use(v)
		c.emit(asm.TEST, size, r, r)
	}
}

// compare sets the flags, and returns the outcome for which a comparison of two operands holds.
func (c *compiler) compare(v *ir.Value) asm.Cond {
	o, a, b := v.Op, v.Args[0], v.Args[1]
	if classOf(a.Type) == vector {
		return c.compareFloats(v)
	}
	if a.Kind == ir.Const || b.Kind != ir.Const && c.canFold(a) {
		o, _ = op.Swapped(o)
		a, b = b, a
	}
	switch n, isImmediate := immediate(b); {
	case isImmediate && n == 0:
		c.testBits(a)
	case isImmediate:
		c.emit(asm.CMP, sizeOf(a.Type), c.source(a), asm.Imm(n))
	default:
		c.emit(asm.CMP, sizeOf(a.Type), c.use(a), c.source(b))
	}
	return relations[o].cond
}

func (c *compiler) compareFloats(v *ir.Value) asm.Cond {
	o, a, b := v.Op, v.Args[0], v.Args[1]
	switch relations[o].cond {
	case asm.Equal, asm.NotEqual: // no one outcome in the flags means either
		c.floatMask(v)
		c.emit(asm.VMOVD, asm.Long, scratch, vectorScratch)
		c.emit(asm.TEST, asm.Long, scratch, scratch)
		return asm.NotEqual
	case asm.Below, asm.BelowOrEqual:
		o, _ = op.Swapped(o)
		a, b = b, a
	}
	c.emit(byPrecision(a.Type, asm.VUCOMISS, asm.VUCOMISD), asm.Long, c.use(a), c.source(b))
	return relations[o].cond
}

// floatMask sets the lowest lane of the vector scratch register if a comparison of floats holds, or else clears it.
func (c *compiler) floatMask(v *ir.Value) {
	compare := byPrecision(v.Args[0].Type, asm.VCMPSS, asm.VCMPSD)
	c.emit(compare, asm.Long, vectorScratch, c.use(v.Args[0]), c.source(v.Args[1]), asm.Imm(relations[v.Op].predicate))
}

func byPrecision(t op.Type, single, double asm.Op) asm.Op {
	if t == op.F32 {
		return single
	}
	return double
}

func (c *compiler) lowerComparison(v *ir.Value) {
	result := c.earlyDef(v)
	c.emit(asm.XOR, asm.Long, result, result)
	c.add(asm.Make(asm.SET, asm.Long, result).If(c.test(v)))
}
