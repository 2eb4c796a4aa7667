package codegen

import (
	"cmp"
	"slices"
)

// On this machine a rightly predicted branch is free whichever way it goes, so the order of blocks matters only
// for the jumps that it saves. A block that jumps saves one whenever it runs if its successor follows it. One that
// branches saves one on its less likely side if either follows. A loop that is tested at the top thus ends up
// with its body in front of its test.

// coldShare is how much rarer than a block another must be, to be kept out of its way in the instruction cache.
const coldShare = 0.01

type fallThrough struct {
	from, to *block
	saves    float32
}

func fallThroughs(blocks []*block) (all []fallThrough) {
	// Among equals, a jump goes first, since a branch has another side to fall into. Then comes the likelier side.
	const jumpBias, likelyBias = 1.02, 1.01
	offer := func(from, to *block, saves float32) {
		if min(from.freq, to.freq) >= coldShare*max(from.freq, to.freq) || to.index > from.index && to.index <= from.index+2 {
			all = append(all, fallThrough{from, to, saves})
		}
	}
	for _, b := range blocks {
		switch end := b.terminator(); {
		case end.form == jump:
			offer(b, b.succs[0], b.freq*jumpBias)
		case end.form == branch && end.rigid:
			offer(b, b.succs[1], b.freq*b.odds[1])
		case end.form == branch:
			likelier := 0
			if b.odds[1] > b.odds[0] {
				likelier = 1
			}
			offer(b, b.succs[likelier], b.freq*b.odds[1-likelier]*likelyBias)
			offer(b, b.succs[1-likelier], b.freq*b.odds[1-likelier])
		}
	}
	slices.SortStableFunc(all, func(x, y fallThrough) int { return cmp.Compare(y.saves, x.saves) })
	return all
}

// arrange puts blocks in the order in which they are emitted. It links them into chains, the greatest saving
// first, and each chain takes the place of its earliest block.
func (e *emitter) arrange(blocks []*block) []*block {
	// otherEnd leads from each end of a chain to the other.
	links := make([]struct{ before, after, otherEnd *block }, len(e.tile.blocks))
	for _, b := range blocks {
		links[b.index].otherEnd = b
	}
	for _, f := range fallThroughs(blocks) {
		from, to := &links[f.from.index], &links[f.to.index]
		if from.after == nil && to.before == nil && from.otherEnd != f.to {
			first, last := from.otherEnd, to.otherEnd
			from.after, to.before = f.to, f.from
			links[first.index].otherEnd, links[last.index].otherEnd = last, first
		}
	}
	order, placed := make([]*block, 0, len(blocks)), make([]bool, len(links))
	for _, b := range blocks {
		if placed[b.index] {
			continue
		}
		for links[b.index].before != nil {
			b = links[b.index].before
		}
		for ; b != nil; b = links[b.index].after {
			order, placed[b.index] = append(order, b), true
		}
	}
	return order
}

// orient makes a block's branch jump to a side that does not follow. Between two such, jumping to the likelier one
// first saves an instruction more often.
func (e *emitter) orient(b, next *block) {
	if end := b.terminator(); end.form == branch && !end.rigid && (b.succs[0] == next || b.succs[1] != next && b.odds[0] < b.odds[1]) {
		b.swapSuccs()
		e.inverted[end.src[0]] = !e.inverted[end.src[0]]
	}
}
