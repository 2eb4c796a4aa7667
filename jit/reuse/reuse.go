// Package reuse keeps in registers what a block would load again, in the same trip or in the next.
//
// Each load is paired with the latest access to the same bytes, if no store in between may touch them. Taking the
// value from there costs a register over the distance between the two, so pairs are taken shortest first, for as long
// as the block's own values leave registers free. A load that is left stays cheaper than a spill would be.
//
// Within a trip it looks only at raw accesses, since value numbering knows the others.
package reuse

import (
	"cmp"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/loop"
	"github.com/rawvm/rawvm/jit/pass"
)

const (
	// spareRegisters are for the runtime, and for the scheduler to hide latencies with.
	spareRegisters = 26
	hostRegisters  = 12
	// maxDistance bounds the values between a pair, and so the time that each takes.
	maxDistance = 1024
	minTrips    = 3
)

// Loads removes loads whose value is at hand, and raw stores that are overwritten unread.
func Loads(c *pass.Context, f *ir.Func) {
	a := loop.Analyze(f)
	w, by := a.Writer(), map[*ir.Value]*ir.Value{}
	var uses []int32
	for _, b := range f.Blocks {
		r := reuser{Context: c, analysis: a, block: b, by: by}
		if l := a.Forest.Headed(b); l != nil && len(l.Blocks) == 1 && a.Copyable(l) && a.Shape(l).Trips() >= minTrips {
			r.shape = a.Shape(l)
		} else if c.Machine == nil || !slices.ContainsFunc(b.Values, func(v *ir.Value) bool { return v.Kind.IsRaw() }) {
			continue
		}
		if r.pair(); len(r.within)+len(r.across) > 0 {
			if uses == nil {
				uses = f.Uses()
			}
			r.measurePressure(uses)
			r.takeWithin()
			r.takeAcross(w)
		}
		r.sweep()
	}
	if len(by) == 0 {
		return
	}
	for v := range f.All {
		for i, arg := range v.Args {
			v.Args[i] = resolve(by, arg)
		}
	}
	c.Untidy = true
}

func resolve(by map[*ir.Value]*ir.Value, v *ir.Value) *ir.Value {
	for by[v] != nil {
		v = by[v]
	}
	return v
}

// A pair is a load, and the earlier access that has its value.
type pair struct{ source, load *access }

type reuser struct {
	*pass.Context
	analysis *loop.Analysis
	block    *ir.Block
	// shape is nil unless the block is a loop.
	shape *loop.Shape
	// by gives what stands for each load that is removed.
	by map[*ir.Value]*ir.Value

	// accesses has an entry for each value of the block, which is nil for other kinds.
	accesses       []*access
	within, across []pair
	// pressure counts the live values before each value, and lives gives the range of each.
	pressure []int
	lives    map[*ir.Value]*life
}

type life struct {
	from, to int
	uses     int32
}

// pair finds the pairs.
func (r *reuser) pair() {
	var bases loop.Bases
	var known, written memory
	var exposed []*access
	// A cached load may trap, so only another such load may have come first if it is to move before the loop.
	stopped, clobbered := false, false
	r.accesses = make([]*access, len(r.block.Values))
	for i, v := range r.block.Values {
		if !v.IsAccess() || v.Args[0].Type != op.I32 {
			if e := v.Effects(); e.Writes&ir.Bytes != 0 {
				known, clobbered = memory{}, true
			} else {
				stopped = stopped || e.Writes != 0 || e.Flags&(ir.Traps|ir.Leaves) != 0
			}
			continue
		}
		x := newAccess(r.analysis, &bases, v, i)
		r.accesses[i] = x
		switch source := known.at(x, 0); {
		case x.writes():
			known.forget(x)
			written.add(x)
			stopped = true
		case source != nil:
			if v.Kind == ir.RawLoad && source.supplies(x) && i-source.position <= maxDistance {
				r.within = append(r.within, pair{source, x})
			}
		case r.shape != nil && !clobbered && !written.mayTouch(x) && (v.Kind == ir.RawLoad || !stopped):
			exposed = append(exposed, x)
		}
		known.add(x)
	}
	for _, x := range exposed {
		l := r.shape.Loop
		source := known.at(x, x.form.Stride(l))
		// The host loads as cheaply as it moves, but takes long to get back what it has just stored.
		if source != nil && source.supplies(x) && r.analysis.Invariant(l, x.form.First(l)) && (r.Machine != nil || source.writes()) {
			r.across = append(r.across, pair{source, x})
		}
	}
}

func (r *reuser) measurePressure(uses []int32) {
	end := len(r.block.Values)
	r.lives, r.pressure = map[*ir.Value]*life{}, make([]int, end+1)
	for i, v := range r.block.Values {
		for _, arg := range v.Args {
			if v.Kind == ir.Checkpoint || arg.Kind == ir.Const && arg.Type != op.F64 {
				continue
			}
			if r.lives[arg] == nil {
				r.lives[arg] = &life{}
			}
			r.lives[arg].to = i
			r.lives[arg].uses++
		}
		if v.Type != op.None {
			r.lives[v] = &life{from: i, to: i}
		}
	}
	// A pointer plus a constant takes no register, since the constant will move into the offsets of its accesses.
	for _, x := range r.accesses {
		if x != nil && x.Kind.IsRaw() && x.Args[0].Is(op.I32Add) && x.Args[0].Args[1].Kind == ir.Const {
			delete(r.lives, x.Args[0])
		}
	}
	for v, l := range r.lives {
		if v.Block == r.block && v.Kind != ir.Phi && int(v.ID) < len(uses) && uses[v.ID] > l.uses || v.Block != r.block && r.shape != nil {
			l.to = end
		}
		r.pressure[l.from]++
		r.pressure[l.to]--
	}
	for i := range end {
		r.pressure[i+1] += r.pressure[i]
	}
}

// reserve takes a register over some ranges, if there is one.
func (r *reuser) reserve(ranges ...[]int) bool {
	registers := hostRegisters
	if r.Machine != nil {
		registers = r.Machine.IntRegs - spareRegisters
	}
	if slices.ContainsFunc(ranges, func(live []int) bool { return len(live) > 0 && slices.Max(live) >= registers }) {
		return false
	}
	for _, live := range ranges {
		for i := range live {
			live[i]++
		}
	}
	return true
}

// heldUntil is up to where an access's value has a register anyway, as far as limit.
func (r *reuser) heldUntil(x *access, limit int) int {
	held := x.position
	if l := r.lives[x.value()]; l != nil {
		held = max(held, l.to)
	}
	return min(held, limit)
}

func (r *reuser) takeWithin() {
	distance := func(p pair) int { return p.load.position - r.heldUntil(p.source, p.load.position) }
	slices.SortStableFunc(r.within, func(p, q pair) int { return cmp.Compare(distance(p), distance(q)) })
	for _, p := range r.within {
		p.load.removed = r.reserve(r.pressure[p.load.position-distance(p) : p.load.position])
	}
	slices.SortFunc(r.within, func(p, q pair) int { return cmp.Compare(p.load.position, q.load.position) })
	for _, p := range r.within {
		if p.load.removed {
			root := resolve(r.by, p.source.value())
			r.by[p.load.Value] = root
			if l := r.lives[root]; l != nil {
				l.to = max(l.to, r.lives[p.load.Value].to)
			}
		}
	}
}

// takeAcross carries values to the next trip in phis. Unless the old value is dead before the new one is made,
// that takes a move, which is no cheaper than a raw load.
func (r *reuser) takeAcross(w *loop.Writer) {
	carried, end := 0, len(r.block.Values)
	for _, p := range r.across {
		load, next := p.load.Value, resolve(r.by, p.source.value())
		made := r.lives[next]
		if next != load && load.Kind == ir.RawLoad && (made == nil || made.from < r.lives[load].to) ||
			!r.reserve(r.pressure[:p.load.position], r.pressure[r.heldUntil(p.source, end):end]) {
			continue
		}
		l, preheader := r.shape.Loop, r.shape.Preheader
		first := preheader.Func.Clone(load)
		first.Args[0] = w.Write(ir.Before(preheader.Terminator()), r.analysis.At(load.Args[0], r.block).First(l))
		preheader.InsertBeforeEnd(first)
		phi := r.block.AddPhi(load.Type, next, next)
		phi.Args[r.block.PredIndex(preheader)] = first
		r.by[load], p.load.removed = phi, true
		carried++
	}
	if carried > 0 {
		r.Logf("%v keeps %d loaded values for its next trip", r.Name(r.shape.Loop), carried)
	}
}

// sweep deletes the loads that were replaced, and the raw stores that nothing can see before the next.
func (r *reuser) sweep() {
	var overwritten memory
	dead := map[*ir.Value]bool{}
	for i, x := range slices.Backward(r.accesses) {
		switch {
		case x == nil || !x.Kind.IsRaw():
			if e := r.block.Values[i].Effects(); e.Reads&ir.Bytes != 0 || e.Flags&ir.Traps != 0 {
				overwritten = memory{}
			}
		case x.removed:
		case !x.writes():
			overwritten.forget(x)
		case overwritten.at(x, 0) != nil:
			x.removed = true
		default:
			overwritten.add(x)
		}
		if x != nil && x.removed {
			dead[x.Value] = true
		}
	}
	r.block.Values = slices.DeleteFunc(r.block.Values, func(v *ir.Value) bool { return dead[v] })
}
