package stage

import (
	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/buffer"
	"github.com/rawvm/rawvm/jit/loop"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

// A writer fills one block after another. The block at hand ends in a jump that does not lead anywhere yet.
type writer struct {
	f     *ir.Func
	block *ir.Block
	pos   ir.Pos
}

func (w *writer) at() ir.Cursor { return ir.Before(w.block.Terminator()) }

func (w *writer) newBlock() *ir.Block {
	b := w.f.NewBlock()
	b.Add(ir.Jump, op.None).Pos = w.pos
	return b
}

// goTo ends the block with a jump, gives the first phis of its target their operands, and goes on there.
func (w *writer) goTo(b *ir.Block, args ...*ir.Value) {
	w.block.AddSucc(b, 1)
	for i, arg := range args {
		if i == len(b.Phis) {
			b.AddPhi(arg.Type)
		}
		b.Phis[i].Args = append(b.Phis[i].Args, arg)
	}
	w.block = b
}

// enter goes on in a new block, and gives its phis.
func (w *writer) enter(args ...*ir.Value) (*ir.Block, []*ir.Value) {
	w.goTo(w.newBlock(), args...)
	return w.block, w.block.Phis
}

// branch ends the block with a branch to two new ones.
func (w *writer) branch(condition *ir.Value, odds float32) (yes, no *ir.Block) {
	yes, no = w.newBlock(), w.newBlock()
	end := w.block.Terminator()
	end.Kind, end.Args = ir.Branch, []*ir.Value{condition}
	w.block.AddSucc(yes, odds)
	w.block.AddSucc(no, 1-odds)
	return yes, no
}

// goIf goes to a block under a condition, and otherwise on in a new one.
func (w *writer) goIf(condition *ir.Value, odds float32, to *ir.Block, args ...*ir.Value) {
	yes, no := w.branch(condition, odds)
	w.block = yes
	w.goTo(to, args...)
	w.block = no
}

// finish takes out the blocks that only stand on a back edge, so that loops end with their tests again.
func (w *writer) finish() {
	dom := w.f.Dominators()
	for _, b := range dom.Order {
		if len(b.Values) > 1 || len(b.Phis) > 0 || len(b.Preds) != 1 || len(b.Succs) != 1 || !dom.Dominates(b.Succs[0], b) {
			continue
		}
		if from, header := b.Preds[0], b.Succs[0]; header.PredIndex(from) < 0 {
			from.Succs[from.SuccIndex(b)], header.Preds[header.PredIndex(b)] = header, from
		}
	}
	w.f.RemoveUnreachable()
	loop.MendFrequencies(w.f)
}

// rare is the chance of what should not happen.
const rare = 1e-5

// require goes to a block unless a condition holds.
func (w *writer) require(condition *ir.Value, otherwise *ir.Block, args ...*ir.Value) {
	w.goIf(w.at().Op(op.I32Eqz, condition), rare, otherwise, args...)
}

func (w *writer) intrinsic(which tilert.Intrinsic, t op.Type, args ...*ir.Value) *ir.Value {
	return buffer.Intrinsic(w.at(), which, t, args...)
}

// The Index of raw accesses that are not to an array. It differs from those of direct buffers.
const ownWords, firstArray = 64, 65

func (w *writer) rawLoad(o op.Op, pointer *ir.Value, offset int64) *ir.Value {
	v := w.at().Add(ir.RawLoad, o.Info().Result, pointer)
	v.Op, v.Imm, v.Index = o, uint64(offset), ownWords
	return v
}

func (w *writer) rawStore(o op.Op, pointer *ir.Value, offset int64, value *ir.Value) {
	v := w.at().Add(ir.RawStore, op.None, pointer, value)
	v.Op, v.Imm, v.Index = o, uint64(offset), ownWords
}

func least(at ir.Cursor, a, b *ir.Value) *ir.Value { return at.Select(a, b, at.Op(op.I32LtU, a, b)) }

// A copier writes one side's part of a trip. It follows the loop's blocks in order, and copies those that it reaches.
type copier struct {
	writer
	*plan
	// keeps picks the side's values, and name gives the side's name for an operand in a block of the loop.
	keeps func(*ir.Value) bool
	name  func(v *ir.Value, at *ir.Block) *ir.Value
	names map[*ir.Value]*ir.Value
	heads map[*ir.Block]*ir.Block
	// variables are the side's own, and pass through phis of every block.
	variables []*ir.Value
}

// follow ends the block at hand as the edge between two of the loop's does.
func (c *copier) follow(from, to *ir.Block) {
	args := append([]*ir.Value(nil), c.variables...)
	for _, phi := range to.Phis {
		if c.keeps(phi) {
			args = append(args, c.name(phi.Args[to.PredIndex(from)], from))
		}
	}
	if c.heads[to] == nil {
		c.heads[to] = c.newBlock()
	}
	c.goTo(c.heads[to], args...)
}

// open goes on in the copy of a block, if anything leads there.
func (c *copier) open(b *ir.Block) bool {
	if b == c.loop.Header {
		return true
	}
	if c.heads[b] == nil {
		return false
	}
	c.block = c.heads[b]
	phis := c.block.Phis[copy(c.variables, c.block.Phis):]
	for _, phi := range b.Phis {
		if c.keeps(phi) {
			c.names[phi], phis = phis[0], phis[1:]
		}
	}
	return true
}

// branchLike branches with the odds of a block of the loop, and calls side in each of the two new blocks.
func (c *copier) branchLike(b *ir.Block, condition *ir.Value, side func(to *ir.Block)) {
	c.block.Terminator().Imm = b.Terminator().Imm
	yes, no := c.branch(condition, b.Odds[0])
	variables := append([]*ir.Value(nil), c.variables...)
	for i, block := range []*ir.Block{yes, no} {
		c.block = block
		copy(c.variables, variables)
		side(b.Succs[i])
	}
}

// copyTo writes a value like v, with other operands.
func copyTo(at ir.Cursor, v *ir.Value, args ...*ir.Value) *ir.Value {
	copied := at.Add(v.Kind, v.Type, args...)
	id, block, own := copied.ID, copied.Block, copied.Args
	*copied = *v
	copied.ID, copied.Block, copied.Args = id, block, own
	return copied
}

// clone is copyTo for the value's one copy on this side.
func (c *copier) clone(v *ir.Value, args ...*ir.Value) *ir.Value {
	c.names[v] = copyTo(c.at(), v, args...)
	return c.names[v]
}

func (c *copier) nameAll(values []*ir.Value, at *ir.Block) []*ir.Value {
	names := make([]*ir.Value, len(values))
	for i, v := range values {
		names[i] = c.name(v, at)
	}
	return names
}

// cloneAt copies an access, which is then at an index from a start, in linear memory or else in its array's place.
func (c *copier) cloneAt(a *access, index, start *ir.Value, raw bool) {
	var offset uint64
	switch {
	case raw:
		offset = uint64(a.array.place + a.skip())
	case start.Kind == ir.Const:
		offset = start.Imm + uint64(a.skip())
	default:
		index, offset = c.at().Op(op.I32Add, index, start), uint64(a.skip())
	}
	v := c.clone(a.Value, append([]*ir.Value{index}, c.nameAll(a.Args[1:], a.Block)...)...)
	if v.Imm, v.Seen = offset, nil; raw {
		v.Kind, v.Index = ir.RawLoad, firstArray+uint32(c.number(a.array))
		if a.Kind == ir.Store {
			v.Kind = ir.RawStore
		}
	}
}

// indexOf computes an access's index from its address.
func (c *copier) indexOf(a *access, start *ir.Value) *ir.Value {
	at := c.at()
	if len(a.index.Terms) == 0 {
		return at.I32(0)
	}
	return at.Op(op.I32Add, c.name(a.Args[0], a.Block), at.Op(op.I32Sub, at.I32(int64(a.Imm)-a.skip()), start))
}
