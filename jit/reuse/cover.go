package reuse

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/jit/hyper"
	"github.com/rawvm/rawvm/jit/pass"
)

const (
	// maxClimb is how many branches a load may rise above, and maxArm the values that its block may have.
	maxClimb, maxArm = 3, 8
	// maxGap is the bytes between two accesses that are surely in one piece of a buffer.
	maxGap = 32
	// minShare is how often a load must run anyway for each time that it would.
	minShare = 0.1
)

// Covered lifts a raw load out of a short arm of a branch if accesses before the branch have touched bytes close
// to it on both sides, as with the centre of a stencil. It is then valid whichever way the branch goes, and the
// branch, left without effects, may become a select.
func Covered(c *pass.Context, f *ir.Func) {
	if c.Machine == nil {
		return
	}
	lifted := false
	for _, b := range f.Blocks {
		if len(b.Values) > maxArm || slices.ContainsFunc(b.Values, writes) {
			continue
		}
		b.Values = slices.DeleteFunc(b.Values, func(v *ir.Value) bool {
			if v.Kind != ir.RawLoad {
				return false
			}
			for up, climbed := b, 0; climbed < maxClimb && len(up.Preds) == 1 && !slices.ContainsFunc(up.Values, writes); climbed++ {
				if up = up.Preds[0]; b.Freq >= minShare*up.Freq && covers(up, v) {
					c.Logf("the load at %v is lifted to its neighbours", v.Pos)
					up.InsertBeforeEnd(v)
					lifted = true
					return true
				}
			}
			return false
		})
	}
	if lifted {
		hyper.Selects(c, f)
	}
}

func writes(v *ir.Value) bool { return v.Effects().Writes != 0 }

func covers(b *ir.Block, load *ir.Value) bool {
	below, above := false, false
	for _, v := range slices.Backward(b.Values) {
		if v.Kind == ir.Intrinsic || v.Kind.IsCall() {
			break
		}
		if v.Kind.IsRaw() && v.Index == load.Index && v.Args[0] == load.Args[0] {
			start := int64(v.Imm) - int64(load.Imm)
			end := start + int64(v.Op.Info().Width) - int64(load.Op.Info().Width)
			below, above = below || -maxGap/2 <= start && start <= 0, above || 0 <= end && end <= maxGap/2
		}
	}
	return below && above
}
