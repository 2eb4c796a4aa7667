// Package alias tells which accesses cannot touch the same bytes, and which cannot trap.
//
// Wasm has no types or objects to go by, and any pointer may point into the shadow stack, so only arithmetic
// proves anything. An address is a linear form modulo 2³² (package loop), and two accesses are compared through
// the difference of theirs. A shared base cancels, be it the frame pointer or any other; an index that is masked,
// narrow or counted is replaced by its range; and what is left may still be a multiple of a stride that keeps two
// fields apart. When that is not enough, the difference is what a guard has to test.
//
// Every answer is about one moment: a value or loop counter in both addresses is the same in both.
package alias

import (
	"math"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/footprint"
	"github.com/rawvm/rawvm/jit/loop"
)

// Analysis answers for as long as its loop.Analysis does.
type Analysis struct {
	*loop.Analysis
	addresses map[*ir.Value]loop.Linear
	ranges    map[loop.Term]Set
	// memory is how many bytes the first memory is known to have, or -1 until that is asked.
	memory int64
}

// Analyze does no work of its own until it is asked.
func Analyze(loops *loop.Analysis) *Analysis {
	return &Analysis{Analysis: loops, addresses: map[*ir.Value]loop.Linear{}, ranges: map[loop.Term]Set{}, memory: -1}
}

// IsAccess reports whether a value is a load or store of linear memory with a 32-bit address.
func IsAccess(v *ir.Value) bool {
	return (v.Kind == ir.Load || v.Kind == ir.Store) && v.Args[0].Type == op.I32
}

// Comparable reports whether two values are accesses whose addresses mean the same. Those of two memories do not,
// though both may be one imported memory.
func Comparable(x, y *ir.Value) bool { return IsAccess(x) && IsAccess(y) && x.Index == y.Index }

// Width is the bytes that an access touches.
func Width(access *ir.Value) int64 { return int64(access.Op.Info().Width) }

// Address is the form of an access's address, offset included.
func (a *Analysis) Address(access *ir.Value) loop.Linear {
	x, known := a.addresses[access]
	if !known {
		x = a.Analysis.Address(access)
		a.addresses[access] = x
	}
	return x
}

// A Set is the sums of Base, which has no constant, and each number from Low to High, modulo 2³².
type Set struct {
	Base      loop.Linear
	Low, High int64
}

func newSet(x loop.Linear, below, above int64) Set {
	return Set{loop.Linear{Terms: x.Terms}, int64(x.Const) - below, int64(x.Const) + above}
}

// Bytes is the addresses of an access's bytes.
func (a *Analysis) Bytes(access *ir.Value) Set { return newSet(a.Address(access), 0, Width(access)-1) }

// Gaps is the distances between the bytes of two comparable accesses. They overlap if it holds zero.
func (a *Analysis) Gaps(x, y *ir.Value) Set {
	return newSet(a.Address(x).Plus(-1, a.Address(y)), Width(y)-1, Width(x)-1)
}

// LacksZero reports whether zero is surely not in the set.
func (s Set) LacksZero() bool {
	modulus := int64(1) << s.Base.SameLowBits()
	return s.High&(modulus-1) > s.High-s.Low
}

// Widen replaces by their ranges those terms of a set that have one and that varies picks.
func (a *Analysis) Widen(s Set, varies func(loop.Term) bool) Set {
	terms := s.Base.Terms
	s.Base.Terms = nil
	for _, t := range terms {
		if varies(t) {
			if r := a.rangeOf(t); r.Base.IsConst() {
				s.Low, s.High = s.Low+r.Low, s.High+r.High
				continue
			}
		}
		s.Base.Terms = append(s.Base.Terms, t)
	}
	return s
}

// rangeOf is the values of a term. It has a base if they are not known, or are too many to be of use.
func (a *Analysis) rangeOf(t loop.Term) Set {
	r, known := a.ranges[t]
	if known {
		return r
	}
	if t.Loop != nil {
		r.High, known = a.ConstantTrips(t.Loop)
		r.High--
	} else {
		r.Low, r.High, known = footprint.Bounds(t.Value)
	}
	first, last := r.Low*int64(t.Times), r.High*int64(t.Times)
	if r.Low, r.High = min(first, last), max(first, last); !known || r.High-r.Low > math.MaxInt32 || max(-r.Low, r.High) > math.MaxUint32 {
		r = Set{Base: loop.Linear{Terms: []loop.Term{t}}}
	}
	a.ranges[t] = r
	return r
}

func always(loop.Term) bool { return true }

// Apart reports whether two values that read or write state surely have none of it in common.
func (a *Analysis) Apart(x, y *ir.Value) bool {
	switch {
	case Comparable(x, y):
		gaps := a.Gaps(x, y)
		return gaps.LacksZero() || a.Widen(gaps, always).LacksZero()
	case isGlobal(x) && isGlobal(y), isRaw(x) && isRaw(y):
		return x.Index != y.Index
	default:
		return touched(x)&touched(y) == 0
	}
}

func isGlobal(v *ir.Value) bool { return v.Kind == ir.GlobalGet || v.Kind == ir.GlobalSet }
func isRaw(v *ir.Value) bool    { return v.Kind == ir.RawLoad || v.Kind == ir.RawStore }

func touched(v *ir.Value) ir.State {
	e := v.Effects()
	if v.Kind == ir.Load || v.Kind == ir.Store {
		// What is in bounds stays so, whatever happens to the size.
		return ir.Bytes
	}
	return e.Reads | e.Writes
}

// Clobbers reports whether a value may change what a load or a read of a global gives.
func (a *Analysis) Clobbers(v, read *ir.Value) bool {
	return v.Effects().Writes&touched(read) != 0 && !a.Apart(v, read)
}

// InBounds reports whether an access cannot trap, wherever it stands.
func (a *Analysis) InBounds(access *ir.Value) bool {
	if !IsAccess(access) || access.Index != 0 {
		return false
	}
	s := a.Widen(a.Bytes(access), always)
	return s.Base.IsConst() && s.Low >= int64(access.Imm) && s.High < a.knownMemory()
}

// knownMemory is as far as any access has been seen to reach. Memory never shrinks, so that is no guess.
func (a *Analysis) knownMemory() int64 {
	if a.memory < 0 {
		a.memory = 0
		for v := range a.Func.All {
			if v.Seen != nil && v.Index == 0 && IsAccess(v) {
				a.memory = max(a.memory, int64(v.Seen.High))
			}
		}
	}
	return a.memory
}
