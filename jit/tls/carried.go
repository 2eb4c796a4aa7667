package tls

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/loop"
	"github.com/rawvm/rawvm/jit/parallel"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

// A role is how a tile finds a phi's value at the start of its chunk.
type role uint8

const (
	// An induction variable is worked out from the number of the trip.
	induction role = iota
	// A float that counts is worked out likewise. That is right unless a sum is rounded, so each chunk checks that
	// it ends where the next begins.
	counting
	// A reduction starts afresh, and the lead tile folds the chunks' results.
	reduction
	// A repeated value is what the trip before computed from induction variables and memory, such as the end of
	// one row that starts the next. The tile computes it again, and its loads are checked like any others.
	repeated
)

// maxRepeated is how deep the computation of a repeated value may be.
const maxRepeated = 6

type carried struct {
	// next is the phi's value in the next trip, and step what an i32 induction variable gains.
	phi, next *ir.Value
	step      loop.Linear
	role
	parallel.Reduction
}

func (s *speculator) classifyPhis() error {
	s.users, s.partial = parallel.Users(s.shape), map[*ir.Value]bool{}
	var stepping []*ir.Value
	results := 1
	for _, phi := range s.loop.Header.Phis {
		c := carried{phi: phi, next: s.shape.Next(phi)}
		c.step, _ = s.analysis.Step(phi)
		if !s.isInduction(phi) {
			if err := s.classify(&c); err != nil {
				return err
			}
			results++
		}
		if c.role == induction || c.role == counting {
			stepping = append(stepping, phi)
		}
		s.carried = append(s.carried, c)
	}
	if results > tilert.MaxChunkResults {
		return errors.New("it carries more values than a chunk can return")
	}
	s.moving = s.dependents(stepping)
	return nil
}

func (s *speculator) classify(c *carried) error {
	next := c.next
	r, partial, isReduction := parallel.FindReduction(s.shape, s.users, c.phi)
	switch {
	case c.phi.Type == op.V128:
		return fmt.Errorf("it carries a vector at %v", next.Pos)
	case counts(c.phi, next):
		c.role = counting
	case s.isRepeatable(next, maxRepeated):
		c.role = repeated
	case isReduction:
		c.role, c.Reduction = reduction, r
		for v := range partial {
			if s.partial[v] {
				return fmt.Errorf("two results are folded together at %v", next.Pos)
			}
			s.partial[v] = true
		}
	default:
		return fmt.Errorf("each trip needs the %v that the one before computes at %v", c.phi.Type, next.Pos)
	}
	return nil
}

func (s *speculator) isInduction(phi *ir.Value) bool {
	if next := s.shape.Next(phi); phi.Type == op.I64 {
		return next.Is(op.I64Add) && next.Args[0] == phi && !s.analysis.Inside(s.loop, next.Args[1])
	}
	_, steps := s.analysis.Step(phi)
	return steps
}

// floatOps has the operations of each type of float.
var floatOps = map[op.Type]struct{ add, multiply, convert, bits op.Op }{
	op.F32: {op.F32Add, op.F32Mul, op.F32ConvertI32U, op.I32ReinterpretF32},
	op.F64: {op.F64Add, op.F64Mul, op.F64ConvertI32U, op.I64ReinterpretF64},
}

// counts reports whether a float gains a constant with so few digits that its sums are likely to be exact.
func counts(phi, next *ir.Value) bool {
	const digits = 8
	ops, isFloat := floatOps[phi.Type]
	if !isFloat || !next.Is(ops.add) || next.Args[0] != phi || next.Args[1].Kind != ir.Const {
		return false
	}
	step := math.Float64frombits(next.Args[1].Imm)
	if phi.Type == op.F32 {
		step = float64(math.Float32frombits(uint32(next.Args[1].Imm)))
	}
	fraction, _ := math.Frexp(step)
	return math.Mod(math.Ldexp(fraction, digits), 1) == 0
}

func (s *speculator) isRepeatable(v *ir.Value, depth int) bool {
	switch {
	case !s.analysis.Inside(s.loop, v):
		return true
	case v.Kind == ir.Phi:
		return v.Block == s.loop.Header && s.isInduction(v)
	default:
		return depth > 0 && (v.IsPure() && !isAmbient(v) || v.Kind == ir.Load) &&
			!slices.ContainsFunc(v.Args, func(arg *ir.Value) bool { return !s.isRepeatable(arg, depth-1) })
	}
}

// leadStep writes, for the lead tile, what an induction variable gains on each trip.
func (s *speculator) leadStep(at ir.Cursor, c carried) *ir.Value {
	switch {
	case c.role != induction:
		return nil
	case c.phi.Type == op.I32:
		return s.analysis.Writer().Write(at, c.step)
	case c.next.Args[1].Kind == ir.Const: // it may stand in the loop
		return at.Const(op.I64, c.next.Args[1].Imm)
	default:
		return c.next.Args[1]
	}
}

// kernelSteps gives the kernel's name for each induction variable's step.
func (s *speculator) kernelSteps(k *parallel.Kernel) map[*ir.Value]*ir.Value {
	steps := map[*ir.Value]*ir.Value{}
	for _, c := range s.carried {
		switch {
		case c.role != induction:
		case c.phi.Type == op.I32:
			steps[c.phi] = k.UseForm(c.step)
		default:
			steps[c.phi] = k.Use(c.next.Args[1])
		}
	}
	return steps
}

// advance writes an induction variable's value so many trips on.
func advance(at ir.Cursor, from, step, trips *ir.Value) *ir.Value {
	if ops, isFloat := floatOps[from.Type]; isFloat {
		return at.Op(ops.add, from, at.Op(ops.multiply, at.Op(ops.convert, trips), step))
	}
	if from.Type == op.I64 {
		return at.Op(op.I64Add, from, at.Op(op.I64Mul, step, at.Op(op.I64ExtendI32U, trips)))
	}
	return at.Op(op.I32Add, from, at.Op(op.I32Mul, trips, step))
}

// repeat computes a value of the kernel's loop before it, given the header's phis.
func repeat(k *parallel.Kernel, v *ir.Value, known map[*ir.Value]*ir.Value) *ir.Value {
	if v.Block == k.Func.Entry() {
		return v
	}
	if known[v] == nil {
		again := k.Func.Clone(v)
		for i, arg := range v.Args {
			again.Args[i] = repeat(k, arg, known)
		}
		k.Func.Entry().InsertBeforeEnd(again)
		known[v] = again
	}
	return known[v]
}
