package sim

import (
	"math"
	"slices"

	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/target/mesh"
)

// gangPlan is the order of a gang's work. Planning runs the machine from its current cut, without time, and with
// only those values that might steer the crew.
type gangPlan struct {
	reader
	lead  *part
	start cut
	steps []gangStep
	// exchanges counts the lead's network instructions, and loops says that the last step leads back to the start.
	exchanges int
	loops     bool
	fifos     []*fifo
	mail      []*letter
	// conditions are the words of the machine at the start on which the crew's course depends.
	conditions []*assumption
	// within is for the steps, and beyond for what the crew could do after them without the lead.
	within, beyond footprint
	// isSure says that the crew can run no other code, and none that uses the DRAM.
	isSure bool
}

// gangStep is one instruction of one part.
type gangStep struct {
	part     *part
	pc, next int32
	in       *instr // nil for a switch
	// enabled is whether the guard holds, and jumps whether the instruction does. With selects, either may be.
	enabled, jumps, selects bool
	// isGuess says that the code has to check what the plan chose.
	isGuess bool
	letter  *letter
	// sends has the plan's assumptions about the words that the lead sends here.
	sends []*assumption

	// following is the part's next step, or 0. looks has a bit for each hazard that the code reads the scoreboard for.
	following int32
	looks     uint64
}

// hazards are those of the instruction, as the step takes it.
func (s *gangStep) hazards(yield func(slot, int64) bool) {
	if s.enabled {
		s.in.hazards(yield)
	} else {
		yield(slot(s.in.Guard), 0)
	}
}

// letter is a message between two steps, and the place where the code keeps it.
type letter struct {
	arrival        int64 // of its first word
	length         int32
	words          [mesh.MaxMessageWords]uint64
	from, to       *tile
	sent, received int
	facts          []fact
}

// assumption is that a word has certain bits: one of the machine's at the start, or else one that the lead sends.
type assumption struct {
	word     *uint64
	bits     uint64
	isNeeded bool
}

// fact is what planning knows about a value.
type fact struct {
	bits    uint64
	isKnown bool
	// isInitial says that it is an integer register's value at the start. Most of those differ each time.
	isInitial bool
	rests     *assumption // nil for a constant
}

const (
	maxSteps = 1 << 14
	// maxAlone bounds how far the lead, and another tile, goes in a gang without using the network.
	maxLeadAlone, maxCrewAlone = 120, 600
)

type gangPlanner struct {
	gangPlan
	cut   cut
	regs  []map[mesh.Reg]fact // by tile
	alone []int               // likewise
	words map[*fifo][]fact
	// unread are the letters that have been sent and not received.
	unread []*letter
	places *footprint
	cached map[codePlace]bool
}

func (e *fastEngine) newGangPlanner() *gangPlanner {
	c := e.currentCut()
	p := &gangPlanner{
		gangPlan: gangPlan{reader: newReader(e.Sim), lead: &e.tiles[0].part, start: slices.Clone(c), isSure: true},
		cut:      slices.Clone(c), regs: make([]map[mesh.Reg]fact, len(e.tiles)), alone: make([]int, len(e.tiles)),
		words: map[*fifo][]fact{}, cached: map[codePlace]bool{},
	}
	p.places = &p.within
	return p
}

// planGang plans from the lead's current instruction, which uses the network.
func (e *fastEngine) planGang() *gangPlan {
	p := e.newGangPlanner()
	met := map[int32]bool{}
	for {
		pc := p.cut[0]
		in := p.at(pc)
		if in != nil && in.usesNetwork {
			if met[pc] {
				p.loops = len(p.unread) == 0 && slices.Equal(p.cut, p.start)
				break
			}
			if h := e.headAt(&e.spots[pc]); h != nil && len(met) > 0 && len(p.unread) == 0 {
				if seen := h[p.cut.key()]; seen != nil && seen.gangs != nil {
					break
				}
			}
			met[pc] = true
		}
		if !p.pull(p.lead, 0) {
			break
		}
		p.exchanges += int(truth(in.usesNetwork))
	}
	steps, mail := len(p.steps), len(p.mail)
	p.runAhead()
	p.steps, p.mail = p.steps[:steps], p.mail[:mail]
	p.conditions = slices.DeleteFunc(p.conditions, func(a *assumption) bool { return !a.isNeeded })
	plan := p.gangPlan
	return &plan
}

// crewIsSilent examines the machine as it is.
func (e *fastEngine) crewIsSilent() bool {
	p := e.newGangPlanner()
	p.runAhead()
	return p.isSure && p.beyond.holds()
}

// runAhead runs the crew until all of it is blocked.
func (p *gangPlanner) runAhead() {
	p.places = &p.beyond
	for progress := true; progress && p.isSure; {
		before := len(p.steps)
		for i := range p.sim.tiles {
			for _, q := range [...]*part{&p.sim.tiles[i].part, &p.sim.switches[i].part} {
				for q != p.lead && p.isSure {
					blocker, ok := p.try(q, 2*maxSteps)
					if p.isSure = p.isSure && ok; blocker != nil {
						break
					}
				}
			}
		}
		progress = len(p.steps) > before
	}
}

// pull takes a part's next step after those of others that it needs, as fastEngine.unblock would.
func (p *gangPlanner) pull(q *part, depth int) bool {
	for {
		blocker, ok := p.try(q, maxSteps)
		if blocker == nil {
			return ok
		}
		if blocker == p.lead || depth > 2*len(p.sim.tiles) || !p.pull(blocker, depth+1) {
			return false
		}
	}
}

// try takes a part's next step, or gives the part that it waits for, or reports that no gang can hold the step.
func (p *gangPlanner) try(q *part, limit int) (blocker *part, ok bool) {
	pc := p.cut[q.index()]
	if pc == -1 {
		return &p.sim.tiles[q.number].part, true
	}
	if len(p.steps) >= limit {
		return nil, false
	}
	if c := q.codeCache(); q != p.lead {
		if block := (codePlace{c, pc >> p.lead.codeCache().blockBits}); !p.cached[block] {
			p.cached[block], p.places.code = true, append(p.places.code, codePlace{c, pc})
		}
	}
	s := gangStep{part: q, pc: pc, next: pc + 1, enabled: true}
	if q.tile != nil {
		blocker, ok = p.tryTile(&s)
	} else {
		blocker, ok = p.trySwitch(&s)
	}
	if blocker == nil && ok {
		p.steps, p.cut[q.index()] = append(p.steps, s), s.next
	}
	return blocker, ok
}

func (p *gangPlanner) initial(word *uint64) fact {
	a := &assumption{word: word, bits: *word}
	p.conditions = append(p.conditions, a)
	return fact{bits: a.bits, isKnown: true, rests: a}
}

// queue is the words in a FIFO.
func (p *gangPlanner) queue(f *fifo) []fact {
	words, ok := p.words[f]
	if !ok {
		f.turnToStart()
		for i := range f.length {
			words = append(words, p.initial(&f.slots[i].word))
		}
		p.words[f], p.fifos = words, append(p.fifos, f)
	}
	return words
}

func (p *gangPlanner) isFull(f *fifo) bool { return len(p.queue(f)) == len(f.slots) }

func (p *gangPlanner) push(f *fifo, word fact) {
	p.words[f] = append(p.words[f], word)
	p.cut[p.sim.cutIndex(f)]++
}

func (p *gangPlanner) pop(f *fifo) fact {
	word := p.words[f][0]
	p.words[f] = p.words[f][1:]
	p.cut[p.sim.cutIndex(f)]--
	return word
}

// rely makes a step's course depend on a value, and reports whether it is known. The lead's is always checked on the
// spot, since the lead may have been elsewhere in between.
func (p *gangPlanner) rely(s *gangStep, f fact) bool {
	switch {
	case s.part == p.lead:
		s.isGuess = true
	case !f.isKnown:
		s.isGuess, p.isSure = true, false
	case f.rests != nil:
		f.rests.isNeeded = true
	}
	return f.isKnown
}

func (p *gangPlanner) decide(s *gangStep, f fact, guess bool) bool {
	if p.rely(s, f) {
		return f.bits != 0
	}
	return guess
}

func (p *gangPlanner) trySwitch(s *gangStep) (*part, bool) {
	r := s.part.router
	if uint(s.pc) >= uint(len(p.sim.switchCode)) || p.sim.switchCode[s.pc].links&^r.links != 0 {
		return nil, false
	}
	in := &p.sim.switchCode[s.pc]
	for _, l := range in.sources() {
		if len(p.queue(r.in[l])) == 0 {
			return r.in[l].producer, true
		}
	}
	for _, l := range in.destinations() {
		if p.isFull(r.out[l]) {
			return r.out[l].consumer, true
		}
	}
	if in.Control != mesh.Next && in.Control != mesh.Stop && in.Target < 0 {
		return nil, false
	}
	var words [mesh.NumLinks]fact
	for _, l := range in.sources() {
		words[l] = p.pop(r.in[l])
	}
	for _, l := range in.destinations() {
		p.push(r.out[l], words[in.From[l]])
	}
	switch in.Control {
	case mesh.Goto:
		s.jumps = true
	case mesh.GotoIf, mesh.GotoIfZero:
		onSet := in.Control == mesh.GotoIf
		s.jumps = p.decide(s, words[in.Cond], in.Likely == onSet) == onSet
	case mesh.Stop:
		s.next = -1
	}
	if s.jumps {
		s.next = in.Target
	}
	return nil, true
}

func (p *gangPlanner) reg(t *tile, r mesh.Reg) fact {
	if r == mesh.Net {
		return p.queue(t.in)[0]
	}
	f, ok := p.regs[t.number][r]
	if !ok && r.File()&(mesh.IntFile|mesh.PredicateFile) != 0 {
		f = p.initial(&t.regs[r])
		f.isInitial = r.File() == mesh.IntFile || t.number == 0
		p.setReg(t, r, f)
	}
	return f
}

func (p *gangPlanner) setReg(t *tile, r mesh.Reg, f fact) {
	if p.regs[t.number] == nil {
		p.regs[t.number] = map[mesh.Reg]fact{}
	}
	p.regs[t.number][r] = f
}

// steady is a register, unless its value is only that which it happened to start with.
func (p *gangPlanner) steady(t *tile, r mesh.Reg) fact {
	if f := p.reg(t, r); !f.isInitial {
		return f
	}
	return fact{}
}

func (p *gangPlanner) tryTile(s *gangStep) (*part, bool) {
	t, in := s.part.tile, p.at(s.pc)
	alone, limit := &p.alone[t.number], maxCrewAlone
	if s.part == p.lead {
		limit = maxLeadAlone
	}
	if in == nil || in.usesDMA() || in.Kind == mesh.Halt || in.Kind == mesh.Check && in.Guard != mesh.NoReg || *alone > limit {
		return nil, false
	}
	s.in = in
	if s.selects = in.Guard != mesh.NoReg && canSelect(in); in.Guard != mesh.NoReg && !s.selects {
		s.enabled = p.decide(s, p.steady(t, in.Guard), in.Likely || !in.isBranch())
	}
	if s.enabled {
		r := &p.sim.switches[t.number]
		if in.takesWord && len(p.queue(t.in)) == 0 || in.Dst == mesh.Net && p.isFull(t.out) || in.Kind == mesh.Route && p.cut[r.index()] != -1 {
			return &r.part, true
		}
		if blocker, ok := p.control(s); blocker != nil || !ok {
			return blocker, ok
		}
		p.compute(s)
	}
	if *alone++; in.usesNetwork {
		*alone = 0
	}
	if s.part != p.lead {
		p.cut[p.sim.residueIndex(t)] = int32(s.residue())
	}
	return nil, true
}

// residue is what a tile's step leaves.
func (s *gangStep) residue() residue {
	switch in := s.in; {
	case in.isBranch() && s.jumps != in.predictsTaken():
		return newResidue(int64(s.part.sim.machine.BranchPenalty), branchStall)
	case s.enabled:
		return newResidue(int64(in.occupancy)-1, in.occupancyCause())
	}
	return 0
}

// control does a step's jump, message or start of the switch. It changes nothing unless it succeeds.
func (p *gangPlanner) control(s *gangStep) (*part, bool) {
	t, in := s.part.tile, s.in
	switch in.Kind {
	case mesh.Jump, mesh.Call:
		s.jumps, s.next = true, in.Imm
	case mesh.JumpReg, mesh.CallReg:
		target := p.steady(t, in.A)
		if s.part != p.lead {
			target = p.reg(t, in.A)
		}
		s.jumps, s.next = true, codeAddress(target.bits+uint64(int64(in.Imm)))
		return nil, p.rely(s, target) && s.next != math.MaxInt32
	case mesh.Check:
		p.rely(s, fact{})
	case mesh.Route:
		if in.Imm < 0 {
			return nil, false
		}
		p.cut[p.sim.switches[t.number].index()] = in.Imm
	case mesh.Send, mesh.Receive, mesh.Sleep:
		peer := p.reg(t, in.A)
		if !p.rely(s, peer) || peer.bits >= uint64(len(p.sim.tiles)) {
			return nil, false
		}
		if in.Kind == mesh.Send {
			p.send(s, &p.sim.tiles[peer.bits])
		} else {
			return p.receive(s, &p.sim.tiles[peer.bits])
		}
	}
	return nil, s.next >= 0
}

// sent is a word as its receiver knows it.
func (p *gangPlanner) sent(s *gangStep, f fact) fact {
	if f.isInitial = false; s.part == p.lead {
		f.rests = &assumption{bits: f.bits}
		s.sends = append(s.sends, f.rests)
	}
	return f
}

func (p *gangPlanner) send(s *gangStep, to *tile) {
	t := s.part.tile
	s.letter = &letter{length: s.in.Imm, from: t, to: to, sent: len(p.steps), received: math.MaxInt}
	for i := range mesh.Reg(s.in.Imm) {
		s.letter.facts = append(s.letter.facts, p.sent(s, p.reg(t, s.in.B+i)))
	}
	p.mail, p.unread = append(p.mail, s.letter), append(p.unread, s.letter)
}

func (p *gangPlanner) receive(s *gangStep, from *tile) (*part, bool) {
	t := s.part.tile
	// A gang takes only the messages that it has sent itself.
	if pair := (correspondents{from, t}); p.places == &p.within && pair.haveMail() {
		return nil, false
	} else if !slices.Contains(p.places.mailboxes, pair) {
		p.places.mailboxes = append(p.places.mailboxes, pair)
	}
	i := slices.IndexFunc(p.unread, func(l *letter) bool { return l.from == from && l.to == t })
	if i < 0 {
		return &from.part, true
	}
	if s.letter = p.unread[i]; s.letter.length != s.in.Imm {
		return nil, false
	}
	s.letter.received, p.unread = len(p.steps), slices.Delete(p.unread, i, i+1)
	for i, f := range s.letter.facts {
		p.setReg(t, s.in.Dst+mesh.Reg(i), f)
	}
	return nil, true
}

// compute follows constants, their copies and their comparisons with immediates.
func (p *gangPlanner) compute(s *gangStep) {
	t, in := s.part.tile, s.in
	var result fact
	switch imm := uint64(int64(in.Imm)); {
	case s.selects:
	case in.Kind == mesh.Const:
		result = fact{bits: imm, isKnown: true}
	case in.Kind == mesh.Call || in.Kind == mesh.CallReg:
		result = fact{bits: uint64(s.pc + 1), isKnown: true}
	case in.Kind == mesh.Move:
		if result = p.steady(t, in.A); in.Dst.File() == mesh.PredicateFile {
			result.bits = truth(result.bits != 0)
		}
	case in.Kind == mesh.Compute && in.Op.Has(op.Compares) && in.B == mesh.NoReg:
		result = p.steady(t, in.A)
		result.bits, _ = op.Eval(in.Op, narrowed(result.bits, in.narrowA), narrowed(imm, in.narrowB))
	}
	if in.takesWord {
		p.pop(t.in)
	}
	switch {
	case in.Dst == mesh.Net:
		p.push(t.out, p.sent(s, result))
	case in.Dst != mesh.NoReg && !in.Kind.IsMessage():
		p.setReg(t, in.Dst, result)
	}
	if result.bits ^= 1; in.Dst2 != mesh.NoReg {
		p.setReg(t, in.Dst2, result)
	}
}
