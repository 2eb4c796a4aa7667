package regalloc

import "math/bits"

// A full bit matrix of blocks and values is quadratic, and following one value at a time is slow where hundreds
// are live together. So the values that outlive their block are numbered so as to put those with similar lives
// side by side, and are followed backwards 64 at a time. A block's live set is a list of its non-zero words.

type liveness struct {
	exposed []exposure
	globals []VReg
	liveIn  lists[liveWord] // without the block's parameters
	// live is a dense set that is empty between uses.
	live []uint64

	wordUses      lists[exposure]
	reach, killed []uint64 // by rank, for the word being followed
	pending       []uint64 // a set of ranks
}

// exposure is a use of a value in a block other than its own.
type exposure struct {
	value VReg
	block int32
}

type liveWord struct {
	index int32
	bits  uint64
}

// liveWordLimit keeps time and memory linear. To reach it takes thousands of values live through thousands of blocks.
func liveWordLimit(instrs int) int { return 1<<18 + 32*instrs }

func (a *allocator) findLiveness() {
	a.numberGlobals()
	words := (len(a.globals) + 63) / 64
	a.wordUses.reset()
	for _, e := range a.exposed {
		a.wordUses.add(a.values[e.value].global>>6, e)
	}
	a.wordUses.seal(words)
	a.live = zeroed(a.live, words)
	a.reach, a.killed = zeroed(a.reach, len(a.order)), zeroed(a.killed, len(a.order))
	a.pending = zeroed(a.pending, (len(a.order)+63)/64)
	a.liveIn.reset()
	for w := range int32(words) {
		if a.followWord(w); len(a.liveIn.added) > liveWordLimit(len(a.f.Instrs)) {
			a.failf("too many values are live across too many blocks")
			return
		}
	}
	a.liveIn.seal(len(a.blocks))
	for _, word := range a.liveIn.of(0) {
		for g := range ones(word.index, word.bits) {
			a.failf("the definition of v%d does not dominate its uses", a.globals[g])
		}
	}
}

// numberGlobals sorts the values marked as global by how long they live, roughly, and then by where they start.
func (a *allocator) numberGlobals() {
	const lifetimes = 4
	a.wordUses.reset()
	for v := range a.values {
		if val := &a.values[v]; val.global != none {
			rank := a.blocks[val.block].rank
			lifetime := min(bits.Len32(uint32(max(0, val.global-rank)>>4))/3, lifetimes-1)
			a.wordUses.add(int32(lifetime*len(a.order))+rank, exposure{value: VReg(v)})
		}
	}
	a.wordUses.seal(lifetimes * len(a.order))
	a.globals = a.globals[:0]
	for g, e := range a.wordUses.items {
		a.values[e.value].global = int32(g)
		a.globals = append(a.globals, e.value)
	}
}

// followWord finds where the values of word w are live, in sweeps from later blocks to earlier ones.
func (a *allocator) followWord(w int32) {
	members := a.globals[w*64 : min(int(w+1)*64, len(a.globals))]
	for bit, v := range members {
		a.killed[a.blocks[a.values[v].block].rank] |= 1 << bit
	}
	a.stack = a.stack[:0]
	waiting, top, bottom := 0, int32(0), int32(len(a.pending))
	arrive := func(rank int32, set uint64) {
		if set&^a.reach[rank] == 0 {
			return
		}
		if a.reach[rank] == 0 {
			a.stack = append(a.stack, rank)
		}
		a.reach[rank] |= set
		if bit := uint64(1) << (rank & 63); a.pending[rank>>6]&bit == 0 {
			a.pending[rank>>6] |= bit
			waiting++
		}
		top, bottom = max(top, rank>>6), min(bottom, rank>>6)
	}
	for _, e := range a.wordUses.of(w) {
		arrive(a.blocks[e.block].rank, 1<<(a.values[e.value].global&63))
	}
	for at := top; waiting > 0; {
		if a.pending[at] == 0 {
			if at--; at < bottom {
				at = top
			}
			continue
		}
		rank := at<<6 + int32(bits.Len64(a.pending[at])) - 1
		a.pending[at] &^= 1 << (rank & 63)
		waiting--
		for _, p := range a.preds.of(a.order[rank]) {
			arrive(a.blocks[p].rank, a.reach[rank]&^a.killed[a.blocks[p].rank])
		}
	}
	for _, rank := range a.stack {
		a.liveIn.add(a.order[rank], liveWord{w, a.reach[rank]})
		a.reach[rank] = 0
	}
	for _, v := range members {
		a.killed[a.blocks[a.values[v].block].rank] = 0
	}
}

func (a *allocator) isLive(val *value) bool {
	return val.global != none && a.live[val.global>>6]&(1<<(val.global&63)) != 0
}

func (a *allocator) markLiveIn(b int32) {
	for _, word := range a.liveIn.of(b) {
		a.live[word.index] |= word.bits
	}
}

func (a *allocator) clearLiveIn(b int32) {
	for _, word := range a.liveIn.of(b) {
		a.live[word.index] = 0
	}
}

func (a *allocator) markLiveOut(b int32) {
	for _, s := range a.f.Blocks[b].Succs {
		a.markLiveIn(s)
	}
	for _, arg := range a.f.Blocks[b].Args {
		if g := a.values[arg].global; g != none {
			a.live[g>>6] |= 1 << (g & 63)
		}
	}
}

func (a *allocator) clearLiveOut(b int32) {
	for _, s := range a.f.Blocks[b].Succs {
		a.clearLiveIn(s)
	}
	for _, arg := range a.f.Blocks[b].Args {
		if g := a.values[arg].global; g != none {
			a.live[g>>6] = 0
		}
	}
}
