// Package buffer takes loops off the software cache on the mesh.
//
// A regular nest gets direct buffers. Its footprint says which bytes each trip of one of its loops touches. A
// guard before the loop shows that they are in bounds, and that what one array writes no other touches. The loop
// then runs in steps of some trips, on buffers in tile memory and without any check, while DMA brings in the next
// step's bytes and takes out the last step's. The buffers borrow the cache's memory, which keeps the two coherent.
//
// Other loops may still have most of their accesses in one small range, such as a table or the top of the shadow
// stack. That range is pinned (pin.go).
package buffer

import (
	"errors"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/loop"
	"github.com/rawvm/rawvm/jit/pass"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

// Stream gives direct buffers to the outermost loop of each nest that can have them and gains by it.
func Stream(c *pass.Context, f *ir.Func) {
	if c.Machine == nil {
		return
	}
	layout := tilert.NewLayout(c.Machine)
	// Rewriting a loop changes the graph around it, so the others are then looked at afresh.
	seen := map[*ir.Block]bool{}
	for changed := true; changed; {
		changed = false
		a := loop.Analyze(f)
		for _, l := range a.Forest.Loops {
			if seen[l.Header] {
				continue
			}
			seen[l.Header] = true
			p, err := newPlan(c.Machine, &layout, a, l)
			if err == nil {
				err = p.guard(c)
			}
			if err != nil {
				c.Logf("%v has no direct buffers: %v", c.Name(l), err)
				continue
			}
			c.Logf("%v has %d direct buffers, moved every %d trips: about %d cycles instead of %d",
				c.Name(l), len(p.arrays), p.step, p.cycles, p.cached)
			for _, b := range p.shape.Blocks {
				seen[b] = true
			}
			for _, header := range p.rewrite() {
				seen[header] = true
			}
			changed, c.Untidy = true, true
			break
		}
	}
}

// guard makes sure, before the loop, of what the plan takes for granted.
func (p *plan) guard(c *pass.Context) error {
	separate := p.separate(p.analysis.Func.Nowhere())
	checkpoint := c.Checkpoint(p.analysis.Forest, p.shape.Loop)
	switch known := separate.Kind == ir.Const; {
	case known && separate.Imm == 0:
		return errors.New("it writes an array that overlaps another")
	case checkpoint == nil:
		return errors.New("nothing may be assumed of it")
	case !known && !c.MayAssume(checkpoint, ir.ArraysApart):
		return errors.New("its arrays have overlapped")
	case !c.MayAssume(checkpoint, ir.ArraysInBounds):
		return errors.New("its arrays have reached outside the memory")
	}
	at := ir.Before(checkpoint)
	c.Assume(checkpoint, p.separate(at), ir.ArraysApart)
	c.Assume(checkpoint, p.inBounds(at), ir.ArraysInBounds)
	return nil
}

// and joins two conditions, each 0 or 1, and is a constant as soon as one of them is false.
func and(at ir.Cursor, a, b *ir.Value) *ir.Value {
	if a.Kind == ir.Const {
		return at.Select(b, a, a)
	}
	if b.Kind == ir.Const {
		return at.Select(a, b, b)
	}
	return at.Op(op.I32And, a, b)
}

// emitTrips writes the number of trips as an i64, and whether that can be relied on.
func (p *plan) emitTrips(at ir.Cursor) (trips, valid *ir.Value) {
	trips, valid = p.count.Emit(at, p.outerCounter(at))
	return trips, and(at, valid, at.Op(op.I64LeU, trips, at.I64(maxTrips)))
}

// outerCounter gives the counters of the loops around the plan's, or stand-ins if the code goes nowhere.
func (p *plan) outerCounter(at ir.Cursor) func(*ir.Loop) *ir.Value {
	return func(l *ir.Loop) *ir.Value {
		if at == p.analysis.Func.Nowhere() {
			return at.Add(ir.Phi, op.I32)
		}
		return p.writer.Write(at, loop.Counter(l))
	}
}

// bounds writes the range of addresses that an array touches in the whole loop, as i64s.
func (p *plan) bounds(at ir.Cursor, g *array, trips *ir.Value) (low, high *ir.Value) {
	low = at.Op(op.I64ExtendI32U, g.first.Emit(at, p.outerCounter(at)))
	high = at.Op(op.I64Add, low, at.I64(g.extent()))
	if g.stride == 0 {
		return low, high
	}
	travel := at.Op(op.I64Mul, at.Op(op.I64Sub, trips, at.I64(1)), at.I64(g.stride))
	if g.stride < 0 {
		return at.Op(op.I64Add, low, travel), high
	}
	return low, at.Op(op.I64Add, high, travel)
}

// separate writes whether the trips can be counted, and no byte that is written would have two places in buffers.
func (p *plan) separate(at ir.Cursor) *ir.Value {
	trips, ok := p.emitTrips(at)
	lows, highs := make([]*ir.Value, len(p.arrays)), make([]*ir.Value, len(p.arrays))
	for i, g := range p.arrays {
		lows[i], highs[i] = p.bounds(at, g, trips)
		if g.written && g.rows > 1 {
			ok = and(at, ok, at.Op(op.I64LeS, at.Op(op.I64Mul, at.Op(op.I64Sub, trips, at.I64(1)), at.I64(g.pace())), at.I64(g.pitch-g.width)))
		}
		for j, other := range p.arrays[:i] {
			if g.written || other.written {
				ok = and(at, ok, at.Op(op.I32Or, at.Op(op.I64LeS, highs[i], lows[j]), at.Op(op.I64LeS, highs[j], lows[i])))
			}
		}
	}
	return ok
}

// inBounds writes whether no access wraps or traps.
func (p *plan) inBounds(at ir.Cursor) *ir.Value {
	trips, _ := p.emitTrips(at)
	ok := at.I32(1)
	size := at.Op(op.I64Shl, at.Op(op.I64ExtendI32U, at.Add(ir.MemorySize, op.I32)), at.I64(16))
	for _, g := range p.arrays {
		low, high := p.bounds(at, g, trips)
		ok = and(at, ok, and(at, at.Op(op.I64GeS, low, at.I64(g.slack)), at.Op(op.I64LeS, high, size)))
	}
	return ok
}
