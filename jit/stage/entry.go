package stage

import (
	"math"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/loop"
)

// An entry is what the lead works out before the loop. All are i32s.
type entry struct {
	// trips is those that the pipeline runs. It is possible unless an array is out of bounds or too near another.
	trips, possible *ir.Value
	// pages is the size of memory.
	pages         *ir.Value
	starts, sizes map[*array]*ir.Value
	// steps has those of the induction variables.
	steps map[*ir.Value]*ir.Value
}

func (p *plan) number(g *array) int { return slices.Index(p.arrays, g) }

// prepare puts up the fences, in the preheader.
func (p *plan) prepare() *entry {
	at := ir.Before(p.Shape.Preheader.Terminator())
	emit := func(x loop.Linear) *ir.Value { return x.Emit(at, p.OuterCounter(at)) }
	trips, valid := p.EmitTrips(at)
	e := &entry{
		trips: at.Op(op.I32Add, at.Op(op.I32WrapI64, trips), at.I32(-1)), possible: valid, pages: at.Add(ir.MemorySize, op.I32),
		starts: map[*array]*ir.Value{}, sizes: map[*array]*ir.Value{}, steps: map[*ir.Value]*ir.Value{},
	}
	for _, phi := range p.loop.Header.Phis {
		if step, _ := p.analysis.Step(phi); p.isInduction(phi) {
			e.steps[phi] = emit(step)
		}
	}
	for _, g := range p.arrays {
		if e.starts[g] = emit(g.start); g.descent != 0 {
			e.starts[g] = at.Op(op.I32Sub, e.starts[g], at.Op(op.I32Mul, e.trips, at.I32(int64(g.descent))))
		}
	}

	require := func(o op.Op, a, b *ir.Value) { e.possible = at.Op(op.I32And, e.possible, at.Op(o, a, b)) }
	end := at.Op(op.I32Shl, least(at, e.pages, at.I32(math.MaxUint16)), at.I32(16))
	for _, g := range p.arrays {
		var reach, lowest int64
		for _, a := range g.accesses {
			if !p.checked(a) {
				continue
			}
			if reach = max(reach, a.skip()+a.width()); p.unchecked(a) {
				reach = max(reach, a.skip()+a.extent)
			}
			// An operand that wraps below zero would trap, although its index is right.
			lowest = max(lowest, int64(a.Imm)-a.skip())
		}
		if reach == 0 {
			continue
		}
		start, size := e.starts[g], at.I32(p.fence(g))
		if p.resident && p.onLead(g) {
			size = at.I32(g.room)
		}
		for _, other := range p.arrays {
			if p.apart(g, other) {
				size = least(at, size, at.Op(op.I32Sub, e.starts[other], start))
			}
		}
		size = least(at, size, at.Op(op.I32Sub, end, start))
		e.sizes[g] = size
		require(op.I32LeU, start, end)
		require(op.I32GeU, start, at.I32(lowest))
		require(op.I32GeU, size, at.I32(reach))
	}
	return e
}
