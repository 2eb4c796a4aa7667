package stage

import (
	"fmt"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
)

// control describes the branches within a trip. Edges that leave the loop do not count, and the latch has no others.
type control struct {
	// meet is the first block that all ways from a block to the latch pass.
	meet map[*ir.Block]*ir.Block
	// decides lists, for each block with two ways on, the blocks on the way to its meet.
	decides map[*ir.Block][]*ir.Block
}

// onward is a block's successors within the trip.
func (p *plan) onward(b *ir.Block) []*ir.Block {
	if b == p.Shape.Latch {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(b.Succs), func(s *ir.Block) bool { return !p.inside(s) })
}

// findControl finds post-dominators, as Cooper, Harvey and Kennedy find dominators.
func (p *plan) findControl() error {
	var order []*ir.Block
	number := map[*ir.Block]int{}
	var visit func(b *ir.Block)
	visit = func(b *ir.Block) {
		number[b] = -1
		for _, pred := range b.Preds {
			if _, seen := number[pred]; !seen && b != p.loop.Header {
				visit(pred)
			}
		}
		number[b], order = len(order), append(order, b)
	}
	visit(p.Shape.Latch)

	p.meet = map[*ir.Block]*ir.Block{p.Shape.Latch: p.Shape.Latch}
	common := func(a, b *ir.Block) *ir.Block {
		for a != nil && a != b {
			if number[a] > number[b] {
				a, b = b, a
			}
			a = p.meet[a]
		}
		return b
	}
	for changed := true; changed; {
		changed = false
		for _, b := range slices.Backward(order[:len(order)-1]) {
			var meet *ir.Block
			for _, s := range p.onward(b) {
				if p.meet[s] != nil {
					meet = common(meet, s)
				}
			}
			changed, p.meet[b] = changed || p.meet[b] != meet, meet
		}
	}

	p.decides = map[*ir.Block][]*ir.Block{}
	for _, b := range p.Shape.Blocks {
		if l := p.analysis.Forest.Headed(b); l != nil && p.analysis.Shape(l) == nil {
			return fmt.Errorf("the loop at %v has several ways in or round", b.Terminator().Pos)
		}
		if work := p.onward(b); len(work) > 1 {
			for ; len(work) > 0; work = work[1:] {
				if next := work[0]; next != p.meet[b] && !slices.Contains(p.decides[b], next) {
					p.decides[b], work = append(p.decides[b], next), append(work, p.onward(next)...)
				}
			}
		}
	}
	return nil
}
