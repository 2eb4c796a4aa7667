package wasm

import "strings"

// The proposals beyond Wasm 2.0. Each is known by name, so that a module that needs one is told so.
const (
	GC Features = 1 << iota
	TypedReferences
	Exceptions
	LegacyExceptions
	TailCalls
	MultiMemory
	Memory64
	ExtendedConst
	RelaxedSIMD
	Threads
	CustomPageSizes
	WideArithmetic
)

const (
	// Wasm2 is exactly Wasm 2.0, SIMD included.
	Wasm2 Features = 0
	// Supported is all that rawvm runs.
	Supported = Wasm2
)

var featureNames = []struct {
	feature Features
	name    string
}{
	{GC, "garbage collection (Wasm GC)"},
	{TypedReferences, "typed function references"},
	{Exceptions, "exceptions"},
	{LegacyExceptions, "legacy exceptions"},
	{TailCalls, "tail calls"},
	{MultiMemory, "multiple memories"},
	{Memory64, "64-bit memories and tables (memory64)"},
	{ExtendedConst, "extended constant expressions"},
	{RelaxedSIMD, "relaxed SIMD"},
	{Threads, "threads"},
	{CustomPageSizes, "custom page sizes"},
	{WideArithmetic, "wide arithmetic"},
}

// Has reports whether the set holds all of want.
func (f Features) Has(want Features) bool { return f&want == want }

func (f Features) String() string {
	if f == Wasm2 {
		return "Wasm 2.0"
	}
	var names []string
	for _, row := range featureNames {
		if f.Has(row.feature) {
			names = append(names, row.name)
		}
	}
	return strings.Join(names, ", ")
}

// OpcodeFeature is the proposal that an opcode (a byte, or prefix<<16 | opcode) comes from. It is Wasm2 for
// an opcode of Wasm 2.0, and for one that no proposal defines.
func OpcodeFeature(code uint32) Features {
	switch {
	case code == 0x08, code == 0x0a, code == 0x1f:
		return Exceptions
	case code == 0x06, code == 0x07, code == 0x09, code == 0x18, code == 0x19:
		return LegacyExceptions
	case code == 0x12, code == 0x13:
		return TailCalls
	case code == 0x14, code == 0x15, code >= 0xd4 && code <= 0xd6:
		return TypedReferences
	case code == 0xd3, code == 0xfb, code>>16 == 0xfb:
		return GC
	case code == 0xfe, code>>16 == 0xfe:
		return Threads
	case code >= 0xfc0013 && code <= 0xfc0016:
		return WideArithmetic
	case code >= 0xfd0100 && code <= 0xfd0113:
		return RelaxedSIMD
	}
	return Wasm2
}
