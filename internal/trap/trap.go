// Package trap lists the ways in which a WebAssembly instruction can fail.
package trap

// Kind is the cause of a trap. The zero Kind means that there was none.
type Kind uint8

// The causes. Their texts are the ones that the specification's tests expect.
const (
	None Kind = iota
	Unreachable
	DivideByZero
	IntegerOverflow
	InvalidConversion
	MemoryOutOfBounds
	TableOutOfBounds
	UndefinedElement
	UninitializedElement
	IndirectCallMismatch
	StackExhausted
)

var texts = [...]string{
	None:                 "no trap",
	Unreachable:          "unreachable",
	DivideByZero:         "integer divide by zero",
	IntegerOverflow:      "integer overflow",
	InvalidConversion:    "invalid conversion to integer",
	MemoryOutOfBounds:    "out of bounds memory access",
	TableOutOfBounds:     "out of bounds table access",
	UndefinedElement:     "undefined element",
	UninitializedElement: "uninitialized element",
	IndirectCallMismatch: "indirect call type mismatch",
	StackExhausted:       "call stack exhausted",
}

func (k Kind) String() string { return texts[k] }
