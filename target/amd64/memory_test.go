package amd64

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/state"
	"github.com/rawvm/rawvm/internal/trap"
	"github.com/rawvm/rawvm/internal/wasm"
	"github.com/rawvm/rawvm/target"
)

const rigBytes = rigPages * wasm.PageSize

// evaluate gives a scalar expression over parameters its meaning.
func evaluate(v *ir.Value, params []uint64) uint64 {
	switch v.Kind {
	case ir.Param:
		return params[v.Imm]
	case ir.Const:
		return v.Imm
	}
	x, _ := op.Eval(v.Op, evaluate(v.Args[0], params), evaluate(v.Args[len(v.Args)-1], params))
	return x
}

// nearEdge is a 32-bit number close to one at which an address wraps or leaves the memory.
func nearEdge(r *rand.Rand) uint64 {
	return uint64(uint32([]uint64{0, 0, 0, 1 << 12, rigBytes, 1 << 31}[r.IntN(6)] + r.Uint64N(40) - 20))
}

// randomSum builds the kind of arithmetic that address modes take in, from an i32 and an i64 parameter.
func randomSum(r *rand.Rand, b *ir.Block, t op.Type, depth int) *ir.Value {
	pick := func(narrow, wide op.Op) op.Op { return map[op.Type]op.Op{op.I32: narrow, op.I64: wide}[t] }
	if depth == 0 {
		return b.Values[t-op.I32]
	}
	switch r.IntN(8) {
	case 0:
		return b.Const(t, nearEdge(r))
	case 1:
		return b.Compute(pick(op.I32Shl, op.I64Shl), randomSum(r, b, t, depth-1), b.Const(t, r.Uint64N(5)))
	case 2:
		return b.Compute(pick(op.I32And, op.I64And), randomSum(r, b, t, depth-1), b.Const(t, nearEdge(r)))
	case 3:
		return b.Compute(pick(op.I32WrapI64, op.I64ExtendI32U), randomSum(r, b, op.I32+op.I64-t, depth-1))
	case 4, 5:
		return b.Compute(pick(op.I32Add, op.I64Add), randomSum(r, b, t, depth-1), b.Const(t, nearEdge(r)))
	}
	return b.Compute(pick(op.I32Add, op.I64Add), randomSum(r, b, t, depth-1), randomSum(r, b, t, r.IntN(depth)))
}

func TestSumsWrapAsTheirTypeDoes(t *testing.T) {
	r, random := newRig(t), rand.New(rand.NewPCG(3, 0))
	for range 3000 {
		typ := op.I32 + op.Type(random.IntN(2))
		f := ir.NewFunc("sum", 0, []op.Type{op.I32, op.I64}, []op.Type{typ})
		sum := randomSum(random, f.Entry(), typ, random.IntN(5))
		f.Entry().Add(ir.Return, op.None, sum)
		params := []uint64{nearEdge(random), randomValue(random, op.I64).Lo}
		r.want(r.Enter(r.compileFunc(f), params), target.Return, evaluate(sum, params))
	}
}

func TestAccessesWrapTheirAddressButNotTheirOffset(t *testing.T) {
	r, random := newRig(t), rand.New(rand.NewPCG(4, 0))
	_, _ = rand.NewChaCha8([32]byte{}).Read(r.memory.Bytes)
	for o := range op.Count {
		if !o.Has(op.Loads | op.Stores) {
			continue
		}
		inside := 0
		for range 400 {
			if checkAccess(r, random, o) {
				inside++
			}
		}
		if inside < 40 || inside > 360 {
			t.Errorf("%v: %d accesses in 400 were inside the memory", o, inside)
		}
	}
}

func checkAccess(r *rig, random *rand.Rand, o op.Op) (inside bool) {
	info := o.Info()
	typ := max(info.Result, info.Args[len(info.Args)-1])
	f := ir.NewFunc(info.Name, 0, []op.Type{op.I32, op.I64, typ}, []op.Type{typ})
	b, value := f.Entry(), randomValue(random, typ)
	address, offset, result := randomSum(random, b, op.I32, random.IntN(5)), random.Uint64N(2)*nearEdge(random), b.Values[2]
	if random.IntN(2) == 0 {
		result = constant(b, typ, value)
	}
	if o.Has(op.Loads) {
		result = b.Load(o, 0, address, offset)
	} else {
		b.Store(o, 0, address, offset, result)
	}
	b.Add(ir.Return, op.None, result)
	params := slotsOf(f.Params, op.Vector{Lo: nearEdge(random)}, op.Vector{Lo: random.Uint64()<<32 | nearEdge(random)}, value)
	start := evaluate(address, params) + offset
	inside = start+uint64(info.Width) <= rigBytes
	around := r.memory.Bytes[min(start, rigBytes):min(start+32, rigBytes)]
	want, le := slices.Clone(around), binary.LittleEndian
	if inside && o.Has(op.Stores) {
		copy(want, le.AppendUint64(le.AppendUint64(nil, value.Lo), value.Hi)[:info.Width])
	} else if inside {
		var raw [16]byte
		copy(raw[:], around[:info.Width])
		value = op.Vector{Lo: op.Extend(o, le.Uint64(raw[:])), Hi: le.Uint64(raw[8:])}
	}
	code := r.compileFunc(f)
	exit := r.Enter(code, params)
	if (r.outcome(exit) == trap.None) != inside || !bytes.Equal(around, want) || inside && !slices.Equal(exit.Values, slotsOf(f.Results, value)) {
		r.Fatalf("%x at %#x gives %+v and memory %x, want %x and %x\n%v%v", params, start, exit, around, value, want, f, code)
	}
	return inside
}

// bulk compiles a copy or a fill. The arguments that constants lists are fixed.
func bulk(r *rig, kind ir.Kind, constants map[int]uint64) target.Code {
	f := ir.NewFunc("bulk", 0, []op.Type{op.I32, op.I32, op.I32}, nil)
	b := f.Entry()
	args := slices.Clone(b.Values)
	for i, k := range constants {
		args[i] = b.Const(op.I32, k)
	}
	b.Add(kind, op.None, args...)
	b.Add(ir.Return, op.None)
	return r.compileFunc(f)
}

func TestBulkMemoryMatchesTheInterpreter(t *testing.T) {
	r, random := newRig(t), rand.New(rand.NewPCG(5, 0))
	model, err := state.NewMemory(r.memory.Type, rigBytes)
	if err != nil {
		t.Fatal(err)
	}
	defer model.Release()
	noise := make([]byte, rigBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	check := func(kind ir.Kind, to, from, n uint64, constants map[int]uint64) {
		touched := rigBytes - min(rigBytes, 4*n+256)
		copy(r.memory.Bytes[touched:], noise)
		copy(model.Bytes[touched:], noise)
		var want trap.Kind
		if kind == ir.MemoryCopy {
			want = model.Copy(to, from, n)
		} else {
			want = model.Fill(to, byte(from), n)
		}
		r.Interrupt()
		exit, polls := r.Enter(bulk(r, kind, constants), []uint64{to, from, n}), 0
		for ; exit.Kind == target.Poll; polls++ {
			exit = r.Resume(nil)
		}
		if got := r.outcome(exit); got != want || !bytes.Equal(r.memory.Bytes[touched:], model.Bytes[touched:]) {
			t.Fatalf("%v of %d bytes to %#x from %#x with constants %v: %v, want %v, or the memory differs", kind, n, to, from, constants, got, want)
		}
		if want == trap.None && n >= 2*bulkShare && polls == 0 {
			t.Errorf("%v of %d bytes did not poll", kind, n)
		}
	}
	for _, kind := range []ir.Kind{ir.MemoryCopy, ir.MemoryFill} {
		for n := range uint64(300) {
			for range 12 {
				to, from := rigBytes-n+8-random.Uint64N(n+64), rigBytes-n+8-random.Uint64N(n+64)
				check(kind, to, from, n, []map[int]uint64{nil, {2: n}, {1: from, 2: n}}[random.IntN(3)])
			}
			check(kind, 1<<32-1, 0, n, map[int]uint64{2: n})
		}
		for _, distance := range []uint64{1, 33, bulkShare + 5} {
			check(kind, 7, 7+distance, 2*bulkShare+77, nil)
			check(kind, 7+distance, 7, 2*bulkShare+77, nil)
		}
		check(kind, 2, 2, 1<<32-1, nil)
	}
}
