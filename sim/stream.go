package sim

import (
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/target/mesh"
)

// Mostly the lead is alone in using the DRAM. Then nothing can get ahead of its requests, so they need no queues and
// no help from other parts. During its turn the fast engine leaves its transfers unsent, and serves them piece by piece
// straight from the list. A piece is only served once the lead cannot stop before that, nor fetch code ahead of it.
// Whatever is left when something else needs the DRAM, or when the turn ends, joins the queues after all.

// silence is what is known about whether the crew will use the DRAM before the lead next uses the network.
type silence uint8

const (
	unexamined silence = iota
	silent
	noisy
)

// isLeadAlone reports whether the lead, which is running, is the only part that can send the DRAM a request.
func (e *fastEngine) isLeadAlone() bool {
	return e.isKnownAlone() || e.silence == unexamined && e.examineCrew()
}

func (e *fastEngine) isKnownAlone() bool {
	return e.silence == silent || len(e.awake) == 1 && e.frozen == nil
}

// distrust is how many examinations are skipped after one that found the crew noisy.
const distrust = 32

// examineCrew is slow, and only serves to keep the crew in the cuts of a gang. Without a switch running there is none.
func (e *fastEngine) examineCrew() bool {
	switch e.silence = noisy; {
	case !e.switches[0].running:
	case e.doubts > 0:
		e.doubts--
	case e.crewIsSilent():
		e.silence = silent
	default:
		e.doubts = distrust
	}
	return e.silence == silent
}

// serveLead serves the DRAM until the lead is woken, if that needs nothing of the crew, and reports whether it was.
func (e *fastEngine) serveLead() bool {
	lead := &e.tiles[0].part
	lead.tile.sendRequests()
	for e.dram.due < e.until && e.isLeadAlone() {
		if e.dram.serve(); lead.blocker == nil {
			return true
		}
	}
	return false
}

// serveAwaited sees to the lead's oldest n transfers, for which it is about to wait.
func (e *fastEngine) serveAwaited(t *tile, n int) {
	if e.dram.due == never && e.isLeadAlone() {
		e.stream(t, n, never, e.until)
	}
	if t.dma.sent < n {
		t.sendRequests()
	}
}

// serveEarly serves what it can before the cycle end, until which the lead cannot stop.
func (e *fastEngine) serveEarly(t *tile, end int64) {
	end = min(end, e.until)
	d := &e.dram
	if d.due == never && e.isLeadAlone() {
		e.stream(t, len(t.dma.transfers), t.clock, end)
		return
	}
	for t.sendRequests(); d.due < end && e.isLeadAlone(); d.serve() {
		if first := d.ports[d.next].first(); first.arrival() > t.clock+e.travels[d.next] || d.due > t.clock && first.from != &t.part {
			return
		}
	}
}

// stream serves the pieces of the oldest n transfers that leave by one cycle and are due before another.
func (e *fastEngine) stream(t *tile, n int, leaveBy, end int64) {
	d := &e.dram
	for ; t.dma.sent < n; t.dma.sent++ {
		x := &t.dma.transfers[t.dma.sent]
		start := x.sent
		for x.sent < x.buffer.length && x.departure <= leaveBy {
			address, length := x.nextPiece(d)
			number := d.portOf(address)
			p, travel, words := &d.ports[number], e.travels[number], wordsOf(address, length)
			cycle := max(x.departure+travel, p.free)
			if cycle >= end {
				break
			}
			t.dma.takeReply(x.kind, d.occupy(p, cycle, words)+travel, words)
			x.takePiece(address, length)
		}
		if x.sent > start {
			d.move(x.kind, t.memory, span{x.buffer.start + start, x.sent - start}, x.remote+uint64(start), 8*x.mask.start+start)
		}
		if x.sent < x.buffer.length {
			return
		}
		t.dma.endOldest()
	}
}

const maxCalm = 100

// serveAhead serves the transfer that the lead has just started, if it can, so that its Wait need not leave host code.
func (e *fastEngine) serveAhead(t *tile) {
	if t.dma.ended < len(t.dma.transfers) {
		e.serveEarly(t, t.clock+e.calmAt(t.pc))
	}
}

// calmAt is a number of cycles, from an instruction's on, in which a tile cannot halt, trap or use the network.
func (e *fastEngine) calmAt(pc int32) int64 {
	if e.instrAt(pc) == nil {
		return 0
	}
	if e.spots[pc].calm == 0 {
		e.measureCalm(pc)
	}
	return int64(e.spots[pc].calm) - 1
}

func (e *fastEngine) measureCalm(pc int32) {
	r, calm := newReader(e.Sim), int64(maxCalm)
	r.lookAhead(pc, calm, func(in *instr, cycle int64) bool {
		if in == nil || in.Kind == mesh.Halt || in.usesNetwork || in.Kind == mesh.Compute && in.Op.Has(op.Traps) {
			calm = min(calm, cycle)
		}
		return true
	})
	e.spots[pc].calm = uint8(calm + 1)
	e.register(&translation{drop: func() { e.spots[pc].calm = 0 }}, r.read)
}
