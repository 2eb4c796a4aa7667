package amd64

// A call destroys every register. Arguments, and likewise results, take the registers of their class in order;
// those that find none lie above the return address, in words that the caller's frame keeps for the purpose.
//
//	arguments and results beyond the registers    the caller's
//	return address
//	spill slots                                   the frame
//	arguments and results of its own calls        <- RSP
//
// To stop, code calls the exit routine, which saves every register below the return address. A record is those
// words and all that lies above them, so one offset says where a value is, in a register or on the stack.

import (
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/regalloc"
	"github.com/rawvm/rawvm/target/amd64/asm"
)

// The registers with a job. As a base, R12 and R13 cost a byte more than the others, so they are the reserved ones.
const (
	controlReg       = asm.R13
	scratchReg       = asm.R12
	vectorScratchReg = asm.X15
	// calleeReg carries the function of an indexed call, and the address of a tail jump.
	calleeReg = asm.RBP
)

// GeneralArgs and VectorArgs are how many integers, and how many floats and vectors, travel in registers.
const GeneralArgs, VectorArgs = 12, 15

const (
	general regalloc.Class = iota
	vector
)

var argumentRegs = [GeneralArgs]asm.Reg{
	asm.RAX, asm.RCX, asm.RDX, asm.RBX, asm.RSI, asm.RDI, asm.R8, asm.R9, asm.R10, asm.R11, asm.R14, asm.R15,
}

var registers = func() regalloc.Machine {
	files := []regalloc.RegFile{general: {Scratch: regalloc.Reg(scratchReg)}, vector: {Scratch: regalloc.Reg(vectorScratchReg)}}
	for _, r := range append(argumentRegs[:], calleeReg) {
		files[general].Regs = append(files[general].Regs, regalloc.Reg(r))
	}
	for r := asm.X0; r < vectorScratchReg; r++ {
		files[vector].Regs = append(files[vector].Regs, regalloc.Reg(r))
	}
	return regalloc.Machine{Classes: files}
}()

func classOf(t op.Type) regalloc.Class {
	if t == op.F32 || t == op.F64 || t == op.V128 {
		return vector
	}
	return general
}

// convention places the arguments, or the results, of one call.
type convention struct{ general, vector, words int32 }

// next gives the register for a value, or else NoReg and its word among those on the stack.
func (c *convention) next(t op.Type) (r asm.Reg, word int32) {
	switch class := classOf(t); {
	case class == general && c.general < GeneralArgs:
		c.general++
		return argumentRegs[c.general-1], 0
	case class == vector && c.vector < VectorArgs:
		c.vector++
		return asm.X0 + asm.Reg(c.vector-1), 0
	}
	word = c.words
	c.words += int32(t.Slots())
	return asm.NoReg, word
}

func stackWords(types []op.Type) int32 {
	var c convention
	for _, t := range types {
		c.next(t)
	}
	return c.words
}

// The words of a record.
const (
	returnWord = 16 + 2*16
	aboveWord  = returnWord + 1
)

// savedWord is where a record has a register.
func savedWord(r asm.Reg) int32 {
	if r.IsVector() {
		return 16 + 2*int32(r-asm.X0)
	}
	return int32(r)
}

// nextWords is next for a record whose stack words are above.
func (c *convention) nextWords(t op.Type, record, above []uint64) []uint64 {
	r, word := c.next(t)
	if r == asm.NoReg {
		return above[word:]
	}
	return record[savedWord(r):]
}

// appendSlots appends the value that starts words. The bits beyond its type may be anything.
func appendSlots(slots []uint64, t op.Type, words []uint64) []uint64 {
	switch t {
	case op.V128:
		return append(slots, words[0], words[1])
	case op.I64, op.F64:
		return append(slots, words[0])
	}
	return append(slots, uint64(uint32(words[0])))
}

// readValues appends the arguments or results in a record.
func readValues(slots []uint64, types []op.Type, record []uint64) []uint64 {
	var c convention
	for _, t := range types {
		slots = appendSlots(slots, t, c.nextWords(t, record, record[aboveWord:]))
	}
	return slots
}

// writeValues puts arguments or results in a record whose stack words are above.
func writeValues(slots []uint64, types []op.Type, record, above []uint64) {
	var c convention
	for _, t := range types {
		appendSlots(c.nextWords(t, record, above)[:0], t, slots)
		slots = slots[t.Slots():]
	}
}
