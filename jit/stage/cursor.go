package stage

import (
	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/footprint"
	"github.com/rawvm/rawvm/jit/loop"
)

// maxStep bounds a cursor's steps and its scale, which keeps their products far from overflow.
const maxStep = 256

// A cursor is a recurrence that only rises, as when a loop appends some of its values to a list. It starts a trip as
// root, and gains at most gain each time that one of the headers is passed.
type cursor struct {
	root    *ir.Value
	gain    int64
	headers []*ir.Block
}

// findCursor reads an index as a multiple of a cursor, or gives nil.
func (p *plan) findCursor(index loop.Linear) *cursor {
	if len(index.Terms) != 1 || index.Const != 0 || index.Terms[0].Value == nil || index.Terms[0].Times <= 0 || index.Terms[0].Times > maxStep {
		return nil
	}
	c, seen := &cursor{}, map[*ir.Value]bool{}
	for work := []*ir.Value{index.Terms[0].Value}; len(work) > 0; work = work[1:] {
		v := work[0]
		if seen[v] {
			continue
		}
		seen[v] = true
		switch base, step := splitStep(v); {
		case !p.analysis.Inside(p.loop, v):
			return nil
		case v.Kind == ir.Phi && v.Block == p.loop.Header && c.root == nil:
			c.root, work = v, append(work, p.Shape.Next(v))
		case v.Kind == ir.Phi && v.Block != p.loop.Header:
			work = append(work, v.Args...)
		case v.Kind == ir.Select:
			work = append(work, v.Args[:2]...)
		case base != nil:
			c.gain, c.headers, work = c.gain+step, append(c.headers, p.analysis.Forest.Of(v.Block).Header), append(work, base)
		default:
			return nil
		}
	}
	return c
}

// splitStep reads a value as another plus something from zero to step, or gives nil.
func splitStep(v *ir.Value) (base *ir.Value, step int64) {
	if !v.Is(op.I32Add) {
		return nil, 0
	}
	for i, arg := range v.Args {
		if low, high, known := footprint.Bounds(arg); known && low >= 0 && high <= maxStep {
			return v.Args[1-i], high
		}
	}
	return nil, 0
}
