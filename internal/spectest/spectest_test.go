package spectest

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/rawvm/rawvm/vm"
)

// The size of the Wasm 2.0 suite in wazero 1.12. A later wazero may add to it.
const (
	binaryCommands = 52915
	textCommands   = 1091
)

// wasm2Suite is read from wazero's Go module, so that the tests need nothing else.
func wasm2Suite(t *testing.T) fs.FS {
	t.Helper()
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/tetratelabs/wazero").Output()
	if err != nil {
		t.Fatalf("cannot find wazero's module: %v", err)
	}
	return os.DirFS(filepath.Join(strings.TrimSpace(string(dir)), "internal", "integration_test", "spectest", "v2", "testdata"))
}

// totals adds up the scripts of a run.
type totals struct {
	sync.Mutex
	passed, skipped, bailouts       int
	interpreted, osrEntries, deopts uint64
}

func (sum *totals) add(result Result) {
	sum.Lock()
	defer sum.Unlock()
	sum.passed += result.Passed
	sum.skipped += result.Skipped
	for _, stats := range result.Stats {
		sum.interpreted += stats.InterpretedInstructions
		sum.bailouts += stats.JIT.Bailouts
		sum.osrEntries += stats.JIT.OSREntries
		sum.deopts += stats.JIT.Deopts
	}
}

func TestWasm2(t *testing.T) {
	suite := wasm2Suite(t)
	scripts, err := fs.Glob(suite, "*.json")
	if err != nil {
		t.Fatal(err)
	}
	for _, run := range []struct {
		name                 string
		target               vm.Target
		calls, trips, stress uint64
	}{
		{"interp", vm.TargetInterp, 0, 0, 0},
		{"mesh-compiled", vm.TargetMesh, 0, 0, 0},
		{"mesh-mixed", vm.TargetMesh, 1, 2, 0},
		{"mesh-stressed", vm.TargetMesh, 1, 2, 1},
		{"host-compiled", vm.TargetHost, 0, 0, 0},
		{"host-mixed", vm.TargetHost, 1, 2, 0},
		{"host-stressed", vm.TargetHost, 1, 2, 2},
	} {
		t.Run(run.name, func(t *testing.T) {
			config := vm.DefaultConfig()
			if run.target == vm.TargetHost && config.Target != vm.TargetHost {
				t.Skip("this computer cannot run the host target")
			}
			config.Target, config.Wasm2Only, config.CompileInForeground, config.MaxStack = run.target, true, true, 4<<20
			config.JIT.CallThreshold, config.JIT.LoopThreshold, config.JIT.Stress, config.JIT.Verify = run.calls, run.trips, run.stress, true
			sum, whole := runScripts(t, suite, scripts, config)
			t.Logf("%d commands passed and %d on the text format were skipped, with %d instructions interpreted, %d entries to loops and %d failed guards",
				sum.passed, sum.skipped, sum.interpreted, sum.osrEntries, sum.deopts)
			if sum.bailouts > 0 || run.target != vm.TargetInterp && run.calls == 0 && sum.interpreted > 0 {
				t.Errorf("%d regions were not compiled, and %d instructions were interpreted", sum.bailouts, sum.interpreted)
			}
			if whole && (sum.passed < binaryCommands || sum.skipped < textCommands) {
				t.Errorf("want %d commands passed and %d skipped", binaryCommands, textCommands)
			}
			if whole && run.calls > 0 && (sum.osrEntries == 0 || sum.deopts == 0) {
				t.Error("the run did not move between the tiers")
			}
		})
	}
}

// runScripts also says whether it ran them all, which -run may prevent.
func runScripts(t *testing.T, suite fs.FS, scripts []string, config vm.Config) (sum *totals, whole bool) {
	sum, chosen := new(totals), 0
	t.Run("script", func(t *testing.T) {
		for _, script := range scripts {
			t.Run(strings.TrimSuffix(script, ".json"), func(t *testing.T) {
				chosen++
				t.Parallel()
				result, err := Run(t.Context(), suite, script, config)
				if err != nil {
					t.Fatal(err)
				}
				if n := len(result.Failures); n > 0 {
					t.Errorf("%d commands failed, first:\n%s", n, strings.Join(result.Failures[:min(n, 5)], "\n"))
				}
				sum.add(result)
			})
		}
	})
	return sum, chosen == len(scripts)
}

func TestWrongAssertionsFail(t *testing.T) {
	const get = `"action": {"type": "get", "field": "global_f32"}`
	wrong := []string{
		`{"type": "assert_return", ` + get + `, "expected": [{"type": "f32", "value": "1"}]}`,
		`{"type": "assert_return", ` + get + `, "expected": [{"type": "f32", "value": "nan:arithmetic"}]}`,
		`{"type": "assert_return", ` + get + `, "expected": []}`,
		`{"type": "assert_trap", "action": {"type": "invoke", "field": "print"}, "text": "unreachable"}`,
		`{"type": "action", "action": {"type": "invoke", "field": "missing"}}`,
		`{"type": "assert_invalid", "filename": "m.wasm"}`,
		`{"type": "assert_unlinkable", "filename": "m.wasm"}`,
		`{"type": "assert_uninstantiable", "filename": "m.wasm"}`,
		`{"type": "assert_something_new", ` + get + `}`,
	}
	commands := slices.Concat([]string{`{"type": "module", "filename": "m.wasm"}`}, wrong)
	result, err := Run(t.Context(), fstest.MapFS{
		"m.wasm": {Data: hostModule},
		"s.json": {Data: []byte(`{"commands": [` + strings.Join(commands, ",") + `]}`)},
	}, "s.json", vm.Config{Target: vm.TargetInterp})
	if err != nil || result.Passed != 1 || len(result.Failures) != len(wrong) {
		t.Errorf("%d passed, error %v, failures:\n%s", result.Passed, err, strings.Join(result.Failures, "\n"))
	}
}
