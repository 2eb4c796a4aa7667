package engine_test

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/state"
	"github.com/rawvm/rawvm/internal/trap"
	"github.com/rawvm/rawvm/internal/wasm"
	"github.com/rawvm/rawvm/target"
	"github.com/rawvm/rawvm/target/mesh"
	"github.com/rawvm/rawvm/target/mesh/engine"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

const memoryPages = 8

// A rig is an instance with one function from an i32 to an i32 and a memory of noise, on the reference engine.
type rig struct {
	*testing.T
	*engine.Engine
	instance *state.Instance
	memory   []byte
}

func newRig(t *testing.T, change func(*engine.Options)) *rig {
	t.Helper()
	module := &wasm.Module{
		Types:    []wasm.Type{{Func: wasm.FuncType{Params: []wasm.ValType{wasm.I32}, Results: []wasm.ValType{wasm.I32}}}},
		Funcs:    []wasm.Func{{}},
		Memories: []wasm.Limits{{Min: memoryPages}},
	}
	instance, err := state.New(module, 1, state.Imports{}, state.MaxMemoryBytes)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(instance.Memories[0].Release)
	options := engine.Options{Machine: mesh.DefaultMachine(), MaxStack: 1 << 20}
	if change != nil {
		change(&options)
	}
	e, err := engine.New(instance, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(e.Close)
	r := &rig{t, e, instance, instance.Memories[0].Bytes}
	_, _ = rand.NewChaCha8([32]byte{}).Read(r.memory)
	return r
}

func (r *rig) compile(text string) target.Code {
	r.Helper()
	f, err := ir.Parse(text)
	if err != nil {
		r.Fatal(err)
	}
	code, err := r.Compile(f, target.Options{Schedule: true, Partition: true, MergeChecks: true, BulkDMA: true, Check: true})
	if err != nil {
		r.Fatal(err)
	}
	return code
}

// call runs code to its end, and gives its results and the cycles that it took.
func (r *rig) call(code target.Code, args ...uint64) (results []uint64, cycles uint64) {
	r.Helper()
	before := r.Cycles()
	exit := r.Enter(code, args)
	if exit.Kind != target.Return {
		r.Fatalf("exit %+v, want a return", exit)
	}
	return exit.Values, r.Cycles() - before
}

func (r *rig) wantTrap(exit *target.Exit, want trap.Kind) {
	r.Helper()
	if exit.Kind != target.Trap || exit.Trap != want {
		r.Fatalf("exit %+v, want the trap %q", exit, want)
	}
}

func smallTiles(o *engine.Options) {
	o.Machine.DataMemory, o.Machine.IntRegs, o.Machine.DMAOutstanding = 16<<10, 32, 1
}

func onEachMachine(t *testing.T, test func(*rig)) {
	for name, change := range map[string]func(*engine.Options){
		"default": nil, "small": smallTiles,
		"large": func(o *engine.Options) { o.Machine.DataMemory = 300_000 },
	} {
		t.Run(name, func(t *testing.T) { test(newRig(t, change)) })
	}
}

// scatter(n, mask) moves n words between pseudo-random addresses under a mask.
const scatter = `func "scatter" params=i32,i32
b0:
  v0:i32 = param
  v1:i32 = param n=1
  v2:i32 = const 1
  v3:i32 = const 1103515245
  v4:i32 = const 12
  jump to=b1
b1:
  v5:i32 = phi v0 v14
  v6:i32 = phi v2 v8
  v7:i32 = i32.mul v6 v3
  v8:i32 = i32.add v7 v5
  v9:i32 = i32.and v8 v1
  v10:i64 = i64.load v9 offset=3
  v11:i32 = i32.shr_u v8 v4
  v12:i32 = i32.and v11 v1
  i64.store v12 v10
  v14:i32 = i32.sub v5 v2
  branch v14 to=b2,b3
b2:
  jump to=b1
b3:
  return
`

func scatterModel(memory []byte, n, mask uint32) {
	for x := uint32(1); n > 0; n-- {
		x = x*1103515245 + n
		binary.LittleEndian.PutUint64(memory[x>>12&mask:], binary.LittleEndian.Uint64(memory[x&mask+3:]))
	}
}

func TestCacheKeepsEveryByte(t *testing.T) {
	onEachMachine(t, func(r *rig) {
		code, want := r.compile(scatter), bytes.Clone(r.memory)
		// The masks give evictions, lines that share an entry, straddling accesses, and a working set that fits.
		for _, mask := range []uint32{0x3ffff, 0x70107, 0x1ff, 0xbff8, 0x7fff} {
			r.call(code, 3000, uint64(mask))
			if scatterModel(want, 3000, mask); !bytes.Equal(r.memory, want) {
				r.Fatalf("memory differs after mask %#x", mask)
			}
		}
	})
}

func TestStoresReachDRAMOnlyAtAnExit(t *testing.T) {
	r := newRig(t, func(o *engine.Options) { o.PollCycles = 50_000 })
	before := bytes.Clone(r.memory)
	if exit := r.Enter(r.compile(scatter), []uint64{1 << 30, 0xfff}); exit.Kind != target.Poll {
		t.Fatalf("exit %+v, want a poll", exit)
	}
	if !bytes.Equal(r.memory, before) {
		t.Error("DRAM changed although every line fits in the cache")
	}
	if r.Unwind(); bytes.Equal(r.memory, before) {
		t.Error("abandoning the activation lost its stores")
	}
}

const (
	peek = `func "peek" params=i32 results=i64
b0:
  v0:i32 = param
  v1:i64 = i64.load v0
  return v1
`
	poke = `func "poke" params=i32,i64
b0:
  v0:i32 = param
  v1:i64 = param n=1
  i64.store v0 v1
  return
`
)

func TestMarkedLinesAreDropped(t *testing.T) {
	onEachMachine(t, func(r *rig) {
		code := r.compile(peek)
		const at = 0x300fc // across two lines
		old := binary.LittleEndian.Uint64(r.memory[at:])
		r.call(code, at)
		binary.LittleEndian.PutUint64(r.memory[at:], ^old)
		if got, _ := r.call(code, at); got[0] != old {
			r.Errorf("read %#x without a mark, want the cached %#x", got[0], old)
		}
		r.instance.Marks.Store(at)
		if got, _ := r.call(code, at); got[0] != ^old {
			r.Errorf("read %#x after a mark, want %#x", got[0], ^old)
		}
		misses := r.Stats().CacheMisses
		r.instance.Marks.All()
		if r.call(code, at); r.Stats().CacheMisses != misses {
			r.Error("lines that equal DRAM were dropped")
		}
	})
}

func TestCrossingCostsWhatItTouches(t *testing.T) {
	r := newRig(t, nil)
	code := r.compile(poke)
	r.call(code, 0, 1)
	_, empty := r.call(code, 0, 2)
	r.call(r.compile(scatter), 3000, 0x7ff8)
	if _, full := r.call(code, 0, 3); full > empty+20 {
		t.Errorf("one store takes %d cycles with a full cache, and %d with an empty one", full, empty)
	}
}

func TestHotLinesSurviveAStream(t *testing.T) {
	r := newRig(t, nil)
	code := r.compile(peek)
	const lines = 2000
	for line := range uint64(lines) {
		r.call(code, 0)
		r.call(code, tilert.LineBytes*(1+line))
	}
	if s := r.Stats(); s.CacheMisses != lines+1 || s.CacheAccesses != 2*lines {
		t.Errorf("%d misses in %d accesses, want %d in %d", s.CacheMisses, s.CacheAccesses, lines+1, 2*lines)
	}
}

func TestStoreOverTheEndWritesNothing(t *testing.T) {
	r := newRig(t, nil)
	before := bytes.Clone(r.memory)
	r.wantTrap(r.Enter(r.compile(poke), []uint64{uint64(len(r.memory) - 7), 0}), trap.MemoryOutOfBounds)
	if !bytes.Equal(r.memory, before) {
		t.Error("part of the store reached memory")
	}
}

func TestBulkMemory(t *testing.T) {
	onEachMachine(t, func(r *rig) {
		const head = "func \"bulk\" params=i32,i32,i32\nb0:\n v0:i32 = param\n v1:i32 = param n=1\n v2:i32 = param n=2\n"
		copyCode, fillCode := r.compile(head+" memory.copy v0 v1 v2\n return\n"), r.compile(head+" memory.fill v0 v1 v2\n return\n")
		want, random := bytes.Clone(r.memory[:1<<14]), rand.New(rand.NewPCG(1, 2))
		for i := range 600 {
			n := random.Uint64N([]uint64{10, 40, 600, 10, 40, 600, 10, 40, 600, 5000}[i%10])
			to := 200 + random.Uint64N(10000)
			from := to - 200 + random.Uint64N(400)
			if i%7 == 0 {
				r.call(fillCode, to, from, n)
				copy(want[to:], bytes.Repeat([]byte{byte(from)}, int(n)))
			} else {
				r.call(copyCode, to, from, n)
				copy(want[to:], want[from:from+n])
			}
			if !bytes.Equal(r.memory[:len(want)], want) {
				r.Fatalf("memory differs after step %d: to %d, from %d, length %d", i, to, from, n)
			}
		}
		end := uint64(len(r.memory))
		r.call(copyCode, end, end, 0)
		r.wantTrap(r.Enter(copyCode, []uint64{0, end - 3, 4}), trap.MemoryOutOfBounds)
		r.wantTrap(r.Enter(fillCode, []uint64{end + 1, 0, 0}), trap.MemoryOutOfBounds)
	})
}

// triangle(n) is n + triangle(n-1).
const triangle = `func "triangle" params=i32 results=i32
b0:
  v0:i32 = param
  v1:i32 = const 1
  branch v0 to=b1,b2
b1:
  v2:i32 = i32.sub v0 v1
  v3 = call v2 func=0 results=i32
  v4:i32 = result v3
  v5:i32 = i32.add v0 v4
  return v5
b2:
  return v0
`

func TestStackPagesThroughDRAM(t *testing.T) {
	onEachMachine(t, func(r *rig) {
		code := r.compile(triangle)
		r.Link(0, code)
		const depth = 30_000
		for range 2 {
			if got, _ := r.call(code, depth); got[0] != depth*(depth+1)/2 {
				r.Fatalf("got %d, want %d", got[0], depth*(depth+1)/2)
			}
			r.wantTrap(r.Enter(code, []uint64{1 << 30}), trap.StackExhausted)
			if frames := len(r.Walk(0, nil, 1<<20)); frames < 1<<20/16 {
				r.Fatalf("walked %d frames of 16 bytes in a stack of 1 MiB", frames)
			}
			r.Unwind()
		}
	})
}

func TestUnlinkedCallsExitAndNest(t *testing.T) {
	r := newRig(t, func(o *engine.Options) { o.CountCalls = true })
	code := r.compile(triangle)
	const depth = 1000
	exit := r.Enter(code, []uint64{depth})
	for exit.Kind == target.Call {
		exit = r.Enter(code, []uint64{exit.Values[0]})
	}
	for range depth {
		exit = r.Resume([]uint64{exit.Values[0]})
	}
	if exit.Kind != target.Return || exit.Values[0] != depth*(depth+1)/2 {
		t.Errorf("exit %+v, want a return of %d", exit, depth*(depth+1)/2)
	}
	r.Link(0, code)
	if r.call(code, 9); r.Calls(0) != 10 {
		t.Errorf("%d calls counted, want 10", r.Calls(0))
	}
}
