package opt

import (
	"math/bits"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
)

// A rule returns a value that is no dearer than the one matched and has the same bits, or nil. An operation
// that it replaces must not be one that could have trapped.
type rule func(*folder, operation) *ir.Value

// operation is a Compute value taken apart.
type operation struct {
	op op.Op
	// t is the type of x, and ops its operations if it is an integer.
	t    op.Type
	ops  *integerOps
	x, y *ir.Value
	// k is y if byConst says that it is a constant.
	k       uint64
	byConst bool
}

func match(v *ir.Value) operation {
	o := operation{op: v.Op, x: v.Args[0], t: v.Args[0].Type, ops: &ops32}
	if o.t == op.I64 {
		o.ops = &ops64
	}
	if len(v.Args) > 1 {
		o.y = v.Args[1]
		o.k, o.byConst = o.y.Imm, o.y.Kind == ir.Const
	}
	return o
}

// by reports whether the right operand is the constant k.
func (o operation) by(k uint64) bool { return o.byConst && o.k == k }

// withConst takes apart a value that applies an operation to something and a constant.
func withConst(v *ir.Value, o op.Op) (x *ir.Value, k uint64, ok bool) {
	if !v.Is(o) || v.Args[1].Kind != ir.Const {
		return nil, 0, false
	}
	return v.Args[0], v.Args[1].Imm, true
}

// integerOps lets one rule serve both widths.
type integerOps struct{ add, sub, mul, and, or, xor, shl, shrS, shrU, rotl, rotr, divS, divU, remS, remU, eqz, eq, ne op.Op }

var (
	ops32 = integerOps{
		op.I32Add, op.I32Sub, op.I32Mul, op.I32And, op.I32Or, op.I32Xor, op.I32Shl, op.I32ShrS, op.I32ShrU, op.I32Rotl,
		op.I32Rotr, op.I32DivS, op.I32DivU, op.I32RemS, op.I32RemU, op.I32Eqz, op.I32Eq, op.I32Ne,
	}
	ops64 = integerOps{
		op.I64Add, op.I64Sub, op.I64Mul, op.I64And, op.I64Or, op.I64Xor, op.I64Shl, op.I64ShrS, op.I64ShrU, op.I64Rotl,
		op.I64Rotr, op.I64DivS, op.I64DivU, op.I64RemS, op.I64RemU, op.I64Eqz, op.I64Eq, op.I64Ne,
	}
)

var rules [op.Count]rule

func init() {
	set := func(r rule, ops ...op.Op) {
		for _, o := range ops {
			rules[o] = r
		}
	}
	for _, o := range []*integerOps{&ops32, &ops64} {
		set(foldAdd, o.add)
		set(foldSub, o.sub)
		set(foldMul, o.mul)
		set(foldAnd, o.and)
		set(foldOr, o.or)
		set(foldXor, o.xor)
		set(foldShift, o.shl, o.shrS, o.shrU, o.rotl, o.rotr)
		set(foldDivide, o.divS, o.divU, o.remS, o.remU)
		set(foldEqz, o.eqz)
		set(foldEquality, o.eq, o.ne)
	}
	set(foldWrap, op.I32WrapI64)
	set(foldFloatDivide, op.F32Div, op.F64Div)
	set(undoes(op.F32ReinterpretI32), op.I32ReinterpretF32)
	set(undoes(op.I32ReinterpretF32), op.F32ReinterpretI32)
	set(undoes(op.F64ReinterpretI64), op.I64ReinterpretF64)
	set(undoes(op.I64ReinterpretF64), op.F64ReinterpretI64)
}

// undoes is the rule for the inverse of a unary operation.
func undoes(inner op.Op) rule {
	return func(_ *folder, o operation) *ir.Value {
		if o.x.Is(inner) {
			return o.x.Args[0]
		}
		return nil
	}
}

// possibleBits has the bits that may be set in an integer, judging by its own operation alone.
func possibleBits(v *ir.Value) uint64 {
	all := ir.AllOnes(v.Type)
	if v.Kind != ir.Compute && v.Kind != ir.Load {
		return all
	}
	switch v.Op {
	case op.I32Load8U, op.I32Load16U, op.I64Load8U, op.I64Load16U, op.I64Load32U:
		return 1<<(8*v.Op.Info().Width) - 1
	case op.I64ExtendI32U:
		return possibleBits(v.Args[0])
	case op.I32And, op.I64And:
		if _, k, ok := withConst(v, v.Op); ok {
			return k
		}
	case op.I32ShrU, op.I64ShrU:
		if _, k, ok := withConst(v, v.Op); ok {
			return all >> (k % ir.Bits(v.Type))
		}
	}
	if v.Op.Has(op.Compares) {
		return 1
	}
	return all
}

// reassociate turns (x op a) op b into x op (a op b).
func (c *folder) reassociate(o operation) *ir.Value {
	if x, k, ok := withConst(o.x, o.op); ok && o.byConst {
		both, _ := op.Eval(o.op, k, o.k)
		return c.emitImm(o.op, x, both)
	}
	return nil
}

func foldAdd(c *folder, o operation) *ir.Value {
	if o.by(0) {
		return o.x
	}
	for _, sides := range [...][2]*ir.Value{{o.x, o.y}, {o.y, o.x}} {
		if negated := sides[1]; negated.Is(o.ops.sub) && isConst(negated.Args[0], 0) {
			return c.emit(o.ops.sub, sides[0], negated.Args[1])
		}
	}
	// Reaching past the step of an induction variable would keep its old value alive beside the new.
	if x, _, ok := withConst(o.x, o.op); ok && x.Kind == ir.Phi && len(x.Args) == 2 &&
		slices.ContainsFunc(x.Args, func(a *ir.Value) bool { return c.resolve(a) == o.x }) {
		return nil
	}
	return c.reassociate(o)
}

func foldSub(c *folder, o operation) *ir.Value {
	switch {
	case o.x == o.y:
		return c.integer(o.t, 0)
	case o.byConst:
		return c.emitImm(o.ops.add, o.x, -o.k)
	case o.x.Is(o.ops.add) && o.x.Args[0] == o.y:
		return o.x.Args[1]
	}
	return nil
}

func foldMul(c *folder, o operation) *ir.Value {
	switch {
	case o.by(0):
		return o.y
	case o.by(ir.AllOnes(o.t)):
		return c.emit(o.ops.sub, c.integer(o.t, 0), o.x)
	case o.byConst && bits.OnesCount64(o.k) == 1:
		return c.emitImm(o.ops.shl, o.x, uint64(bits.TrailingZeros64(o.k)))
	}
	return c.reassociate(o)
}

func foldAnd(c *folder, o operation) *ir.Value {
	switch {
	case o.x == o.y || o.byConst && possibleBits(o.x)&^o.k == 0:
		return o.x
	case o.byConst && possibleBits(o.x)&o.k == 0:
		return c.integer(o.t, 0)
	}
	return c.reassociate(o)
}

func foldOr(c *folder, o operation) *ir.Value {
	switch {
	case o.x == o.y || o.by(0):
		return o.x
	case o.by(ir.AllOnes(o.t)):
		return o.y
	}
	return c.reassociate(o)
}

func foldXor(c *folder, o operation) *ir.Value {
	switch {
	case o.x == o.y:
		return c.integer(o.t, 0)
	case o.by(0):
		return o.x
	case o.by(1) && o.x.Kind == ir.Compute && o.x.Op.Has(op.Compares):
		return c.emit(op.I32Eqz, o.x)
	}
	return c.reassociate(o)
}

func foldShift(c *folder, o operation) *ir.Value {
	width := ir.Bits(o.t)
	if count, mask, ok := withConst(o.y, o.ops.and); ok && mask%width == width-1 {
		return c.emit(o.op, o.x, count)
	}
	switch {
	case !o.byConst:
		return nil
	case o.k == 0:
		return o.x
	case o.k >= width:
		return c.emitImm(o.op, o.x, o.k%width)
	}
	if x, k, ok := withConst(o.x, o.op); ok && k < width && k+o.k < width {
		return c.emitImm(o.op, x, k+o.k)
	}
	if x, k, ok := withConst(o.x, o.ops.shl); ok && k == o.k && o.op == o.ops.shrS {
		if extend, ok := signExtensions[[2]uint64{width, width - k}]; ok {
			return c.emit(extend, x)
		}
	}
	return nil
}

// signExtensions has the operations by their width and the bits that they keep.
var signExtensions = map[[2]uint64]op.Op{
	{32, 8}: op.I32Extend8S, {32, 16}: op.I32Extend16S,
	{64, 8}: op.I64Extend8S, {64, 16}: op.I64Extend16S, {64, 32}: op.I64Extend32S,
}

func isExtension(v *ir.Value) bool { return v.Is(op.I64ExtendI32U) || v.Is(op.I64ExtendI32S) }

func foldEqz(c *folder, o operation) *ir.Value {
	switch x := o.x; {
	case x.Kind != ir.Compute:
		return nil
	case isExtension(x):
		return c.emit(op.I32Eqz, x.Args[0])
	case x.Is(op.I32Eqz):
		return c.emitImm(op.I32Ne, x.Args[0], 0)
	case x.Is(op.I64Eqz):
		return c.emitImm(op.I64Ne, x.Args[0], 0)
	}
	if negated, ok := op.Negated(o.x.Op); ok {
		return c.emit(negated, o.x.Args...)
	}
	return nil
}

func foldEquality(c *folder, o operation) *ir.Value {
	equal := o.op == o.ops.eq
	switch {
	case o.x == o.y && equal:
		return c.integer(op.I32, 1)
	case o.x == o.y:
		return c.integer(op.I32, 0)
	case !o.by(0):
		return nil
	case equal:
		return c.emit(o.ops.eqz, o.x)
	case isExtension(o.x):
		return c.emitImm(op.I32Ne, o.x.Args[0], 0)
	case o.t == op.I32 && possibleBits(o.x) == 1:
		return o.x
	}
	return nil
}

// foldWrap undoes the widening that compilers with 64-bit pointers put around addresses and conditions.
func foldWrap(c *folder, o operation) *ir.Value {
	if isExtension(o.x) {
		return o.x.Args[0]
	}
	if x, k, ok := withConst(o.x, op.I64Add); ok && isExtension(x) {
		return c.emitImm(op.I32Add, x.Args[0], k)
	}
	if x, k, ok := withConst(o.x, op.I64And); ok && uint32(k) == 1<<32-1 {
		return c.emit(op.I32WrapI64, x)
	}
	return nil
}
