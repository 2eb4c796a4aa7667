package vm

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/pprof/profile"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
)

func TestACommandIsInitializedAndRun(t *testing.T) {
	forSetups(t, anySetup, func(t *testing.T, config Config) {
		r := newRuntime(t, config)
		var out bytes.Buffer
		in, err := r.Instantiate(t.Context(), load(t, r, "command"), InstanceConfig{Stdout: &out})
		if err != nil {
			t.Fatal(err)
		}
		err = in.Run(t.Context())
		if exit, ok := errors.AsType[*ExitError](err); !ok || exit.Code != 3 || out.String() != "hi\n" {
			t.Errorf("it prints %q and gives %v", &out, err)
		}
	})
}

func TestValuesFromTheHostAreZeroExtended(t *testing.T) {
	forSetups(t, anySetup, func(t *testing.T, config Config) {
		results, err := newGuest(t, config, identity).ExportedFunction("widen").Call(t.Context(), 1<<40|1, 1<<40|2)
		if !slices.Equal(results, []uint64{1, 2}) {
			t.Errorf("widen gives %#x, %v", results, err)
		}
	})
}

func TestMistakesGetOneClearLine(t *testing.T) {
	configured := func(c Config) error { _, err := NewRuntime(c); return err }
	linked := func(r *Runtime, name string) error {
		_, err := r.Link(load(t, r, name), InstanceConfig{})
		return err
	}
	mistyped, closed := newRuntime(t, Config{}), newRuntime(t, Config{})
	mistyped.DefineFunc("env", "host", []ValueType{I64}, nil, identity)
	in := newGuest(t, Config{}, identity)
	_, miscalled := in.ExportedFunction("sum").Call(t.Context())
	for want, err := range map[string]error{
		`unknown target "gpu": the targets are mesh, host and interp`:         configured(Config{Target: "gpu"}),
		`unknown simulator "quick": the simulators are fast and reference`:    configured(Config{Sim: "quick"}),
		"a limit on cycles needs the mesh target, since no other counts them": configured(Config{MaxCycles: 1}),
		"unknown import env.host: the module wants a function (i32) -> (i32)": linked(newRuntime(t, Config{}), "tiers"),
		"the module needs a memory of 64 KiB, but the limit is 1.0 KiB":       linked(newRuntime(t, Config{MaxMemory: 1024}), "command"),
		"sum has the type (i32) -> (i64), but was given 0 arguments":          miscalled,
		"the module exports no function _start":                               in.Run(t.Context()),
		"the instance is already initialized":                                 in.Initialize(t.Context()),
		"the instance or its runtime is closed":                               errors.Join(closed.Close(), linked(closed, "table")),
		"cannot set a global of type (mut i32) to [0x1 0x2]":                  in.ExportedGlobal("calls").Set(1, 2),
		"the funcref 0x7 names no function of an open instance":               in.runtime.admit([]ValueType{FuncRef}, []uint64{7}),

		"incompatible import type for env.host: the module wants a function (i32) -> (i32), but it is a function (i64) -> ()": linked(mistyped, "tiers"),
	} {
		if err == nil || err.Error() != want {
			t.Errorf("got %v\nwant %s", err, want)
		}
	}
}

func TestMemoryAndGlobals(t *testing.T) {
	in := newGuest(t, Config{MaxMemory: 2 << 16}, identity)
	if err := in.ExportedGlobal("calls").Set(1<<40 | 5); err != nil {
		t.Fatal(err)
	}
	if expect(t, in, 1, "bounce", 0); in.ExportedGlobal("calls").Get() != 6 {
		t.Errorf("the global is %#x", in.ExportedGlobal("calls").Get())
	}
	memory := in.Memory()
	_, grewOnce := memory.Grow(1)
	_, grewTwice := memory.Grow(1)
	if !grewOnce || grewTwice || !memory.Write(2<<16-1, []byte{1}) || memory.Write(2<<16-1, []byte{1, 2}) {
		t.Error("the memory has the wrong bounds")
	}
	if in.ExportedFunction("memory") != nil || in.ExportedMemory("sum") != nil || in.ExportedGlobal("none") != nil {
		t.Error("an export is found that is not there")
	}
}

func TestAWazeroHostModule(t *testing.T) {
	theirs := wazero.NewRuntimeWithConfig(t.Context(), wazero.NewRuntimeConfigInterpreter())
	defer theirs.Close(t.Context())
	host, err := theirs.NewHostModuleBuilder("env").NewFunctionBuilder().WithFunc(func(ctx context.Context, m api.Module, _ uint32) uint32 {
		n, _ := m.Memory().ReadUint32Le(16)
		results, err := m.ExportedFunction("fib").Call(ctx, uint64(n))
		if err != nil {
			panic(err)
		}
		return uint32(results[0])
	}).Export("host").Compile(t.Context())
	r := newRuntime(t, Config{})
	if err != nil || r.DefineWazeroModule("env", host) != nil {
		t.Fatal("cannot define the module: ", err)
	}
	expect(t, instantiate(t, r, "tiers"), 0+1+1+2+3+5, "visit", 6)
}

func TestInstancesRunInParallelAndLeaveNothing(t *testing.T) {
	forSetups(t, anySetup, func(t *testing.T, config Config) {
		r := newRuntime(t, config)
		r.DefineFunc("env", "host", []ValueType{I32}, []ValueType{I32}, identity)
		m := load(t, r, "tiers")
		const workers = 4
		var group sync.WaitGroup
		for range workers {
			group.Go(func() {
				for range 5 {
					in, err := r.Instantiate(t.Context(), m, InstanceConfig{})
					if err != nil {
						t.Error(err)
						return
					}
					memory := in.Memory()
					results, err := in.ExportedFunction("nest").Call(t.Context(), 10)
					if err = errors.Join(err, in.Close()); err != nil || results[0] != 1000 || memory.Size() > 0 {
						t.Errorf("nest gives %v, %v, and leaves %d bytes", results, err, memory.Size())
					}
				}
			})
		}
		group.Wait()
		if len(r.instances.open) > 0 || r.instances.lastID > workers {
			t.Errorf("%d instances are open, and %d IDs were used", len(r.instances.open), r.instances.lastID)
		}
	})
}

func TestAHostFunctionEndsItsGoroutine(t *testing.T) {
	forSetups(t, anySetup, func(t *testing.T, config Config) {
		in := newGuest(t, config, func(context.Context, *Instance, []uint64) error { runtime.Goexit(); return nil })
		var group sync.WaitGroup
		group.Go(func() { _, _ = in.ExportedFunction("visit").Call(t.Context(), 1) })
		if group.Wait(); len(in.activations) > 0 {
			t.Errorf("%d activations are left", len(in.activations))
		}
		expect(t, in, 55, "fib", 10)
	})
}

func TestTheStatisticsFile(t *testing.T) {
	forSetups(t, anySetup, func(t *testing.T, config Config) {
		in := exercise(t, config)
		if err := in.Close(); err != nil {
			t.Fatal(err)
		}
		text, err := json.Marshal(in.Stats())
		var fields map[string]json.RawMessage
		if err != nil || json.Unmarshal(text, &fields) != nil {
			t.Fatal(err)
		}
		want := strings.Fields("version rawvm module_sha256 target wall_seconds config interpreted_instructions jit gc")
		if config.Target == TargetMesh {
			want = append(want, strings.Fields("cycles tiles cache links dram_ports regions")...)
		}
		if slices.Sort(want); !slices.Equal(slices.Sorted(maps.Keys(fields)), want) || len(fields["module_sha256"]) != 66 {
			t.Errorf("the file is %s", text)
		}
	})
}

func TestTheProfile(t *testing.T) {
	forSetups(t, anySetup, func(t *testing.T, config Config) {
		config.Profile = true
		in := exercise(t, config)
		var file bytes.Buffer
		if err := in.WriteProfile(&file); err != nil {
			t.Fatal(err)
		}
		p, err := profile.Parse(&file)
		if err != nil {
			t.Fatal(err)
		}
		var total int64
		calls, weights := map[string]int64{}, map[string]int64{}
		for _, sample := range p.Sample {
			name := sample.Location[0].Line[0].Function.Name
			calls[name] += sample.Value[0]
			weights[name] += sample.Value[1]
			total += sample.Value[1]
		}
		const bounces = 40 * 39 / 2
		if calls["host"] != 40+bounces || config.Target != TargetHost && calls["bounce"] != bounces || weights["nest"] == 0 {
			t.Errorf("calls are %v, and weights %v", calls, weights)
		}
		if cycles := in.Stats().Cycles; cycles != nil && (uint64(total) != cycles.Total || weights["host"] < 200*calls["host"]) {
			t.Errorf("the profile has %d cycles of %d: %v", total, cycles.Total, weights)
		}
	})
}
