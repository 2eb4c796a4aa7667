package stage

import (
	"fmt"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
)

// A group is accesses of one block with the same free index. They share a check, and a word of the record.
type group struct {
	accesses []*access
	// index is in no block. It stands for the index wherever words are listed.
	index *ir.Value
}

// A filter is an inner loop in which the lead has work only on one side of one branch. Trips that take the other side
// leave nothing in the record, which has a 1 before each of the rest and a 0 at the loop's end.
type filter struct {
	branch, work, latch *ir.Block
}

// record says what passes from a worker to the lead.
type record struct {
	// needed has the blocks that matter to the lead, and followed those whose branch it takes.
	needed, followed map[*ir.Block]bool
	// counted gives the trips of the inner loops that the lead counts for itself, by their latches.
	counted map[*ir.Block]int64
	// filters has each filter by its branch and by its latch.
	filters map[*ir.Block]*filter
	// sent lists the words that each block adds to the record.
	sent map[*ir.Block][]*ir.Value
}

func (p *plan) findRecord() error {
	p.findGroups()
	p.findNeeded()
	p.counted, p.filters, p.sent = map[*ir.Block]int64{}, map[*ir.Block]*filter{}, map[*ir.Block][]*ir.Value{}
	for _, l := range p.analysis.Forest.Loops {
		if l == p.loop || !p.inside(l.Header) {
			continue
		}
		shape := p.analysis.Shape(l)
		if !p.followed[shape.Latch] || p.ordered[shape.Latch.Terminator()] {
			continue
		}
		if f := p.findFilter(l); f != nil {
			p.filters[f.branch], p.filters[f.latch] = f, f
		} else if trips, known := p.analysis.ConstantTrips(l); known {
			p.counted[shape.Latch] = trips
		}
	}
	for _, v := range p.values {
		for i, arg := range p.leadOperands(v) {
			at := v.Block
			if v.Kind == ir.Phi {
				at = at.Preds[i]
			}
			if p.ordered[arg] || arg.Block != nil && !p.analysis.Inside(p.loop, arg) || p.sender(arg, at) != nil {
				continue
			}
			if arg.Type == op.V128 {
				return fmt.Errorf("the vector at %v would have to cross the network", arg.Pos)
			}
			p.sent[p.host(at)] = append(p.sent[p.host(at)], arg)
		}
	}
	return nil
}

func (p *plan) findGroups() {
	var groups []*group
	for _, a := range p.accesses {
		if p.ordered[a.Args[0]] || a.array.scratch || len(a.index.Terms) == 0 {
			continue
		}
		i := slices.IndexFunc(groups, func(g *group) bool {
			first := g.accesses[0]
			return first.Block == a.Block && first.index.SameTerms(a.index)
		})
		if i < 0 {
			i, groups = len(groups), append(groups, &group{index: p.analysis.Func.NewValue(ir.Phi, op.I32)})
		}
		a.group, groups[i].accesses = groups[i], append(groups[i].accesses, a)
	}
}

func (p *plan) findNeeded() {
	p.needed, p.followed = map[*ir.Block]bool{p.loop.Header: true, p.Shape.Latch: true}, map[*ir.Block]bool{}
	for _, v := range p.values {
		if !p.ordered[v] {
			continue
		}
		p.needed[v.Block], p.needed[p.host(v.Block)] = true, true
		for _, pred := range v.Block.Preds {
			p.needed[pred] = p.needed[pred] || v.Kind == ir.Phi
		}
	}
	for changed := true; changed; {
		changed = false
		for b, decided := range p.decides {
			if !p.followed[b] && slices.ContainsFunc(decided, func(b *ir.Block) bool { return p.needed[b] }) {
				p.followed[b], p.needed[b], changed = true, true, true
			}
		}
	}
}

// leadOperands are those that the lead needs for a value.
func (p *plan) leadOperands(v *ir.Value) []*ir.Value {
	switch a := p.accessOf[v]; {
	case v.Kind == ir.Branch && p.followed[v.Block] && p.counted[v.Block] == 0 && p.filters[v.Block] == nil:
		return v.Args
	case !p.ordered[v] || v.Kind == ir.Branch:
		return nil
	case a != nil && a.group != nil:
		return append([]*ir.Value{a.group.index}, v.Args[1:]...)
	case a != nil && len(a.index.Terms) == 0 && p.checked(a):
		return v.Args[1:]
	default:
		return v.Args
	}
}

// sender is the nearest dominator of a block that records a value, or nil.
func (p *plan) sender(v *ir.Value, at *ir.Block) *ir.Block {
	for ; p.inside(at); at = p.analysis.Dom.Parent(at) {
		if slices.Contains(p.sent[at], v) {
			return at
		}
	}
	return nil
}

// findFilter reads an inner loop as a filter. The lead then makes one trip for each that has work, and one idle trip.
func (p *plan) findFilter(l *ir.Loop) *filter {
	shape := p.analysis.Shape(l)
	f := &filter{latch: shape.Latch}
	for _, b := range shape.Blocks {
		if p.followed[b] && b != f.latch && f.branch == nil {
			f.branch = b
		}
	}
	if f.branch == nil || len(shape.SideExits) > 0 || p.analysis.Forest.Of(f.branch) != l || p.ordered[f.branch.Terminator()] {
		return nil
	}
	join := p.meet[f.branch]
	idle := f.branch.SuccIndex(join)
	if idle < 0 {
		return nil
	}
	f.work = f.branch.Succs[1-idle]
	// resting is what a value is after an idle trip.
	resting := func(v *ir.Value) *ir.Value {
		if v.Kind == ir.Phi && v.Block == join {
			return v.Args[join.PredIndex(f.branch)]
		}
		return v
	}
	for _, v := range p.values {
		within := p.analysis.Forest.Contains(l, v.Block)
		switch {
		case within && v.Kind == ir.Branch && p.followed[v.Block] && v.Block != f.branch && v.Block != f.latch && !slices.Contains(p.decides[f.branch], v.Block):
			return nil
		case !p.ordered[v] || slices.Contains(p.decides[f.branch], v.Block):
		case !within:
			if slices.ContainsFunc(v.Args, func(arg *ir.Value) bool { return p.ordered[arg] && arg.Block == l.Header }) {
				return nil
			}
		case v.Kind == ir.Phi && v.Block == l.Header && resting(shape.Next(v)) == v:
		case v.Kind == ir.Phi && v.Block == join && resting(v).Block == l.Header && p.ordered[resting(v)] && shape.Next(resting(v)) == v:
		default:
			return nil
		}
	}
	return f
}
