// Package wasm describes a decoded module. Its types have the shape of Wasm 3.0.
package wasm

import "github.com/rawvm/rawvm/internal/op"

// ValKind tells the number types, the vector type and references apart.
type ValKind uint8

// The kinds of value. KindI8 and KindI16 appear only as fields.
const (
	KindI32 ValKind = iota + 1
	KindI64
	KindF32
	KindF64
	KindV128
	KindRef
	KindI8
	KindI16
)

// HeapType is what a reference points to: an index into the module's types, or one of the negative
// abstract types, whose values are their signed encodings.
type HeapType int32

// The abstract heap types.
const (
	HeapNoExn HeapType = -0x0c - iota
	HeapNoFunc
	HeapNoExtern
	HeapNone
	HeapFunc
	HeapExtern
	HeapAny
	HeapEq
	HeapI31
	HeapStruct
	HeapArray
	HeapExn
)

// ValType is the type of a value. Nullable and Heap apply to references.
type ValType struct {
	Kind     ValKind
	Nullable bool
	Heap     HeapType
}

// The value types of Wasm 2.0.
var (
	I32       = ValType{Kind: KindI32}
	I64       = ValType{Kind: KindI64}
	F32       = ValType{Kind: KindF32}
	F64       = ValType{Kind: KindF64}
	V128      = ValType{Kind: KindV128}
	FuncRef   = ValType{Kind: KindRef, Nullable: true, Heap: HeapFunc}
	ExternRef = ValType{Kind: KindRef, Nullable: true, Heap: HeapExtern}
)

// Repr is how values of the type are represented.
func (t ValType) Repr() op.Type {
	switch t.Kind {
	case KindI64:
		return op.I64
	case KindF32:
		return op.F32
	case KindF64:
		return op.F64
	case KindV128:
		return op.V128
	case KindRef:
		if t.Heap == HeapFunc || t.Heap == HeapNoFunc {
			return op.I64
		}
		return op.Ref
	default:
		return op.I32
	}
}

// Reprs is the representation of each type.
func Reprs(types []ValType) []op.Type {
	reprs := make([]op.Type, len(types))
	for i, t := range types {
		reprs[i] = t.Repr()
	}
	return reprs
}

// FuncType is a function's signature.
type FuncType struct{ Params, Results []ValType }

// Field is a field of a struct, or the element of an array.
type Field struct {
	Type    ValType
	Mutable bool
}

// Form tells function, struct and array types apart.
type Form uint8

// The forms.
const (
	FormFunc Form = iota
	FormStruct
	FormArray
)

// Type is an entry of the type section.
type Type struct {
	Form   Form
	Func   FuncType
	Fields []Field
	Supers []uint32
	Final  bool
	// Group is the index of the first type in this one's recursive group.
	Group uint32
	// Canonical is the lowest index of a type in the module that equals this one.
	Canonical uint32
}

// Limits bound a memory in pages, or a table in elements.
type Limits struct {
	Min, Max uint64
	HasMax   bool
	Is64     bool
}

// TableType is the type of a table.
type TableType struct {
	Elem ValType
	Limits
}

// GlobalType is the type of a global.
type GlobalType struct {
	Type    ValType
	Mutable bool
}
