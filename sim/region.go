package sim

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/target/mesh"
)

// A region is hot code that one tile runs by itself, from one entry up to wherever it communicates, calls or grows cold.
//
// It is planned as a graph whose nodes are an instruction together with the state of the scoreboard before it. Every
// stall is then a constant of an edge. An instruction that is reached in two states gets two nodes, but states
// converge within a few instructions, since they hold only the slots that could still delay something.

// pending is a scoreboard as a region knows it: the few slots that matter, in order, and how long each stays busy.
type pending [6]struct {
	slot   slot
	cycles uint8
}

type state struct {
	pc      int32
	pending pending
	// isUnfetched says that the instruction's block may not be in the cache. Such a node only sees to that.
	isUnfetched bool
}

// ending is how a region ends before an instruction, if it does.
type ending uint8

const (
	goesOn  ending = iota
	chains         // to the region that starts there, or to Go if there is none
	steps          // Go is to step the instruction
	isUnmet        // like steps, but only because the instruction has never run
)

type node struct {
	state
	ending ending
	in     instr
	// issues is the number of the instruction's probe set, or nil.
	issues *uint64
	// ways[0] is for an instruction whose guard holds, a Check that jumps, or a fetch that hits. ways[1] is the other
	// case, if that takes a branch in host code.
	ways  []way
	preds int
	// older is the previous node for the same address.
	older *node
	// isHead says that a loop comes back to the node, and isOpen that planning has not yet left it.
	isHead, isOpen bool
	// span bounds the cycles from here to the next head or ending.
	span int64
}

type way struct {
	cycles, penalty int64
	odds            float32
	to              *node // nil after an indirect jump
}

const (
	// maxNodes bounds a region, and overtime is how much further it may go to let results arrive.
	maxNodes, overtime = 700, 8
	// maxRepeat is how far a region goes through code that another has, before it looks for a place to end.
	maxRepeat = 16
	// A long block counts as starting anew at each multiple of landmark, so that all its regions heat up together.
	landmark = 256
)

type regionPlan struct {
	reader
	engine *fastEngine
	mode   *mode
	tile   *tile
	entry  int32
	// nodes has the nodes that go on, and newest the last of them for each address.
	nodes  []*node
	newest map[int32]*node
	slab   ir.Slab[node]
	ways   ir.Slab[way]
	// loopEnds has the last address of the loop that starts at each key.
	loopEnds map[int32]int32
	board    scoreboard
}

// course is what planning knows about the way by which it came to an instruction.
type course struct {
	repeated int
	// leaving is not zero once the region is to end as soon as it can, and counts the instructions since.
	leaving         int
	isUnmet, inStub bool
	// isFetched says that the last node was for the same instruction.
	isFetched bool
}

// planRegion plans from a tile's pc.
func (e *fastEngine) planRegion(t *tile, m *mode) (*regionPlan, *node) {
	p := &regionPlan{
		reader: newReader(e.Sim), engine: e, mode: m, tile: t, entry: t.pc,
		newest: map[int32]*node{}, loopEnds: map[int32]int32{},
	}
	root := p.visit(state{pc: t.pc, isUnfetched: true}, course{})
	root.measure()
	return p, root
}

// canTranslate reports whether a region can hold an instruction. It can hold a Wait whose transfers have a known end,
// word mail that need not wait, and the transfers that it can post.
func (m *mode) canTranslate(in *instr) bool {
	if in.isPlain {
		return in.Kind != mesh.Halt && (in.Kind != mesh.Check || in.Guard == mesh.NoReg)
	}
	return in.Kind == mesh.Wait || in.isWordMail() || in.isPostable && !m.isLonely
}

func (p *regionPlan) visit(s state, c course) *node {
	newest := p.newest[s.pc]
	for n := newest; n != nil; n = n.older {
		if n.state == s {
			n.preds++
			n.isHead = n.isHead || n.isOpen
			return n
		}
	}
	n := p.slab.New()
	n.state, n.preds, n.older = s, 1, newest
	if n.ending = p.endingAt(s, &c); n.ending != goesOn {
		return n
	}
	in := p.at(s.pc)
	outcomes, count := p.outcomes(s, in)
	if count == 0 {
		n.ending = steps
		return n
	}
	p.nodes, p.newest[s.pc] = append(p.nodes, n), n
	n.isOpen, n.in, n.ways = true, *in, p.ways.Make(count)
	if in.probe != 0 {
		n.issues = p.sim.probes.sets[in.probe].issues
	}
	for i := range n.ways {
		n.ways[i] = outcomes[i].way
	}
	p.weigh(n, &outcomes)
	for _, i := range n.hottestFirst() {
		switch o := &outcomes[i]; {
		case s.isUnfetched:
			c.isFetched = true
			n.ways[i].to = p.visit(o.next, c)
		case !o.isIndirect:
			n.ways[i].to = p.visit(o.next, p.steer(c, s.pc, in, o.next.pc))
		}
	}
	n.isOpen = false
	return n
}

// isOpen reports whether planning has come by way of an address.
func (p *regionPlan) isOpen(pc int32) bool {
	n := p.newest[pc]
	for n != nil && !n.isOpen {
		n = n.older
	}
	return n != nil
}

func (p *regionPlan) endingAt(s state, c *course) ending {
	if c.isFetched {
		c.isFetched = false
		return goesOn
	}
	if c.isUnmet || uint(s.pc) >= uint(len(p.engine.spots)) {
		return isUnmet
	}
	if c.leaving > 0 || len(p.nodes) > 0 && p.shouldEnd(s.pc, c) {
		c.leaving++
	}
	switch {
	case c.leaving > 0 && s.pending == pending{} && p.mode.canTranslate(&p.sim.code[s.pc]):
		return chains
	case c.leaving > overtime:
		return steps
	}
	return goesOn
}

// shouldEnd decides whether the region is to end before an instruction. Only a loop is worth translating twice.
func (p *regionPlan) shouldEnd(pc int32, c *course) bool {
	if len(p.nodes) >= maxNodes || len(p.nodes) >= maxNodes-landmark && pc%landmark == 0 {
		return true
	}
	at := &p.mode.starts[pc]
	if !at.isTranslated || p.isOpen(pc) || uint32(pc-p.entry) < uint32(p.mode.starts[p.entry].loopLength) {
		return false
	}
	c.repeated++
	return at.loopLength != 0 || at.isOrdered || c.repeated > maxRepeat && pc%maxRepeat == 0
}

// steer gives the course from an instruction to the next.
func (p *regionPlan) steer(c course, pc int32, in *instr, next int32) course {
	if !in.isBranch() {
		return c
	}
	if next <= pc && p.isOpen(next) {
		p.loopEnds[next] = max(p.loopEnds[next], pc)
	}
	heat := p.engine.heatAt(next)
	if in.isConditional() && heat <= p.engine.tuning.warm/4 {
		c.isUnmet = true
	}
	// A callee has its own region, but a stub on the way to it does not need one.
	calls := next != pc+1 && in.Kind == mesh.Call || c.inStub
	c.inStub = calls && p.isStub(next)
	if calls && !c.inStub || in.isConditional() && heat < p.engine.tuning.warm {
		c.leaving = max(c.leaving, 1)
	}
	return c
}

func (p *regionPlan) isStub(pc int32) bool {
	in := p.sim.instrAt(pc)
	return in != nil && in.Kind == mesh.Jump && in.Guard == mesh.NoReg
}

// weigh estimates the odds of a node's ways.
func (p *regionPlan) weigh(n *node, outcomes *[2]outcome) {
	n.ways[0].odds = 1
	if len(n.ways) == 1 {
		return
	}
	weights := [2]float32{1, 1}
	if in := &n.in; n.isUnfetched {
		weights[0] = 16
	} else if in.isBranch() {
		// A successor may have other ways into it, so its heat only tells when it is the colder one.
		weights[truth(!in.predictsTaken())] = 4
		if !in.isIndirect() {
			for i, o := range outcomes {
				weights[i] *= float32(min(p.engine.heatAt(o.next.pc), p.engine.tuning.region/2+1)) + 1
			}
		}
	}
	n.ways[0].odds = weights[0] / (weights[0] + weights[1])
	n.ways[1].odds = 1 - n.ways[0].odds
}

func (n *node) hottestFirst() []int {
	if len(n.ways) == 2 && n.ways[1].odds > n.ways[0].odds {
		return orders[1:]
	}
	return orders[:len(n.ways)]
}

var orders = [...]int{0, 1, 0}

// outcome is one way in which an instruction can go.
type outcome struct {
	way
	next       state
	isIndirect bool
}

// outcomes gives the ways of a node, or none if the region cannot hold its instruction in this state.
func (p *regionPlan) outcomes(s state, in *instr) (all [2]outcome, count int) {
	switch {
	case !p.mode.canTranslate(in) && in.Guard == mesh.NoReg:
		return all, 0
	case s.isUnfetched:
		all[0].next, all[1].next = state{pc: s.pc, pending: s.pending}, state{pc: s.pc}
		if p.mode.isLonely && s.pending != (pending{}) && s.pending.endsWithin(p.sim.machine.DRAMLatency) {
			return all, 2
		}
		return all, 1
	}
	var ok bool
	if !p.mode.canTranslate(in) { // the code leaves if the guard holds
		all[0], ok = p.issue(s, in, false, false)
		return all, int(truth(ok))
	}
	if all[0], ok = p.issue(s, in, true, in.isBranch()); !ok || !in.isConditional() {
		return all, int(truth(ok))
	}
	if all[1], ok = p.issue(s, in, in.Kind == mesh.Check, false); !ok || all[0] == all[1] && canSelect(in) {
		return all, int(truth(ok))
	}
	return all, 2
}

func (p *pending) endsWithin(cycles int) bool {
	for _, busy := range p {
		if int(busy.cycles) > cycles {
			return false
		}
	}
	return true
}

// issue applies the rules of tile.step at translation time.
func (p *regionPlan) issue(s state, in *instr, enabled, jumps bool) (o outcome, ok bool) {
	slots := make([]slot, 0, len(pending{})+3)
	for _, busy := range s.pending {
		if busy.slot != noSlot {
			p.board[busy.slot], slots = int64(busy.cycles), append(slots, busy.slot)
		}
	}
	cycle := max(0, p.board.earliest(in, enabled))
	o.cycles, o.next.pc = cycle+1, s.pc+1
	if enabled {
		if in.latency > 1 {
			p.board.issue(in, cycle)
			slots = append(slots, in.result, in.result2, in.divider)
		}
		o.cycles = cycle + int64(in.occupancy)
	}
	if in.isBranch() && jumps != in.predictsTaken() {
		o.penalty = int64(p.sim.machine.BranchPenalty)
		o.cycles += o.penalty
	}
	if jumps {
		o.next.pc, o.isIndirect = in.Imm, in.isIndirect()
	}
	o.next.isUnfetched = !p.tile.cache.sameBlock(s.pc, o.next.pc)

	slices.Sort(slots)
	kept := 0
	for _, slot := range slots {
		left := p.board[slot] - o.cycles
		p.board[slot] = 0
		if left > 0 && (o.isIndirect || p.matters(slot, left, o.next.pc)) {
			if kept < len(o.next.pending) {
				o.next.pending[kept].slot, o.next.pending[kept].cycles = slot, uint8(left)
			}
			kept++
		}
	}
	return o, kept == 0 || kept <= len(o.next.pending) && !o.isIndirect
}

// measure works out the spans.
func (n *node) measure() {
	if n.span != 0 {
		return
	}
	n.span = 1
	for _, w := range n.ways {
		cycles := w.cycles
		if w.to != nil {
			if w.to.measure(); !w.to.isHead {
				cycles += w.to.span
			}
		}
		n.span = max(n.span, cycles)
	}
}
