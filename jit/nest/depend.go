package nest

import (
	"cmp"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
)

// Distance is a range of differences between the counters that a loop has at two accesses, ends included.
type Distance struct{ Low, High int64 }

// The directions: the second access is in the same trip as the first, a later one, or an earlier one.
var (
	Same    = Distance{0, 0}
	Later   = Distance{1, maxTrips}
	Earlier = Distance{-maxTrips, -1}
	Any     = Distance{-maxTrips, maxTrips}
)

// common is the loops around both accesses.
func common(x, y *Access) []*ir.Loop {
	i := 0
	for i < min(len(x.Loops), len(y.Loops)) && x.Loops[i] == y.Loops[i] {
		i++
	}
	return x.Loops[:i]
}

// together reports whether two accesses have the same base, and the same strides in the loops that they share.
func together(x, y *Access) bool {
	return x.first.SameTerms(y.first) &&
		!slices.ContainsFunc(common(x, y), func(l *ir.Loop) bool { return x.stride(l) != y.stride(l) })
}

// Depends reports whether one of two accesses may write a byte that the other touches, when the counters at y exceed
// those at x by the given distances. These are for the loops around both, from the outermost; the rest have Any.
// The answer holds once the nest has its Guard.
func (n *Nest) Depends(x, y *Access, distances ...Distance) bool {
	if !x.Writes() && !y.Writes() || !together(x, y) {
		return false
	}
	var terms []term
	shared := common(x, y)
	for i, l := range shared {
		d := Any
		if i < len(distances) {
			d = distances[i]
		}
		if trips, known := n.trips[l]; known {
			d = Distance{max(d.Low, 1-trips), min(d.High, trips-1)}
		}
		if d.Low > d.High {
			return false
		}
		terms = append(terms, newTerm(x.stride(l), d))
	}
	for _, l := range x.Loops[len(shared):] {
		terms = append(terms, newTerm(-x.stride(l), Distance{0, n.trips[l] - 1}))
	}
	for _, l := range y.Loops[len(shared):] {
		terms = append(terms, newTerm(y.stride(l), Distance{0, n.trips[l] - 1}))
	}
	slices.SortFunc(terms, func(a, b term) int { return cmp.Compare(b.times, a.times) })
	gap, patience := int64(y.first.Const-x.first.Const), maxGuesses
	return solvable(terms, 1-y.width()-gap, x.width()-1-gap, &patience)
}

// Carries reports whether any two accesses of the nest depend on each other at the given distances. The outermost
// loop's trips are independent unless it carries Later, and those of the next unless it carries Same, Later.
func (n *Nest) Carries(distances ...Distance) bool {
	for _, x := range n.Accesses {
		if slices.ContainsFunc(n.Accesses, func(y *Access) bool { return n.Depends(x, y, distances...) }) {
			return true
		}
	}
	return false
}

// maxGuesses bounds the search. Rows and columns take a guess or two for each loop.
const maxGuesses = 256

// A term is an unknown in a range, times a factor that is not negative.
type term struct {
	times int64
	Distance
}

func newTerm(times int64, d Distance) term {
	if times < 0 {
		return term{-times, Distance{-d.High, -d.Low}}
	}
	return term{times, d}
}

// solvable reports whether the sum of some terms, the largest factor first, may lie from low to high. It tries each
// value of the first that leaves the others a chance.
func solvable(terms []term, low, high int64, patience *int) bool {
	if len(terms) == 0 || terms[0].times == 0 {
		return low <= 0 && 0 <= high
	}
	first, least, most := terms[0], int64(0), int64(0)
	for _, t := range terms[1:] {
		least, most = least+t.times*t.Low, most+t.times*t.High
	}
	last := min(first.High, floorDiv(high-least, first.times))
	for n := max(first.Low, -floorDiv(most-low, first.times)); n <= last; n++ {
		if *patience--; *patience < 0 || solvable(terms[1:], low-n*first.times, high-n*first.times, patience) {
			return true
		}
	}
	return false
}

func floorDiv(a, b int64) int64 {
	if a < 0 {
		a -= b - 1
	}
	return a / b
}
