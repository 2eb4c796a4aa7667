package stage

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
)

type division struct {
	// ordered has the values that the lead computes.
	ordered map[*ir.Value]bool
	// leadOnly has the blocks that an ordered branch decides on. A worker computes their pure, free values in their host.
	leadOnly map[*ir.Block]bool
}

// host is the nearest dominator of a block that workers run.
func (p *plan) host(b *ir.Block) *ir.Block {
	for p.leadOnly[b] {
		b = p.analysis.Dom.Parent(b)
	}
	return b
}

func (p *plan) divide() error {
	p.findScratch()
	for spoiled := true; spoiled; {
		p.findOrdered()
		spoiled = false
		for _, a := range p.accesses {
			if a.array.scratch && p.ordered[a.Value] {
				a.array.scratch, spoiled = false, true
			}
		}
	}
	for _, b := range p.Shape.SideExits {
		if p.leadOnly[b] || p.ordered[b.Terminator()] {
			return fmt.Errorf("whether it ends at %v depends on earlier trips", b.Terminator().Pos)
		}
	}
	if !slices.ContainsFunc(p.values, func(v *ir.Value) bool { return p.ordered[v] && v.Type != op.None }) {
		return errors.New("no trip needs a result of another")
	}
	return nil
}

func (p *plan) findOrdered() {
	p.ordered, p.leadOnly = map[*ir.Value]bool{}, map[*ir.Block]bool{}
	for _, a := range p.accesses {
		p.ordered[a.Value] = !a.array.scratch && (a.array.written || p.seenWritten(a))
	}
	for changed := true; changed; {
		changed = false
		for _, v := range p.values {
			if p.ordered[v] || !p.needsOrder(v) {
				continue
			}
			p.ordered[v], changed = true, true
			if v.Kind == ir.Branch {
				for _, b := range p.decides[v.Block] {
					p.leadOnly[b] = true
				}
			}
		}
	}
}

func (p *plan) needsOrder(v *ir.Value) bool {
	args := v.Args
	switch v.Kind {
	case ir.GlobalGet, ir.GlobalSet, ir.MemorySize:
		return true
	case ir.Phi:
		if v.Block == p.loop.Header {
			return !p.isInduction(v) && (p.ordered[p.Shape.Next(v)] || !p.canReplay(v, maxReplayed))
		}
		if slices.ContainsFunc(v.Block.Preds, func(b *ir.Block) bool { return p.leadOnly[b] }) {
			return true
		}
	case ir.Guard:
		args = args[:1]
	case ir.Compute:
		if v.MayTrap() && v.Op.Info().Unit != op.IntDivider && truncations[v.Op].quiet == op.Invalid {
			return true
		}
	default:
	}
	return p.leadOnly[v.Block] && !v.IsPure() || slices.ContainsFunc(args, func(arg *ir.Value) bool { return p.ordered[arg] })
}
