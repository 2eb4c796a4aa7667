package vm

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rawvm/rawvm/internal/wasmgen"
)

func TestConvertedBranchesAgreeWithTheInterpreter(t *testing.T) {
	var all strings.Builder
	traps := 0
	for seed := *firstProgram; seed < *firstProgram+*programs; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			binary := wasmgen.Branches(seed)
			want, _ := outcomes(t, Config{Target: TargetInterp}, binary)
			if !strings.HasPrefix(want[len(want)-1], "[") {
				traps++
			}
			for _, target := range slices.Compact([]Target{TargetMesh, DefaultConfig().Target}) {
				var log strings.Builder
				config := variedConfig(target, seed)
				config.JIT.CallThreshold, config.JIT.LoopThreshold, config.Log = 2, 30, &log
				// A dear branch makes long sides worth converting.
				config.Machine.BranchPenalty = []int{3, 20, 200}[seed%3]
				config.JIT.IfConvert = seed%5 != 0
				if got, stats := outcomes(t, config, binary); !slices.Equal(got, want) || stats.JIT.Bailouts > 0 {
					t.Fatalf("%v gives %q, want %q, after\n%s", target, got, want, &log)
				}
				all.WriteString(log.String())
			}
		})
	}
	if *programs < 40 {
		return
	}
	for _, decision := range []string{
		"becomes selects", "becomes predicated code", "becomes one test", "stays", "is copied for a path",
		"scheduled as a trace", "starts early", "on each way in",
	} {
		if !strings.Contains(all.String(), decision) {
			t.Errorf("no decision says %q", decision)
		}
	}
	if traps == 0 {
		t.Error("no program trapped")
	}
}
