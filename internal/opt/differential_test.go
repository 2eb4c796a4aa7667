package opt

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/trap"
)

// machine runs the scalar part of the IR, as the judge of what a pass must preserve.
type machine struct {
	memory  [96]byte
	globals [2]uint64
}

// run describes how a function ends, and the state that it leaves.
func run(f *ir.Func, args ...uint64) string {
	var m machine
	for i := range m.memory {
		m.memory[i] = byte(i * 37)
	}
	values := make([]uint64, f.NumValues())
	read := func(list []*ir.Value) (bits []uint64) {
		for _, v := range list {
			bits = append(bits, values[v.ID])
		}
		return bits
	}
	for b := f.Entry(); ; {
		var next *ir.Block
		for _, v := range b.Values {
			in := append(read(v.Args), 0)
			var failure trap.Kind
			switch v.Kind {
			case ir.Param:
				values[v.ID] = args[v.Imm]
			case ir.Guard:
				if (in[0] != 0) != (v.Imm != 0) {
					return fmt.Sprint("guard", v.Snapshot.Frames[0].PC, in[1:], m)
				}
			case ir.Return:
				return fmt.Sprint("return", in, m)
			case ir.Jump:
				next = b.Succs[0]
			case ir.Branch:
				next = b.Succs[op.EvalI32Eqz(in[0])]
			case ir.Switch:
				next = b.CaseSucc(in[0])
			default:
				values[v.ID], failure = m.step(v, in)
			}
			if failure != trap.None {
				return fmt.Sprint(failure, m)
			}
		}
		before := slices.Clone(values)
		for _, phi := range next.Phis {
			values[phi.ID] = before[phi.Args[next.PredIndex(b)].ID]
		}
		b = next
	}
}

func (m *machine) step(v *ir.Value, in []uint64) (uint64, trap.Kind) {
	switch v.Kind {
	case ir.Const:
		return v.Imm, trap.None
	case ir.Compute:
		return op.Eval(v.Op, in[0], in[1])
	case ir.Select:
		return in[op.EvalI32Eqz(in[2])], trap.None
	case ir.GlobalGet:
		return m.globals[v.Index], trap.None
	case ir.GlobalSet:
		m.globals[v.Index] = in[0]
	case ir.Call:
		m.globals[0], m.memory[8] = m.globals[0]^1, m.memory[8]+1
	default:
		from, to := in[0]+v.Imm, in[0]+v.Imm+uint64(v.Op.Info().Width)
		if to > uint64(len(m.memory)) {
			return 0, trap.MemoryOutOfBounds
		}
		var word [8]byte
		if v.Kind == ir.Load {
			copy(word[:], m.memory[from:to])
			return op.Extend(v.Op, binary.LittleEndian.Uint64(word[:])), trap.None
		}
		binary.LittleEndian.PutUint64(word[:], in[1])
		copy(m.memory[from:to], word[:])
	}
	return 0, trap.None
}

// generator makes functions of any shape, with a phi for every variable in every block. Variable 0 is fuel.
type generator struct {
	*rand.Rand
	block     *ir.Block
	variables []*ir.Value
	// addresses repeat, so that accesses overlap in ways that a pass can see.
	addresses []*ir.Value
}

var variableTypes = []op.Type{op.I32, op.I32, op.I32, op.I32, op.I64, op.I64, op.F32, op.F64}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func awkward(r *rand.Rand, t op.Type) uint64 {
	power := uint64(1) << r.Uint64N(ir.Bits(t))
	if t == op.F32 || t == op.F64 {
		return r.Uint64() << pick(r, 0, 23, 52) & ir.AllOnes(t)
	}
	return ir.AllOnes(t) & pick(r, 0, 0, 1, 1, ^uint64(0), 16, 24, 31, 32, 63, 255, 1<<32-1,
		power, -power, power-1, power+1, r.Uint64N(100), -r.Uint64N(100), r.Uint64())
}

// scalarOps lists the operations by their kind and by the type that they give or store.
var scalarOps = func() map[[2]uint8][]op.Op {
	ops := map[[2]uint8][]op.Op{}
	for o := op.Invalid + 1; o < op.Count; o++ {
		kind, t := ir.Compute, o.Info().Result
		if o.Has(op.Loads) {
			kind = ir.Load
		} else if o.Has(op.Stores) {
			kind, t = ir.Store, o.Info().Args[1]
		}
		if key := [2]uint8{uint8(kind), uint8(t)}; !o.Has(op.Vectors) && o != op.RefIsNull {
			ops[key] = append(ops[key], o)
		}
	}
	return ops
}()

func (g *generator) op(kind ir.Kind, t op.Type) op.Op {
	return pick(g.Rand, scalarOps[[2]uint8{uint8(kind), uint8(t)}]...)
}

func (g *generator) expression(t op.Type, depth int) *ir.Value {
	switch choice := g.IntN(16); {
	case depth <= 0 && choice < 3:
		return g.block.Const(t, awkward(g.Rand, t))
	case depth <= 0:
		for {
			if v := pick(g.Rand, g.variables...); v.Type == t {
				return v
			}
		}
	case choice == 0:
		return g.block.Add(ir.Select, t, g.expression(t, 0), g.expression(t, 0), g.expression(op.I32, depth-1))
	case choice < 4:
		return g.block.Load(g.op(ir.Load, t), 0, pick(g.Rand, g.addresses...), pick[uint64](g.Rand, 0, 0, 4, 7, 8))
	case choice == 4 && t == op.I64:
		v := g.block.Add(ir.GlobalGet, t)
		v.Index = g.Uint32N(2)
		return v
	}
	o := g.op(ir.Compute, t)
	for range 3 {
		if rules[o] == nil {
			o = g.op(ir.Compute, t)
		}
	}
	types := o.Info().Args
	x := g.expression(types[0], depth-1)
	if len(types) == 1 {
		return g.block.Compute(o, x)
	}
	if g.IntN(3) == 0 && !o.Has(op.Traps) {
		return g.block.Compute(o, x, g.expression(types[1], depth-2))
	}
	if g.IntN(3) == 0 && types[0] == t {
		x = g.block.Compute(o, x, g.block.Const(t, max(awkward(g.Rand, t), 1)))
	}
	return g.block.Compute(o, x, g.block.Const(types[1], awkward(g.Rand, types[1])))
}

func (g *generator) guard(condition *ir.Value) {
	frame := ir.Frame{PC: uint32(condition.ID)}
	for i, t := range variableTypes {
		frame.Slots = append(frame.Slots, ir.Slot{Index: uint32(i), Type: t})
	}
	v := g.block.Add(ir.Guard, op.None, append([]*ir.Value{condition}, g.variables...)...)
	v.Imm, v.Snapshot = 1, &ir.Snapshot{Frames: []ir.Frame{frame}}
}

func (g *generator) statement() {
	i := 1 + g.IntN(len(g.variables)-1)
	switch t := variableTypes[i]; g.IntN(16) {
	case 0, 1, 2:
		g.block.Store(g.op(ir.Store, t), 0, pick(g.Rand, g.addresses...), pick[uint64](g.Rand, 0, 0, 4, 8), g.expression(t, 1))
	case 3:
		g.block.Add(ir.GlobalSet, op.None, g.expression(op.I64, 1)).Index = g.Uint32N(2)
	case 4:
		g.block.Add(ir.Call, op.None).Call = &ir.CallInfo{}
	case 5:
		g.guard(g.expression(op.I32, 2))
	default:
		g.variables[i] = g.expression(t, 1+g.IntN(3))
	}
}

func generate(seed uint64) *ir.Func {
	f := ir.NewFunc("random", 0, variableTypes, variableTypes)
	entry := f.Entry()
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), variables: slices.Clone(entry.Values)}
	g.addresses = []*ir.Value{entry.Const(op.I32, 4), entry.Const(op.I32, 8)}
	for i, mask := range []uint64{7, 12, pick[uint64](g.Rand, 15, 15, 127)} {
		g.addresses = append(g.addresses, entry.Compute(op.I32And, g.variables[1+i], entry.Const(op.I32, mask)))
	}
	for _, step := range []uint64{4, 8} {
		g.addresses = append(g.addresses, entry.Compute(op.I32Add, g.addresses[2], entry.Const(op.I32, step)))
	}
	for range 1 + g.IntN(7) {
		b := f.NewBlock()
		b.Freq = float32(1 + g.IntN(9))
		for _, t := range variableTypes {
			b.AddPhi(t)
		}
	}
	for i, b := range f.Blocks {
		if g.block = b; i > 0 {
			g.variables = slices.Clone(b.Phis)
		}
		for range g.IntN(6) {
			g.statement()
		}
		g.variables[0] = b.Compute(op.I32Sub, g.variables[0], b.Const(op.I32, 1))
		g.guard(g.variables[0])
		g.finish(f.Blocks, i)
	}
	f.RemoveUnreachable()
	return f
}

func (g *generator) finish(blocks []*ir.Block, i int) {
	b := g.block
	if i == len(blocks)-1 {
		b.Add(ir.Return, op.None, g.variables...)
		return
	}
	for _, to := range []int{i + 1, 1 + g.IntN(len(blocks)-1), 1 + g.IntN(len(blocks)-1)}[:pick(g.Rand, 1, 2, 2, 3)] {
		if s := blocks[to]; !slices.Contains(b.Succs, s) {
			b.AddSucc(s, g.Float32())
			for j, phi := range s.Phis {
				phi.Args = append(phi.Args, g.variables[j])
			}
		}
	}
	switch len(b.Succs) {
	case 1:
		b.Add(ir.Jump, op.None)
	case 2:
		g.Shuffle(2, func(x, y int) { b.Succs[x], b.Succs[y] = b.Succs[y], b.Succs[x] })
		b.Add(ir.Branch, op.None, g.expression(op.I32, g.IntN(3)))
	default:
		b.Cases = []int32{1, 2, 0}
		b.Add(ir.Switch, op.None, g.expression(op.I32, g.IntN(3)))
	}
}

// Any order of passes must keep any function valid and its meaning the same.
func TestPassesKeepTheMeaningOfRandomFunctions(t *testing.T) {
	usual := []string{"phis", "fold", "simplify", "licm", "gvn", "dce", "split", "layout"}
	for seed := range uint64(1500) {
		f, r := generate(seed), rand.New(rand.NewPCG(seed, 1))
		var inputs [3][]uint64
		var want [3]string
		for i := range inputs {
			inputs[i] = []uint64{12}
			for _, t := range variableTypes[1:] {
				inputs[i] = append(inputs[i], awkward(r, t))
			}
			want[i] = run(f, inputs[i]...)
		}
		for _, name := range append(usual, pick(r, usual...), pick(r, usual...))[r.IntN(2):] {
			passes[name](f)
			if err := f.Verify(); err != nil {
				t.Fatalf("seed %d, after %s: %v\n%v", seed, name, err, f)
			}
			if name == "layout" {
				checkLayout(t, f)
			}
		}
		for i, input := range inputs {
			if got := run(f, input...); got != want[i] {
				t.Fatalf("seed %d on %#x: got\n%s, want\n%s\n%v\nfrom\n%v", seed, input, got, want[i], f, generate(seed))
			}
		}
	}
}

func checkLayout(t *testing.T, f *ir.Func) {
	for _, b := range f.Blocks[1:] {
		if !slices.ContainsFunc(b.Preds, func(p *ir.Block) bool { return p.ID < b.ID }) {
			t.Fatalf("%v comes before all its predecessors in\n%v", b, f)
		}
	}
}

// A wrong reciprocal shows only near multiples of the divisor, at the ends of the range.
func TestDivisionByConstants(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, o := range []op.Op{op.I32DivS, op.I32DivU, op.I32RemS, op.I32RemU, op.I64DivS, op.I64DivU, op.I64RemS, op.I64RemU} {
		typ := o.Info().Result
		all := ir.AllOnes(typ)
		for i := range uint64(400) {
			divisor := max(pick(r, i, awkward(r, typ)), 1)
			f := ir.NewFunc("divide", 0, []op.Type{typ}, []op.Type{typ})
			b := f.Entry()
			b.Add(ir.Return, op.None, b.Compute(o, b.Values[0], b.Const(typ, divisor)))
			var inputs []uint64
			var want []string
			for _, end := range []uint64{0, all, all / 2, r.Uint64() & all} {
				near := end / divisor * divisor
				for _, x := range []uint64{end, end + 1, near, near - 1, -near, 1 - near} {
					inputs, want = append(inputs, x&all), append(want, run(f, x&all))
				}
			}
			Fold(f)
			if typ == op.I32 && divisor != all && slices.ContainsFunc(b.Values, func(v *ir.Value) bool { return v.Is(o) }) {
				t.Fatalf("%v by %d is still there", o, divisor)
			}
			for j, x := range inputs {
				if got := run(f, x); got != want[j] {
					t.Fatalf("%v of %#x by %#x: got %s, want %s", o, x, divisor, got, want[j])
				}
			}
		}
	}
}
