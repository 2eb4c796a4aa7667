// Package hyper turns control flow into straight code, where the profile and the machine say that this is faster.
//
// Its unit is the hammock: a branch whose two sides meet again at once, one of them perhaps empty. Converting it
// moves both sides in front of the branch, and turns the phis where they met into selects. What cannot simply run
// on both paths gets an ir.When. Inner hammocks go first, so a nest becomes one block from the inside out.
//
// The branches that remain are better scheduled the longer the paths without a way in from the side, and Tails
// makes those superblocks.
package hyper

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/opt"
	"github.com/rawvm/rawvm/jit/pass"
)

const (
	// maxSide bounds the values of a side, its jumps included.
	maxSide = 40
	// minLogged is the frequency below which the log says nothing of a branch that stays.
	minLogged = 1
)

// Selects converts the hammocks whose sides have no effects, and joins branches that lead to the same block.
func Selects(c *pass.Context, f *ir.Func) {
	if (&converter{Context: c, f: f}).run() {
		c.Untidy = true
	}
}

// Predicate converts hammocks with effects too, on the mesh. Other passes do not know ir.When, so only the
// splitting of edges and the layout may follow.
func Predicate(c *pass.Context, f *ir.Func) {
	if c.Machine != nil {
		(&converter{Context: c, f: f, predicates: true}).run()
	}
}

type converter struct {
	*pass.Context
	f          *ir.Func
	predicates bool
	forest     *ir.LoopForest
}

func (c *converter) run() (changed bool) {
	dom := c.f.Dominators()
	c.forest = dom.Loops()
	for _, b := range slices.Backward(dom.Order) {
		for b.Terminator().Kind == ir.Branch && (c.convert(b) || !c.predicates && c.joinConditions(b)) {
			c.Stats.IfConversions++
			changed = true
		}
	}
	if changed {
		c.f.RemoveUnreachable()
		opt.Simplify(c.f)
	}
	return changed
}

// A side is one way from a branch to where the ways meet.
type side struct {
	// values leaves out the jumps, and last is the block that enters the join.
	values []*ir.Value
	last   *ir.Block
}

type hammock struct {
	head, join *ir.Block
	sides      [2]side
}

// follow walks from a branch through blocks with one way in and one way out, to the first that has more.
func (c *converter) follow(head *ir.Block, succ int) (s side, end *ir.Block) {
	s.last, end = head, head.Succs[succ]
	for size := 0; len(end.Preds) == 1 && end.Terminator().Kind == ir.Jump; s.last, end = end, end.Succs[0] {
		if size += len(end.Values); size > maxSide || !c.canMove(end) {
			break
		}
		s.values = append(s.values, body(end)...)
	}
	return s, end
}

func body(b *ir.Block) []*ir.Value { return b.Values[:len(b.Values)-1] }

// canMove reports whether all of a block can stand in front of the branch that leads to it.
func (c *converter) canMove(b *ir.Block) bool {
	return len(b.Phis) == 0 && !slices.ContainsFunc(body(b), func(v *ir.Value) bool {
		return !isFree(v) && (!c.predicates || !takesPredicate(v))
	})
}

// isFree reports whether a value may be computed in vain.
func isFree(v *ir.Value) bool {
	return v.IsPure() && (v.Kind != ir.Compute || v.Op.Info().Unit < op.IntDivider)
}

func takesPredicate(v *ir.Value) bool {
	switch v.Kind {
	case ir.Compute, ir.GlobalGet, ir.GlobalSet, ir.Guard, ir.When:
		return true
	default:
		return v.IsAccess()
	}
}

func (c *converter) hammockAt(head *ir.Block) (h hammock, ok bool) {
	var other *ir.Block
	h.head = head
	h.sides[0], h.join = c.follow(head, 0)
	h.sides[1], other = c.follow(head, 1)
	return h, h.join == other
}

// arguments are what a phi gets by way of each of two predecessors.
func arguments(phi *ir.Value, from [2]int) (yes, no *ir.Value) {
	return phi.Args[from[0]], phi.Args[from[1]]
}

// ways gives the places of the two sides among the join's predecessors.
func (h *hammock) ways() [2]int {
	return [2]int{h.join.PredIndex(h.sides[0].last), h.join.PredIndex(h.sides[1].last)}
}

func (c *converter) convert(head *ir.Block) bool {
	h, ok := c.hammockAt(head)
	if !ok {
		return false
	}
	how := "selects"
	if c.predicates {
		how = "predicated code"
	}
	if !c.decide(head, c.weigh(&h), how) {
		return false
	}
	condition := head.Terminator().Args[0]
	c.absorb(head, h.sides[0].values, condition, true)
	c.absorb(head, h.sides[1].values, condition, false)
	ways, join := h.ways(), h.join
	if len(join.Preds) == 2 {
		for _, phi := range join.Phis {
			phi.Args[0], phi.Args[1] = arguments(phi, ways)
			phi.Kind, phi.Args, phi.Pos = ir.Select, slices.Concat(phi.Args, []*ir.Value{condition}), head.Terminator().Pos
		}
		head.InsertBeforeEnd(join.Phis...)
		join.Phis = nil
	}
	uniteWays(head, join, ways, condition)
	head.Succs, head.Odds = append(head.Succs[:0], join), append(head.Odds[:0], 1)
	end := head.Terminator()
	end.Kind, end.Args, end.Imm = ir.Jump, nil, 0
	return true
}

// decide explains a verdict, and reports whether it is to convert.
func (c *converter) decide(head *ir.Block, v verdict, how string) bool {
	if c.Log != nil && (v.converts() || head.Freq >= minLogged) {
		outcome := "stays"
		if v.converts() {
			outcome = "becomes " + how
		}
		c.Logf("the branch at %v %s: it is mispredicted %.0f%% of the time, and takes about %.1f cycles against %.1f as %s",
			head.Terminator().Pos, outcome, 100*v.misses, v.branching, v.straight, how)
	}
	return v.converts()
}

// uniteWays makes two edges into a block one edge from head. The first was taken if the condition is not zero.
func uniteWays(head, to *ir.Block, ways [2]int, condition *ir.Value) {
	for _, phi := range to.Phis {
		if yes, no := arguments(phi, ways); yes != no {
			phi.Args[ways[0]] = ir.Before(head.Terminator()).Select(yes, no, condition)
		}
		phi.Args = slices.Delete(phi.Args, ways[1], ways[1]+1)
	}
	to.Preds[ways[0]] = head
	to.Preds = slices.Delete(to.Preds, ways[1], ways[1]+1)
}

// absorb moves a side's values in front of the branch. They ran if the condition's truth was as wanted.
func (c *converter) absorb(head *ir.Block, values []*ir.Value, condition *ir.Value, want bool) {
	at := ir.Before(head.Terminator())
	var runs *ir.Value
	nested := map[*ir.Value]*ir.Value{}
	for i, v := range values {
		if runs == nil && !isFree(v) {
			runs = truth(at, condition, want)
		}
		switch {
		case v.Kind == ir.When:
			inner := v.Args[0]
			if nested[inner] == nil {
				nested[inner] = at.Op(op.I32And, runs, inner)
			}
			v.Args[0] = nested[inner]
		case !isFree(v) && (i == 0 || values[i-1].Kind != ir.When):
			at.Add(ir.When, op.None, runs)
		}
		head.InsertBeforeEnd(v)
	}
}

// truth writes a value that is 1 if a condition's truth is as wanted, and else 0.
func truth(at ir.Cursor, condition *ir.Value, want bool) *ir.Value {
	switch {
	case !want:
		return at.Op(op.I32Eqz, condition)
	case condition.Kind == ir.Compute && condition.Op.Has(op.Compares):
		return condition
	default:
		return at.Op(op.I32Ne, condition, at.I32(0))
	}
}
