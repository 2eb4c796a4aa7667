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
	"slices"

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

// A mark is the bytes that a hit marks, if any, counted from its pointer. Unless it is exact, a load marks whole
// granules, and even those that the chunk has written.
type mark struct {
	offset, bytes int32
	exact         bool
}

func (c *compiler) ownMark(o op.Op, offset int32, exact bool) mark {
	if !c.speculative {
		return mark{}
	}
	return mark{offset, int32(o.Info().Width), exact}
}

// markOf gives the mark of the access that is being lowered. The accesses of a group that has one predicate all hit
// or all miss, so the last of some neighbouring words marks them all.
func (l *lowerer) markOf(o op.Op, t translation) mark {
	v, own := l.value, l.ownMark(o, t.offset, l.value.Exact)
	g := l.groups[v]
	alike := func(m *ir.Value) bool { return m.Kind == v.Kind && m.Op.Info().Width == granule && !m.Exact }
	if own.bytes == 0 || g == nil || t.check != byPredicate || !alike(v) {
		return own
	}
	wordOf := func(m *ir.Value) int64 { return (displacement(m) - displacement(g.lowest)) / granule }
	var words uint32
	for _, m := range g.members {
		if alike(m) {
			words |= 1 << wordOf(m)
		}
	}
	for {
		first := bits.TrailingZeros32(words)
		count := min(1<<(bits.Len(uint(bits.TrailingZeros32(^(words>>first))))-1), mesh.WordBytes)
		run := uint32(1<<count-1) << first
		inRun := func(m *ir.Value) bool { return alike(m) && run>>wordOf(m)&1 != 0 }
		switch words &^= run; {
		case !inRun(v):
		case slices.ContainsFunc(g.members[slices.Index(g.members, v)+1:], inRun):
			return mark{}
		default:
			return mark{offset: int32(first) * granule, bytes: int32(count) * granule}
		}
	}
}

// maskAccesses has the load and the store of the mask of so many bytes.
var maskAccesses = map[int32][2]op.Op{
	granule: {op.I32Load8U, op.I32Store8}, 2 * granule: {op.I32Load16U, op.I32Store16},
	4 * granule: {op.I32Load, op.I32Store}, 8 * granule: {op.I64Load, op.I64Store},
}

// checkAndMark is check, with the marks of an access that passes if it needs any.
func (e *emitter) checkAndMark(access mesh.Instr, how cached, missed mesh.Reg, to label) {
	before, after := e.marks(access, how.mark)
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

// marks gives the instructions that make the mark of an access to tile memory. Those before are harmless on a miss.
func (c *compiler) marks(access mesh.Instr, m mark) (before, after []mesh.Instr) {
	if m.bytes == 0 {
		return nil, nil
	}
	rt, width, exact, stores := c.Runtime, m.bytes, m.exact, access.Kind == mesh.Store
	index, mask, own, written := rt.T[2], rt.T[3], rt.T[4], rt.T[5]
	compute := func(o op.Op, dst, a, b mesh.Reg) mesh.Instr {
		return mesh.Instr{Kind: mesh.Compute, Op: o, Dst: dst, A: a, B: b}
	}
	// Part of a granule is marked by a shift within the mask of four.
	unit, partial := int32(granule), width < granule && (stores || exact)
	if partial {
		unit = 4 * granule
	}
	load, store := maskAccesses[max(width, unit)][0], maskAccesses[max(width, unit)][1]
	pointer, offset := access.A, m.offset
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
	before, after := c.marks(in.Instr, in.cached.mark)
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
