package codegen

import (
	"fmt"
	"slices"

	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/partition"
	"github.com/rawvm/rawvm/jit/schedule"
	"github.com/rawvm/rawvm/target/mesh"
)

const (
	// A stretch is considered for spreading if it has this many instructions, and runs this often for each
	// entry to the region.
	minSpreadSize = 48
	minSpreadFreq = 0.25
	maxTrips      = 1000
)

func (c *compiler) mayPartition(b *block, instrs []instr) bool {
	return c.options.Partition && !b.forked && c.Machine.Width*c.Machine.Height > 1 && len(instrs) >= minSpreadSize && b.freq >= minSpreadFreq
}

// loopLatch gives the empty block through which b branches to itself, if b is a loop without calls.
func loopLatch(b *block) *block {
	if b.terminator().form != branch || slices.IndexFunc(b.instrs, func(in instr) bool { return isBarrier(&in) }) < len(b.instrs)-1 {
		return nil
	}
	for _, succ := range b.succs {
		if len(succ.instrs) == 1 && succ.terminator().form == jump && succ.succs[0] == b {
			return succ
		}
	}
	return nil
}

// plan asks the partitioner for a plan, and logs its answer.
func (c *compiler) plan(s *stretch, loop *partition.Loop) *partition.Plan {
	// Memory but for tables, traps and guards belong to the lead tile, and only words cross the network.
	pinned := make([]bool, len(s.valueOf))
	for n, in := range s.instrOf {
		pinned[n] = c.regs.info[s.valueOf[n]].Class != wordClass
		if in == nil {
			continue
		}
		pinned[n] = pinned[n] || (in.effect != pure || in.Kind == mesh.Load) && s.tables[int32(n)] == nil
		for v := range in.operands {
			pinned[n] = pinned[n] || c.regs.info[v].Class != wordClass
		}
	}
	what := fmt.Sprintf("the block of %d instructions at %s", len(s.instrs), s.instrs[0].origin.Pos)
	plan, whyNot := partition.Spread(&partition.Block{Graph: &s.graph, Pinned: pinned, Loop: loop}, &c.Machine)
	if plan == nil {
		c.log(what + " stays on one tile: " + whyNot)
		return nil
	}
	c.log(fmt.Sprintf("%s is spread over %dx%d tiles: about %.0f cycles instead of %.0f",
		what, plan.Shape.Width, plan.Shape.Height, plan.Cycles, plan.Alone))
	return plan
}

// start gives each tile's first instructions: it starts its switch on a program, and the lead wakes the
// workers, the farthest first.
func (c *compiler) start(s *stretch, shape schedule.Shape, program func(tile int, at int32) []mesh.SwitchInstr) (first [][]instr, workers []*tileFunc) {
	first, workers = make([][]instr, shape.Tiles()), make([]*tileFunc, shape.Tiles())
	origin := s.instrs[0].origin
	for t := shape.Tiles() - 1; t >= 0; t-- {
		if t > 0 {
			workers[t] = &tileFunc{tile: t/shape.Width*c.Machine.Width + t%shape.Width, entry: c.newLabel()}
			first[0] = append(first[0], instr{form: wake, worker: workers[t], origin: origin})
		}
		at := c.SwitchBase + int32(len(c.region.Switch))
		c.region.Switch = append(c.region.Switch, append(program(t, at), mesh.SwitchInstr{Control: mesh.Stop})...)
		first[t] = append(first[t], instr{Instr: mesh.Instr{Kind: mesh.Route, Imm: at}, origin: origin})
	}
	c.workers = append(c.workers, workers[1:]...)
	return first, workers
}

// spreadStretch gives the lead tile's share of a stretch, or nil if it stays on one tile.
func (c *compiler) spreadStretch(s *stretch) []instr {
	plan := c.plan(s, nil)
	if plan == nil {
		return nil
	}
	first, workers := c.start(s, plan.Shape, func(t int, _ int32) []mesh.SwitchInstr { return plan.Body.Switches[t] })
	for t := 1; t < len(workers); t++ {
		instrs := s.appendSteps(first[t], plan.Body.Tiles[t], s.valueOf)
		workers[t].blocks = []*block{{instrs: append(instrs, instr{form: rest}), freq: 1}}
	}
	return s.appendSteps(first[0], plan.Body.Tiles[0], s.valueOf)
}

// A spreadLoop is a single-block loop that every tile of its plan runs. After each iteration the lead tile
// broadcasts whether there is another, and tiles and switches branch on that word.
type spreadLoop struct {
	*stretch
	plan         *partition.Plan
	body, latch  *block
	params, next []vreg
	carried      []partition.Carry
	// initial names each node's value before the loop.
	initial []vreg
	stay    float32
}

// spreadLoop spreads b if it is a loop that gains by it, and gives the new block that leads into it.
func (c *compiler) spreadLoop(b *block) *block {
	if !c.mayPartition(b, b.instrs) {
		return nil
	}
	latch := loopLatch(b)
	if latch == nil {
		return nil
	}
	l := &spreadLoop{body: b, latch: latch, params: b.params, next: latch.args, stay: b.odds[slices.Index(b.succs, latch)]}
	for _, v := range l.params {
		c.uses[v]++ // its mention among the carried values below
	}
	l.stretch = c.newStretch(b.instrs[:len(b.instrs)-1], slices.Concat(l.params, l.next))
	for _, v := range l.params {
		c.uses[v]--
	}
	node := make(map[vreg]int32, len(l.valueOf))
	for n, v := range l.valueOf {
		node[v] = int32(n)
	}
	l.initial = slices.Clone(l.valueOf)
	for i, v := range l.params {
		next, ok := node[l.next[i]]
		if !ok {
			next = schedule.NoNode
		}
		l.carried = append(l.carried, partition.Carry{Input: node[v], Next: next})
	}
	loop := &partition.Loop{Carried: l.carried, Condition: node[b.terminator().src[0]], Trips: min(1/float64(1-l.stay), maxTrips)}
	loop.Setup = l.findTables(&c.Machine)
	if l.plan = c.plan(l.stretch, loop); l.plan == nil {
		return nil
	}
	for i, v := range l.params {
		l.initial[l.carried[i].Input] = c.regs.add(c.regs.info[v])
	}
	first, workers := c.start(l.stretch, l.plan.Shape, l.switchProgram)
	for t := 1; t < len(workers); t++ {
		workers[t].blocks = l.workerBlocks(t, c.copyTables(l, t, first[t]), c.regs.predicate())
	}
	return c.rewriteLead(l, first[0])
}

func (l *spreadLoop) switchProgram(t int, at int32) []mesh.SwitchInstr {
	verdict := l.plan.Shape.Broadcast(t)
	verdict.Control, verdict.Likely, verdict.Target = mesh.GotoIf, true, at+int32(len(l.plan.Enter.Switches[t]))
	return slices.Concat(l.plan.Enter.Switches[t], l.plan.Body.Switches[t], []mesh.SwitchInstr{verdict}, l.plan.Leave.Switches[t])
}

// fill gives the three blocks of tile t's loop their instructions and the carried values that it holds.
func (l *spreadLoop) fill(t int, first []instr, preheader, body, latch *block) {
	preheader.instrs = append(l.appendSteps(first, l.plan.Enter.Tiles[t], l.initial), instr{form: jump, origin: l.instrs[0].origin})
	body.instrs = l.appendSteps(nil, l.plan.Body.Tiles[t], l.valueOf)
	body.params, latch.args = nil, nil
	for i, carry := range l.carried {
		if l.plan.Home[carry.Input].Has(t) {
			preheader.args = append(preheader.args, l.initial[carry.Input])
			body.params = append(body.params, l.params[i])
			latch.args = append(latch.args, l.next[i])
		}
	}
	preheader.link(body, 1)
}

func (l *spreadLoop) workerBlocks(t int, first []instr, goesOn vreg) []*block {
	trips := 1 / max(1-l.stay, 1.0/maxTrips)
	preheader, body, latch, exit := &block{freq: 1}, &block{freq: trips}, &block{freq: trips}, &block{freq: 1}
	l.fill(t, first, preheader, body, latch)
	body.instrs = append(body.instrs,
		instr{Instr: withImm(op.I32Ne, 0), dst: goesOn, src: sources{port}}, instr{form: branch, src: sources{goesOn}})
	latch.instrs = []instr{{form: jump}}
	exit.instrs = append(l.appendSteps(nil, l.plan.Leave.Tiles[t], l.valueOf), instr{form: rest})
	body.link(latch, l.stay)
	body.link(exit, 1-l.stay)
	latch.link(body, 1)
	return []*block{preheader, body, latch, exit}
}

func (c *compiler) rewriteLead(l *spreadLoop, first []instr) *block {
	b, end := l.body, *l.body.terminator()
	preheader := &block{freq: b.freq * (1 - l.stay)}
	for _, carry := range l.carried {
		preheader.params = append(preheader.params, l.initial[carry.Input])
	}
	b.enterThrough(preheader, l.latch)
	l.fill(0, first, preheader, b, l.latch)
	b.instrs = append(b.instrs, end)

	verdict := func(word int32) []instr {
		return []instr{{Instr: mesh.Instr{Kind: mesh.Const, Imm: word}, dst: port, origin: end.origin}}
	}
	for _, succ := range b.succs {
		if succ == l.latch {
			c.afterLoop[succ] = verdict(1)
		} else {
			c.afterLoop[succ] = l.appendSteps(verdict(0), l.plan.Leave.Tiles[0], l.valueOf)
		}
	}
	return preheader
}
