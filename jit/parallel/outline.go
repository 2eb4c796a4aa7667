package parallel

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/trap"
	"github.com/rawvm/rawvm/jit/buffer"
	"github.com/rawvm/rawvm/jit/loop"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

// A Kernel is a copy of a loop as a function of its own, for an ir.Fork. Making one leaves the loop as it is.
type Kernel struct {
	Func *ir.Func
	// Rank and Tiles are its first parameters: the number of the tile that runs it, and how many do.
	Rank, Tiles *ir.Value
	// Header and Latch are the copies of the loop's. The latch leaves to Exit, which returns the Outputs.
	Header, Latch, Exit *ir.Block
	Copies              map[*ir.Value]*ir.Value
	Blocks              map[*ir.Block]*ir.Block
	// Outputs are the loop's values that are used after it.
	Outputs []*ir.Value

	analysis *loop.Analysis
	shape    *loop.Shape
	// inputs stands for each further parameter.
	inputs []loop.Term
	params map[loop.Term]*ir.Value
}

// Outline copies a loop that has no way out but at its latch. Checkpoints are left behind.
func Outline(a *loop.Analysis, shape *loop.Shape) *Kernel {
	k := Copy(a, shape)
	var outputs []*ir.Value
	for v := range a.Func.All {
		for _, arg := range v.Args {
			if a.Inside(shape.Loop, arg) && !a.Forest.Contains(shape.Loop, v.Block) && !slices.Contains(outputs, arg) {
				outputs = append(outputs, arg)
			}
		}
	}
	k.Return(k.Latch.Succs[shape.Latch.SuccIndex(shape.Exit)], outputs)
	return k
}

// NewKernel starts a kernel that has only an entry block, whose jump does not lead anywhere yet.
func NewKernel(a *loop.Analysis, shape *loop.Shape) *Kernel {
	f := ir.NewFunc(a.Func.Name+" kernel", a.Func.Index, []op.Type{op.I32, op.I32}, nil)
	k := &Kernel{
		Func: f, Rank: f.Entry().Values[0], Tiles: f.Entry().Values[1], Copies: map[*ir.Value]*ir.Value{},
		Blocks:   map[*ir.Block]*ir.Block{shape.Preheader: f.Entry()},
		analysis: a, shape: shape, params: map[loop.Term]*ir.Value{},
	}
	f.Entry().Add(ir.Jump, op.None).Pos = shape.Latch.Terminator().Pos
	return k
}

// Copy starts a kernel in which every way out of the loop leads to a trap, and guards have empty snapshots.
func Copy(a *loop.Analysis, shape *loop.Shape) *Kernel {
	k := NewKernel(a, shape)
	f := k.Func
	for _, b := range shape.Blocks {
		k.Blocks[b] = f.NewBlock()
	}
	k.Header, k.Latch = k.Blocks[shape.Loop.Header], k.Blocks[shape.Latch]
	f.Entry().Succs, f.Entry().Odds = []*ir.Block{k.Header}, []float32{1}
	var copies []*ir.Value
	for _, b := range shape.Blocks {
		copies = k.copyBlock(b, copies)
	}
	for _, v := range copies {
		for i, arg := range v.Args {
			v.Args[i] = k.Use(arg)
		}
	}
	return k
}

// Return makes a block that only traps the kernel's Exit, which returns the copies of some of the loop's values.
func (k *Kernel) Return(exit *ir.Block, outputs []*ir.Value) {
	end := exit.Terminator()
	k.Exit, k.Outputs, end.Kind, end.Imm = exit, outputs, ir.Return, 0
	for _, v := range outputs {
		k.Func.Results, end.Args = append(k.Func.Results, v.Type), append(end.Args, k.Use(v))
	}
}

// Trap adds a block that only traps, for an edge from another.
func (k *Kernel) Trap(from *ir.Block) *ir.Block {
	b := k.Func.NewBlock()
	end := b.Add(ir.Trap, op.None)
	b.Preds, end.Imm, end.Pos = append(b.Preds, from), uint64(trap.Unreachable), k.shape.Latch.Terminator().Pos
	return b
}

func (k *Kernel) copyBlock(b *ir.Block, copies []*ir.Value) []*ir.Value {
	to := k.Blocks[b]
	to.Freq, to.Odds, to.Cases = b.Freq/max(k.shape.Preheader.Freq, 1e-9), slices.Clone(b.Odds), slices.Clone(b.Cases)
	for _, pred := range b.Preds {
		to.Preds = append(to.Preds, k.Blocks[pred])
	}
	for _, succ := range b.Succs {
		if k.analysis.Forest.Contains(k.shape.Loop, succ) {
			to.Succs = append(to.Succs, k.Blocks[succ])
		} else {
			to.Succs = append(to.Succs, k.Trap(to))
		}
	}
	for _, v := range slices.Concat(b.Phis, b.Values) {
		if v.Kind == ir.Checkpoint {
			continue
		}
		c := k.Func.Clone(v)
		if v.Kind == ir.Guard {
			c.Args, c.Snapshot = c.Args[:1], &ir.Snapshot{Frames: []ir.Frame{{Func: v.Pos.Func, PC: v.Pos.PC}}}
		}
		if c.Block = to; v.Kind == ir.Phi {
			to.Phis = append(to.Phis, c)
		} else {
			to.Append(c)
		}
		k.Copies[v], copies = c, append(copies, c)
	}
	return copies
}

// Entry is a cursor before the kernel's loop.
func (k *Kernel) Entry() ir.Cursor { return ir.Before(k.Func.Entry().Terminator()) }

// Use gives the kernel's name for a value of the loop or from before it. An i32 is computed anew from what it
// is a linear form of, so that addresses in one array are still seen to be so.
func (k *Kernel) Use(v *ir.Value) *ir.Value {
	switch {
	case k.Copies[v] != nil:
	case v.Kind == ir.Const:
		k.Copies[v] = k.Entry().Add(ir.Const, v.Type)
		k.Copies[v].Imm, k.Copies[v].ImmHigh = v.Imm, v.ImmHigh
	case v.Type == op.V128 && v.Kind == ir.Compute: // a fork can pass few vectors
		c := k.Func.Clone(v)
		for i, arg := range v.Args {
			c.Args[i] = k.Use(arg)
		}
		k.Func.Entry().InsertBeforeEnd(c)
		k.Copies[v] = c
	case v.Type == op.I32:
		k.Copies[v] = k.UseForm(k.analysis.At(v, k.shape.Preheader))
	default:
		k.Copies[v] = k.param(loop.Term{Value: v})
	}
	return k.Copies[v]
}

// UseForm computes in the kernel a form that is the same throughout the loop.
func (k *Kernel) UseForm(x loop.Linear) *ir.Value {
	y := loop.Linear{Const: x.Const}
	for _, t := range x.Terms {
		y = y.Plus(t.Times, loop.Opaque(k.param(loop.Term{Value: t.Value, Loop: t.Loop})))
	}
	return y.Emit(k.Entry(), nil)
}

// Pass gives the kernel a value as it is.
func (k *Kernel) Pass(v *ir.Value) *ir.Value {
	if v.Kind == ir.Const {
		return k.Use(v)
	}
	return k.param(loop.Term{Value: v})
}

func (k *Kernel) param(input loop.Term) *ir.Value {
	if k.params[input] == nil {
		t, f := op.I32, k.Func
		if input.Value != nil {
			t = input.Value.Type
		}
		p := f.NewValue(ir.Param, t)
		p.Imm, p.Block = uint64(len(f.Params)), f.Entry()
		f.Entry().Values, f.Params = slices.Insert(f.Entry().Values, len(f.Params), p), append(f.Params, t)
		k.params[input], k.inputs = p, append(k.inputs, input)
	}
	return k.params[input]
}

// Fits reports whether the kernel's parameters and results can all be in registers, of which there are so many.
func (k *Kernel) Fits(most int) bool {
	return !slices.ContainsFunc([][]op.Type{k.Func.Params, k.Func.Results}, func(types []op.Type) bool {
		return len(types) > most || op.Slots(types)-len(types) > tilert.MaxForkedVectors
	})
}

// Join writes the receipt of a tile's next result.
func Join(at ir.Cursor, t op.Type, tile *ir.Value) *ir.Value {
	if t != op.V128 {
		return buffer.Intrinsic(at, tilert.Join, t, tile)
	}
	low := at.Op(op.I64x2Splat, Join(at, op.I64, tile))
	both := at.Op(op.I64x2ReplaceLane, low, Join(at, op.I64, tile))
	both.Imm = 1
	return both
}

// Fork writes the kernel's start on some tiles, at most so many, and gives the lead tile's outputs.
func (k *Kernel) Fork(at ir.Cursor, tiles *ir.Value, most int) []*ir.Value {
	args, writer := []*ir.Value{tiles}, k.analysis.Writer()
	for _, input := range k.inputs {
		if input.Loop != nil {
			input.Value = writer.Write(at, loop.Counter(input.Loop))
		}
		args = append(args, input.Value)
	}
	fork := at.Add(ir.Fork, op.None, args...)
	fork.Imm, fork.Call = uint64(most), &ir.CallInfo{Results: k.Func.Results, Kernel: k.Func}
	results := make([]*ir.Value, len(k.Func.Results))
	for i, t := range k.Func.Results {
		results[i] = at.Add(ir.Result, t, fork)
		results[i].Imm = uint64(i)
	}
	return results
}

// Replace takes the loop out of its function. In its place, the preheader leads to first and last leads to the
// loop's exit, where outputs stand for the loop's Outputs.
func (k *Kernel) Replace(first, last *ir.Block, outputs []*ir.Value) {
	s, f := k.shape, k.analysis.Func
	s.Preheader.Succs[0], first.Preds = first, slices.Insert(first.Preds, 0, s.Preheader)
	s.Exit.Preds[s.Exit.PredIndex(s.Latch)], last.Succs, last.Odds = last, []*ir.Block{s.Exit}, []float32{1}
	f.Blocks = slices.DeleteFunc(f.Blocks, func(b *ir.Block) bool { return k.analysis.Forest.Contains(s.Loop, b) })
	for v := range f.All {
		for i, arg := range v.Args {
			if n := slices.Index(k.Outputs, arg); n >= 0 {
				v.Args[i] = outputs[n]
			}
		}
	}
}

// Precede puts some blocks, from first to last, between the loop and its preheader.
func (k *Kernel) Precede(first, last *ir.Block) {
	s, header := k.shape, k.shape.Loop.Header
	s.Preheader.Succs[0], first.Preds = first, slices.Insert(first.Preds, 0, s.Preheader)
	header.Preds[header.PredIndex(s.Preheader)], last.Succs, last.Odds = last, []*ir.Block{header}, []float32{1}
}
