package codegen

import (
	"slices"

	"github.com/rawvm/rawvm/regalloc"
)

// crowdedShare is the part of a register file that a block's own values must fill for its sides to share
// registers. Otherwise their work is better left unguarded, so that it does not wait for the predicate.
const crowdedShare = 2

// A demand is the readers of a value that a backward scan has met, and the guard that they all have, or none.
type demand struct {
	reads int32
	guard vreg
}

// markSides tells the allocator which values of scheduled hyperblocks matter only under a predicate or only
// under its complement, so that two of them can have one register.
func (c *compiler) markSides(tile *tileFunc) {
	var uses []int32
	pairs := 0
	for _, b := range tile.blocks {
		if !slices.ContainsFunc(b.instrs, func(in instr) bool { return in.complement != none }) || !c.isCrowded(b) {
			continue
		}
		if uses == nil {
			uses = c.countUses(tile)
		}
		sides := map[vreg]regalloc.Side{}
		for i := range b.instrs {
			if in := &b.instrs[i]; in.complement != none {
				sides[in.dst], sides[in.complement] = regalloc.SideOf(pairs), regalloc.SideOf(pairs).Opposite()
				pairs++
			}
		}
		c.confine(b, sides, uses)
	}
}

func (c *compiler) isCrowded(b *block) bool {
	live := [...]map[vreg]bool{wordClass: {}, vectorClass: {}, predicateClass: {}}
	for i := len(b.instrs) - 1; i >= 0; i-- {
		delete(live[c.regs.info[b.instrs[i].dst].Class], b.instrs[i].dst)
		for v := range b.instrs[i].operands {
			class := c.regs.info[v].Class
			if live[class][v] = true; class != predicateClass && len(live[class])*crowdedShare > len(c.registers.Classes[class].Regs) {
				return true
			}
		}
	}
	return false
}

// confine goes backwards through a block, and puts each instruction that only one side needs under its predicate.
// sides has the predicates that are known at that point.
func (c *compiler) confine(b *block, sides map[vreg]regalloc.Side, uses []int32) {
	demands := map[vreg]demand{}
	for i := len(b.instrs) - 1; i >= 0; i-- {
		in := &b.instrs[i]
		delete(sides, in.dst)
		delete(sides, in.complement)
		d, info := demands[in.dst], &c.regs.info[in.dst]
		canGuard := in.form == plain && !in.isGuarded() && !in.reads(port) && (in.effect == pure || in.effect == lookup)
		if side := sides[d.guard]; side != regalloc.Always && d.reads == uses[in.dst] && info.Class != predicateClass && !info.Ref &&
			in.src[priorSource] == none && (canGuard || in.src[guardSource] == d.guard) {
			info.Side, in.src[guardSource] = side, d.guard
		}
		for _, v := range in.src[:guardSource] {
			d, met := demands[v]
			if !met {
				d.guard = in.src[guardSource]
			} else if d.guard != in.src[guardSource] {
				d.guard = none
			}
			d.reads++
			demands[v] = d
		}
	}
}
