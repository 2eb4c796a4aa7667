package opt

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
)

// Simplify turns a branch or switch that can go only one way into a jump, deletes the blocks that this cuts
// off, and merges each block into a predecessor that only leads to it and is its only one.
func Simplify(f *ir.Func) {
	decided := false
	for _, b := range f.Blocks {
		if to := b.OnlySucc(b.Terminator()); to != nil && b.Terminator().Kind != ir.Jump {
			b.KeepOnlySucc(to)
			decided = true
		}
	}
	if decided {
		f.RemoveUnreachable()
	}
	if decided || slices.ContainsFunc(f.Blocks, func(b *ir.Block) bool { return len(b.Preds) == 1 && len(b.Phis) > 0 }) {
		RemoveTrivialPhis(f)
	}
	mergeBlocks(f)
}

func mergeBlocks(f *ir.Func) {
	continues := func(b *ir.Block) bool { return len(b.Preds) == 1 && b.Preds[0].Terminator().Kind == ir.Jump }
	// into is the block that each is merged into. Chains are found before any is changed.
	into := make([]*ir.Block, f.NumBlocks())
	for _, b := range f.Blocks {
		if continues(b) {
			continue
		}
		for last := b; len(last.Succs) == 1 && continues(last.Succs[0]); last = last.Succs[0] {
			into[last.Succs[0].ID] = b
		}
	}
	f.Blocks = slices.DeleteFunc(f.Blocks, func(b *ir.Block) bool { return into[b.ID] != nil })
	for _, b := range f.Blocks {
		for len(b.Succs) == 1 && into[b.Succs[0].ID] == b {
			next := b.Succs[0]
			for _, v := range next.Values {
				v.Block = b
			}
			b.Values = append(b.Values[:len(b.Values)-1], next.Values...)
			b.Succs, b.Odds, b.Cases = next.Succs, next.Odds, next.Cases
		}
		for i, p := range b.Preds {
			if into[p.ID] != nil {
				b.Preds[i] = into[p.ID]
			}
		}
	}
}
