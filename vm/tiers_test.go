package vm

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/jit"
	"github.com/rawvm/rawvm/target"
)

func TestALoopIsEnteredInMidRun(t *testing.T) {
	forSetups(t, tiered, func(t *testing.T, config Config) {
		in := newGuest(t, config, identity)
		expect(t, in, 10_000*9_999/2, "sum", 10_000)
		if s := in.Stats(); s.JIT.OSREntries != 1 || s.InterpretedInstructions > 1000 {
			t.Errorf("%d entries, %d instructions interpreted", s.JIT.OSREntries, s.InterpretedInstructions)
		}
	})
}

func TestAnInnerLoopLeadsToTheLoopsAroundIt(t *testing.T) {
	forSetups(t, tiered, func(t *testing.T, config Config) {
		in := newGuest(t, config, identity)
		expect(t, in, 40*40*40, "nest", 40)
		if entries := in.Stats().JIT.OSREntries; entries == 0 || entries >= 30 {
			t.Errorf("compiled code was entered %d times in 40 trips of the outermost loop", entries)
		}
	})
}

func TestACutOffPathIsTakenLate(t *testing.T) {
	forSetups(t, tiered, func(t *testing.T, config Config) {
		in := newGuest(t, config, identity)
		expect(t, in, 1000+9000*999, "late", 10_000, 1000)
		if s := in.Stats(); s.JIT.Deopts == 0 || s.JIT.Deopts > 200 || s.InterpretedInstructions > 10_000 {
			t.Errorf("%d guards failed, %d instructions interpreted", s.JIT.Deopts, s.InterpretedInstructions)
		}
	})
}

func TestRecompilationIsBounded(t *testing.T) {
	forSetups(t, tiered, func(t *testing.T, config Config) {
		config.JIT.DeoptLimit = 3
		in := newGuest(t, config, identity)
		expect(t, in, 500*78, "phases", 500)
		if regions := in.Stats().JIT.Regions; regions < 2 || regions > config.JIT.DeoptLimit+2 {
			t.Errorf("%d regions were compiled", regions)
		}
	})
}

func TestLeavingAndEnteringAgainGrowsNoStack(t *testing.T) {
	forSetups(t, tiered, func(t *testing.T, config Config) {
		config.JIT.LoopThreshold, config.JIT.FailureLimit, config.MaxStack = 5000, math.MaxInt32, 64<<10
		config.JIT.CallThreshold = math.MaxUint64
		config.JIT.SpeculateLoops = false // giving that up would recompile the loop with the path that fails
		in := newGuest(t, config, identity)
		expect(t, in, 6000+4000*5999, "late", 10_000, 6000)
		if deopts := in.Stats().JIT.Deopts; deopts < 1000 || cap(in.activations) > 8 {
			t.Errorf("%d failed guards needed room for %d activations", deopts, cap(in.activations))
		}
	})
}

func TestARegionThatCannotBeCompiledIsInterpreted(t *testing.T) {
	forSetups(t, tiered, func(t *testing.T, config Config) {
		config.JIT.MaxRegion = 1
		in := newGuest(t, config, identity)
		expect(t, in, 1000*999/2, "sum", 1000)
		if s := in.Stats().JIT; s.Bailouts == 0 || s.Regions > 0 {
			t.Errorf("%d bailouts and %d regions", s.Bailouts, s.Regions)
		}
	})
}

// brokenEngine panics when it compiles, and so never runs.
type brokenEngine struct{ target.Engine }

func (brokenEngine) Compile(*ir.Func, target.Options) (target.Code, error) { panic("broken") }

func TestAPanicInTheCompilerLeavesTheRegionInterpreted(t *testing.T) {
	config := DefaultConfig()
	config.Target = TargetMesh
	r := newRuntime(t, config)
	r.DefineFunc("env", "host", []ValueType{I32}, []ValueType{I32}, identity)
	in := instantiate(t, r, "tiers")
	var log strings.Builder
	var err error
	if in.compiler, err = jit.New(in.module.program, in.thread, brokenEngine{}, jit.Options{Settings: config.JIT, Log: &log}); err != nil {
		t.Fatal(err)
	}
	if expect(t, in, 1000*999/2, "sum", 1000); !strings.Contains(log.String(), "stays interpreted: the compiler failed: broken") {
		t.Errorf("the log is\n%s", &log)
	}
}

func TestBackgroundCodeIsInstalled(t *testing.T) {
	forSetups(t, func(s setup) bool { return s.background }, func(t *testing.T, config Config) {
		in := newGuest(t, config, identity)
		expect(t, in, 144, "fib", 12)
		in.queue.worker.Wait()
		expect(t, in, 144, "fib", 12)
		before := in.Stats().InterpretedInstructions
		expect(t, in, 6765, "fib", 20)
		if more := in.Stats().InterpretedInstructions - before; more > 0 {
			t.Errorf("%d more instructions were interpreted", more)
		}
	})
}

func TestTrapsAreTheSameInEachTier(t *testing.T) {
	kinds := []TrapKind{
		TrapUnreachable, TrapDivideByZero, TrapMemoryOutOfBounds, TrapMemoryOutOfBounds,
		TrapIndirectCallMismatch, TrapUninitializedElement, TrapUndefinedElement,
	}
	forSetups(t, anySetup, func(t *testing.T, config Config) {
		for how, kind := range kinds {
			reference, in := newGuest(t, Config{Target: TargetInterp}, identity), newGuest(t, config, identity)
			want, got := expectTrap(t, reference, kind, "fail", 500, uint64(how)), expectTrap(t, in, kind, "fail", 500, uint64(how))
			if outermost := want.Frames[len(want.Frames)-1]; outermost.Name != "fail" || !slices.Equal(got.Frames, want.Frames) {
				t.Errorf("%v:\n%swant\n%s", kind, got.Backtrace(), want.Backtrace())
			}
			if !bytes.Equal(in.state.Memories[0].Bytes, reference.state.Memories[0].Bytes) {
				t.Errorf("%v: the memories differ", kind)
			}
			expect(t, in, 30*30*30, "nest", 30)
		}
	})
}

func TestTheHostReadsWritesAndGrowsMemory(t *testing.T) {
	forSetups(t, anySetup, func(t *testing.T, config Config) {
		in := newGuest(t, config, func(_ context.Context, caller *Instance, slots []uint64) error {
			memory := caller.Memory()
			if slots[0]%50 == 49 {
				memory.Grow(1)
			}
			word, _ := memory.Read(16, 4)
			memory.Write(memory.Size()-4, word)
			slots[0] = uint64(binary.LittleEndian.Uint32(word)) | 0xdead<<32
			return nil
		})
		expect(t, in, 300*299, "visit", 300)
		if size := in.ExportedMemory("memory").Size(); size != 7<<16 {
			t.Errorf("the memory has %d bytes", size)
		}
	})
}

func TestTheHostCallsBack(t *testing.T) {
	forSetups(t, anySetup, func(t *testing.T, config Config) {
		in := newGuest(t, config, callBack)
		expect(t, in, 501, "bounce", 500)
		expect(t, in, 40*39/2, "visit", 40)
		if calls := in.ExportedGlobal("calls").Get(); calls != 501+40*39/2 {
			t.Errorf("the global counts %d calls", calls)
		}
		if trap := expectTrap(t, in, TrapStackExhausted, "bounce", math.MaxUint32); !trap.Truncated || trap.Frames[0].Name != "bounce" {
			t.Errorf("the backtrace is\n%s", trap.Backtrace())
		}
		expect(t, in, 3, "bounce", 2)
	})
}

func TestTheHostSurvivesATrapInItsCallBack(t *testing.T) {
	forSetups(t, anySetup, func(t *testing.T, config Config) {
		in := newGuest(t, config, func(ctx context.Context, caller *Instance, _ []uint64) error {
			_, err := caller.ExportedFunction("fail").Call(ctx, 0, 1)
			if trap, ok := errors.AsType[*TrapError](err); !ok || len(trap.Frames) != 2 {
				t.Errorf("the call back gives %#v", err)
			}
			return nil
		})
		expect(t, in, 100*99/2, "visit", 100)
	})
}

func TestAHostFunctionFails(t *testing.T) {
	cause := errors.New("no more")
	forSetups(t, anySetup, func(t *testing.T, config Config) {
		for _, panics := range []bool{false, true} {
			in := newGuest(t, config, func(_ context.Context, _ *Instance, slots []uint64) error {
				if slots[0] < 100 {
					return nil
				}
				if panics {
					panic(cause)
				}
				return cause
			})
			_, err := in.ExportedFunction("visit").Call(t.Context(), 200)
			if _, panicked := errors.AsType[*PanicError](err); !errors.Is(err, cause) || panicked != panics {
				t.Errorf("the call gives %v", err)
			}
			expect(t, in, 100*99/2, "visit", 100)
		}
	})
}

func TestDeepRecursion(t *testing.T) {
	forSetups(t, anySetup, func(t *testing.T, config Config) {
		in := newGuest(t, config, identity)
		expect(t, in, 100_000, "descend", 100_000)
		config.JIT.Only = "ping"
		expect(t, newGuest(t, config, identity), 50_000, "ping", 50_000)
	})
}

func TestEndlessRecursionTraps(t *testing.T) {
	forSetups(t, anySetup, func(t *testing.T, config Config) {
		config.MaxStack, config.JIT.Only = 1<<20, "endless|ping"
		in := newGuest(t, config, identity)
		if trap := expectTrap(t, in, TrapStackExhausted, "endless"); len(trap.Frames) != maxBacktrace || !trap.Truncated {
			t.Errorf("the backtrace is\n%s", trap.Backtrace())
		}
		_ = expectTrap(t, in, TrapStackExhausted, "ping", math.MaxUint32)
		expect(t, in, 100, "ping", 100)
	})
}

func TestInstancesShareAMemoryAndAGlobal(t *testing.T) {
	forSetups(t, anySetup, func(t *testing.T, config Config) {
		owner := newGuest(t, config, identity)
		owner.runtime.Register("tiers", owner)
		share := instantiate(t, owner.runtime, "peer").ExportedFunction("share")
		if _, err := share.Call(t.Context(), 100); err != nil || owner.ExportedGlobal("calls").Get() != 800 {
			t.Errorf("the global is %d, with error %v", owner.ExportedGlobal("calls").Get(), err)
		}
		if _, err := share.Call(t.Context(), 1); errors.Join(err, owner.Close()) != nil {
			t.Fatal(err)
		}
		if _, err := share.Call(t.Context(), 1); !errors.Is(err, ErrClosed) {
			t.Errorf("a call into a closed instance gives %v", err)
		}
	})
}

func TestEndlessRecursionBetweenInstancesTraps(t *testing.T) {
	forSetups(t, anySetup, func(t *testing.T, config Config) {
		r := newRuntime(t, config)
		in := instantiate(t, r, "table")
		for place := range uint64(2) {
			r.Register("previous", in)
			in = instantiate(t, r, "ring")
			if _, err := in.ExportedFunction("join").Call(t.Context(), place); err != nil {
				t.Fatal(err)
			}
		}
		_ = expectTrap(t, in, TrapStackExhausted, "next", 0)
	})
}

func TestCancellation(t *testing.T) {
	forSetups(t, anySetup, func(t *testing.T, config Config) {
		in := newGuest(t, config, identity)
		for name, args := range map[string][]uint64{"spin": nil, "fib": {1000}, "visit": {math.MaxUint32}} {
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
			_, err := in.ExportedFunction(name).Call(ctx, args...)
			if cancel(); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("%s gives %v", name, err)
			}
			expect(t, in, 30*30*30, "nest", 30)
		}
	})
}

func TestClosingStopsACall(t *testing.T) {
	forSetups(t, anySetup, func(t *testing.T, config Config) {
		in := newGuest(t, config, identity)
		closed := make(chan error)
		time.AfterFunc(5*time.Millisecond, func() { closed <- in.Close() })
		_, err := in.ExportedFunction("nest").Call(context.Background(), math.MaxUint32)
		if closeErr := <-closed; !errors.Is(err, ErrClosed) || closeErr != nil || in.Memory() != nil {
			t.Errorf("the call gives %v, and Close %v", err, closeErr)
		}
	})
}

func TestTheCycleLimit(t *testing.T) {
	forSetups(t, onMesh, func(t *testing.T, config Config) {
		config.MaxCycles = 1_000_000
		in := newGuest(t, config, identity)
		_, err := in.ExportedFunction("spin").Call(t.Context())
		total := in.Stats().Cycles.Total
		if _, ok := errors.AsType[*CycleLimitError](err); !ok || total <= config.MaxCycles || total > config.MaxCycles+2*limitPeriod {
			t.Errorf("%v, after %d cycles", err, total)
		}
	})
}

// exercise runs a little of everything.
func exercise(t *testing.T, config Config) *Instance {
	in := newGuest(t, config, callBack)
	expect(t, in, 30*30*30, "nest", 30)
	expect(t, in, 100+900*99, "late", 1000, 100)
	expect(t, in, 40*39/2, "visit", 40)
	expect(t, in, 610, "fib", 15)
	_ = expectTrap(t, in, TrapDivideByZero, "fail", 100, 1)
	return in
}

func TestCyclesRepeatAndAddUp(t *testing.T) {
	forSetups(t, onMesh, func(t *testing.T, config Config) {
		first := exercise(t, config).Stats()
		c := first.Cycles
		if c.Total != c.Mesh+c.Interpreter+c.HostCalls+c.Compile+c.Collector || c.Interpreter != 12*first.InterpretedInstructions || min(c.Mesh, c.HostCalls, c.Compile) == 0 {
			t.Errorf("the cycles are %+v", c)
		}
		for _, tile := range first.Tiles {
			if tile.Instructions+tile.Stalls.Total() != c.Mesh {
				t.Errorf("tile %+v does not add up to %d", tile, c.Mesh)
			}
		}
		for _, config.Profile = range []bool{false, true} {
			if again := exercise(t, config).Stats(); *again.Cycles != *c || !reflect.DeepEqual(again.Tiles, first.Tiles) {
				t.Errorf("with profiling %v the cycles are %+v, but were %+v", config.Profile, again.Cycles, c)
			}
		}
	})
}

func TestCrossingsAllocateNothing(t *testing.T) {
	forSetups(t, func(s setup) bool { return !s.background }, func(t *testing.T, config Config) {
		// The fast simulator allocates while it translates, which it does in the background.
		config.JIT.Only, config.Sim = "ping|visit", SimReference
		in := newGuest(t, config, identity)
		for _, name := range []string{"ping", "visit"} {
			f, slots := in.ExportedFunction(name), make([]uint64, 1)
			call := func() {
				slots[0] = 100
				if err := f.CallWithStack(t.Context(), slots); err != nil {
					t.Fatal(err)
				}
			}
			for range 100 {
				call()
			}
			if n := testing.AllocsPerRun(10, call); n > 0 {
				t.Errorf("%s allocates %v times", name, n)
			}
		}
	})
}
