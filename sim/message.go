package sim

import "github.com/rawvm/rawvm/target/mesh"

// message is what one Send puts on the dynamic network.
type message struct {
	arrival int64 // of its first word
	length  int32
	words   [mesh.MaxMessageWords]uint64
}

// mailbox queues the messages from one tile to another.
type mailbox struct {
	messages []message
	taken    int
}

func (t *tile) mailboxFrom(sender int) *mailbox {
	if t.inbox == nil {
		t.inbox = make([]mailbox, len(t.sim.tiles))
	}
	return &t.inbox[sender]
}

func (b *mailbox) arrival() int64 {
	if b.taken == len(b.messages) {
		return never
	}
	return b.messages[b.taken].arrival
}

func (b *mailbox) discardFirst() {
	if b.taken++; 2*b.taken >= len(b.messages) {
		b.messages = b.messages[:copy(b.messages, b.messages[b.taken:])]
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
	m := message{arrival: t.clock + t.travelTo(receiver), length: in.Imm}
	copy(m.words[:in.Imm], t.regs[in.B:])
	t.post(receiver, &m)
	t.linkFree = t.clock + int64(in.Imm)
	return t.pc + 1
}

func (t *tile) post(receiver *tile, m *message) {
	box := receiver.mailboxFrom(t.number)
	box.messages = append(box.messages, *m)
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
	m := &box.messages[box.taken]
	if m.length != in.Imm {
		return t.refuse("the message from tile %d has %d words", from, m.length)
	}
	// The tile is occupied until the last word is in, so the scoreboard need not hold the further registers.
	copy(t.regs[in.Dst:], m.words[:m.length])
	box.discardFirst()
	return t.pc + 1
}
