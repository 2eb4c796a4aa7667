// Package speculate takes loads and stores out of the way: it forwards values from one access to the next, keeps
// memory and globals in registers across loops, deletes dead stores, and moves loads above stores.
//
// What package alias cannot prove, and the profile has never seen contradicted, is checked. If the addresses move
// in a way that is known before a loop starts, one guard at its checkpoint compares their ranges, and a failure
// deoptimises. Otherwise they are compared as they come, and a match loads the value again. Memory and globals are
// exact at every trap and exit.
package speculate

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/alias"
	"github.com/rawvm/rawvm/jit/loop"
	"github.com/rawvm/rawvm/jit/pass"
)

// Costs are in instructions.
const (
	// A check of the software cache comes with each access on the mesh.
	meshAccessCost, hostAccessCost = 6, 1
	compareCost                    = 3
	rangeGuardCost, tripCountCost  = 8, 14
	// hotFreq is how often for each entry to the region a block must run for its accesses to be worth analysing.
	hotFreq = 2
	// nearby is the largest hole, in bytes, between two sets that are tested as one.
	nearby = 32
)

type optimizer struct {
	*pass.Context
	*alias.Analysis
	writer *loop.Writer
	// agreed holds what will be guarded.
	agreed []claim
}

func newOptimizer(c *pass.Context, f *ir.Func) *optimizer {
	loops := loop.Analyze(f)
	return &optimizer{Context: c, Analysis: alias.Analyze(loops), writer: loops.Writer()}
}

// cost is that of a load, a store, or the reading or writing of a global.
func (o *optimizer) cost(v *ir.Value) float32 {
	if o.Machine != nil && alias.IsAccess(v) {
		return meshAccessCost
	}
	return hostAccessCost
}

// A claim is something about a set of numbers that a guard at a loop's checkpoint can show for all its trips: for
// ir.NoAlias that it lacks zero, and for ir.InBounds that it lies within a memory. Its base
// is invariant, apart from the loop's own counter.
type claim struct {
	reason ir.Reason
	loop   *ir.Loop
	set    alias.Set
	memory uint32
}

// absorb widens a set to take in another, if they are near each other.
func absorb(s *alias.Set, other alias.Set) bool {
	if !s.Base.SameTerms(other.Base) || other.Low > s.High+nearby || s.Low > other.High+nearby {
		return false
	}
	s.Low, s.High = min(s.Low, other.Low), max(s.High, other.High)
	return true
}

// A bargain is the claims that one change would need, on top of those agreed, and what they would cost.
type bargain struct {
	claims []claim
	cost   float32
}

func (o *optimizer) newBargain() bargain { return bargain{claims: o.agreed} }

func (o *optimizer) add(b *bargain, c claim) {
	b.claims = slices.Clone(b.claims)
	for i := range b.claims {
		if known := &b.claims[i]; known.reason == c.reason && known.loop == c.loop && known.memory == c.memory && absorb(&known.set, c.set) {
			return
		}
	}
	cost := float32(rangeGuardCost)
	if c.set.Base.Stride(c.loop) != 0 {
		cost += tripCountCost
	}
	b.claims, b.cost = append(b.claims, c), b.cost+float32(cost*o.Forest.Preheader(c.loop).Freq)
}

// over is the set for all trips of a loop, if a guard there can test it.
func (o *optimizer) over(l *ir.Loop, s alias.Set, why ir.Reason) (alias.Set, bool) {
	if !o.MayAssume(o.Forest.Checkpoint(l), why) {
		return s, false
	}
	s = o.Widen(s, func(t loop.Term) bool { return !o.Invariant(l, loop.Linear{Terms: []loop.Term{t}}) })
	return s, o.Invariant(l, s.Base.First(l)) && (s.Base.Stride(l) == 0 || o.Counted(l) != nil)
}

// around lists the loops that hold both values, outermost first.
func (o *optimizer) around(x, y *ir.Value) (loops []*ir.Loop) {
	for l := o.Forest.Of(x.Block); l != nil; l = l.Parent {
		if o.Forest.Contains(l, y.Block) {
			loops = append(loops, l)
		}
	}
	slices.Reverse(loops)
	return loops
}

func (o *optimizer) seenApart(x, y *ir.Value) bool {
	return o.GuessAliases && alias.Comparable(x, y) && ir.SeenApart(x.Seen, y.Seen)
}

// claimApart adds a claim that two accesses never overlap, if the profile agrees and a guard can show it.
func (o *optimizer) claimApart(b *bargain, x, y *ir.Value) bool {
	if !o.seenApart(x, y) {
		return false
	}
	gaps, interleaved := o.Gaps(x, y), x.Seen.Low < y.Seen.High && y.Seen.Low < x.Seen.High
	for _, l := range o.around(x, y) {
		// Ranges say nothing of accesses that are interleaved, unless they keep their distance.
		if s, ok := o.over(l, gaps, ir.NoAlias); ok && !s.Base.IsConst() && (!interleaved || o.Invariant(l, gaps.Base)) {
			o.add(b, claim{reason: ir.NoAlias, loop: l, set: s})
			return true
		}
	}
	return false
}

// claimInBounds adds any claim that is needed for an access not to trap anywhere in a loop around it.
func (o *optimizer) claimInBounds(b *bargain, l *ir.Loop, access *ir.Value) bool {
	if !access.MayTrap() || o.InBounds(access) {
		return true
	}
	if !alias.IsAccess(access) {
		return false
	}
	s, ok := o.over(l, o.Bytes(access), ir.InBounds)
	if ok {
		// An offset does not wrap, so the address without it must be in bounds too.
		s.Low -= int64(access.Imm)
		o.add(b, claim{reason: ir.InBounds, loop: l, set: s, memory: access.Index})
	}
	return ok
}

// guardAgreed writes the guards. The graph must still be the one that was analysed.
func (o *optimizer) guardAgreed() {
	for _, c := range o.agreed {
		checkpoint := o.Checkpoint(o.Forest, c.loop)
		o.Assume(checkpoint, o.test(ir.Before(checkpoint), c), c.reason)
	}
	o.agreed = nil
}

func (o *optimizer) test(at ir.Cursor, c claim) *ir.Value {
	lowest := o.writer.Write(at, c.set.Base.First(c.loop).Plus(1, loop.Linear{Const: int32(c.set.Low)}))
	span, valid := at.I64(c.set.High-c.set.Low), at.I32(1)
	if stride := int64(c.set.Base.Stride(c.loop)); stride != 0 {
		var trips *ir.Value
		trips, valid = o.Counted(c.loop).Emit(at, func(l *ir.Loop) *ir.Value { return o.writer.Write(at, loop.Counter(l)) })
		travel := at.Op(op.I64Mul, at.Op(op.I64Sub, trips, at.I64(1)), at.I64(max(stride, -stride)))
		if span = at.Op(op.I64Add, span, travel); stride < 0 {
			lowest = at.Op(op.I32Sub, lowest, at.Op(op.I32WrapI64, travel))
		}
	}
	ceiling := at.I64(1 << 32)
	if c.reason == ir.InBounds {
		pages := at.Add(ir.MemorySize, op.I32)
		pages.Index = c.memory
		ceiling = at.Op(op.I64Shl, at.Op(op.I64ExtendI32U, pages), at.I64(16))
	} else {
		valid = at.Op(op.I32And, at.Op(op.I32Ne, lowest, at.I32(0)), valid)
	}
	start := at.Op(op.I64ExtendI32U, lowest)
	return at.Op(op.I32And, at.Op(op.I64LtU, at.Op(op.I64Add, start, span), ceiling), valid)
}
