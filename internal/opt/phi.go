package opt

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
)

// maxPhiSweeps keeps the pass linear. Sweeps alternate in direction, and real programs need two or three.
const maxPhiSweeps = 12

// RemoveTrivialPhis replaces each phi that merges only one value besides itself by that value. It leaves no phi
// in a block with one predecessor.
func RemoveTrivialPhis(f *ir.Func) {
	var phis []*ir.Value
	for _, b := range f.Blocks {
		phis = append(phis, b.Phis...)
	}
	if len(phis) == 0 {
		return
	}
	s := newSubstitution(f)
	for range maxPhiSweeps {
		before := len(phis)
		slices.Reverse(phis)
		phis = slices.DeleteFunc(phis, func(phi *ir.Value) bool {
			only := s.onlyOperand(phi)
			if only != nil {
				s.set(phi, only)
			}
			return only != nil
		})
		if len(phis) == before {
			break
		}
	}
	for _, b := range f.Blocks {
		b.Phis = slices.DeleteFunc(b.Phis, s.replaced)
		s.rewrite(b.Phis...)
		s.rewrite(b.Values...)
	}
}

// onlyOperand is the one value other than itself that a phi merges, or nil if there are several.
func (s *substitution) onlyOperand(phi *ir.Value) *ir.Value {
	var only *ir.Value
	for _, a := range phi.Args {
		if a = s.resolve(a); a != phi && a != only {
			if only != nil {
				return nil
			}
			only = a
		}
	}
	return only
}
