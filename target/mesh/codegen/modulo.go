package codegen

import (
	"fmt"
	"slices"

	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/schedule"
	"github.com/rawvm/rawvm/target/mesh"
)

const (
	// A loop is pipelined if it has at most so many instructions, and is expected to make so many trips.
	maxPipelinedSize, minPipelinedTrips = 320, 3
	// minPipelinedFreq is how often it must run for each entry to the region.
	minPipelinedFreq = 1
)

// A modulo is a single-block loop on its way to being pipelined.
type modulo struct {
	*compiler
	body, latch, exit *block
	// instrs leaves out the branch, and definer gives the index of the one that defines a value.
	instrs  []instr
	definer map[vreg]int32
	// next gives each parameter's value in the next trip.
	next map[vreg]vreg
	// steps has the parameters that gain a constant on each trip.
	steps map[vreg]int32
	*schedule.Pipeline
}

// pipelineLoop schedules b if it is a loop, and overlaps its trips if that is faster. It gives what takes the place
// of b, or nil.
func (c *compiler) pipelineLoop(b *block) *pipelined {
	latch := loopLatch(b)
	if !c.options.Modulo || !c.options.Schedule || latch == nil || b.scheduled || len(b.instrs) > maxPipelinedSize || b.freq < minPipelinedFreq {
		return nil
	}
	side := slices.Index(b.succs, latch)
	trips := min(1/float64(1-b.odds[side]), maxTrips)
	if trips < minPipelinedTrips {
		return nil
	}
	m := &modulo{
		compiler: c, body: b, latch: latch, exit: b.succs[1-side], instrs: b.instrs[:len(b.instrs)-1],
		definer: map[vreg]int32{}, next: map[vreg]vreg{}, steps: map[vreg]int32{},
	}
	for i := range m.instrs {
		for _, dst := range m.instrs[i].written() {
			if *dst >= firstVReg {
				m.definer[*dst] = int32(i)
			}
		}
	}
	for i, param := range b.params {
		m.next[param] = latch.args[i]
		if n, defined := m.definer[latch.args[i]]; defined {
			if in := &m.instrs[n]; in.form == plain && in.Kind == mesh.Compute && in.Op == op.I32Add && in.UseImm && in.src == (sources{param}) {
				m.steps[param] = in.Imm
			}
		}
	}
	best, plain := m.graph(trips).Pipeline()
	if c.hoistsBetter(m.instrs, best.Cycles) {
		return nil
	}
	if m.Pipeline = best; best != plain {
		c.log(fmt.Sprintf("the loop of %d instructions at %s is pipelined in %d stages: %d cycles a trip instead of %d, and at best %d",
			len(b.instrs), b.terminator().origin.Pos, best.Stages, best.Cycles, plain.Cycles, best.Bound))
	}
	return m.expand()
}

// floats reports whether a raw access can use whichever value its pointer has when it runs, with its offset
// corrected. A pointer is zero-extended, so one that falls must stay above the address.
func (m *modulo) floats(in *instr) bool {
	step, steps := m.steps[in.src[0]]
	return steps && isRaw(in) && in.src[1] != in.src[0] && (step > 0 || int64(in.Imm)-schedule.MaxStages*int64(step) <= 0) && max(step, -step) < 1<<24
}

func (m *modulo) graph(trips float64) *schedule.Loop {
	l := &schedule.Loop{Test: m.definer[m.body.terminator().src[0]], Trips: trips}
	l.Registers[schedule.Words] = len(m.registers.Classes[wordClass].Regs) - 1
	l.Registers[schedule.Vectors] = len(m.registers.Classes[vectorClass].Regs)
	l.Registers[schedule.Predicates] = len(m.registers.Classes[predicateClass].Regs)
	invariants := map[vreg]bool{}
	effects := m.effectEdges()
	for i := range m.instrs {
		in, to := &m.instrs[i], int32(i)
		node := m.timing(in)
		if in.dst != none {
			node.File = m.fileOf(in.dst)
		}
		l.Nodes, l.Harmless = append(l.Nodes, node), append(l.Harmless, in.form == plain && (in.effect == pure || in.effect == lookup))
		l.Edges = append(l.Edges, effects[i]...)
		for v := range in.operands {
			if v == in.src[0] && m.floats(in) {
				continue
			}
			distance := int32(0)
			for ; m.next[v] != none && int(distance) <= len(m.next); distance++ {
				v = m.next[v]
			}
			switch from, defined := m.definer[v]; {
			case defined && m.isPredicate(v) && distance == 0:
				l.Edges = append(l.Edges, schedule.Edge{From: from, To: to, Kind: schedule.Shares})
			case defined:
				l.Edges = append(l.Edges, schedule.Edge{From: from, To: to, Distance: distance, Kind: schedule.Reads})
			case !invariants[v] && slices.Contains(in.src[:], v):
				invariants[v] = true
				l.Registers[m.fileOf(v)]--
			}
		}
	}
	return l
}

// effectEdges gives, for each instruction, the edges that order its effects. They are those of the last of several
// trips in a row. Trips that are further apart than that never overlap.
func (m *modulo) effectEdges() [][]schedule.Edge {
	const last = schedule.MaxStages - 1
	var effects effectOrder
	n := int32(len(m.instrs))
	edges := make([][]schedule.Edge, n)
	for trip := range int32(last + 1) {
		for i, in := range m.instrs {
			if isRaw(&in) {
				pointer := in.src[0]
				_, defined := m.definer[pointer]
				if step, steps := m.steps[pointer]; steps {
					in.Imm += trip * step
				} else if defined || m.next[pointer] != none {
					in.src[0] += vreg(int(trip) * len(m.regs.info))
				}
			}
			if trip == last {
				for _, from := range effects.after(&in, m.isPredicate(in.dst)) {
					edges[i] = append(edges[i], schedule.Edge{From: from % n, To: int32(i), Distance: last - from/n})
				}
			}
			effects.add(&in, trip*n+int32(i))
		}
	}
	return edges
}
