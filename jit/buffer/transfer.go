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

// A transfer is the first row of a part, as forms over a stage's values.
type transfer struct{ tile, dram, bytes loop.Linear }

// origin is the tile address of the first byte that the first trip of a lap touches.
func (p *plan) origin(g *array) int64 {
	if g.stride < 0 {
		return g.start + g.tilePitch - g.width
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
	return transfer{
		tile:  offset.Plus(int32(g.stride), formOf(s.slot)).Plus(1, loop.Linear{Const: int32(r.origin(g))}),
		dram:  offset.Plus(int32(g.stride), formOf(s.first)).Plus(1, formOf(r.firsts[g])),
		bytes: bytes,
	}
}

func (t transfer) shifted(tile, dram int64) transfer {
	t.tile.Const += int32(tile)
	t.dram.Const += int32(dram)
	return t
}

// pieces yields a row in transfers that the machine can make. Only an array that stays can be longer than one.
func (r *rewriter) pieces(t transfer, yield func(tile, dram, bytes *ir.Value)) {
	most := int32(r.machine.DMABytes)
	for ; t.bytes.IsConst() && t.bytes.Const > most; t.bytes.Const -= most {
		r.pieces(transfer{t.tile, t.dram, loop.Linear{Const: most}}, yield)
		t = t.shifted(int64(most), int64(most))
	}
	if at := r.at(); !t.bytes.IsConst() || t.bytes.Const > 0 {
		yield(t.tile.Emit(at, nil), t.dram.Emit(at, nil), t.bytes.Emit(at, nil))
	}
}

// moveAll starts the transfers of one part of some of the arrays.
func (r *rewriter) moveAll(direction tilert.Intrinsic, which part, s stage, wanted func(*array) bool) {
	for _, g := range r.arrays {
		if !wanted(g) || which == halo && g.halo() == 0 {
			continue
		}
		first, rows := r.locate(g, which, s), g.rows
		moveRows := func(from transfer, count int64) {
			for row := range count {
				r.pieces(from.shifted(row*g.tilePitch, row*g.pitch), func(tile, dram, bytes *ir.Value) { r.intrinsic(direction, tile, dram, bytes) })
			}
		}
		if trips := rows / unrolledRows; trips > 1 {
			r.repeat(trips, first, unrolledRows*g.tilePitch, unrolledRows*g.pitch, func(from transfer) { moveRows(from, unrolledRows) })
			first, rows = first.shifted(trips*unrolledRows*g.tilePitch, trips*unrolledRows*g.pitch), rows%unrolledRows
		}
		moveRows(first, rows)
	}
}

// repeat writes a loop in which a transfer's addresses advance.
func (r *rewriter) repeat(trips int64, first transfer, tileStride, dramStride int64, body func(transfer)) {
	at := r.at()
	tileStart, dramStart, bytes := first.tile.Emit(at, nil), first.dram.Emit(at, nil), first.bytes.Emit(at, nil)
	end := at.Op(op.I32Add, tileStart, at.I32(trips*tileStride))
	header, after := r.newBlock(r.block.Freq*float32(trips)), r.newBlock(r.block.Freq)
	r.headers = append(r.headers, header)
	r.goTo(header)
	tile, dram := header.AddPhi(op.I32, tileStart), header.AddPhi(op.I32, dramStart)
	body(transfer{loop.Opaque(tile), loop.Opaque(dram), formOf(bytes)})
	at = r.at()
	tile.Args = append(tile.Args, at.Op(op.I32Add, tile, at.I32(tileStride)))
	dram.Args = append(dram.Args, at.Op(op.I32Add, dram, at.I32(dramStride)))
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
		for row := int64(0); g.written && row < g.rows; row++ {
			r.pieces(r.locate(g, whole, now).shifted(row*g.tilePitch, row*g.pitch), func(tile, dram, bytes *ir.Value) {
				r.store(op.I32Store, next, tile)
				r.store(op.I32Store, next+4, bytes)
				r.store(op.I64Store, next+8, r.at().Op(op.I64ExtendI32U, dram))
				next += 16
			})
		}
	}
	r.store(op.I64Store, tilert.PendingBytes, r.at().I64(int64(next-tilert.Pending)))
}
