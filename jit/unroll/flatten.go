// Package unroll copies the trips of loops: all of them where they are few, a group at a time where they are
// many, and the first where it differs from the rest.
package unroll

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/loop"
	"github.com/rawvm/rawvm/jit/pass"
)

const (
	// maxFlatTrips is the most trips that a loop is flattened for, unless it comes to no more than smallSize.
	maxFlatTrips, smallSize = 24, 256
	// hostCode stands for the size of the host's cache of decoded instructions.
	hostCode = 4096
	// checkSize is the instructions of a cached access on the mesh.
	checkSize = 7
	// A loop that is entered less often than this for each entry to its region is left alone.
	minEntries = 0.01
)

// codeSize is the instructions that the target runs at full speed.
func codeSize(c *pass.Context) int {
	if c.Machine == nil {
		return hostCode
	}
	return c.Machine.CodeCache
}

// size estimates the instructions of a value in unrolled code, where constant steps become offsets.
func size(c *pass.Context, v *ir.Value) int {
	switch {
	case v.Kind == ir.Const || v.Kind == ir.Checkpoint || v.Is(op.I32Add) && v.Args[1].Kind == ir.Const:
		return 0
	case c.Machine != nil && (v.Kind == ir.Load || v.Kind == ir.Store):
		return checkSize
	default:
		return 1
	}
}

func worthCopying(a *loop.Analysis, l *ir.Loop) bool {
	s := a.Shape(l)
	return s != nil && s.Preheader.Freq >= minEntries && a.Copyable(l)
}

// Flatten replaces nests with few, constant trips by straight code. Inner loops need only have constant trips
// once the trip of the outer one is known, as in a triangle.
func Flatten(c *pass.Context, f *ir.Func) {
	a := loop.Analyze(f)
	var candidates []*ir.Loop
	trips := map[*ir.Loop]int{}
	for _, l := range a.Forest.Loops {
		if n, known := a.ConstantTrips(l); (known && n <= smallSize || !known && endsByItself(a, l)) && worthCopying(a, l) {
			candidates, trips[l] = append(candidates, l), int(n)
		}
	}
	if len(candidates) == 0 {
		return
	}
	a.Close(candidates)
	room, old := codeSize(c)/2, len(f.Blocks)
	var done *ir.Loop
	for _, l := range candidates {
		if done != nil && a.Forest.Contains(done, l.Header) {
			continue
		}
		w := flattener{Copier: a.Copier(l), room: min(room, codeSize(c)/3)}
		w.Inner = func(inner *ir.Loop) { w.flatten(inner, 0) }
		w.Copied = func(v *ir.Value) { w.size, w.values = w.size+size(c, v), w.values+1 }
		if w.flatten(l, trips[l]); w.failed {
			continue
		}
		c.Logf("%v is unrolled completely, into about %d instructions", c.Name(l), w.size)
		w.Commit(0)
		done, room = l, room-w.size
	}
	for _, b := range f.Blocks[old:] {
		b.Values = slices.DeleteFunc(b.Values, func(v *ir.Value) bool { return v.Kind == ir.Checkpoint })
	}
	f.RemoveUnreachable()
	c.Untidy, c.Unrolled = true, c.Unrolled || done != nil
}

// endsByItself reports whether a short loop's test is made of constants and phis alone, though not linear in them.
func endsByItself(a *loop.Analysis, l *ir.Loop) bool {
	const maxValues = 16
	s := a.Shape(l)
	if s == nil || s.Exit == nil || s.Trips() > maxFlatTrips {
		return false
	}
	values := slices.Clone(s.Latch.Terminator().Args)
	for i := 0; i < len(values); i++ {
		v := values[i]
		if i == maxValues || v.Kind != ir.Const && (!a.Inside(l, v) || v.Kind != ir.Phi && !v.IsPure()) {
			return false
		}
		for _, arg := range v.Args {
			if !slices.Contains(values, arg) {
				values = append(values, arg)
			}
		}
	}
	return true
}

type flattener struct {
	*loop.Copier
	// values counts all that is copied, which bounds the time taken where little of it has a size.
	size, values, room int
	failed             bool
}

// flatten copies trips of a loop until it ends, which takes so many if that is not zero.
func (w *flattener) flatten(l *ir.Loop, trips int) {
	start := w.size
	for trip := 1; w.GoesOn(l) && !w.failed; trip++ {
		w.Trip(l)
		w.values++
		// The first trip of a triangle is at most about twice the average.
		expected := max(w.size, (w.size-start)*trips/trip/2)
		w.failed = w.failed || expected > w.room || w.values > 4*w.room || w.GoesOn(l) && !w.SurelyGoesOn(l) ||
			max(trip, trips) > maxFlatTrips && w.size-start > smallSize
	}
}
