package region

import (
	"slices"

	"github.com/rawvm/rawvm/internal/bytecode"
	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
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
	f.end(ir.Branch, condition)
	return nowhere
}

// guardable reports whether an edge may become a guard. One that leaves a loop stays an edge, so that later
// passes find the loop's exits.
func (f *frame) guardable(b *block, edge int32) bool {
	return f.fates[edge] == cut && !f.leavesLoop(b, edge)
}

// outlet is where some of the entries of a Switch go: to one block, or to the Leave that those of a fate share.
type outlet struct {
	// edge is the first of its entries.
	edge    int32
	entries int32
	weight  float32
}

// likelyCase is the share of a Switch above which a case is tested for first, to spare the indirect jump.
const likelyCase = 2.0 / 3

func (f *frame) dispatch(b *block, index *ir.Value) int32 {
	outlets, cases, total := f.outlets(b)
	likeliest := 0
	for i, o := range outlets {
		if o.weight > outlets[likeliest].weight {
			likeliest = i
		}
	}
	top := outlets[likeliest]
	if len(outlets) == 1 && f.fates[top.edge] == kept {
		return f.jump(f.edges[top.edge].to)
	}
	first := top.edge - b.firstEdge
	contiguous := !slices.ContainsFunc(cases[first:][:top.entries], func(c int32) bool { return int(c) != likeliest })
	if len(outlets) > 1 && contiguous && (len(outlets) == 2 || top.weight > likelyCase*total) {
		hit := f.inRange(index, first, top.entries, int(first+top.entries) == len(cases))
		outlets = slices.Delete(outlets, likeliest, likeliest+1)
		if len(outlets) == 1 && f.fates[top.edge] == kept && f.allGuardable(b) {
			f.guard(hit, true, f.here())
			return f.jump(f.edges[top.edge].to)
		}
		f.follow(top.edge, top.weight/total)
		if len(outlets) == 1 {
			f.follow(outlets[0].edge, 1-top.weight/total)
			f.end(ir.Branch, hit)
			return nowhere
		}
		rest := f.sideBlock(1 - top.weight/total)
		f.end(ir.Branch, hit)
		f.block, total = rest, 0
		for _, o := range outlets {
			total += o.weight
		}
		// The entries that the test has taken away may go anywhere.
		for i, c := range cases {
			if int(c) >= likeliest {
				cases[i] = max(c-1, 0)
			}
		}
	}
	for len(cases) > 1 && cases[len(cases)-2] == cases[len(cases)-1] {
		cases = cases[:len(cases)-1]
	}
	for _, o := range outlets {
		f.follow(o.edge, o.weight/total)
	}
	f.block.Cases = cases
	f.end(ir.Switch, index)
	return nowhere
}

// outlets groups the entries of a block's Switch, and gives the outlet of each and their total weight.
func (f *frame) outlets(b *block) (outlets []outlet, cases []int32, total float32) {
	cases = make([]int32, b.endEdge-b.firstEdge)
	numbers := map[int32]int32{}
	key, number := int32(0), int32(-1)
	for j := b.firstEdge; j < b.endEdge; j++ {
		previous := key
		if key = f.edges[j].to; f.fates[j] != kept {
			key = -int32(f.fates[j])
		}
		if key != previous || number < 0 {
			var known bool
			if number, known = numbers[key]; !known {
				number = int32(len(outlets))
				numbers[key], outlets = number, append(outlets, outlet{edge: j})
			}
		}
		o := &outlets[number]
		weight := float32(f.taken[j])
		if o.entries == 0 {
			weight = f.weight(b, j)
		}
		o.entries++
		o.weight += weight
		total += weight
		cases[j-b.firstEdge] = number
	}
	return outlets, cases, total
}

// allGuardable reports whether some edge of a block is not kept, and all such may become a guard.
func (f *frame) allGuardable(b *block) bool {
	some := false
	for j := b.firstEdge; j < b.endEdge; j++ {
		if f.fates[j] != kept {
			if some = true; !f.guardable(b, j) {
				return false
			}
		}
	}
	return some
}

// inRange tests whether index is one of n from first, or if the range is open, any from first.
func (f *frame) inRange(index *ir.Value, first, n int32, open bool) *ir.Value {
	switch {
	case open:
		return f.computeImm(op.I32GeU, index, uint64(first))
	case n == 1:
		return f.computeImm(op.I32Eq, index, uint64(first))
	default:
		return f.computeImm(op.I32LtU, f.computeImm(op.I32Sub, index, uint64(first)), uint64(n))
	}
}

// follow adds the IR edge for an entry of a Switch.
func (f *frame) follow(edge int32, odds float32) {
	if f.fates[edge] == kept {
		f.link(f.edges[edge].to, odds)
	} else {
		f.leaveAside(f.fates[edge], odds, f.here())
	}
}
