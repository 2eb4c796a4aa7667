package amd64

import (
	"math/bits"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/trap"
	"github.com/rawvm/rawvm/target/amd64/asm"
)

// integerRow lowers an operation whose best form depends on its operands. The others have templates.
type integerRow struct {
	lower func(c *compiler, v *ir.Value, row *integerRow)
	op    asm.Op
	// variable is the form of a shift whose count is in a register.
	variable asm.Op
}

var (
	add        = integerRow{lower: (*compiler).lowerAdd, op: asm.ADD}
	subtract   = integerRow{lower: (*compiler).lowerTwoAddress, op: asm.SUB}
	multiply   = integerRow{lower: (*compiler).lowerMultiply, op: asm.IMUL}
	and        = integerRow{lower: (*compiler).lowerAnd, op: asm.AND}
	or         = integerRow{lower: (*compiler).lowerOr, op: asm.OR}
	xor        = integerRow{lower: (*compiler).lowerTwoAddress, op: asm.XOR}
	shiftLeft  = integerRow{(*compiler).lowerShift, asm.SHL, asm.SHLX}
	shiftS     = integerRow{(*compiler).lowerShift, asm.SAR, asm.SARX}
	shiftU     = integerRow{(*compiler).lowerShift, asm.SHR, asm.SHRX}
	rotateL    = integerRow{lower: (*compiler).lowerRotate, op: asm.ROL}
	rotateR    = integerRow{lower: (*compiler).lowerRotate, op: asm.ROR}
	quotientS  = integerRow{lower: (*compiler).lowerQuotient, op: asm.IDIV}
	quotientU  = integerRow{lower: (*compiler).lowerQuotient, op: asm.DIV}
	remainderS = integerRow{lower: (*compiler).lowerRemainder, op: asm.IDIV}
	remainderU = integerRow{lower: (*compiler).lowerRemainder, op: asm.DIV}
)

var integerRows = [op.Count]*integerRow{
	op.I32Add: &add, op.I64Add: &add,
	op.I32Sub: &subtract, op.I64Sub: &subtract,
	op.I32Mul: &multiply, op.I64Mul: &multiply,
	op.I32And: &and, op.I64And: &and,
	op.I32Or: &or, op.I64Or: &or,
	op.I32Xor: &xor, op.I64Xor: &xor,
	op.I32Shl: &shiftLeft, op.I64Shl: &shiftLeft,
	op.I32ShrS: &shiftS, op.I64ShrS: &shiftS,
	op.I32ShrU: &shiftU, op.I64ShrU: &shiftU,
	op.I32Rotl: &rotateL, op.I64Rotl: &rotateL,
	op.I32Rotr: &rotateR, op.I64Rotr: &rotateR,
	op.I32DivS: &quotientS, op.I64DivS: &quotientS,
	op.I32DivU: &quotientU, op.I64DivU: &quotientU,
	op.I32RemS: &remainderS, op.I64RemS: &remainderS,
	op.I32RemU: &remainderU, op.I64RemU: &remainderU,
}

func (c *compiler) lowerCompute(v *ir.Value) {
	switch row := integerRows[v.Op]; {
	case row != nil:
		row.lower(c, v, row)
	case v.Op.Has(op.Compares):
		c.lowerComparison(v)
	case v.Op == op.I8x16Shuffle && v.Args[2].Kind == ir.Const:
		c.lowerShuffle(v)
	default:
		c.lowerByTemplate(v)
	}
}

func (c *compiler) lowerTwoAddress(v *ir.Value, row *integerRow) {
	a, b := v.Args[0], v.Args[1]
	if v.Op.Has(op.Commutes) && c.prefersToOverwrite(b, a) {
		a, b = b, a
	}
	if row.op == asm.SUB && a.Kind == ir.Const && a.Imm == 0 {
		c.emit(asm.NEG, sizeOf(v.Type), c.overwrite(v, b))
		return
	}
	c.emit(row.op, sizeOf(v.Type), c.overwrite(v, a), c.sourceOrImmediate(b))
}

func (c *compiler) lowerAdd(v *ir.Value, row *integerRow) {
	a, b := v.Args[0], v.Args[1]
	if _, isImmediate := immediate(b); !isImmediate && (b.Kind == ir.Const || c.canFold(a) || c.canFold(b)) {
		c.lowerTwoAddress(v, row)
		return
	}
	s := sum{narrow: v.Type == op.I32}
	if c.split(&s, a, b); s.index == nil && s.base != nil {
		s = c.decompose(s.base, s.offset, s.narrow)
	}
	c.emit(asm.LEA, sizeOf(v.Type), c.def(v), c.addressMode(asm.Memory, s))
}

func (c *compiler) lowerMultiply(v *ir.Value, row *integerRow) {
	a, b := v.Args[0], v.Args[1]
	if _, isImmediate := immediate(a); isImmediate {
		a, b = b, a
	}
	switch n, isImmediate := immediate(b); {
	case !isImmediate:
		c.lowerTwoAddress(v, row)
	case n == 3 || n == 5 || n == 9:
		r := c.use(a).Reg
		c.emit(asm.LEA, sizeOf(v.Type), c.def(v), r.At(0).Indexed(r, uint8(bits.TrailingZeros32(uint32(n-1)))))
	default:
		c.emit(asm.IMUL, sizeOf(v.Type), c.def(v), c.source(a), asm.Imm(n))
	}
}

func (c *compiler) lowerAnd(v *ir.Value, row *integerRow) {
	a, b := v.Args[0], v.Args[1]
	isComplement := func(x *ir.Value) bool {
		return (x.Is(op.I32Xor) || x.Is(op.I64Xor)) && x.Args[1].Kind == ir.Const && x.Args[1].Imm == ir.AllOnes(x.Type) && c.absorbs(x)
	}
	switch constant := b.Kind == ir.Const; {
	case constant && b.Imm == 0xff:
		c.emit(asm.MOVZXB, asm.Long, c.def(v), c.use(a))
	case constant && b.Imm == 0xffff:
		c.emit(asm.MOVZXW, asm.Long, c.def(v), c.use(a))
	case constant && b.Imm == 0xffffffff:
		c.emit(asm.MOV, asm.Long, c.def(v), c.use(a))
	case isComplement(a):
		c.emit(asm.ANDN, sizeOf(v.Type), c.def(v), c.use(a.Args[0]), c.source(b))
	case isComplement(b):
		c.emit(asm.ANDN, sizeOf(v.Type), c.def(v), c.use(b.Args[0]), c.source(a))
	default:
		c.lowerTwoAddress(v, row)
	}
}

func (c *compiler) lowerShift(v *ir.Value, row *integerRow) {
	a, count, size := v.Args[0], v.Args[1], sizeOf(v.Type)
	if count.Kind != ir.Const {
		c.emit(row.variable, size, c.def(v), c.source(a), c.use(count))
		return
	}
	if row.op == asm.SHL && count.Imm == 1 {
		c.emit(asm.LEA, size, c.def(v), c.addressMode(asm.Memory, sum{base: a, index: a}))
		return
	}
	c.emit(row.op, size, c.overwrite(v, a), asm.Imm(int32(count.Imm%ir.Bits(v.Type))))
}

func (c *compiler) lowerRotate(v *ir.Value, row *integerRow) {
	a, count, size := v.Args[0], v.Args[1], sizeOf(v.Type)
	if count.Kind != ir.Const {
		c.emit(row.op, size, c.overwrite(v, a), c.fixed(c.vreg(count).Use(), asm.RCX))
		return
	}
	right := count.Imm
	if row.op == asm.ROL {
		right = -right
	}
	c.emit(asm.RORX, size, c.def(v), c.source(a), asm.Imm(int32(right%ir.Bits(v.Type))))
}

func (c *compiler) lowerQuotient(v *ir.Value, row *integerRow) {
	c.lowerDivision(v, row.op == asm.IDIV, false)
}

func (c *compiler) lowerRemainder(v *ir.Value, row *integerRow) {
	c.lowerDivision(v, row.op == asm.IDIV, true)
}

var rax, rdx = asm.RAX.Operand(), asm.RDX.Operand()

// divisionResults gives the result one of RAX and RDX, and destroys the other.
func (c *compiler) divisionResults(v *ir.Value, remainder bool) {
	inRAX, inRDX := c.vreg(v), c.newVReg(v.Type, nil)
	if remainder {
		inRAX, inRDX = inRDX, inRAX
	}
	c.fixed(inRAX.Def(), asm.RAX)
	c.fixed(inRDX.Def(), asm.RDX)
}

func (c *compiler) lowerDivision(v *ir.Value, signed, remainder bool) {
	c.divisionResults(v, remainder)
	if !v.MayTrap() && v.Args[1].Imm != 1 {
		c.divideByConstant(v, signed, remainder)
		return
	}
	size := sizeOf(v.Type)
	c.fixed(c.vreg(v.Args[0]).Use(), asm.RAX)
	divisor := c.operand(c.vreg(v.Args[1]).LateUse())
	c.emit(asm.TEST, size, divisor, divisor)
	c.jumpIf(asm.Equal, c.trapStub(trap.DivideByZero))
	if !signed {
		c.emit(asm.XOR, asm.Long, rdx, rdx)
		c.emit(asm.DIV, size, divisor)
		return
	}
	minusOne, done := c.newLabel(), c.newLabel()
	c.emit(asm.CMP, size, divisor, asm.Imm(-1))
	c.jumpIf(asm.Equal, minusOne)
	c.emit(asm.CDQ, size)
	c.emit(asm.IDIV, size, divisor)
	c.bind(done)
	c.cold = true
	c.bind(minusOne)
	if remainder {
		c.emit(asm.XOR, asm.Long, rdx, rdx)
		c.jump(done)
		return
	}
	c.emit(asm.NEG, size, rax)
	c.jumpIf(asm.NoOverflow, done)
	c.stop(site{trap: trap.IntegerOverflow, pos: v.Pos})
}

// divideByConstant multiplies by a reciprocal of one bit more than the type has, rounded up. The top bit is an
// addition. The divisor is none of 0, 1 and -1.
func (c *compiler) divideByConstant(v *ir.Value, signed, remainder bool) {
	size, width := sizeOf(v.Type), ir.Bits(v.Type)
	divisor := v.Args[1].Imm
	negative := signed && divisor>>(width-1) != 0
	if negative {
		divisor = -divisor & ir.AllOnes(v.Type)
	}
	log := uint64(bits.Len64(divisor - 1))
	// The reciprocal is 2^(width+log) / divisor, or half that if signed, less its top bit.
	excess := 1<<log - divisor
	if signed {
		excess = 1 << (log - 1)
	}
	reciprocal, _ := bits.Div64(excess>>(64-width), excess<<width, divisor)
	x := c.operand(c.vreg(v.Args[0]).LateUse())
	c.emit(asm.MOV, size, rax, c.pooledConstant(op.Vector{Lo: reciprocal + 1}))
	if signed {
		c.emit(asm.IMUL, size, x)
		c.emit(asm.LEA, size, rax, asm.RDX.At(0).Indexed(x.Reg, 0))
		c.emit(asm.SAR, size, rax, asm.Imm(int32(log-1)))
		c.emit(asm.MOV, size, rdx, x)
		c.emit(asm.SAR, size, rdx, asm.Imm(int32(width-1)))
		c.emit(asm.SUB, size, rax, rdx)
	} else {
		c.emit(asm.MUL, size, x)
		c.emit(asm.MOV, size, rax, x)
		c.emit(asm.SUB, size, rax, rdx)
		c.emit(asm.SHR, size, rax, asm.Imm(1))
		c.emit(asm.ADD, size, rax, rdx)
		c.emit(asm.SHR, size, rax, asm.Imm(int32(log-1)))
	}
	switch {
	case remainder:
		c.emit(asm.IMUL, size, rax, c.pooledConstant(op.Vector{Lo: divisor}))
		c.emit(asm.MOV, size, rdx, x)
		c.emit(asm.SUB, size, rdx, rax)
	case negative:
		c.emit(asm.NEG, size, rax)
	}
}
