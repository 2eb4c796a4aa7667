package sim

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/target/mesh"
)

// gangEmitter makes a gang's code. It is tile.step and router.step for translated code.
type gangEmitter struct {
	*emitter
	*gang
	members map[*part]*member
	links   map[*fifo]*linkState
	// at is the step being emitted, and exit the number of the exit before it, or -1.
	at, exit int
	// unjoined are the exits since the crew last moved or the lead used the network.
	unjoined []*point
	// doors has a block for each entry, and wrongWays are the other sides of branches.
	doors     []*ir.Block
	wrongWays []func()
}

// member is a part as translation follows it.
type member struct {
	partState
	lowering
	// elapsed is the cycles that have certainly passed in this lap, and ready a scoreboard on that scale. After each
	// wait of unknown length comes a new epoch, in which earlier times are only upper bounds.
	elapsed int64
	ready   scoreboard
	epoch   int
	epochOf [len(scoreboard{})]int
	// quiet bounds ready, but for the slots that are never because they may be busy from before the lap.
	quiet    int64
	lastStep int
}

func (g *gang) emit() *ir.Func {
	x := &gangEmitter{emitter: newEmitter(g.lead.tile, []op.Type{op.I64}, []op.Type{op.I32}), gang: g, members: map[*part]*member{}, links: map[*fifo]*linkState{}}
	x.muster()
	dispatch := x.block
	x.enter(x.newBlock(1))
	top := x.newBlock(loopTrips)
	x.doors, g.entries = append(x.doors, x.block), append(g.entries, x.point())
	x.block.Jump(top)
	x.enter(top)

	lead := x.members[g.lead]
	x.exit = -1
	x.leaveIf(x.compute(op.I64GeS, x.now(lead), x.get(addressOf(&g.lead.tile.until), op.I64)))
	x.points[x.exit].isOnCourse, x.exit = true, -1
	for _, c := range g.conditions {
		x.expect(x.get(addressOf(c.word), op.I64), c.bits)
	}
	x.unjoined = nil
	for x.at = range g.steps {
		x.step(&g.steps[x.at])
	}
	x.at = len(g.steps)
	x.pause(nil)
	if g.loops {
		x.beforeExchange()
	}
	for _, p := range x.unjoined {
		p.isOnCourse = true
	}
	g.lap = x.point()
	if g.lap.isOnCourse = true; g.loops {
		x.closeLap()
		x.block.Jump(top)
	} else {
		g.points = append(g.points, g.lap)
		x.emitter.exit(len(g.points) - 1)
	}
	for _, emit := range x.wrongWays {
		emit()
	}

	x.block = dispatch
	for i, door := range x.doors {
		dispatch.AddSucc(door, 1/float32(len(x.doors)))
		dispatch.Cases = append(dispatch.Cases, int32(i))
	}
	dispatch.Add(ir.Switch, op.None, x.rawLoad(op.I32Load, x.base, int64(addressOf(&g.lead.tile.gangEntry)-x.origin)))
	return x.finish()
}

// muster opens the logs, and finds the slots that may be busy when a lap starts.
func (x *gangEmitter) muster() {
	s := x.sim
	enrol := func(p *part) *member {
		m := x.members[p]
		if m == nil {
			m = &member{partState: partState{part: p, pc: x.start[p.index()]}, lastStep: -1}
			if t := p.tile; t != nil {
				m.residue = residue(x.start[s.residueIndex(t)])
				m.lowering = lowering{emitter: x.emitter, tile: t, leaveIf: x.leaveIf}
				for slot, ready := range t.ready {
					if ready > t.clock {
						m.ready[slot] = never
					}
				}
			}
			x.members[p] = m
			x.log(m)
		}
		return m
	}
	enrol(x.lead)
	for i := range x.steps {
		step := &x.steps[i]
		m := enrol(step.part)
		if m.lastStep >= 0 {
			x.steps[m.lastStep].following = int32(i)
		} else if step.in != nil {
			x.firstSteps = append(x.firstSteps, int32(i))
		}
		if m.lastStep = i; step.in != nil && step.in.Kind == mesh.Route {
			enrol(&s.switches[step.part.number].part)
		}
	}
	later := map[*part]int{}
	for _, step := range slices.Backward(x.steps) {
		later[step.part]++
		if in := step.in; x.loops && in != nil && int(in.latency) > later[step.part] {
			x.members[step.part].ready.issue(in, never-int64(in.latency))
		}
	}
	for _, f := range x.fifos {
		x.links[f] = &linkState{fifo: f}
		x.moves = append(x.moves, *x.links[f])
	}
}

func (x *gangEmitter) log(m *member) {
	if m.busy = m.quiet - m.elapsed; m.part != x.lead {
		x.changes = append(x.changes, m.partState)
	}
}

func (x *gangEmitter) point() *point {
	return &point{step: x.at, changes: len(x.changes), moves: len(x.moves), lead: x.members[x.lead].partState}
}

// exitHere is the exit before the current step.
func (x *gangEmitter) exitHere() int {
	if x.exit < 0 {
		p := x.point()
		x.exit, x.points, x.unjoined = len(x.points), append(x.points, p), append(x.unjoined, p)
	}
	return x.exit
}

func (x *gangEmitter) leaveIf(condition *ir.Value) { x.exitIf(condition, x.exitHere()) }

func (x *gangEmitter) expect(v *ir.Value, bits uint64) {
	if v.Kind != ir.Const || v.Imm != bits {
		x.leaveIf(x.compute(op.I64Ne, x.as(v, op.I64), x.i64(int64(bits))))
	}
}

// pause finishes what the part of the previous step has put off, unless it goes on.
func (x *gangEmitter) pause(next *part) {
	if x.at > 0 && x.steps[x.at-1].part != next {
		x.members[x.steps[x.at-1].part].catchUp()
	}
	x.exit = -1
}

func (x *gangEmitter) step(s *gangStep) {
	x.pause(s.part)
	m := x.members[s.part]
	isAlone := s.part == x.lead && !s.in.usesNetwork
	switch {
	case x.at == 0:
	case isAlone:
		x.checkLeadsCache()
	case x.steps[x.at-1].part == x.lead:
		x.beforeExchange()
	}
	if s.in != nil {
		x.tileStep(m, s)
	} else {
		x.switchStep(m, s)
	}
	m.pc = s.next
	x.log(m)
	if !isAlone {
		x.unjoined = nil
	}
}

// checkLeadsCache follows a step of the lead. The crew's caches cannot change while the gang runs.
func (x *gangEmitter) checkLeadsCache() {
	if m := x.members[x.lead]; !m.tile.cache.sameBlock(x.steps[x.at-1].pc, m.pc) {
		m.checkCache(m.pc)
	}
}

// beforeExchange comes between the lead's work alone and the steps that its next network instruction needs.
// A lead that has left since its last one can come back here.
func (x *gangEmitter) beforeExchange() {
	m := x.members[x.lead]
	m.catchUp()
	x.checkLeadsCache()
	if x.exit = -1; len(x.unjoined) == 0 {
		return
	}
	for _, p := range x.unjoined {
		p.rejoin, p.isOnCourse = len(x.entries), true
	}
	door, joined := x.newBlock(rarely), x.newBlock(x.block.Freq)
	x.unjoined, x.entries, x.doors, x.cold = nil, append(x.entries, x.point()), append(x.doors, door), append(x.cold, door)
	door.Jump(joined)
	x.block.Jump(joined)
	x.enter(joined)
	m.epoch++
}

// closeLap puts clocks and rings as the first step expects them.
func (x *gangEmitter) closeLap() {
	x.add(addressOf(&x.lead.clock), x.members[x.lead].lag)
	x.add(addressOf(&x.lead.tile.laps), 1)
	x.survey(x.lap)
	for _, s := range x.lap.parts {
		x.add(addressOf(&s.part.clock), s.lag)
	}
	for _, s := range x.lap.links {
		slots, length := s.fifo.slots, int(x.start[x.sim.cutIndex(s.fifo)])
		if s.head == 0 {
			continue
		}
		var times, words []*ir.Value
		for i := range slots {
			from := &slots[s.fifo.wrap(s.head+i)]
			if times = append(times, x.get(addressOf(&from.time), op.I64)); i < length {
				words = append(words, x.peek(addressOf(&from.word), op.I64))
			}
		}
		for i := range slots {
			if x.set(addressOf(&slots[i].time), times[i]); i < length {
				x.set(addressOf(&slots[i].word), words[i])
			}
		}
	}
}

func (x *gangEmitter) now(m *member) *ir.Value { return x.after(m, 0) }

// after is the time so many cycles after a part's present.
func (x *gangEmitter) after(m *member, cycles int64) *ir.Value {
	return x.plus(x.get(addressOf(&m.part.clock), op.I64), m.lag+cycles)
}

// spend passes a known number of cycles.
func (m *member) spend(cycles int64, why cause) {
	m.lag += cycles
	m.elapsed += cycles
	switch why {
	case operandStall:
		m.operand += cycles
	case branchStall:
		m.penalty += cycles
	}
}

// await passes the cycles until a time. Network stalls are not counted, since they are the remainder.
func (x *gangEmitter) await(m *member, time *ir.Value, why cause) {
	now := x.now(m)
	later := x.choose(x.compute(op.I64GtS, time, now), time, now)
	x.set(addressOf(&m.part.clock), later)
	m.lag = 0
	m.epoch++
	if why != networkStall {
		stalls := addressOf(&m.tile.stalls[why])
		x.set(stalls, x.compute(op.I64Add, x.get(stalls, op.I64), x.compute(op.I64Sub, later, now)))
	}
}

func (x *gangEmitter) awaitCell(m *member, time *int64, why cause) {
	x.await(m, x.get(addressOf(time), op.I64), why)
}

func (x *gangEmitter) head(f *fifo) *fifoSlot { return &f.slots[x.links[f].head] }

func (x *gangEmitter) tail(f *fifo) *fifoSlot {
	return &f.slots[(int(x.start[x.sim.cutIndex(f)])+x.links[f].pushes)%len(f.slots)]
}

func (x *gangEmitter) pop(f *fifo, vacancy *ir.Value) {
	x.discard(addressOf(&x.head(f).word))
	x.set(addressOf(&x.head(f).time), vacancy)
	x.links[f].pops++
	x.links[f].head = f.wrap(x.links[f].head + 1)
	x.moves = append(x.moves, *x.links[f])
}

func (x *gangEmitter) push(f *fifo, word, arrival *ir.Value) {
	x.set(addressOf(&x.tail(f).word), word)
	x.set(addressOf(&x.tail(f).time), arrival)
	x.links[f].pushes++
	x.moves = append(x.moves, *x.links[f])
}

func (x *gangEmitter) switchStep(m *member, s *gangStep) {
	r, in := m.part.router, &x.sim.switchCode[s.pc]
	var words [mesh.NumLinks]*ir.Value
	for _, l := range in.sources() {
		words[l] = x.peek(addressOf(&x.head(r.in[l]).word), op.I64)
	}
	if s.isGuess {
		wrong := op.I64Ne
		if s.jumps == (in.Control == mesh.GotoIf) {
			wrong = op.I64Eq
		}
		x.leaveIf(x.compute(wrong, x.as(words[in.Cond], op.I64), x.i64(0)))
	}
	for _, l := range in.sources() {
		x.awaitCell(m, &x.head(r.in[l]).time, networkStall)
	}
	for _, l := range in.destinations() {
		x.awaitCell(m, &x.tail(r.out[l]).time, networkStall)
	}
	next := x.after(m, 1)
	x.set(addressOf(&r.clock), next)
	m.lag = 0
	for _, l := range in.sources() {
		x.pop(r.in[l], next)
	}
	for _, l := range in.destinations() {
		x.push(r.out[l], words[in.From[l]], next)
	}
	if in.Cond != mesh.NoLink && s.jumps != in.Likely {
		m.lag = int64(x.sim.machine.BranchPenalty)
	}
}

// tileStep first does what the instruction means, which may leave, and then works out when.
func (x *gangEmitter) tileStep(m *member, s *gangStep) {
	t, in := m.tile, s.in
	var guard, result *ir.Value
	if s.selects {
		guard = m.isSet(in.Guard)
		m.lowerGuarded(in)
	} else {
		if s.isGuess && in.isConditional() {
			x.checkWay(m, s)
		}
		if s.enabled {
			result = x.perform(m, s)
		}
	}
	if in.probe != 0 {
		x.count(x.sim.probes.sets[in.probe].issues, 1)
	}

	m.spend(m.residue.cycles(), m.residue.cause())
	x.awaitOperands(m, s, guard)
	if s.enabled {
		if in.takesWord {
			x.awaitCell(m, &x.head(t.in).time, networkStall)
		}
		if in.Dst == mesh.Net {
			x.awaitCell(m, &x.tail(t.out).time, networkStall)
			x.push(t.out, result, x.after(m, in.portLatency()))
		}
		if in.takesWord {
			x.pop(t.in, x.after(m, 1))
		}
		x.communicate(m, s)
		x.markBusy(m, s, guard)
	}
	m.spend(1, networkStall)
	m.instructions++
	// A tile of the crew must not get ahead of the lead by the rest of its last instruction.
	if m.residue = s.residue(); m.part == x.lead {
		m.spend(m.residue.cycles(), m.residue.cause())
		m.residue = 0
	}
}

// checkWay leaves unless a guard or a Check goes as planned.
func (x *gangEmitter) checkWay(m *member, s *gangStep) {
	planned := s.enabled && s.in.Kind != mesh.Check
	f, exit := m.fork(s.in), x.exitHere()
	right, wrong := x.newBlock(x.block.Freq), x.newBlock(x.block.Freq*rarely)
	if planned {
		x.block.Branch(f.condition, right, wrong, 1-rarely)
	} else {
		x.block.Branch(f.condition, wrong, right, rarely)
	}
	x.wrongWays = append(x.wrongWays, func() {
		x.enter(wrong)
		m.follow(f, !planned)
		x.emitter.exit(exit)
	})
	x.proceed(right)
	m.follow(f, planned)
}

// perform does the meaning of a step whose guard holds, and gives the word that it sends to the switch.
func (x *gangEmitter) perform(m *member, s *gangStep) (result *ir.Value) {
	in, port := s.in, m.place(mesh.Net)
	if in.takesWord {
		x.set(port, x.peek(addressOf(&x.head(m.tile.in).word), op.I64))
	}
	m.lower(in)
	if s.isGuess && in.isIndirect() {
		x.expect(m.content(in.A), uint64(int64(s.next)-int64(in.Imm)))
	}
	m.link(in, s.pc)
	if in.Dst == mesh.Net {
		if result = m.content(mesh.Net); s.sends != nil && s.sends[0].isNeeded {
			x.expect(result, s.sends[0].bits)
		}
	}
	x.discard(port)

	if l := s.letter; l != nil {
		peer := l.from
		if in.Kind == mesh.Send {
			peer = l.to
		}
		if s.isGuess {
			x.expect(m.content(in.A), uint64(peer.number))
		}
		for i, a := range s.sends {
			if a.isNeeded {
				x.expect(m.content(in.B+mesh.Reg(i)), a.bits)
			}
		}
		for i := range mesh.Reg(in.Imm) {
			if word := addressOf(&l.words[i]); in.Kind == mesh.Send {
				x.set(word, m.content(in.B+i))
			} else {
				x.set(m.place(in.Dst+i), x.peek(word, op.I64))
				x.discard(word)
			}
		}
	}
	return result
}

// communicate times a message or the start of a switch.
func (x *gangEmitter) communicate(m *member, s *gangStep) {
	switch t := m.tile; s.in.Kind {
	case mesh.Send:
		x.awaitCell(m, &t.linkFree, networkStall)
		x.set(addressOf(&s.letter.arrival), x.after(m, t.travelTo(s.letter.to)))
		x.set(addressOf(&t.linkFree), x.after(m, int64(s.in.Imm)))
	case mesh.Receive:
		x.awaitCell(m, &s.letter.arrival, networkStall)
	case mesh.Sleep:
		x.awaitCell(m, &s.letter.arrival, idleStall)
	case mesh.Route:
		r := x.members[&x.sim.switches[t.number].part]
		x.await(m, x.now(r), networkStall)
		x.set(addressOf(&r.part.clock), x.after(m, 1))
		r.pc, r.lag = s.in.Imm, 0
		x.log(r)
	}
}

// awaitOperands waits for each hazard that is not certainly past. guard is not nil if the step selects.
func (x *gangEmitter) awaitOperands(m *member, s *gangStep, guard *ir.Value) {
	bit := uint64(1)
	for slot, lead := range s.hazards {
		isCertain := guard == nil || bit == 1
		switch stall := m.ready[slot] - lead - m.elapsed; {
		case stall <= 0:
		case isCertain && m.ready[slot] != never && m.epochOf[slot] == m.epoch:
			m.spend(stall, operandStall)
		default:
			s.looks |= bit
			time := x.plus(x.get(addressOf(&m.tile.ready[slot]), op.I64), -lead)
			if !isCertain {
				time = x.choose(guard, time, x.i64(0))
			}
			x.await(m, time, operandStall)
		}
		if isCertain && m.ready[slot] > m.elapsed+lead {
			m.ready[slot], m.epochOf[slot] = m.elapsed+lead, -1
		}
		if isCertain && lead == 0 {
			x.discard(addressOf(&m.tile.ready[slot]))
		}
		bit <<= 1
	}
}

// markBusy writes the scoreboard where that could matter.
func (x *gangEmitter) markBusy(m *member, s *gangStep, guard *ir.Value) {
	in := s.in
	latency, untilNext := int64(in.latency), 1+s.residue().cycles()
	for _, slot := range [...]slot{in.result, in.result2, in.divider} {
		if slot == noSlot || latency <= untilNext || !x.matters(slot, latency-untilNext, s.next) {
			continue
		}
		cell, done := addressOf(&m.tile.ready[slot]), x.after(m, latency)
		m.ready[slot], m.epochOf[slot] = max(m.ready[slot], m.elapsed+latency), m.epoch
		if guard != nil {
			done, m.epochOf[slot] = x.choose(guard, done, x.get(cell, op.I64)), -1
		}
		x.set(cell, done)
		m.quiet = max(m.quiet, m.elapsed+latency)
	}
}
