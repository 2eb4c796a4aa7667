package amd64

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/target"
)

// reversal builds the usual spelling of a byte swap. A flaw from 0 up spoils that byte's mask or its shift.
func reversal(t op.Type, flaw int, flawedMask bool) (*ir.Func, *ir.Value) {
	shl, shr, and, or := op.I32Shl, op.I32ShrU, op.I32And, op.I32Or
	if t == op.I64 {
		shl, shr, and, or = op.I64Shl, op.I64ShrU, op.I64And, op.I64Or
	}
	f := ir.NewFunc("reversal", 0, []op.Type{t}, []op.Type{t})
	b, width := f.Entry(), int(ir.Bits(t))
	var terms []*ir.Value
	for at := 0; at < width; at += 8 {
		mask, shift, distance := uint64(0xff)<<at, shl, width-8-2*at
		if distance < 0 {
			shift, distance = shr, -distance
		}
		if at == 8*flaw && flawedMask {
			mask ^= 1 << at
		} else if at == 8*flaw {
			distance -= 8
		}
		terms = append(terms, b.Compute(shift, b.Compute(and, b.Values[0], b.Const(t, mask)), b.Const(t, uint64(distance))))
	}
	for len(terms) > 1 {
		terms = append(terms[2:], b.Compute(or, terms[0], terms[1]))
	}
	b.Add(ir.Return, op.None, terms[0])
	return f, terms[0]
}

func TestOnlyAWholeReversalIsOneInstruction(t *testing.T) {
	r := newRig(t)
	for _, typ := range []op.Type{op.I32, op.I64} {
		for flaw := -1; flaw < int(ir.Bits(typ)/8); flaw++ {
			for _, flawedMask := range []bool{false, true} {
				f, result := reversal(typ, flaw, flawedMask)
				code, params := r.compileFunc(f), []uint64{0xf1e3d5c7b9ab9d8f & ir.AllOnes(typ)}
				r.want(r.Enter(code, params), target.Return, evaluate(result, params))
				if strings.Contains(code.String(), "bswap") != (flaw < 0) {
					t.Errorf("%v gives\n%v", f, code)
				}
			}
		}
	}
}

func TestSwitchesChooseTheirCase(t *testing.T) {
	r, random := newRig(t), rand.New(rand.NewPCG(6, 0))
	for range 300 {
		f := ir.NewFunc("switch", 0, []op.Type{op.I32}, []op.Type{op.I32})
		b, succs := f.Entry(), 1+random.Int32N(4)
		b.Add(ir.Switch, op.None, b.Values[0])
		for i := range succs {
			s := f.NewBlock()
			s.Add(ir.Return, op.None, s.Const(op.I32, uint64(i)))
			b.AddSucc(s, 1/float32(succs))
			b.Cases = append(b.Cases, i)
		}
		for range random.IntN(6) {
			b.Cases = append(b.Cases, random.Int32N(succs))
		}
		code := r.compileFunc(f)
		for _, index := range edgesByType[op.I32] {
			r.want(r.Enter(code, []uint64{index}), target.Return, uint64(b.SuccIndex(b.CaseSucc(index))))
		}
	}
}

// A comparison is lowered anew for a branch, for a selection of each type, and under a test for zero.
func TestComparisonsFuseWithTheirUsers(t *testing.T) {
	r, random := newRig(t), rand.New(rand.NewPCG(7, 0))
	for o := range op.Count {
		if !o.Has(op.Compares) {
			continue
		}
		for range 60 {
			typ, trial := op.I32+op.Type(random.IntN(5)), randomTrial(random, o)
			choices := [2]op.Vector{randomValue(random, typ), randomValue(random, typ)}
			trial.keepsOperands, trial.use = false, &choice{choices, typ, random.IntN(2) == 0, random.IntN(2) == 0}
			check := trial.checker(r)
			for range 30 {
				check(randomOperands(random, o))
			}
		}
	}
}

// choice picks the first of two values if a condition holds.
type choice struct {
	values            [2]op.Vector
	typ               op.Type
	negated, branches bool
}

func (c *choice) meaning(condition op.Vector) op.Vector {
	if (condition.Lo != 0) != c.negated {
		return c.values[0]
	}
	return c.values[1]
}

func (c *choice) finish(b *ir.Block, condition *ir.Value) {
	b.Func.Results = []op.Type{c.typ}
	yes, no := constant(b, c.typ, c.values[0]), constant(b, c.typ, c.values[1])
	if c.negated {
		condition = b.Compute(op.I32Eqz, condition)
	}
	if !c.branches {
		b.Add(ir.Return, op.None, b.Add(ir.Select, c.typ, yes, no, condition))
		return
	}
	b.Branch(condition, b.Func.NewBlock(), b.Func.NewBlock(), 0.5)
	b.Succs[0].Add(ir.Return, op.None, yes)
	b.Succs[1].Add(ir.Return, op.None, no)
}
