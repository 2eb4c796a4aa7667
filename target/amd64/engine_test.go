package amd64

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/trap"
	"github.com/rawvm/rawvm/target"
)

// triangle(n) is n + triangle(n-1), and reads beyond the memory when it gets to 1<<31.
const triangle = `func "triangle" params=i32 results=i32
b0:
  v0:i32 = param
  v1:i32 = const -1
  v2:i32 = const 0x80000000
  v3:i32 = i32.and v0 v2
  v4:i32 = i32.load v3 at=0:3
  branch v0 to=b1,b2
b1:
  v5:i32 = i32.add v0 v1
  v6 = call v5 func=0 results=i32 at=0:7
  v7:i32 = result v6 n=0
  v8:i32 = i32.add v7 v0
  return v8
b2:
  return v0`

func TestCallsExitUntilLinked(t *testing.T) {
	r := newRig(t)
	code := r.compileText(triangle)
	r.want(r.Enter(code, []uint64{100}), target.Call, 99)
	r.Link(0, code)
	r.want(r.Enter(code, []uint64{99}), target.Return, 4950)
	r.Link(0, nil)
	r.want(r.Resume([]uint64{4950}), target.Return, 5050)
	r.want(r.Enter(code, []uint64{1}), target.Call, 0)
}

func TestTrapsLeaveFramesToWalk(t *testing.T) {
	r := newRig(t)
	code := r.compileText(triangle)
	r.want(r.Enter(code, []uint64{5}), target.Call, 4)
	if exit := r.Enter(code, []uint64{1 << 31}); exit.Trap != trap.MemoryOutOfBounds {
		t.Fatalf("exit %+v", exit)
	}
	if got := r.Walk(0, r.Walk(1, nil, 9), 9); !slices.Equal(got, []ir.Pos{{PC: 3}, {PC: 7}}) {
		t.Errorf("walked %v", got)
	}
	r.Unwind()
	r.Link(0, code)
	exit := r.Enter(code, []uint64{1 << 30})
	if frames := len(r.Walk(1, nil, rigStack)); exit.Trap != trap.StackExhausted || frames < rigStack/32 {
		t.Errorf("exit %+v after %d frames", exit, frames)
	}
	r.Unwind()
	r.want(r.Resume([]uint64{10}), target.Return, 15)
}

func TestActivationsExhaustTheStack(t *testing.T) {
	r := newRig(t)
	code := r.compileText(triangle)
	exit := r.Enter(code, []uint64{1})
	for exit.Kind == target.Call {
		exit = r.Enter(code, []uint64{1})
	}
	if exit.Trap != trap.StackExhausted {
		t.Errorf("exit %+v", exit)
	}
}

// relay passes its parameters to function 1, and returns that one's results and then the parameters. If the callee
// leaves, it is a guard that gives the interpreter its parameters.
func relay(types []op.Type) (caller, callee *ir.Func) {
	caller = ir.NewFunc("caller", 0, types, slices.Concat(types, types))
	b := caller.Entry()
	params := slices.Clone(b.Values)
	call := b.Add(ir.Call, op.None, params...)
	call.Index, call.Call = 1, &ir.CallInfo{Results: types}
	var results []*ir.Value
	var slots []ir.Slot
	for i, t := range types {
		results, slots = append(results, b.Add(ir.Result, t, call)), append(slots, ir.Slot{Type: t})
		results[i].Imm = uint64(i)
	}
	b.Add(ir.Return, op.None, append(results, params...)...)

	callee = ir.NewFunc("callee", 1, types, types)
	b = callee.Entry()
	params = slices.Clone(b.Values)
	guard := b.Add(ir.Guard, op.None, append([]*ir.Value{b.Load(op.I32Load, 0, b.Const(op.I32, 0), 0)}, params...)...)
	guard.Snapshot = &ir.Snapshot{Frames: []ir.Frame{{Slots: slots}}}
	b.Add(ir.Return, op.None, params...)
	return caller, callee
}

func TestAnyNumberOfValuesCross(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 0))
	for _, n := range []int{0, 1, 12, 30, 60, 1000} {
		r, types := newRig(t), make([]op.Type, n)
		values := func() []uint64 {
			var list []op.Vector
			for _, t := range types {
				list = append(list, randomValue(random, t))
			}
			return slotsOf(types, list...)
		}
		for i := range types {
			types[i] = op.I32 + op.Type(random.IntN(6))
		}
		callerFunc, calleeFunc := relay(types)
		caller, callee, args, results := r.compileFunc(callerFunc), r.compileFunc(calleeFunc), values(), values()
		r.want(r.Enter(caller, args), target.Call, args...)
		r.want(r.Resume(results), target.Return, slices.Concat(results, args)...)
		r.Link(1, callee)
		r.want(r.Enter(caller, args), target.Return, slices.Concat(args, args)...)
		r.memory.Bytes[0] = 1
		r.want(r.Enter(caller, args), target.Leave, args...)
		if exit := r.Enter(callee, results); !exit.Ended || exit.Code != callee {
			t.Errorf("exit %+v, want the end of an activation", exit)
		}
		r.want(r.Resume(results), target.Return, slices.Concat(results, args)...)
	}
}

// spin counts trips in a float, in a cycle with two entries, until the memory's first word is not zero.
const spin = `func "spin" params=i32 results=f64
b0:
  v0:i32 = param
  v1:f64 = const 0x3ff0000000000000
  v9:i32 = const 0
  branch v0 to=b1,b2
b1:
  jump to=b3
b2:
  jump to=b4
b3: preds=b1,b5
  v2:f64 = phi v1 v4
  jump to=b4
b4: preds=b2,b3
  v3:f64 = phi v1 v2
  v4:f64 = f64.add v3 v1
  v5:i32 = i32.load v9
  branch v5 to=b6,b5
b5:
  jump to=b3
b6:
  return v4`

func TestLoopsStopForAnInterruptButNotForTheCollector(t *testing.T) {
	r := newRig(t)
	go func() {
		runtime.GC()
		r.Interrupt()
	}()
	r.want(r.Enter(r.compileText(spin), []uint64{0}), target.Poll)
	r.memory.Bytes[0] = 1
	if exit := r.Resume(nil); exit.Kind != target.Return || op.EvalF64Gt(exit.Values[0], 0x3ff0<<48) == 0 {
		t.Errorf("exit %+v", exit)
	}
}

func TestGoKeepsItsOwnFaults(t *testing.T) {
	needHost(t)
	defer func() {
		if _, ok := recover().(runtime.Error); !ok {
			t.Error("no panic from Go's run time")
		}
	}()
	t.Log(*pointerToNothing)
}

var pointerToNothing *int

func TestUnsupportedCodeIsAnError(t *testing.T) {
	r := newRig(t)
	f := parse(t, "func \"f\" params=i32\nb0:\n v0:i32 = param\n i32.store v0 v0 memory=1\n return")
	if _, err := r.Compile(f, target.Options{}); err == nil || !strings.Contains(err.Error(), "a second memory") {
		t.Errorf("error %v", err)
	}
}

// tally is a variable, so that it does not move.
var tally [2]uint64

// countDown adds n to the tally and goes on at the address in the word after it, until n is zero.
const countDown = `func "countDown" params=i64,i64 results=i64
b0:
  v0:i64 = param
  v1:i64 = param n=1
  v2:i64 = raw.i64.load v0 offset=-8
  v3:i32 = i64.eqz v1
  branch v3 to=b2,b1
b1:
  v4:i64 = i64.add v2 v1
  raw.i64.store v0 v4 offset=-8
  v5:i64 = const -1
  v6:i64 = i64.add v1 v5
  v7:i64 = raw.i64.load v0
  jump.tail v0 v6 v7
b2:
  return v2`

func TestCoreChainsTailJumps(t *testing.T) {
	needHost(t)
	core, err := NewCore()
	if err != nil {
		t.Fatal(err)
	}
	defer core.Close()
	code, err := core.Compile(parse(t, countDown), true)
	if err != nil {
		t.Fatal(err)
	}
	const n = 10_000_000 // as calls, they would not fit on the stack
	tally = [2]uint64{0, code.Address()}
	if got, err := core.Run(code, []uint64{uint64(uintptr(unsafe.Pointer(&tally[1]))), n}); err != nil || got[0] != n*(n+1)/2 {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := core.Run(code, []uint64{16, 0}); !errors.Is(err, ErrStopped) {
		t.Errorf("a bad pointer gives %v", err)
	}
	if _, err := core.Compile(parse(t, triangle), false); err == nil {
		t.Error("compiled a call without an instance")
	}
}

func BenchmarkExit(b *testing.B) {
	r := newRig(b)
	code := r.compileText("func \"f\"\nb0:\n jump to=b1\nb1:\n v0 = call func=0\n jump to=b1")
	r.Enter(code, nil)
	for b.Loop() {
		r.Resume(nil)
	}
}

func BenchmarkEnter(b *testing.B) {
	r := newRig(b)
	code, args := r.compileText(triangle), []uint64{0}
	for b.Loop() {
		r.Enter(code, args)
	}
}
