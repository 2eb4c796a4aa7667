package vm

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rawvm/rawvm/internal/state"
	"github.com/rawvm/rawvm/internal/wasm"
)

func (in *Instance) export(name string, kind wasm.ExternKind) (index uint32, ok bool) {
	export, ok := in.module.exports()[name]
	return export.Index, ok && export.Kind == kind
}

// FunctionNames lists the functions that the module exports.
func (m *Module) FunctionNames() (names []string) {
	for _, export := range m.program.Module.Exports {
		if export.Kind == wasm.ExternFunc {
			names = append(names, export.Name)
		}
	}
	return names
}

// Function is an exported function.
type Function struct {
	instance  *Instance
	name      string
	index     uint32
	signature *wasm.FuncType
	// params and results count slots.
	params, results int
}

// ExportedFunction is nil if there is no function of that name.
func (in *Instance) ExportedFunction(name string) *Function {
	index, ok := in.export(name, wasm.ExternFunc)
	if !ok {
		return nil
	}
	t := in.state.Module.Signature(index)
	return &Function{in, wasm.Escape(name), index, t, countSlots(t.Params), countSlots(t.Results)}
}

// ParamTypes lists the types that the function takes.
func (f *Function) ParamTypes() []ValueType { return slices.Clone(f.signature.Params) }

// ResultTypes lists the types that the function gives.
func (f *Function) ResultTypes() []ValueType { return slices.Clone(f.signature.Results) }

// Call runs the function, and stops it if ctx ends. What stops the guest is a *TrapError, an *ExitError, a
// *CycleLimitError, a *ModuleError, the cause of ctx, ErrClosed, or a host function's error or *PanicError.
func (f *Function) Call(ctx context.Context, args ...uint64) ([]uint64, error) {
	if len(args) != f.params {
		return nil, fmt.Errorf("%s has the type %v, but was given %d arguments", f.name, f.signature, len(args))
	}
	slots := make([]uint64, max(f.params, f.results))
	copy(slots, args)
	if err := f.CallWithStack(ctx, slots); err != nil {
		return nil, err
	}
	return slots[:f.results], nil
}

// CallWithStack is Call without allocation. The arguments are in slots, and the results replace them.
func (f *Function) CallWithStack(ctx context.Context, slots []uint64) error {
	in := f.instance
	if need := max(f.params, f.results); len(slots) < need {
		return fmt.Errorf("%s needs %d slots, but was given %d", f.name, need, len(slots))
	}
	if !in.initialized {
		return errors.New("the instance is not initialized")
	}
	if err := in.runtime.admit(f.signature.Params, slots); err != nil {
		return err
	}
	return in.call(ctx, f.index, slots, 0)
}

// Memory is a linear memory.
type Memory struct{ memory *state.Memory }

// Memory is the instance's first memory, exported or not. It is nil if there is none.
func (in *Instance) Memory() *Memory { return in.memory(0) }

// ExportedMemory is nil if there is no memory of that name.
func (in *Instance) ExportedMemory(name string) *Memory {
	if index, ok := in.export(name, wasm.ExternMemory); ok {
		return in.memory(index)
	}
	return nil
}

func (in *Instance) memory(index uint32) *Memory {
	if int(index) >= len(in.state.Memories) {
		return nil
	}
	return &Memory{in.state.Memories[index]}
}

// Size is the size in bytes.
func (m *Memory) Size() uint64 { return uint64(len(m.memory.Bytes)) }

// Grow adds pages of 64 KiB, if the limits allow, and gives the number of pages before.
func (m *Memory) Grow(pages uint64) (before uint64, ok bool) { return m.memory.Grow(pages) }

// Read gives n bytes from offset, unless they are out of range. They are the memory itself, not a copy. They
// may go stale when it grows, and touching them after the instance's Close crashes the process.
func (m *Memory) Read(offset, n uint64) ([]byte, bool) {
	if size := m.Size(); offset > size || n > size-offset {
		return nil, false
	}
	return m.memory.Bytes[offset : offset+n : offset+n], true
}

// Write copies bytes to offset, unless that is out of range.
func (m *Memory) Write(offset uint64, bytes []byte) bool {
	to, ok := m.Read(offset, uint64(len(bytes)))
	copy(to, bytes)
	return ok
}

// Global is an exported global.
type Global struct {
	runtime  *Runtime
	declared wasm.GlobalType
	slots    []uint64
}

// ExportedGlobal is nil if there is no global of that name.
func (in *Instance) ExportedGlobal(name string) *Global {
	index, ok := in.export(name, wasm.ExternGlobal)
	if !ok {
		return nil
	}
	return &Global{in.runtime, in.state.Module.Globals[index].GlobalType, in.state.Global(index)}
}

// Type is the type of the value.
func (g *Global) Type() ValueType { return g.declared.Type }

// Get gives the value, or the low half of a v128.
func (g *Global) Get() uint64 { return g.slots[0] }

// Slots gives the whole value.
func (g *Global) Slots() []uint64 { return slices.Clone(g.slots) }

// Set changes a mutable global.
func (g *Global) Set(slots ...uint64) error {
	if !g.declared.Mutable || len(slots) != len(g.slots) {
		return fmt.Errorf("cannot set a global of type %v to %#x", g.declared, slots)
	}
	slots = slices.Clone(slots)
	err := g.runtime.admit([]ValueType{g.Type()}, slots)
	if err == nil {
		copy(g.slots, slots)
	}
	return err
}
