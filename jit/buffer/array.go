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
	// Rows are moved one by one when they cover at most one part in sparseRatio of their hull.
	sparseRatio = 2
	maxRows     = 4096
)

// An array is the accesses that share a buffer. Trip i touches extent bytes from first + i·stride, or some rows of
// rowBytes among them, pitch apart. An array with stride zero stays in its buffer throughout.
//
// The buffer has one of three shapes. Mostly it is a plain copy of the bytes. If the trips move along the rows, as
// when an inner loop walks down a column, each row has a lane of the buffer to itself. If they move from one row
// to the next, the rows are packed end to end.
type array struct {
	accesses        []*footprint.Access
	spans           []footprint.Span
	base, first     loop.Linear
	stride, extent  int64
	rowBytes, pitch int64
	// read says that a trip may load what it has not stored itself.
	read, written bool
	// overwritten says that every trip that gets to its end writes all its bytes.
	overwritten bool
	// slack is how far below first an access's operand may lie, before its offset is added.
	slack int64

	// In each of the buffer's lanes a trip has width bytes, which lie advance beyond those of the last.
	lanes, width, advance int64
	packed                bool
	// The buffer starts at a tile address, with its lanes laneBytes apart.
	start, laneBytes int64
}

func abs(n int64) int64 { return max(n, -n) }

// pace is how far the array moves through its buffer in a trip.
func (g *array) pace() int64 { return abs(g.advance) }

// halo is the bytes of a lane that a trip shares with the next, and gap those between the two.
func (g *array) halo() int64 { return max(g.width-g.pace(), 0) }
func (g *array) gap() int64  { return max(g.pace()-g.width, 0) }

// window is the bytes of a lane that some consecutive trips touch.
func (g *array) window(trips int64) int64 { return (trips-1)*g.pace() + g.width }

// transfers is how many it takes to move what is new in some trips.
func (g *array) transfers(trips int64) int64 {
	if g.packed {
		return trips
	}
	return g.lanes
}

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
		g.measure(a, l, trips)
	}
	return arrays
}

// reaches reports whether an access at higher addresses belongs to the array: it is near, or one of the two
// writes what the other touches on another trip.
func (g *array) reaches(access *footprint.Access, trips int64) bool {
	distance := access.Spans[0].Low - footprint.Hull(g.spans).High
	return distance <= max(nearBytes, abs(g.stride)) ||
		(g.written || access.Value.Kind == ir.Store) && distance < (trips-1)*abs(g.stride)
}

func (g *array) measure(a *loop.Analysis, l *ir.Loop, trips int64) {
	hull := footprint.Hull(g.spans)
	g.first, g.extent = g.base.First(l).Plus(1, loop.Linear{Const: int32(hull.Low)}), hull.Bytes()
	g.lanes, g.width, g.advance = 1, g.extent, g.stride
	if pitch := abs(g.stride); g.hasRows(a, pitch) {
		g.packed, g.width, g.advance = true, (g.extent/pitch+1)*g.rowBytes, g.stride/pitch*g.rowBytes
	} else if pitch := g.guessPitch(); g.hasRows(a, pitch) && max(trips-1, 1)*abs(g.stride) <= pitch-g.rowBytes {
		g.lanes, g.width = g.extent/pitch+1, g.rowBytes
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
	g.overwritten = covered == g.lanes*g.width
}

// guessPitch is the distance from the first span to the one after the widest gap near the start.
func (g *array) guessPitch() (pitch int64) {
	widest := int64(0)
	for i, s := range g.spans[1:min(len(g.spans), 16)] {
		if gap := s.Low - g.spans[i].High; gap > widest {
			widest, pitch = gap, s.Low-g.spans[0].Low
		}
	}
	return pitch
}

// hasRows reports whether the spans lie in short rows with a pitch, and each address can be split into a row and
// a column. It sets the array's rows.
func (g *array) hasRows(a *loop.Analysis, pitch int64) bool {
	if pitch == 0 || g.extent/pitch > maxRows {
		return false
	}
	g.rowBytes, g.pitch = 0, pitch
	for _, s := range g.spans {
		g.rowBytes = max(g.rowBytes, (s.Low-g.spans[0].Low)%pitch+s.Bytes())
	}
	return g.rowBytes*sparseRatio <= pitch && pitch-g.rowBytes > nearBytes && g.extent%pitch == g.rowBytes &&
		!slices.ContainsFunc(g.accesses, func(access *footprint.Access) bool { return !g.keepsToRow(a, g.within(a, access)) })
}

// keepsToRow reports whether the part of an offset that is not whole rows stays within a row.
func (g *array) keepsToRow(a *loop.Analysis, x loop.Linear) bool {
	low := int64(x.Const) % g.pitch
	high := low
	for _, t := range x.Terms {
		if t.Loop == nil {
			return false
		}
		if int64(t.Times)%g.pitch != 0 {
			trips, known := a.ConstantTrips(t.Loop)
			if !known || trips > g.pitch {
				return false
			}
			low, high = low+min(int64(t.Times)*(trips-1), 0), high+max(int64(t.Times)*(trips-1), 0)
		}
	}
	return x.Const >= 0 && low >= 0 && high < g.rowBytes
}

// inBuffer turns an offset within a trip's bytes into one within their buffer.
func (g *array) inBuffer(x loop.Linear) loop.Linear {
	rowStep := g.laneBytes
	if g.packed {
		rowStep = g.rowBytes
	} else if g.lanes == 1 {
		return x
	}
	y := loop.Linear{Const: int32(int64(x.Const)/g.pitch*rowStep + int64(x.Const)%g.pitch)}
	for _, t := range x.Terms {
		if int64(t.Times)%g.pitch == 0 {
			t.Times = int32(int64(t.Times) / g.pitch * rowStep)
		}
		y = y.Plus(t.Times, loop.Counter(t.Loop))
	}
	return y
}

// within is an access's address less that of the trip's first byte.
func (g *array) within(a *loop.Analysis, access *footprint.Access) loop.Linear {
	return a.Address(access.Value).Plus(-1, g.base).Plus(-1, loop.Linear{Const: int32(g.spans[0].Low)})
}
