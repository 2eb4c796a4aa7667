package vm

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rawvm/rawvm/internal/wasmgen"
)

// The reference engine runs these, since it faults when tile code touches a buffer in flight.
func TestStreamedNestsAgreeWithTheInterpreter(t *testing.T) {
	streamed := 0
	for seed := *firstProgram; seed < *firstProgram+*programs; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			binary := wasmgen.Streams(seed)
			want, _ := outcomes(t, Config{Target: TargetInterp}, binary)
			var log strings.Builder
			config := variedConfig(TargetMesh, seed)
			config.JIT.CallThreshold, config.JIT.LoopThreshold = 2, 30
			config.Sim, config.Log = SimReference, &log
			if got, stats := outcomes(t, config, binary); !slices.Equal(got, want) || stats.JIT.Bailouts > 0 {
				t.Fatalf("got %q, want %q, after\n%s", got, want, &log)
			}
			streamed += min(strings.Count(log.String(), "direct buffers, moved")/3, 1)
		})
	}
	if *programs >= 20 && streamed < int(*programs)/3 {
		t.Errorf("only %d programs had their nests streamed", streamed)
	}
}
