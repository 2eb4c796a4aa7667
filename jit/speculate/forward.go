package speculate

// A read is redundant if every path back from it meets an access to the same place before anything that changes
// it. One search answers that for straight code, for diamonds and around loops. To keep a place in a register
// across a loop is then only to pretend that there is such an access in the preheader, and to put one there if the
// search succeeds. Stores stay, so memory is right at all times; sink.go moves them where it may.
//
// A store that might change the place need not end the search, if a guard or a comparison can vouch for it and
// costs less than the read.

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/jit/alias"
	"github.com/rawvm/rawvm/jit/loop"
	"github.com/rawvm/rawvm/jit/pass"
)

const (
	// maxSearch bounds the blocks and accesses that one search passes.
	maxSearch = 250
	// maxDoubts bounds the stores that it may have to vouch for.
	maxDoubts = 12
	// hostKept is how many places may be kept across one loop on the host. More would only be spilled.
	hostKept = 4
)

type forwarder struct {
	*optimizer
	places
	events [][]*ir.Value
	// visited holds for each block the number of the last search that entered it from below.
	visited  []int
	searches int

	redundant []*ir.Value
	hoists    []hoist
	// kept lists the reads that each loop's preheader will have copies of.
	kept   map[*ir.Block][]*ir.Value
	checks []check
}

type hoist struct {
	read *ir.Value
	loop *ir.Loop
}

// Forward removes the loads and reads of globals whose results are at hand, or can be kept in a register across a
// loop.
func Forward(c *pass.Context, f *ir.Func) {
	w := forwarder{
		optimizer: newOptimizer(c, f), places: newPlaces(), kept: map[*ir.Block][]*ir.Value{},
		events: make([][]*ir.Value, f.NumBlocks()), visited: make([]int, f.NumBlocks()),
	}
	for _, b := range w.Dom.Order {
		if b.Freq < hotFreq {
			continue
		}
		for _, v := range w.eventsOf(b) {
			if isRead(v) && w.of[v] != nil {
				w.consider(v)
			}
		}
	}
	if len(w.redundant) == 0 {
		return
	}
	c.Logf("removes %d reads, with %d moved out of loops, %d guards and %d comparisons", len(w.redundant), len(w.hoists), len(w.agreed), len(w.checks))
	w.guardAgreed()
	for _, h := range w.hoists {
		w.reread(h.read, w.Forest.Preheader(h.loop).Terminator())
	}
	w.recover()
	for _, read := range w.redundant {
		w.replace(read)
	}
	w.finish(f)
	c.Untidy = true
}

// eventsOf lists the values of a block that have a place or write something.
func (w *forwarder) eventsOf(b *ir.Block) []*ir.Value {
	if w.events[b.ID] == nil {
		w.events[b.ID] = []*ir.Value{}
		for _, v := range b.Values {
			if w.note(w.Analysis, v) != nil || v.Effects().Writes != 0 {
				w.events[b.ID] = append(w.events[b.ID], v)
			}
		}
	}
	return w.events[b.ID]
}

// reread writes a copy of a read before another value.
func (w *forwarder) reread(read, next *ir.Value) {
	at, in := ir.Before(next), next.Block
	w.copyOf(read, at, func() *ir.Value {
		if base := read.Args[0]; (base.Block != in || next.Kind.Terminates()) && w.Dom.Dominates(base.Block, in) {
			return base
		}
		return w.writer.Write(at, w.of[read].address.Plus(-1, loop.Linear{Const: int32(read.Imm)}))
	})
}

func (w *forwarder) consider(read *ir.Value) {
	if w.attempt(read, nil) {
		return
	}
	for _, l := range w.around(read, read) {
		preheader := w.Forest.Preheader(l)
		room := w.Machine != nil || len(w.kept[preheader]) < hostKept
		if preheader != nil && room && preheader.Freq < read.Block.Freq && w.Invariant(l, w.of[read].address) && w.attempt(read, l) {
			return
		}
	}
}

// attempt decides to remove a read if that is possible and pays, with a copy before a loop unless that is nil.
func (w *forwarder) attempt(read *ir.Value, from *ir.Loop) bool {
	s := search{forwarder: w, read: read, origin: w.origin(read), budget: maxSearch}
	b := w.newBargain()
	if from != nil {
		s.supplier = w.Forest.Preheader(from)
		b.cost = w.cost(read) * s.supplier.Freq
	}
	if !s.run() || from != nil && !w.comesFirst(read, from) && !w.claimInBounds(&b, from, read) {
		return false
	}
	checks := w.checks
	for _, store := range s.doubts {
		if !w.claimApart(&b, read, store) && !w.compare(&checks, &b.cost, read, store) {
			return false
		}
	}
	if b.cost > 0 && b.cost >= w.cost(read)*read.Block.Freq {
		return false
	}
	w.agreed, w.checks, w.redundant = b.claims, checks, append(w.redundant, read)
	if from != nil {
		w.hoists, w.kept[s.supplier] = append(w.hoists, hoist{read, from}), append(w.kept[s.supplier], read)
	}
	return true
}

// comesFirst reports whether a loop starts with a read, but for others that can only trap in the same way.
func (w *forwarder) comesFirst(read *ir.Value, l *ir.Loop) bool {
	i := slices.IndexFunc(l.Header.Values, func(v *ir.Value) bool { return v == read || !isRead(v) && !v.IsPure() })
	return l.Header.Values[i] == read
}

// origin is the block above which a read's address means nothing: the latest that defines a part of it.
func (w *forwarder) origin(read *ir.Value) *ir.Block {
	latest := w.Func.Entry()
	for _, t := range w.of[read].address.Terms {
		var b *ir.Block
		if t.Loop != nil {
			b = t.Loop.Header
		} else {
			b = t.Value.Block
		}
		if w.Dom.Dominates(latest, b) {
			latest = b
		}
	}
	return latest
}

type search struct {
	*forwarder
	read *ir.Value
	// supplier, if not nil, is taken to end with a copy of the read.
	origin, supplier *ir.Block
	budget           int
	// doubts are the stores on the way that may change the place, though none has been seen to.
	doubts []*ir.Value
}

func (s *search) run() bool {
	s.searches++
	events := s.eventsOf(s.read.Block)
	return s.back(s.read.Block, events[:slices.Index(events, s.read)])
}

// back reports whether every path back through some events, and on through the top of their block, is supplied.
func (s *search) back(b *ir.Block, events []*ir.Value) bool {
	for _, v := range slices.Backward(events) {
		switch s.budget--; {
		case s.budget < 0:
			return false
		case s.supplies(v, s.read):
			return s.vouches(v)
		case !s.Clobbers(v, s.read):
		case s.of[v] == s.of[s.read] || !s.seenApart(s.read, v) || len(s.doubts) == maxDoubts:
			return false
		default:
			s.doubts = append(s.doubts, v)
		}
	}
	if s.budget--; b == s.origin || s.budget < 0 {
		return false
	}
	for _, p := range b.Preds {
		if s.visited[p.ID] == s.searches {
			continue
		}
		s.visited[p.ID] = s.searches
		if i := slices.IndexFunc(s.kept[p], func(v *ir.Value) bool { return s.supplies(v, s.read) }); i >= 0 {
			if !s.vouches(s.kept[p][i]) {
				return false
			}
		} else if p != s.supplier && !s.back(p, s.eventsOf(p)) {
			return false
		}
	}
	return true
}

// vouches reports whether the read cannot trap once an access to its place has not. An offset does not wrap, so
// with a larger one it still might.
func (s *search) vouches(earlier *ir.Value) bool {
	return !alias.IsAccess(earlier) || s.read.Imm <= earlier.Imm || s.InBounds(s.read)
}
