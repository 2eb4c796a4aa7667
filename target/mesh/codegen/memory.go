package codegen

import (
	"math"
	"math/bits"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/target/mesh"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

// An access to DRAM goes through the software cache of package tilert. On its own, a hit takes these instructions:
//
//	i64.add   a, base, OFFSET     ; if there is an offset
//	field     s, a, 8, 8, 3       ; the line's entry
//	i64.load  e, [s+READ]
//	i64.add   x, a, e             ; in tile memory only on a hit
//	i32.load.spec v, [x]
//	test      p0, x, MASK         ; a miss, or misaligned and so perhaps across two lines
//	(p0) jump slow
//
// The first four are scheduled freely. The last three are one cachedLoad, in program order with stores. The
// slow path does the whole access again, so any cheaper check will do as long as it never passes wrongly.

// check is how a cachedLoad or cachedStore knows that its tile address is good.
type check uint8

const (
	// byAlignment tests the address's high bits and its alignment.
	byAlignment check = iota
	// byRange needs only that the access is within tile memory, which a speculative load finds out for free.
	byRange
	// byPredicate trusts the predicate src[3], which is true on a miss and may serve several accesses.
	byPredicate
)

// address is the DRAM address (base + addend) mod 2³² + offset. Without an addend the base may have 64 bits, and
// without a base the address is a constant.
type address struct {
	base           vreg
	addend, offset int32
	// aligns is a power of two, up to a line, that the address is known to be a multiple of, or else zero.
	aligns int32
}

// A translation is the tile address pointer + offset that an access tries first.
type translation struct {
	pointer vreg
	offset  int32
	check   check
	missed  vreg
	// mayHit says that the cache may well have the line when the check fails.
	mayHit bool
}

// cached is what the emitter needs of an access besides its registers.
type cached struct {
	check              check
	addend, tileOffset int32
	mayHit             bool
	mark               mark
}

// cycles is for how long a hit holds the tile, besides the load or store itself.
func (c cached) cycles(kind mesh.Kind) int32 {
	if c.check == byPredicate || c.check == byRange && kind == mesh.Load {
		return 1
	}
	return 2
}

func (l *lowerer) fixedAddress(at uint64) address {
	if at <= math.MaxInt32 {
		return address{offset: int32(at)}
	}
	return address{base: l.regs.word(at)}
}

func (l *lowerer) linearAddress(v *ir.Value) address {
	switch base := v.Args[0]; {
	case base.Kind == ir.Const:
		return l.fixedAddress(base.Imm + v.Imm)
	case v.Imm <= math.MaxInt32:
		return address{base: l.name(base), offset: int32(v.Imm), aligns: alignment(v)}
	default:
		return address{base: l.add(l.name(base), l.regs.word(v.Imm))}
	}
}

// splitAddress is linearAddress for an access that does not need its operand computed unless it misses.
func (l *lowerer) splitAddress(v *ir.Value) address {
	base, addend := v.Args[0].SplitAddend()
	return address{l.name(base), addend, int32(v.Imm), alignment(v)}
}

func (l *lowerer) add(a, b vreg) vreg {
	return l.temporary(mesh.Instr{Kind: mesh.Compute, Op: op.I64Add}, pure, a, b)
}

// plus adds a constant with I32Add or I64Add.
func (l *lowerer) plus(o op.Op, a vreg, n int32) vreg {
	if n == 0 {
		return a
	}
	return l.temporary(withImm(o, n), pure, a)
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

func (l *lowerer) table(writes bool) int32 {
	if writes {
		return l.Runtime.WriteTable
	}
	return l.Runtime.ReadTable
}

// entry emits the lookup of an address in one of the cache's tables. Its sum with full is the tile address.
func (l *lowerer) entry(at address, writes bool) (entry, full vreg) {
	if at.base == none {
		return l.temporary(tileLoad(op.I64Load, l.table(writes)+l.Runtime.EntryOffset(uint64(at.offset))), lookup), none
	}
	full = l.plus(op.I64Add, l.plus(op.I32Add, at.base, at.addend), at.offset)
	set := l.temporary(mesh.Instr{Kind: mesh.Field, Imm: l.Runtime.EntryField()}, pure, full)
	return l.temporary(tileLoad(op.I64Load, l.table(writes)), lookup, set), full
}

// translateSpan looks up some bytes that several accesses share, or that are often misaligned. In a speculative
// kernel they also miss unless they start at a multiple of grain.
func (l *lowerer) translateSpan(at address, bytes, grain int32, writes bool) translation {
	t := translation{check: byPredicate, missed: l.regs.predicate(), mayHit: true}
	if entry, full := l.entry(at, writes); full == none {
		t.pointer = l.plus(op.I64Add, entry, at.offset)
	} else {
		t.pointer = l.add(full, entry)
	}
	if at.aligns >= bytes {
		t.check, t.missed, t.mayHit = byRange, none, false
		return t
	}
	within := l.temporary(withImm(op.I64And, l.Runtime.OffsetMask()), pure, t.pointer)
	last := tilert.LineBytes - bytes
	if l.speculative && max(at.aligns, 1) < grain {
		within, last = l.temporary(withImm(op.I64Rotr, int32(bits.TrailingZeros32(uint32(grain)))), pure, within), last/grain
	}
	l.emit(instr{Instr: withImm(op.I64GtU, last), dst: t.missed, src: sources{within}})
	return t
}

func (l *lowerer) translate(o op.Op, at address) translation {
	width, writes := int32(o.Info().Width), o.Has(op.Stores)
	withinLine := width <= max(at.aligns, 1) || at.base == none && at.offset%tilert.LineBytes+width <= tilert.LineBytes
	if l.speculative && at.base == none {
		withinLine = at.offset%width == 0
	}
	if !withinLine && (o.Has(op.Vectors) || at.base == none) {
		return l.translateSpan(at, width, min(width, granule), writes)
	}
	entry, full := l.entry(at, writes)
	switch {
	case full == none && writes:
		return translation{pointer: l.plus(op.I64Add, entry, at.offset), check: byRange}
	case full == none:
		return translation{pointer: entry, offset: at.offset, check: byRange}
	case withinLine:
		return translation{pointer: l.add(full, entry), check: byRange}
	default:
		return translation{pointer: l.add(full, entry)}
	}
}

// access emits a load into value, or a store of it.
func (l *lowerer) access(o op.Op, value vreg, at address, t translation) {
	in := instr{
		Instr: tileLoad(o, at.offset), form: cachedLoad, effect: reads, dst: value, src: sources{t.pointer, at.base, none, t.missed},
		cached: cached{t.check, at.addend, t.offset, t.mayHit, l.markOf(o, t)},
	}
	if o.Has(op.Stores) {
		in.Kind, in.form, in.effect, in.dst, in.src[2] = mesh.Store, cachedStore, ordered, none, value
	}
	l.emit(in)
}

// accessAlone is access with a lookup of its own.
func (l *lowerer) accessAlone(o op.Op, value vreg, at address) {
	l.access(o, value, at, l.translate(o, at))
}

// accessed is the value that a load or store of any kind moves.
func (l *lowerer) accessed(v *ir.Value) vreg {
	if v.Op.Has(op.Stores) {
		return l.name(v.Args[1])
	}
	return l.name(v)
}

// linearMemory lowers an ir.Load or ir.Store.
func (l *lowerer) linearMemory(v *ir.Value) {
	switch g := l.groups[v]; {
	case v.Window != nil:
		l.throughWindow(v)
	case g != nil:
		if g.found.pointer == none {
			g.found = l.translateSpan(l.splitAddress(g.lowest), g.bytes, g.grain(), g.writes)
		}
		t := g.found
		t.offset = int32(displacement(v) - displacement(g.lowest))
		l.access(v.Op, l.accessed(v), l.splitAddress(v), t)
	default:
		l.accessAlone(v.Op, l.accessed(v), l.linearAddress(v))
	}
}

// throughWindow lowers an access that is probably in the pinned window. The window ends tile memory, so that
// one range check covers its end. An address below it wraps round to a huge one.
func (l *lowerer) throughWindow(v *ir.Value) {
	at, start := l.splitAddress(v), int32(v.Window.At)
	t := translation{check: byRange, offset: start, mayHit: true}
	if beyond := int64(v.Imm) - int64(v.Window.Base); beyond >= 0 {
		t.pointer, t.offset = l.name(v.Args[0]), start+int32(beyond)
	} else {
		t.pointer = l.plus(op.I32Add, at.base, at.addend+int32(beyond))
	}
	l.access(v.Op, l.accessed(v), at, t)
}

// tileMemory lowers an ir.RawLoad or ir.RawStore.
func (l *lowerer) tileMemory(v *ir.Value) {
	in := instr{Instr: tileLoad(v.Op, int32(v.Imm)), effect: reads, dst: l.accessed(v)}
	if v.Kind == ir.RawStore {
		in.Kind, in.effect, in.dst, in.src[1] = mesh.Store, ordered, none, in.dst
	}
	if pointer := v.Args[0]; pointer.Kind == ir.Const {
		in.Imm += int32(pointer.Imm)
	} else {
		in.src[0] = l.name(pointer)
	}
	l.emit(in)
}

// global reads or writes a global. The first few are pinned in tile memory.
func (l *lowerer) global(v *ir.Value) {
	offset, pinned := int32(v.Index)*8, v.Index < tilert.MaxPinnedGlobals
	switch {
	case v.Kind == ir.GlobalGet && pinned:
		l.emit(instr{Instr: tileLoad(loadOf(v.Type), tilert.Globals+offset), effect: reads, dst: l.name(v)})
	case v.Kind == ir.GlobalGet:
		l.accessAlone(loadOf(v.Type), l.name(v), l.fixedAddress(tilert.GlobalSegment.Base()+uint64(offset)))
	case pinned:
		value := v.Args[0]
		l.emit(instr{Instr: tileStore(storeOf(value.Type), tilert.Globals+offset), effect: ordered, src: sources{none, l.name(value)}})
	default:
		value := v.Args[0]
		l.accessAlone(storeOf(value.Type), l.name(value), l.fixedAddress(tilert.GlobalSegment.Base()+uint64(offset)))
	}
}

// tableEntry reads an element, or for an index out of range the null that opens the segment of lengths.
func (l *lowerer) tableEntry(v *ir.Value) {
	index, length := l.name(v.Args[0]), l.regs.ofType(op.I64)
	l.accessAlone(op.I64Load, length, l.fixedAddress(tilert.TableLength(v.Index)))
	inRange := l.temporary(mesh.Instr{Kind: mesh.Compute, Op: op.I64LtU}, pure, index, length)
	element := l.add(l.temporary(withImm(op.I64Shl, 3), pure, index), l.regs.word(tilert.TableSegment(v.Index).Base()))
	at := l.temporary(mesh.Instr{Kind: mesh.Select}, pure, element, l.regs.word(tilert.LengthSegment.Base()), inRange)
	l.accessAlone(op.I64Load, l.name(v), address{base: at})
}

// dmaFrom is the length from which a copy or fill is faster by DMA, although its lines then leave the cache.
const dmaFrom = 2048

// bulk lowers an ir.MemoryCopy or ir.MemoryFill to a call of a routine.
func (l *lowerer) bulk(v *ir.Value, routine int32) {
	threshold := uint64(math.MaxUint64)
	if l.options.BulkDMA {
		threshold = dmaFrom
	}
	l.emit(instr{Instr: mesh.Instr{Imm: routine}, form: call, args: append(l.nameAll(v.Args), l.regs.word(threshold))})
}

// intrinsic lowers an ir.Intrinsic.
func (l *lowerer) intrinsic(v *ir.Value) {
	in := instr{Instr: mesh.Instr{Kind: mesh.Call}, form: routine, effect: ordered}
	copy(in.src[:], l.nameAll(v.Args))
	switch tilert.Intrinsic(v.Index) {
	case tilert.Get:
		in.form, in.Kind, in.Imm = plain, mesh.Get, tilert.TagRead
	case tilert.Put:
		in.form, in.Kind, in.Imm = plain, mesh.Put, tilert.TagWrite
	case tilert.AwaitGets:
		in.form, in.Kind, in.Imm = plain, mesh.Wait, tilert.TagRead
	case tilert.AwaitPuts:
		in.form, in.Kind, in.Imm = plain, mesh.Wait, tilert.TagWrite
	case tilert.Borrow:
		in.Imm, l.borrows = l.Runtime.Borrow, true
	case tilert.Settle:
		in.Imm = l.Runtime.Settle
	case tilert.Prefetch:
		in.Imm = l.Runtime.Prefetch
	case tilert.StartTrial:
		in.Kind, in.Imm, in.dst = mesh.Halt, tilert.HaltStartTrial, l.name(v)
	case tilert.EndTrial:
		in.Kind, in.Imm = mesh.Halt, tilert.HaltEndTrial
	case tilert.Join:
		in.form, in.Kind, in.Imm, in.dst = plain, mesh.Receive, 1, l.name(v)
	case tilert.Send:
		in.form, in.Kind, in.Imm = plain, mesh.Send, 1
	case tilert.OpenCache:
		in.Imm = l.Runtime.OpenCache
	case tilert.Recall:
		in.Imm = l.Runtime.Recall
	case tilert.Pin:
		in.Imm = l.Runtime.Pin
	}
	l.emit(in)
}
