package vm

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rawvm/rawvm/internal/wasmgen"
)

// Where the arrays of chunks.wat lie, and the trips of an ordinary call.
const (
	indicesAt, toAt, fromAt = 0x1000, 0x10000, 0x20000
	chunkTrips              = 1000
)

// A lateCall follows some ordinary calls of the same function.
type lateCall struct {
	name, function string
	n, to, from    uint32
	// indices replaces some, which are otherwise the numbers of their trips.
	indices   map[uint32]int32
	rollsBack bool
	// repeats is how often to make the call, if more than once.
	repeats int
	givesUp bool
}

var lateCalls = []lateCall{
	{name: "one trip", function: "scatter", n: 1, to: toAt, from: fromAt},
	{name: "no trips", function: "scatter", to: toAt, from: fromAt},
	{name: "a prime number of trips", function: "scatter", n: 997, to: toAt, from: fromAt},
	{name: "misaligned arrays", function: "scatter", n: chunkTrips, to: toAt + 3, from: fromAt + 1},
	{name: "overlapping arrays", function: "scatter", n: chunkTrips, to: fromAt + 4, from: fromAt, rollsBack: true},
	{name: "arrays that keep overlapping", function: "scatter", n: chunkTrips, to: fromAt + 4, from: fromAt, rollsBack: true, repeats: 8, givesUp: true},
	{name: "each trip overwrites what the one before read", function: "scatter", n: chunkTrips, to: fromAt - 4, from: fromAt},
	{name: "colliding indices", function: "scatter", n: chunkTrips, to: toAt, from: fromAt, indices: map[uint32]int32{990: 3, 991: 700, 999: 900}, rollsBack: true},
	{name: "a division by zero", function: "scatter", n: chunkTrips, to: toAt, from: fromAt, indices: map[uint32]int32{700: -1}, rollsBack: true},
	{name: "an index out of bounds", function: "scatter", n: chunkTrips, to: toAt, from: fromAt, indices: map[uint32]int32{700: 1 << 20}, rollsBack: true},
	{name: "a store across the end of memory", function: "scatter", n: chunkTrips, to: 0x40000 - 2802, from: fromAt, rollsBack: true},
	{name: "an early exit", function: "scatter", n: chunkTrips, to: toAt, from: fromAt, indices: map[uint32]int32{700: -2}, rollsBack: true},
	{name: "growing memory", function: "scatter", n: chunkTrips, from: fromAt, indices: map[uint32]int32{700: -3, 800: 0x10001}, rollsBack: true},
	{name: "an address that wraps", function: "scatter", n: chunkTrips, to: toAt, from: fromAt, indices: map[uint32]int32{700: 1<<30 + 700}},
	{name: "adjacent bytes", function: "bytes", n: 997, to: toAt + 5},
	{name: "colliding bytes", function: "bytes", n: chunkTrips, to: toAt, indices: map[uint32]int32{999: 900}, rollsBack: true},
	{name: "scratch", function: "scratch", n: 997, to: toAt},
	{name: "the later of two stores", function: "scratch", n: chunkTrips, to: toAt, indices: map[uint32]int32{500: 1, 990: 1, 991: 800}},
	{name: "a spin on stale data", function: "spin", n: chunkTrips, to: indicesAt + 4*chunkTrips, from: indicesAt + 4*chunkTrips - 4, indices: map[uint32]int32{999: 1}, rollsBack: true},
	{name: "a float that stops counting", function: "count", n: chunkTrips, to: toAt, from: math.Float32bits(1<<24 - 700), rollsBack: true},
	{name: "a search", function: "search", n: 1 + 901%32 + 901<<8, from: fromAt, rollsBack: true},
}

func newChunks(t *testing.T, config Config) *Instance {
	t.Helper()
	in := instantiate(t, newRuntime(t, config), "chunks")
	for i := range uint32(chunkTrips) {
		setWord(t, in, indicesAt+4*i, i)
		setWord(t, in, fromAt+4*i, 1+i%32+i<<8)
		setWord(t, in, fromAt+4*(chunkTrips+i), 1+i%32)
	}
	return in
}

func setWord(t *testing.T, in *Instance, at, word uint32) {
	t.Helper()
	if !in.Memory().Write(uint64(at), binary.LittleEndian.AppendUint32(nil, word)) {
		t.Fatalf("cannot write at %#x", at)
	}
}

func describeCall(t *testing.T, in *Instance, function string, args ...uint64) string {
	t.Helper()
	results, err := in.ExportedFunction(function).Call(t.Context(), args...)
	outcome := fmt.Sprint(results)
	if trap, ok := errors.AsType[*TrapError](err); ok {
		outcome = trap.Kind.String()
	} else if err != nil {
		t.Fatal(err)
	}
	memory, _ := in.Memory().Read(0, in.Memory().Size())
	return fmt.Sprintf("%s, memory %08x", outcome, crc32.ChecksumIEEE(memory))
}

// warm makes ordinary calls of a function, in which nothing is the same twice.
func warm(t *testing.T, in *Instance, function string) (outcomes []string) {
	t.Helper()
	for i := range uint64(7) {
		n, to, from := chunkTrips-i, toAt+8*i, fromAt+4*i
		switch function {
		case "spin":
			from += 4 * chunkTrips
		case "search":
			n = 1 + (n-1)%32 + (n-1)<<8
		case "count":
			from = uint64(math.Float32bits(float32(i)))
		}
		outcomes = append(outcomes, describeCall(t, in, function, n, to, from))
	}
	return outcomes
}

// run gives the outcomes of all calls, and the rollbacks of the late ones.
func (c *lateCall) run(t *testing.T, config Config) (outcomes []string, rollbacks uint64, stats *Stats) {
	in := newChunks(t, config)
	outcomes, rollbacks = warm(t, in, c.function), in.Stats().JIT.Rollbacks
	for trip, index := range c.indices {
		setWord(t, in, indicesAt+4*trip, uint32(index))
	}
	for range max(c.repeats, 1) {
		outcomes = append(outcomes, describeCall(t, in, c.function, uint64(c.n), uint64(c.to), uint64(c.from)))
	}
	return outcomes, in.Stats().JIT.Rollbacks - rollbacks, in.Stats()
}

func speculatingConfig(width, height int) Config {
	config := DefaultConfig()
	config.Target, config.Machine.Width, config.Machine.Height = TargetMesh, width, height
	config.JIT.CallThreshold, config.JIT.Verify, config.JIT.Values = 2, true, false
	return config
}

// agreeOnBothEngines runs something on the reference engine, and checks that the fast one counts the same.
func agreeOnBothEngines(t *testing.T, config Config, run func(Config) *Stats) {
	t.Helper()
	config.Sim = SimReference
	reference := run(config)
	config.Sim = SimFast
	fast := run(config)
	if *fast.Cycles != *reference.Cycles || !slices.Equal(fast.Tiles, reference.Tiles) || fast.JIT.Rollbacks != reference.JIT.Rollbacks {
		t.Errorf("the engines count %+v and %+v", *fast.Cycles, *reference.Cycles)
	}
}

func TestSpeculationIsExactOnALateCall(t *testing.T) {
	for i, c := range lateCalls {
		t.Run(c.name, func(t *testing.T) {
			want, _, _ := c.run(t, Config{Target: TargetInterp})
			mesh := [...][2]int{{4, 4}, {3, 2}, {5, 1}}[i%3]
			agreeOnBothEngines(t, speculatingConfig(mesh[0], mesh[1]), func(config Config) *Stats {
				var log strings.Builder
				config.Log = &log
				got, rollbacks, stats := c.run(t, config)
				if !slices.Equal(got, want) || stats.JIT.Bailouts > 0 {
					t.Fatalf("got %q, want %q, after\n%s", got, want, &log)
				}
				if !strings.Contains(log.String(), "spread by speculation") || rollbacks > 0 != c.rollsBack ||
					c.givesUp && !strings.Contains(log.String(), "trips-apart does not hold") {
					t.Fatalf("it rolled back %d times, after\n%s", rollbacks, &log)
				}
				return stats
			})
		})
	}
}

func TestAnInstanceOutlivesACancelledSpeculation(t *testing.T) {
	run := func(config Config, cancels bool) []string {
		in := newChunks(t, config)
		warm(t, in, "spin")
		if cancels {
			// The first trip counts up to zero, and its stores are those of the last ordinary call.
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
			defer cancel()
			if _, err := in.ExportedFunction("spin").Call(ctx, chunkTrips-6, toAt+8*6, 0x30000); !errors.Is(err, context.DeadlineExceeded) {
				t.Fatalf("got %v, want the deadline's error", err)
			}
		}
		return slices.Concat(warm(t, in, "scatter"), warm(t, in, "spin"))
	}
	if got, want := run(speculatingConfig(4, 4), true), run(Config{Target: TargetInterp}, false); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSpeculatedNestsAgreeWithTheInterpreter(t *testing.T) {
	var speculated, rolledBack uint64
	count := *programs / 2
	for seed := *firstProgram; seed < *firstProgram+count; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			binary := wasmgen.Chunks(seed)
			want, _ := outcomes(t, Config{Target: TargetInterp}, binary)
			config := variedConfig(TargetMesh, seed)
			config.JIT.CallThreshold, config.JIT.LoopThreshold = 2, 30
			config.Machine.Width, config.Machine.Height = 3+int(seed%2), 2+int(seed%3)
			if seed%7 == 6 {
				config.JIT.Stress = seed
			}
			agreeOnBothEngines(t, config, func(config Config) *Stats {
				log, stats := agree(t, config, binary, want)
				if config.Sim == SimFast && strings.Contains(log, "spread by speculation") {
					speculated, rolledBack = speculated+1, rolledBack+min(stats.JIT.Rollbacks, 1)
				}
				return stats
			})
		})
	}
	if count >= 20 && (speculated < count/2 || rolledBack < count/5) {
		t.Errorf("only %d programs were speculated on, and %d rolled back", speculated, rolledBack)
	}
}
