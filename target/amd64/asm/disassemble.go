package asm

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// Disassemble lists code that an Assembler wrote, without its padding. Labels become offsets in the code.
func Disassemble(code []byte) string {
	var w strings.Builder
	for d := (decoder{code: code}); d.at < len(code); {
		start := d.at
		if n := slices.IndexFunc(nops[1:], func(nop string) bool { return bytes.HasPrefix(code[start:], []byte(nop)) }); n >= 0 {
			d.at += n + 1
			continue
		}
		fmt.Fprintf(&w, "%6x  %s\n", start, d.instruction())
	}
	return w.String()
}

type decoder struct {
	code []byte
	at   int
	// The rest describes the instruction so far.
	memory    Kind
	size      Size
	opcode    code
	rex, vvvv byte
}

// signed reads a number of n bytes.
func (d *decoder) signed(n int) int64 {
	var x int64
	for _, b := range slices.Backward(d.code[d.at : d.at+n]) {
		x = x<<8 | int64(b)
	}
	d.at += n
	return x << (64 - 8*n) >> (64 - 8*n)
}

func (d *decoder) next() byte { return byte(d.signed(1)) }

func (d *decoder) skip(prefix byte) bool {
	found := d.code[d.at] == prefix
	if found {
		d.at++
	}
	return found
}

func (d *decoder) instruction() string {
	*d = decoder{code: d.code, at: d.at, memory: Memory}
	d.readOpcode()
	switch cond := Cond(d.opcode & 15); {
	case d.opcode == shortJump:
		return d.jump(JMP, 0, 1)
	case d.opcode == longJump:
		return d.jump(JMP, 0, 4)
	case d.opcode&^15 == shortBranch:
		return d.jump(J, cond, 1)
	case d.opcode&^15 == x0f|longBranch:
		return d.jump(J, cond, 4)
	case d.opcode&^7 == moveImmediate && d.size == Quad:
		return fmt.Sprintf("mov.q %v, %#x", d.extended(byte(d.opcode), rexB), uint64(d.signed(8)))
	}
	if in, ok := d.match(); ok {
		return in.String()
	}
	d.opcode, d.size = d.opcode|1, Byte
	in, _ := d.match()
	return in.String()
}

func (d *decoder) jump(op Op, cond Cond, bytes int) string {
	distance := d.signed(bytes)
	return Make(op, Long, Label(int64(d.at)+distance).Target()).If(cond).String()
}

func (d *decoder) readOpcode() {
	if d.skip(gsPrefix) {
		d.memory = Segment
	}
	if d.skip(address32Prefix) {
		d.memory = Segment32
	}
	switch {
	case d.skip(vex2Prefix):
		d.opcode, d.rex = x0f, ^d.code[d.at]>>5&rexR
		d.readLastOfVEX()
	case d.skip(vex3Prefix):
		first := d.next()
		d.opcode, d.rex = code(first&3)<<escapeShift, ^first>>5|d.code[d.at]>>4&rexW
		d.readLastOfVEX()
	default:
		if d.skip(wordPrefix) {
			d.size = Word
		}
		if d.skip(prefixBytes[pf3.prefix()]) {
			d.opcode = pf3
		}
		if d.code[d.at]&^15 == rexPrefix {
			d.rex = d.next()
		}
		if d.skip(0x0f) {
			d.opcode |= x0f
		}
	}
	if d.rex&rexW != 0 {
		d.size = Quad
	}
	d.opcode |= code(d.next())
}

func (d *decoder) readLastOfVEX() {
	last := d.next()
	d.opcode, d.vvvv = d.opcode|vex|code(last&3)<<prefixShift, ^last>>3&15
	if last&4 != 0 {
		d.size = Ymm
	}
}

func (d *decoder) match() (Inst, bool) {
	for i, row := range table {
		for _, f := range row.forms {
			var variable code
			if Op(i).conditional() {
				variable = 15
			} else if strings.Contains(f.operands, "o") {
				variable = 7
			}
			hasDigit := strings.ContainsAny(f.operands, "mneE") && !strings.ContainsAny(f.operands, "rR")
			if d.opcode&^variable == f.code && (!hasDigit || d.code[d.at]>>3&7 == f.digit) {
				return Inst{Op: Op(i), Size: d.size, Cond: Cond(d.opcode & 15), Args: d.operands(f.operands)}, true
			}
		}
	}
	return Inst{}, false
}

func (d *decoder) extended(number, rexBit byte) Reg {
	if d.rex&rexBit != 0 {
		return Reg(number&7 + 8)
	}
	return Reg(number & 7)
}

func (d *decoder) operands(letters string) (args [4]Operand) {
	var reg Reg
	var rm Operand
	if strings.ContainsAny(letters, "mMneEa") {
		reg = d.extended(d.code[d.at]>>3, rexR)
		rm = d.readModRM()
	}
	for i, letter := range []byte(letters) {
		switch letter {
		case 'r', 'R':
			args[i] = reg.Operand()
		case 'v', 'V':
			args[i] = Reg(d.vvvv).Operand()
		case 'o':
			args[i] = d.extended(byte(d.opcode), rexB).Operand()
		case 'c':
			args[i] = RCX.Operand()
		case 'S':
			args[i] = Reg(d.next() >> 4).Operand()
		case 'u':
			args[i] = Imm(int32(d.next()))
		case 'b', 'd':
			args[i] = Imm(int32(d.signed(immediateBytes(letter, d.size))))
		default:
			args[i] = rm
		}
		if letter <= 'Z' && args[i].Kind == Register {
			args[i].Reg += X0
		}
	}
	for i := range args {
		if args[i].Kind == Data {
			args[i].Value += int32(d.at)
		}
	}
	return args
}

func (d *decoder) readModRM() Operand {
	base := d.next()
	mod := base >> 6
	switch {
	case mod == 3:
		return d.extended(base, rexB).Operand()
	case mod == 0 && base&7 == noBase:
		return Label(d.signed(4)).Data()
	}
	o := Operand{Kind: d.memory, Index: NoReg}
	if base&7 == hasSIB {
		base = d.next()
		if index := d.extended(base>>3, rexX); index != RSP {
			o = o.Indexed(index, base>>6)
		}
	}
	o.Reg = d.extended(base, rexB)
	switch {
	case mod == 0 && base&7 == noBase:
		o.Reg, o.Value = NoReg, int32(d.signed(4))
	case mod == 1:
		o.Value = int32(d.signed(1))
	case mod == 2:
		o.Value = int32(d.signed(4))
	}
	return o
}
