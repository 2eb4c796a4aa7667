package regalloc

// The scan does not follow the layout, which has cold blocks at the end. It wants every forward edge to have been
// seen when paths meet, the likelier side of a branch first so that it sets the conventions, and each loop in one
// piece so that it can be scanned again. That is a reverse postorder with the loops pulled together.
//
// A loop is the blocks below its header in the depth-first tree that lead back to it. In an irreducible graph a
// loop may have other entries, which are then just edges whose ends have to be reconciled. Loops only steer
// choices: all that correctness needs is that each block comes after one of its predecessors.

// minFreq stands in for a frequency of zero, so that cold code still compares sensibly with itself.
const minFreq = 1e-6

type flow struct {
	preds  lists[int32]
	blocks []blockInfo
	order  []int32
	loops  []loop // loop 0 is the whole function; a loop comes after those inside it otherwise

	preorder, postorder, outermost, stack []int32
}

type blockInfo struct {
	freq      float32
	rank      int32 // its index in order
	loop      int32 // the innermost
	depth     int32 // of loop
	subtree   extent
	visited   int32 // successors that the search has taken
	firstCall int32 // or its end
	likeliest int32 // index among its successors

	demand      extent // in demandLists
	entry, exit extent // in holdings
	moves       extent // in scanner.moves
	edgeMoves   extent
	arguments   extent
}

type loop struct {
	header, parent int32
	depth          int32
	size           int32  // in blocks
	ranks          extent // of its blocks
	instrs         int32
	entryFreq      float32
	callFreq       float32 // of its blocks that call
	fixed          regSet  // registers that its warm instructions insist on, calls aside
	trial
}

// isMerge says whether b chooses its registers' contents, rather than inheriting them.
func (a *allocator) isMerge(b int32) bool {
	return len(a.preds.of(b)) > 1 || len(a.f.Blocks[b].Params) > 0
}

// onlyJumps says whether b does nothing but go to its successor, as the block of a split edge does.
func (a *allocator) onlyJumps(b int32) bool {
	block := &a.f.Blocks[b]
	jump := a.f.Instrs[block.First]
	return block.End == block.First+1 && len(block.Succs) == 1 && jump.First == jump.End && !jump.Call
}

// headed is the loop of which b is the header, or nil.
func (a *allocator) headed(b int32) *loop {
	if l := &a.loops[a.blocks[b].loop]; l.header == b {
		return l
	}
	return nil
}

func (a *allocator) precedes(b, c int32) bool { return a.blocks[b].rank < a.blocks[c].rank }

func (a *allocator) orderBlocks() {
	a.blocks = zeroed(a.blocks, len(a.f.Blocks))
	for b := range a.blocks {
		a.blocks[b].freq = minFreq
		if freq := a.f.Blocks[b].Freq; freq > minFreq {
			a.blocks[b].freq = min(freq, 1e20)
		}
	}
	a.search()
	a.findLoops()
	a.rankBlocks()
}

// search goes depth first, taking the likeliest successor last.
func (a *allocator) search() {
	a.preorder, a.postorder, a.stack = a.preorder[:0], a.postorder[:0], a.stack[:0]
	for a.discover(0); len(a.stack) > 0; {
		b := a.stack[len(a.stack)-1]
		info, succs := &a.blocks[b], a.f.Blocks[b].Succs
		if int(info.visited) == len(succs) {
			info.subtree.end = int32(len(a.preorder))
			a.postorder, a.stack = append(a.postorder, b), a.stack[:len(a.stack)-1]
			continue
		}
		info.visited++
		k := info.likeliest - info.visited
		if k < 0 {
			k += int32(len(succs))
		}
		if a.blocks[succs[k]].subtree.first == 0 {
			a.discover(succs[k])
		}
	}
}

func (a *allocator) discover(b int32) {
	info, succs := &a.blocks[b], a.f.Blocks[b].Succs
	info.subtree.first = int32(len(a.preorder))
	a.preorder, a.stack = append(a.preorder, b), append(a.stack, b)
	for k, s := range succs {
		if a.blocks[s].freq > a.blocks[succs[info.likeliest]].freq {
			info.likeliest = int32(k)
		}
	}
}

// findLoops works from the inside out, shrinking each loop to its header once it is found.
func (a *allocator) findLoops() {
	a.loops = append(a.loops[:0], loop{header: -1})
	a.outermost = sized(a.outermost, len(a.blocks))
	for b := range a.outermost {
		a.outermost[b] = int32(b)
	}
	for n := len(a.preorder) - 1; n > 0; n-- {
		header := a.preorder[n]
		if a.pushPredsBelow(header, header); len(a.stack) == 0 {
			continue
		}
		l := int32(len(a.loops))
		a.loops = append(a.loops, loop{header: header, size: 1})
		a.blocks[header].loop = l
		for len(a.stack) > 0 {
			b := root(a.outermost, a.stack[len(a.stack)-1])
			a.stack = a.stack[:len(a.stack)-1]
			if b == header {
				continue
			}
			a.outermost[b] = header
			if inner := a.headed(b); inner != nil {
				inner.parent = l
				a.loops[l].size += inner.size
			} else {
				a.blocks[b].loop = l
				a.loops[l].size++
			}
			a.pushPredsBelow(header, b)
		}
	}
}

func (a *allocator) pushPredsBelow(header, b int32) {
	below := a.blocks[header].subtree
	for _, p := range a.preds.of(b) {
		if n := a.blocks[p].subtree.first; below.first <= n && n < below.end {
			a.stack = append(a.stack, p)
		}
	}
}

// rankBlocks deals out ranks in reverse postorder. A header reserves enough for its whole loop.
func (a *allocator) rankBlocks() {
	a.order = sized(a.order, len(a.blocks))
	for n := len(a.postorder) - 1; n >= 0; n-- {
		b := a.postorder[n]
		info := &a.blocks[b]
		l := &a.loops[info.loop]
		if l.header == b {
			outer := &a.loops[l.parent]
			l.depth, l.ranks = outer.depth+1, extent{outer.ranks.end, outer.ranks.end}
			outer.ranks.end += l.size
		}
		info.rank, info.depth = l.ranks.end, l.depth
		a.order[info.rank] = b
		l.ranks.end++
	}
	for n := 1; n < len(a.loops); n++ {
		l := &a.loops[n]
		for _, p := range a.preds.of(l.header) {
			if a.precedes(p, l.header) {
				l.entryFreq += a.blocks[p].freq
			}
		}
	}
}
