package amd64

import (
	"slices"
	"testing"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/state"
	"github.com/rawvm/rawvm/internal/trap"
	"github.com/rawvm/rawvm/internal/wasm"
	"github.com/rawvm/rawvm/target"
)

const rigPages, rigStack = 64, 1 << 20

// A rig is an engine for an instance with two functions and a memory.
type rig struct {
	testing.TB
	*Engine
	memory *state.Memory
}

func needHost(t testing.TB) {
	if err := Available(); err != nil {
		t.Skip(err)
	}
}

func newRig(t testing.TB) *rig {
	needHost(t)
	module := &wasm.Module{Funcs: make([]wasm.Func, 2), Memories: []wasm.Limits{{Min: rigPages}}}
	instance, err := state.New(module, 1, state.Imports{}, state.MaxMemoryBytes)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(instance.Close)
	e, err := New(instance, Options{MaxStack: rigStack})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(e.Close)
	return &rig{t, e, instance.Memories[0]}
}

func parse(t testing.TB, text string) *ir.Func {
	t.Helper()
	f, err := ir.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func (r *rig) compileText(text string) target.Code { return r.compileFunc(parse(r, text)) }

func (r *rig) compileFunc(f *ir.Func) target.Code {
	if err := f.Verify(); err != nil {
		r.Fatal(err)
	}
	code, err := r.Compile(f, target.Options{Check: true})
	if err != nil {
		r.Fatalf("%v\n%v", err, f)
	}
	return code
}

func (r *rig) want(exit *target.Exit, kind target.ExitKind, values ...uint64) {
	r.Helper()
	if exit.Kind != kind || !slices.Equal(exit.Values, values) {
		r.Fatalf("exit %+v, want kind %d with %v", exit, kind, values)
	}
}

// outcome ends an activation that has returned or trapped.
func (r *rig) outcome(exit *target.Exit) trap.Kind {
	r.Helper()
	if exit.Kind == target.Trap {
		r.Unwind()
	} else if exit.Kind != target.Return {
		r.Fatalf("exit %+v, want a return or a trap", exit)
	}
	return exit.Trap
}
