package buffer_test

import (
	"os"
	"strings"
	"testing"

	"github.com/rawvm/rawvm/vm"
)

// testdata/loops.wasm is built with: wat2wasm --debug-names loops.wat

type outcome struct {
	result uint64
	cycles uint64
	log    string
	stats  *vm.Stats
}

// call runs an export with each of some arguments in turn.
func call(t *testing.T, export string, change func(*vm.Config), args ...uint64) outcome {
	t.Helper()
	binary, err := os.ReadFile("testdata/loops.wasm")
	if err != nil {
		t.Fatal(err)
	}
	var log strings.Builder
	config := vm.DefaultConfig()
	config.Target, config.Sim, config.Log, config.JIT.Verify = vm.TargetMesh, vm.SimReference, &log, true
	config.Machine.Width, config.Machine.Height = 1, 1
	change(&config)
	r, err := vm.NewRuntime(config)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	m, err := r.Load(binary)
	if err != nil {
		t.Fatal(err)
	}
	in, err := r.Instantiate(t.Context(), m, vm.InstanceConfig{})
	if err != nil {
		t.Fatal(err)
	}
	var got outcome
	for _, arg := range args {
		results, err := in.ExportedFunction(export).Call(t.Context(), arg)
		if err != nil {
			t.Fatal(err)
		}
		got.result = got.result*31 + results[0]
	}
	if got.log, got.stats = log.String(), in.Stats(); got.stats.Cycles != nil {
		got.cycles = got.stats.Cycles.Mesh
	}
	return got
}

func interpret(c *vm.Config)    { c.Target = vm.TargetInterp }
func onFourByFour(c *vm.Config) { c.Machine.Width, c.Machine.Height = 4, 4 }

func TestEachTechniqueSavesCyclesAndChangesNoResult(t *testing.T) {
	slowDRAM := func(c *vm.Config) { c.Machine.DRAMLatency = 400 }
	for _, c := range []struct {
		export, logs string
		machine, off func(*vm.Config)
		// saves is the least share of the cycles that it must save.
		saves float64
	}{
		{"smooth", "direct buffers, moved", nil, func(c *vm.Config) { c.JIT.DirectBuffers = false }, 0.5},
		{"stack", " pins ", nil, func(c *vm.Config) { c.JIT.Pin = false }, 0.1},
		{"fields", "", nil, func(c *vm.Config) { c.JIT.MergeChecks = false }, 0.1},
		{"copy", "", nil, func(c *vm.Config) { c.JIT.BulkDMA = false }, 0.3},
		{"gather", "prefetches", slowDRAM, func(c *vm.Config) { c.JIT.Prefetch = false }, 0.1},
		{"smooth", "spread by trips", onFourByFour, func(c *vm.Config) { c.JIT.ParallelLoops = false }, 0.6},
		{"checked", "spread by trips, with 1 reductions", onFourByFour, func(c *vm.Config) { c.JIT.ParallelLoops = false }, 0.3},
		{"sweep", "spread by columns", onFourByFour, func(c *vm.Config) { c.JIT.ParallelLoops = false }, 0.5},
	} {
		t.Run(c.export, func(t *testing.T) {
			with := func(change func(*vm.Config)) outcome {
				return call(t, c.export, func(config *vm.Config) {
					config.JIT.CallThreshold = 3
					if c.machine != nil {
						c.machine(config)
					}
					change(config)
				}, 0, 0, 0, 0, 0, 0, 0, 0)
			}
			want, on, off := with(interpret), with(func(*vm.Config) {}), with(c.off)
			if on.result != want.result || off.result != want.result {
				t.Errorf("results %d with it and %d without, want %d", on.result, off.result, want.result)
			}
			if !strings.Contains(on.log, c.logs) || float64(on.cycles) > (1-c.saves)*float64(off.cycles) {
				t.Errorf("%d cycles with it and %d without, after\n%s", on.cycles, off.cycles, on.log)
			}
		})
	}
}

func TestArraysThatOverlapLateGoBackToTheCache(t *testing.T) {
	// The argument moves the destination down onto the source.
	args := []uint64{0, 4, 8, 12, 16, 0x10000 - 8, 0x10000, 0}
	want := call(t, "smooth", interpret, args...)
	for _, machine := range []func(*vm.Config){func(*vm.Config) {}, onFourByFour} {
		got := call(t, "smooth", machine, args...)
		if got.result != want.result || !strings.Contains(got.log, "its arrays have overlapped") {
			t.Errorf("result %d, want %d, after\n%s", got.result, want.result, got.log)
		}
	}
}

func TestAHoistedCheckThatFailsLateEndsTheLoopWhereItShould(t *testing.T) {
	args := []uint64{0, 0, 0, 0, 1, 16, 17, 5000, 0x10000, 0}
	want := call(t, "checked", interpret, args...)
	got := call(t, "checked", func(c *vm.Config) { c.JIT.Values = false }, args...)
	if got.result != want.result || !strings.Contains(got.log, "in-range does not hold") {
		t.Errorf("result %d, want %d, after\n%s", got.result, want.result, got.log)
	}
}

func TestAPlanThatLosesIsGivenUp(t *testing.T) {
	args := make([]uint64, 12)
	want := call(t, "smooth", interpret, args...)
	got := call(t, "smooth", func(c *vm.Config) {
		// No kernel stays in so small a cache, which the estimate does not know.
		onFourByFour(c)
		c.Machine.CodeCache, c.Machine.CodeBlock, c.Machine.DRAMLatency = 64, 1, 400
	}, args...)
	if got.result != want.result || !strings.Contains(got.log, "measured slower") {
		t.Errorf("result %d, want %d, after\n%s", got.result, want.result, got.log)
	}
}
