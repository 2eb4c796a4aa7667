package vm

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rawvm/rawvm/internal/wasmgen"
)

func compilingTargets() []Target {
	if DefaultConfig().Target == TargetHost {
		return []Target{TargetMesh, TargetHost}
	}
	return []Target{TargetMesh}
}

// agree checks a program against the interpreter's outcomes, and returns the log.
func agree(t *testing.T, config Config, binary []byte, want []string) (string, *Stats) {
	t.Helper()
	var log strings.Builder
	config.Log = &log
	got, stats := outcomes(t, config, binary)
	if !slices.Equal(got, want) || stats.JIT.Bailouts > 0 {
		t.Fatalf("%v gives %q, want %q, after\n%s", config.Target, got, want, &log)
	}
	return log.String(), stats
}

func TestGuessesAboutAliasesAgreeWithTheInterpreter(t *testing.T) {
	var logs strings.Builder
	for seed := *firstProgram; seed < *firstProgram+2**programs; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			binary := wasmgen.Aliases(seed)
			want, _ := outcomes(t, Config{Target: TargetInterp}, binary)
			for _, target := range compilingTargets() {
				config := variedConfig(target, seed)
				config.JIT.CallThreshold, config.JIT.LoopThreshold = 4, 60
				log, _ := agree(t, config, binary, want)
				logs.WriteString(log)
			}
		})
	}
	for _, event := range []string{
		`[1-9]\d* moved out of loops`, `[1-9]\d* comparisons`, "only when it ends", "dead stores", "moved above stores",
		"no-alias does not hold", "in-bounds does not hold", "same-value does not hold",
	} {
		if *programs >= 40 && !regexp.MustCompile(event).MatchString(logs.String()) {
			t.Errorf("no program's log has %q", event)
		}
	}
}

func TestGeneratedProgramsSurviveStress(t *testing.T) {
	var deopts uint64
	for seed := *firstProgram; seed < *firstProgram+*programs; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			generate := []func(uint64) []byte{wasmgen.Module, wasmgen.Aliases, wasmgen.Streams, wasmgen.Aliases}[seed%4]
			binary := generate(seed)
			want, _ := outcomes(t, Config{Target: TargetInterp}, binary)
			for _, target := range compilingTargets() {
				config := variedConfig(target, seed)
				config.JIT.CallThreshold, config.JIT.LoopThreshold, config.JIT.Stress = 2, 2+seed%4*10, seed+1
				_, stats := agree(t, config, binary, want)
				deopts += stats.JIT.Deopts
			}
		})
	}
	if deopts < 10**programs {
		t.Errorf("only %d guards failed", deopts)
	}
}
