package sim

import (
	"slices"
	"unsafe"

	"github.com/rawvm/rawvm/internal/ir"
)

// Tiles that exchange a word every few cycles would spend all their time taking turns. A gang is their work, and that
// of their switches, interleaved at translation time into one straight line of host code.
//
// The fast engine runs the other parts, the crew, only as far as the lead needs them. Which instructions those are does
// not depend on timing. So each time that the lead comes to the same network instruction of a loop, the machine is in the
// same cut: the same pcs, and as many words in each FIFO. A gang follows that order from one cut, the lead's branches
// going as predicted, until it is back at that cut or cannot go on. It has no blocking and no queue pointers left, and
// keeps only the arithmetic of time, a maximum for each wait. It is therefore right whatever the timing.
//
// When the lead leaves the line, as it does for each miss in its software cache, the crew stays frozen: the pcs, queue
// pointers and counters in its structures are stale. If the lead's next network instruction is the one that the gang has
// next, the gang goes on from there. Anything else that needs the crew thaws it first, from a table.
//
// The lead's transfers would need the crew, to find out whether it gets to a DRAM port first. Planning therefore also
// runs the crew on ahead, with the words that are constants. If that decides all its branches, and all the code that it
// reaches is in its caches, it is silent: it will ask nothing of the DRAM before it hears from the lead again.

// cut has the pc of each part or -1, then what is left of each tile's last instruction, then each FIFO's length.
type cut []int32

func (s *Sim) cutIndex(f *fifo) int     { return 3*len(s.tiles) + f.number }
func (s *Sim) residueIndex(t *tile) int { return 2*len(s.tiles) + t.number }

// residue is the cycles for which a tile's last instruction still holds it, and why.
type residue int32

func newResidue(cycles int64, why cause) residue {
	if cycles <= 0 {
		return 0
	}
	return residue(cycles<<8 | int64(why))
}

func (r residue) cycles() int64 { return int64(r >> 8) }
func (r residue) cause() cause  { return cause(r) }

// currentCut is valid until the next call.
func (e *fastEngine) currentCut() cut {
	if e.cut == nil {
		e.cut = make(cut, 3*len(e.tiles)+len(e.fifos))
	}
	c := e.cut
	for i := range e.tiles {
		t, r := &e.tiles[i], &e.switches[i]
		c[2*i], c[2*i+1], c[e.residueIndex(t)] = -1, -1, int32(newResidue(t.resume-t.clock, t.resumeCause))
		if t.on {
			c[2*i] = t.pc
		}
		if r.running {
			c[2*i+1] = r.pc
		}
	}
	lengths := c[3*len(e.tiles):]
	for i := range e.fifos {
		lengths[i] = int32(e.fifos[i].length)
	}
	return c
}

// key shares the cut's memory.
func (c cut) key() string { return unsafe.String((*byte)(unsafe.Pointer(&c[0])), 4*len(c)) }

// head is a network instruction at which the lead looks for a gang, and the cuts that it has found there.
type head map[string]*sighting

func (e *fastEngine) headAt(s *spot) head {
	if s.head == 0 {
		return nil
	}
	return e.heads[s.head-1]
}

type sighting struct {
	// misses counts the times that none of the gangs would do. They differ in what they assume.
	misses int32
	gangs  []*gang
}

const (
	maxCuts, maxVariants = 64, 4
	// shadow is the further heat that an instruction needs to become a head when a gang already passes it.
	shadow = 2000
	// After maxFutile looks in a row that found no gang, most are skipped.
	maxFutile = 4096
)

type gang struct {
	translation
	address uint64 // 0 until it has been compiled
	*gangPlan
	// points are the exits by number, and entries the places to start at, of which the first is the head.
	points, entries []*point
	// lap is the state of everything at the end of the line.
	lap *point
	// changes and moves are logs of the line's effects, from which a point's state is worked out.
	changes []partState
	moves   []linkState
	// firstSteps has the first step of each tile.
	firstSteps []int32
}

// point is a place between two steps of a gang.
type point struct {
	step, changes, moves int
	lead                 partState
	// rejoin is the entry at the lead's next network instruction, if the crew does nothing until then, or else 0.
	rejoin int
	// isOnCourse says that nothing which the plan assumed about the crew has failed.
	isOnCourse bool
	// next is the cut that the lead last found after leaving here, at the address nextPC.
	next   *sighting
	nextPC int32
	// parts and links are the state of the crew and the FIFOs, once needed.
	parts []partState
	links []linkState
}

// partState is what a gang's code does not write to a part, as of some point in a lap.
type partState struct {
	part *part
	pc   int32 // -1 for a halted switch
	// lag is the cycles that the part's clock lacks, and busy bounds how long after that its scoreboard stays busy.
	lag, busy                      int64
	residue                        residue
	instructions, operand, penalty int64
}

type linkState struct {
	fifo         *fifo
	pops, pushes int
	head         int
}

// enterGang runs a gang from the lead's network instruction, if there is one for the machine's state.
func (e *fastEngine) enterGang(t *tile) bool {
	if e.looked == t.instructions || !t.isPoised() {
		return false
	}
	in := &e.code[t.pc]
	if t.quiet > t.clock && !t.await(t.ready.earliest(in, in.Guard == 0), operandStall) {
		return false
	}
	if g := e.frozen; g != nil {
		if entry := g.entries[e.leftAt.rejoin]; e.leftAt.rejoin != 0 && entry.lead.pc == t.pc && g.admits(t, entry.step) {
			e.runGang(g, e.leftAt.rejoin)
			return true
		}
		e.thaw()
	}
	e.looked, e.silence = t.instructions, unexamined
	g := e.findGang(&e.spots[t.pc])
	if g == nil {
		return false
	}
	t.laps = 0
	if e.silence = noisy; g.isSure && g.beyond.holds() {
		e.silence = silent
	}
	e.runGang(g, 0)
	return true
}

func (e *fastEngine) findGang(s *spot) *gang {
	h := e.headAt(s)
	if h == nil {
		if s.networkHeat++; int32(s.networkHeat) > e.tuning.head {
			s.networkHeat = -shadow
			if p := e.planGang(); p.isWorthwhile(e.tuning) {
				e.heads = append(e.heads, head{})
				s.head = int32(len(e.heads))
				e.overshadow(p)
			}
		}
		return nil
	}
	// Tiles that work at their own pace are never in the same cut twice, and looking is slow.
	if s.futile++; s.futile > maxFutile && s.futile%maxFutile >= maxFutile/64 {
		return nil
	}
	seen := e.sight(h)
	if seen == nil {
		return nil
	}
	for _, g := range seen.gangs {
		if e.install(); g.address == 0 {
			s.futile = 0
			return nil
		}
		if g.fits() {
			s.futile = 0
			return g
		}
	}
	if seen.misses++; seen.misses > e.tuning.gang<<(2*len(seen.gangs)) && len(seen.gangs) < maxVariants {
		seen.misses = 0
		e.translateGang(seen)
	}
	return nil
}

// sight finds the record of the current cut, if there is room for one.
func (e *fastEngine) sight(h head) *sighting {
	pc, left := e.tiles[0].pc, e.leftAt
	if left != nil && left.next != nil && left.nextPC == pc {
		return left.next
	}
	c := e.currentCut()
	seen := h[c.key()]
	if seen == nil && (len(h) < maxCuts || h.weed()) {
		seen = new(sighting)
		h[slices.Clone(c).key()] = seen
	}
	if left != nil && seen != nil && seen.gangs != nil {
		left.next, left.nextPC = seen, pc
	}
	return seen
}

// weed forgets the cuts that have been rare, and reports whether that made room.
func (h head) weed() bool {
	for key, seen := range h {
		if seen.misses /= 2; seen.misses == 0 && seen.gangs == nil {
			delete(h, key)
		}
	}
	return len(h) < maxCuts
}

func (p *gangPlan) isWorthwhile(t tuning) bool {
	return p.exchanges > 0 && (p.loops || len(p.steps) >= t.steps)
}

func (e *fastEngine) overshadow(p *gangPlan) {
	for i := range p.steps {
		if s := &p.steps[i]; s.part == p.lead {
			e.spots[s.pc].networkHeat = -shadow
		}
	}
}

func (e *fastEngine) translateGang(seen *sighting) {
	p := e.planGang()
	if !p.isWorthwhile(e.tuning) || !p.within.holds() || !e.openHost() {
		seen.misses = -shadow
		return
	}
	e.overshadow(p)
	g := &gang{gangPlan: p}
	f := g.emit()
	e.register(&g.translation, p.read)
	seen.gangs = append(seen.gangs, g)
	g.drop = func() { seen.gangs = slices.DeleteFunc(seen.gangs, func(other *gang) bool { return other == g }) }
	e.order(&job{emit: func() *ir.Func { return f }, install: func(address uint64) { g.address = address }})
}

// codePlace is an address in the code of one part.
type codePlace struct {
	cache *codeCache
	pc    int32
}

// footprint is what a plan takes for granted: code that is in its cache, and mailboxes that are empty.
type footprint struct {
	code      []codePlace
	mailboxes []correspondents
}

type correspondents struct{ from, to *tile }

func (c correspondents) haveMail() bool {
	return c.to.inbox != nil && c.to.inbox[c.from.number].arrival() != never
}

func (f *footprint) holds() bool {
	if slices.ContainsFunc(f.mailboxes, correspondents.haveMail) {
		return false
	}
	for _, p := range f.code {
		if !p.cache.isReady(p.pc) {
			return false
		}
	}
	return true
}

// fits reports whether the machine, which is in the gang's cut, meets its other assumptions. It turns each FIFO's ring
// to where the gang expects it.
func (g *gang) fits() bool {
	for _, f := range g.fifos {
		f.turnToStart()
	}
	for _, c := range g.conditions {
		if *c.word != c.bits {
			return false
		}
	}
	for _, first := range g.firstSteps {
		if !g.admits(g.steps[first].part.tile, int(first)) {
			return false
		}
	}
	return g.within.holds()
}

func (f *fifo) turnToStart() {
	if f.head != 0 {
		first := append(make([]fifoSlot, 0, 8), f.slots[:f.head]...)
		copy(f.slots[copy(f.slots, f.slots[f.head:]):], first)
		f.head, f.tail = 0, f.wrap(f.length)
	}
}

// admits reports whether the results on their way in a tile delay none of its steps from one on, but where the code
// looks at the scoreboard.
func (g *gang) admits(t *tile, from int) bool {
	if t.quiet <= t.clock {
		return true
	}
	for from < len(g.steps) && g.steps[from].part != &t.part {
		from++
	}
	if from == len(g.steps) {
		from = g.wrap(t)
	}
	for cycle := t.clock; cycle < t.quiet && from >= 0; {
		s := &g.steps[from]
		looks := s.looks
		for slot, lead := range s.hazards {
			if looks&1 == 0 && t.ready[slot]-lead > cycle {
				return false
			}
			looks >>= 1
		}
		if cycle, from = cycle+1, int(s.following); from == 0 {
			from = g.wrap(t)
		}
	}
	return true
}

// wrap is the step with which a tile goes on after the end of the line, or -1.
func (g *gang) wrap(t *tile) int {
	if g.loops {
		for _, first := range g.firstSteps {
			if g.steps[first].part == &t.part {
				return int(first)
			}
		}
	}
	return -1
}

func (e *fastEngine) runGang(g *gang, entry int) {
	t, from := g.lead.tile, &g.entries[entry].lead
	t.until, t.gangEntry = e.until, int64(entry)
	t.clock -= from.lag
	laps := t.laps
	exit, _ := e.host.call(g.address, t, tallies{})
	at := g.points[exit]
	t.credit(&at.lead, from, &g.lap.lead, t.laps-laps)
	e.limit = max(e.limit, t.clock)

	// If the lead is still at the same network instruction, the gang has refused it.
	e.frozen, e.leftAt = g, at
	if at.rejoin == 0 {
		e.thaw()
		if at != g.lap {
			e.looked = t.instructions
		}
	}
}

// credit brings a tile up to date, which has gone from one state to another with some whole laps between.
func (t *tile) credit(to, from, lap *partState, laps int64) {
	t.pc = to.pc
	t.clock += to.lag
	t.instructions += to.instructions - from.instructions + laps*lap.instructions
	t.stalls[operandStall] += to.operand - from.operand + laps*lap.operand
	t.stalls[branchStall] += to.penalty - from.penalty + laps*lap.penalty
	t.balance(networkStall)
	t.resume, t.resumeCause = t.clock+to.residue.cycles(), to.residue.cause()
	if t.quiet = max(t.quiet, t.clock+to.busy); laps > 0 {
		t.quiet = max(t.quiet, t.clock+lap.busy-to.instructions)
	}
}

// thaw brings the crew's structures up to date, if it is frozen.
func (e *fastEngine) thaw() {
	if e.frozen != nil {
		e.thawAt(e.frozen, e.leftAt)
		e.frozen = nil
	}
}

func (e *fastEngine) thawAt(g *gang, at *point) {
	g.survey(at)
	g.survey(g.lap)
	laps := g.lead.tile.laps
	for i := range at.parts {
		s := &at.parts[i]
		if p := s.part; p.tile != nil {
			p.tile.credit(s, &partState{}, &g.lap.parts[i], laps)
		} else {
			p.router.pc, p.router.running = s.pc, s.pc >= 0
			p.clock += s.lag
			p.signal(&e.tiles[p.number].part)
		}
		e.wake(s.part)
		e.limit = max(e.limit, s.part.clock)
	}
	for i, s := range at.links {
		f := s.fifo
		f.length += s.pushes - s.pops
		f.head, f.tail = s.head, f.wrap(s.head+f.length)
		f.words += uint64(int64(s.pushes) + laps*int64(g.lap.links[i].pushes))
		f.producer.signal(f.consumer)
		f.consumer.signal(f.producer)
	}
	for _, m := range g.mail {
		if m.sent < at.step && at.step <= m.received {
			m.from.post(m.to, m.arrival, m.words[:m.length])
		}
	}
	if !at.isOnCourse {
		e.silence = unexamined
	}
}

// survey works out a point's state from the logs. The logs open with an entry for each part and FIFO.
func (g *gang) survey(at *point) {
	if at.parts != nil {
		return
	}
	at.parts = latest(g.changes[:at.changes], func(s partState) *part { return s.part })
	at.links = latest(g.moves[:at.moves], func(s linkState) *fifo { return s.fifo })
}

// latest keeps the last entry of a log for each key, in order of first appearance.
func latest[Entry any, Key comparable](log []Entry, key func(Entry) Key) []Entry {
	entries, index := []Entry{}, map[Key]int{}
	for _, entry := range log {
		if i, ok := index[key(entry)]; ok {
			entries[i] = entry
		} else {
			index[key(entry)], entries = len(entries), append(entries, entry)
		}
	}
	return entries
}
