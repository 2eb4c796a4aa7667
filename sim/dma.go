package sim

import "github.com/rawvm/rawvm/target/mesh"

// span is a range of tile memory.
type span struct{ start, length int }

func (a span) overlaps(b span) bool {
	return max(a.start, b.start) < min(a.start+a.length, b.start+b.length)
}

// transfer is a get or put. It goes to the DRAM as one request for each port that it crosses to.
type transfer struct {
	kind         mesh.Kind
	tag          int
	pc           int32
	buffer, mask span
	remote       uint64
	// sent is the number of bytes that have been made into requests, and departure when the next request leaves.
	sent      int
	departure int64
	// end is the cycle after its last reply has come in, or never as yet.
	end int64
}

// dma is a tile's transfer unit. It takes replies in the order of its requests, so transfers end in order.
type dma struct {
	// transfers are those in flight, oldest first. One stays in flight until the tile has waited for it or a later one.
	// They slide along room, and start again at its front.
	transfers, room []transfer
	// ended counts those among them whose end is known, and sent those whose requests have all been made.
	ended, sent int
	// awaited is how many of them the tile last waited for.
	awaited int
	// first and last are the ends of the list of requests whose replies have not been timed.
	first, last *request
	// replyFree is the cycle from which the next reply can come in.
	replyFree int64
	// ends has the end of each tag's last transfer, for translated code to pass a Wait by.
	ends [mesh.MaxTag + 1]int64
	// journal is where translated code starts transfers.
	journal journal
}

// through counts the transfers up to the last with a tag.
func (d *dma) through(tag int) int {
	n := len(d.transfers)
	for n > 0 && d.transfers[n-1].tag != tag {
		n--
	}
	return n
}

// retire forgets the oldest n transfers, which have ended.
func (d *dma) retire(n int) {
	if n > 0 {
		d.transfers = d.transfers[n:]
		d.ended -= n
		d.sent -= n
	}
}

// awaitTransfers waits for the oldest n transfers to end.
func (t *tile) awaitTransfers(n int) bool {
	if n > t.dma.sent {
		t.sim.fast.serveAwaited(t, n)
	}
	t.dma.awaited = n
	return n <= 0 || t.awaitFrom(&t.sim.dram.part, t.dma.transfers[n-1].end, memoryStall)
}

// isWatched reports whether there are buffers in flight to look out for, which the fast engine never does.
func (t *tile) isWatched() bool { return len(t.dma.transfers) > 0 && t.sim.fast == nil }

// mayTouch faults if the bytes are being got, or are to be written while being put.
func (t *tile) mayTouch(bytes span, writes bool) bool {
	for i := range t.dma.transfers {
		x := &t.dma.transfers[i]
		if (writes || x.kind == mesh.Get) && (bytes.overlaps(x.buffer) || bytes.overlaps(x.mask)) {
			t.refuse("%d bytes at %#x touch a buffer in flight since %s", bytes.length, bytes.start, t.describe(x.pc))
			return false
		}
	}
	return true
}

// startTransfer does a Get, Put or PutMasked with the values of its three registers.
func (t *tile) startTransfer(in *instr, local, remote, third uint64) int32 {
	s := t.sim
	t.makeRoom()
	length, maskStart, maskLength := third, uint64(0), uint64(0)
	if in.Kind == mesh.PutMasked {
		length, maskStart = uint64(in.MaskedLength()), third
		maskLength = (length + 7) / 8
	}
	switch {
	case length == 0:
		return t.pc + 1
	case length > uint64(s.machine.DMABytes):
		return t.refuse("a transfer moves at most %d bytes, not %d", s.machine.DMABytes, length)
	case !t.holds(local, length):
		return t.refuse("%d bytes at %#x are outside tile memory", length, local)
	case !t.holds(maskStart, maskLength):
		return t.refuse("the mask at %#x is outside tile memory", maskStart)
	case s.dram.bytes(remote, int(length)) == nil:
		return t.refuse("%d bytes at DRAM address %#x are not mapped", length, remote)
	}
	buffer, mask := span{int(local), int(length)}, span{int(maskStart), int(maskLength)}
	if t.isWatched() && (!t.mayTouch(buffer, in.Kind == mesh.Get) || !t.mayTouch(mask, false)) {
		return t.pc
	}
	t.list(t.pc, t.clock, buffer, mask, remote)
	return t.pc + 1
}

// makeRoom retires the transfers that another had to wait for.
func (t *tile) makeRoom() { t.dma.retire(len(t.dma.transfers) + 1 - t.sim.machine.DMAOutstanding) }

// list puts in flight the transfer of an instruction that issued in a cycle.
func (t *tile) list(pc int32, cycle int64, buffer, mask span, remote uint64) {
	s, d, in := t.sim, &t.dma, &t.sim.code[pc]
	if len(d.transfers) == cap(d.transfers) {
		if d.room == nil {
			d.room = make([]transfer, 0, 8*s.machine.DMAOutstanding)
		}
		d.transfers = append(d.room, d.transfers...)
	}
	d.transfers = append(d.transfers, transfer{})
	x := &d.transfers[len(d.transfers)-1]
	x.kind, x.tag, x.pc, x.buffer, x.mask, x.end = in.Kind, int(in.tag), pc, buffer, mask, never
	d.ends[in.tag] = never
	d.journal.noteListed()

	x.remote, x.departure = remote, max(cycle, t.linkFree)
	t.linkFree = x.departure + s.dram.wordsOut(in.Kind, remote, buffer.length)
	if s.fast == nil || t.number != 0 {
		t.sendRequests()
	}
}

// takePiece moves a transfer on by its next request, of so many bytes.
func (x *transfer) takePiece(address uint64, length int) {
	x.sent += length
	x.departure += pieceWordsOut(x.kind, address, length)
}

// nextPiece is the range of the next request.
func (x *transfer) nextPiece(d *dram) (address uint64, length int) {
	address = x.remote + uint64(x.sent)
	return address, d.pieceLength(address, x.buffer.length-x.sent)
}

// sendRequests queues the requests of transfers at their ports. Only the fast engine puts that off; see stream.go.
func (t *tile) sendRequests() {
	for d, dram := &t.dma, &t.sim.dram; d.sent < len(d.transfers); d.sent++ {
		for x := &d.transfers[d.sent]; x.sent < x.buffer.length; {
			r := dram.newRequest()
			r.kind, r.local, r.maskBit = x.kind, x.buffer.start+x.sent, 8*x.mask.start+x.sent
			r.address, r.length = x.nextPiece(dram)
			dram.enqueue(r, &t.part, x.departure)
			x.takePiece(r.address, r.length)
			r.isLast = x.sent == x.buffer.length
			if d.first == nil {
				d.first = r
			} else {
				d.last.next = r
			}
			d.last = r
		}
	}
}

// takeReplies times the replies to the oldest requests, as far as they have been served.
func (t *tile) takeReplies() {
	d := &t.dma
	for d.first != nil && d.first.reply != never {
		r := d.first
		d.first = r.next
		if d.takeReply(r.kind, r.reply, wordsOf(r.address, r.length)); r.isLast {
			if d.endOldest(); d.ended == d.awaited && t.blocker == &t.sim.dram.part && t.waiting == memoryStall {
				t.sim.wake(&t.part)
				t.due = max(t.due, d.replyFree)
			}
		}
		t.sim.dram.release(r)
	}
}

// takeReply takes in the reply to a request for so many words. That to a put is one word.
func (d *dma) takeReply(kind mesh.Kind, arrival, words int64) {
	if kind != mesh.Get {
		words = 1
	}
	d.replyFree = max(d.replyFree, arrival) + words
}

// endOldest ends the transfer whose last reply has just been taken.
func (d *dma) endOldest() {
	x := &d.transfers[d.ended]
	x.end = d.replyFree
	d.journal.noteEnd(x.end)
	if d.ended++; d.through(x.tag) == d.ended {
		d.ends[x.tag] = x.end
	}
}
