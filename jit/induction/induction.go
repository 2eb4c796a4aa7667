// Package induction leaves each innermost loop with as few induction variables, and as little arithmetic on them,
// as it can.
//
// All integers that move by a constant stride are thrown away, and those that something else needs are made afresh:
// one variable for each family that differs only by constants, a closed form for what is needed after the loop, and
// a test on one of the new variables. That is done only if it counts fewer instructions than the loop has now.
package induction

import (
	"math"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/opt"
	"github.com/rawvm/rawvm/jit/loop"
	"github.com/rawvm/rawvm/jit/pass"
)

// minTrips is the expected trips below which setting variables up costs more than they save.
const minTrips = 3

// Reduce rewrites induction variables and addresses.
func Reduce(c *pass.Context, f *ir.Func) {
	a := loop.Analyze(f)
	if c.Unrolled {
		w := a.Writer()
		for _, b := range f.Blocks {
			sharePointers(a, w, b)
		}
		opt.RemoveDeadCode(f)
		a, c.Untidy = loop.Analyze(f), true
	}
	reducers := make([]*reducer, len(a.Forest.Loops))
	for _, l := range a.Forest.Loops {
		if s := a.Shape(l); l.IsInnermost() && s != nil && s.Trips() >= minTrips && a.Copyable(l) {
			reducers[l.Index] = &reducer{Context: c, Shape: s, analysis: a, count: a.Counted(l), needs: map[*ir.Value]*need{}}
		}
	}
	if !slices.ContainsFunc(reducers, func(r *reducer) bool { return r != nil }) {
		return
	}
	uses := f.Uses()
	for user := range f.All {
		for i, v := range user.Args {
			if l := a.Forest.Of(v.Block); l != nil && reducers[l.Index] != nil {
				reducers[l.Index].note(user, i, uses)
			}
		}
	}
	w := a.Writer()
	for _, r := range reducers {
		if r == nil {
			continue
		}
		if before, after := r.oldCost(), r.plan(); after < before {
			c.Logf("%v has %d induction variables, in %d instructions instead of %d", c.Name(r.Loop), len(r.variables), after, before)
			r.rewrite(w)
			c.Untidy = true
		}
	}
}

// A use is an operand of a value.
type use struct {
	user    *ir.Value
	operand int
}

// A need is a moving integer that something other than such arithmetic uses.
type need struct {
	value *ir.Value
	form  loop.Linear
	uses  []use
	// folded says that all uses are addresses in which the target adds a constant for nothing.
	folded bool
}

// A variable is a new induction variable, and the needs that it serves.
type variable struct {
	form  loop.Linear
	needs []*need
}

type reducer struct {
	*pass.Context
	*loop.Shape
	analysis *loop.Analysis
	count    *loop.Count

	needs     map[*ir.Value]*need
	order     []*need
	afterward []use
	// tested lists the uses by the latch's test, which may go.
	tested    []use
	variables []*variable
	// counter is the variable that takes over the test, if any, and limit its value after the last trip.
	counter *variable
	limit   loop.Linear
}

// moving gives the form of an i32 of the loop that gains a constant on each trip.
func (r *reducer) moving(v *ir.Value) (loop.Linear, bool) {
	if v.Type != op.I32 || !r.analysis.Inside(r.Loop, v) {
		return loop.Linear{}, false
	}
	x := r.analysis.At(v, v.Block)
	return x, x.Stride(r.Loop) != 0 && r.analysis.Invariant(r.Loop, x.First(r.Loop))
}

// note sorts a use of one of the loop's values.
func (r *reducer) note(user *ir.Value, operand int, uses []int32) {
	x, moves := r.moving(user.Args[operand])
	if _, absorbed := r.moving(user); !moves || absorbed {
		return
	}
	u, end := use{user, operand}, r.Latch.Terminator()
	if _, closed := r.last(x); closed && !r.analysis.Inside(r.Loop, user) {
		r.afterward = append(r.afterward, u)
	} else if r.count != nil && (user == end || user == end.Args[0] && uses[user.ID] == 1) {
		r.tested = append(r.tested, u)
	} else {
		r.need(u)
	}
}

func (r *reducer) need(u use) {
	v := u.user.Args[u.operand]
	n := r.needs[v]
	if n == nil {
		n = &need{value: v, folded: true}
		n.form, _ = r.moving(v)
		r.needs[v], r.order = n, append(r.order, n)
	}
	n.uses = append(n.uses, u)
	n.folded = n.folded && r.Machine == nil && u.user.IsAccess() && u.operand == 0 && u.user.Imm == 0
}

// last is a form's value in the last trip, if that has a closed form.
func (r *reducer) last(x loop.Linear) (loop.Linear, bool) {
	if r.count == nil || len(r.SideExits) > 0 {
		return x, false
	}
	stride := x.Stride(r.Loop)
	if trips, known := r.analysis.ConstantTrips(r.Loop); known {
		return x.First(r.Loop).Plus(stride, loop.Linear{Const: int32(trips - 1)}), true
	}
	// The loop ends just when First + Step·counter is zero.
	return x.First(r.Loop).Plus(-(stride / r.count.Step), r.count.First), r.count.Test == op.I32Ne && stride%r.count.Step == 0
}

func (r *reducer) oldCost() (cost int) {
	for _, b := range r.Blocks {
		for _, v := range b.Values {
			if _, moves := r.moving(v); moves && (r.needs[v] == nil || !r.needs[v].folded) {
				cost++
			}
		}
	}
	return cost
}

// plan chooses the variables, and counts the instructions that they take.
func (r *reducer) plan() (cost int) {
	r.group()
	if !r.chooseCounter() {
		for _, u := range r.tested {
			r.need(u)
		}
		r.group()
	}
	for _, v := range r.variables {
		// A need that equals the variable, or its next value, takes no instruction of its own.
		consts := map[int32]bool{v.form.Const + v.form.Stride(r.Loop): true}
		for _, n := range v.needs {
			if !n.folded && n.form.Const != v.form.Const {
				consts[n.form.Const] = true
			}
		}
		cost += len(consts)
	}
	return cost
}

func (r *reducer) group() {
	var bases loop.Bases
	r.variables = nil
	for _, folded := range []bool{false, true} {
		for _, n := range r.order {
			if n.folded != folded {
				continue
			}
			i := bases.Number(n.form)
			if i == len(r.variables) {
				r.variables = append(r.variables, &variable{form: n.form})
			}
			r.variables[i].needs = append(r.variables[i].needs, n)
		}
	}
}

// chooseCounter looks for a variable that has a different value on every trip, and so can tell the last.
func (r *reducer) chooseCounter() bool {
	if len(r.tested) == 0 {
		return false
	}
	trips, known := r.analysis.ConstantTrips(r.Loop)
	for _, v := range r.variables {
		stride := int64(v.form.Stride(r.Loop))
		next := v.form.First(r.Loop).Plus(1, loop.Linear{Const: int32(stride)})
		switch step := int64(r.count.Step); {
		case known && trips <= math.MaxInt32/max(stride, -stride):
			r.counter, r.limit = v, next.Plus(int32(stride), loop.Linear{Const: int32(trips - 1)})
		case r.count.Test == op.I32Ne && (stride == step || stride == -step):
			r.counter, r.limit = v, next.Plus(int32(-stride/step), r.count.First)
		default:
			continue
		}
		return true
	}
	return false
}

func (r *reducer) rewrite(w *loop.Writer) {
	before := ir.Before(r.Preheader.Terminator())
	for _, u := range r.afterward {
		x, _ := r.moving(u.user.Args[u.operand])
		x, _ = r.last(x)
		u.user.Args[u.operand] = w.Write(before, x)
	}
	for _, v := range r.variables {
		phi := w.Write(before, v.form)
		for _, n := range v.needs {
			value := phi
			if distance := n.form.Const - v.form.Const; distance != 0 {
				at := ir.Before(n.value.Block.Values[0])
				if n.value.Kind != ir.Phi {
					at = ir.Before(n.value)
				}
				value = at.Op(op.I32Add, phi, at.I32(int64(distance)))
			}
			for _, u := range n.uses {
				u.user.Args[u.operand] = value
			}
		}
		if v == r.counter {
			end, test := r.Latch.Terminator(), op.I32Ne
			if r.Latch.Succs[0] == r.Exit {
				test = op.I32Eq
			}
			end.Args[0] = ir.Before(end).Op(test, r.Next(phi), w.Write(before, r.limit))
		}
	}
}
