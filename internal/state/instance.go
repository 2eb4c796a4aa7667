// Package state is what an instance owns: memories, tables, globals and segments, and the rare operations on
// them that every tier leaves to Go.
package state

import "github.com/rawvm/rawvm/internal/wasm"

// Instance is the state of one instantiated module.
type Instance struct {
	Module *wasm.Module
	// ID is not zero, and differs between instances that can exchange function references.
	ID uint32
	// Globals holds each global from its wasm.Global.Slot on, and never moves. The slots of an imported
	// mutable global are unused: requests reach it in its owner.
	Globals  []uint64
	Memories []*Memory
	Tables   []*Table
	// Marks says what may have changed since compiled code last ran.
	Marks Marks
}

// Table holds references, one a word. Null is zero.
type Table struct {
	Type     wasm.TableType
	Elements []uint64
}

// Memory is a linear memory. Growth may move Bytes, except where the platform reserves its address range.
type Memory struct {
	Type  wasm.Limits
	Bytes []byte
}
