package vm

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rawvm/rawvm/internal/wasmgen"
)

// Only the reference engine faults when tile code touches a buffer in flight.
func TestStreamedNestsAgreeWithTheInterpreter(t *testing.T) {
	streamed, spread := 0, 0
	for seed := *firstProgram; seed < *firstProgram+*programs; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			binary := wasmgen.Streams(seed)
			want, _ := outcomes(t, Config{Target: TargetInterp}, binary)
			var log strings.Builder
			config := variedConfig(TargetMesh, seed)
			config.JIT.CallThreshold, config.JIT.LoopThreshold = 2, 30
			config.Sim, config.Log = SimReference, &log
			got, stats := outcomes(t, config, binary)
			if !slices.Equal(got, want) || stats.JIT.Bailouts > 0 {
				t.Fatalf("got %q, want %q, after\n%s", got, want, &log)
			}
			streamed += min(strings.Count(log.String(), "direct buffers, moved")/3, 1)
			spread += min(stats.JIT.ParallelLoops/3, 1)
			config.Sim = SimFast
			if _, fast := outcomes(t, config, binary); *fast.Cycles != *stats.Cycles || !slices.Equal(fast.Tiles, stats.Tiles) {
				t.Errorf("the engines count %+v and %+v", *fast.Cycles, *stats.Cycles)
			}
		})
	}
	if *programs >= 20 && (streamed < int(*programs)/3 || spread < int(*programs)/10) {
		t.Errorf("only %d programs had their nests streamed, and %d spread", streamed, spread)
	}
}
