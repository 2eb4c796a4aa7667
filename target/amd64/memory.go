package amd64

import (
	"math/bits"
	"unsafe"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/state"
	"github.com/rawvm/rawvm/internal/wasm"
	"github.com/rawvm/rawvm/target/amd64/asm"
)

// Code reads these slices of the instance in place, so it sees them grow.
const (
	sliceLength   = 8
	memoryLength  = int32(unsafe.Offsetof(state.Memory{}.Bytes)) + sliceLength
	tableElements = int32(unsafe.Offsetof(state.Table{}.Elements))
)

// sized is a mnemonic with its operand size.
type sized struct {
	op   asm.Op
	size asm.Size
}

var narrowLoads = [...]sized{
	op.I32Load8S:  {asm.MOVSXB, asm.Long},
	op.I32Load8U:  {asm.MOVZXB, asm.Long},
	op.I32Load16S: {asm.MOVSXW, asm.Long},
	op.I32Load16U: {asm.MOVZXW, asm.Long},
	op.I64Load8S:  {asm.MOVSXB, asm.Quad},
	op.I64Load8U:  {asm.MOVZXB, asm.Long},
	op.I64Load16S: {asm.MOVSXW, asm.Quad},
	op.I64Load16U: {asm.MOVZXW, asm.Long},
	op.I64Load32S: {asm.MOVSXD, asm.Quad},
	op.I64Load32U: {asm.MOV, asm.Long},
}

var sizeOfWidth = [...]asm.Size{1: asm.Byte, 2: asm.Word, 4: asm.Long, 8: asm.Quad}

func (c *compiler) lowerLoad(v *ir.Value) {
	from := c.address(v)
	if isWhole(v.Op, v.Type) {
		c.add(transfer(v.Type, c.def(v), from))
	} else {
		c.emit(narrowLoads[v.Op].op, narrowLoads[v.Op].size, c.def(v), from)
	}
}

func (c *compiler) lowerStore(v *ir.Value) {
	value := v.Args[1]
	if value.Is(op.I32WrapI64) && c.absorbs(value) {
		value = value.Args[0]
	}
	c.store(c.address(v), value, v.Op.Info().Width)
}

// store writes the low bytes of a value.
func (c *compiler) store(to asm.Operand, v *ir.Value, width uint8) {
	if _, ok := immediate(v); ok || classOf(v.Type) == general {
		c.emit(asm.MOV, sizeOfWidth[width], to, c.useOrImmediate(v))
	} else {
		c.add(transfer(v.Type, to, c.use(v)))
	}
}

// follow loads a pointer from the control block into the scratch register.
func (c *compiler) follow(offset int32) { c.emit(asm.MOV, asm.Quad, scratch, controlReg.At(offset)) }

func (c *compiler) lowerGlobalGet(v *ir.Value) {
	c.follow(globalsOffset)
	c.add(transfer(v.Type, c.def(v), scratchReg.At(8*int32(v.Index))))
}

func (c *compiler) lowerGlobalSet(v *ir.Value) {
	value := v.Args[0]
	width := uint8(ir.Bits(value.Type) / 8) // the rest of a slot stays zero
	c.follow(globalsOffset)
	c.store(scratchReg.At(8*int32(v.Index)), value, width)
}

func (c *compiler) lowerMemorySize(v *ir.Value) {
	c.checkMemory(v, v.Type)
	pages := c.def(v)
	c.follow(memoryOffset)
	c.emit(asm.MOV, asm.Quad, pages, scratchReg.At(memoryLength))
	c.emit(asm.SHR, asm.Quad, pages, asm.Imm(int32(bits.TrailingZeros(wasm.PageSize))))
}

func (c *compiler) lowerTableEntry(v *ir.Value) {
	index, entry := c.use(v.Args[0]), c.def(v)
	absent, done := c.newLabel(), c.newLabel()
	c.follow(8 * tableWord(v.Index))
	c.emit(asm.CMP, asm.Quad, index, scratchReg.At(tableElements+sliceLength))
	c.jumpIf(asm.AboveOrEqual, absent)
	c.emit(asm.MOV, asm.Quad, scratch, scratchReg.At(tableElements))
	c.emit(asm.MOV, asm.Quad, entry, scratchReg.At(0).Indexed(index.Reg, 3))
	c.bind(done)
	c.cold = true
	c.bind(absent)
	c.emit(asm.XOR, asm.Long, entry, entry)
	c.jump(done)
}

func (c *compiler) lowerRefBase(v *ir.Value) {
	c.emit(asm.MOV, asm.Quad, c.def(v), controlReg.At(refBaseOffset))
}
