// Package state is what an instance owns: memories, tables, globals and segments, and the rare operations on
// them that every tier leaves to Go.
package state

import (
	"slices"

	"github.com/rawvm/rawvm/internal/wasm"
)

// globalsPadding is spare capacity that lets the mesh fetch the last globals as a whole cache line.
const globalsPadding = 1 << MarkShift / 8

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
	// Served counts the requests served, for whichever tier.
	Served uint64

	importedGlobals              [][]uint64
	droppedElements, droppedData []bool
}

// Imports is the state that an instance takes from others, in the order of each index space. A global is its
// slots in its owner.
type Imports struct {
	Memories []*Memory
	Tables   []*Table
	Globals  [][]uint64
}

// New creates an instance from imports of the right types. No memory of its own may exceed maxMemory bytes.
// Its segments are not used until Initialize.
func New(m *wasm.Module, id uint32, imports Imports, maxMemory uint64) (*Instance, error) {
	in := &Instance{
		Module:          m,
		ID:              id,
		Globals:         make([]uint64, m.GlobalSlots, m.GlobalSlots+globalsPadding),
		Memories:        slices.Clone(imports.Memories),
		Tables:          slices.Clone(imports.Tables),
		importedGlobals: imports.Globals,
		droppedElements: make([]bool, len(m.Elements)),
		droppedData:     make([]bool, len(m.Data)),
	}
	for _, memory := range in.Memories {
		memory.Retain()
	}
	if err := in.allocate(maxMemory); err != nil {
		in.Close()
		return nil, err
	}
	for i, global := range m.Globals {
		switch {
		case i >= len(imports.Globals):
			value := in.evaluate(global.Init)
			copy(in.Global(uint32(i)), []uint64{value.Lo, value.Hi})
		case !global.Mutable:
			copy(in.Globals[global.Slot:], imports.Globals[i])
		}
	}
	return in, nil
}

func (in *Instance) allocate(maxMemory uint64) error {
	for _, declared := range in.Module.Tables[len(in.Tables):] {
		table, err := newTable(declared.TableType)
		if err != nil {
			return err
		}
		in.Tables = append(in.Tables, table)
	}
	for _, declared := range in.Module.Memories[len(in.Memories):] {
		memory, err := NewMemory(declared, maxMemory)
		if err != nil {
			return err
		}
		in.Memories = append(in.Memories, memory)
	}
	return nil
}

// Global is the slots of a global, in its owner if it is imported.
func (in *Instance) Global(index uint32) []uint64 {
	if int(index) < len(in.importedGlobals) {
		return in.importedGlobals[index]
	}
	global := &in.Module.Globals[index]
	return in.Globals[global.Slot:][:global.Type.Repr().Slots()]
}

// Close gives up the instance's memories.
func (in *Instance) Close() {
	for _, memory := range in.Memories {
		memory.Release()
	}
	in.Memories = nil
}
