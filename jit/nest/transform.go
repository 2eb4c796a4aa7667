package nest

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/opt"
	"github.com/rawvm/rawvm/jit/loop"
	"github.com/rawvm/rawvm/jit/pass"
)

// maxChanges bounds the changes to a region, after each of which it is analysed afresh.
const maxChanges = 24

// progress is how far a loop has got. Each is tried for one transformation after another.
type progress uint8

const (
	untouched progress = iota
	interchanged
	tiled
	finished
)

type transformer struct {
	*pass.Context
	model    *model
	analysis *loop.Analysis
	// Loops are known by their headers, which outlast an analysis.
	progress map[*ir.Block]progress
}

func newTransformer(c *pass.Context, f *ir.Func) *transformer {
	if c.Reorderable == nil {
		c.Reorderable = map[*ir.Block]bool{}
	}
	return &transformer{Context: c, analysis: loop.Analyze(f), progress: map[*ir.Block]progress{}}
}

// Transform reorders the nests that gain by it, from the outside in.
func Transform(c *pass.Context, f *ir.Func) {
	t := newTransformer(c, f)
	t.repeat(t.change)
}

// repeat offers every loop to a function until it changes none.
func (t *transformer) repeat(change func(*ir.Loop) bool) {
	f := t.analysis.Func
	for range maxChanges {
		if !slices.ContainsFunc(t.analysis.Forest.Loops, change) {
			return
		}
		opt.HoistInvariants(f)
		opt.RemoveDeadCode(f)
		t.analysis, t.Untidy = loop.Analyze(f), true
		ir.EstimateFrequencies(t.analysis.Dom, t.analysis.Forest)
	}
}

// change makes the next transformation that suits a loop, and reports whether there was one.
func (t *transformer) change(l *ir.Loop) bool {
	reached := t.progress[l.Header]
	if l.IsInnermost() || reached == finished {
		return false
	}
	t.progress[l.Header] = finished
	n, err := Describe(t.analysis, l)
	if err != nil {
		t.Logf("%v keeps its order: %v", t.Name(l), err)
		return false
	}
	if t.model == nil {
		t.model = newModel(t.Machine)
	}
	if band := n.Band(); band != nil && reached < tiled {
		if reached < interchanged && t.model.prefersInterchange(band) && t.guard(n) {
			t.Logf("%v is interchanged with %v", t.Name(l), t.Name(band.Inner.Loop))
			band.Interchange()
			t.progress[l.Header] = interchanged
			return true
		}
		if trips := t.model.tileFor(band); trips > 0 && t.guard(n) {
			t.Logf("%v runs for tiles of %d trips of %v", t.Name(l), trips, t.Name(band.Inner.Loop))
			t.progress[band.Tile(trips)], t.progress[l.Header] = finished, tiled
			return true
		}
	}
	if j := n.newJam(); j != nil {
		if lanes := t.model.lanesFor(j, !t.isGuarded(l.Parent)); lanes > 1 && t.guard(n) {
			t.Logf("%v is unrolled and jammed %d times", t.Name(l), lanes)
			t.jam(j, lanes)
			return true
		}
	}
	return false
}

// isGuarded reports whether a loop has its guard. That of a nest around it implies it.
func (t *transformer) isGuarded(l *ir.Loop) bool {
	for l != nil && !t.Reorderable[l.Header] {
		l = l.Parent
	}
	return l != nil
}

// guard gives a nest its guard, if it needs one and may have it.
func (t *transformer) guard(n *Nest) bool {
	if t.isGuarded(n.Loop) {
		return true
	}
	if err := n.Guard(t.Context); err != nil {
		t.Logf("%v keeps its order: %v", t.Name(n.Loop), err)
		return false
	}
	t.Reorderable[n.Loop.Header] = true
	return true
}

// jam jams a loop. Unless the lanes divide its trips, a copy is jammed, and the loop itself runs those left over.
func (t *transformer) jam(j *jam, lanes int64) {
	if trips, constant := j.trips[j.Loop]; constant && trips%lanes == 0 {
		j.apply(int(lanes))
		return
	}
	f, at := t.analysis.Func, ir.Before(j.Preheader.Terminator())
	trips, _ := j.emitTrips(at)
	trips = at.Op(op.I32WrapI64, trips)
	left := at.Op(op.I32RemU, trips, at.I32(lanes))
	split := loop.Split{Limit: at.Op(op.I32Sub, trips, left), Step: 1, Left: left, Copies: 1, Trips: j.Trips(), LeftTrips: float32(lanes) / 2}
	for _, b := range j.Blocks {
		t.progress[b] = finished
	}
	t.analysis.Close([]*ir.Loop{j.Loop})
	header := t.analysis.Copier(j.Loop).Split(split)
	f.RemoveUnreachable()
	opt.RemoveTrivialPhis(f)
	opt.Simplify(f)
	t.progress[header], t.Reorderable[header] = finished, true

	a := loop.Analyze(f)
	if n, err := Describe(a, a.Forest.Headed(header)); err == nil {
		if j = n.newJam(); j != nil && j.allows(lanes) {
			j.apply(int(lanes))
		}
	}
}
