package codegen

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
)

// An invariant comparison is not worth a word outside its loop, since a branch would have to test that. Its
// predicate is worth keeping, though: the branch or the guard is then one instruction.

const (
	// hoistedShare is the part of the predicates that one loop may keep.
	hoistedShare = 3
	// minHoistGain is how many times more often than its loop starts a comparison must run.
	minHoistGain = 1.25
)

// A landing is the block before a loop without calls, and how many more predicates it may make for that.
type landing struct {
	block *ir.Block
	room  int
}

// landingOf is the landing of a loop, or one without room.
func (l *lowerer) landingOf(loop *ir.Loop, forest *ir.LoopForest) *landing {
	if known := l.landings[loop]; known != nil {
		return known
	}
	found := &landing{}
	l.landings[loop] = found
	ways := slices.DeleteFunc(slices.Clone(loop.Header.Preds), func(p *ir.Block) bool { return forest.Contains(loop, p) })
	calls := slices.ContainsFunc(loop.Blocks, func(b *ir.Block) bool {
		return b.Freq >= coldShare*loop.Header.Freq && slices.ContainsFunc(b.Values, func(v *ir.Value) bool { return v.Kind.IsCall() })
	})
	// Layout has numbered the blocks, so one that comes before the header has been lowered.
	if len(ways) == 1 && ways[0].ID < loop.Header.ID && !calls {
		found.block, found.room = ways[0], len(l.registers.Classes[predicateClass].Regs)/hoistedShare
	}
	return found
}

// hoistComparison moves the last instruction, which answers a question for a branch or a guard, out of its loop if
// it can. The test of a loop that is one block stays, for the pipeliner to find.
func (l *lowerer) hoistComparison(q question) {
	b, last := l.value.Block, len(l.block.instrs)-1
	if !l.options.Traces || b.Freq < minHoistGain || l.block.instrs[last].isGuarded() {
		return
	}
	forest := l.loops().Forest
	loop := forest.Of(b)
	if loop == nil || b.ID < loop.Header.ID || l.value.Kind == ir.Branch && len(loop.Blocks) <= 2 {
		return
	}
	operands := []*ir.Value{q.condition}
	if l.block.instrs[last].src[0] != l.names[q.condition.ID] {
		operands = q.condition.Args
	}
	if slices.ContainsFunc(operands, func(a *ir.Value) bool { return forest.Contains(loop, a.Block) }) {
		return
	}
	if to := l.landingOf(loop, forest); to.room > 0 && b.Freq >= minHoistGain*to.block.Freq {
		to.room--
		above := l.blocks[to.block.ID]
		above.instrs = slices.Insert(above.instrs, len(above.instrs)-1, l.block.instrs[last])
		l.block.instrs = l.block.instrs[:last]
	}
}
