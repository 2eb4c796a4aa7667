package sim

// Strided arrays move in millions of short transfers. A region starts one by posting it in the tile's journal, and
// Go lists it when the region leaves. That is soon enough, since no other part runs meanwhile.

import (
	"unsafe"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
)

const journalLength = 32

// journal has a tile's latest transfers, each at its serial number modulo the length.
type journal struct {
	// listed and ended count all so far. The posted ones come after those listed.
	listed, ended, posted uint64
	entries               [journalLength]posting
}

// posting is a transfer in the journal. Only end is kept up for one that Go started.
type posting struct{ end, pc, cycle, local, remote, length int64 }

func (j *journal) noteListed() {
	j.entries[j.listed%journalLength].end = never
	j.listed++
}

func (j *journal) noteEnd(cycle int64) {
	j.entries[j.ended%journalLength].end = cycle
	j.ended++
}

func (t *tile) listPosted() {
	for j := &t.dma.journal; j.posted > 0; j.posted-- {
		p := &j.entries[j.listed%journalLength]
		t.makeRoom()
		t.list(int32(p.pc), p.cycle, span{int(p.local), int(p.length)}, span{}, uint64(p.remote))
	}
}

// post leaves to Go a transfer that is empty, would fault, or must wait for one whose end is not known.
func (x *regionEmitter) post(in *instr, w way) {
	t, j, s := x.tile, &x.tile.dma.journal, x.tile.sim
	local, remote, length := x.read(in.A, op.I64), x.second(in, op.I64), x.read(in.C, op.I64)
	x.leaveIf(x.compute(op.I64GeU, x.plus(length, -1), x.i64(int64(min(s.machine.DMABytes, s.machine.DataMemory)))))
	x.leaveIf(x.compute(op.I64GtU, local, x.compute(op.I64Sub, x.i64(int64(s.machine.DataMemory)), length)))
	number, offset := x.compute(op.I64ShrU, remote, x.i64(SegmentBits)), x.compute(op.I64And, remote, x.i64(1<<SegmentBits-1))
	segment := x.element(x.i64(int64(addressOf(&s.dram.segments))), 0, number, unsafe.Sizeof([]byte{}), sliceLength)
	x.leaveIf(x.compute(op.I64GtU, x.compute(op.I64Add, offset, length), x.rawLoad(op.I64Load, segment, int64(sliceLength))))

	posted := x.get(addressOf(&j.posted), op.I64)
	serial := x.compute(op.I64Add, x.get(addressOf(&j.listed), op.I64), posted)
	// entry is offset from the tile as the journal's first entry is.
	entry := func(serial *ir.Value) *ir.Value {
		index := x.compute(op.I64And, serial, x.i64(journalLength-1))
		return x.compute(op.I64Add, x.base, x.compute(op.I64Mul, index, x.i64(int64(unsafe.Sizeof(posting{})))))
	}
	first := &j.entries[0]
	field := func(f *int64) int64 { return int64(addressOf(f) - x.origin) }
	awaited := entry(x.plus(serial, -int64(s.machine.DMAOutstanding)))
	cycle := x.awaitTransfer(x.rawLoad(op.I64Load, awaited, field(&first.end)), w)

	at := entry(serial)
	store := func(f *int64, v *ir.Value) { x.rawStore(op.I64Store, at, field(f), v) }
	store(&first.end, x.i64(never))
	store(&first.pc, x.i64(int64(x.at.pc)))
	store(&first.cycle, cycle)
	store(&first.local, local)
	store(&first.remote, remote)
	store(&first.length, length)
	x.set(addressOf(&j.posted), x.plus(posted, 1))
	x.set(addressOf(&t.dma.ends[in.tag]), x.i64(never))
}

// awaitTransfer stalls the current node until a transfer's end, and gives the cycle in which it then issues. Nothing
// of the node may leave after this.
func (x *regionEmitter) awaitTransfer(end *ir.Value, w way) *ir.Value {
	now := x.now(w.cycles - int64(x.at.in.occupancy))
	isLate := x.compute(op.I64GtS, end, now)
	if w.to.pending != (pending{}) { // a stall would shorten those that the plan has worked out
		x.leaveIf(isLate)
		return now
	}
	cycle := x.choose(isLate, end, now)
	x.leaveIf(x.compute(op.I64GtS, x.plus(cycle, x.at.span), x.get(addressOf(&x.tile.until), op.I64)))
	stall, total := x.compute(op.I64Sub, cycle, now), addressOf(&x.tile.stalls[memoryStall])
	x.set(total, x.compute(op.I64Add, x.get(total, op.I64), stall))
	x.carried[0] = x.compute(op.I64Add, x.carried[0], x.compute(op.I64Shl, stall, x.i64(tallyBits)))
	return cycle
}
