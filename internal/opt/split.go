package opt

import "github.com/rawvm/rawvm/internal/ir"

// SplitCriticalEdges puts an empty block on each edge from a block with several successors to one with several
// predecessors, so that every edge has a place for moves.
func SplitCriticalEdges(f *ir.Func) {
	for _, b := range f.Blocks {
		for i, p := range b.Preds {
			if len(b.Preds) > 1 && len(p.Succs) > 1 {
				b.SplitEdge(i)
			}
		}
	}
}
