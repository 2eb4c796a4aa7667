package opt

import (
	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/trap"
)

// Fold evaluates operations on constants and applies the rules of rules.go. It leaves each constant once, in
// the entry block, on the right of any operation that allows it, and leaves no negation that a branch, guard or
// select could absorb. What it makes unused is for RemoveDeadCode.
func Fold(f *ir.Func) {
	c := folder{substitution: newSubstitution(f), constants: ir.NewConstants(f)}
	for _, b := range f.ReversePostorder() {
		c.out = c.out[:0]
		for _, v := range b.Values {
			c.rewrite(v)
			c.at = v
			if by := c.fold(v); by == nil {
				c.out = append(c.out, v)
			} else if by != v {
				c.set(v, by)
			}
		}
		b.Values = append(b.Values[:0], c.out...)
	}
	c.rewritePhis(f)
	c.constants.Place()
}

type folder struct {
	substitution
	constants *ir.Constants
	// at is the value being folded, and out what its block holds before it.
	at  *ir.Value
	out []*ir.Value
	// depth counts the rules in progress.
	depth int
}

// maxRuleDepth bounds how far one rule's result is folded by others.
const maxRuleDepth = 8

// fold returns what replaces v, which is v if it has moved, or nil to keep it in place, perhaps changed.
func (c *folder) fold(v *ir.Value) *ir.Value {
	switch v.Kind {
	case ir.Const:
		return c.constants.Adopt(v)
	case ir.Compute:
		return c.foldCompute(v)
	case ir.Select:
		return foldSelect(v)
	case ir.Store:
		narrowStore(v)
	case ir.Branch:
		if absorb(&v.Args[0]) {
			v.Block.SwapSuccs()
		}
	case ir.Guard:
		if absorb(&v.Args[0]) {
			v.Imm = op.EvalI64Eqz(v.Imm)
		}
		if condition := v.Args[0]; condition.Kind == ir.Const && (condition.Imm != 0) == (v.Imm != 0) {
			return condition
		}
	}
	return nil
}

// integer is a constant of an integer type, from bits that may reach beyond it.
func (c *folder) integer(t op.Type, bits uint64) *ir.Value {
	return c.constants.Get(t, bits&ir.AllOnes(t))
}

func (c *folder) foldCompute(v *ir.Value) *ir.Value {
	if by := c.evaluate(v); by != nil {
		return by
	}
	if len(v.Args) == 2 && v.Args[0].Kind == ir.Const && v.Args[1].Kind != ir.Const {
		if swapped, ok := op.Swapped(v.Op); ok {
			v.Op, v.Args[0], v.Args[1] = swapped, v.Args[1], v.Args[0]
		}
	}
	apply := rules[v.Op]
	if apply == nil || c.depth == maxRuleDepth {
		return nil
	}
	c.depth++
	by := apply(c, match(v))
	c.depth--
	return by
}

// evaluate is the result of an operation on constants, or nil if they are not all constants or it traps.
func (c *folder) evaluate(v *ir.Value) *ir.Value {
	var args [3]op.Vector
	for i, a := range v.Args {
		if a.Kind != ir.Const {
			return nil
		}
		args[i] = op.Vector{Lo: a.Imm, Hi: a.ImmHigh}
	}
	if v.Op.Has(op.Vectors) {
		return c.constants.Wide(v.Type, op.EvalVector(v.Op, args[0], args[1], args[2], uint8(v.Imm)))
	}
	result, failure := op.Eval(v.Op, args[0].Lo, args[1].Lo)
	if failure != trap.None {
		return nil
	}
	return c.constants.Get(v.Type, result)
}

// emit adds an operation before the value being folded, unless it folds itself, and returns its result.
func (c *folder) emit(o op.Op, args ...*ir.Value) *ir.Value {
	v := c.at.Block.Func.NewValue(ir.Compute, o.Info().Result, args...)
	v.Op, v.Block, v.Pos = o, c.at.Block, c.at.Pos
	if by := c.foldCompute(v); by != nil {
		return by
	}
	c.out = append(c.out, v)
	return v
}

// emitImm is emit with an integer constant on the right.
func (c *folder) emitImm(o op.Op, x *ir.Value, bits uint64) *ir.Value {
	return c.emit(o, x, c.integer(x.Type, bits))
}

// absorb strips from a condition what only tests it against zero, and reports whether that has negated it.
func absorb(condition **ir.Value) (negated bool) {
	for range maxRuleDepth {
		switch v := *condition; {
		case v.Is(op.I32Eqz):
			negated = !negated
		case !v.Is(op.I32Ne) || !isConst(v.Args[1], 0):
			return negated
		}
		*condition = (*condition).Args[0]
	}
	return negated
}

func isConst(v *ir.Value, bits uint64) bool { return v.Kind == ir.Const && v.Imm == bits }

func foldSelect(v *ir.Value) *ir.Value {
	if absorb(&v.Args[2]) {
		v.Args[0], v.Args[1] = v.Args[1], v.Args[0]
	}
	yes, no, condition := v.Args[0], v.Args[1], v.Args[2]
	switch {
	case isConst(condition, 0):
		return no
	case condition.Kind == ir.Const || yes == no:
		return yes
	case v.Type == op.I32 && isConst(yes, 1) && isConst(no, 0) && possibleBits(condition) == 1:
		return condition
	}
	return nil
}

// narrowStore drops a mask that clears only bits which the store leaves out anyway.
func narrowStore(v *ir.Value) {
	if value := v.Args[1]; value.Is(op.I32And) || value.Is(op.I64And) {
		stored := uint64(1)<<(8*v.Op.Info().Width) - 1
		if mask := value.Args[1]; mask.Kind == ir.Const && mask.Imm&stored == stored {
			v.Args[1] = value.Args[0]
		}
	}
}
