package ir

import (
	"slices"

	"github.com/rawvm/rawvm/internal/op"
)

// NewFunc returns a function whose entry block holds only its parameters.
func NewFunc(name string, index uint32, params, results []op.Type) *Func {
	f := &Func{Name: name, Index: index, Params: params, Results: results}
	entry := f.NewBlock()
	for i, t := range params {
		entry.Add(Param, t).Imm = uint64(i)
	}
	return f
}

// Entry is the block in which the function starts.
func (f *Func) Entry() *Block { return f.Blocks[0] }

// NewBlock appends an empty block with frequency 1.
func (f *Func) NewBlock() *Block {
	b := f.blockSlab.New()
	b.ID, b.Func, b.Freq = f.blocks, f, 1
	b.Preds, b.Succs, b.Odds = f.edgeSlab.Make(2)[:0], f.edgeSlab.Make(2)[:0], f.oddsSlab.Make(2)[:0]
	f.blocks++
	f.Blocks = append(f.Blocks, b)
	return b
}

// NewValue returns a value that is in no block yet. It copies args.
func (f *Func) NewValue(kind Kind, t op.Type, args ...*Value) *Value {
	v := f.valueSlab.New()
	v.ID, v.Kind, v.Type, v.Args = f.values, kind, t, f.argSlab.Clone(args)
	f.values++
	return v
}

// Clone returns a value like v, with the same operands, that is in no block yet.
func (f *Func) Clone(v *Value) *Value {
	clone := f.NewValue(v.Kind, v.Type, v.Args...)
	id, args := clone.ID, clone.Args
	*clone = *v
	clone.ID, clone.Args, clone.Block = id, args, nil
	return clone
}

// Append puts v at the end of the block.
func (b *Block) Append(v *Value) *Value {
	v.Block = b
	b.Values = append(b.Values, v)
	return v
}

// InsertBeforeEnd puts values just before the block's terminator.
func (b *Block) InsertBeforeEnd(values ...*Value) {
	for _, v := range values {
		v.Block = b
	}
	b.Values = slices.Insert(b.Values, len(b.Values)-1, values...)
}

// Add appends a new value.
func (b *Block) Add(kind Kind, t op.Type, args ...*Value) *Value {
	return b.Append(b.Func.NewValue(kind, t, args...))
}

// AddPhi adds a phi. In the end it must have an operand for each predecessor.
func (b *Block) AddPhi(t op.Type, args ...*Value) *Value {
	v := b.Func.NewValue(Phi, t, args...)
	v.Block = b
	b.Phis = append(b.Phis, v)
	return v
}

// Const appends a scalar constant.
func (b *Block) Const(t op.Type, bits uint64) *Value {
	v := b.Add(Const, t)
	v.Imm = bits
	return v
}

// Compute appends an operation that is not a load or a store.
func (b *Block) Compute(o op.Op, args ...*Value) *Value {
	v := b.Add(Compute, o.Info().Result, args...)
	v.Op = o
	return v
}

// Load appends a load from address + offset.
func (b *Block) Load(o op.Op, memory uint32, address *Value, offset uint64) *Value {
	v := b.Add(Load, o.Info().Result, address)
	v.Op, v.Index, v.Imm = o, memory, offset
	return v
}

// Store appends a store to address + offset.
func (b *Block) Store(o op.Op, memory uint32, address *Value, offset uint64, value *Value) *Value {
	v := b.Add(Store, op.None, address, value)
	v.Op, v.Index, v.Imm = o, memory, offset
	return v
}

// RawLoad appends a load from the host address pointer + offset.
func (b *Block) RawLoad(o op.Op, pointer *Value, offset int32) *Value {
	v := b.Load(o, 0, pointer, uint64(offset))
	v.Kind = RawLoad
	return v
}

// RawStore appends a store to the host address pointer + offset.
func (b *Block) RawStore(o op.Op, pointer *Value, offset int32, value *Value) *Value {
	v := b.Store(o, 0, pointer, uint64(offset), value)
	v.Kind = RawStore
	return v
}

// Jump ends the block with a jump.
func (b *Block) Jump(to *Block) *Value {
	b.AddSucc(to, 1)
	return b.Add(Jump, op.None)
}

// Branch ends the block with a branch, which goes to yes with the given odds. The two blocks must differ.
func (b *Block) Branch(condition *Value, yes, no *Block, odds float32) *Value {
	b.AddSucc(yes, odds)
	b.AddSucc(no, 1-odds)
	return b.Add(Branch, op.None, condition)
}

// Uses counts, by ID, how often each value is an operand.
func (f *Func) Uses() []int32 {
	uses := make([]int32, f.values)
	for v := range f.All {
		for _, a := range v.Args {
			uses[a.ID]++
		}
	}
	return uses
}

// All yields every value, block by block, phis first.
func (f *Func) All(yield func(*Value) bool) {
	for _, b := range f.Blocks {
		for _, list := range [...][]*Value{b.Phis, b.Values} {
			for _, v := range list {
				if !yield(v) {
					return
				}
			}
		}
	}
}

// Renumber gives blocks and values consecutive IDs in the order in which they stand.
func (f *Func) Renumber() {
	f.blocks, f.values = int32(len(f.Blocks)), 0
	for i, b := range f.Blocks {
		b.ID = int32(i)
	}
	for v := range f.All {
		v.ID = f.values
		f.values++
	}
}
