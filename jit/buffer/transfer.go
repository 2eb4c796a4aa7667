package buffer

import (
	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/loop"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

// A part is a piece of the bytes that a step touches. In the direction of travel they are:
//
//	|  halo  |      arriving      |
//	|      leaving       |  the next step's halo  |
type part uint8

const (
	whole part = iota
	halo
	arriving
	leaving
)

// unrolledRows is the most rows that are moved without a loop, and the number moved in each trip of one.
const unrolledRows = 4

// A transfer is some rows, tileStep and dramStep apart. The first is given as forms over a stage's values.
type transfer struct {
	tile, dram, bytes        loop.Linear
	rows, tileStep, dramStep int64
}

// origin is the tile address of the first byte that the first trip of a lap touches.
func (p *plan) origin(g *array) int64 {
	if g.stride < 0 {
		return g.start + g.laneBytes - g.width
	}
	return g.start
}

func (r *rewriter) locate(g *array, which part, s stage) transfer {
	var skip int32
	bytes := formOf(s.trips).Times(int32(g.pace()))
	bytes.Const -= int32(g.gap())
	switch which {
	case whole:
		bytes.Const += int32(g.halo())
	case halo:
		bytes = loop.Linear{Const: int32(g.halo())}
	case arriving:
		skip = int32(g.halo())
	case leaving:
	}
	offset := loop.Linear{Const: skip}
	if g.stride < 0 {
		offset = loop.Linear{Const: int32(g.width) - skip}.Plus(-1, bytes)
	}
	t := transfer{
		tile:  offset.Plus(int32(g.advance), formOf(s.slot)).Plus(1, loop.Linear{Const: int32(r.origin(g))}),
		bytes: bytes, rows: g.lanes, tileStep: g.laneBytes, dramStep: g.pitch,
	}
	if g.packed {
		t.rows, t.bytes.Const, t.tileStep = int64(bytes.Const)/g.rowBytes, int32(g.rowBytes), g.rowBytes
		offset.Const = int32(int64(offset.Const) / g.rowBytes * g.pitch)
	}
	t.dram = offset.Plus(int32(g.stride), formOf(s.first)).Plus(1, formOf(r.firsts[g]))
	return t
}

// after leaves out the first rows.
func (t transfer) after(rows int64) transfer {
	t.rows -= rows
	t.tile.Const += int32(rows * t.tileStep)
	t.dram.Const += int32(rows * t.dramStep)
	return t
}

// pieces yields the first rows of a transfer in pieces that the machine can move. Only an array that stays can
// have a row longer than one.
func (r *rewriter) pieces(t transfer, rows int64, yield func(tile, dram, bytes *ir.Value)) {
	most, at := int32(r.machine.DMABytes), r.at()
	for row := range rows {
		rest := t.after(row)
		for ; rest.bytes.IsConst() && rest.bytes.Const > most; rest.bytes.Const -= most {
			yield(rest.tile.Emit(at, nil), rest.dram.Emit(at, nil), at.I32(int64(most)))
			rest.tile.Const, rest.dram.Const = rest.tile.Const+most, rest.dram.Const+most
		}
		yield(rest.tile.Emit(at, nil), rest.dram.Emit(at, nil), rest.bytes.Emit(at, nil))
	}
}

// moveAll starts the transfers of one part of some of the arrays.
func (r *rewriter) moveAll(direction tilert.Intrinsic, which part, s stage, wanted func(*array) bool) {
	move := func(tile, dram, bytes *ir.Value) { r.intrinsic(direction, tile, dram, bytes) }
	for _, g := range r.arrays {
		if !wanted(g) || which == halo && g.halo() == 0 {
			continue
		}
		t := r.locate(g, which, s)
		if trips := t.rows / unrolledRows; trips > 1 {
			r.repeat(trips, t, move)
			t = t.after(trips * unrolledRows)
		}
		r.pieces(t, t.rows, move)
	}
}

// repeat writes a loop that moves some rows on each trip.
func (r *rewriter) repeat(trips int64, t transfer, move func(tile, dram, bytes *ir.Value)) {
	at := r.at()
	tileStart, dramStart, bytes := t.tile.Emit(at, nil), t.dram.Emit(at, nil), t.bytes.Emit(at, nil)
	end := at.Op(op.I32Add, tileStart, at.I32(trips*unrolledRows*t.tileStep))
	header, after := r.newBlock(r.block.Freq*float32(trips)), r.newBlock(r.block.Freq)
	r.headers = append(r.headers, header)
	r.goTo(header)
	tile, dram := header.AddPhi(op.I32, tileStart), header.AddPhi(op.I32, dramStart)
	t.tile, t.dram, t.bytes = loop.Opaque(tile), loop.Opaque(dram), formOf(bytes)
	r.pieces(t, unrolledRows, move)
	at, t = r.at(), t.after(unrolledRows)
	tile.Args, dram.Args = append(tile.Args, t.tile.Emit(at, nil)), append(dram.Args, t.dram.Emit(at, nil))
	r.branch(at.Op(op.I32Ne, tile.Args[1], end), header, after, 1-1/float32(trips))
	r.block = after
}

// runtimeWords is the Index of raw accesses to the runtime's own words, which no buffer has.
const runtimeWords = maxArrays

func (r *rewriter) store(o op.Op, address int32, value *ir.Value) {
	at := r.at()
	store := at.Add(ir.RawStore, op.None, at.I32(int64(address)), value)
	store.Op, store.Index = o, runtimeWords
}

// listPending tells the runtime what to write back if the loop stops during a step.
func (r *rewriter) listPending(now stage) {
	if !r.MayStop {
		return
	}
	next := int32(tilert.Pending)
	for _, g := range r.arrays {
		if t := r.locate(g, whole, now); g.written {
			r.pieces(t, t.rows, func(tile, dram, bytes *ir.Value) {
				r.store(op.I32Store, next, tile)
				r.store(op.I32Store, next+4, bytes)
				r.store(op.I64Store, next+8, r.at().Op(op.I64ExtendI32U, dram))
				next += 16
			})
		}
	}
	r.store(op.I64Store, tilert.PendingBytes, r.at().I64(int64(next-tilert.Pending)))
}
