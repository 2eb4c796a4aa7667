package region

// A size, stride or pointer that has never changed becomes a constant behind a guard: at the top of a function, or
// at the checkpoint of the outermost loop that does not write it. Compilers hoist whatever they can derive from
// such values into slots of their own, so every slot that qualifies is taken, not just those that look like sizes.
//
// A failed guard resumes where the interpreter samples the frame, so the next plan leaves out exactly the slots
// that changed.

import (
	"slices"

	"github.com/rawvm/rawvm/internal/bytecode"
	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/profiler"
)

const (
	// trustedEntries is how many entries must have agreed, except on a nest that no loop of its function is around.
	trustedEntries = 2
	// loopWork is how many bytecode instructions an entry must run in loops to be worth specialising, and
	// workPerGuard how many more for each constant.
	loopWork, workPerGuard = 150, 25
	// maxScanned bounds the instructions that are looked at for one plan.
	maxScanned = 1 << 16
)

// constant is a slot and the i32 that it is taken to hold.
type constant struct {
	slot  bytecode.Slot
	value uint32
}

// usage is what a range of a function's code does with the slots of locals.
type usage struct {
	written, read, divides []bool
	// work counts the instructions that the profile has seen run in loops.
	work uint64
	// nests says that it has run an inner loop or a call.
	nests bool
}

type valuePlanner struct {
	*callPlanner
	scanned int
}

// visit chooses the constants of a body, and of those inlined in it.
func (p *valuePlanner) visit(b *body) {
	if profile := p.profile(b.code.Index); profile != nil {
		if b.loop == WholeFunction {
			b.parameters = p.parameters(b, profile)
		}
		for _, i := range b.order {
			if in := &b.code.Code[b.blocks[i].first]; in.Kind == bytecode.Loop && b.nodes[i].closesCycle && b.visits[i] > 0 {
				p.chooseAtLoop(b, profile, int32(in.C))
			}
		}
	}
	taken := len(b.parameters)
	for _, constants := range b.atLoops {
		taken += len(constants)
	}
	if taken > 0 {
		p.logf("takes %d values in %s for constants", taken, p.program.Module.FuncName(b.code.Index))
	}
	for _, inlined := range b.inlined {
		p.visit(inlined)
	}
}

func (p *valuePlanner) parameters(b *body, profile *profiler.Func) []constant {
	chosen := stable(&profile.Params, liveSlots(b.live.At(0), b.code.Params))
	if len(chosen) == 0 || profile.Params.Entries < trustedEntries || !p.MaySpecialize(b.code.Index, 0) {
		return nil
	}
	if len(b.headers) > 0 && b.blocks[b.headers[0]].dispatches {
		return nil
	}
	u := p.scan(b.survey, WholeFunction)
	return worthwhile(chosen, u, u.work/max(b.entries, 1))
}

func (p *valuePlanner) chooseAtLoop(b *body, profile *profiler.Func, loop int32) {
	l := &b.code.Loops[loop]
	chosen := stable(&profile.Loops[loop].Values, b.headerSlots(uint32(loop)))
	if len(chosen) == 0 || !p.MaySpecialize(b.code.Index, l.Header) {
		return
	}
	u := p.scan(b.survey, loop)
	chosen = slices.DeleteFunc(chosen, func(c constant) bool { return u.written[c.slot] })
	// Each slot is judged by the outermost loop that keeps it, whose samples cover the most.
	var trusted []constant
	for keeper := loop; len(chosen) > 0; keeper = b.code.Loops[keeper].Parent {
		samples, parent := &profile.Loops[keeper], b.code.Loops[keeper].Parent
		var outer usage
		if parent >= 0 {
			outer = p.scan(b.survey, parent)
		}
		// An outer loop of the region has had its say, and a lone flat loop gains too little to risk a recompile.
		judges := keeper == loop || loop == b.loop
		once := parent < 0 && (u.nests || slices.Contains(u.divides, true))
		chosen = slices.DeleteFunc(chosen, func(c constant) bool {
			if parent >= 0 && !outer.written[c.slot] {
				return false
			}
			if _, same := samples.Constant(c.slot); same && judges && (once || samples.Entries >= trustedEntries) {
				trusted = append(trusted, c)
			}
			return true
		})
	}
	trusted = slices.DeleteFunc(trusted, func(c constant) bool { return slices.Contains(b.parameters, c) })
	if b.atLoops == nil {
		b.atLoops = map[int32][]constant{}
	}
	header := b.headers[loop]
	b.atLoops[header] = worthwhile(trusted, u, u.work/max(b.entriesTo(header), 1))
}

func stable(samples *profiler.Values, slots []ir.Slot) (constants []constant) {
	for _, slot := range slots {
		if value, same := samples.Constant(slot.Index); same && slot.Type == op.I32 {
			constants = append(constants, constant{slot.Index, value})
		}
	}
	return constants
}

// worthwhile keeps the constants that pay for their guards: all that are read if each entry does enough work in
// loops, and otherwise only divisors.
func worthwhile(constants []constant, u usage, work uint64) []constant {
	constants = slices.DeleteFunc(constants, func(c constant) bool { return !u.read[c.slot] })
	if work < loopWork+workPerGuard*uint64(len(constants)) {
		constants = slices.DeleteFunc(constants, func(c constant) bool { return !u.divides[c.slot] })
	}
	return constants
}

// scan looks at a loop or a whole function. Once too much has been scanned, it finds no slot read.
func (p *valuePlanner) scan(s *survey, loop int32) usage {
	n := s.code.FrameSlots
	u := usage{written: make([]bool, n), read: make([]bool, n), divides: make([]bool, n)}
	first := int32(0)
	if loop != WholeFunction {
		first = s.headers[loop]
	}
	if p.scanned += int(n); p.scanned > maxScanned {
		return u
	}
	for i := first; int(i) < len(s.blocks) && s.inside(loop, i); i++ {
		b := &s.blocks[i]
		p.scanned += int(b.end - b.first)
		for pc := b.first; pc < b.end; pc++ {
			in := &s.code.Code[pc]
			if in.Kind.HasDst() {
				u.written[in.Dst] = true
			}
			if s.visits[i] > 0 {
				u.note(in)
				u.nests = u.nests || in.Kind == bytecode.Call || in.Kind == bytecode.Loop && i != first
			}
		}
		if b.loop >= 0 {
			u.work += s.visits[i] * uint64(b.end-b.first)
		}
	}
	return u
}

// note marks the operands of an instruction. Calls and returns take theirs from the operand stack, through moves.
func (u *usage) note(in *bytecode.Instr) {
	var count int
	switch in.Kind {
	case bytecode.Move, bytecode.ComputeImm, bytecode.Load, bytecode.GlobalSet, bytecode.JumpIf, bytecode.JumpIfZero, bytecode.Switch:
		count = 1
	case bytecode.Store:
		count = 2
	case bytecode.Select, bytecode.MemoryCopy, bytecode.MemoryFill:
		count = 3
	case bytecode.Compute:
		count = len(in.Op.Info().Args)
		if count == 2 && in.Op.Has(op.Traps) {
			u.divides[in.B] = true
		}
	}
	for _, slot := range []bytecode.Slot{in.A, in.B, in.C}[:count] {
		u.read[slot] = true
	}
}

// specialize guards, at the current pc, that slots hold their constants, and then puts those in their place.
func (f *frame) specialize(constants []constant) {
	constants = slices.DeleteFunc(slices.Clone(constants), func(c constant) bool { return f.slots[c.slot].Kind == ir.Const })
	var differences *ir.Value
	for _, c := range constants {
		difference := f.computeImm(op.I32Xor, f.slots[c.slot], uint64(c.value))
		if differences != nil {
			difference = f.apply(ir.Compute, op.I32Or, differences, difference)
		}
		differences = difference
	}
	if differences != nil {
		f.addExit(ir.Guard, ir.SameValue, f.here(), differences)
	}
	for _, c := range constants {
		f.slots[c.slot] = f.constants.Get(op.I32, uint64(c.value))
	}
}
