package amd64

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/trap"
	"github.com/rawvm/rawvm/target"
)

var (
	integerEdges = []uint64{
		0, 1, 2, 3, 5, 7, 8, 9, 15, 16, 31, 32, 33, 63, 64, 0x7f, 0x80, 0xff, 0x7fff, 0x8000, 0xffff, 1<<31 - 1, 1 << 31, 1<<32 - 1,
		1 << 32, 1<<53 + 1, 1<<63 - 1, 1 << 63, 1<<63 + 1<<39 + 1, 1<<63 + 1<<10 + 1, math.MaxUint64 - 6, math.MaxUint64 - 1, math.MaxUint64,
	}
	floatEdges = []float64{
		0, 0.5, 0.9, 1, 1.5, 2.5, 1<<31 - 128, 1<<31 - 0.5, 1 << 31, 1<<31 + 0.5, 1<<31 + 1, 1<<32 - 256, 1<<32 - 0.5, 1 << 32,
		1<<63 - 1<<39, 1<<63 - 1024, 1 << 63, 1<<63 + 2048, 1<<64 - 2048, 1 << 64, 1e-40, 5e-324, 1e300, math.Inf(1),
	}
)

// edges lists the values of a scalar type at which operations tend to go wrong.
func edges(t op.Type) []uint64 {
	var values []uint64
	switch t {
	case op.F32:
		values = []uint64{0x7fc00000, 0xffc00001, 0x7f800002, 0xffa00003}
		for _, x := range floatEdges {
			values = append(values, uint64(math.Float32bits(float32(x))), uint64(math.Float32bits(float32(-x))))
		}
	case op.F64:
		values = []uint64{0x7ff8 << 48, 0xfff8<<48 + 1<<30, 0x7ff0<<48 + 2, 0xfff4<<48 + 3<<29}
		for _, x := range floatEdges {
			values = append(values, math.Float64bits(x), math.Float64bits(-x))
		}
	default:
		for _, n := range integerEdges {
			values = append(values, n&ir.AllOnes(t))
		}
	}
	return values
}

var edgesByType = [...][]uint64{op.I32: edges(op.I32), op.I64: edges(op.I64), op.F32: edges(op.F32), op.F64: edges(op.F64), op.Ref: edges(op.Ref)}

func randomValue(r *rand.Rand, t op.Type) op.Vector {
	if t != op.V128 {
		if r.IntN(4) == 0 {
			return op.Vector{Lo: r.Uint64() >> r.IntN(64) & ir.AllOnes(t)}
		}
		return op.Vector{Lo: edgesByType[t][r.IntN(len(edgesByType[t]))]}
	}
	shapes := []struct {
		replace op.Op
		lane    op.Type
	}{
		{op.I8x16ReplaceLane, op.I32}, {op.I16x8ReplaceLane, op.I32}, {op.I32x4ReplaceLane, op.I32},
		{op.I64x2ReplaceLane, op.I64}, {op.F32x4ReplaceLane, op.F32}, {op.F64x2ReplaceLane, op.F64},
	}
	shape, v := shapes[r.IntN(len(shapes))], op.Vector{}
	for lane := range shape.replace.Info().Lanes {
		if r.IntN(16) != 0 {
			v = op.EvalVector(shape.replace, v, randomValue(r, shape.lane), op.Vector{}, lane)
		}
	}
	return v
}

// shuffleIndices makes patterns of bytes or of 32-bit lanes, from one operand or both.
func shuffleIndices(r *rand.Rand) (v op.Vector) {
	run, first := []uint64{1, 4}[r.IntN(2)], r.Uint64N(2)*16
	span, index := 16+r.Uint64N(2)*(16-first), uint64(0)
	for lane := range uint8(16) {
		if index++; uint64(lane)%run == 0 {
			index = first + r.Uint64N(span/run)*run
		}
		v = op.EvalVector(op.I8x16ReplaceLane, v, op.Vector{Lo: index}, op.Vector{}, lane)
	}
	return v
}

func randomOperands(r *rand.Rand, o op.Op) (args [3]op.Vector) {
	for i, t := range o.Info().Args {
		args[i] = randomValue(r, t)
	}
	if o == op.I8x16Shuffle {
		args[2] = shuffleIndices(r)
	}
	return args
}

func meaning(o op.Op, args [3]op.Vector, lane uint8) (op.Vector, trap.Kind) {
	if o.Has(op.Vectors) {
		return op.EvalVector(o, args[0], args[1], args[2], lane), trap.None
	}
	x, cause := op.Eval(o, args[0].Lo, args[1].Lo)
	return op.Vector{Lo: x}, cause
}

func slotsOf(types []op.Type, values ...op.Vector) (slots []uint64) {
	for i, t := range types {
		slots = appendSlots(slots, t, []uint64{values[i].Lo, values[i].Hi})
	}
	return slots
}

// A supply is how an operand reaches its operation.
type supply int

const (
	inRegister supply = iota
	asConstant
	fromMemory
	sameAsFirst
	supplies
)

var wholeLoads = [...]op.Op{op.I32: op.I32Load, op.I64: op.I64Load, op.F32: op.F32Load, op.F64: op.F64Load, op.V128: op.V128Load}

// operandsInMemory is a variable, so that it does not move.
var operandsInMemory [3]op.Vector

type opTrial struct {
	op        op.Op
	lane      uint8
	supplies  [3]supply
	constants [3]op.Vector
	// keepsOperands makes the operands outlive the operation, which must then not destroy them.
	keepsOperands bool
	// use, if not nil, takes the result as its condition.
	use *choice
}

func constant(b *ir.Block, t op.Type, bits op.Vector) *ir.Value {
	v := b.Const(t, bits.Lo)
	v.ImmHigh = bits.Hi
	return v
}

func (o *opTrial) function() *ir.Func {
	info := o.op.Info()
	f := ir.NewFunc(info.Name, 0, info.Args, []op.Type{info.Result})
	b := f.Entry()
	params := slices.Clone(b.Values)
	args := slices.Clone(params)
	for i, t := range info.Args {
		switch o.supplies[i] {
		case asConstant:
			args[i] = constant(b, t, o.constants[i])
		case fromMemory:
			args[i] = b.RawLoad(wholeLoads[t], b.Const(op.I64, uint64(uintptr(unsafe.Pointer(&operandsInMemory)))), int32(16*i))
		case sameAsFirst:
			args[i] = args[0]
		}
	}
	results := []*ir.Value{b.Compute(o.op, args...)}
	results[0].Imm = uint64(o.lane)
	if o.use != nil {
		o.use.finish(b, results[0])
		return f
	}
	if o.keepsOperands {
		results, f.Results = append(results, params...), append(f.Results, info.Args...)
	}
	b.Add(ir.Return, op.None, results...)
	return f
}

func randomTrial(r *rand.Rand, o op.Op) opTrial {
	info := o.Info()
	trial := opTrial{op: o, lane: uint8(r.IntN(max(int(info.Lanes), 1))), constants: randomOperands(r, o), keepsOperands: r.IntN(2) == 0}
	for i, t := range info.Args {
		s := supply(r.IntN(int(supplies)))
		if s == asConstant || t != op.Ref && (s != sameAsFirst || t == info.Args[0] && i == 1) {
			trial.supplies[i] = s
		}
	}
	return trial
}

// checker compiles the trial, and returns a function that compares it with the operation's meaning.
func (o *opTrial) checker(r *rig) func(params [3]op.Vector) {
	f := o.function()
	code := r.compileFunc(f)
	return func(params [3]op.Vector) {
		args := params
		for i, s := range o.supplies {
			switch s {
			case asConstant:
				args[i] = o.constants[i]
			case sameAsFirst:
				args[i] = args[0]
			}
		}
		operandsInMemory = args
		result, cause := meaning(o.op, args, o.lane)
		if o.use != nil {
			result = o.use.meaning(result)
		}
		exit := r.Enter(code, slotsOf(f.Params, params[:]...))
		if exit.Kind == target.Trap {
			r.Unwind()
		}
		want := slotsOf(f.Results, result, params[0], params[1], params[2])
		if exit.Trap != cause || cause == trap.None && !slices.Equal(exit.Values, want) {
			r.Fatalf("%x gives %x (%v), want %x (%v)\n%v%v", args, exit.Values, exit.Trap, want, cause, f, code)
		}
	}
}

func TestEveryOperationHasItsMeaning(t *testing.T) {
	for o := op.Invalid + 1; o < op.Count; o++ {
		if o.Has(op.Loads | op.Stores) {
			continue
		}
		t.Run(fmt.Sprint(o), func(t *testing.T) {
			r, random, types := newRig(t), rand.New(rand.NewPCG(1, uint64(o))), o.Info().Args
			check := (&opTrial{op: o}).checker(r)
			for range 500 {
				check(randomOperands(random, o))
			}
			if !o.Has(op.Vectors) {
				for _, a := range edgesByType[types[0]] {
					for _, b := range edgesByType[types[len(types)-1]] {
						check([3]op.Vector{{Lo: a}, {Lo: b}})
					}
				}
			}
			for range 60 * len(types) {
				trial := randomTrial(random, o)
				check := trial.checker(r)
				for range 15 {
					check(randomOperands(random, o))
				}
			}
		})
	}
}
