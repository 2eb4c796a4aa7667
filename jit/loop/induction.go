// Package loop finds induction variables and trip counts.
//
// It reads the low 32 bits of an integer as a linear form over the counters of the loops around it. Working
// modulo 2³² makes every rule exact, however the guest's compiler has rotated, unrolled and strength-reduced a
// loop, and whether or not it wraps. What needs real inequalities, such as a trip count, comes with the
// condition under which it holds.
package loop

import (
	"math/bits"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
)

const (
	// A value is opaque if its form would take more terms, or a deeper search.
	maxTerms, maxDepth = 8, 64
)

// Analysis answers questions about a function, for as long as its loops and their values do not change.
type Analysis struct {
	Func   *ir.Func
	Dom    *ir.DomTree
	Forest *ir.LoopForest

	forms map[*ir.Value]Linear
	// steps is nil for a phi that is not an induction variable, or is being examined.
	steps  map[*ir.Value]*Linear
	shapes map[*ir.Loop]*Shape
	depth  int
}

// Analyze finds a function's loops. The rest is worked out when asked for.
func Analyze(f *ir.Func) *Analysis {
	dom := f.Dominators()
	return &Analysis{
		Func: f, Dom: dom, Forest: dom.Loops(),
		forms: map[*ir.Value]Linear{}, steps: map[*ir.Value]*Linear{}, shapes: map[*ir.Loop]*Shape{},
	}
}

// Inside reports whether a value is defined in a loop.
func (a *Analysis) Inside(l *ir.Loop, v *ir.Value) bool {
	return v.Kind != ir.Const && a.Forest.Contains(l, v.Block)
}

// Invariant reports whether x is the same throughout a loop.
func (a *Analysis) Invariant(l *ir.Loop, x Linear) bool {
	for _, t := range x.Terms {
		if t.Loop != nil && a.Forest.Contains(l, t.Loop.Header) || t.Value != nil && a.Inside(l, t.Value) {
			return false
		}
	}
	return true
}

// At is the form of an integer as a block sees it. It has only the counters of loops around that block.
func (a *Analysis) At(v *ir.Value, b *ir.Block) Linear {
	x := a.of(v)
	for _, t := range x.Terms {
		if t.Loop == nil || a.Forest.Contains(t.Loop, b) {
			continue
		}
		trips, known := a.ConstantTrips(t.Loop)
		if !known || len(a.Shape(t.Loop).SideExits) > 0 {
			return Opaque(v)
		}
		x = x.First(t.Loop).Plus(t.Times, Linear{Const: int32(trips - 1)})
	}
	return x
}

// Address is the form of the address of a load or store, offset included.
func (a *Analysis) Address(access *ir.Value) Linear {
	return a.At(access.Args[0], access.Block).Plus(1, Linear{Const: int32(access.Imm)})
}

func (a *Analysis) of(v *ir.Value) Linear {
	if v.Kind == ir.Const {
		return Linear{Const: int32(v.Imm)}
	}
	x, known := a.forms[v]
	if known {
		return x
	}
	ok := false
	if a.depth++; a.depth <= maxDepth {
		x, ok = a.derive(v)
	}
	if a.depth--; !ok || len(x.Terms) > maxTerms {
		x = Opaque(v)
	}
	a.forms[v] = x
	return x
}

func (a *Analysis) derive(v *ir.Value) (Linear, bool) {
	if v.Kind == ir.Phi {
		step, ok := a.Step(v)
		if !ok || !step.IsConst() {
			return Linear{}, false
		}
		l := a.Forest.Headed(v.Block)
		return a.At(a.Shape(l).Initial(v), a.Shape(l).Preheader).Plus(step.Const, Counter(l)), true
	}
	if v.Kind != ir.Compute || !IsLinear(v.Op) {
		return Linear{}, false
	}
	return Apply(v.Op, a.At(v.Args[0], v.Block), a.At(v.Args[len(v.Args)-1], v.Block))
}

// IsLinear reports whether Apply knows an operation.
func IsLinear(o op.Op) bool {
	switch o {
	case op.I32WrapI64, op.I64ExtendI32U, op.I64ExtendI32S, op.I32Add, op.I64Add, op.I32Sub, op.I64Sub,
		op.I32Mul, op.I64Mul, op.I32Shl, op.I64Shl, op.I32Or, op.I64Or:
		return true
	default:
		return false
	}
}

// Apply gives the form of an operation's result from those of its operands, if it has one.
func Apply(o op.Op, x, y Linear) (Linear, bool) {
	switch o {
	case op.I32WrapI64, op.I64ExtendI32U, op.I64ExtendI32S:
		return x, true
	case op.I32Add, op.I64Add:
		return x.Plus(1, y), true
	case op.I32Sub, op.I64Sub:
		return x.Plus(-1, y), true
	case op.I32Mul, op.I64Mul:
		if x.IsConst() {
			x, y = y, x
		}
		return x.Times(y.Const), y.IsConst()
	case op.I32Shl:
		return x.Times(1 << (y.Const & 31)), y.IsConst()
	case op.I64Shl:
		return x.Times(1 << (y.Const & 63)), y.IsConst()
	case op.I32Or, op.I64Or:
		// Compilers write an addition that cannot carry as an or.
		return x.Plus(1, y), y.IsConst() && bits.Len32(uint32(y.Const)) <= x.SameLowBits() && x.Const&y.Const == 0
	default:
		return Linear{}, false
	}
}

// SameLowBits is how many low bits of x are those of its constant.
func (x Linear) SameLowBits() int {
	var all int32
	for _, t := range x.Terms {
		all |= t.Times
	}
	return bits.TrailingZeros32(uint32(all))
}

// Step is what an integer phi of a loop's header gains on each trip, if that is invariant.
func (a *Analysis) Step(phi *ir.Value) (Linear, bool) {
	step, examined := a.steps[phi]
	if !examined {
		a.steps[phi] = nil
		step = a.findStep(phi)
		a.steps[phi] = step
	}
	if step == nil {
		return Linear{}, false
	}
	return *step, true
}

func (a *Analysis) findStep(phi *ir.Value) *Linear {
	l := a.Forest.Headed(phi.Block)
	if l == nil || phi.Type != op.I32 && phi.Type != op.I64 {
		return nil
	}
	shape := a.Shape(l)
	if shape == nil {
		return nil
	}
	// Forms found while the phi is opaque are right but weak, so they are not kept.
	kept := a.forms
	a.forms = map[*ir.Value]Linear{}
	step := a.At(shape.Next(phi), shape.Latch).Plus(-1, Opaque(phi))
	a.forms = kept
	if !a.Invariant(l, step) {
		return nil
	}
	return &step
}
