// Package vm runs WebAssembly. A guest starts in the interpreter, and its hot code is compiled for this CPU or
// for a simulated mesh.
//
// A Runtime holds the configuration and the names that modules import. Load a Module once and instantiate it as
// often as needed. Runtimes and modules are safe for concurrent use. An Instance, together with those that it is
// linked to, serves one goroutine at a time.
//
// Values cross as slots: one uint64 each, and two for a v128, low half first. A float is its IEEE bits, and the
// upper half of an i32's or f32's slot is ignored. An externref is any 32-bit number. A funcref is one that a
// guest of the same runtime gave out. Zero is the null reference.
package vm

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/rawvm/rawvm/internal/bytecode"
	"github.com/rawvm/rawvm/internal/wasm"
	"github.com/rawvm/rawvm/loader"
)

// Runtime is a configuration, and a namespace in which instances are linked.
type Runtime struct {
	config   Config
	fallback error

	mutex     sync.RWMutex
	hostFuncs map[importName]*hostFunc
	named     map[string]*Instance
	instances registry
	closed    bool
}

type importName struct{ module, name string }

// NewRuntime gives an error only for a wrong config.
func NewRuntime(config Config) (*Runtime, error) {
	config.fillDefaults()
	if err := config.validate(); err != nil {
		return nil, err
	}
	fallback := config.fallBack()
	return &Runtime{
		config: config, fallback: fallback,
		hostFuncs: map[importName]*hostFunc{}, named: map[string]*Instance{}, instances: registry{open: map[uint32]*Instance{}},
	}, nil
}

// Fallback says why the runtime has a slower target or simulator than its config names, or is nil if it has not.
func (r *Runtime) Fallback() error { return r.fallback }

// Module is a loaded module. Any runtime can instantiate it.
type Module struct {
	program *bytecode.Program
	exports func() map[string]wasm.Export
	hash    func() string
}

// Load decodes and validates a module, which keeps binary: do not change it afterwards. An error is a
// *ModuleError.
func (r *Runtime) Load(binary []byte) (*Module, error) {
	features := wasm.Supported
	if r.config.Wasm2Only {
		features &= wasm.Wasm2
	}
	program, err := loader.Load(binary, features)
	if err != nil {
		return nil, err
	}
	return &Module{
		program: program,
		hash:    sync.OnceValue(func() string { return fmt.Sprintf("%x", sha256.Sum256(binary)) }),
		exports: sync.OnceValue(func() map[string]wasm.Export {
			exports := map[string]wasm.Export{}
			for _, export := range program.Module.Exports {
				exports[export.Name] = export
			}
			return exports
		}),
	}, nil
}

// Validate finds the rare faults in function bodies that Load leaves for a function's first call.
func (m *Module) Validate() error { return m.program.CheckAll() }

// Register lets modules import the exports of an instance of this runtime, until it is closed or another takes
// the name.
func (r *Runtime) Register(module string, instance *Instance) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.named[module] = instance
}

// Instantiate is Link and then Initialize. It does not call _start: Run does.
func (r *Runtime) Instantiate(ctx context.Context, m *Module, config InstanceConfig) (*Instance, error) {
	in, err := r.Link(m, config)
	if err != nil {
		return nil, err
	}
	if err := in.Initialize(ctx); err != nil {
		// Its functions may be in another's table by now. Then it lives as long as the runtime.
		if m.program.Module.ImportedTables == 0 {
			_ = in.Close()
		}
		return nil, err
	}
	return in, nil
}

// Close closes every instance.
func (r *Runtime) Close() (err error) {
	r.mutex.Lock()
	r.closed = true
	open := slices.Collect(maps.Values(r.instances.open))
	r.mutex.Unlock()
	for _, in := range open {
		err = errors.Join(err, in.Close())
	}
	return err
}
