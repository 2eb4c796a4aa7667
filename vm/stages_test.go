package vm

import (
	"fmt"
	"hash/crc32"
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
			config.JIT.SpeculateLoops = false // it would take the loops whose indices do not collide
			config.Sim, config.Log = SimReference, &log
			got, stats := outcomes(t, config, binary)
			if !slices.Equal(got, want) || stats.JIT.Bailouts > 0 {
				t.Fatalf("got %q, want %q, after\n%s", got, want, &log)
			}
			for phrase := range logged {
				logged[phrase] += min(strings.Count(log.String(), phrase), 1)
			}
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

// A stagedCall is one of stages.wat.
type stagedCall struct {
	name string
	args []uint64
}

func stagedOutcomes(t *testing.T, config Config, calls []stagedCall) ([]string, *Stats) {
	t.Helper()
	in := instantiate(t, newRuntime(t, config), "stages")
	var all []string
	for _, c := range slices.Concat([]stagedCall{{name: "fill"}}, calls) {
		results, err := in.ExportedFunction(c.name).Call(t.Context(), c.args...)
		memory, _ := in.Memory().Read(0, in.Memory().Size())
		all = append(all, fmt.Sprintf("%v: %v, %v, memory %08x", c, results, err, crc32.ChecksumIEEE(memory)))
	}
	return all, in.Stats()
}

func TestStagesAreExact(t *testing.T) {
	const samples, totals, end = 32768, 65536, 4 << 16
	call := func(name string, args ...uint64) stagedCall { return stagedCall{name, args} }
	scatter, rows := call("scatter", 1500, totals), call("select", 200, totals)
	// Each script starts with calls that get its loop compiled, with nothing taken for a constant.
	scatters := func(calls ...stagedCall) []stagedCall {
		return append([]stagedCall{call("poke", 90, 1001), call("scatter", 99, totals+8), call("poke", 90, 0), scatter, scatter}, calls...)
	}
	selects := func(calls ...stagedCall) []stagedCall {
		return append([]stagedCall{call("select", 3, totals+8), rows, rows}, calls...)
	}
	const resident, cached = "in its own memory", "through its cache"
	for _, c := range []struct {
		name, logged string
		calls        []stagedCall
	}{
		{"trips", resident, scatters(call("scatter", 1, totals), call("scatter", 2, totals), call("scatter", 1499, totals), call("scatter", 1777, totals))},
		{"exit", resident, scatters(call("poke", 1300, 1001), scatter, call("poke", 0, 1001), scatter)},
		{"cold exit", resident, []stagedCall{call("scatter", 99, totals+8), scatter, scatter, call("poke", 1300, 1001), scatter}},
		{"division", resident, scatters(call("poke", 1300, 1002), scatter, call("poke", 1300, 7), scatter)},
		{"store out of bounds", resident, scatters(call("poke", 1300, (end-totals)/8), scatter)},
		{"load out of bounds", resident, scatters(call("poke", 1300, 1<<28), scatter)},
		{"late overlap", resident, scatters(call("scatter", 1500, samples+8), call("scatter", 1500, samples-7000), scatter)},
		{"index into the totals", resident, scatters(call("poke", 700, (totals-samples)/8+919), scatter)},
		{"too large for the lead", "stages-fit does not hold", scatters(call("poke", 700, 3000), call("scatter", 1500, samples-24000), call("scatter", 1500, samples-24000), scatter, scatter)},
		{"short", "stages-fit does not hold", scatters(slices.Repeat([]stagedCall{call("scatter", 5, totals)}, 10)...)},
		{"list", cached, selects(call("select", 1, totals), call("select", 333, totals+3))},
		{"list out of bounds", cached, selects(call("select", 200, end-2000))},
		{"list over its input", cached, selects(call("select", 200, 400), rows)},
		{"ordered inner loop", resident, []stagedCall{call("shrink", 50), call("shrink", 2000), call("shrink", 2001)}},
		{"whole recurrence", "its ordered part would take", []stagedCall{call("chain", 2000), call("chain", 2000)}},
	} {
		want, _ := stagedOutcomes(t, Config{Target: TargetInterp}, c.calls)
		for _, size := range [][2]int{{3, 2}, {4, 4}} {
			t.Run(fmt.Sprint(c.name, size), func(t *testing.T) {
				var log strings.Builder
				config := DefaultConfig()
				config.Target, config.Sim, config.Log = TargetMesh, SimReference, &log
				config.Machine.Width, config.Machine.Height, config.JIT.Verify, config.JIT.CallThreshold = size[0], size[1], true, 2
				got, stats := stagedOutcomes(t, config, c.calls)
				if !slices.Equal(got, want) || !strings.Contains(log.String(), c.logged) {
					t.Fatalf("got %q, want %q and %q in\n%s", got, want, c.logged, &log)
				}
				config.Sim = SimFast
				if _, fast := stagedOutcomes(t, config, c.calls); *fast.Cycles != *stats.Cycles {
					t.Errorf("the engines count %+v and %+v", *fast.Cycles, *stats.Cycles)
				}
			})
		}
	}
}
