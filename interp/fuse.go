package interp

import "sync"

// links says which operands are the results of the instructions just before. Each of a, b and c has reach bits
// in turn, and in a sequence each instruction has linkBits in turn.
type links uint64

const linkBits = 3 * reach

// pattern is a superinstruction: the shapes that it executes, and the links that it takes for granted. The code
// of patterns[i] is shapes+i. Among those with the same shapes, the one with more links comes first.
type pattern struct {
	parts []uint8
	links links
}

// parts is the number of instructions that a code executes.
func (c code) parts() int {
	if c < shapes {
		return 1
	}
	return len(patterns[c-shapes].parts)
}

// node is a sequence of shapes in a trie. The patterns with exactly those shapes are patterns[first:end].
type node struct {
	next       [shapes]uint16
	first, end uint16
}

var trie = sync.OnceValue(func() []node {
	nodes := make([]node, 1, trieNodes)
	for i, p := range patterns {
		at := uint16(0)
		for _, shape := range p.parts {
			if nodes[at].next[shape] == 0 {
				nodes[at].next[shape] = uint16(len(nodes))
				nodes = append(nodes, node{})
			}
			at = nodes[at].next[shape]
		}
		if nodes[at].end == 0 {
			nodes[at].first = uint16(i)
		}
		nodes[at].end = uint16(i + 1)
	}
	return nodes
})

// site is what fuse knows of a pc. cost is the number of dispatches from there to the end.
type site struct {
	links links
	shape code
	cost  int32
}

// fuse replaces the shape of each cell by the code of least cost. A slow site follows the last cell's.
func fuse(cells []cell, sites []site) {
	nodes := trie()
	for pc := len(cells) - 1; pc >= 0; pc-- {
		least, have := sites[pc+1].cost, links(0)
		for i, at := 0, nodes[0].next[sites[pc].shape]; at != 0; at = nodes[at].next[sites[pc+i].shape] {
			have |= sites[pc+i].links << (i * linkBits)
			i++
			for p := nodes[at].first; p < nodes[at].end && sites[pc+i].cost <= least; p++ {
				if patterns[p].links&^have == 0 {
					cells[pc].code, least = shapes+code(p), sites[pc+i].cost
					break
				}
			}
		}
		sites[pc].cost = least + 1
	}
}
