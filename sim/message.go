package sim

import "github.com/rawvm/rawvm/target/mesh"

// mailbox queues the messages from one tile to another. Each is the arrival of its first word, its length, and
// its words.
type mailbox struct {
	words []uint64
	taken int
}

const messageHeader = 2

func (t *tile) mailboxFrom(sender int) *mailbox {
	if t.inbox == nil {
		t.inbox = make([]mailbox, len(t.sim.tiles))
	}
	return &t.inbox[sender]
}

func (b *mailbox) arrival() int64 {
	if b.taken == len(b.words) {
		return never
	}
	return int64(b.words[b.taken])
}

func (b *mailbox) first() []uint64 { return b.words[b.taken+messageHeader:][:b.words[b.taken+1]] }

// compact drops the messages that have been taken, if they are at least half.
func (b *mailbox) compact() {
	if 2*b.taken >= len(b.words) {
		b.words = b.words[:copy(b.words, b.words[b.taken:])]
		b.taken = 0
	}
}

// lastReady is the cycle from which all the registers of a message are ready.
func (t *tile) lastReady(first mesh.Reg, in *instr) (cycle int64) {
	for _, ready := range t.ready[first:][:in.Imm] {
		cycle = max(cycle, ready)
	}
	return cycle
}

func (t *tile) awaitSend(in *instr) bool {
	return t.await(t.lastReady(in.B, in), operandStall) && t.await(t.linkFree, networkStall)
}

func (t *tile) send(in *instr, to uint64) int32 {
	s := t.sim
	if to >= uint64(len(s.tiles)) {
		return t.refuse("there is no tile %d", to)
	}
	receiver := &s.tiles[to]
	t.post(receiver, t.clock+t.travelTo(receiver), t.regs[in.B:][:in.Imm])
	t.linkFree = t.clock + int64(in.Imm)
	return t.pc + 1
}

func (t *tile) post(receiver *tile, arrival int64, words []uint64) {
	box := receiver.mailboxFrom(t.number)
	box.compact()
	box.words = append(append(box.words, uint64(arrival), uint64(len(words))), words...)
	t.signal(&receiver.part)
}

func (t *tile) travelTo(receiver *tile) int64 {
	return int64(t.sim.machine.Travel(receiver.x-t.x, receiver.y-t.y))
}

func (t *tile) awaitMessage(in *instr, why cause) bool {
	if !t.await(t.lastReady(in.Dst, in)+1-int64(in.latency), operandStall) {
		return false
	}
	from := t.regs[in.A]
	if from >= uint64(len(t.sim.tiles)) {
		return true // it faults when it issues
	}
	return t.awaitFrom(&t.sim.tiles[from].part, t.mailboxFrom(int(from)).arrival(), why)
}

func (t *tile) receive(in *instr, from uint64) int32 {
	if from >= uint64(len(t.sim.tiles)) {
		return t.refuse("there is no tile %d", from)
	}
	box := t.mailboxFrom(int(from))
	words := box.first()
	if len(words) != int(in.Imm) {
		return t.refuse("the message from tile %d has %d words", from, len(words))
	}
	// The tile is occupied until the last word is in, so the scoreboard need not hold the further registers.
	copy(t.regs[in.Dst:], words)
	box.taken += messageHeader + len(words)
	return t.pc + 1
}
