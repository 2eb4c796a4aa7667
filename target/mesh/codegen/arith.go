package codegen

import (
	"math/bits"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/target/mesh"
)

func withImm(o op.Op, imm int32) mesh.Instr {
	return mesh.Instr{Kind: mesh.Compute, Op: o, UseImm: true, Imm: imm}
}

// immediate gives a constant as an instruction's immediate, if it fits.
func immediate(v *ir.Value) (int32, bool) {
	fits := v.Type == op.I32 || v.Type == op.F32 || v.Type == op.I64 && int64(v.Imm) == int64(int32(v.Imm))
	return int32(v.Imm), v.Kind == ir.Const && fits
}

func (l *lowerer) compute(v *ir.Value) {
	if isAlias(v) {
		return
	}
	if f := l.asField(v); f.steps > 1 || v.Op == op.I32WrapI64 && f.steps == 1 {
		template := mesh.Instr{Kind: mesh.Field, Imm: mesh.FieldImm(f.pos, f.length, f.shift)}
		l.emit(instr{Instr: template, dst: l.name(v), src: sources{l.name(f.source)}})
		return
	}
	in := l.operation(v, l.name(v))
	in.src[guardSource] = l.when
	l.emit(in)
}

// operation is the instruction that computes v into dst.
func (l *lowerer) operation(v *ir.Value, dst vreg) instr {
	in := instr{Instr: mesh.Instr{Kind: mesh.Compute, Op: v.Op, Imm: int32(v.Imm)}, dst: dst}
	if v.MayTrap() {
		in.effect = ordered
	}
	args := v.Args
	if len(args) == 2 && !v.Op.Has(op.Vectors) {
		if imm, ok := immediate(args[1]); ok {
			in.Instr, args = withImm(v.Op, imm), args[:1]
		}
	}
	for i, arg := range args {
		in.src[i] = l.name(arg)
	}
	return in
}

// A field is length bits of source from pos on, shifted left. It stands for steps shifts and masks.
type field struct {
	source                    *ir.Value
	pos, length, shift, steps int
}

// maxFieldSteps bounds the search through chains of shifts and masks.
const maxFieldSteps = 4

// asField reads v as one bit-field instruction, absorbing operands that nothing else uses.
func (l *lowerer) asField(v *ir.Value) field { return l.fieldWithin(v, maxFieldSteps) }

func (l *lowerer) fieldWithin(v *ir.Value, steps int) field {
	whole := field{source: v, length: int(ir.Bits(v.Type))}
	absorbed := steps < maxFieldSteps
	if steps == 0 || v.Kind != ir.Compute || absorbed && (l.uses[v.ID] > 1 || v.Block != l.value.Block) {
		return whole
	}
	low, high, by := 0, whole.length, 0
	var operand uint64
	if v.Op != op.I32WrapI64 {
		if len(v.Args) != 2 || v.Args[1].Kind != ir.Const {
			return whole
		}
		operand = v.Args[1].Imm
	}
	switch v.Op {
	case op.I32WrapI64:
	case op.I32Shl, op.I64Shl:
		by = int(operand % uint64(whole.length))
	case op.I32ShrU, op.I64ShrU:
		by = -int(operand % uint64(whole.length))
	case op.I32And, op.I64And:
		low, high = bits.TrailingZeros64(operand), bits.Len64(operand)
		if bits.OnesCount64(operand) != high-low {
			return whole
		}
	default:
		return whole
	}
	f := l.fieldWithin(v.Args[0], steps-1)
	from, to := max(f.shift+by, low), min(f.shift+by+f.length, high)
	if to <= from {
		return whole
	}
	return field{f.source, f.pos + from - (f.shift + by), to - from, from, f.steps + 1}
}
