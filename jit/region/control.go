package region

import (
	"slices"

	"github.com/rawvm/rawvm/internal/bytecode"
	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/trap"
)

// finish builds the way out of a block. It returns the block that continues the current IR block, or nowhere.
func (f *frame) finish(b *block) int32 {
	switch in := f.last(b); in.Kind {
	case bytecode.JumpIf, bytecode.JumpIfZero:
		return f.branch(b, in)
	case bytecode.Switch:
		return f.dispatch(b, f.slots[in.A])
	case bytecode.Unreachable:
		f.end(ir.Trap).Imm = uint64(trap.Unreachable)
	case bytecode.Return:
		f.ret(in)
	default:
		return f.goOn(b, in)
	}
	return nowhere
}

func (f *frame) ret(in *bytecode.Instr) {
	switch results := f.fetch(in.A, len(f.code.Results)); {
	case f.caller != nil:
		f.meet(&f.returned, results)
	case f.loop == WholeFunction:
		f.end(ir.Return, results...)
	default:
		// Leaving, rather than returning, earns the function its credit.
		f.leave(ir.LoopExit, f.here())
	}
}

// goOn follows the only edge of a block.
func (f *frame) goOn(b *block, last *bytecode.Instr) int32 {
	e := &f.edges[b.firstEdge]
	if f.fates[b.firstEdge] == exit {
		if last.Kind != bytecode.Jump {
			f.pos.PC = b.end
		}
		f.leave(ir.LoopExit, f.here())
		return nowhere
	}
	if _, threadable := f.live.Threaded(b.end - 1); threadable && !e.threaded() {
		// Liveness looked through this jump, so slots that other cases need have no value here.
		needed := f.live.At(b.end - 1)
		for _, slot := range f.headerSlots(f.code.Code[last.Imm].C) {
			if !needed.Has(slot.Index) {
				f.slots[slot.Index] = f.constants.Get(slot.Type, 0)
			}
		}
	}
	return f.jump(e.to)
}

func (f *frame) branch(b *block, in *bytecode.Instr) int32 {
	// sides holds the edge for a condition of zero, and then the other.
	sides := [2]int32{b.firstEdge + 1, b.firstEdge}
	if in.Kind == bytecode.JumpIfZero {
		slices.Reverse(sides[:])
	}
	condition := f.slots[in.A]
	if to := f.edges[sides[0]].to; to == f.edges[sides[1]].to && f.fates[sides[0]] == kept {
		return f.jump(to)
	}
	for outcome, side := range sides {
		if other := sides[1-outcome]; f.guardable(b, side) && f.fates[other] == kept {
			f.guard(condition, outcome == 0, f.beforeBranch(in, side, outcome))
			return f.jump(f.edges[other].to)
		}
	}
	odds := f.weight(b, sides[1]) / (f.weight(b, sides[0]) + f.weight(b, sides[1]))
	for outcome, side := range slices.Backward(sides[:]) {
		if f.fates[side] == kept {
			f.link(f.edges[side].to, odds)
		} else {
			f.leaveAside(f.fates[side], odds, f.beforeBranch(in, side, outcome))
		}
		odds = 1 - odds
	}
	f.end(ir.Branch, condition).Imm = uint64(f.flips[b.firstEdge])
	return nowhere
}

// guardable reports whether an edge may become a guard. One that leaves a loop stays an edge, so that later
// passes find the loop's exits.
func (f *frame) guardable(b *block, edge int32) bool {
	return f.fates[edge] == cut && !f.leavesLoop(b, edge)
}
