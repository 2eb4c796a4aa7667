package unroll

import (
	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/jit/loop"
	"github.com/rawvm/rawvm/jit/pass"
)

// A loop is brief if it makes no more trips than this for each entry, and is hot enough to be worth the code.
const briefTrips, briefEntries, maxBriefSize = 1.3, 8, 40

// PeelBrief copies the first trip of a loop that seldom makes a second, such as a comparison of strings. That
// trip is then straight code in the loop around it, where its variables are known and its loads may be invariant.
func PeelBrief(c *pass.Context, f *ir.Func) {
	a := loop.Analyze(f)
	var loops []*ir.Loop
	for _, l := range a.Forest.Loops {
		if !l.IsInnermost() || !worthCopying(a, l) || a.Shape(l).Trips() > briefTrips || a.Shape(l).Preheader.Freq < briefEntries {
			continue
		}
		size := 0
		for _, b := range l.Blocks {
			size += len(b.Values)
		}
		if size <= maxBriefSize {
			c.Logf("%v has its first trip peeled, which is usually its only one", c.Name(l))
			loops = append(loops, l)
		}
	}
	peel(c, a, loops)
}
