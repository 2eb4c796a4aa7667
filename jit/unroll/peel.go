package unroll

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/jit/loop"
	"github.com/rawvm/rawvm/jit/pass"
)

// A loop is peeled if it is small, makes several trips, and each of those saves one instruction in so many.
const maxPeeledSize, minPeeledTrips, peelingGain = 120, 6, 16

// divisionSize is how many instructions could run in the time of an operation that may trap.
const divisionSize = 20

// Peel copies the first trip of an innermost loop when that settles something for the rest: a phi that is the same
// from then on, or an invariant guard, load or division that could not be hoisted because it may stop the program.
// The scalar passes then find the later ones redundant.
func Peel(c *pass.Context, f *ir.Func) {
	a := loop.Analyze(f)
	var loops []*ir.Loop
	for _, l := range a.Forest.Loops {
		if !l.IsInnermost() || !worthCopying(a, l) || a.Shape(l).Trips() < minPeeledTrips {
			continue
		}
		if saved, total := settled(c, a, l); total <= maxPeeledSize && saved*peelingGain >= total {
			c.Logf("%v has its first trip peeled, which saves the others about %d of %d instructions", c.Name(l), saved, total)
			loops = append(loops, l)
		}
	}
	peel(c, a, loops)
}

func peel(c *pass.Context, a *loop.Analysis, loops []*ir.Loop) {
	if len(loops) == 0 {
		return
	}
	a.Close(loops)
	for _, l := range loops {
		copier := a.Copier(l)
		trips := copier.Trips()
		copier.Trip(l)
		copier.Commit(trips - 1)
	}
	a.Func.RemoveUnreachable()
	c.Untidy = true
}

// settled gives the size of what later trips would no longer do, and that of the loop.
func settled(c *pass.Context, a *loop.Analysis, l *ir.Loop) (saved, total int) {
	shape := a.Shape(l)
	var writes ir.State
	for _, b := range shape.Blocks {
		for _, v := range b.Values {
			writes, total = writes|v.Effects().Writes, total+size(c, v)
		}
	}
	if total > maxPeeledSize {
		return 0, total
	}
	fixed := map[*ir.Value]bool{}
	varies := func(v *ir.Value) bool { return a.Inside(l, v) && !fixed[v] }
	for _, phi := range l.Header.Phis {
		fixed[phi] = !a.Inside(l, shape.Next(phi))
	}
	for _, b := range shape.Blocks {
		if !a.Dom.Dominates(b, shape.Latch) {
			continue
		}
		for _, v := range b.Values {
			switch e := v.Effects(); {
			case v.Kind == ir.Guard && !varies(v.Args[0]):
				saved += 2
			case e.Flags&^ir.Traps == 0 && e.Writes == 0 && e.Reads&writes == 0 && !slices.ContainsFunc(v.Args, varies):
				if fixed[v] = true; !v.IsPure() || slices.ContainsFunc(v.Args, func(arg *ir.Value) bool { return fixed[arg] }) {
					saved += size(c, v)
				}
				if v.Kind == ir.Compute && !v.IsPure() {
					saved += divisionSize
				}
			}
		}
	}
	return saved, total
}
