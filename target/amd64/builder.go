package amd64

import (
	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/trap"
	"github.com/rawvm/rawvm/regalloc"
	"github.com/rawvm/rawvm/target/amd64/asm"
)

// builder holds what lowering has written.
type builder struct {
	asm      asm.Assembler
	instrs   []instr
	operands []regalloc.Operand
	groups   []group
	// open is the group being written, and cold says that its next instructions go out of line.
	open group
	cold bool

	// origins has the value of each virtual register, or nil for a temporary.
	origins []*ir.Value
	sites   []site
	// accessed is the load or store whose address was last made.
	accessed *ir.Value

	pooled map[op.Vector]asm.Label
	pool   []op.Vector
}

type instr struct {
	asm.Inst
	cold bool
	// site is one more than its index in builder.sites, if the instruction is one.
	site int32
}

type group struct {
	firstInstr, endInstr     int32
	firstOperand, endOperand int32
	call                     bool
}

// frameTop is a register that stands for RSP plus the size of the frame: the place of the return address.
const frameTop asm.Reg = 255

var (
	scratch       = scratchReg.Operand()
	vectorScratch = vectorScratchReg.Operand()
	rsp           = asm.RSP.Operand()
)

func (b *builder) reset() {
	b.asm.Reset()
	clear(b.origins)
	clear(b.sites)
	for _, k := range b.pool {
		delete(b.pooled, k)
	}
	*b = builder{
		asm: b.asm, instrs: b.instrs[:0], operands: b.operands[:0], groups: b.groups[:0],
		origins: b.origins[:0], sites: b.sites[:0], pooled: b.pooled, pool: b.pool[:0],
	}
}

// endGroup closes the open group.
func (b *builder) endGroup() {
	b.open.endInstr, b.open.endOperand = int32(len(b.instrs)), int32(len(b.operands))
	b.groups = append(b.groups, b.open)
	b.open, b.cold = group{firstInstr: b.open.endInstr, firstOperand: b.open.endOperand}, false
}

func (b *builder) add(in asm.Inst) {
	b.instrs = append(b.instrs, instr{Inst: in, cold: b.cold})
	if in.Args[0].Kind >= asm.Segment || in.Args[1].Kind >= asm.Segment || in.Args[2].Kind >= asm.Segment {
		b.mark(site{trap: trap.MemoryOutOfBounds, pos: b.accessed.Pos})
	}
}

func (b *builder) emit(o asm.Op, size asm.Size, args ...asm.Operand) {
	b.add(asm.Make(o, size, args...))
}

// mark makes the last instruction a site.
func (b *builder) mark(s site) {
	b.sites = append(b.sites, s)
	b.instrs[len(b.instrs)-1].site = int32(len(b.sites))
}

func (b *builder) newLabel() asm.Label { return b.asm.NewLabels(1) }
func (b *builder) bind(l asm.Label)    { b.emit(asm.LABEL, asm.Long, l.Target()) }
func (b *builder) jump(l asm.Label)    { b.emit(asm.JMP, asm.Long, l.Target()) }

func (b *builder) jumpIf(cond asm.Cond, l asm.Label) {
	b.add(asm.Make(asm.J, asm.Long, l.Target()).If(cond))
}

// stop calls the exit routine.
func (b *builder) stop(s site) {
	b.emit(asm.CALL, asm.Long, controlReg.At(exitOffset))
	b.mark(s)
}

// stub returns a label out of line that stops for good.
func (b *builder) stub(s site) asm.Label {
	l := b.newLabel()
	b.cold = true
	b.bind(l)
	b.stop(s)
	b.cold = false
	return l
}

func (c *compiler) trapStub(cause trap.Kind) asm.Label {
	return c.stub(site{trap: cause, pos: c.at.Pos})
}

// pooledConstant is 16 bytes of memory after the code.
func (b *builder) pooledConstant(k op.Vector) asm.Operand {
	l, ok := b.pooled[k]
	if !ok {
		l = b.newLabel()
		b.pooled[k], b.pool = l, append(b.pool, k)
	}
	return l.Data()
}

func bitsOf(constant *ir.Value) op.Vector { return op.Vector{Lo: constant.Imm, Hi: constant.ImmHigh} }

// vreg is the virtual register of a value, which asking for it causes to be lowered.
func (c *compiler) vreg(v *ir.Value) regalloc.VReg {
	if v.Is(op.I64ExtendI32U) { // an i32 is always zero-extended
		v = v.Args[0]
	}
	facts := &c.facts[v.ID]
	if !facts.needed {
		facts.needed, facts.vreg = true, c.newVReg(v.Type, v)
	}
	return facts.vreg
}

func (c *compiler) newVReg(t op.Type, origin *ir.Value) regalloc.VReg {
	c.origins = append(c.origins, origin)
	return c.input.NewVReg(regalloc.VRegInfo{Class: classOf(t), Words: uint8(t.Slots()), Constant: origin != nil && origin.Kind == ir.Const})
}

// operand adds an operand to the open group, and returns the virtual register that stands for it there.
func (b *builder) operand(o regalloc.Operand) asm.Operand {
	b.operands = append(b.operands, o)
	return (asm.FirstVirtual + asm.Reg(len(b.operands)-1-int(b.open.firstOperand))).Operand()
}

func (b *builder) fixed(o regalloc.Operand, r asm.Reg) asm.Operand {
	b.operand(o.In(regalloc.Reg(r)))
	return r.Operand()
}

func (c *compiler) use(v *ir.Value) asm.Operand      { return c.operand(c.vreg(v).Use()) }
func (c *compiler) def(v *ir.Value) asm.Operand      { return c.operand(c.vreg(v).Def()) }
func (c *compiler) earlyDef(v *ir.Value) asm.Operand { return c.operand(c.vreg(v).EarlyDef()) }

// temporary is a register that no other operand has.
func (c *compiler) temporary(t op.Type) asm.Operand { return c.operand(c.newVReg(t, nil).EarlyDef()) }

// overwrite is a register that holds from at first, and v in the end.
func (c *compiler) overwrite(v, from *ir.Value) asm.Operand {
	return c.operand(c.vreg(v).Def().Reusing(int(c.use(from).Reg - asm.FirstVirtual)))
}

// source is a value as an operand that may be in memory: a load that it folds, a constant or a spill slot.
func (c *compiler) source(v *ir.Value) asm.Operand {
	switch {
	case c.canFold(v):
		c.facts[v.ID].folded = true
		return c.address(v)
	case v.Kind == ir.Const:
		return c.pooledConstant(bitsOf(v))
	}
	return c.operand(c.vreg(v).Use().RegOrSlot())
}

// sourceOrImmediate is source for an instruction that also takes an immediate.
func (c *compiler) sourceOrImmediate(v *ir.Value) asm.Operand {
	if n, ok := immediate(v); ok {
		return asm.Imm(n)
	}
	return c.source(v)
}

func (c *compiler) useOrImmediate(v *ir.Value) asm.Operand {
	if n, ok := immediate(v); ok {
		return asm.Imm(n)
	}
	return c.use(v)
}

// immediate gives the 32 bits that stand for a scalar constant in an instruction of its size, if there are any.
func immediate(v *ir.Value) (int32, bool) {
	return int32(v.Imm), v.Kind == ir.Const && v.Type != op.V128 && (sizeOf(v.Type) == asm.Long || v.Imm == uint64(int32(v.Imm)))
}

func sizeOf(t op.Type) asm.Size {
	if ir.Bits(t) == 64 {
		return asm.Quad
	}
	return asm.Long
}

// transfer is the instruction that moves a whole value to or from memory.
func transfer(t op.Type, to, from asm.Operand) asm.Inst {
	switch t {
	case op.F32:
		return asm.Make(asm.VMOVSS, asm.Long, to, from)
	case op.F64:
		return asm.Make(asm.VMOVSD, asm.Long, to, from)
	case op.V128:
		return asm.Make(asm.VMOVUPS, asm.Long, to, from)
	}
	return asm.Make(asm.MOV, sizeOf(t), to, from)
}
