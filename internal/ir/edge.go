package ir

import (
	"slices"

	"github.com/rawvm/rawvm/internal/op"
)

// AddSucc adds an edge. The caller gives each phi of to an operand for it.
func (b *Block) AddSucc(to *Block, odds float32) {
	b.Succs = append(b.Succs, to)
	b.Odds = append(b.Odds, odds)
	to.Preds = append(to.Preds, b)
}

// PredIndex is the position of pred among the block's predecessors, and so among each phi's operands.
func (b *Block) PredIndex(pred *Block) int { return slices.Index(b.Preds, pred) }

// SuccIndex is the position of succ among the block's successors.
func (b *Block) SuccIndex(succ *Block) int { return slices.Index(b.Succs, succ) }

// CaseSucc is where the block's Switch goes for an index.
func (b *Block) CaseSucc(index uint64) *Block {
	return b.Succs[b.Cases[min(index, uint64(len(b.Cases)-1))]]
}

// OnlySucc is the successor that the block always goes to when it ends as given, or nil.
func (b *Block) OnlySucc(end *Value) *Block {
	switch {
	case len(b.Succs) == 1:
		return b.Succs[0]
	case end.Kind != Branch && end.Kind != Switch || end.Args[0].Kind != Const:
		return nil
	case end.Kind == Switch:
		return b.CaseSucc(end.Args[0].Imm)
	case end.Args[0].Imm != 0:
		return b.Succs[0]
	default:
		return b.Succs[1]
	}
}

// SwapSuccs exchanges the sides of the block's Branch, whose condition the caller negates.
func (b *Block) SwapSuccs() {
	slices.Reverse(b.Succs)
	slices.Reverse(b.Odds)
}

// RemovePreds drops the predecessors that gone picks, with their phi operands. It leaves their Succs alone.
func (b *Block) RemovePreds(gone func(*Block) bool) {
	kept := 0
	for i, p := range b.Preds {
		if gone(p) {
			continue
		}
		if kept != i {
			b.Preds[kept] = p
			for _, phi := range b.Phis {
				phi.Args[kept] = phi.Args[i]
			}
		}
		kept++
	}
	b.Preds = b.Preds[:kept]
	for _, phi := range b.Phis {
		phi.Args = phi.Args[:kept]
	}
}

// KeepOnlySucc turns the block's terminator into a Jump to one of its successors, or removes every edge if to
// is nil, in which case the caller replaces the terminator.
func (b *Block) KeepOnlySucc(to *Block) {
	for _, s := range b.Succs {
		if s != to {
			s.RemovePreds(func(p *Block) bool { return p == b })
		}
	}
	b.Succs, b.Odds, b.Cases = b.Succs[:0], b.Odds[:0], nil
	if to != nil {
		b.Succs, b.Odds = append(b.Succs, to), append(b.Odds, 1)
		end := b.Terminator()
		end.Kind, end.Args, end.Imm = Jump, nil, 0
	}
}

// SplitEdge puts a new block on the edge from the block's predecessor number i, and returns it.
func (b *Block) SplitEdge(i int) *Block {
	from, middle := b.Preds[i], b.Func.NewBlock()
	side := from.SuccIndex(b)
	from.Succs[side], b.Preds[i] = middle, middle
	middle.Preds, middle.Succs, middle.Odds = append(middle.Preds, from), append(middle.Succs, b), append(middle.Odds, 1)
	middle.Freq = from.Freq * from.Odds[side]
	middle.Add(Jump, op.None).Pos = from.Terminator().Pos
	return middle
}

// RemoveUnreachable deletes the blocks that the entry does not lead to, and returns the rest in reverse
// postorder.
func (f *Func) RemoveUnreachable() []*Block {
	order := f.ReversePostorder()
	if len(order) == len(f.Blocks) {
		return order
	}
	reached := make([]bool, f.blocks)
	for _, b := range order {
		reached[b.ID] = true
	}
	unreached := func(b *Block) bool { return !reached[b.ID] }
	f.Blocks = slices.DeleteFunc(f.Blocks, unreached)
	for _, b := range f.Blocks {
		b.RemovePreds(unreached)
	}
	return order
}

// SplitBefore moves a value and those after it to a new block, which the old one jumps to, and returns that.
func (b *Block) SplitBefore(v *Value) *Block {
	at, rest := slices.Index(b.Values, v), b.Func.NewBlock()
	for _, moved := range b.Values[at:] {
		rest.Append(moved)
	}
	rest.Freq, rest.Succs, rest.Odds, rest.Cases = b.Freq, b.Succs, b.Odds, b.Cases
	for _, s := range rest.Succs {
		s.Preds[s.PredIndex(b)] = rest
	}
	b.Values, b.Succs, b.Odds, b.Cases = b.Values[:at], nil, nil, nil
	b.Jump(rest).Pos = v.Pos
	return rest
}

// Remove takes a value out of the block.
func (b *Block) Remove(v *Value) {
	at := slices.Index(b.Values, v)
	b.Values = slices.Delete(b.Values, at, at+1)
}
