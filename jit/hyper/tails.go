package hyper

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/opt"
	"github.com/rawvm/rawvm/jit/pass"
)

const (
	// A block is copied if it has at most maxTail values, for a way into it that is taken minTailFreq times an
	// entry to the region, and brings minTailShare of its runs.
	maxTail, minTailFreq, minTailShare = 16, 2, 0.25
	// Copies may add baseBudget values to a region, and one for each budgetShare that it has.
	baseBudget, budgetShare = 160, 8
	// minFirstExit is how likely a loop must be to end at its first test, for that test to be copied in front of it.
	minFirstExit = 0.5
)

// Tails forms superblocks on the mesh. Along a likely path it copies the small blocks where other paths join, so
// that the path needs no jump and no moves there, its constants can decide the next branch, and it can be
// scheduled as a whole. A loop that mostly ends at its first test is no obstacle either: that test is copied.
func Tails(c *pass.Context, f *ir.Func) {
	if c.Machine == nil || !slices.ContainsFunc(f.Blocks, func(b *ir.Block) bool { return b.Freq >= minTailFreq }) {
		return
	}
	dom := f.Dominators()
	d := duplicator{
		converter: converter{Context: c, f: f, predicates: true, forest: dom.Loops()},
		versions:  newVersions(f), budget: baseBudget + f.NumValues()/budgetShare,
	}
	if d.forest.Irreducible {
		return
	}
	// Copying a block gives its successors more ways in, and they come later in the order.
	for _, b := range dom.Order {
		if d.isTail(b) {
			d.copyForLikelyWays(b)
		}
	}
	if d.copied {
		d.versions.mend()
		opt.RemoveTrivialPhis(f)
		c.Untidy = true
	}
}

type duplicator struct {
	converter
	versions *versions
	budget   int
	copied   bool
}

func (d *duplicator) isTail(b *ir.Block) bool {
	if len(b.Preds) < 2 || len(b.Values) > maxTail || b.Freq < minTailFreq || b.Terminator().Kind == ir.Switch ||
		slices.ContainsFunc(b.Values, func(v *ir.Value) bool { return v.Kind.IsCall() || v.Kind == ir.Intrinsic }) {
		return false
	}
	l := d.forest.Headed(b)
	if l == nil {
		return !d.willBePredicated(b)
	}
	// The one successor in the loop becomes its header.
	stays := slices.IndexFunc(b.Succs, func(s *ir.Block) bool { return d.forest.Contains(l, s) })
	return len(b.Succs) == 2 && stays >= 0 && b.Succs[stays] != b && b.Odds[1-stays] >= minFirstExit && !d.forest.Contains(l, b.Succs[1-stays])
}

// willBePredicated reports whether a block ends a hammock that Predicate can do more for.
func (d *duplicator) willBePredicated(join *ir.Block) bool {
	return slices.ContainsFunc(join.Preds, func(last *ir.Block) bool {
		if len(last.Preds) != 1 || last.Preds[0].Terminator().Kind != ir.Branch {
			return false
		}
		h, ok := d.hammockAt(last.Preds[0])
		return ok && h.join == join && d.weigh(&h).converts()
	})
}

func wayFreq(from, to *ir.Block) float32 { return from.Freq * from.Odds[from.SuccIndex(to)] }

func (d *duplicator) copyForLikelyWays(b *ir.Block) {
	l, total := d.forest.Headed(b), b.Freq
	ways := slices.DeleteFunc(slices.Clone(b.Preds), func(p *ir.Block) bool {
		freq := wayFreq(p, b)
		return freq < minTailFreq || freq < minTailShare*total || l != nil && d.forest.Contains(l, d.versions.originalBlock(p))
	})
	for _, p := range ways {
		if size := len(b.Phis) + len(b.Values); size <= d.budget && len(b.Preds) > 1 {
			d.Logf("the block of %d values at %v is copied for a path that brings %.0f%% of its runs",
				len(b.Values), b.Terminator().Pos, 100*wayFreq(p, b)/total)
			d.copyFor(p, b)
			d.budget, d.copied = d.budget-size, true
		}
	}
}

// copyFor gives one predecessor of a block a copy of its own.
func (d *duplicator) copyFor(pred, b *ir.Block) {
	twin, way := d.f.NewBlock(), b.PredIndex(pred)
	twin.Freq, twin.Preds = wayFreq(pred, b), append(twin.Preds, pred)
	b.Freq = max(b.Freq-twin.Freq, b.Freq/100)
	pred.Succs[pred.SuccIndex(b)] = twin
	names := make(map[*ir.Value]*ir.Value, len(b.Phis)+len(b.Values))
	for _, phi := range b.Phis {
		names[phi] = twin.AddPhi(phi.Type, phi.Args[way])
	}
	b.RemovePreds(func(p *ir.Block) bool { return p == pred })
	for _, v := range b.Values {
		names[v] = twin.Append(d.f.Clone(v))
		for i, a := range v.Args {
			if name := names[a]; name != nil {
				names[v].Args[i] = name
			}
		}
	}
	d.versions.add(b, twin)
	for i, s := range b.Succs {
		from := s.PredIndex(b)
		twin.AddSucc(s, b.Odds[i])
		for _, phi := range s.Phis {
			phi.Args = append(phi.Args, phi.Args[from])
		}
	}
}
