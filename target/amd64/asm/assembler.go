package asm

// Jumps and padding have no size until all code is known, so they are kept beside the bytes as patches. Layout
// first gives each its greatest size. Distances can then only shrink, so a jump that reaches with one byte in
// such a layout still does in the final one. Two rounds find nearly all of them, in linear time.

import (
	"encoding/binary"
	"math"
	"slices"
)

// Assembler collects instructions and data. The zero Assembler is empty.
type Assembler struct {
	bytes   []byte
	labels  []place
	patches []patch
	// growth is, for each number of patches, the bytes that so many add.
	growth []int32
}

// place is a position in bytes, after some number of patches.
type place struct{ offset, patches int32 }

type patchKind uint8

const (
	jump         patchKind = iota
	branch                 // detail is the condition
	padding                // detail is the alignment
	displacement           // four bytes, and then detail more, end an instruction
	address                // eight bytes
)

// patch adds size bytes at an offset, or fills in bytes that end there.
type patch struct {
	offset       int32
	label        Label
	kind         patchKind
	size, detail uint8
}

const (
	shortJumpSize, longJumpSize, longBranchSize  = 2, 5, 6
	shortJump, longJump, shortBranch, longBranch = 0xeb, 0xe9, 0x70, 0x80
)

// Reset empties the assembler and keeps its memory.
func (a *Assembler) Reset() {
	*a = Assembler{a.bytes[:0], a.labels[:0], a.patches[:0], a.growth[:0]}
}

// NewLabels returns the first of n consecutive labels.
func (a *Assembler) NewLabels(n int) Label {
	a.labels = append(a.labels, make([]place, n)...)
	return Label(len(a.labels) - n)
}

// Bind puts a label at the end of the code so far.
func (a *Assembler) Bind(l Label) { a.labels[l] = place{int32(len(a.bytes)), int32(len(a.patches))} }

// Here returns a new label at the end of the code so far.
func (a *Assembler) Here() Label {
	l := a.NewLabels(1)
	a.Bind(l)
	return l
}

func (a *Assembler) addPatch(p patch) {
	p.offset = int32(len(a.bytes))
	a.patches = append(a.patches, p)
}

// Add appends an instruction. It panics if the instruction has no encoding.
func (a *Assembler) Add(in *Inst) {
	label := Label(in.Args[0].Value)
	switch {
	case in.Op == LABEL:
		a.Bind(label)
	case in.Op == J:
		a.addPatch(patch{kind: branch, label: label, size: longBranchSize, detail: uint8(in.Cond)})
	case in.Op == JMP && in.Args[0].Kind == Target:
		a.addPatch(patch{kind: jump, label: label, size: longJumpSize})
	default:
		forms := table[in.Op].forms
		for i := range forms {
			if forms[i].fits(in) {
				a.encode(in, &forms[i])
				return
			}
		}
		panic("asm: cannot encode " + in.String())
	}
}

// Emit is Add for an instruction without a condition.
func (a *Assembler) Emit(op Op, size Size, args ...Operand) {
	in := Make(op, size, args...)
	a.Add(&in)
}

// Load appends the shortest move of a constant into a general register. It may change the flags.
func (a *Assembler) Load(r Reg, n uint64) {
	switch {
	case n == 0:
		a.Emit(XOR, Long, r.Operand(), r.Operand())
	case n <= math.MaxUint32:
		a.Emit(MOV, Long, r.Operand(), Imm(int32(n)))
	case n == uint64(int32(n)):
		a.Emit(MOV, Quad, r.Operand(), Imm(int32(n)))
	default:
		a.bytes = append(a.bytes, rexPrefix|rexW|byte(r>>3), moveImmediate+byte(r&7))
		a.Uint64(n)
	}
}

// Align pads with no-ops to a multiple of n bytes, which is a power of two no greater than 128.
func (a *Assembler) Align(n uint8) { a.addPatch(patch{kind: padding, size: n - 1, detail: n}) }

// Uint64 appends eight bytes of data.
func (a *Assembler) Uint64(n uint64) { a.bytes = binary.LittleEndian.AppendUint64(a.bytes, n) }

// Address appends the absolute address of a label.
func (a *Assembler) Address(l Label) {
	a.Uint64(0)
	a.addPatch(patch{kind: address, label: l})
}

// Layout fixes where everything goes, and returns the size of the code.
func (a *Assembler) Layout() int {
	a.growth = slices.Grow(a.growth[:0], len(a.patches)+1)[:len(a.patches)+1]
	a.growth[0] = 0
	for range 2 {
		for i, p := range a.patches {
			a.growth[i+1] = a.growth[i] + int32(p.size)
		}
		for i := range a.patches {
			p := &a.patches[i]
			if p.kind <= branch && fitsByte(a.Offset(p.label)-p.offset-a.growth[i+1]) {
				p.size = shortJumpSize
			}
		}
	}
	for i := range a.patches {
		p := &a.patches[i]
		if p.kind == padding {
			p.size = uint8(-(p.offset + a.growth[i])) & (p.detail - 1)
		}
		a.growth[i+1] = a.growth[i] + int32(p.size)
	}
	return len(a.bytes) + int(a.growth[len(a.patches)])
}

// Offset is where Layout put a label.
func (a *Assembler) Offset(l Label) int32 { return a.labels[l].offset + a.growth[a.labels[l].patches] }

// nops holds the recommended no-op of each length.
var nops = [...]string{
	1: "\x90", 2: "\x66\x90", 3: "\x0f\x1f\x00", 4: "\x0f\x1f\x40\x00", 5: "\x0f\x1f\x44\x00\x00",
	6: "\x66\x0f\x1f\x44\x00\x00", 7: "\x0f\x1f\x80\x00\x00\x00\x00", 8: "\x0f\x1f\x84\x00\x00\x00\x00\x00",
	9: "\x66\x0f\x1f\x84\x00\x00\x00\x00\x00", 10: "\x66\x66\x0f\x1f\x84\x00\x00\x00\x00\x00",
}

// Write fills code, whose size Layout gave, for running at the address base.
func (a *Assembler) Write(code []byte, base uintptr) {
	le := binary.LittleEndian
	out, done := code[:0], int32(0)
	for _, p := range a.patches {
		out, done = append(out, a.bytes[done:p.offset]...), p.offset
		if p.kind == padding {
			for n := int(p.size); n > 0; n -= len(nops) - 1 {
				out = append(out, nops[min(n, len(nops)-1)]...)
			}
			continue
		}
		distance := uint32(a.Offset(p.label)) - uint32(len(out)) - uint32(p.size)
		switch {
		case p.kind == displacement:
			le.PutUint32(out[len(out)-int(p.detail)-4:], distance)
		case p.kind == address:
			le.PutUint64(out[len(out)-8:], uint64(base)+uint64(a.Offset(p.label)))
		case p.kind == jump && p.size == shortJumpSize:
			out = append(out, shortJump, byte(distance))
		case p.kind == jump:
			out = le.AppendUint32(append(out, longJump), distance)
		case p.size == shortJumpSize:
			out = append(out, shortBranch+p.detail, byte(distance))
		default:
			out = le.AppendUint32(append(out, 0x0f, longBranch+p.detail), distance)
		}
	}
	copy(code[len(out):], a.bytes[done:])
}
