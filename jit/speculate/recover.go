package speculate

// Where no guard can vouch for a store, its address is compared with those of the places that are held in registers
// across it. A match leads to a cold block that loads them again, so the code is right however often that happens.
// Memory is up to date all along, so a comparison may wait until one of those places is next read, and then serve
// all the stores before it.

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/alias"
	"github.com/rawvm/rawvm/jit/loop"
)

// matchOdds is the guessed chance that accesses overlap which have never been seen to.
const matchOdds = 1e-4

// A check is a store that may change what a read takes from a register.
type check struct {
	read, store *ir.Value
	gaps        alias.Set
}

// compare adds a check, and its cost unless it can share a comparison. It declines for addresses that move in
// step with a loop, whose accesses other passes can make cheaper than a comparison.
func (w *forwarder) compare(checks *[]check, cost *float32, read, store *ir.Value) bool {
	gaps, l := w.Gaps(read, store), w.Forest.Of(store.Block)
	if l == nil || !slices.ContainsFunc(gaps.Base.Terms, func(t loop.Term) bool { return t.Value != nil && w.Inside(l, t.Value) }) {
		return false
	}
	if !slices.ContainsFunc(*checks, func(c check) bool { return c.store.Block == store.Block && absorb(&c.gaps, gaps) }) {
		*cost += float32(float32(compareCost+len(gaps.Base.Terms)-1) * store.Block.Freq)
	}
	*checks = append(slices.Clip(*checks), check{read, store, gaps})
	return true
}

// A recovery is the values from first up to next, which are to run only if match is not zero.
type recovery struct{ match, first, next *ir.Value }

// recover writes the checks. It changes the graph.
func (w *forwarder) recover() {
	after := map[*ir.Value][]check{}
	var blocks []*ir.Block
	for _, c := range w.checks {
		if after[c.store] = append(after[c.store], c); !slices.Contains(blocks, c.store.Block) {
			blocks = append(blocks, c.store.Block)
		}
	}
	var recoveries []recovery
	for _, b := range blocks {
		var pending []check
		for _, v := range slices.Clone(b.Values) {
			needed := isRead(v) && slices.ContainsFunc(pending, func(c check) bool { return w.of[c.read] == w.of[v] })
			if needed || v.Kind.Terminates() && len(pending) > 0 {
				recoveries, pending = append(recoveries, w.settle(pending, v)), nil
			}
			pending = append(pending, after[v]...)
		}
	}
	for _, r := range recoveries {
		from := r.next.Block
		cold := from.SplitBefore(r.first)
		rest := cold.SplitBefore(r.next)
		end := from.Terminator()
		end.Kind, end.Args, from.Odds[0], cold.Freq = ir.Branch, []*ir.Value{r.match}, matchOdds, from.Freq*matchOdds
		from.AddSucc(rest, 1-matchOdds)
	}
}

// settle writes the comparisons for some checks before a value, and then the loads that mend a match.
func (w *forwarder) settle(checks []check, next *ir.Value) recovery {
	var sets []alias.Set
	var reads []*ir.Value
	for _, c := range checks {
		if i := slices.IndexFunc(sets, func(s alias.Set) bool { return absorb(&s, c.gaps) }); i >= 0 {
			absorb(&sets[i], c.gaps)
		} else {
			sets = append(sets, c.gaps)
		}
		if !slices.ContainsFunc(reads, func(read *ir.Value) bool { return w.supplies(read, c.read) }) {
			reads = append(reads, c.read)
		}
	}
	// Two unused constants mark the ends of the cold block, whatever else is written before next.
	r := recovery{next: ir.Before(next).I32(0)}
	at := ir.Before(r.next)
	for _, s := range sets {
		highest := w.writer.Write(at, s.Base.Plus(1, loop.Linear{Const: int32(s.High)}))
		match := at.Op(op.I32LeU, highest, at.I32(s.High-s.Low))
		if r.match != nil {
			match = at.Op(op.I32Or, r.match, match)
		}
		r.match = match
	}
	r.first = at.I32(0)
	for _, read := range reads {
		w.reread(read, r.next)
	}
	return r
}
