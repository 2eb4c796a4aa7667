package vm

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rawvm/rawvm/internal/wasmgen"
)

func TestStagedLoopsAgreeWithTheInterpreter(t *testing.T) {
	logged := map[string]int{"in its own memory": 0, "through its cache": 0}
	for seed := *firstProgram; seed < *firstProgram+*programs; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			binary := wasmgen.Pipelines(seed)
			want, _ := outcomes(t, Config{Target: TargetInterp}, binary)
			var log strings.Builder
			config := variedConfig(TargetMesh, seed)
			config.Machine.Width++
			config.Machine.Height = max(config.Machine.Height, 2)
			config.JIT.CallThreshold, config.JIT.LoopThreshold = 2, 20+40*(seed%3)
			config.Sim, config.Log = SimReference, &log
			got, stats := outcomes(t, config, binary)
			if !slices.Equal(got, want) || stats.JIT.Bailouts > 0 {
				t.Fatalf("got %q, want %q, after\n%s", got, want, &log)
			}
			for phrase := range logged {
				logged[phrase] += min(strings.Count(log.String(), phrase), 1)
			}
			t.Log(&log)
			config.Sim = SimFast
			if _, fast := outcomes(t, config, binary); *fast.Cycles != *stats.Cycles || !slices.Equal(fast.Tiles, stats.Tiles) {
				t.Errorf("the engines count %+v and %+v", *fast.Cycles, *stats.Cycles)
			}
		})
	}
	for phrase, count := range logged {
		if *programs >= 20 && count < int(*programs)/20 {
			t.Errorf("only %d programs had a last stage that works %s", count, phrase)
		}
	}
}
