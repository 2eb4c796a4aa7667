package mesh

import "github.com/rawvm/rawvm/internal/op"

// File is a set of register files, among which the port counts as one.
type File uint8

// The files.
const (
	IntFile File = 1 << iota
	VectorFile
	PredicateFile
	PortFile

	word = IntFile | PortFile
)

// File is the file of a register, or zero for NoReg.
func (r Reg) File() File {
	switch {
	case r == NoReg || r > Net:
		return 0
	case r < V0:
		return IntFile
	case r < P0:
		return VectorFile
	case r < Net:
		return PredicateFile
	}
	return PortFile
}

// shape is what stands between two commas of an instruction, and which fields of Instr it fills.
type shape uint8

const (
	shapeDst      shape = iota // Dst
	shapeDstPair               // Dst, or Dst:Dst2
	shapeA                     // A
	shapeB                     // B
	shapeC                     // C
	shapeBOrImm                // B, or Imm with UseImm
	shapeAddress               // [A+Imm]
	shapeSigned                // Imm
	shapeUnsigned              // Imm, as 32 bits
	shapeTarget                // Imm, a tile code address
	shapeRoutine               // Imm, a switch code address
	shapeBits                  // some bits of Imm
)

// operand is one place in the syntax of an instruction.
type operand struct {
	shape shape
	files File // where a register may come from
	// For shapeBits: its name, its place in Imm, and its range.
	name         string
	shift, width int
	low, high    int32
}

// MaxTag is the largest tag of a transfer.
const MaxTag = 31

func bitsAt(name string, shift, width int, low, high int32) operand {
	return operand{shape: shapeBits, name: name, shift: shift, width: width, low: low, high: high}
}

func (o operand) extract(imm int32) int32 { return int32(uint32(imm) >> o.shift & (1<<o.width - 1)) }

func reg(s shape, files File) operand { return operand{shape: s, files: files} }

var (
	dstWord  = reg(shapeDst, word)
	dstInt   = reg(shapeDst, IntFile)
	dstTruth = reg(shapeDstPair, word|PredicateFile)
	aWord    = reg(shapeA, word)
	bWord    = reg(shapeB, word)
	cWord    = reg(shapeC, word)
	address  = reg(shapeAddress, word)
	signed   = operand{shape: shapeSigned}
	unsigned = operand{shape: shapeUnsigned}
	target   = operand{shape: shapeTarget}

	fieldPos    = bitsAt("position", 0, 8, 0, 63)
	fieldLength = bitsAt("length", 8, 8, 1, 64)
	fieldShift  = bitsAt("shift", 16, 16, 0, 63)
	tag         = bitsAt("tag", 0, 32, 0, MaxTag)
	maskedTag   = bitsAt("tag", 0, 8, 0, MaxTag)
	maskedBytes = bitsAt("length", 8, 24, 0, 1<<20)
	words       = bitsAt("word count", 0, 32, 1, MaxMessageWords)
)

// forms has the name and operands of each kind. Those of Compute, Load and Store come from their Op.
var forms = [...]struct {
	name     string
	operands []operand
}{
	Nop:       {"nop", nil},
	Compute:   {},
	Move:      {"move", []operand{reg(shapeDst, word|VectorFile|PredicateFile), reg(shapeA, word|VectorFile|PredicateFile)}},
	Const:     {"const", []operand{dstWord, signed}},
	Const32:   {"const32", []operand{dstWord, unsigned}},
	ConstHigh: {"consthi", []operand{dstWord, aWord, unsigned}},
	Field:     {"field", []operand{dstWord, aWord, fieldPos, fieldLength, fieldShift}},
	Test:      {"test", []operand{dstTruth, aWord, reg(shapeBOrImm, word)}},
	Select:    {"select", []operand{reg(shapeDst, word|VectorFile), reg(shapeA, word|VectorFile), reg(shapeB, word|VectorFile), cWord}},
	Load:      {},
	Store:     {},
	Jump:      {"jump", []operand{target}},
	Call:      {"call", []operand{dstInt, target}},
	JumpReg:   {"jumpr", []operand{aWord, signed}},
	CallReg:   {"callr", []operand{dstInt, aWord, signed}},
	Check:     {"check", []operand{reg(shapeA, IntFile|VectorFile), target}},
	Get:       {"get", []operand{aWord, bWord, cWord, tag}},
	Put:       {"put", []operand{aWord, bWord, cWord, tag}},
	PutMasked: {"putm", []operand{aWord, bWord, cWord, maskedTag, maskedBytes}},
	Wait:      {"wait", []operand{tag}},
	Send:      {"send", []operand{reg(shapeA, IntFile), reg(shapeB, IntFile), words}},
	Receive:   {"recv", []operand{dstInt, reg(shapeA, IntFile), words}},
	Sleep:     {"sleep", []operand{dstInt, reg(shapeA, IntFile), words}},
	Route:     {"route", []operand{{shape: shapeRoutine}}},
	Halt:      {"halt", []operand{signed}},
}

// opForms has the kind and operands of each operation.
var opForms = func() (all [op.Count]struct {
	kind     Kind
	operands []operand
}) {
	for o := op.Invalid + 1; o < op.Count; o++ {
		all[o].kind, all[o].operands = formOf(o)
	}
	return all
}()

func formOf(o op.Op) (Kind, []operand) {
	info := o.Info()
	holding := func(s shape, t op.Type) operand {
		if t == op.V128 {
			return reg(s, VectorFile)
		}
		return reg(s, word)
	}
	switch {
	case o.Has(op.Loads):
		return Load, []operand{holding(shapeDst, info.Result), address}
	case o.Has(op.Stores):
		return Store, []operand{address, holding(shapeB, info.Args[1])}
	}
	operands := []operand{holding(shapeDst, info.Result)}
	if o.Has(op.Compares) {
		operands[0] = dstTruth
	}
	for i, t := range info.Args {
		s := [...]shape{shapeA, shapeB, shapeC}[i]
		if s == shapeB && t != op.F64 && !o.Has(op.Vectors) {
			s = shapeBOrImm
		}
		operands = append(operands, holding(s, t))
	}
	if info.Lanes != 0 {
		operands = append(operands, bitsAt("lane", 0, 32, 0, int32(info.Lanes)-1))
	}
	return Compute, operands
}

// HasOp reports whether instructions of the kind carry an Op.
func (k Kind) HasOp() bool { return k == Compute || k == Load || k == Store }

// IsMessage reports whether instructions of the kind move Imm registers over the dynamic network.
func (k Kind) IsMessage() bool { return k == Send || k == Receive || k == Sleep }

func (in Instr) operands() []operand {
	if in.Kind.HasOp() {
		return opForms[in.Op].operands
	}
	return forms[in.Kind].operands
}

// register is the field that holds the operand's register, or nil if it has none.
func (in *Instr) register(s shape) *Reg {
	switch s {
	case shapeDst, shapeDstPair:
		return &in.Dst
	case shapeA, shapeAddress:
		return &in.A
	case shapeB, shapeBOrImm:
		return &in.B
	case shapeC:
		return &in.C
	}
	return nil
}

// IsVector reports whether the instruction works on a vector register. A Check only looks at its deferred trap.
func (in Instr) IsVector() bool {
	return in.Kind != Check && (in.Dst.File()|in.A.File()|in.B.File())&VectorFile != 0
}

// FieldParts undoes FieldImm.
func (in Instr) FieldParts() (pos, length, shift int) {
	return int(fieldPos.extract(in.Imm)), int(fieldLength.extract(in.Imm)), int(fieldShift.extract(in.Imm))
}

// MaskedImm is the immediate of a PutMasked instruction.
func MaskedImm(tag, length int) int32 { return int32(tag | length<<maskedBytes.shift) }

// Tag is the tag of a Get, Put, PutMasked or Wait.
func (in Instr) Tag() int { return int(maskedTag.extract(in.Imm)) }

// MaskedLength is the number of bytes that a PutMasked spans.
func (in Instr) MaskedLength() int { return int(maskedBytes.extract(in.Imm)) }
