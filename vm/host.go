package vm

import (
	"context"
	"fmt"
	"slices"

	"github.com/tetratelabs/wazero"

	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/state"
	"github.com/rawvm/rawvm/internal/wasi"
	"github.com/rawvm/rawvm/internal/wasm"
)

// ValueType is the type of a parameter, a result or a global.
type ValueType = wasm.ValType

// The value types.
var (
	I32       = wasm.I32
	I64       = wasm.I64
	F32       = wasm.F32
	F64       = wasm.F64
	V128      = wasm.V128
	FuncRef   = wasm.FuncRef
	ExternRef = wasm.ExternRef
)

// HostFunc is a Go function that guests can import. It finds its arguments in slots, and leaves its results
// there. It may call the instance and grow its memory. An error or a panic ends the guest's call.
type HostFunc func(ctx context.Context, caller *Instance, slots []uint64) error

// hostFunc is anything that an instance calls outside itself: a Go function, WASI, or another instance.
type hostFunc struct {
	signature *wasm.FuncType
	call      HostFunc
	// results is the number of slots that it gives.
	results int
	// needsSystem says that it is one of wazero's.
	needsSystem bool
}

func newHostFunc(signature *wasm.FuncType, call HostFunc) *hostFunc {
	return &hostFunc{signature: signature, call: call, results: countSlots(signature.Results)}
}

// imported is a hostFunc as one instance uses it.
type imported struct {
	*hostFunc
	calls uint64
}

// DefineFunc lets modules import a Go function.
func (r *Runtime) DefineFunc(module, name string, params, results []ValueType, f HostFunc) {
	signature := &wasm.FuncType{Params: slices.Clone(params), Results: slices.Clone(results)}
	r.define(module, name, newHostFunc(signature, func(ctx context.Context, caller *Instance, slots []uint64) (err error) {
		defer func() {
			if value := recover(); value != nil {
				err = wasi.Panicked(module+"."+name, value)
			}
		}()
		if err := f(ctx, caller, slots); err != nil {
			return err
		}
		return r.admit(signature.Results, slots)
	}))
}

// DefineWazeroModule lets modules import the functions of a module from wazero's HostModuleBuilder.
func (r *Runtime) DefineWazeroModule(module string, host wazero.CompiledModule) error {
	for name, definition := range host.ExportedFunctions() {
		f, err := wasi.Adapt(definition)
		if err != nil {
			return err
		}
		r.define(module, name, systemFunc(f))
	}
	return nil
}

func (r *Runtime) define(module, name string, f *hostFunc) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.hostFuncs[importName{module, name}] = f
}

func systemFunc(f *wasi.Func) *hostFunc {
	h := newHostFunc(&f.Type, func(ctx context.Context, caller *Instance, slots []uint64) error {
		return caller.system.Call(ctx, f, slots)
	})
	h.needsSystem = true
	return h
}

// startSystem sets up WASI, if the instance has a use for it.
func (in *Instance) startSystem(config InstanceConfig) (err error) {
	if len(config.Dirs) == 0 && !slices.ContainsFunc(in.imports, func(f imported) bool { return f.needsSystem }) {
		return nil
	}
	var memory *state.Memory
	if len(in.state.Memories) > 0 {
		memory = in.state.Memories[0]
	}
	if in.system, err = wasi.New(config, memory); err != nil {
		return err
	}
	in.system.Exports = func(name string) (wasi.Export, bool) {
		if f := in.ExportedFunction(name); f != nil {
			return wasi.Export{Type: f.signature, Call: f.CallWithStack}, true
		}
		return wasi.Export{}, false
	}
	return nil
}

// admit makes values from the host safe for guest code, which trusts every bit of a slot.
func (r *Runtime) admit(types []ValueType, slots []uint64) error {
	for _, t := range types {
		switch repr := t.Repr(); {
		case repr == op.I32 || repr == op.F32 || repr == op.Ref:
			slots[0] = uint64(uint32(slots[0]))
		case t.Kind == wasm.KindRef && slots[0] != 0:
			if owner, _ := r.resolve(slots[0]); owner == nil {
				return fmt.Errorf("the funcref %#x names no function of an open instance", slots[0])
			}
		}
		slots = slots[t.Repr().Slots():]
	}
	return nil
}

func countSlots(types []ValueType) (n int) {
	for _, t := range types {
		n += t.Repr().Slots()
	}
	return n
}
