package codegen

import (
	"fmt"
	"math"

	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/regalloc"
	"github.com/rawvm/rawvm/target"
	"github.com/rawvm/rawvm/target/mesh"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

// frame is the stack frame of one tile's code. The first nearWords of the spill area are in tile memory.
type frame struct {
	bytes, farBytes, nearWords int32
	makesCalls                 bool
}

func (e *emitter) layOutFrame() error {
	words := e.result.SpillWords
	if e.tile.tile != 0 {
		if e.bytes, e.nearWords = 8*words, words; e.bytes > e.rt.StackMiddle-e.rt.Stack {
			return fmt.Errorf("%w: a worker needs more spill slots than its tile has", target.ErrTooAmbitious)
		}
		return nil
	}
	for _, in := range e.input.Instrs {
		e.makesCalls = e.makesCalls || in.Call
	}
	// Besides the return address there is a word for the second half of a vector in the last near slot.
	e.nearWords = min(words, e.rt.MaxFrame/8-2)
	if words > 0 || e.makesCalls {
		e.bytes = 8 * (min(words, e.nearWords+1) + 1)
	}
	e.farBytes = 8 * (words - e.nearWords)
	if e.farBytes > 0 && e.borrows {
		return fmt.Errorf("%w: its far slots need the cache, which direct buffers borrow", target.ErrTooAmbitious)
	}
	e.region.Frame = Frame{Bytes: e.bytes, FarBytes: e.farBytes}
	return nil
}

func (e *emitter) slot(index int32) Location {
	if index < e.nearWords {
		return Location{Where: InFrame, Offset: 8*index - e.bytes}
	}
	return Location{Where: InFarFrame, Offset: 8*(index-e.nearWords) - e.farBytes}
}

func (e *emitter) prologue() {
	if e.bytes == 0 {
		return
	}
	e.compute(op.I64Add, e.rt.SP, e.rt.SP, e.bytes)
	e.site.Frame = Reserved
	e.slideStackIf(op.I64GtS, e.rt.StackEnd)
	if e.farBytes > 0 {
		e.constant(e.rt.T[0], uint64(e.farBytes))
		e.put(mesh.Instr{Kind: mesh.Call, Dst: e.rt.RL, Imm: e.rt.PushFar})
	}
	if e.makesCalls {
		e.put(mesh.Instr{Kind: mesh.Store, Op: op.I64Store, A: e.rt.SP, B: e.rt.RA, Imm: -8})
		e.site.Frame = Saved
	}
}

func (e *emitter) epilogue() {
	inBody := e.site.Frame
	if e.makesCalls {
		e.put(mesh.Instr{Kind: mesh.Load, Op: op.I64Load, Dst: e.rt.RA, A: e.rt.SP, Imm: -8})
	}
	if t := e.rt.T[0]; e.farBytes > 0 {
		e.put(mesh.Instr{Kind: mesh.Load, Op: op.I64Load, Dst: t, Imm: tilert.FarTop})
		e.compute(op.I64Add, t, t, -e.farBytes)
		e.put(mesh.Instr{Kind: mesh.Store, Op: op.I64Store, B: t, Imm: tilert.FarTop})
	}
	if e.bytes > 0 {
		e.compute(op.I64Add, e.rt.SP, e.rt.SP, -e.bytes)
		e.site.Frame = NoFrame
		// Without calls the window is where the prologue left it, with the caller's frame in it either way.
		if e.makesCalls {
			e.slideStackIf(op.I64LtS, e.rt.StackLow)
		}
	}
	e.put(mesh.Instr{Kind: mesh.JumpReg, A: e.rt.RA})
	e.site.Frame = inBody
}

func (e *emitter) slideStackIf(compare op.Op, limit int32) {
	e.compute(compare, mesh.P0, e.rt.SP, limit)
	e.put(mesh.Instr{Kind: mesh.Call, Guard: mesh.P0, Dst: e.rt.RL, Imm: e.rt.SlideStack})
}

// move emits one of the register allocator's moves.
func (e *emitter) move(m regalloc.Move) {
	from, to, t := mesh.Reg(m.From.Reg()), mesh.Reg(m.To.Reg()), e.slotType(m.VReg)
	switch {
	case m.From.Kind == regalloc.IsConstant:
		e.materialise(to, e.regs.values[vreg(m.From.Index)], t)
	case m.From.Kind == m.To.Kind:
		e.put(mesh.Instr{Kind: mesh.Move, Dst: to, A: from})
	case !e.isPredicate(m.VReg) && m.To.Kind == regalloc.InSlot:
		e.accessSlot(mesh.Instr{Kind: mesh.Store, Op: storeOf(t), B: from}, m.To.Index)
	case !e.isPredicate(m.VReg):
		e.accessSlot(mesh.Instr{Kind: mesh.Load, Op: loadOf(t), Dst: to}, m.From.Index)
	case m.To.Kind == regalloc.InSlot:
		// A predicate goes to memory as a word, through the scratch register of that class.
		e.put(mesh.Instr{Kind: mesh.Const, Dst: e.rt.Scratch})
		e.put(mesh.Instr{Kind: mesh.Const, Guard: from, Dst: e.rt.Scratch, Imm: 1})
		e.accessSlot(mesh.Instr{Kind: mesh.Store, Op: op.I64Store, B: e.rt.Scratch}, m.To.Index)
	default:
		e.accessSlot(mesh.Instr{Kind: mesh.Load, Op: op.I64Load, Dst: e.rt.T[0]}, m.From.Index)
		e.compute(op.I64Ne, to, e.rt.T[0], 0)
	}
}

func (e *emitter) accessSlot(access mesh.Instr, index int32) {
	slot := e.slot(index)
	access.A, access.Imm = e.rt.SP, slot.Offset
	if slot.Where == InFrame {
		e.put(access)
		return
	}
	access.A = e.rt.T[0]
	e.put(mesh.Instr{Kind: mesh.Load, Op: op.I64Load, Dst: access.A, Imm: tilert.FarTop})
	e.accessSlowly(access, 0)
}

func (e *emitter) materialise(dst mesh.Reg, value op.Vector, t op.Type) {
	if t != op.V128 {
		e.constant(dst, value.Lo)
		return
	}
	half := e.rt.T[0]
	e.constant(half, value.Lo)
	e.put(mesh.Instr{Kind: mesh.Compute, Op: op.I64x2Splat, Dst: dst, A: half})
	if value.Hi != value.Lo {
		e.constant(half, value.Hi)
		e.put(mesh.Instr{Kind: mesh.Compute, Op: op.I64x2ReplaceLane, Dst: dst, A: dst, B: half, Imm: 1})
	}
}

func (e *emitter) constant(dst mesh.Reg, bits uint64) {
	if int64(bits) == int64(int32(bits)) {
		e.put(mesh.Instr{Kind: mesh.Const, Dst: dst, Imm: int32(bits)})
		return
	}
	e.put(mesh.Instr{Kind: mesh.Const32, Dst: dst, Imm: int32(bits)})
	if bits > math.MaxUint32 {
		e.put(mesh.Instr{Kind: mesh.ConstHigh, Dst: dst, A: dst, Imm: int32(bits >> 32)})
	}
}
