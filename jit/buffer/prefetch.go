package buffer

// An indexed access, such as x[index[i]], cannot be streamed, but its next address is known a trip ahead. The miss
// handler's own work already hides the default machine's DRAM, so this pays only where that is much slower.

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/wasm"
	"github.com/rawvm/rawvm/jit/loop"
	"github.com/rawvm/rawvm/jit/pass"
	"github.com/rawvm/rawvm/target/mesh"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

const (
	// handlerCycles is the work that the miss handler does while its line is on the way.
	handlerCycles = 90
	// A prefetch costs prefetchCycles, and the first use of a line that it fetched lateCycles.
	prefetchCycles, lateCycles = 26, 60
)

// Prefetch starts, at the end of each trip of an inner loop, to fetch the next trip's indexed lines.
func Prefetch(c *pass.Context, f *ir.Func) {
	m := c.Machine
	if m == nil || f.Speculative || m.DMAOutstanding > tilert.AgedFrames {
		return
	}
	exposed := float64(m.DRAMLatency + roundTrip + tilert.LineBytes/mesh.WordBytes - handlerCycles)
	if exposed <= prefetchCycles+lateCycles {
		return
	}
	layout, a := tilert.NewLayout(m), loop.Analyze(f)
	for _, l := range a.Forest.Loops {
		shape := a.Shape(l)
		if shape == nil || !l.IsInnermost() {
			continue
		}
		p := prefetcher{Analysis: a, shape: shape, next: map[*ir.Value]*ir.Value{}}
		accesses := p.findIndexed()
		// Fetches that start together overlap each other, and the first overlaps a trip's work.
		saved := exposed - lateCycles - max(exposed-float64(len(l.Header.Values)), 0)/float64(max(len(accesses), 1))
		room := float64(layout.DataEnd-layout.DataStart) / float64(max(len(accesses), 1))
		accesses = slices.DeleteFunc(accesses, func(v *ir.Value) bool {
			// An occasional leap is followed by one back, to lines that are still there.
			leaps := float64(v.Seen.Leaps) / float64(v.Seen.Count)
			misses := leaps * leaps * (1 - room/float64(v.Seen.High-v.Seen.Low))
			return misses <= 0 || misses*saved < prefetchCycles
		})
		at := ir.Before(shape.Latch.Terminator())
		for _, v := range accesses {
			Intrinsic(at, tilert.Prefetch, op.None, at.Op(op.I32Add, p.nextTrip(at, v.Args[0]), at.I32(int64(v.Imm))))
		}
		if len(accesses) > 0 {
			c.Untidy = true
			c.Logf("%v prefetches for %d indexed accesses", c.Name(l), len(accesses))
		}
	}
}

type prefetcher struct {
	*loop.Analysis
	shape *loop.Shape
	next  map[*ir.Value]*ir.Value
}

// findIndexed gives one access for each array and index, among those that every trip makes.
func (p *prefetcher) findIndexed() (accesses []*ir.Value) {
	for _, b := range p.shape.Blocks {
		for _, v := range b.Values {
			if v.Kind != ir.Load && v.Kind != ir.Store || v.Seen == nil || !p.Dom.Dominates(b, p.shape.Latch) {
				continue
			}
			address := p.Address(v)
			if p.Inside(p.shape.Loop, v.Args[0]) && p.isPredictable(v.Args[0], maxFollowed) && !slices.ContainsFunc(accesses, func(other *ir.Value) bool {
				distance := p.Address(other).Plus(-1, address)
				return distance.IsConst() && abs(int64(distance.Const)) < nearBytes
			}) {
				accesses = append(accesses, v)
			}
		}
	}
	return accesses
}

// isPredictable reports whether a value is made from invariants and from loads that step through an array.
func (p *prefetcher) isPredictable(v *ir.Value, depth int) bool {
	switch l := p.shape.Loop; {
	case !p.Inside(l, v):
		return true
	case v.Kind == ir.Load:
		return p.Address(v).Stride(l) != 0 && p.Invariant(l, p.Address(v).First(l))
	default:
		return depth > 0 && v.Kind == ir.Compute && v.IsPure() && !v.Op.Has(op.Vectors) &&
			!slices.ContainsFunc(v.Args, func(arg *ir.Value) bool { return !p.isPredictable(arg, depth-1) })
	}
}

// nextTrip writes a guess at a predictable value's next one.
func (p *prefetcher) nextTrip(at ir.Cursor, v *ir.Value) *ir.Value {
	switch {
	case !p.Inside(p.shape.Loop, v):
		return v
	case p.next[v] != nil:
	case v.Kind == ir.Load:
		// The next index is read only if it lies in the same page as this one, so that it cannot trap.
		stride, width := int64(p.Address(v).Stride(p.shape.Loop)), int64(v.Op.Info().Width)
		here := at.Op(op.I32Add, v.Args[0], at.I32(int64(v.Imm)))
		inPage := at.Op(op.I32And, here, at.I32(wasm.PageSize-1))
		safe := at.Op(op.I32LeU, at.Op(op.I32Add, inPage, at.I32(stride)), at.I32(wasm.PageSize-width))
		p.next[v] = at.Add(ir.Load, v.Type, at.Select(at.Op(op.I32Add, here, at.I32(stride)), here, safe))
		p.next[v].Op = v.Op
	default:
		var args []*ir.Value
		for _, arg := range v.Args {
			args = append(args, p.nextTrip(at, arg))
		}
		p.next[v] = at.Op(v.Op, args...)
	}
	return p.next[v]
}
