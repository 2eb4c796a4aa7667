package stage

// Wasm does not say where an array ends, and an index that is loaded from memory could be anything. But the part of an
// address that is the same throughout the loop is almost always the start of an array. So an array is taken to reach
// from there to the start of the next one that it must stay apart from, or to the end of memory. That is a guess, but
// since every access is checked against its fence, a wrong one costs only time.

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/jit/footprint"
	"github.com/rawvm/rawvm/jit/loop"
)

const (
	// Accesses that start within fieldBytes of one with no known end are taken for fields of its elements.
	fieldBytes = 64
	// maxExtent keeps sums of extents far from overflow.
	maxExtent = 1 << 28
	maxArrays = 24
	// surveyBudget is how far to follow a trip to show that an array is scratch.
	surveyBudget = 50_000
)

// An access is a load or store at start + index, where only the index changes in the loop.
type access struct {
	*ir.Value
	array        *array
	start, index loop.Linear
	// descent is how far start lies below its form for each trip, when the trips are not constant.
	descent int32
	// extent bounds the bytes from start on that it can touch, or is zero.
	extent int64
	// cursor is set if the index is a recurrence that only rises.
	cursor *cursor
	group  *group
}

func (a *access) width() int64 { return int64(a.Op.Info().Width) }

// skip is how far into its array the access starts.
func (a *access) skip() int64 { return int64(a.start.Const - a.array.start.Const) }

// An array is the accesses that may well touch the same bytes.
type array struct {
	accesses []*access
	start    loop.Linear
	descent  int32
	// extent counts from start, and is a bound only if bounded.
	extent           int64
	bounded, written bool
	// scratch says that each trip writes it with free values before reading it, so each worker has its own.
	scratch bool
	// It has room bytes at this tile address, if it is scratch or the lead keeps it in its memory.
	place, room int64
}

type memory struct {
	accesses []*access
	accessOf map[*ir.Value]*access
	arrays   []*array
	// resident says that the lead keeps its arrays in tile memory, and needs no cache.
	resident bool
	// recordStart is the tile address of a worker's record, which may reach to the end of the data area.
	recordStart int64
}

func (p *plan) findArrays() error {
	p.accessOf = map[*ir.Value]*access{}
	for _, v := range p.values {
		if v.Kind == ir.Load || v.Kind == ir.Store {
			if v.Imm > math.MaxInt32 {
				return fmt.Errorf("the offset at %v is too large", v.Pos)
			}
			p.accessOf[v] = p.locate(v)
			p.accesses = append(p.accesses, p.accessOf[v])
		}
	}
	for _, a := range p.accesses {
		p.rejoin(a)
	}
	return p.gather()
}

// rejoin moves the scaled terms of a start into the index, if another access starts where this one then does. So
// a[i] and a[j] are one array although only j changes in the loop, or i starts from a value that is not known.
func (p *plan) rejoin(a *access) {
	scaled := loop.Linear{Terms: slices.DeleteFunc(slices.Clone(a.start.Terms), func(t loop.Term) bool { return t.Times <= 1 })}
	start := a.start.Plus(-1, scaled)
	if !scaled.IsConst() && a.cursor == nil && a.descent == 0 && slices.ContainsFunc(p.accesses, func(other *access) bool {
		return other.extent == 0 && other.start.SameTerms(start) && uint32(start.Const-other.start.Const) < fieldBytes
	}) {
		a.start, a.index, a.extent = start, a.index.Plus(1, scaled), 0
	}
}

// locate splits an address, so that the index is least at zero as far as can be seen.
func (p *plan) locate(v *ir.Value) *access {
	x := p.analysis.Address(v)
	a := &access{Value: v, start: loop.Linear{Const: x.Const}}
	extent, bounded := a.width(), true
	for _, t := range x.Terms {
		term := loop.Linear{Terms: []loop.Term{t}}
		if p.analysis.Invariant(p.loop, term) {
			a.start = a.start.Plus(1, term)
			continue
		}
		a.index = a.index.Plus(1, term)
		var low, high int64
		var known bool
		if t.Loop == nil {
			low, high, known = footprint.Bounds(t.Value)
		} else if high, known = p.analysis.ConstantTrips(t.Loop); known {
			high--
		} else if t.Loop == p.loop && t.Times < 0 {
			a.descent = -t.Times
		}
		low, high = low*int64(t.Times), high*int64(t.Times)
		least, span := min(low, high), max(low, high)-min(low, high)
		if known = known && span >= 0 && span < maxExtent; known {
			a.start.Const, a.index.Const, extent = a.start.Const+int32(least), a.index.Const-int32(least), extent+span
		}
		bounded = bounded && known
	}
	if bounded && extent < maxExtent {
		a.extent = extent
	} else if a.cursor = p.findCursor(a.index); a.cursor != nil {
		// It counts from where the loop finds it, since it may be a pointer.
		a.start = a.start.Plus(a.index.Terms[0].Times, p.analysis.At(p.Shape.Initial(a.cursor.root), p.Shape.Preheader))
	}
	return a
}

// gather sorts the accesses into arrays.
func (p *plan) gather() error {
	for _, a := range slices.SortedStableFunc(slices.Values(p.accesses), func(a, b *access) int { return cmp.Compare(a.start.Const, b.start.Const) }) {
		i := slices.IndexFunc(p.arrays, func(g *array) bool {
			return g.start.SameTerms(a.start) && g.descent == a.descent && int64(a.start.Const)-int64(g.start.Const) < g.extent
		})
		if i < 0 {
			if i = len(p.arrays); i == maxArrays {
				return fmt.Errorf("it touches more than %d arrays", maxArrays)
			}
			p.arrays = append(p.arrays, &array{start: a.start, descent: a.descent, bounded: true})
		}
		g := p.arrays[i]
		a.array, g.accesses = g, append(g.accesses, a)
		g.extent = max(g.extent, a.skip()+cmp.Or(a.extent, fieldBytes))
		g.bounded, g.written = g.bounded && a.extent > 0, g.written || a.Kind == ir.Store
	}
	return nil
}

// seenWritten reports whether the profile has seen a store of the loop among the bytes of a load.
func (p *plan) seenWritten(load *access) bool {
	return load.Seen != nil && slices.ContainsFunc(p.accesses, func(a *access) bool {
		return a.Kind == ir.Store && a.Seen != nil && a.Seen.Low < load.Seen.High && load.Seen.Low < a.Seen.High
	})
}

// findScratch marks the arrays that stay in place and that every trip fills before it reads them. Memory gets them
// only from the trips that the loop itself runs, so the first of those must be sure to get to its end.
func (p *plan) findScratch() {
	room := p.layout.StageBytes() / 2
	mayBe := func(g *array) bool {
		return g.written && g.bounded && g.extent <= room && slices.ContainsFunc(g.accesses, func(a *access) bool { return a.Kind == ir.Load }) &&
			!slices.ContainsFunc(g.accesses, func(a *access) bool { return a.index.Stride(p.loop) != 0 })
	}
	if p.loop.IsInnermost() || !slices.ContainsFunc(p.arrays, mayBe) || p.Survey(surveyBudget) != nil || p.MayStop {
		return
	}
	private := map[*ir.Value]bool{}
	for _, a := range p.Accesses {
		private[a.Value] = a.Value.Kind == ir.Load && !a.Exposed || a.Value.Kind == ir.Store && a.Certain
	}
	for _, g := range p.arrays {
		if g.scratch = mayBe(g) && !slices.ContainsFunc(g.accesses, func(a *access) bool { return !private[a.Value] }); g.scratch {
			room -= g.extent
		}
	}
}
