package opt

import (
	"container/heap"

	"github.com/rawvm/rawvm/internal/ir"
)

const (
	// coldShare is the share of its loop's trips, or of the entries to the function, below which a block is cold.
	coldShare = 0.002
	// traceShare is the share of a block's executions that an edge must bring for the block to follow it at
	// once, ahead of its other predecessors.
	traceShare = 0.8
)

// Layout orders and renumbers the blocks. Each comes after one of its predecessors, the likelier successor
// falls through, the warm blocks of a loop are contiguous, and cold blocks come last.
//
// The block that splits a loop's back edge directly follows the branch, and the exit follows that. A back end
// that skips it when it is empty is left with one branch to the header, and a fall out of the loop.
func Layout(f *ir.Func) {
	dom := f.Dominators()
	l := layout{forest: dom.Loops(), order: dom.Order, blocks: make([]placement, f.NumBlocks())}
	l.waiting = make([]ranks, len(l.forest.Loops)+1)
	l.classify()
	placed := f.Blocks[:0]
	for b := dom.Order[0]; b != nil; b = l.next(b) {
		l.blocks[b.ID].placed = true
		placed = append(placed, b)
	}
	for _, b := range dom.Order {
		if !l.blocks[b.ID].placed {
			placed = append(placed, b)
		}
	}
	f.Blocks = placed
	f.Renumber()
}

type layout struct {
	forest *ir.LoopForest
	order  []*ir.Block
	blocks []placement
	// waiting holds the warm successors of placed blocks: first those outside all loops, then those of each.
	waiting []ranks
}

type placement struct {
	// rank is the place in reverse postorder, and awaited the number of warm predecessors before it there that
	// are not placed yet.
	rank, awaited int32
	cold, placed  bool
}

// home is the loop among whose blocks b is placed. A header stands for its whole loop.
func (l *layout) home(b *ir.Block) *ir.Loop {
	if own := l.forest.Headed(b); own != nil {
		return own.Parent
	}
	return l.forest.Of(b)
}

func (l *layout) queue(loop *ir.Loop) *ranks {
	if loop == nil {
		return &l.waiting[0]
	}
	return &l.waiting[loop.Index+1]
}

func (l *layout) classify() {
	for i, b := range l.order {
		top := l.order[0]
		if loop := l.home(b); loop != nil {
			top = loop.Header
		}
		end := b.Terminator()
		fails := end.Kind == ir.Trap || end.Kind == ir.Leave && end.Snapshot.Reason == ir.ColdPath
		p := &l.blocks[b.ID]
		p.rank, p.cold = int32(i), i > 0 && (fails || b.Freq < coldShare*top.Freq)
	}
	for _, b := range l.order {
		for _, s := range b.Succs {
			if from, to := &l.blocks[b.ID], &l.blocks[s.ID]; !from.cold && from.rank < to.rank {
				to.awaited++
			}
		}
	}
}

// next chooses the warm block to follow b, or nil if there is none left.
func (l *layout) next(b *ir.Block) *ir.Block {
	loop := l.forest.Of(b)
	var best *ir.Block
	bestOdds := float32(-1)
	for i, s := range b.Succs {
		p := &l.blocks[s.ID]
		if p.placed || p.cold {
			continue
		}
		if l.blocks[b.ID].rank < p.rank {
			p.awaited--
		}
		heap.Push(l.queue(l.home(s)), p.rank)
		ready := p.awaited == 0 || b.Freq*b.Odds[i] >= traceShare*s.Freq
		if ready && l.home(s) == loop && b.Odds[i] > bestOdds {
			best, bestOdds = s, b.Odds[i]
		}
	}
	for best == nil {
		if q := l.queue(loop); q.Len() > 0 {
			if s := l.order[heap.Pop(q).(int32)]; !l.blocks[s.ID].placed {
				best = s
			}
		} else if loop == nil {
			break
		} else {
			loop = loop.Parent
		}
	}
	return best
}

// ranks is a heap whose least comes first.
type ranks []int32

func (r ranks) Len() int           { return len(r) }
func (r ranks) Less(i, j int) bool { return r[i] < r[j] }
func (r ranks) Swap(i, j int)      { r[i], r[j] = r[j], r[i] }
func (r *ranks) Push(x any)        { *r = append(*r, x.(int32)) }

func (r *ranks) Pop() any {
	last := (*r)[len(*r)-1]
	*r = (*r)[:len(*r)-1]
	return last
}
