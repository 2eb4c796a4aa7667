package buffer

import (
	"cmp"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/jit/footprint"
	"github.com/rawvm/rawvm/jit/loop"
)

const (
	// Accesses closer than nearBytes share a buffer, since a transfer of its own would cost more than the gap.
	nearBytes = 64
	// Rows are moved one by one when they cover less than one part in sparseRatio of their hull.
	sparseRatio = 3
	// maxSpans bounds the rows of an array.
	maxSpans = 4096
)

// An array is the accesses that share a buffer. Trip i touches rows of width bytes, pitch apart, of which the
// first starts at first + i·stride. Most arrays have one row. One with stride zero stays in its buffer throughout.
type array struct {
	accesses           []*footprint.Access
	spans              []footprint.Span
	base, first        loop.Linear
	stride             int64
	rows, width, pitch int64
	// read says that a trip may load what it has not stored itself.
	read, written bool
	// overwritten says that every trip that gets to its end writes all its bytes.
	overwritten bool
	// slack is how far below first an access's operand may lie, before its offset is added.
	slack int64

	// The buffer starts at a tile address, with its rows tilePitch apart.
	start, tilePitch int64
}

// pace is how far the array moves in a trip.
func (g *array) pace() int64 { return max(g.stride, -g.stride) }

// halo is the bytes that a trip shares with the next, and gap those between the two.
func (g *array) halo() int64 { return max(g.width-g.pace(), 0) }
func (g *array) gap() int64  { return max(g.pace()-g.width, 0) }

// window is the bytes of a row that some consecutive trips touch.
func (g *array) window(trips int64) int64 { return (trips-1)*g.pace() + g.width }

// extent is the bytes from the start of a trip's first row to the end of its last.
func (g *array) extent() int64 { return (g.rows-1)*g.pitch + g.width }

// findArrays groups the accesses of a loop that goes round so many times, or 0 if that is not known.
func findArrays(a *loop.Analysis, l *ir.Loop, accesses []*footprint.Access, trips int64) []*array {
	accesses = slices.Clone(accesses)
	slices.SortStableFunc(accesses, func(x, y *footprint.Access) int { return cmp.Compare(x.Spans[0].Low, y.Spans[0].Low) })
	var arrays []*array
	for _, access := range accesses {
		g := &array{base: access.Base, stride: int64(access.Base.Stride(l))}
		for _, earlier := range slices.Backward(arrays) {
			if earlier.base.SameTerms(g.base) {
				if earlier.reaches(access, trips) {
					g = earlier
				}
				break
			}
		}
		if len(g.accesses) == 0 {
			arrays = append(arrays, g)
		}
		g.accesses, g.spans = append(g.accesses, access), footprint.Merge(append(g.spans, access.Spans...))
		g.written, g.read = g.written || access.Value.Kind == ir.Store, g.read || access.Exposed
	}
	for _, g := range arrays {
		g.measure(a, l)
	}
	return arrays
}

// reaches reports whether an access at higher addresses belongs to the array: it is near, or one of the two
// writes what the other touches on another trip.
func (g *array) reaches(access *footprint.Access, trips int64) bool {
	distance := access.Spans[0].Low - footprint.Hull(g.spans).High
	return distance <= max(nearBytes, g.pace()/2) || (g.written || access.Value.Kind == ir.Store) && distance < (trips-1)*g.pace()
}

func (g *array) measure(a *loop.Analysis, l *ir.Loop) {
	hull := footprint.Hull(g.spans)
	g.first = g.base.First(l).Plus(1, loop.Linear{Const: int32(hull.Low)})
	g.rows, g.width = 1, hull.Bytes()
	if pitch, width, regular := g.findRows(); regular && !slices.ContainsFunc(g.accesses, func(access *footprint.Access) bool {
		return !movesByRows(g.within(a, access), pitch)
	}) {
		g.rows, g.width, g.pitch = (hull.Bytes()+pitch-1)/pitch, width, pitch
	}
	var certain []footprint.Span
	for _, access := range g.accesses {
		g.slack = max(g.slack, hull.Low-(access.Spans[0].Low-int64(access.Value.Imm)))
		if access.Certain && access.Value.Kind == ir.Store {
			certain = append(certain, access.Spans...)
		}
	}
	covered := int64(0)
	for _, s := range footprint.Merge(certain) {
		covered += s.Bytes()
	}
	g.overwritten = covered == g.rows*g.width
}

// findRows reports whether the spans are short and evenly spaced, as when an inner loop walks down a column.
func (g *array) findRows() (pitch, width int64, regular bool) {
	if len(g.spans) < 2 || len(g.spans) > maxSpans {
		return 0, 0, false
	}
	// The first row ends at the widest gap near the start.
	low, widest := g.spans[0].Low, int64(0)
	for i, s := range g.spans[1:min(len(g.spans), 16)] {
		if gap := s.Low - g.spans[i].High; gap > widest {
			widest, pitch = gap, s.Low-low
		}
	}
	for _, s := range g.spans {
		width = max(width, (s.Low-low)%pitch+s.Bytes())
	}
	return pitch, width, width*sparseRatio <= pitch && pitch-width > nearBytes && footprint.Hull(g.spans).Bytes()%pitch == width
}

// within is an access's address less that of the trip's first byte.
func (g *array) within(a *loop.Analysis, access *footprint.Access) loop.Linear {
	return a.Address(access.Value).Plus(-1, g.base).Plus(-1, loop.Linear{Const: int32(g.spans[0].Low)})
}

// movesByRows reports whether an address stays in its column.
func movesByRows(x loop.Linear, pitch int64) bool {
	return x.Const >= 0 && !slices.ContainsFunc(x.Terms, func(t loop.Term) bool { return t.Loop == nil || int64(t.Times)%pitch != 0 })
}
