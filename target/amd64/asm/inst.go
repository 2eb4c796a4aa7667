// Package asm encodes the x86-64 instructions that the host back end uses, up to AVX2 and BMI2.
//
// A row of the table holds every encoding of one mnemonic. The encoder, the parser and the disassembler all
// read those rows. In text, the destination comes first and the operand size is a suffix: "add.q rax, [rbx+8]".
// Registers go by their 64-bit or 128-bit names, whatever the size.
package asm

import (
	"fmt"
	"strings"
)

// Reg is a register. Numbers from FirstVirtual on are the caller's, to be replaced before encoding.
type Reg uint8

// The registers. The vector register n is X0 + n.
const (
	RAX Reg = iota
	RCX
	RDX
	RBX
	RSP
	RBP
	RSI
	RDI
	R8
	R9
	R10
	R11
	R12
	R13
	R14
	R15
	X0
	X15          = X0 + 15
	NoReg        = X15 + 1
	FirstVirtual = NoReg + 1
)

var regNames = [...]string{
	"rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",
	"x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15",
}

func (r Reg) String() string {
	if r >= NoReg {
		return fmt.Sprint("virtual", int(r-NoReg))
	}
	return regNames[r]
}

// IsVector reports whether r is one of the vector registers.
func (r Reg) IsVector() bool { return r >= X0 && r <= X15 }

// Cond is a condition on the flags.
type Cond uint8

// The conditions, numbered as they are encoded.
const (
	Overflow Cond = iota
	NoOverflow
	Below
	AboveOrEqual
	Equal
	NotEqual
	BelowOrEqual
	Above
	Sign
	NoSign
	Parity
	NoParity
	Less
	GreaterOrEqual
	LessOrEqual
	Greater
)

var condNames = [...]string{"o", "no", "b", "ae", "e", "ne", "be", "a", "s", "ns", "p", "np", "l", "ge", "le", "g"}

// Not is the opposite condition.
func (c Cond) Not() Cond { return c ^ 1 }

// Size is the operand size of an instruction.
type Size uint8

// The sizes.
const (
	Long Size = iota // 32 bits, or what a vector instruction has by nature
	Quad
	Byte
	Word
	Ymm // 256 bits
)

var sizeSuffixes = [...]string{Long: "", Quad: ".q", Byte: ".b", Word: ".w", Ymm: ".y"}

// Label is a place in the code of an Assembler.
type Label int32

// Kind tells operands apart.
type Kind uint8

// The kinds of operand. An address is Reg + Index<<Scale + Value.
const (
	Absent    Kind = iota
	Register       // Reg
	Immediate      // Value
	Target         // the label Value, to jump to
	Data           // memory at the label Value
	Memory         // memory at the address
	Segment        // memory at the base of GS plus the address
	Segment32      // memory at the base of GS plus the low 32 bits of the address
)

// Operand is an operand of an instruction.
type Operand struct {
	Kind       Kind
	Reg, Index Reg
	Scale      uint8
	Value      int32
}

// Operand is the register as an operand.
func (r Reg) Operand() Operand { return Operand{Kind: Register, Reg: r, Index: NoReg} }

// At is the memory at an offset from the register.
func (r Reg) At(offset int32) Operand {
	return Operand{Kind: Memory, Reg: r, Index: NoReg, Value: offset}
}

// Indexed is the memory operand o with index<<scale added to its address.
func (o Operand) Indexed(index Reg, scale uint8) Operand {
	o.Index, o.Scale = index, scale
	return o
}

// Imm is an immediate operand.
func Imm(n int32) Operand { return Operand{Kind: Immediate, Value: n} }

// Target is the label as the operand of a jump.
func (l Label) Target() Operand { return Operand{Kind: Target, Value: int32(l)} }

// Data is the memory at the label.
func (l Label) Data() Operand { return Operand{Kind: Data, Value: int32(l)} }

// IsMemory reports whether the operand is in memory.
func (o Operand) IsMemory() bool { return o.Kind >= Data }

var addressPrefixes = [...]string{Memory: "[", Segment: "gs:[", Segment32: "gs32:["}

func (o Operand) String() string {
	switch o.Kind {
	case Register:
		return o.Reg.String()
	case Immediate:
		return fmt.Sprint(o.Value)
	case Target:
		return fmt.Sprintf("@%x", o.Value)
	case Data:
		return fmt.Sprintf("[@%x]", o.Value)
	}
	var terms []string
	if o.Reg != NoReg {
		terms = append(terms, o.Reg.String())
	}
	if o.Index != NoReg {
		terms = append(terms, fmt.Sprintf("%v*%d", o.Index, 1<<o.Scale))
	}
	if o.Value != 0 || terms == nil {
		terms = append(terms, fmt.Sprint(o.Value))
	}
	return addressPrefixes[o.Kind] + strings.ReplaceAll(strings.Join(terms, "+"), "+-", "-") + "]"
}

// Inst is an instruction. Cond belongs to J, SET and CMOV.
type Inst struct {
	Op   Op
	Size Size
	Cond Cond
	Args [4]Operand
}

// Make is an instruction without a condition.
func Make(op Op, size Size, args ...Operand) Inst {
	in := Inst{Op: op, Size: size}
	copy(in.Args[:], args)
	return in
}

// If is the instruction with a condition.
func (in Inst) If(c Cond) Inst {
	in.Cond = c
	return in
}

func (in Inst) String() string {
	text := table[in.Op].name
	if in.Op.conditional() {
		text += condNames[in.Cond]
	}
	text += sizeSuffixes[in.Size]
	separator := " "
	for _, arg := range in.Args {
		if arg.Kind != Absent {
			text += separator + arg.String()
			separator = ", "
		}
	}
	return text
}
