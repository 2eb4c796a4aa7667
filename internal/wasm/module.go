package wasm

import "github.com/rawvm/rawvm/internal/op"

// PageSize is the number of bytes in a page of linear memory.
const PageSize = 1 << 16

// Module is a decoded module. It never changes once loaded. Each index space lists its imports first.
type Module struct {
	Binary   []byte
	Features Features

	Types    []Type
	Imports  []Import
	Funcs    []Func
	Tables   []Table
	Memories []Limits
	Globals  []Global
	Exports  []Export
	Elements []Element
	Data     []Data

	Start        uint32
	HasStart     bool
	HasDataCount bool

	ImportedFuncs, ImportedTables, ImportedMemories, ImportedGlobals uint32
	// GlobalSlots is the number of 64-bit slots that all globals fill.
	GlobalSlots uint32
}

// Signature is the type of a function.
func (m *Module) Signature(fn uint32) *FuncType { return &m.Types[m.Funcs[fn].Type].Func }

// Features is the set of proposals that a module may use.
type Features uint32

// ExternKind tells the index spaces apart.
type ExternKind uint8

// The index spaces, numbered as they are encoded.
const (
	ExternFunc ExternKind = iota
	ExternTable
	ExternMemory
	ExternGlobal
	ExternTag
)

// Import names the entry Index of an index space.
type Import struct {
	Module, Name string
	Kind         ExternKind
	Index        uint32
}

// Export names the entry Index of an index space.
type Export struct {
	Name  string
	Kind  ExternKind
	Index uint32
}

// Func is a function. Its body, from the declaration of locals on, is Binary[Start:End]; an import has none.
type Func struct {
	Type       uint32
	Start, End uint32
	// Declared says that ref.func may name it inside a body.
	Declared bool
	// Name comes from the name section, or else from an import or export of the function. It may be empty.
	Name string
}

// Table is a table.
type Table struct{ TableType }

// Global is a global. An instance keeps its value from slot Slot on.
type Global struct {
	GlobalType
	Init ConstExpr
	Slot uint32
}

// SegmentMode says when a segment is used.
type SegmentMode uint8

// The modes.
const (
	Active SegmentMode = iota
	Passive
	Declarative
)

// Element is an element segment.
type Element struct {
	Mode   SegmentMode
	Type   ValType
	Table  uint32
	Offset ConstExpr
	Items  []ConstExpr
}

// Data is a data segment.
type Data struct {
	Mode   SegmentMode
	Memory uint32
	Offset ConstExpr
	Bytes  []byte
}

// ConstExpr is a validated constant expression in postfix order.
type ConstExpr []ConstStep

// ConstKind tells the steps of a constant expression apart.
type ConstKind uint8

// The steps.
const (
	ConstValue  ConstKind = iota // pushes Value; a null reference is zero
	ConstGlobal                  // pushes global Index
	ConstFunc                    // pushes a reference to function Index
)

// ConstStep is one instruction of a constant expression.
type ConstStep struct {
	Kind  ConstKind
	Index uint32
	Value op.Vector
}
