package codegen

import (
	"fmt"
	"slices"

	"github.com/rawvm/rawvm/target/mesh"
)

// A block where paths meet often opens with a cache lookup, and has nothing else to do while that is under way.
// Each way in can make the lookup instead, and pass the entry on as one more parameter. In a loop, the next
// trip's lookup then overlaps the comparison and the branch that end this one.
//
// The lookup serves the block's first access, so it is outstanding over no more accesses than any other.

const (
	// A lookup is advanced from a block that runs minAdvanceFreq times an entry, has at most maxAdvancePreds ways
	// in, and finds its address in at most maxAdvanced instructions among the first advanceWindow.
	minAdvanceFreq, maxAdvancePreds, maxAdvanced, advanceWindow = 2, 32, 5, 24
	// minAdvanceOdds is the least chance of a branch leading there for the lookup to go before the branch.
	minAdvanceOdds = 0.7
)

// openingLookup gives the places of the lookup for a block's first access, and of what computes its address.
func (c *compiler) openingLookup(b *block) []int {
	window := b.instrs[:min(len(b.instrs), advanceWindow)]
	at := slices.IndexFunc(window, func(in instr) bool { return in.effect == lookup || in.isCached() || isBarrier(&in) })
	if at < 0 || window[at].effect != lookup {
		return nil
	}
	places := []int{at}
	for i := at - 1; i >= 0; i-- {
		in := &window[i]
		if !slices.ContainsFunc(places, func(user int) bool { return window[user].reads(in.dst) || window[user].reads(in.complement) }) {
			continue
		}
		if in.form != plain || in.effect != pure || in.isGuarded() || c.isPredicate(in.dst) || len(places) == maxAdvanced {
			return nil
		}
		places = append(places, i)
	}
	slices.Reverse(places)
	return places
}

// stalls reports whether a block's first instructions leave at least a load's latency unfilled.
func (c *compiler) stalls(b *block) bool {
	end := slices.IndexFunc(b.instrs, func(in instr) bool { return isBarrier(&in) })
	s, table := c.timetable(b.instrs[:min(end, 2*advanceWindow)])
	table.Cycles = table.End.Tiles[0] // what is still under way at the end is not the lookup's doing
	return int(s.idles(table)) >= c.Machine.Latency(mesh.Instr{Kind: mesh.Load})-1
}

// launchSite is the block at whose end the way in from pred makes the lookup, or nil if its order is settled.
func launchSite(pred *block) *block {
	if pred.scheduled {
		return nil
	}
	if pred.isEmpty() && len(pred.preds) == 1 {
		if above := pred.preds[0]; !above.scheduled && above.terminator().form == branch && above.odds[slices.Index(above.succs, pred)] >= minAdvanceOdds {
			return above
		}
	}
	return pred
}

// advanceLookups moves opening lookups into the blocks before them, and reports whether it has moved any.
func (c *compiler) advanceLookups(f *tileFunc) (moved bool) {
	type plan struct {
		block  *block
		places []int
	}
	// All are judged first, while the counts of uses are good.
	var plans []plan
	for _, b := range f.blocks {
		if b.scheduled || len(b.preds) < 2 || len(b.preds) > maxAdvancePreds || b.freq < minAdvanceFreq ||
			slices.ContainsFunc(b.preds, func(p *block) bool { return launchSite(p) == nil }) {
			continue
		}
		if places := c.openingLookup(b); places != nil && c.stalls(b) {
			plans = append(plans, plan{b, places})
		}
	}
	chains := make([][]instr, len(plans))
	for i, p := range plans {
		chains[i] = c.takeChain(p.block, p.places)
	}
	for i, p := range plans {
		c.log(fmt.Sprintf("the block at %s would wait for its first lookup, which is now made on each way in", chains[i][0].origin.Pos))
		c.launch(p.block, chains[i])
	}
	return len(plans) > 0
}

// takeChain removes some instructions from a block, and makes parameters of the results that others read.
func (c *compiler) takeChain(b *block, places []int) (chain []instr) {
	for _, at := range places {
		chain = append(chain, b.instrs[at])
	}
	for _, at := range slices.Backward(places) {
		b.instrs = slices.Delete(b.instrs, at, at+1)
	}
	for _, in := range chain {
		inside := int32(0)
		for i := range chain {
			for v := range chain[i].operands {
				if v == in.dst {
					inside++
				}
			}
		}
		if c.uses[in.dst] > inside {
			b.params = append(b.params, in.dst)
		}
	}
	return chain
}

// launch puts a copy of a block's former first instructions on each way into it.
func (c *compiler) launch(b *block, chain []instr) {
	for _, pred := range b.preds {
		names := map[vreg]vreg{}
		for i, v := range pred.args {
			names[b.params[i]] = v
		}
		site := launchSite(pred)
		for _, in := range chain {
			in.rename(names)
			names[in.dst] = c.regs.add(c.regs.info[in.dst])
			in.dst = names[in.dst]
			site.instrs = slices.Insert(site.instrs, len(site.instrs)-1, in)
		}
		for _, v := range b.params[len(pred.args):] {
			pred.args = append(pred.args, names[v])
		}
	}
}
