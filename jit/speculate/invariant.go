package speculate

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/pass"
)

// HoistGuards moves a guard to the checkpoint of the outermost loop in which its condition cannot change. It must
// be one that each trip passes, or there is no reason to think that it holds on entry.
func HoistGuards(c *pass.Context, f *ir.Func) {
	o := newOptimizer(c, f)
	for _, l := range slices.Backward(o.Forest.Loops) {
		if !c.MayAssume(o.Forest.Checkpoint(l), ir.Invariant) {
			continue
		}
		o.steadyGlobals(l)
		hoisted := 0
		for _, b := range l.Blocks {
			bypassed := slices.ContainsFunc(l.Header.Preds, func(p *ir.Block) bool { return o.Forest.Contains(l, p) && !o.Dom.Dominates(b, p) })
			if bypassed || o.Forest.Of(b) != l || b.Freq <= o.Forest.Preheader(l).Freq {
				continue
			}
			before := len(b.Values)
			b.Values = slices.DeleteFunc(b.Values, func(v *ir.Value) bool { return v.Kind == ir.Guard && o.hoistGuard(l, v) })
			hoisted += before - len(b.Values)
		}
		if hoisted > 0 {
			c.Logf("%v has %d guards moved out of it", c.Name(l), hoisted)
			c.Untidy = true
		}
	}
}

func (o *optimizer) hoistGuard(l *ir.Loop, guard *ir.Value) bool {
	// The profile learns which values have changed only where their own guard fails.
	if guard.Snapshot.Reason == ir.SameValue {
		return false
	}
	condition := guard.Args[0]
	inside := func(v *ir.Value) bool { return o.Inside(l, v) }
	// Comparisons are left in loops for their branches to absorb.
	if inside(condition) && (condition.Kind != ir.Compute || !condition.Op.Has(op.Compares) || slices.ContainsFunc(condition.Args, inside)) {
		return false
	}
	checkpoint := o.Checkpoint(o.Forest, l)
	if inside(condition) {
		condition = ir.Before(checkpoint).Op(condition.Op, condition.Args...)
	}
	checkpoint.Assume(condition, ir.Invariant).Imm = guard.Imm
	return true
}

// steadyGlobals takes a global that every trip leaves with the same value to have it on entry too. That is so for the
// shadow stack's pointer around an inlined call, whose frame is then at one place for the whole loop.
func (o *optimizer) steadyGlobals(l *ir.Loop) {
	shape := o.Shape(l)
	if shape == nil {
		return
	}
	for _, phi := range l.Header.Phis {
		if initial, next := shape.Initial(phi), shape.Next(phi); initial.Kind == ir.GlobalGet && phi.Type == op.I32 && !o.Inside(l, next) {
			checkpoint := o.Checkpoint(o.Forest, l)
			at := ir.Before(checkpoint)
			if next.Kind == ir.Const {
				next = at.Const(op.I32, next.Imm)
			}
			checkpoint.Assume(at.Op(op.I32Eq, initial, next), ir.Invariant)
			phi.Args[0], phi.Args[1], o.Untidy = next, next, true
			o.Logf("%v finds global %d the same on every trip", o.Name(l), initial.Index)
		}
	}
}
