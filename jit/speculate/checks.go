package speculate

// A safe language checks every index, and its compiler often leaves those checks in the loop. They never fail, so
// the region has them as guards, or as exits that were never taken. Either keeps a loop from being spread or
// pipelined. A check on an induction variable passes on every trip if it passes at both ends of its travel, which
// one guard before the loop can show.

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/opt"
	"github.com/rawvm/rawvm/jit/loop"
	"github.com/rawvm/rawvm/jit/pass"
)

const (
	// neverTaken is the chance below which the profile has not seen a loop leave by an exit.
	neverTaken = 1e-3
	// maxDepth is how many loops a check can leave.
	maxDepth = 4
)

// HoistChecks moves checks out of inner loops first, and then, where they still qualify, out of those around them.
func HoistChecks(c *pass.Context, f *ir.Func) {
	for rounds := 0; rounds < maxDepth && hoistChecks(c, loop.Analyze(f)); rounds++ {
		c.Untidy = true
		opt.Fold(f)
		opt.Simplify(f)
		opt.HoistInvariants(f)
	}
}

func hoistChecks(c *pass.Context, a *loop.Analysis) (changed bool) {
	for i := len(a.Forest.Loops) - 1; i >= 0; i-- {
		l := a.Forest.Loops[i]
		checks := findChecks(a, l)
		if len(checks) == 0 {
			continue
		}
		count, checkpoint := a.Counted(l), c.Checkpoint(a.Forest, l)
		if count == nil || !c.MayAssume(checkpoint, ir.InRange) {
			continue
		}
		writer := a.Writer()
		counter := func(outer *ir.Loop) *ir.Value { return writer.Write(ir.Before(checkpoint), loop.Counter(outer)) }
		trips, valid := count.Emit(ir.Before(checkpoint), counter)
		c.Assume(checkpoint, valid, ir.InRange)
		for _, check := range checks {
			for _, condition := range check.conditions(ir.Before(checkpoint), l, trips, counter) {
				c.Assume(checkpoint, condition, ir.InRange)
			}
			check.user.Args[0] = ir.Before(check.user).I32(check.passes)
		}
		changed = true
		c.Logf("%v has %d checks made before it", c.Name(l), len(checks))
	}
	return changed
}

// An indexCheck is a guard or a branch that goes on while test(index, limit) holds, test being I32LtU or I32Ne.
// Without a test it is what an inner loop's checks have left, and is the same on every trip.
type indexCheck struct {
	user *ir.Value
	// passes is the value of its condition when it goes on.
	passes       int64
	test         op.Op
	index, limit loop.Linear
}

func findChecks(a *loop.Analysis, l *ir.Loop) (checks []indexCheck) {
	shape := a.Shape(l)
	if shape == nil {
		return nil
	}
	for _, b := range l.Blocks {
		// A check that some trips skip may well be false on those.
		if a.Forest.Of(b) != l || !a.Dom.Dominates(b, shape.Latch) {
			continue
		}
		for _, v := range b.Values {
			found := indexCheck{user: v, passes: int64(min(v.Imm, 1))}
			switch {
			case v.Kind == ir.Guard:
			case v.Kind != ir.Branch || b == shape.Latch:
				continue
			case b.Odds[1] < neverTaken && b.Succs[1].Terminator().Kind == ir.Leave:
				found.passes = 1
			case b.Odds[0] >= neverTaken || b.Succs[0].Terminator().Kind != ir.Leave:
				continue
			}
			if found.read(a, l) {
				checks = append(checks, found)
			}
		}
	}
	return checks
}

// read reports whether the condition compares an induction variable with an invariant, in one of the two ways.
func (k *indexCheck) read(a *loop.Analysis, l *ir.Loop) bool {
	condition := k.user.Args[0]
	if k.user.Kind == ir.Guard && k.user.Snapshot.Reason == ir.InRange && condition.Kind == ir.Compute &&
		!slices.ContainsFunc(condition.Args, func(v *ir.Value) bool { return a.Inside(l, v) }) {
		return true
	}
	if condition.Kind != ir.Compute || !condition.Op.Has(op.Compares) || len(condition.Args) != 2 || condition.Args[0].Type != op.I32 {
		return false
	}
	k.test, k.index, k.limit = condition.Op, a.At(condition.Args[0], k.user.Block), a.At(condition.Args[1], k.user.Block)
	if k.passes == 0 {
		k.test, _ = op.Negated(k.test)
	}
	if k.index.Stride(l) == 0 {
		k.index, k.limit = k.limit, k.index
		k.test, _ = op.Swapped(k.test)
	}
	return (k.test == op.I32LtU || k.test == op.I32Ne) && k.index.Stride(l) != 0 && a.Invariant(l, k.index.First(l)) && a.Invariant(l, k.limit)
}

// conditions writes what must hold for the check to pass on so many trips. The last has the shape of a check.
func (k *indexCheck) conditions(at ir.Cursor, l *ir.Loop, trips *ir.Value, counter func(*ir.Loop) *ir.Value) []*ir.Value {
	if condition := k.user.Args[0]; k.test == op.Invalid {
		same := at.Op(condition.Op, condition.Args...)
		if k.passes == 0 {
			same = at.Op(op.I32Eqz, same)
		}
		return []*ir.Value{same}
	}
	stride := int64(k.index.Stride(l))
	travel := at.Op(op.I64Mul, at.Op(op.I64Sub, trips, at.I64(1)), at.I64(max(stride, -stride)))
	short := at.Op(op.I32WrapI64, travel)
	lowest, limit := k.index.First(l).Emit(at, counter), k.limit.Emit(at, counter)
	if stride < 0 {
		lowest = at.Op(op.I32Sub, lowest, short)
	}
	if k.test == op.I32Ne {
		return []*ir.Value{at.Op(op.I64LtU, travel, at.I64(1<<32)), at.Op(op.I32GtU, at.Op(op.I32Sub, limit, lowest), short)}
	}
	return []*ir.Value{at.Op(op.I64LtU, travel, at.Op(op.I64ExtendI32U, limit)), at.Op(op.I32LtU, lowest, at.Op(op.I32Sub, limit, short))}
}
