package opt

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
)

// RemoveCheckpoints deletes the checkpoints, which no back end knows, and what only they used.
func RemoveCheckpoints(f *ir.Func) {
	found := false
	for _, b := range f.Blocks {
		before := len(b.Values)
		b.Values = slices.DeleteFunc(b.Values, func(v *ir.Value) bool { return v.Kind == ir.Checkpoint })
		found = found || len(b.Values) < before
	}
	if found {
		RemoveDeadCode(f)
	}
}
