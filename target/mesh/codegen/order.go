package codegen

import (
	"iter"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/jit/alias"
	"github.com/rawvm/rawvm/jit/schedule"
	"github.com/rawvm/rawvm/target/mesh"
)

const (
	// lookupsAhead is how many accesses a cache lookup may run ahead of. It is enough to hide the lookup's
	// latency, and few enough that the line is still there (each access is at most two of tilert.AgedFrames)
	// and that one miss does not send many stale lookups down the slow path.
	lookupsAhead = 3
	// guardsAhead is how many guards a comparison may run ahead of, which saves predicates.
	guardsAhead = 3
)

// A stretch is instructions without a call among them, as a dependence graph.
type stretch struct {
	graph  schedule.Graph
	instrs []instr
	// instrOf and valueOf give each node's instruction, nil for an input, and its result.
	instrOf []*instr
	valueOf []vreg
	// tables has the table of each load that may leave the lead tile.
	tables map[int32]*ir.Window
}

// order schedules the lead tile's code. What gains by it is spread, loops of one block are pipelined, and the
// rest goes by traces. Selects become predicates only in between, since those would tie their work to the lead.
func (c *compiler) order(lead *tileFunc) {
	c.recount(lead)
	c.spread(lead)
	if c.options.Predicates && c.fuseSelects(lead) {
		c.removeUnused(lead)
		c.recount(lead)
	}
	if c.pipelineLoops(lead) {
		c.recount(lead)
	}
	if c.options.Schedule && c.options.Traces && c.advanceLookups(lead) {
		c.recount(lead)
	}
	for _, b := range lead.blocks {
		if !b.scheduled && c.options.Schedule {
			c.orderTrace(b)
		}
	}
	for b, first := range c.afterLoop {
		b.instrs = append(first, b.instrs...)
	}
}

func (c *compiler) spread(lead *tileFunc) {
	blocks := make([]*block, 0, len(lead.blocks))
	for _, b := range lead.blocks {
		if preheader := c.spreadLoop(b); preheader != nil {
			blocks, b.scheduled, preheader.scheduled = append(blocks, preheader), true, true
		} else {
			c.spreadBlock(b)
		}
		blocks = append(blocks, b)
	}
	if lead.blocks = blocks; len(c.workers) > 0 {
		c.recount(lead)
	}
}

// pipelineLoops schedules the loops that are one block, and reports whether that has added blocks around them.
func (c *compiler) pipelineLoops(lead *tileFunc) bool {
	var blocks, cold []*block
	after := map[*block][]*block{}
	for _, b := range lead.blocks {
		if p := c.pipelineLoop(b); p != nil {
			blocks, cold, b.scheduled = append(blocks, p.before...), append(cold, p.cold...), true
			after[loopLatch(b)] = p.after
		}
		blocks = append(append(blocks, b), after[b]...)
	}
	lead.blocks = append(blocks, cold...)
	return len(after) > 0
}

func (c *compiler) fileOf(v vreg) schedule.File {
	return [...]schedule.File{schedule.Words, schedule.Vectors, schedule.Predicates}[c.regs.info[v].Class]
}

// recount brings the scheduler's tables up to date with the code.
func (c *compiler) recount(f *tileFunc) {
	c.uses = c.countUses(f)
	c.nodeOf = slices.Repeat([]int32{schedule.NoNode}, len(c.regs.info))
	c.findReplacements(f)
}

func isBarrier(in *instr) bool { return in.form > guard }

// stretches yields the instructions before each barrier, and that barrier.
func stretches(instrs []instr, barrier func(*instr) bool) iter.Seq2[[]instr, *instr] {
	return func(yield func([]instr, *instr) bool) {
		start := 0
		for i := range instrs {
			if !barrier(&instrs[i]) {
				continue
			}
			if !yield(instrs[start:i], &instrs[i]) {
				return
			}
			start = i + 1
		}
	}
}

// spreadBlock spreads the stretches of a block that gain by it. If there are any, it schedules the others too.
func (c *compiler) spreadBlock(b *block) {
	if !c.mayPartition(b, b.instrs) || loopLatch(b) != nil {
		return
	}
	shares := map[*instr][]instr{}
	for instrs, barrier := range stretches(b.instrs, isBarrier) {
		if c.mayPartition(b, instrs) {
			shares[barrier] = c.spreadStretch(c.newStretch(instrs, nil))
			b.scheduled = b.scheduled || shares[barrier] != nil
		}
	}
	if !b.scheduled {
		return
	}
	var out []instr
	for instrs, barrier := range stretches(b.instrs, isBarrier) {
		if share := shares[barrier]; share != nil {
			out = append(out, share...)
		} else {
			out = c.orderAlone(out, instrs)
		}
		out = append(out, *barrier)
	}
	b.instrs = out
}

// orderAlone schedules a stretch on one tile.
func (c *compiler) orderAlone(out, instrs []instr) []instr {
	if len(instrs) < 3 || !c.options.Schedule {
		return append(out, instrs...)
	}
	s, table := c.timetable(instrs)
	if len(s.instrs) == len(instrs) {
		return s.appendSteps(out, table.Tiles[0], s.valueOf)
	}
	return append(out, c.settleLoads(s.appendSteps(make([]instr, 0, len(s.instrs)), table.Tiles[0], s.valueOf))...)
}

// timetable finds the order of a stretch on one tile, with its loads split. It changes nothing.
func (c *compiler) timetable(instrs []instr) (*stretch, *schedule.Timetable) {
	s := c.newGraph(c.splitLoads(instrs), nil)
	if len(s.instrs) > len(instrs) {
		c.awaitChecks(s)
	}
	c.overwriteLast(s)
	c.forget(s)
	hasExits := s.weighExits()
	best := s.graph.Schedule()
	if hasExits && s.idles(best) > 0 {
		s.graph.Daring = daring
		if other := s.graph.Schedule(); other.Expected < best.Expected {
			best = other
		}
	}
	return s, best
}

// idles is the cycles of a timetable in which the tile waits.
func (s *stretch) idles(table *schedule.Timetable) int32 {
	cycles := table.Cycles
	for i := range s.graph.Nodes {
		cycles -= s.graph.Nodes[i].Issue
	}
	return cycles
}

// newStretch builds the graph of some instructions on one tile. The values carried, which a loop hands to its
// next iteration, have nodes too, and that use does not count as one after the stretch.
func (c *compiler) newStretch(instrs []instr, carried []vreg) *stretch {
	s := c.newGraph(instrs, carried)
	c.forget(s)
	return s
}

// forget empties nodeOf.
func (c *compiler) forget(s *stretch) {
	for n, v := range s.valueOf {
		c.nodeOf[v] = schedule.NoNode
		if in := s.instrOf[n]; in != nil {
			c.nodeOf[in.complement] = schedule.NoNode
		}
	}
}

// newGraph is newStretch, but leaves the nodes of its values in nodeOf.
func (c *compiler) newGraph(instrs []instr, carried []vreg) *stretch {
	size := 2 * len(instrs)
	s := &stretch{instrs: instrs, instrOf: make([]*instr, 0, size), valueOf: make([]vreg, 0, size)}
	s.graph = schedule.Graph{Shape: schedule.Shape{Width: 1, Height: 1}, FIFODepth: c.Machine.FIFODepth, Nodes: make([]schedule.Node, 0, size)}
	// Values that live through the stretch are not in the graph, so it gets only part of each file.
	s.graph.Registers[schedule.Words] = len(c.registers.Classes[wordClass].Regs) * 7 / 8
	s.graph.Registers[schedule.Vectors] = len(c.registers.Classes[vectorClass].Regs) * 7 / 8
	s.graph.Registers[schedule.Predicates] = len(c.registers.Classes[predicateClass].Regs) * 7 / 8

	var inside []int32
	add := func(node schedule.Node, in *instr, value vreg) int32 {
		n := int32(len(s.graph.Nodes))
		if value != none {
			c.nodeOf[value] = n
			node.File = c.fileOf(value)
		}
		s.graph.Nodes, s.instrOf, s.valueOf = append(s.graph.Nodes, node), append(s.instrOf, in), append(s.valueOf, value)
		inside = append(inside, 0)
		return n
	}
	use := func(v vreg) int32 {
		if c.regs.info[v].Constant {
			return schedule.NoNode
		}
		if c.nodeOf[v] == schedule.NoNode {
			add(schedule.Node{Input: true}, nil, v)
		}
		inside[c.nodeOf[v]]++
		return c.nodeOf[v]
	}
	effects := effectOrder{aliases: c.loops}
	for i := range instrs {
		in := &instrs[i]
		node := c.timing(in)
		for v := range in.operands {
			if n := use(v); n != schedule.NoNode && !slices.Contains(node.Operands, n) {
				node.Operands = append(node.Operands, n)
			}
		}
		if in.form == checkLoad { // it shares these with its earlyLoad, and they were counted before the two were split
			inside[c.nodeOf[in.src[0]]]--
			inside[c.nodeOf[in.src[priorSource]]]--
		}
		node.After = effects.after(in, c.isPredicate(in.dst))
		n := add(node, in, in.dst)
		if effects.add(in, n); in.complement != none {
			c.nodeOf[in.complement] = n
		}
	}
	for _, v := range carried {
		use(v)
	}

	s.graph.Home = slices.Repeat([]schedule.TileSet{schedule.Lead}, len(inside))
	s.graph.Keep = make([]schedule.TileSet, len(inside))
	for n, v := range s.valueOf {
		uses := c.uses[v]
		if in := s.instrOf[n]; in != nil && in.complement != none {
			uses += c.uses[in.complement]
		}
		if v != none && uses > inside[n] {
			s.graph.Keep[n] = schedule.Lead
		}
	}
	return s
}

func (c *compiler) isPredicate(v vreg) bool { return c.regs.info[v].Class == predicateClass }

// timing is the node of an instruction, from the machine description.
func (c *compiler) timing(in *instr) schedule.Node {
	probe := in.Instr
	for _, v := range [...]vreg{in.dst, in.src[0]} {
		if c.regs.info[v].Class == vectorClass {
			probe.Dst = mesh.V0
		}
	}
	node := schedule.Node{
		Issue: int32(c.Machine.Occupancy(probe)), Latency: int32(c.Machine.Latency(probe)), Divider: c.Machine.Divider(probe),
	}
	switch {
	case in.form == plain:
		usesPort := !in.isGuarded() && in.Kind != mesh.Get && in.Kind != mesh.Put && in.Kind != mesh.Send && in.Kind != mesh.Receive
		node.ReadsPort, node.WritesPort = usesPort, usesPort
	case in.form == cachedLoad && in.cached.check == byRange:
		node.Issue = node.Latency + 1 // the check waits for the load
	case in.form == cachedLoad || in.form == cachedStore:
		node.Issue += in.cached.cycles(in.Kind) + c.markCycles(in)
	case in.form == checkLoad:
		node.Issue, node.Latency = in.cached.cycles(in.Kind)+c.markCycles(in), 0
	}
	node.Latency = max(node.Latency, node.Issue)
	return node
}

// effectOrder gives the edges that keep effects in order.
type effectOrder struct {
	// last holds the latest ordered node, if any, and reads those since.
	last, reads      []int32
	accesses, guards []int32
	loose            looseAccesses
	// writes holds the ordered nodes that may write memory.
	writes  []write
	aliases func() *alias.Analysis
}

// A write is a node that may change what its origin does, or without one anything.
type write struct {
	node   int32
	origin *ir.Value
}

// lastWriteOf gives the latest node that may write what a load reads. Its lookup cannot run further ahead than a
// few accesses, so there is no point in looking further.
func (e *effectOrder) lastWriteOf(load *instr) []int32 {
	for i, w := range slices.Backward(e.writes) {
		if w.origin == nil || len(e.writes)-i > groupReach || e.aliases().Clobbers(w.origin, load.origin) {
			return []int32{w.node}
		}
	}
	return nil
}

func nodeBefore(nodes []int32, distance int) []int32 {
	if len(nodes) < distance {
		return nil
	}
	return nodes[len(nodes)-distance:][:1]
}

func (e *effectOrder) after(in *instr, writesPredicate bool) []int32 {
	switch {
	case in.effect == ordered:
		return e.loose.before(slices.Concat(e.last, e.reads), in)
	case in.form == earlyLoad:
		return e.loose.before(e.lastWriteOf(in), in)
	case in.form == cachedLoad || in.form == checkLoad:
		// Accesses stay in order among themselves, or the bound on lookups would not hold.
		return e.loose.before(slices.Concat(e.last, nodeBefore(e.accesses, 1)), in)
	case isRaw(in):
		return e.loose.before(slices.Clone(e.last), in)
	case in.effect == reads:
		return e.last
	case in.effect == lookup:
		return nodeBefore(e.accesses, lookupsAhead)
	case writesPredicate:
		return nodeBefore(e.guards, guardsAhead)
	default:
		return nil
	}
}

func (e *effectOrder) add(in *instr, n int32) {
	switch {
	case e.loose.takes(in):
		e.loose = append(e.loose, rawAccessOf(in, n))
	case in.effect == ordered:
		if slices.ContainsFunc(e.loose, func(a rawAccess) bool { return a.writes }) {
			e.writes = append(e.writes, write{node: n}) // it stands for the raw stores before it
		} else if in.form != guard && in.form != branch && in.Kind != mesh.Compute {
			e.writes = append(e.writes, write{n, in.origin})
		}
		e.last, e.reads, e.loose = []int32{n}, e.reads[:0], e.loose[:0]
	case in.effect == reads:
		e.reads = append(e.reads, n)
	}
	switch in.form {
	case cachedLoad, cachedStore, checkLoad:
		e.accesses = append(e.accesses, n)
	case guard, branch:
		e.guards = append(e.guards, n)
	default:
	}
}

// appendSteps turns a tile's steps into instructions. names gives the register of each node's value.
func (s *stretch) appendSteps(out []instr, steps []schedule.Step, names []vreg) []instr {
	for _, step := range steps {
		in := instr{Instr: mesh.Instr{Kind: mesh.Move}, origin: s.instrs[0].origin}
		switch step.Kind {
		case schedule.Send:
			in.dst, in.src[0] = port, names[step.Node]
		case schedule.Receive:
			in.dst, in.src[0] = names[step.Node], port
		case schedule.Run:
			in = *s.instrOf[step.Node]
			if step.ToPort {
				in.dst = port
			}
			for i, v := range in.src {
				if step.FromPort != schedule.NoNode && v == names[step.FromPort] {
					in.src[i] = port
				}
			}
		}
		out = append(out, in)
	}
	return out
}
