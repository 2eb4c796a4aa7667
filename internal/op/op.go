// Package op says each thing about a value operation once: a row of the table holds its name, encoding,
// signature and effects, and one small function holds its meaning. The translator, the interpreter, the IR,
// the constant folder and the simulated tiles all share these operations.
//
// A scalar travels as a uint64. An i32, an f32 and a reference are always zero-extended.
//
// Results are the same bits everywhere. When float arithmetic gives a NaN, it is the first operand that is
// one, quieted, or else the canonical NaN with its sign set. Float addition therefore does not commute.
package op

// Op names a value operation: arithmetic, a conversion, a load or a store. The zero Op is Invalid.
type Op uint16

// Type is how a value is represented. The zero Type is None.
type Type uint8

// The representations. Ref is a reference that the collector traces; a function reference is an I64.
const (
	None Type = iota
	I32
	I64
	F32
	F64
	V128
	Ref
)

var typeNames = [...]string{None: "none", I32: "i32", I64: "i64", F32: "f32", F64: "f64", V128: "v128", Ref: "ref"}

func (t Type) String() string { return typeNames[t] }

// Slots is the number of 64-bit slots that a value of the type fills.
func (t Type) Slots() int {
	if t == V128 {
		return 2
	}
	return 1
}

// Slots is the number of 64-bit slots that consecutive values of the types fill.
func Slots(types []Type) int {
	n := 0
	for _, t := range types {
		n += t.Slots()
	}
	return n
}

// Vector is a v128, lane 0 in the lowest bits of Lo. Where an operation mixes vectors and scalars, a scalar
// travels in Lo.
type Vector struct{ Lo, Hi uint64 }

// Flags are the properties of an operation.
type Flags uint8

// The properties.
const (
	Commutes Flags = 1 << iota // swapping the two operands changes no bit of the result
	Traps                      // some operands make it trap
	Compares                   // a scalar test whose result is 0 or 1
	Loads
	Stores
	Vectors // an operand or the result is a v128
)

// Unit is the kind of hardware that an operation needs, for a vector operation that of one lane.
// A machine description gives each a latency.
type Unit uint8

// The units.
const (
	ALU Unit = iota
	Multiplier
	Memory
	FloatAdd // also min, max and rounding
	FloatMultiply
	FloatCompare
	FloatConvert
	IntDivider
	F32Divider // also square roots
	F64Divider
)

// Info is a row of the table.
type Info struct {
	Name   string // as in the text format
	Code   uint32 // the opcode byte, or prefix<<16 | opcode
	Args   []Type // a load takes an address; a store takes an address and a value
	Result Type
	Flags  Flags
	Unit   Unit
	Width  uint8 // the bytes that a load or store touches
	Lanes  uint8 // when not zero, the operation has a lane immediate below this
}

// Has reports whether the operation has any of the flags.
func (o Op) Has(f Flags) bool { return o.Info().Flags&f != 0 }

func (o Op) String() string { return o.Info().Name }
