package stage

// Compilers keep a[i+1] for the next trip rather than load it again as a[i]. That looks like a recurrence, but a tile
// can start at any trip by computing the end of the one before. Such phis are free, like induction variables.

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
)

// maxReplayed is how many operations deep to look for what a phi is made of.
const maxReplayed = 6

func (p *plan) isInduction(phi *ir.Value) bool {
	_, steps := p.analysis.Step(phi)
	return steps && phi.Type == op.I32
}

// canReplay reports whether a value follows from the number of its trip, by a few operations and loads from streams.
func (p *plan) canReplay(v *ir.Value, depth int) bool {
	switch a := p.accessOf[v]; {
	case !p.analysis.Inside(p.loop, v):
		return true
	case v.Kind == ir.Phi:
		return v.Block == p.loop.Header && (p.isInduction(v) || depth > 0 && p.canReplay(p.Shape.Next(v), depth-1))
	case a != nil:
		return !a.array.written && len(a.index.Terms) == 1 && a.index.Terms[0].Loop == p.loop && a.descent == 0
	default:
		return depth > 0 && v.IsPure() && !slices.ContainsFunc(v.Args, func(arg *ir.Value) bool { return !p.canReplay(arg, depth-1) })
	}
}

// A replayer computes free values in any trip that the pipeline has reached.
type replayer struct {
	*plan
	*entry
	at ir.Cursor
	// outside names a value from before the loop.
	outside func(*ir.Value) *ir.Value
}

func (r replayer) replay(v, trip *ir.Value) *ir.Value {
	switch a, at := r.accessOf[v], r.at; {
	case v.Kind == ir.Const:
		return copyTo(at, v)
	case !r.analysis.Inside(r.loop, v):
		return r.outside(v)
	case v.Kind == ir.Phi && r.isInduction(v):
		return at.Op(op.I32Add, r.replay(r.Shape.Initial(v), trip), at.Op(op.I32Mul, trip, r.outside(r.entry.steps[v])))
	case v.Kind == ir.Phi:
		return at.Select(r.replay(r.Shape.Next(v), at.Op(op.I32Add, trip, at.I32(-1))), r.replay(r.Shape.Initial(v), trip), trip)
	case a != nil:
		// Beyond the fence, the trip is before the first or after one that is refused, and the value does not matter.
		index := at.Op(op.I32Add, at.Op(op.I32Mul, trip, at.I32(int64(a.index.Stride(r.loop)))), at.I32(int64(a.index.Const)))
		index = least(at, index, at.Op(op.I32Sub, r.outside(r.sizes[a.array]), at.I32(a.skip()+a.width())))
		load := copyTo(at, v, at.Op(op.I32Add, index, r.outside(r.starts[a.array])))
		load.Imm, load.Seen = uint64(a.skip()), nil
		return load
	default:
		args := make([]*ir.Value, len(v.Args))
		for i, arg := range v.Args {
			args[i] = r.replay(arg, trip)
		}
		return copyTo(at, v, args...)
	}
}
