package jit_test

import (
	"fmt"
	"hash/crc32"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/jit"
	"github.com/rawvm/rawvm/vm"
)

// outcome is what running an export gave, left behind and showed.
type outcome struct {
	result    string
	trapped   bool
	log, dump string
	*vm.Stats
}

func run(t *testing.T, target vm.Target, export string, change func(*vm.Config)) outcome {
	t.Helper()
	return runModule(t, "guest", target, export, change)
}

func runModule(t *testing.T, name string, target vm.Target, export string, change func(*vm.Config)) outcome {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	var log, dump strings.Builder
	config := vm.DefaultConfig()
	config.Target, config.Log, config.Dump, config.CompileInForeground = target, &log, &dump, true
	config.JIT.CallThreshold, config.JIT.LoopThreshold, config.JIT.FailureLimit, config.JIT.Verify = 20, 20, 5, true
	if change != nil {
		change(&config)
	}
	runtime, err := vm.NewRuntime(config)
	check(err)
	defer runtime.Close()
	binary, err := os.ReadFile("testdata/" + name + ".wasm")
	check(err)
	module, err := runtime.Load(binary)
	check(err)
	instance, err := runtime.Instantiate(t.Context(), module, vm.InstanceConfig{})
	check(err)
	results, err := instance.ExportedFunction(export).Call(t.Context(), 400)
	memory, _ := instance.Memory().Read(0, instance.Memory().Size())
	result := fmt.Sprint(results, err, crc32.ChecksumIEEE(memory))
	if total := instance.ExportedGlobal("total"); total != nil {
		result += fmt.Sprint(" total ", total.Get())
	}
	return outcome{result, err != nil, log.String(), dump.String(), instance.Stats()}
}

// expectLines checks that each line is in the log, in this order.
func (o outcome) expectLines(t *testing.T, name string, lines []string) {
	t.Helper()
	rest := o.log
	for _, line := range lines {
		var found bool
		if _, rest, found = strings.Cut(rest, line); !found {
			t.Errorf("%s: no %q in its place in\n%s", name, line, o.log)
			return
		}
	}
}

// Guesses that fail late give the interpreter's result or trap, with any one switch off.
func TestResultsDependOnNoSetting(t *testing.T) {
	changes := map[string]func(*vm.Config){
		"defaults":        nil,
		"thresholds of 0": func(c *vm.Config) { c.JIT.CallThreshold, c.JIT.LoopThreshold = 0, 0 },
		"loops at once":   func(c *vm.Config) { c.JIT.LoopThreshold = 0 },
		"thresholds of 1": func(c *vm.Config) { c.JIT.CallThreshold, c.JIT.LoopThreshold = 1, 1 },
		"no recompiles":   func(c *vm.Config) { c.JIT.FailureLimit, c.JIT.DeoptLimit = 1, 1 },
	}
	for field := range reflect.TypeFor[jit.Settings]().Fields() {
		if field.Type.Kind() == reflect.Bool && field.Name != "Verify" {
			changes[field.Name] = func(c *vm.Config) { reflect.ValueOf(&c.JIT).Elem().FieldByIndex(field.Index).SetBool(false) }
		}
	}
	for _, export := range []string{"inlined", "retargeted", "mistyped", "undefined", "spinning", "resumed", "nest"} {
		want := run(t, vm.TargetInterp, export, nil).result
		for name, change := range changes {
			got := run(t, vm.TargetMesh, export, change)
			if got.result != want || got.JIT.Regions == 0 || got.JIT.Bailouts > 0 {
				t.Errorf("%s, %s: got %s, want %s\n%s", export, name, got.result, want, got.log)
			}
		}
	}
}

func TestDecisions(t *testing.T) {
	for _, c := range []struct {
		export string
		change func(*vm.Config)
		// lines must each be in the log, in this order.
		lines  []string
		deopts uint64
	}{
		{export: "inlined", deopts: 5, lines: []string{
			"inlines middle", "inlines leaf", "2 calls inlined", "dropped after 5 failed guards, the last in leaf", "0 paths cut off",
		}},
		{export: "inlined", change: func(c *vm.Config) { c.JIT.Speculate = false }, lines: []string{"0 paths cut off"}},
		{export: "inlined", deopts: 5, change: func(c *vm.Config) { c.JIT.InlineSize = 5 }, lines: []string{
			"does not inline middle: it is too large",
		}},
		{export: "retargeted", deopts: 5, lines: []string{"inlines middle", "goes to middle", "dropped", "inlines negate"}},
		{export: "spinning", deopts: 2, lines: []string{"gotos loop 0: compiled", "trips that it has no entry for", "compiled"}},
		{export: "resumed", deopts: 7, lines: []string{"trips went backwards", "gotos: compiled", "dropped"}},
		{export: "nest", lines: []string{"nest loop 2: compiled", "nest loop 1: compiled", "nest loop 0: compiled"}},
		{export: "nest", change: func(c *vm.Config) { c.JIT.Only = "other" }, lines: []string{"does not match only="}},
		{export: "nest", change: func(c *vm.Config) { c.JIT.MaxRegion = 15 }, lines: []string{
			"nest loop 2: compiled", "nest loop 1: stays interpreted", "exceed max-region",
		}},
	} {
		got := run(t, vm.TargetMesh, c.export, c.change)
		got.expectLines(t, c.export, c.lines)
		if got.JIT.Deopts != c.deopts {
			t.Errorf("%s: %d guards failed, want %d\n%s", c.export, got.JIT.Deopts, c.deopts, got.log)
		}
	}
}

func TestEveryStageDumpsAndTheIRParses(t *testing.T) {
	stages := jit.DumpStages()
	got := run(t, vm.TargetMesh, "inlined", func(c *vm.Config) {
		c.DumpStages, c.JIT.Only, c.JIT.Speculate, c.JIT.Stress = stages, "^inlined$", false, 1
	})
	var dumped []string
	for _, section := range strings.Split(got.dump, "; inlined loop 0: ")[1:] {
		stage, text, _ := strings.Cut(section, "\n")
		if _, err := ir.Parse(text); (err == nil) != (stage != "bytecode" && stage != "code") {
			t.Errorf("parsing stage %s gives %v", stage, err)
		}
		if !slices.Contains(dumped, stage) {
			dumped = append(dumped, stage)
		}
	}
	if !slices.Equal(dumped, stages) {
		t.Errorf("dumped %v, want %v", dumped, stages)
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for key, change := range map[string]func(*jit.Settings){
		"failure-limit": func(s *jit.Settings) { s.FailureLimit = 0 },
		"deopt-limit":   func(s *jit.Settings) { s.DeoptLimit = -1 },
		"max-region":    func(s *jit.Settings) { s.MaxRegion = 0 },
		"inline-size":   func(s *jit.Settings) { s.InlineSize = -1 },
		"only":          func(s *jit.Settings) { s.Only = "(" },
	} {
		settings := jit.DefaultSettings()
		change(&settings)
		if err := settings.Validate(); err == nil || !strings.HasPrefix(err.Error(), key) {
			t.Errorf("%s: got %v", key, err)
		}
	}
	if err := jit.ValidateStages([]string{"fold", "mould"}); err == nil || !strings.Contains(err.Error(), `"mould"`) {
		t.Errorf("got %v", err)
	}
}
