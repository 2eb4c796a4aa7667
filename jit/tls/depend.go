package tls

// Guesses about what the trips share. The profile sees across the trips of short loops only, since it watches a
// few hundred instructions at a time. For the others there is the shape of their addresses, and the first round.

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/jit/alias"
	"github.com/rawvm/rawvm/jit/loop"
)

const (
	// maxAccesses bounds the work of comparing them all.
	maxAccesses = 400
	// Accesses that were seen within nearBytes of each other are taken to be in one array.
	nearBytes = 8
	// A store that runs on fewer than this share of the trips only causes a rollback now and then.
	rarely = 0.01
)

// checkDependences says why trips would often need what earlier ones wrote, if they would.
func (s *speculator) checkDependences() error {
	if len(s.accesses) > maxAccesses {
		return fmt.Errorf("it has %d accesses", len(s.accesses))
	}
	resumes := s.analysis.Forest.Checkpoint(s.loop).Snapshot.Innermost()
	scratch, output := false, len(s.partial) > 0
	for _, v := range s.accesses {
		switch {
		case v.Kind == ir.Load:
			if v.Seen != nil && slices.Contains(v.Seen.Carried, ir.Site{Func: resumes.Func, PC: resumes.PC}) {
				return fmt.Errorf("the load at %v was seen to take what an earlier trip wrote", v.Pos)
			}
		case s.moves(v):
			output = true
			if i := slices.IndexFunc(s.accesses, func(load *ir.Value) bool { return load.Kind == ir.Load && (s.trails(load, v) || s.piles(load, v)) }); i >= 0 {
				return fmt.Errorf("the load at %v seems to take what an earlier trip writes at %v", s.accesses[i].Pos, v.Pos)
			}
		case s.perTrip(v.Block) >= rarely:
			scratch = true
			first := s.accesses[slices.IndexFunc(s.accesses, func(other *ir.Value) bool { return !s.moves(other) && s.mayMeet(v, other) })]
			if first.Kind == ir.Load && s.surelyPrecedes(first, v) {
				return fmt.Errorf("every trip reads at %v what it then writes at %v", first.Pos, v.Pos)
			}
		}
	}
	if scratch && !output {
		return errors.New("every trip writes the same bytes")
	}
	return nil
}

// trails reports whether a load follows a store through an array, a few trips behind.
func (s *speculator) trails(load, store *ir.Value) bool {
	const fewTrips = 8
	x, y := s.analysis.Address(load), s.analysis.Address(store)
	stride, gap := int64(y.Stride(s.loop)), int64(y.Const-x.Const)
	switch {
	case stride == 0 || x.Stride(s.loop) != y.Stride(s.loop):
		return false
	case x.SameTerms(y):
	case load.Seen == nil || store.Seen == nil || s.analysis.Forest.Of(load.Block) != s.analysis.Forest.Of(store.Block):
		// Only accesses of one loop are watched in the same trips.
		return false
	case 2*store.Seen.Count <= load.Seen.Count:
		// The store was not seen in the same trips as the load, so their lowest addresses say nothing of the gap.
		return false
	default:
		gap = int64(store.Seen.Low - load.Seen.Low)
	}
	if stride < 0 {
		stride, gap = -stride, -gap
	}
	// Inner loops cover most of a row, so that it matters little where in it the two are.
	slack := min(alias.Width(load), alias.Width(store)) - 1
	if s.analysis.Forest.Of(store.Block) != s.loop {
		slack = max(slack, stride/fewTrips)
	}
	behind := (gap + stride/2) / stride
	return behind >= 1 && behind <= fewTrips && max(gap-behind*stride, behind*stride-gap) <= slack
}

// piles reports whether an inner loop updates the elements of a table, so often that the trips must share some.
func (s *speculator) piles(load, store *ir.Value) bool {
	x, seen := s.analysis.Address(store), store.Seen
	return seen != nil && s.analysis.Forest.Of(store.Block) != s.loop && !s.isRegular(store) && x.Stride(s.loop) == 0 &&
		s.sameAddress(load, store) && s.trips()*s.perTrip(store.Block)*float64(alias.Width(store)) > float64(seen.High-seen.Low)
}

func (s *speculator) sameAddress(a, b *ir.Value) bool {
	x, y := s.analysis.Address(a), s.analysis.Address(b)
	return x.SameTerms(y) && x.Const == y.Const
}

// surelyPrecedes reports whether a load that stands before a store does not just read what that wrote on an earlier
// trip of an inner loop.
func (s *speculator) surelyPrecedes(load, store *ir.Value) bool {
	a, inner := s.analysis, s.analysis.Forest.Of(load.Block)
	for inner != s.loop && inner.Parent != s.loop {
		inner = inner.Parent
	}
	return inner == s.loop || !a.Forest.Contains(inner, store.Block) || s.sameAddress(load, store)
}

// moves reports whether an access's address depends on the trip.
func (s *speculator) moves(access *ir.Value) bool { return s.moving[access.Args[0]] }

// array is the part of an address that stays the same throughout the loop.
func (s *speculator) array(access *ir.Value) (base loop.Linear) {
	for _, t := range s.analysis.Address(access).Terms {
		if t.Value != nil && !s.analysis.Inside(s.loop, t.Value) {
			base.Terms = append(base.Terms, t)
		}
	}
	return base
}

// mayMeet reports whether two accesses look as if they were in one array.
func (s *speculator) mayMeet(a, b *ir.Value) bool {
	if x, y := a.Seen, b.Seen; x != nil && y != nil {
		return x.Low < y.High+nearBytes && y.Low < x.High+nearBytes
	}
	return s.array(a).SameTerms(s.array(b))
}

// needsExactMarks reports whether a load could raise false conflicts if all the words that it touched counted as
// read: because it reads scratch, or part of a word that another trip may write.
func (s *speculator) needsExactMarks(load *ir.Value) bool {
	width := alias.Width(load)
	return slices.ContainsFunc(s.accesses, func(v *ir.Value) bool {
		if v.Kind != ir.Store || width >= nearBytes && s.moves(v) {
			return false
		}
		if base := s.array(v); len(base.Terms) > 0 && base.SameTerms(s.array(load)) {
			return true
		}
		return s.mayMeet(v, load) && (width != nearBytes/2 || !s.areOtherRows(v, load))
	})
}

// areOtherRows reports whether two accesses walk from pointers that each trip loads, and have not been seen to meet.
// Such rows may alternate in memory, but allocators keep them a word apart.
func (s *speculator) areOtherRows(a, b *ir.Value) bool {
	row := func(access *ir.Value) *ir.Value {
		for _, t := range s.analysis.Address(access).Terms {
			if t.Value != nil && t.Value.Kind == ir.Load && t.Times == 1 && s.moving[t.Value] {
				return t.Value
			}
		}
		return nil
	}
	return row(a) != nil && row(b) != nil && row(a) != row(b) && ir.SeenApart(a.Seen, b.Seen)
}
