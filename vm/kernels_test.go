package vm

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rawvm/rawvm/internal/wasmgen"
)

func TestTransformedLoopsAgreeWithTheInterpreter(t *testing.T) {
	var all strings.Builder
	for seed := *firstProgram; seed < *firstProgram+*programs; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			binary := wasmgen.Kernels(seed)
			want, _ := outcomes(t, Config{Target: TargetInterp}, binary)
			for _, target := range slices.Compact([]Target{TargetMesh, DefaultConfig().Target}) {
				var log strings.Builder
				config := variedConfig(target, seed)
				config.JIT.CallThreshold, config.JIT.LoopThreshold = 2, 30
				config.JIT.DirectBuffers, config.Log = seed%4 != 0, &log
				if got, stats := outcomes(t, config, binary); !slices.Equal(got, want) || stats.JIT.Bailouts > 0 {
					t.Fatalf("%v gives %q, want %q, after\n%s", target, got, want, &log)
				}
				all.WriteString(log.String())
			}
		})
	}
	decisions := []string{"unrolled completely", "trips peeled", "first trip peeled", "for its next trip", "induction variables", "jammed", "interchanged", "pipelined"}
	if DefaultConfig().Target == TargetHost {
		decisions = append(decisions, "for tiles of", "vectorised")
	}
	for _, decision := range decisions {
		if *programs >= 40 && !strings.Contains(all.String(), decision) {
			t.Errorf("no decision says %q", decision)
		}
	}
}
