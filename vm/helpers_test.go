package vm

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
)

// Each testdata/NAME.wasm is built with: wat2wasm --debug-names NAME.wat

// A setup is a target and a way of moving to it.
type setup struct {
	name       string
	target     Target
	threshold  uint64
	background bool
}

var setups = []setup{
	{name: "interp", target: TargetInterp},
	{name: "mesh", target: TargetMesh, threshold: 20},
	{name: "mesh-compiled", target: TargetMesh},
	{name: "host", target: TargetHost, threshold: 20},
	{name: "host-compiled", target: TargetHost},
	{name: "host-background", target: TargetHost, threshold: 20, background: true},
}

func anySetup(setup) bool { return true }

// tiered setups move from the interpreter to compiled code at fixed points.
func tiered(s setup) bool { return s.threshold > 0 && !s.background }

func onMesh(s setup) bool { return s.target == TargetMesh }

func forSetups(t *testing.T, wanted func(setup) bool, test func(*testing.T, Config)) {
	for _, s := range setups {
		if !wanted(s) {
			continue
		}
		t.Run(s.name, func(t *testing.T) {
			config := DefaultConfig()
			if s.target == TargetHost && config.Target != TargetHost {
				t.Skip("this computer cannot run the host target")
			}
			config.Target, config.CompileInForeground = s.target, !s.background
			config.JIT.CallThreshold, config.JIT.LoopThreshold, config.JIT.Verify = s.threshold, s.threshold, true
			test(t, config)
		})
	}
}

func newRuntime(t testing.TB, config Config) *Runtime {
	t.Helper()
	r, err := NewRuntime(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := r.Close(); err != nil {
			t.Error(err)
		}
	})
	return r
}

func load(t testing.TB, r *Runtime, name string) *Module {
	t.Helper()
	binary, err := os.ReadFile(filepath.Join("testdata", name+".wasm"))
	if err != nil {
		t.Fatal(err)
	}
	m, err := r.Load(binary)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func instantiate(t testing.TB, r *Runtime, name string) *Instance {
	t.Helper()
	in, err := r.Instantiate(t.Context(), load(t, r, name), InstanceConfig{})
	if err != nil {
		t.Fatal(err)
	}
	return in
}

func identity(context.Context, *Instance, []uint64) error { return nil }

// newGuest instantiates tiers.wat in a runtime of its own.
func newGuest(t testing.TB, config Config, host HostFunc) *Instance {
	t.Helper()
	r := newRuntime(t, config)
	r.DefineFunc("env", "host", []ValueType{I32}, []ValueType{I32}, host)
	in := instantiate(t, r, "tiers")
	t.Cleanup(func() {
		if bailouts := in.Stats().JIT.Bailouts; bailouts > 0 && config.JIT.MaxRegion == DefaultConfig().JIT.MaxRegion {
			t.Errorf("%d regions were not compiled", bailouts)
		}
	})
	return in
}

func expect(t testing.TB, in *Instance, want uint64, name string, args ...uint64) {
	t.Helper()
	results, err := in.ExportedFunction(name).Call(t.Context(), args...)
	if err != nil || results[0] != want {
		t.Fatalf("%s%v gives %v, %v; want %d", name, args, results, err, want)
	}
}

func expectTrap(t *testing.T, in *Instance, want TrapKind, name string, args ...uint64) *TrapError {
	t.Helper()
	_, err := in.ExportedFunction(name).Call(t.Context(), args...)
	trap, ok := errors.AsType[*TrapError](err)
	if !ok || trap.Kind != want {
		t.Fatalf("%s%v gives %v; want %v", name, args, err, want)
	}
	if len(in.activations) > 0 {
		t.Fatalf("%d activations are left", len(in.activations))
	}
	return trap
}

// callBack is a host function that gives 0 for 0, and otherwise calls bounce with one less.
func callBack(ctx context.Context, caller *Instance, slots []uint64) error {
	if slots[0] == 0 {
		return nil
	}
	slots[0]--
	return caller.ExportedFunction("bounce").CallWithStack(ctx, slots)
}
