package sim

import (
	"math/bits"
	"slices"

	"github.com/rawvm/rawvm/target/mesh"
)

// request is a message to one DRAM port: a piece of a transfer, or the fetch of a block of instructions.
type request struct {
	from *part
	// cache is the one that a fetch fills.
	cache   *codeCache
	kind    mesh.Kind // Get for a fetch
	isLast  bool      // of its transfer
	address uint64
	length  int
	// local is its place in tile memory, and maskBit that of its mask, counted in bits.
	local, maskBit int

	travel int64 // each way
	// reply is the cycle in which the reply's first word reaches the sender, or never until it is served.
	reply int64

	// next is in the list of a tile's requests, or of spare ones.
	next *request
}

// wordsOf is the number of aligned words that hold a range of bytes.
func wordsOf(address uint64, length int) int64 {
	return int64((address%mesh.WordBytes + uint64(length) + mesh.WordBytes - 1) / mesh.WordBytes)
}

// pieceWordsOut is the length of the request for one piece of a transfer.
func pieceWordsOut(kind mesh.Kind, address uint64, length int) int64 {
	switch kind {
	case mesh.Get:
		return 1
	case mesh.PutMasked:
		return wordsOf(address, length) + int64(length+63)/64
	}
	return wordsOf(address, length)
}

// pieceLength is how many of some bytes lie behind the port of the first.
func (d *dram) pieceLength(address uint64, length int) int {
	interleave := 1 << (d.interleaveBits & 63)
	return min(length, interleave-int(address)&(interleave-1))
}

// wordsOut is the length of all the requests of a transfer.
func (d *dram) wordsOut(kind mesh.Kind, address uint64, length int) (words int64) {
	for length > 0 {
		piece := d.pieceLength(address, length)
		words += pieceWordsOut(kind, address, piece)
		address, length = address+uint64(piece), length-piece
	}
	return words
}

// queued is a request at a port. Its rank orders the queue: by arrival, then by tile, with a tile before its switch.
type queued struct {
	rank int64
	*request
}

const indexBits = 9 // enough for part.index

func (q queued) arrival() int64 { return q.rank >> indexBits }

// port is the way to the part of the DRAM that is interleaved onto it.
type port struct {
	x, y int // just beyond the mesh
	// queue is sorted, and has been served up to head.
	queue []queued
	head  int
	// free is the cycle from which it can serve another request, and due that in which it would serve the first.
	free, due       int64
	requests, words uint64
}

func (p *port) first() queued { return p.queue[p.head] }

func (p *port) schedule() {
	if p.due = never; p.head < len(p.queue) {
		p.due = max(p.first().arrival(), p.free)
	}
}

func (p *port) insert(q queued) {
	if p.head > len(p.queue)/2 {
		p.queue, p.head = p.queue[:copy(p.queue, p.queue[p.head:])], 0
	}
	i := len(p.queue)
	p.queue = append(p.queue, q)
	for ; i > p.head && p.queue[i-1].rank > q.rank; i-- {
		p.queue[i] = p.queue[i-1]
	}
	p.queue[i] = q
	p.schedule()
}

// dram is the memory behind all ports. Its due cycle is the first of theirs.
type dram struct {
	part
	segments       [][]byte
	ports          []port
	interleaveBits uint8
	// next is the port that is due first.
	next int
	// free is the cycle from which no port is busy with what it has served.
	free int64

	spare                   *request
	bytesRead, bytesWritten uint64
}

func (d *dram) init(s *Sim) {
	m := &s.machine
	d.sim, d.due = s, never
	d.interleaveBits = uint8(bits.TrailingZeros(uint(m.DRAMInterleave)))
	d.ports = make([]port, m.Ports())
	for i := range d.ports {
		d.ports[i] = port{x: [2]int{-1, m.Width}[i%2], y: i / 2, due: never}
	}
}

// bytes finds a range of the DRAM, or nil if it is not all mapped.
func (d *dram) bytes(address uint64, length int) []byte {
	segment, offset := address>>SegmentBits, address&(1<<SegmentBits-1)
	if segment >= uint64(len(d.segments)) || offset+uint64(length) > uint64(len(d.segments[segment])) {
		return nil
	}
	return d.segments[segment][offset:][:length]
}

func (d *dram) newRequest() *request {
	r := d.spare
	if r == nil {
		return new(request)
	}
	d.spare, r.cache, r.next = r.next, nil, nil
	return r
}

func (d *dram) release(r *request) { r.next, d.spare = d.spare, r }

// fetch asks for the block of instructions at a byte address. Fetches have their own way into the network.
func (d *dram) fetch(from *part, c *codeCache, address uint64) {
	r := d.newRequest()
	r.cache, r.kind, r.address, r.length = c, mesh.Get, address, d.sim.machine.CodeBlock*mesh.WordBytes
	d.enqueue(r, from, from.clock)
}

func (d *dram) portOf(address uint64) int {
	piece, ports := address>>(d.interleaveBits&63), uint64(len(d.ports))
	if ports&(ports-1) == 0 {
		return int(piece & (ports - 1))
	}
	return int(piece % ports)
}

func (d *dram) travel(from *part, to *port) int64 {
	return int64(d.sim.machine.Travel(to.x-from.x, to.y-from.y))
}

// lonelyFetch is the cycles that a fetch takes when its port has nothing else to do.
func (d *dram) lonelyFetch(from *part, port int) int64 {
	return 2*d.travel(from, &d.ports[port]) + int64(d.sim.machine.DRAMLatency+d.sim.machine.CodeBlock)
}

// enqueue sends a request, whose first word leaves in the cycle departure.
func (d *dram) enqueue(r *request, from *part, departure int64) {
	number := d.portOf(r.address)
	p := &d.ports[number]
	r.from, r.reply = from, never
	r.travel = d.travel(from, p)
	p.insert(queued{(departure+r.travel)<<indexBits + int64(from.index()), r})
	if p.due < d.due {
		d.due, d.next = p.due, number
	}
}

func (d *dram) findNext() {
	due, next := int64(never), 0
	for i := range d.ports {
		if other := d.ports[i].due; other < due {
			due, next = other, i
		}
	}
	d.due, d.next = due, next
}

// serve serves the request that is due first. No request that would arrive before it may be left to send.
func (d *dram) serve() {
	p, cycle := &d.ports[d.next], d.due
	r := p.first().request
	p.head++
	words := wordsOf(r.address, r.length)
	r.reply = d.occupy(p, cycle, words) + r.travel
	p.schedule()
	d.findNext()
	if r.cache != nil {
		r.cache.filled = r.reply + words
		d.signal(r.from)
		d.release(r)
		return
	}
	d.move(r.kind, r.from.tile.memory, span{r.local, r.length}, r.address, r.maskBit)
	r.from.tile.takeReplies()
}

// occupy has a port serve so many words from a cycle on, and gives the cycle in which the reply leaves.
func (d *dram) occupy(p *port, cycle, words int64) int64 {
	d.clock, p.free, d.free = max(d.clock, cycle+1), cycle+words, max(d.free, cycle+words)
	p.requests++
	p.words += uint64(words)
	return cycle + int64(d.sim.machine.DRAMLatency)
}

// move copies bytes of a transfer. If the control processor has unmapped them since the transfer began, it moves none.
func (d *dram) move(kind mesh.Kind, memory []byte, buffer span, address uint64, maskBit int) {
	remote, local := d.bytes(address, buffer.length), memory[buffer.start:][:buffer.length]
	switch kind {
	case mesh.Get:
		d.bytesRead += uint64(copy(local, remote))
	case mesh.Put:
		d.bytesWritten += uint64(copy(remote, local))
	default:
		for i := range remote {
			if bit := maskBit + i; memory[bit/8]>>(bit%8)&1 != 0 {
				remote[i] = local[i]
			}
		}
		d.bytesWritten += uint64(len(remote))
	}
}

// abandonAllBut drops the waiting requests of every other part.
func (d *dram) abandonAllBut(keep *part) {
	for number := range d.ports {
		p := &d.ports[number]
		p.queue, p.head = slices.DeleteFunc(p.queue[p.head:], func(q queued) bool { return q.from != keep }), 0
		p.schedule()
	}
	d.findNext()
}
