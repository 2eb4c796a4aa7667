package region

import (
	"math/bits"

	"github.com/rawvm/rawvm/internal/bytecode"
	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
)

// resumption is what the interpreter needs to go on from the current pc.
type resumption struct {
	live bytecode.SlotSet
	// extra, if not nil, is the value of slot, whether or not that is in live.
	extra *ir.Value
	slot  bytecode.Slot
}

// here resumes at the current instruction, knowing nothing of what it will do.
func (f *frame) here() resumption { return resumption{live: f.live.At(f.pos.PC)} }

// beforeBranch resumes at a conditional jump that is about to take an edge, so that the interpreter records the
// outcome. Only what that side needs stays alive, and the condition need not be computed into a register.
func (f *frame) beforeBranch(in *bytecode.Instr, edge int32, outcome int) resumption {
	if f.stressed {
		return f.here()
	}
	r := resumption{live: f.live.At(f.blocks[f.edges[edge].to].first), slot: in.A}
	if outcome == 0 || !r.live.Has(in.A) {
		r.extra = f.constants.Get(op.I32, uint64(outcome))
	}
	return r
}

// capture describes the frame at the current pc, leaving out the slots from limit up, and appends their values.
func (f *frame) capture(r resumption, limit bytecode.Slot, values []*ir.Value) (ir.Frame, []*ir.Value) {
	n := 1
	for _, word := range r.live {
		n += bits.OnesCount64(word)
	}
	f.carry -= n + len(values)
	slots := f.slotLists.Make(n)[:0]
	for slot := range r.live.All() {
		if slot < limit && (r.extra == nil || slot != r.slot) {
			slots, values = append(slots, ir.Slot{Index: slot, Type: f.slots[slot].Type}), append(values, f.slots[slot])
		}
	}
	if r.extra != nil {
		slots, values = append(slots, ir.Slot{Index: r.slot, Type: r.extra.Type}), append(values, r.extra)
	}
	return ir.Frame{Func: f.code.Index, PC: f.pos.PC, Slots: slots}, values
}

// addExit adds a Guard, Checkpoint or Leave whose operands are args and then the values of its snapshot.
func (f *frame) addExit(kind ir.Kind, reason ir.Reason, r resumption, args ...*ir.Value) *ir.Value {
	snapshot := f.snapshots.New()
	snapshot.Reason, snapshot.Frames = reason, f.frames.Make(len(f.outer)+1)
	copy(snapshot.Frames, f.outer)
	f.scratch = append(append(f.scratch[:0], args...), f.outerValues...)
	*snapshot.Innermost(), f.scratch = f.capture(r, f.code.FrameSlots, f.scratch)
	v := f.add(kind, op.None, f.scratch...)
	v.Snapshot = snapshot
	return v
}

// guard leaves for the interpreter unless the condition is as wanted.
func (f *frame) guard(condition *ir.Value, want bool, r resumption) {
	if v := f.addExit(ir.Guard, ir.ColdPath, r, condition); want {
		v.Imm = 1
	}
}

// leave ends the current block by leaving for the interpreter.
func (f *frame) leave(reason ir.Reason, r resumption) {
	f.addExit(ir.Leave, reason, r)
	f.block = nil
}

// leaveAside adds an edge from the current block to one that only leaves.
func (f *frame) leaveAside(why fate, odds float32, r resumption) {
	reason := ir.ColdPath
	if why == exit {
		reason = ir.LoopExit
	}
	from := f.block
	f.block = f.sideBlock(odds)
	f.leave(reason, r)
	f.block = from
}
