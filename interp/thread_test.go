package interp

import (
	"errors"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/state"
	"github.com/rawvm/rawvm/internal/trap"
	"github.com/rawvm/rawvm/internal/wasm"
	"github.com/rawvm/rawvm/loader"
	"github.com/rawvm/rawvm/profiler"
)

// The functions of events.wat.
const (
	host uint32 = iota
	double
	sum
	outer
	callHost
	indirect
	depth
	spin
	fork
	store
	pick
)

var cold = Options{CallThreshold: Never, LoopThreshold: Never}

func threadOf(tb testing.TB, binary []byte, options Options) *Thread {
	tb.Helper()
	program, err := loader.Load(binary, wasm.Supported)
	if err != nil {
		tb.Fatal(err)
	}
	inst, err := state.New(program.Module, 1, state.Imports{}, state.MaxMemoryBytes)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(inst.Close)
	if kind := inst.Initialize(); kind != trap.None {
		tb.Fatal(kind)
	}
	return New(inst, program, options)
}

func events(tb testing.TB, options Options) *Thread {
	tb.Helper()
	binary, err := os.ReadFile("testdata/events.wasm")
	if err != nil {
		tb.Fatal(err)
	}
	return threadOf(tb, binary, options)
}

func values(slots ...uint64) []uint64 { return slots }

func expect(t *testing.T, got *Event, want Event) {
	t.Helper()
	if len(got.Values) == 0 {
		got.Values = nil
	}
	if !reflect.DeepEqual(*got, want) {
		t.Fatalf("got %+v, want %+v", *got, want)
	}
}

func returns(slots ...uint64) Event { return Event{Kind: Return, Values: slots} }

func expectFrames(t *testing.T, th *Thread, activation int, want ...ir.Pos) {
	t.Helper()
	if got := th.Walk(activation, nil, 10); !slices.Equal(got, want) {
		t.Fatalf("frames are %v, want %v", got, want)
	}
}

func TestCountsAndProfileAreExact(t *testing.T) {
	th := events(t, cold)
	expect(t, th.Enter(sum, values(10)), returns(110))
	// A trip is loop, move, call, shift, return, add, subtract and branch.
	if got := th.Executed(); got != 10*8+1 {
		t.Errorf("executed %d instructions", got)
	}
	want := profiler.Func{
		Calls: 1, Trips: []uint64{10}, Branches: []profiler.Branch{{History: [2][2]uint64{{0, 1}, {1, 8}}}},
		Loops: make([]profiler.Loop, 1),
	}
	if got := th.Profile(sum); !reflect.DeepEqual(*got, want) || th.Profile(double).Calls != 10 || th.Profile(outer) != nil {
		t.Errorf("profile is %+v", got)
	}
	for index, result := range []uint64{10, 20, 20} {
		expect(t, th.Enter(pick, values(uint64(index))), returns(result))
	}
	if got := th.Profile(pick).Switches; !reflect.DeepEqual(got, [][]uint64{{1, 2}}) {
		t.Errorf("switch counts are %v", got)
	}
}

func TestActivationsNest(t *testing.T) {
	th := events(t, cold)
	expect(t, th.Enter(callHost, values(7)), Event{Kind: Call, Func: host, Values: values(7)})
	expect(t, th.Enter(depth, values(1000)), returns(1000))
	expect(t, th.Enter(store, values(wasm.PageSize-15)), Event{Kind: Trap, Trap: trap.MemoryOutOfBounds})
	expectFrames(t, th, 0, ir.Pos{Func: callHost, PC: 1})
	expectFrames(t, th, 1, ir.Pos{Func: store, PC: 2})
	th.Unwind()
	expect(t, th.Resume(values(30)), returns(37))
}

func TestRedirectedCallsGoToTheDriver(t *testing.T) {
	th := events(t, cold)
	expect(t, th.Enter(sum, values(2)), returns(6))
	th.Redirect(double, true)
	expect(t, th.Enter(sum, values(2)), Event{Kind: Call, Func: double, Values: values(2)})
	th.Redirect(double, false)
	expect(t, th.Resume(values(100)), returns(102))
}

func TestIndirectCalls(t *testing.T) {
	th := events(t, cold)
	for range 2 {
		expect(t, th.Enter(indirect, values(0)), returns(42))
	}
	expect(t, th.Enter(indirect, values(1)), Event{Kind: Call, Func: host, Values: values(21)})
	expect(t, th.Resume(values(5)), returns(5))
	// An element of another type, a null one and a missing one.
	for index := uint64(2); index <= 4; index++ {
		expect(t, th.Enter(indirect, values(index)), Event{Kind: Request, Request: state.Request{Kind: state.CallForeign}, Values: values(21, index)})
		expect(t, th.Resume(values(6)), returns(6))
	}
	want := profiler.Targets{Funcs: [4]uint32{double, host}, Counts: [4]uint64{2, 1}, Others: 3}
	if got := th.Profile(indirect).IndirectCalls[0]; got != want {
		t.Errorf("targets are %+v", got)
	}
}

func TestThresholdZeroInterpretsNothing(t *testing.T) {
	th := events(t, Options{})
	expect(t, th.Enter(sum, values(3)), Event{Kind: HotCall, Func: sum, Values: values(3)})
	th.PopFrame()
	expectFrames(t, th, 0)
	expect(t, th.Resume(values(12)), returns(12))
	if th.Executed() != 0 || th.Profile(sum).Calls != 0 {
		t.Error("something was interpreted")
	}
}

func TestAHotCallFiresUntilItsLimitMoves(t *testing.T) {
	th := events(t, Options{CallThreshold: 3, LoopThreshold: Never})
	expect(t, th.Enter(sum, values(10)), Event{Kind: HotCall, Func: double, Values: values(7)})
	expect(t, th.Resume(nil), Event{Kind: HotCall, Func: double, Values: values(6)})
	th.SetCallLimit(double, 8)
	expect(t, th.Resume(nil), Event{Kind: HotCall, Func: double, Values: values(2)})
	th.SetCallLimit(double, Never)
	th.PopFrame()
	expect(t, th.Resume(values(1004)), returns(1110))
}

func TestAHotLoopIsFinishedElsewhere(t *testing.T) {
	th := events(t, Options{CallThreshold: Never, LoopThreshold: 2})
	e := th.Enter(outer, values(5))
	e.Values = e.Values[:2]
	expect(t, e, Event{Kind: HotLoop, Func: sum, Values: values(3, 18)})
	expectFrames(t, th, 0, ir.Pos{Func: sum}, ir.Pos{Func: outer, PC: 2})
	th.SetLoopLimit(sum, 0, 4)
	e = th.Resume(nil)
	e.Values = e.Values[:2]
	expect(t, e, Event{Kind: HotLoop, Func: sum, Values: values(1, 28)})
	th.PopFrame()
	expect(t, th.Resume(values(30)), returns(530))
}

func i32Slots(indices ...uint32) (slots []ir.Slot) {
	for _, index := range indices {
		slots = append(slots, ir.Slot{Index: index, Type: op.I32})
	}
	return slots
}

func TestRebuildThroughInlinedCalls(t *testing.T) {
	th := events(t, cold)
	frames := []ir.Frame{{Func: outer, PC: 2, Slots: i32Slots(1)}, {Func: sum, PC: 2, Slots: i32Slots(0, 1)}, {Func: double, Slots: i32Slots(0)}}
	expect(t, th.Rebuild(frames, values(500, 2, 24, 2)), returns(530))
}

func TestRebuildAtAHeaderAdvances(t *testing.T) {
	th := events(t, Options{CallThreshold: Never})
	expect(t, th.Rebuild([]ir.Frame{{Func: sum, Slots: i32Slots(0, 1)}}, values(1, 40)), returns(42))
}

func TestStackLimits(t *testing.T) {
	expect(t, events(t, cold).Enter(depth, values(100_000)), returns(100_000))
	options := cold
	for _, options.MaxStack = range []uint64{1, 1000, 1 << 20} {
		th := events(t, options)
		expect(t, th.Enter(depth, values(1<<31)), Event{Kind: Trap, Trap: trap.StackExhausted})
		if used := uint64(16*len(th.frames) + slotBytes*len(th.slots)); used > options.MaxStack+clearStride*slotBytes {
			t.Errorf("a stack of %d bytes grew to %d", options.MaxStack, used)
		}
		if th.Unwind(); options.MaxStack > 1 {
			expect(t, th.Enter(depth, values(3)), returns(3))
		}
	}
}

func TestInterruptStopsLoopsAndRecursion(t *testing.T) {
	for fn, args := range map[uint32][]uint64{spin: nil, fork: {60}} {
		th := events(t, cold)
		th.Interrupt()
		expect(t, th.Enter(fn, args), Event{Kind: Poll})
		if th.Executed() > 2*slice {
			t.Errorf("function %d ran %d instructions", fn, th.Executed())
		}
		go th.Interrupt()
		expect(t, th.Resume(nil), Event{Kind: Poll})
	}
}

func TestPollsComeOnTime(t *testing.T) {
	options := cold
	options.PollEvery = 1000
	for fn, args := range map[uint32][]uint64{spin: nil, fork: {60}} {
		th := events(t, options)
		e, before := th.Enter(fn, args), uint64(0)
		for range 100 {
			if ran := th.Executed() - before; e.Kind != Poll || ran < 1000 || ran > 1010 {
				t.Fatalf("function %d: event %d after %d instructions", fn, e.Kind, ran)
			}
			before = th.Executed()
			e = th.Resume(nil)
		}
	}
}

func TestStoresLeaveMarks(t *testing.T) {
	th := events(t, cold)
	th.inst.Marks = state.Marks{}
	expect(t, th.Enter(store, values(600)), returns())
	if th.inst.Marks != (state.Marks{2: 1}) {
		t.Errorf("marks start %v", th.inst.Marks[:4])
	}
}

func TestABodyThatDoesNotTranslate(t *testing.T) {
	th := events(t, cold)
	m := th.inst.Module
	m.Binary[m.Funcs[double].Start+1] = 0xff
	e := th.Enter(sum, values(1))
	if refusal := new(wasm.Error); e.Kind != Error || e.Func != double || !errors.As(e.Err, &refusal) {
		t.Fatalf("got %+v", e)
	}
	expectFrames(t, th, 0, ir.Pos{Func: sum, PC: 2})
}

func BenchmarkCallsInALoop(b *testing.B) {
	events(b, cold).Enter(sum, values(uint64(b.N)))
}
