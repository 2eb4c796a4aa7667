// Package footprint finds out which bytes one trip of a loop touches.
//
// The textbook way is to bound each subscript from the limits of the loops around it. But the loops that a Wasm
// compiler leaves are unrolled, have remainder loops and end on !=, and a bound that is a little too wide makes
// neighbouring trips look dependent. So this package runs the trip instead: only the integers that decide
// addresses and branches, with the loop's own counter and its invariants left as symbols. Inner loops are
// followed trip by trip, and a branch that depends on data is followed both ways. With sizes and strides made
// constants by value profiling, the answer is exact, and it holds for every trip.
package footprint

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/jit/loop"
)

// Span is the bytes from Low up to, but not including, High.
type Span struct{ Low, High int64 }

// Bytes is the span's length.
func (s Span) Bytes() int64 { return s.High - s.Low }

// Merge sorts spans and joins those that touch, in place.
func Merge(spans []Span) []Span {
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.Low, b.Low) })
	merged := spans[:0]
	for _, s := range spans {
		if last := len(merged) - 1; last >= 0 && s.Low <= merged[last].High {
			merged[last].High = max(merged[last].High, s.High)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

// Hull is the span from the first of some merged spans to the last.
func Hull(spans []Span) Span { return Span{spans[0].Low, spans[len(spans)-1].High} }

// Access is what one load or store touches in a trip.
type Access struct {
	Value *ir.Value
	// Spans are merged, and count from Base, a form without a constant that may have the loop's counter.
	Base  loop.Linear
	Spans []Span
	// Certain says that it touches every one of those bytes in each trip that gets to its end.
	Certain bool
	// Exposed says that it loads some byte that the trip may not have stored before.
	Exposed bool

	base      int32
	compactAt int
}

// Footprint describes any one trip of a loop.
type Footprint struct {
	Accesses []*Access
	// Work counts the operations that it runs, and Checks those that are loads and stores.
	Work, Checks int64
	// MayStop says that it may trap or leave before its end, if not at a load or store.
	MayStop bool
	// Reached has the blocks that it may run.
	Reached map[*ir.Block]bool
	// Decided has the guards and branches whose condition is always the same, and says whether it is true.
	Decided map[*ir.Value]bool
}

var errTooLong = errors.New("a trip is too long to follow")

// Of follows a trip of a loop that has a shape, for at most budget operations, each some tens of nanoseconds.
// An error says why that cannot be done.
func Of(a *loop.Analysis, l *ir.Loop, budget int) (*Footprint, error) {
	if a.Forest.Irreducible {
		return nil, errors.New("the region has a cycle with several entries")
	}
	w := newWalker(a, l)
	w.budget = budget
	if w.trip(l); w.err != nil {
		return nil, w.err
	}
	for _, access := range w.Accesses {
		access.Base, access.Spans = w.forms[access.base], Merge(access.Spans)
	}
	for _, b := range w.blocks {
		for i := range b.steps {
			if s := &b.steps[i]; s.wasFalse != s.wasTrue {
				w.Decided[s.Value] = s.wasTrue
			}
		}
		w.Reached[b.Block] = b.reached
	}
	return w.Footprint, nil
}

// Prune puts constants in place of the conditions that are decided, which the scalar passes then act on.
func (f *Footprint) Prune(shape *loop.Shape) {
	for _, b := range shape.Blocks {
		for _, v := range slices.Clone(b.Values) {
			if isTrue, decided := f.Decided[v]; decided && isTrue {
				v.Args[0] = ir.Before(v).I32(1)
			} else if decided {
				v.Args[0] = ir.Before(v).I32(0)
			}
		}
	}
}

func (w *walker) record(s *step, address value, certain bool) {
	if !address.known {
		w.err = fmt.Errorf("the address at %v depends on data", s.Pos)
		return
	}
	if s.access == nil {
		s.access = &Access{Value: s.Value, base: address.base, Certain: true, compactAt: 64}
		w.Accesses = append(w.Accesses, s.access)
	}
	a := s.access
	if a.base != address.base {
		w.err = fmt.Errorf("the address at %v moves by a stride that is not constant", s.Pos)
		return
	}
	w.Checks++
	a.Certain = a.Certain && certain && address.isExact()
	span := Span{address.low + int64(s.Imm), address.high + int64(s.Imm) + int64(s.Op.Info().Width)}
	switch {
	case s.Kind == ir.Load:
		a.Exposed = a.Exposed || !w.stored.has(a.base, span)
	case certain && address.isExact():
		w.stored.add(a.base, span)
	}
	if n := len(a.Spans); n > 0 && span.Low <= a.Spans[n-1].High && span.High >= a.Spans[n-1].Low {
		a.Spans[n-1] = Span{min(span.Low, a.Spans[n-1].Low), max(span.High, a.Spans[n-1].High)}
		return
	}
	if a.Spans = append(a.Spans, span); len(a.Spans) >= a.compactAt {
		a.Spans = Merge(a.Spans)
		a.compactAt = 2*len(a.Spans) + 64
	}
}

// A byteSet has a mask for each block of 64 bytes from each base.
type byteSet map[[2]int64]uint64

func (s byteSet) add(base int32, span Span) {
	for block, mask := range span.blocks {
		s[[2]int64{int64(base), block}] |= mask
	}
}

func (s byteSet) has(base int32, span Span) bool {
	for block, mask := range span.blocks {
		if mask&^s[[2]int64{int64(base), block}] != 0 {
			return false
		}
	}
	return true
}

func (s Span) blocks(yield func(block int64, mask uint64) bool) {
	for low := s.Low; low < s.High; low = (low | 63) + 1 {
		if bytes := min(s.High, (low|63)+1) - low; !yield(low>>6, ^uint64(0)>>(64-bytes)<<(low&63)) {
			return
		}
	}
}
