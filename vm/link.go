package vm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rawvm/rawvm/internal/state"
	"github.com/rawvm/rawvm/internal/wasi"
	"github.com/rawvm/rawvm/internal/wasm"
)

type (
	// InstanceConfig is all that a guest sees through WASI: Args, Env, Stdin, Stdout, Stderr, Dirs, and whether
	// its clocks and randomness are Deterministic. The zero value gives it real ones, and nothing else.
	InstanceConfig = wasi.Config
	// Dir is the directory Host, which the guest sees as Guest and cannot leave. It may be ReadOnly.
	Dir = wasi.Dir
)

// Link creates an instance and runs none of its code. It looks for each import among the host functions, then
// in the registered instances, then in WASI preview 1. An import that it cannot satisfy is a *LinkError.
func (r *Runtime) Link(m *Module, config InstanceConfig) (*Instance, error) {
	in := &Instance{runtime: r, module: m, created: time.Now()}
	in.users.Store(1)
	if err := r.link(in, config); err != nil {
		if in.state != nil {
			err = errors.Join(err, in.release())
		}
		return nil, err
	}
	return in, nil
}

// link holds the lock throughout, so that no exporter is closed, and the runtime never sees half an instance.
func (r *Runtime) link(in *Instance, config InstanceConfig) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.closed {
		return ErrClosed
	}
	m := in.module.program.Module
	var shared state.Imports
	for _, want := range m.Imports {
		if err := r.satisfy(in, want, &shared); err != nil {
			return err
		}
	}
	id, err := r.instances.newID()
	if err != nil {
		return err
	}
	if in.state, err = state.New(m, id, shared, r.config.MaxMemory); err == nil {
		err = in.startSystem(config)
	}
	if err == nil {
		err = in.startTiers()
	}
	if err != nil {
		r.instances.free = append(r.instances.free, id)
		return err
	}
	r.instances.open[id] = in
	return nil
}

// extern is something that can be imported. Only the fields of its kind are set.
type extern struct {
	kind       wasm.ExternKind
	function   *hostFunc
	table      *state.Table
	memory     *state.Memory
	global     []uint64
	globalType wasm.GlobalType
}

func (r *Runtime) satisfy(in *Instance, want wasm.Import, shared *state.Imports) error {
	m := in.module.program.Module
	have, found := r.find(in, want)
	if !found || !have.typeNow().fits(declaredType(m, want)) {
		err := &LinkError{Module: want.Module, Name: want.Name, Want: declaredType(m, want).String()}
		if found {
			err.Have = have.typeNow().String()
		}
		return err
	}
	switch want.Kind {
	case wasm.ExternFunc:
		in.imports = append(in.imports, imported{hostFunc: have.function})
	case wasm.ExternTable:
		shared.Tables = append(shared.Tables, have.table)
	case wasm.ExternMemory:
		shared.Memories = append(shared.Memories, have.memory)
	case wasm.ExternGlobal:
		shared.Globals = append(shared.Globals, have.global)
	}
	return nil
}

func (r *Runtime) find(importer *Instance, want wasm.Import) (extern, bool) {
	if f := r.hostFuncs[importName{want.Module, want.Name}]; f != nil {
		return extern{function: f}, true
	}
	if exporter := r.named[want.Module]; exporter != nil && r.instances.open[exporter.state.ID] == exporter {
		importer.known.Store(true)
		exporter.known.Store(true)
		return exporter.extern(want.Name)
	}
	if want.Module == wasi.ModuleName {
		if f, ok := wasi.Lookup(want.Name); ok {
			return extern{function: systemFunc(f)}, true
		}
	}
	return extern{}, false
}

func (in *Instance) extern(name string) (extern, bool) {
	export, ok := in.module.exports()[name]
	if !ok {
		return extern{}, false
	}
	e, index := extern{kind: export.Kind}, export.Index
	switch export.Kind {
	case wasm.ExternFunc:
		e.function = newHostFunc(in.state.Module.Signature(index), func(ctx context.Context, caller *Instance, slots []uint64) error {
			return in.call(ctx, index, slots, caller.current.nesting)
		})
	case wasm.ExternTable:
		e.table = in.state.Tables[index]
	case wasm.ExternMemory:
		e.memory = in.state.Memories[index]
	case wasm.ExternGlobal:
		e.global, e.globalType = in.state.Global(index), in.state.Module.Globals[index].GlobalType
	}
	return e, true
}

// externType is the type of an import or an export. Only the fields of its kind are set.
type externType struct {
	kind      wasm.ExternKind
	signature wasm.FuncType
	// value is a global's type, or that of a table's elements.
	value  wasm.GlobalType
	limits wasm.Limits
}

func declaredType(m *wasm.Module, want wasm.Import) externType {
	t := externType{kind: want.Kind}
	switch want.Kind {
	case wasm.ExternFunc:
		t.signature = *m.Signature(want.Index)
	case wasm.ExternTable:
		t.value.Type, t.limits = m.Tables[want.Index].Elem, m.Tables[want.Index].Limits
	case wasm.ExternMemory:
		t.limits = m.Memories[want.Index]
	case wasm.ExternGlobal:
		t.value = m.Globals[want.Index].GlobalType
	}
	return t
}

// typeNow has the present size of a table or memory as its minimum.
func (e extern) typeNow() externType {
	t := externType{kind: e.kind, value: e.globalType}
	switch e.kind {
	case wasm.ExternFunc:
		t.signature = *e.function.signature
	case wasm.ExternTable:
		t.value.Type, t.limits = e.table.Type.Elem, e.table.Type.Limits
		t.limits.Min = uint64(len(e.table.Elements))
	case wasm.ExternMemory:
		t.limits = e.memory.Type
		t.limits.Min = e.memory.Pages()
	}
	return t
}

func (t externType) fits(want externType) bool {
	have, bounds := t.limits, want.limits
	return t.kind == want.kind && sameSignature(&t.signature, &want.signature) && t.value == want.value &&
		have.Is64 == bounds.Is64 && have.Min >= bounds.Min && (!bounds.HasMax || have.HasMax && have.Max <= bounds.Max)
}

func sameSignature(a, b *wasm.FuncType) bool {
	return slices.Equal(a.Params, b.Params) && slices.Equal(a.Results, b.Results)
}

func (t externType) String() string {
	switch t.kind {
	case wasm.ExternFunc:
		return fmt.Sprintf("function %v", t.signature)
	case wasm.ExternTable:
		return fmt.Sprintf("table of %v %v", t.limits, t.value)
	case wasm.ExternMemory:
		return fmt.Sprintf("memory of %v pages", t.limits)
	}
	return fmt.Sprintf("%v %v", t.kind, t.value)
}
