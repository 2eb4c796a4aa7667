package codegen

import (
	"slices"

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
}

// order schedules every block of the lead tile, spreading those that gain by it.
func (c *compiler) order(lead *tileFunc) {
	c.orderLoops(lead)
	c.prepareOrder(lead)
	for _, b := range lead.blocks {
		if !b.scheduled {
			c.orderBlock(b)
		}
	}
	for b, first := range c.afterLoop {
		b.instrs = append(first, b.instrs...)
	}
}

func (c *compiler) prepareOrder(lead *tileFunc) {
	c.uses = c.regs.countUses(lead)
	c.nodeOf = slices.Repeat([]int32{schedule.NoNode}, len(c.regs.info))
}

// orderLoops spreads or pipelines the loops that are one block, which adds blocks around them.
func (c *compiler) orderLoops(lead *tileFunc) {
	if !slices.ContainsFunc(lead.blocks, func(b *block) bool { return loopLatch(b) != nil }) {
		return
	}
	c.prepareOrder(lead)
	var blocks, cold []*block
	after := map[*block][]*block{}
	for _, b := range lead.blocks {
		if preheader := c.spreadLoop(b); preheader != nil {
			blocks, b.scheduled, preheader.scheduled = append(blocks, preheader), true, true
		} else if p := c.pipelineLoop(b); p != nil {
			blocks, cold, b.scheduled = append(blocks, p.before...), append(cold, p.cold...), true
			after[loopLatch(b)] = p.after
		}
		blocks = append(append(blocks, b), after[b]...)
	}
	lead.blocks = append(blocks, cold...)
}

func (c *compiler) fileOf(v vreg) schedule.File {
	return [...]schedule.File{schedule.Words, schedule.Vectors, schedule.NoFile}[c.regs.info[v].Class]
}

func isBarrier(in *instr) bool { return in.form > guard }

func (c *compiler) orderBlock(b *block) {
	out := make([]instr, 0, len(b.instrs))
	start := 0
	for i := range b.instrs {
		if !isBarrier(&b.instrs[i]) {
			continue
		}
		out = append(c.orderStretch(out, b, b.instrs[start:i]), b.instrs[i])
		start = i + 1
	}
	b.instrs = out
}

func (c *compiler) orderStretch(out []instr, b *block, instrs []instr) []instr {
	mayPartition := c.mayPartition(b, instrs) && loopLatch(b) == nil
	if len(instrs) < 3 || !c.options.Schedule && !mayPartition {
		return append(out, instrs...)
	}
	s := c.newStretch(instrs, nil)
	if mayPartition {
		if spread := c.spreadStretch(s); spread != nil {
			return append(out, spread...)
		}
	}
	if !c.options.Schedule {
		return append(out, instrs...)
	}
	return s.appendSteps(out, s.graph.Schedule().Tiles[0], s.valueOf)
}

// newStretch builds the graph of some instructions on one tile. The values carried, which a loop hands to its
// next iteration, have nodes too, and that use does not count as one after the stretch.
func (c *compiler) newStretch(instrs []instr, carried []vreg) *stretch {
	size := 2 * len(instrs)
	s := &stretch{instrs: instrs, instrOf: make([]*instr, 0, size), valueOf: make([]vreg, 0, size)}
	s.graph = schedule.Graph{Shape: schedule.Shape{Width: 1, Height: 1}, FIFODepth: c.Machine.FIFODepth, Nodes: make([]schedule.Node, 0, size)}
	// Values that live through the stretch are not in the graph, so it gets only part of each file.
	s.graph.Registers[schedule.Words] = len(c.registers.Classes[wordClass].Regs) * 7 / 8
	s.graph.Registers[schedule.Vectors] = len(c.registers.Classes[vectorClass].Regs) * 7 / 8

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
	var effects effectOrder
	for i := range instrs {
		in := &instrs[i]
		node := c.timing(in)
		for v := range in.operands {
			if n := use(v); n != schedule.NoNode && !slices.Contains(node.Operands, n) {
				node.Operands = append(node.Operands, n)
			}
		}
		node.After = effects.after(in, c.isPredicate(in.dst))
		effects.add(in, add(node, in, in.dst))
	}
	for _, v := range carried {
		use(v)
	}

	s.graph.Home = slices.Repeat([]schedule.TileSet{schedule.Lead}, len(inside))
	s.graph.Keep = make([]schedule.TileSet, len(inside))
	for n, v := range s.valueOf {
		if v != none && c.uses[v] > inside[n] {
			s.graph.Keep[n] = schedule.Lead
		}
		c.nodeOf[v] = schedule.NoNode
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
		usesPort := in.Kind != mesh.Get && in.Kind != mesh.Put && in.Kind != mesh.Receive
		node.ReadsPort, node.WritesPort = usesPort, usesPort
	case in.form == cachedLoad || in.form == cachedStore:
		node.Issue += in.cached.cycles(in.Kind)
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
	case in.form == cachedLoad:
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
		e.last, e.reads, e.loose = []int32{n}, e.reads[:0], e.loose[:0]
	case in.effect == reads:
		e.reads = append(e.reads, n)
	}
	switch in.form {
	case cachedLoad, cachedStore:
		e.accesses = append(e.accesses, n)
	case guard:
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
