package speculate

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/opt"
	"github.com/rawvm/rawvm/jit/alias"
	"github.com/rawvm/rawvm/jit/pass"
)

// maxOverwritten bounds the later writes that a write is compared with.
const maxOverwritten = 16

// RemoveDeadStores deletes each store or write of a global that its block overwrites before anything can see it.
// A trap can, so only accesses that are sure not to trap may stand between the two.
func RemoveDeadStores(c *pass.Context, f *ir.Func) {
	var o *optimizer
	removed := 0
	for _, b := range f.Blocks {
		if b.Freq < hotFreq || !rewrites(b) {
			continue
		}
		if o == nil {
			o = newOptimizer(c, f)
		}
		removed += o.removeDeadStores(b)
	}
	if removed > 0 {
		c.Logf("removes %d dead stores", removed)
		opt.RemoveDeadCode(f)
	}
}

// sameWrite reports whether two writes go to the same place, and trap alike.
func sameWrite(x, y *ir.Value) bool {
	return x.Kind == y.Kind && x.Index == y.Index && x.Imm == y.Imm &&
		(x.Kind == ir.GlobalSet || x.Args[0] == y.Args[0] && alias.Width(x) == alias.Width(y))
}

// rewrites is a quick test for whether a block writes one place twice, with no call or guard in between.
func rewrites(b *ir.Block) bool {
	recent := make([]*ir.Value, 0, maxOverwritten)
	for _, v := range b.Values {
		switch {
		case v.Kind.IsCall() || v.Kind == ir.Guard || len(recent) == maxOverwritten:
			recent = recent[:0]
		case !isWrite(v):
		case slices.ContainsFunc(recent, func(earlier *ir.Value) bool { return sameWrite(earlier, v) }):
			return true
		default:
			recent = append(recent, v)
		}
	}
	return false
}

// safeAccesses finds those of a block that cannot trap, if only because one before reached further from its base.
func (o *optimizer) safeAccesses(b *ir.Block) map[*ir.Value]bool {
	safe, reach := map[*ir.Value]bool{}, map[*ir.Value]int64{}
	for _, v := range b.Values {
		if alias.IsAccess(v) && v.Index == 0 {
			end := int64(v.Imm) + alias.Width(v)
			safe[v], reach[v.Args[0]] = end <= reach[v.Args[0]] || o.InBounds(v), max(reach[v.Args[0]], end)
		}
	}
	return safe
}

func (o *optimizer) removeDeadStores(b *ir.Block) (removed int) {
	safe := o.safeAccesses(b)
	// later has the writes that are sure to come, with nothing on the way that can see their places.
	var later []*ir.Value
	// next is the nearest value after this one that writes.
	var next *ir.Value
	for _, v := range slices.Backward(slices.Clone(b.Values)) {
		e := v.Effects()
		traps := e.Flags&(ir.Traps|ir.Leaves) != 0 && !safe[v]
		if isWrite(v) {
			// A store that may trap can leave that to its twin, if nothing is written first.
			if i := slices.IndexFunc(later, func(twin *ir.Value) bool { return sameWrite(v, twin) }); i >= 0 && (!traps || later[i] == next) {
				b.Remove(v)
				if removed++; traps {
					later = append(later[:0], next)
				}
				continue
			}
		}
		if traps {
			later = later[:0]
		} else if e.Reads != 0 && !isWrite(v) {
			later = slices.DeleteFunc(later, func(write *ir.Value) bool { return !o.Apart(write, v) })
		}
		if e.Writes != 0 {
			next = v
		}
		if isWrite(v) && len(later) < maxOverwritten {
			later = append(later, v)
		}
	}
	return removed
}
