package opt

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
)

// HoistInvariants gives each natural loop a preheader, a block that only jumps to it and is its only way in,
// and moves there what is the same on every trip. Something that may trap moves only from the top of the
// header, where nothing that could be observed comes before it.
func HoistInvariants(f *ir.Func) {
	forest := f.Dominators().Loops()
	blocks := f.NumBlocks()
	preheaders := make(map[*ir.Block]*ir.Block, len(forest.Loops))
	// New blocks are unknown to the forest, so each loop's ways in are all found first.
	ways := make([][]*ir.Block, len(forest.Loops))
	for i, l := range forest.Loops {
		ways[i] = slices.DeleteFunc(slices.Clone(l.Header.Preds), func(p *ir.Block) bool { return forest.Contains(l, p) })
	}
	for i, l := range forest.Loops {
		preheaders[l.Header] = preheader(l.Header, ways[i])
	}
	if f.NumBlocks() != blocks {
		forest = f.Dominators().Loops()
	}
	effects := loopEffects(f, forest)
	for i, l := range slices.Backward(forest.Loops) {
		h := hoister{forest: forest, loop: l, effects: effects[i], preheader: preheaders[l.Header]}
		for _, b := range l.Blocks {
			if forest.Of(b) == l && b.Freq > h.preheader.Freq {
				h.scan(b)
			}
		}
		h.preheader.InsertBeforeEnd(h.hoisted...)
	}
}

// preheader returns the block through which all of ways, some of a header's predecessors, now reach it.
func preheader(header *ir.Block, ways []*ir.Block) *ir.Block {
	if len(ways) == 1 {
		if len(ways[0].Succs) == 1 {
			return ways[0]
		}
		return header.SplitEdge(header.PredIndex(ways[0]))
	}
	b := header.Func.NewBlock()
	b.Preds, b.Freq = ways, 0
	isWay := map[*ir.Block]bool{}
	for _, p := range ways {
		side := p.SuccIndex(header)
		p.Succs[side], isWay[p] = b, true
		b.Freq += float32(p.Freq * p.Odds[side])
	}
	merged := make([]*ir.Value, len(header.Phis))
	for i, phi := range header.Phis {
		var args []*ir.Value
		for j, p := range header.Preds {
			if isWay[p] {
				args = append(args, phi.Args[j])
			}
		}
		if merged[i] = args[0]; slices.ContainsFunc(args, func(a *ir.Value) bool { return a != args[0] }) {
			merged[i] = b.AddPhi(phi.Type, args...)
		}
	}
	header.RemovePreds(func(p *ir.Block) bool { return isWay[p] })
	b.Jump(header).Pos = header.Values[0].Pos
	for i, phi := range header.Phis {
		phi.Args = append(phi.Args, merged[i])
	}
	return b
}

type hoister struct {
	forest    *ir.LoopForest
	loop      *ir.Loop
	effects   ir.Effects
	preheader *ir.Block
	hoisted   []*ir.Value
}

func (h *hoister) scan(b *ir.Block) {
	// Loads that stay behind are no obstacle to another load, which can only fail in the same way.
	trapsMayMove := b == h.loop.Header
	loadsMayMove := trapsMayMove
	b.Values = slices.DeleteFunc(b.Values, func(v *ir.Value) bool {
		e := v.Effects()
		movable := e.Flags == 0 || e.Flags == ir.Traps && (trapsMayMove || loadsMayMove && v.Kind == ir.Load)
		if movable && e.Writes == 0 && e.Reads&h.effects.Writes == 0 && h.invariant(v) && h.pays(v) {
			v.Block = h.preheader
			h.hoisted = append(h.hoisted, v)
			return true
		}
		if e.Writes != 0 || e.Flags&(ir.Traps|ir.Leaves) != 0 {
			trapsMayMove, loadsMayMove = false, loadsMayMove && v.Kind == ir.Load
		}
		return false
	})
}

func (h *hoister) invariant(v *ir.Value) bool {
	return !slices.ContainsFunc(v.Args, func(a *ir.Value) bool { return h.forest.Contains(h.loop, a.Block) })
}

// pays reports whether keeping the result around the loop is better than computing it. It is not for an integer
// comparison, which a branch does for free, nor for one cheap instruction if calls would force it into memory.
func (h *hoister) pays(v *ir.Value) bool {
	if v.Kind != ir.Compute || v.Op.Info().Unit != op.ALU {
		return true
	}
	return !v.Op.Has(op.Compares) && h.effects.Flags&ir.Calls == 0
}
