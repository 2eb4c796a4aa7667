package ir

import "slices"

// depthFirst walks the blocks that the entry leads to, taking later successors first so that reverse postorder
// lists earlier ones first. enter also gets the block's parent in the walk, which is nil for the entry.
func (f *Func) depthFirst(enter func(b, parent *Block), leave func(*Block)) {
	type visit struct {
		block *Block
		left  int
	}
	seen := make([]bool, f.blocks)
	entry := f.Entry()
	stack := append(make([]visit, 0, 32), visit{entry, len(entry.Succs)})
	seen[entry.ID] = true
	enter(entry, nil)
	for len(stack) > 0 {
		top := &stack[len(stack)-1]
		if top.left == 0 {
			leave(top.block)
			stack = stack[:len(stack)-1]
			continue
		}
		top.left--
		if s := top.block.Succs[top.left]; !seen[s.ID] {
			seen[s.ID] = true
			enter(s, top.block)
			stack = append(stack, visit{s, len(s.Succs)})
		}
	}
}

// ReversePostorder lists the reachable blocks so that only edges which close a cycle go backwards.
func (f *Func) ReversePostorder() []*Block {
	order := make([]*Block, 0, len(f.Blocks))
	f.depthFirst(func(_, _ *Block) {}, func(b *Block) { order = append(order, b) })
	slices.Reverse(order)
	return order
}

// DomTree is the dominator tree of a function whose blocks are all reachable. Changing an edge invalidates it.
type DomTree struct {
	// Order is the reverse postorder, in which each block comes after its dominators.
	Order []*Block
	nodes []domNode
}

// domNode's descendants, itself included, have the numbers from first up to first+size.
type domNode struct {
	parent      *Block
	first, size int32
}

// Parent is the block's immediate dominator, or nil for the entry.
func (t *DomTree) Parent(b *Block) *Block { return t.nodes[b.ID].parent }

// Dominates reports whether every path to b goes through a. A block dominates itself.
func (t *DomTree) Dominates(a, b *Block) bool {
	above := &t.nodes[a.ID]
	return uint32(t.nodes[b.ID].first-above.first) < uint32(above.size)
}

// Preorder lists the blocks so that each is directly followed by those that it dominates. It is also a reverse
// postorder of the forward edges if the function is reducible.
func (t *DomTree) Preorder() []*Block {
	order := make([]*Block, len(t.Order))
	for _, b := range t.Order {
		order[t.nodes[b.ID].first] = b
	}
	return order
}

// Dominators builds the tree by the Semi-NCA method, whose time does not depend on how deeply loops nest or on
// whether they are reducible.
func (f *Func) Dominators() *DomTree {
	t := &DomTree{Order: make([]*Block, 0, len(f.Blocks)), nodes: make([]domNode, f.blocks)}
	number := make([]int32, f.blocks)
	s := semiNCA{nodes: make([]semiNode, 0, len(f.Blocks))}
	f.depthFirst(func(b, parent *Block) {
		n, up := int32(len(s.nodes)), int32(0)
		if parent != nil {
			up = number[parent.ID]
		}
		number[b.ID] = n
		s.nodes = append(s.nodes, semiNode{block: b, idom: up, ancestor: up, semi: n, least: n})
	}, func(b *Block) { t.Order = append(t.Order, b) })
	slices.Reverse(t.Order)

	for n := int32(len(s.nodes)) - 1; n > 0; n-- {
		node := &s.nodes[n]
		for _, p := range node.block.Preds {
			node.semi = min(node.semi, s.leastSemi(number[p.ID], n))
		}
		node.least = node.semi
	}
	for n := 1; n < len(s.nodes); n++ {
		node := &s.nodes[n]
		for node.idom > node.semi {
			node.idom = s.nodes[node.idom].idom
		}
		t.nodes[node.block.ID].parent = s.nodes[node.idom].block
	}
	t.number()
	return t
}

// number gives each subtree a range of numbers, siblings in reverse postorder.
func (t *DomTree) number() {
	for _, b := range slices.Backward(t.Order) {
		node := &t.nodes[b.ID]
		node.size++
		if node.parent != nil {
			t.nodes[node.parent.ID].size += node.size
		}
	}
	given := make([]int32, len(t.nodes))
	for _, b := range t.Order[1:] {
		node := &t.nodes[b.ID]
		up := node.parent.ID
		node.first = t.nodes[up].first + 1 + given[up]
		given[up] += node.size
	}
}

// semiNCA names blocks by their depth-first preorder numbers.
type semiNCA struct {
	nodes []semiNode
	path  []int32
}

type semiNode struct {
	block      *Block
	idom, semi int32
	// least is the lowest semidominator on the compressed path from the node up to, but without, ancestor.
	ancestor, least int32
}

// leastSemi is the lowest semidominator among n and those of its ancestors that are numbered above done, or n
// itself if it is not.
func (s *semiNCA) leastSemi(n, done int32) int32 {
	if n <= done {
		return n
	}
	s.path = s.path[:0]
	for at := n; s.nodes[at].ancestor > done; at = s.nodes[at].ancestor {
		s.path = append(s.path, at)
	}
	for _, at := range slices.Backward(s.path) {
		node := &s.nodes[at]
		above := &s.nodes[node.ancestor]
		node.least, node.ancestor = min(node.least, above.least), above.ancestor
	}
	return s.nodes[n].least
}
