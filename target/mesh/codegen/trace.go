package codegen

import (
	"fmt"
	"slices"

	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/schedule"
	"github.com/rawvm/rawvm/target/mesh"
)

// A trace is blocks each of which is the only way into the next, and it is scheduled as one graph. Its branches
// are ordered like stores. Whatever has no effect may rise above them, since in SSA form that destroys nothing,
// and may sink below one if only the trace needs it.

const (
	// minTraceOdds is the least chance of reaching a block for its work to be started early.
	minTraceOdds = 0.15
	// A trace that stalls is scheduled again with this much daring, and the order that is expected to be faster wins.
	daring = schedule.Certain
)

// isEmpty reports whether a block only jumps.
func (b *block) isEmpty() bool { return len(b.instrs) == 1 && b.terminator().form == jump }

// successorInTrace is the side of b's branch whose work may join b's, or -1.
func (c *compiler) successorInTrace(b *block) int {
	best := -1
	if !c.options.Traces || b.terminator().form != branch {
		return best
	}
	for i, s := range b.succs {
		if len(s.preds) == 1 && !s.scheduled && len(s.instrs) > 1 && b.odds[i] >= minTraceOdds && (best < 0 || b.odds[i] > b.odds[best]) {
			best = i
		}
	}
	return best
}

// orderTrace schedules the trace that starts at a block.
func (c *compiler) orderTrace(first *block) {
	var blocks []*block
	var instrs []instr
	for b := first; ; {
		b.scheduled, blocks = true, append(blocks, b)
		c.stepLate(b)
		instrs = append(instrs, b.instrs...)
		side := c.successorInTrace(b)
		if side < 0 {
			break
		}
		end := &instrs[len(instrs)-1]
		end.effect, end.stays = ordered, b.odds[side]
		b = b.succs[side]
	}
	out := make([]instr, 0, len(instrs))
	for stretch, barrier := range stretches(instrs, func(in *instr) bool { return isBarrier(in) && !in.isSideExit() }) {
		out = append(c.orderAlone(out, stretch), *barrier)
	}
	c.explainTrace(blocks, out)
	for _, b := range blocks {
		end := slices.IndexFunc(out, func(in instr) bool { return in.form >= jump }) + 1
		b.instrs, out = out[:end:end], out[end:]
	}
}

// minLoggedFreq is how often a trace must run for each entry, to be worth a line in the log.
const minLoggedFreq = 2

func (c *compiler) explainTrace(blocks []*block, instrs []instr) {
	first := blocks[0]
	if c.options.Log == nil || first.freq < minLoggedFreq {
		return
	}
	at, loads, uses := first.terminator().origin.Pos, 0, 0
	for i := range instrs {
		if instrs[i].form == checkLoad {
			loads, uses = loads+1, uses+len(instrs[i].redo)
		}
	}
	if len(blocks) > 1 {
		c.log(fmt.Sprintf("the %d blocks from %s on are scheduled as a trace of %d instructions", len(blocks), at, len(instrs)))
	}
	if loads > 0 {
		c.log(fmt.Sprintf("the code at %s starts early %d of its loads and %d of their uses, and checks them in place", at, loads, uses))
	}
}

func (in *instr) isSideExit() bool { return in.stays > 0 }

// weighExits tells the scheduler how likely each node is to be needed, and keeps above each side exit the values
// that others may need there. A divider is busy for too long to be started in vain.
func (s *stretch) weighExits() (found bool) {
	nodes := s.graph.Nodes
	reach, lastExit := float32(1), int32(schedule.NoNode)
	var kept []int32
	for n, in := range s.instrOf {
		if in == nil {
			continue
		}
		node := &nodes[n]
		node.Doubt = int32(schedule.Certain * (1 - reach))
		if node.Divider != mesh.NoDivider && lastExit != schedule.NoNode {
			node.After = append(slices.Clip(node.After), lastExit)
		}
		if s.graph.Keep[n] != 0 {
			kept = append(kept, int32(n))
		}
		if in.isSideExit() {
			node.IsExit, node.After = true, slices.Concat(node.After, kept)
			reach, lastExit, kept = reach*in.stays, int32(n), kept[:0]
		}
	}
	if lastExit == schedule.NoNode {
		return false
	}
	wanted := slices.Repeat([]int32{schedule.Certain}, len(nodes))
	for n, in := range slices.Backward(s.instrOf) {
		if in != nil && (in.effect == pure || in.effect == lookup) && s.graph.Keep[n] == 0 {
			nodes[n].Doubt = wanted[n]
		}
		for _, earlier := range [...][]int32{nodes[n].Operands, nodes[n].After} {
			for _, v := range earlier {
				wanted[v] = min(wanted[v], nodes[n].Doubt)
			}
		}
	}
	return true
}

// findReplacements notes, for each value that becomes a parameter, the value that it takes the place of.
func (c *compiler) findReplacements(f *tileFunc) {
	c.replaces = make([]vreg, len(c.regs.info))
	for _, b := range f.blocks {
		for i, v := range b.args {
			if s := b.succs[0]; 2*b.freq >= s.freq || c.replaces[v] == none {
				c.replaces[v] = s.params[i]
			}
		}
	}
}

// maxLateStep bounds how far stepLate looks.
const maxLateStep = 64

// stepLate moves the step of a loop's variable after the last use of the old value, so that one register holds both.
func (c *compiler) stepLate(b *block) {
	for i := len(b.instrs) - 2; i >= 0; i-- {
		step := b.instrs[i]
		old := c.replaces[step.dst]
		if step.form != plain || step.Op != op.I32Add || old == none || step.src[0] != old || step.isGuarded() {
			continue
		}
		to := i
		for j := i + 1; j < min(i+maxLateStep, len(b.instrs)) && !isBarrier(&b.instrs[j]) && !b.instrs[j].reads(step.dst); j++ {
			if b.instrs[j].reads(old) {
				to = j
			}
		}
		copy(b.instrs[i:to], b.instrs[i+1:])
		b.instrs[to] = step
	}
}

// overwriteLast orders an instruction that would like the register of an older value after that one's other readers.
func (c *compiler) overwriteLast(s *stretch) {
	var readers map[int32][]int32
	overwritten := func(in *instr) int32 {
		switch {
		case in == nil || in.form != plain:
			return schedule.NoNode
		case in.src[priorSource] != none:
			return c.nodeOf[in.src[priorSource]]
		default:
			return c.nodeOf[c.replaces[in.dst]]
		}
	}
	for _, in := range s.instrOf {
		if old := overwritten(in); old != schedule.NoNode {
			if readers == nil {
				readers = map[int32][]int32{}
			}
			readers[old] = nil
		}
	}
	if readers == nil {
		return
	}
	for n, in := range s.instrOf {
		node := &s.graph.Nodes[n]
		if old := overwritten(in); old != schedule.NoNode {
			node.After, readers[old] = slices.Concat(node.After, readers[old]), nil
		}
		for _, v := range node.Operands {
			if list, ok := readers[v]; ok {
				readers[v] = append(list, int32(n))
			}
		}
	}
}
