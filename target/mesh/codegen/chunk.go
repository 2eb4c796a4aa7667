package codegen

// A speculative kernel runs on the cache of tilert's chunk.tile. It differs from other code in two ways. Whatever
// would trap or leave gives up its chunk instead. And each hit in the cache marks its bytes, which for a word takes:
//
//	field      m, x, 3, 13, 0   ; the byte of the mask
//	i32.store8 [m+WRITTEN], tl  ; tl holds -1
//
// A hit is always aligned there, so its bits lie in one word of the mask. The slow path marks for itself.

import (
	"math/bits"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/target/mesh"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

// granule is the bytes that one byte of a mask stands for.
const granule = 8

// callKernel emits a tile's call of a kernel.
func (e *emitter) callKernel(fork *ir.Value, call mesh.Instr) {
	if !fork.Call.Kernel.Speculative {
		e.put(call)
		return
	}
	e.put(mesh.Instr{Kind: mesh.Call, Dst: e.rt.RL, Imm: e.rt.BeginChunk})
	e.put(call)
	e.put(mesh.Instr{Kind: mesh.Call, Dst: e.rt.RA, Imm: e.rt.EndChunk})
}

// givesUp emits an instruction of a speculative kernel if it can trap or leave, and reports whether it can.
func (e *emitter) givesUp(in *instr, m mesh.Instr) bool {
	out := mesh.Instr{Kind: mesh.Jump, Imm: e.rt.ChunkStopped}
	switch {
	case in.form == guard || in.form == leave:
		if out.Guard = m.A; in.origin.Snapshot.Reason == ir.TripsApart {
			out.Imm = e.rt.ChunkTooLong
		}
	case in.form == plain && m.Kind == mesh.Compute && m.Op.Has(op.Traps) && in.effect == ordered:
		m.Speculative = true
		e.put(m)
		out.Kind, out.Guard, out.A = mesh.Check, m.Guard, m.Dst
	case in.form != trapExit:
		return false
	}
	e.put(out)
	return true
}

// checkAndMark is check, with the marks of an access that passes if it needs any.
func (e *emitter) checkAndMark(access mesh.Instr, how cached, missed mesh.Reg, to label) {
	var before, after []mesh.Instr
	if how.marks {
		before, after = e.marks(access, how.exact)
	}
	putAll := func(instrs []mesh.Instr) {
		for _, in := range instrs {
			in.Guard = access.Guard
			e.put(in)
		}
	}
	putAll(before)
	e.check(access, how.check, missed, to)
	putAll(after)
}

// marks gives the instructions that mark the bytes of an access to tile memory. Those before are harmless on a
// miss, and use its address. Unless it is exact, a load marks whole granules, and even those that it has written.
func (c *compiler) marks(access mesh.Instr, exact bool) (before, after []mesh.Instr) {
	rt, width, stores := c.Runtime, int32(access.Op.Info().Width), access.Kind == mesh.Store
	index, mask, own, written := rt.T[2], rt.T[3], rt.T[4], rt.T[5]
	compute := func(o op.Op, dst, a, b mesh.Reg) mesh.Instr {
		return mesh.Instr{Kind: mesh.Compute, Op: o, Dst: dst, A: a, B: b}
	}
	// A mask is reached in units of so many bytes of memory, by these operations.
	unit, load, store := int32(granule), op.I32Load8U, op.I32Store8
	partial := width < granule && (stores || exact)
	if partial {
		unit, load, store = 4*granule, op.I32Load, op.I32Store
	} else if width > granule {
		load, store = op.I32Load16U, op.I32Store16
	}
	pointer, offset := access.A, access.Imm
	if offset%unit != 0 || offset >= tilert.LineBytes {
		before = append(before, mesh.Instr{Kind: mesh.Compute, Op: op.I64Add, Dst: rt.T[1], A: pointer, UseImm: true, Imm: offset})
		pointer, offset = rt.T[1], 0
	}
	low, high := bits.TrailingZeros32(uint32(unit)), bits.Len(uint(c.Machine.DataMemory-1))
	before = append(before, mesh.Instr{Kind: mesh.Field, Dst: index, A: pointer, Imm: mesh.FieldImm(low, high-low, low-3)})
	at := func(kind mesh.Kind, o op.Op, base int32) mesh.Instr {
		return mesh.Instr{Kind: kind, Op: o, A: index, Imm: base + offset/granule}
	}
	marked := rt.Chunk.Exposed
	if stores {
		marked = rt.Chunk.Written
	}
	get, getWritten, set := at(mesh.Load, load, marked), at(mesh.Load, load, rt.Chunk.Written), at(mesh.Store, store, marked)
	get.Dst, getWritten.Dst, set.B = mask, written, mask
	if !partial && (stores || !exact) {
		set.B = rt.TL
		return before, []mesh.Instr{set}
	}

	if before = append(before, get); !stores {
		before = append(before, getWritten)
	}
	if partial {
		before = append(before, mesh.Instr{Kind: mesh.Const, Dst: own, Imm: 1<<width - 1}, compute(op.I32Shl, own, own, pointer))
	}
	switch {
	case stores:
	case partial:
		after = append(after, compute(op.I32And, written, written, own), compute(op.I32Xor, own, own, written))
	default:
		after = append(after, compute(op.I32Xor, own, written, rt.TL))
	}
	return before, append(after, compute(op.I32Or, mask, mask, own), set)
}

// markCycles is about how long an access takes to mark its bytes.
func (c *compiler) markCycles(in *instr) int32 {
	if !in.cached.marks {
		return 0
	}
	before, after := c.marks(mesh.Instr{Kind: in.Kind, Op: in.Op, Imm: in.cached.tileOffset}, in.cached.exact)
	return int32(len(before) + len(after))
}

// grain is the alignment that a speculative kernel asks of a group's first byte, or zero if that would leave one of
// its members misaligned.
func (g *group) grain() (grain int32) {
	for _, v := range g.members {
		width := min(int32(v.Op.Info().Width), granule)
		if grain = max(grain, width); int32(displacement(v)-displacement(g.lowest))%width != 0 {
			return 0
		}
	}
	return grain
}
