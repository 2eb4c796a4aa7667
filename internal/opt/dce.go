package opt

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
)

// RemoveDeadCode deletes the values that no effect depends on, cycles of phis included. A trap is an effect, so
// an unused load or division stays.
func RemoveDeadCode(f *ir.Func) {
	live := make([]bool, f.NumValues())
	work := make([]*ir.Value, 0, 64)
	for _, b := range f.Blocks {
		for _, root := range b.Values {
			if live[root.ID] || root.Removable() {
				continue
			}
			live[root.ID] = true
			for work = append(work, root); len(work) > 0; {
				v := work[len(work)-1]
				work = work[:len(work)-1]
				for _, a := range v.Args {
					if !live[a.ID] {
						live[a.ID] = true
						work = append(work, a)
					}
				}
			}
		}
	}
	dead := func(v *ir.Value) bool { return !live[v.ID] }
	for _, b := range f.Blocks {
		b.Phis, b.Values = slices.DeleteFunc(b.Phis, dead), slices.DeleteFunc(b.Values, dead)
	}
}
