package asm

import "encoding/binary"

const (
	gsPrefix, address32Prefix, wordPrefix = 0x65, 0x67, 0x66
	rexPrefix, vex2Prefix, vex3Prefix     = 0x40, 0xc5, 0xc4
	moveImmediate                         = 0xb8
)

// The bits of a REX prefix.
const (
	rexB = 1 << iota
	rexX
	rexR
	rexW
)

var (
	prefixBytes = [...]byte{0, 0x66, 0xf3, 0xf2}
	escapeBytes = [...]string{"", "\x0f", "\x0f\x38", "\x0f\x3a"}
)

func fitsByte(n int32) bool { return n == int32(int8(n)) }

func (f *form) fits(in *Inst) bool {
	for i := range len(f.operands) {
		arg := &in.Args[i]
		general := arg.Kind == Register && arg.Reg < X0
		vector := arg.Kind == Register && arg.Reg.IsVector()
		var ok bool
		switch f.operands[i] {
		case 'r', 'v', 'e':
			ok = general
		case 'R', 'V', 'E', 'S':
			ok = vector
		case 'm', 'n':
			ok = general || arg.IsMemory()
		case 'M':
			ok = vector || arg.IsMemory()
		case 'a':
			ok = arg.IsMemory()
		case 'o':
			ok = general && (in.Size == Long || len(f.operands) == 1) // an immediate would have the full size
		case 'c':
			ok = general && arg.Reg == RCX
		case 'b':
			ok = arg.Kind == Immediate && fitsByte(arg.Value) && in.Size != Byte
		case 'u', 'd':
			ok = arg.Kind == Immediate
		}
		if !ok {
			return false
		}
	}
	return len(f.operands) == len(in.Args) || in.Args[len(f.operands)].Kind == Absent
}

// immediateBytes is the length of the immediate that an operand letter stands for.
func immediateBytes(letter byte, size Size) int {
	switch {
	case letter != 'd' || size == Byte:
		return 1
	case size == Word:
		return 2
	}
	return 4
}

// fields is an instruction's operands, sorted into the places where they are encoded.
type fields struct {
	opcode, rex, reg, vvvv byte
	rm                     *Operand
	immediate              int32
	immediateBytes         int
}

func (f *form) fields(in *Inst) fields {
	x := fields{opcode: byte(f.code) + byte(in.Cond), reg: f.digit}
	for i := range len(f.operands) {
		arg, letter := &in.Args[i], f.operands[i]
		number := byte(arg.Reg & 15)
		switch letter {
		case 'r', 'R':
			x.reg = number
		case 'v', 'V':
			x.vvvv = number
		case 'm', 'M', 'e', 'E', 'n', 'a':
			x.rm = arg
		case 'o':
			x.opcode += number & 7
			x.rex |= number >> 3 * rexB
		case 'S':
			x.immediate, x.immediateBytes = int32(number<<4), 1
		case 'b', 'u', 'd':
			x.immediate, x.immediateBytes = arg.Value, immediateBytes(letter, in.Size)
		}
		// Without a REX prefix, these byte registers would be AH, CH, DH and BH.
		if (in.Size == Byte || letter == 'n') && arg.Kind == Register && arg.Reg >= RSP {
			x.rex |= rexPrefix
		}
	}
	x.rex |= x.reg >> 3 * rexR
	if x.rm != nil && x.rm.Kind != Data {
		x.rex |= byte(x.rm.Reg>>3&1)*rexB | byte(x.rm.Index>>3&1)*rexX
	}
	switch in.Size {
	case Quad:
		x.rex |= rexW
	case Byte:
		x.opcode &^= 1
	}
	return x
}

func (a *Assembler) encode(in *Inst, f *form) {
	x := f.fields(in)
	b := a.bytes
	if x.rm != nil && x.rm.Kind >= Segment {
		b = append(b, gsPrefix)
		if x.rm.Kind == Segment32 {
			b = append(b, address32Prefix)
		}
	}
	if f.code&vex != 0 {
		b = appendVEX(b, f.code, in.Size, &x)
	} else {
		b = appendLegacy(b, f.code, in.Size, x.rex)
	}
	b = append(b, x.opcode)
	if x.rm != nil {
		b = appendModRM(b, x.reg&7, x.rm)
	}
	b = binary.LittleEndian.AppendUint32(b, uint32(x.immediate))
	a.bytes = b[:len(b)-4+x.immediateBytes]
	if x.rm != nil && x.rm.Kind == Data {
		a.addPatch(patch{kind: displacement, label: Label(x.rm.Value), detail: uint8(x.immediateBytes)})
	}
}

func appendLegacy(b []byte, c code, size Size, rex byte) []byte {
	if size == Word {
		b = append(b, wordPrefix)
	}
	if c.prefix() != 0 {
		b = append(b, prefixBytes[c.prefix()])
	}
	if rex != 0 {
		b = append(b, rexPrefix|rex)
	}
	if c.escape() != 0 {
		b = append(b, escapeBytes[c.escape()]...)
	}
	return b
}

func appendVEX(b []byte, c code, size Size, x *fields) []byte {
	last := ^x.vvvv&15<<3 | c.prefix()
	if size == Ymm {
		last |= 4
	}
	if x.rex&^rexR == 0 && c&x0f3a == x0f {
		return append(b, vex2Prefix, ^x.rex&rexR<<5|last)
	}
	return append(b, vex3Prefix, ^x.rex<<5|c.escape(), x.rex&rexW<<4|last)
}

// In ModRM and SIB bytes, the numbers of RSP and RBP have other meanings.
const (
	hasSIB, noIndex = byte(RSP), byte(RSP)
	noBase          = byte(RBP)
)

func appendModRM(b []byte, reg byte, rm *Operand) []byte {
	base, index := byte(rm.Reg&7), byte(rm.Index&7)
	if rm.Index == NoReg {
		index = noIndex
	}
	var mod byte
	switch {
	case rm.Kind == Register:
		return append(b, 3<<6|reg<<3|base)
	case rm.Kind == Data:
		return append(b, reg<<3|noBase, 0, 0, 0, 0)
	case rm.Reg == NoReg:
		return binary.LittleEndian.AppendUint32(append(b, reg<<3|hasSIB, rm.Scale<<6|index<<3|noBase), uint32(rm.Value))
	case !fitsByte(rm.Value):
		mod = 2
	case rm.Value != 0 || base == noBase:
		mod = 1
	}
	if rm.Index != NoReg || base == hasSIB {
		b = append(b, mod<<6|reg<<3|hasSIB, rm.Scale<<6|index<<3|base)
	} else {
		b = append(b, mod<<6|reg<<3|base)
	}
	switch mod {
	case 1:
		b = append(b, byte(rm.Value))
	case 2:
		b = binary.LittleEndian.AppendUint32(b, uint32(rm.Value))
	}
	return b
}
