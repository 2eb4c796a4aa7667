package stage

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/jit/loop"
	"github.com/rawvm/rawvm/target/mesh"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

// placeArrays makes sure that every access can be kept to its array, and finds room for those in tile memory.
func (p *plan) placeArrays() error {
	p.resident = p.MayAssume(p.checkpoint, ir.StagesFit)
	for _, a := range p.accesses {
		unbounded := p.ordered[a.Args[0]] && a.extent == 0
		p.resident = p.resident && !unbounded
		if !unbounded || a.Kind == ir.Load {
			a.cursor = nil
		} else if a.cursor == nil || !p.ordered[a.cursor.root] || slices.ContainsFunc(a.cursor.headers, func(b *ir.Block) bool { return p.leadOnly[b] }) {
			return fmt.Errorf("the store at %v could go anywhere", a.Pos)
		}
	}
	p.recordStart = int64(p.layout.StageStart)
	for _, g := range p.arrays {
		if g.scratch {
			g.place, g.room, p.recordStart = p.recordStart, g.extent, p.recordStart+wholeWords(g.extent)
		}
	}
	if p.resident = p.resident && p.shareRoom() && p.fencesHold() == nil; !p.resident {
		return p.fencesHold()
	}
	return nil
}

func wholeWords(bytes int64) int64 { return (bytes + mesh.WordBytes - 1) &^ (mesh.WordBytes - 1) }

// onLead reports whether the lead touches an array.
func (p *plan) onLead(g *array) bool {
	return slices.ContainsFunc(g.accesses, func(a *access) bool { return p.ordered[a.Value] })
}

// checked reports whether an access must keep to its array. Through its cache, the lead may load from anywhere.
func (p *plan) checked(a *access) bool {
	return p.resident || a.Kind == ir.Store || !p.ordered[a.Args[0]]
}

// apart reports whether two arrays must have no byte in common.
func (p *plan) apart(g, other *array) bool {
	onWorkers := func(g *array) bool {
		return slices.ContainsFunc(g.accesses, func(a *access) bool { return !p.ordered[a.Value] })
	}
	return g != other && (g.written && (p.resident || onWorkers(other)) || other.written && (p.resident || onWorkers(g)))
}

// fence is the most bytes that an array can have, as far as is known before the loop runs.
func (p *plan) fence(g *array) int64 {
	most := int64(math.MaxUint32)
	if g.bounded {
		most = g.extent
	}
	for _, other := range p.arrays {
		if p.apart(g, other) && g.start.SameTerms(other.start) && g.descent == other.descent {
			most = min(most, int64(uint32(other.start.Const-g.start.Const)))
		}
	}
	return most
}

// shareRoom divides the lead's data area among its arrays. Those that need less than an even share leave the rest.
func (p *plan) shareRoom() bool {
	kept := slices.DeleteFunc(slices.Clone(p.arrays), func(g *array) bool { return !p.onLead(g) })
	slices.SortStableFunc(kept, func(a, b *array) int { return cmp.Compare(p.fence(a), p.fence(b)) })
	next, transfers := int64(p.layout.DataStart), int64(0)
	for i, g := range kept {
		g.place, g.room = next, min(p.fence(g), (int64(p.layout.DataEnd)-next)/int64(len(kept)-i)&^(mesh.WordBytes-1))
		next, transfers = next+wholeWords(g.room), transfers+(g.room-1)/int64(p.Machine.DMABytes)+1
	}
	return transfers <= tilert.MaxPending
}

// fencesHold says why an access is sure or likely to cross its fence, if one is.
func (p *plan) fencesHold() error {
	for _, a := range p.accesses {
		g := a.array
		most, reach := p.fence(g), a.skip()+a.width()
		if p.resident && p.onLead(g) {
			most = g.room
		}
		switch counted := !slices.ContainsFunc(a.index.Terms, func(t loop.Term) bool { return t.Loop == nil }); {
		case !p.checked(a):
			continue
		case a.extent > 0 && (counted || p.unchecked(a)):
			reach = a.skip() + a.extent
		case a.Seen != nil && g.start.IsConst() && g.descent == 0:
			if reach = int64(a.Seen.High) - int64(uint32(g.start.Const)); int64(a.Seen.Low) < int64(uint32(g.start.Const)) {
				return fmt.Errorf("the array at %v has no plain start", a.Pos)
			}
		}
		if reach > most {
			return errors.New("it writes an array that overlaps another")
		}
	}
	return nil
}

// unchecked reports whether an access is kept to its array by its extent, which is checked once before the loop.
func (p *plan) unchecked(a *access) bool {
	return a.extent > 0 && (a.array.scratch || p.ordered[a.Args[0]])
}
