package hyper

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/target/mesh"
)

// Costs are in cycles. Every product is rounded before it is added to, so that all CPUs decide alike.
const (
	// wellPredicted is the share of wrong predictions below which a branch is left alone.
	wellPredicted = 0.03

	// A host runs several instructions a cycle, and learns patterns that the profile does not see, so it is
	// charged less than the whole penalty. A select makes its users wait for the condition, as a branch does not.
	hostInstr, hostPenalty, hostSelect, hostFloatSelect = 0.35, 12, 0.8, 2

	// On the mesh, a place where paths meet keeps the scheduler from filling about meshBarrier stalls, and it
	// fills all but one part in meshExposed of a latency.
	meshBarrier, meshExposed = 1.5, 3
	// A cached access is this many instructions, and its check is one more under a predicate.
	meshCachedAccess, meshGuard = 6, 2
)

// A verdict compares code as it is with what it would become.
type verdict struct{ misses, branching, straight float32 }

func (v verdict) converts() bool { return v.misses >= wellPredicted && v.straight < v.branching }

// misses is how often a branch is predicted wrongly. The mesh has one bit in the instruction. A host also gets
// runs right, and alternation.
func (c *converter) misses(odds float32, flips uint64) float32 {
	static := min(odds, 1-odds)
	if c.Machine != nil {
		return static
	}
	return min(static, float32(min(flips, ir.AlwaysFlips-flips))/ir.AlwaysFlips)
}

func (c *converter) missesOf(b *ir.Block) float32 { return c.misses(b.Odds[0], b.Terminator().Imm) }

// instr is the cost of a simple instruction.
func (c *converter) instr() float32 {
	if c.Machine == nil {
		return hostInstr
	}
	return 1
}

// branch is the cost of a branch, without its comparison.
func (c *converter) branch(misses float32) float32 {
	if c.Machine == nil {
		return hostInstr + float32(hostPenalty*misses)
	}
	return 1 + float32(float32(c.Machine.BranchPenalty)*misses)
}

// wait is how long a branch waits for its condition, which a predicated instruction could wait for elsewhere.
func (c *converter) wait(b *ir.Block) float32 {
	if condition := b.Terminator().Args[0]; c.Machine != nil && condition.Kind == ir.Compute && condition.Block == b {
		return float32(c.Machine.UnitLatency(condition.Op.Info().Unit)-1) / 2
	}
	return 0
}

// cost is what some values take, and what more they take under a predicate.
func (c *converter) cost(values []*ir.Value) (cycles, guarded float32) {
	for _, v := range values {
		switch {
		case v.Kind == ir.Const || v.Kind == ir.When:
		case c.Machine == nil && v.Kind == ir.Select:
			cycles += c.merge(v.Type, false)
		case c.Machine == nil && v.Op.Info().Unit != op.ALU:
			cycles += 2 * hostInstr
		case c.Machine == nil:
			cycles += hostInstr
		case v.Kind == ir.Load || v.Kind == ir.Store:
			cycles, guarded = cycles+meshCachedAccess, guarded+1
		case v.Kind == ir.Guard:
			cycles, guarded = cycles+meshGuard, guarded+1
		case v.Kind == ir.Select && (slices.Contains(values, v.Args[0]) || slices.Contains(values, v.Args[1])):
		default:
			cycles += meshCycles(c.Machine, v)
		}
	}
	return cycles, guarded
}

func meshCycles(m *mesh.Machine, v *ir.Value) float32 {
	cycles := float32(1)
	if v.Type == op.V128 {
		cycles = float32(m.VectorOccupancy)
	}
	if v.Kind == ir.Compute && isFree(v) {
		cycles += float32(m.UnitLatency(v.Op.Info().Unit)-1) / (2 * meshExposed)
	}
	return cycles
}

// merge is the cost of a select. On the mesh it is free if it can be a predicate on the last step of a side.
func (c *converter) merge(t op.Type, endsSide bool) float32 {
	switch {
	case c.Machine != nil && endsSide:
		return 0
	case c.Machine != nil:
		return 1
	case t == op.I32 || t == op.I64 || t == op.Ref:
		return hostSelect
	default:
		return hostFloatSelect
	}
}

// merges is the cost of the selects that unite two ways into a block, and that of the moves which they replace.
func (c *converter) merges(to *ir.Block, ways [2]int, moved []*ir.Value) (selects, moves float32) {
	for _, phi := range to.Phis {
		yes, no := arguments(phi, ways)
		if yes == no {
			continue
		}
		endsSide := slices.ContainsFunc(moved, func(v *ir.Value) bool { return (v == yes || v == no) && isFree(v) })
		if selects += c.merge(phi.Type, endsSide); !endsSide {
			moves += c.instr() / 2
		}
	}
	return selects, moves
}

func (c *converter) weigh(h *hammock) verdict {
	v := verdict{misses: c.missesOf(h.head)}
	v.straight, v.branching = c.merges(h.join, h.ways(), slices.Concat(h.sides[0].values, h.sides[1].values))
	v.branching += c.branch(v.misses) + c.wait(h.head)
	for i, s := range h.sides {
		cycles, guarded := c.cost(s.values)
		v.branching += float32(h.head.Odds[i] * cycles)
		v.straight += cycles + guarded
	}
	if len(h.sides[0].values) > 0 && len(h.sides[1].values) > 0 {
		v.branching += float32(c.instr() * min(h.head.Odds[0], h.head.Odds[1])) // the jump over the other side
	}
	if c.Machine != nil {
		v.branching += meshBarrier
	}
	return v
}

func (c *converter) weighChain(ch *chain) verdict {
	reached, first, second := ch.first.Odds[1-ch.toCommon[0]], c.missesOf(ch.first), c.missesOf(ch.second)
	cycles, _ := c.cost(body(ch.second))
	selects, moves := c.merges(ch.common, ch.ways(), nil)
	v := verdict{
		misses:    first + float32(reached*second),
		branching: c.branch(first) + c.wait(ch.first) + moves + float32(reached*(cycles+c.branch(second))),
		straight:  cycles + selects + c.branch(c.misses(ch.odds(), chainFlips(ch))),
	}
	// The mesh guards the second comparison with the first. The host has to put both in registers.
	if c.Machine == nil {
		v.straight += 3 * hostInstr
	} else if selects > 0 {
		v.straight++
	}
	return v
}
