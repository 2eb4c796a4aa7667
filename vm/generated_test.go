package vm

import (
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rawvm/rawvm/internal/wasmgen"
)

var (
	firstProgram = flag.Uint64("first-program", 0, "the seed of the first generated program")
	programs     = flag.Uint64("programs", 40, "how many generated programs to compare the tiers on")
)

// outcomes calls a generated program a few times, and describes each call's result and the memory after it.
func outcomes(t *testing.T, config Config, binary []byte) ([]string, *Stats) {
	t.Helper()
	r := newRuntime(t, config)
	m, err := r.Load(binary)
	if err != nil {
		t.Fatal(err)
	}
	in, err := r.Instantiate(t.Context(), m, InstanceConfig{})
	if err != nil {
		t.Fatal(err)
	}
	var all []string
	for arg := range uint64(4) {
		results, err := in.ExportedFunction(wasmgen.Entry).Call(t.Context(), arg)
		outcome := fmt.Sprint(results)
		if trap, ok := errors.AsType[*TrapError](err); ok {
			outcome = trap.Kind.String()
		} else if err != nil {
			t.Fatal(err)
		}
		memory, _ := in.Memory().Read(0, in.Memory().Size())
		all = append(all, fmt.Sprintf("%s, memory %08x", outcome, crc32.ChecksumIEEE(memory)))
	}
	return all, in.Stats()
}

// variedConfig changes, by the seed, things that no result may depend on.
func variedConfig(target Target, seed uint64) Config {
	random := rand.New(rand.NewPCG(seed, 1))
	oneOf := func(choices ...int) int { return choices[random.IntN(len(choices))] }
	c := DefaultConfig()
	c.Target, c.CompileInForeground, c.JIT.Verify = target, true, true
	c.JIT.CallThreshold, c.JIT.LoopThreshold = uint64(oneOf(0, 1, 2, 5)), uint64(oneOf(0, 2, 4))
	c.Machine.Width, c.Machine.Height = oneOf(1, 2, 3, 4, 4), oneOf(1, 2, 4)
	c.Machine.FIFODepth = oneOf(1, 2, 4, 4)
	if random.IntN(3) == 0 {
		c.Machine.IntRegs, c.Machine.VectorRegs, c.Machine.Predicates, c.Machine.DataMemory = 32, 4, 4, 16<<10
	}
	return c
}

func TestGeneratedProgramsAgreeWithTheInterpreter(t *testing.T) {
	var spread, deopts uint64
	for seed := *firstProgram; seed < *firstProgram+*programs; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			binary := wasmgen.Module(seed)
			want, _ := outcomes(t, Config{Target: TargetInterp}, binary)
			check := func(config Config) *Stats {
				got, stats := outcomes(t, config, binary)
				if !slices.Equal(got, want) || stats.JIT.Bailouts > 0 {
					t.Fatalf("%v (%v) gives %q with %d bailouts, want %q", config.Target, config.Sim, got, stats.JIT.Bailouts, want)
				}
				return stats
			}
			if DefaultConfig().Target == TargetHost {
				check(variedConfig(TargetHost, seed))
			}
			config := variedConfig(TargetMesh, seed)
			fast := check(config)
			config.Sim = SimReference
			reference := check(config)
			if *fast.Cycles != *reference.Cycles || !slices.Equal(fast.Tiles, reference.Tiles) {
				t.Errorf("the engines count %+v and %+v", *fast.Cycles, *reference.Cycles)
			}
			spread += uint64(fast.JIT.PartitionedRegions)
			deopts += fast.JIT.Deopts
		})
	}
	if *programs >= 20 && (spread == 0 || deopts == 0) {
		t.Errorf("the programs led to %d spread regions and %d deoptimisations, want some of each", spread, deopts)
	}
}
