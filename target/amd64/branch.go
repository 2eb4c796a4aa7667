package amd64

// The jumps that end a block are left to the emitter, which knows what comes next.

import (
	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/target/amd64/asm"
)

// maxCompared is the most runs of equal cases for which a switch compares, instead of using a table.
const maxCompared = 4

type jumpTable struct {
	label asm.Label
	block *ir.Block
}

func (c *compiler) lowerJump(v *ir.Value) { c.blocks[v.Block.ID].otherwise = v.Block.Succs[0] }

func (c *compiler) lowerBranch(v *ir.Value) {
	facts := &c.blocks[v.Block.ID]
	facts.cond, facts.otherwise = c.test(v.Args[0]), v.Block.Succs[1]
}

// run is consecutive cases that have one successor, and stop before the case end.
type run struct{ end, succ int32 }

// fewRuns lists the runs of a switch's cases, unless there are more than maxCompared.
func fewRuns(cases []int32) (runs []run) {
	for i, succ := range cases {
		if n := len(runs); n > 0 && runs[n-1].succ == succ {
			runs[n-1].end++
		} else if n == maxCompared {
			return nil
		} else {
			runs = append(runs, run{int32(i) + 1, succ})
		}
	}
	return runs
}

func (c *compiler) lowerSwitch(v *ir.Value) {
	b := v.Block
	if len(b.Succs) == 1 {
		c.lowerJump(v)
		return
	}
	index, last := c.use(v.Args[0]), len(b.Cases)-1
	beyond := b.Succs[b.Cases[last]]
	if runs := fewRuns(b.Cases); runs != nil {
		for _, r := range runs[:len(runs)-1] {
			c.emit(asm.CMP, asm.Long, index, asm.Imm(r.end))
			c.jumpIf(asm.Below, c.label(b.Succs[r.succ]))
		}
		c.blocks[b.ID].otherwise = beyond
		return
	}
	table := jumpTable{c.newLabel(), b}
	c.switches = append(c.switches, table)
	if upperBound(v.Args[0]) > uint64(last) {
		c.emit(asm.CMP, asm.Long, index, asm.Imm(int32(last)))
		c.jumpIf(asm.Above, c.label(beyond))
	}
	c.emit(asm.LEA, asm.Quad, scratch, table.label.Data())
	c.emit(asm.JMP, asm.Long, scratchReg.At(0).Indexed(index.Reg, 3))
}
