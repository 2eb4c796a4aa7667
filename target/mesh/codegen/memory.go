package codegen

import (
	"math"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/target/mesh"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

// An access to DRAM goes through the software cache of package tilert. A hit takes these instructions:
//
//	i64.add   a, base, OFFSET     ; if there is an offset
//	field     s, a, 7, 9, 3       ; the line's entry
//	i64.load  e, [s+READ]
//	i64.add   x, a, e             ; in tile memory only on a hit
//	i32.load.spec v, [x]
//	test      p0, x, MASK         ; a miss, or misaligned and so perhaps across two lines
//	(p0) jump slow
//
// The first four are scheduled freely. The last three are one cachedLoad, in program order with stores.

// address is the DRAM address base + offset. Without a base, it is a constant.
type address struct {
	base   vreg
	offset int32
}

func (l *lowerer) fixedAddress(at uint64) address {
	if at <= math.MaxInt32 {
		return address{none, int32(at)}
	}
	return address{base: l.regs.word(at)}
}

func (l *lowerer) linearAddress(v *ir.Value) address {
	switch base := v.Args[0]; {
	case base.Kind == ir.Const:
		return l.fixedAddress(base.Imm + v.Imm)
	case v.Imm <= math.MaxInt32:
		return address{l.name(base), int32(v.Imm)}
	default:
		return address{base: l.add(l.name(base), l.regs.word(v.Imm))}
	}
}

func (l *lowerer) add(a, b vreg) vreg {
	return l.temporary(mesh.Instr{Kind: mesh.Compute, Op: op.I64Add}, pure, a, b)
}

func tileLoad(o op.Op, at int32) mesh.Instr  { return mesh.Instr{Kind: mesh.Load, Op: o, Imm: at} }
func tileStore(o op.Op, at int32) mesh.Instr { return mesh.Instr{Kind: mesh.Store, Op: o, Imm: at} }

// loadOf and storeOf move whole slots.
func loadOf(t op.Type) op.Op {
	if t == op.V128 {
		return op.V128Load
	}
	return op.I64Load
}

func storeOf(t op.Type) op.Op {
	if t == op.V128 {
		return op.V128Store
	}
	return op.I64Store
}

// translate emits the lookup of an address in one of the cache's tables.
func (l *lowerer) translate(at address, table int32) vreg {
	if at.base == none {
		entry := l.temporary(tileLoad(op.I64Load, table+l.Runtime.EntryOffset(uint64(at.offset))), lookup)
		return l.temporary(withImm(op.I64Add, at.offset), pure, entry)
	}
	full := at.base
	if at.offset != 0 {
		full = l.temporary(withImm(op.I64Add, at.offset), pure, at.base)
	}
	set := l.temporary(mesh.Instr{Kind: mesh.Field, Imm: l.Runtime.EntryField()}, pure, full)
	return l.add(full, l.temporary(tileLoad(op.I64Load, table), lookup, set))
}

func (at address) alignedFor(o op.Op) bool {
	width := int32(o.Info().Width)
	return width == 1 || at.base == none && at.offset%width == 0
}

func (l *lowerer) load(o op.Op, dst vreg, at address) {
	l.emit(instr{
		Instr: tileLoad(o, at.offset), form: cachedLoad, effect: reads, aligned: at.alignedFor(o),
		dst: dst, src: [3]vreg{l.translate(at, l.Runtime.ReadTable), at.base},
	})
}

func (l *lowerer) store(o op.Op, value vreg, at address) {
	l.emit(instr{
		Instr: tileStore(o, at.offset), form: cachedStore, effect: ordered,
		src: [3]vreg{l.translate(at, l.Runtime.WriteTable), at.base, value},
	})
}

// global reads or writes a global. The first few are pinned in tile memory.
func (l *lowerer) global(v *ir.Value) {
	offset := int32(v.Index) * 8
	pinned := int(v.Index) < l.PinnedGlobals
	switch {
	case v.Kind == ir.GlobalGet && pinned:
		l.emit(instr{Instr: tileLoad(loadOf(v.Type), tilert.Globals+offset), effect: reads, dst: l.name(v)})
	case v.Kind == ir.GlobalGet:
		l.load(loadOf(v.Type), l.name(v), l.fixedAddress(tilert.GlobalSegment.Base()+uint64(offset)))
	case pinned:
		value := v.Args[0]
		l.emit(instr{Instr: tileStore(storeOf(value.Type), tilert.Globals+offset), effect: ordered, src: [3]vreg{none, l.name(value)}})
	default:
		value := v.Args[0]
		l.store(storeOf(value.Type), l.name(value), l.fixedAddress(tilert.GlobalSegment.Base()+uint64(offset)))
	}
}

// tableEntry reads an element, or for an index out of range the null that opens the segment of lengths.
func (l *lowerer) tableEntry(v *ir.Value) {
	index, length := l.name(v.Args[0]), l.regs.ofType(op.I64)
	l.load(op.I64Load, length, l.fixedAddress(tilert.TableLength(v.Index)))
	inRange := l.temporary(mesh.Instr{Kind: mesh.Compute, Op: op.I64LtU}, pure, index, length)
	element := l.add(l.temporary(withImm(op.I64Shl, 3), pure, index), l.regs.word(tilert.TableSegment(v.Index).Base()))
	at := l.temporary(mesh.Instr{Kind: mesh.Select}, pure, element, l.regs.word(tilert.LengthSegment.Base()), inRange)
	l.load(op.I64Load, l.name(v), address{base: at})
}
