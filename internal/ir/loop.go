package ir

import "slices"

// Loop is a natural loop: a header, and the blocks that it dominates and that can get back to it.
type Loop struct {
	// Index is the loop's place in LoopForest.Loops.
	Index  int
	Header *Block
	Parent *Loop
	// Depth is 1 for an outermost loop.
	Depth int
	// Blocks are in reverse postorder, and leave out those of inner loops, apart from their headers.
	Blocks []*Block

	// size counts the loop and those inside it, which directly follow it in LoopForest.Loops.
	size int
}

// IsInnermost reports whether the loop has no natural loop inside it.
func (l *Loop) IsInnermost() bool { return l.size == 1 }

// LoopForest is a function's natural loops. A cycle with several entries is not among them: its blocks belong
// to whichever natural loop is around it.
type LoopForest struct {
	// Loops lists each loop directly before those inside it.
	Loops []*Loop
	// Irreducible says that some cycle has several entries.
	Irreducible bool
	innermost   []*Loop
}

// Of is the innermost loop around a block, or nil.
// Blocks that are newer than the forest are in none.
func (n *LoopForest) Of(b *Block) *Loop {
	if int(b.ID) >= len(n.innermost) {
		return nil
	}
	return n.innermost[b.ID]
}

// Depth is the number of loops around a block.
func (n *LoopForest) Depth(b *Block) int {
	if l := n.Of(b); l != nil {
		return l.Depth
	}
	return 0
}

// Headed is the loop whose header is b, or nil.
func (n *LoopForest) Headed(b *Block) *Loop {
	if l := n.Of(b); l != nil && l.Header == b {
		return l
	}
	return nil
}

// Contains reports whether b is in l or a loop inside it.
func (n *LoopForest) Contains(l *Loop, b *Block) bool {
	inner := n.Of(b)
	return inner != nil && uint(inner.Index-l.Index) < uint(l.size)
}

// Loops finds the natural loops.
func (t *DomTree) Loops() *LoopForest {
	n := &LoopForest{innermost: make([]*Loop, len(t.nodes))}
	position := make([]int32, len(t.nodes))
	for i, b := range t.Order {
		position[b.ID] = int32(i)
	}
	// collapsed leads from a block towards the header of the outermost loop so far found around it.
	collapsed := make([]*Block, len(t.nodes))
	var work []*Block
	for _, header := range slices.Backward(t.Order) {
		for _, p := range header.Preds {
			if t.Dominates(header, p) {
				work = append(work, p)
			} else if position[p.ID] >= position[header.ID] {
				n.Irreducible = true
			}
		}
		if len(work) == 0 {
			continue
		}
		l := &Loop{Header: header, size: 1}
		n.Loops = append(n.Loops, l)
		n.innermost[header.ID] = l
		for len(work) > 0 {
			b := representative(collapsed, work[len(work)-1])
			work = work[:len(work)-1]
			if b == header {
				continue
			}
			collapsed[b.ID] = header
			if inner := n.innermost[b.ID]; inner != nil {
				inner.Parent = l
				l.size += inner.size
			} else {
				n.innermost[b.ID] = l
			}
			work = append(work, b.Preds...)
		}
	}
	n.arrange(t.Order)
	return n
}

// representative follows collapsed to its end, halving the path.
func representative(collapsed []*Block, b *Block) *Block {
	for collapsed[b.ID] != nil {
		if skip := collapsed[collapsed[b.ID].ID]; skip != nil {
			collapsed[b.ID] = skip
		}
		b = collapsed[b.ID]
	}
	return b
}

// arrange puts the loops in preorder and fills in their depths and blocks.
func (n *LoopForest) arrange(order []*Block) {
	// next is the first free index inside each loop, and outermost that outside all.
	next, outermost := make([]int, len(n.Loops)), 0
	for _, b := range order {
		l := n.Of(b)
		if l == nil {
			continue
		}
		l.Blocks = append(l.Blocks, b)
		if l.Header != b {
			continue
		}
		free := &outermost
		l.Depth = 1
		if up := l.Parent; up != nil {
			free, l.Depth = &next[up.Index], up.Depth+1
			up.Blocks = append(up.Blocks, b)
		}
		l.Index = *free
		*free += l.size
		n.Loops[l.Index], next[l.Index] = l, l.Index+1
	}
}
