package hyper

import "github.com/rawvm/rawvm/internal/ir"

// versions restores SSA form after blocks have been copied. Until then, a use of a copied block's value from
// another block names the original, and means whichever version ran last.
type versions struct {
	f *ir.Func
	// copied marks the originals, and originals leads there from each copy.
	copied    map[*ir.Block]bool
	originals map[*ir.Block]*ir.Block
	// atEnd is the version of a value that leaves a block.
	atEnd map[version]*ir.Value
	// unfilled holds new phis that have no operands yet.
	unfilled []unfilledPhi
}

type version struct {
	of *ir.Value
	in *ir.Block
}

type unfilledPhi struct{ phi, of *ir.Value }

func newVersions(f *ir.Func) *versions {
	return &versions{f: f, copied: map[*ir.Block]bool{}, originals: map[*ir.Block]*ir.Block{}, atEnd: map[version]*ir.Value{}}
}

// add records a copy of an original block, which has its phis and values in the same places.
func (s *versions) add(b, twin *ir.Block) {
	s.copied[b], s.originals[twin] = true, b
	for _, lists := range [...][2][]*ir.Value{{b.Phis, twin.Phis}, {b.Values, twin.Values}} {
		for i, v := range lists[0] {
			s.atEnd[version{v, b}], s.atEnd[version{v, twin}] = v, lists[1][i]
		}
	}
}

func (s *versions) originalBlock(b *ir.Block) *ir.Block {
	if original := s.originals[b]; original != nil {
		return original
	}
	return b
}

// mend gives each use its version, with phis where several meet. Many of those are trivial.
func (s *versions) mend() {
	known := s.f.NumValues()
	for v := range s.f.All {
		for i, a := range v.Args {
			switch {
			case int(v.ID) >= known || !s.copied[a.Block]:
			case v.Kind == ir.Phi:
				v.Args[i] = s.leaving(a, v.Block.Preds[i])
			case a.Block != v.Block:
				v.Args[i] = s.leaving(a, v.Block)
			}
		}
	}
	for len(s.unfilled) > 0 {
		u := s.unfilled[len(s.unfilled)-1]
		s.unfilled = s.unfilled[:len(s.unfilled)-1]
		for _, p := range u.phi.Block.Preds {
			u.phi.Args = append(u.phi.Args, s.leaving(u.of, p))
		}
	}
}

// leaving is the version of a value at the end of a block.
func (s *versions) leaving(of *ir.Value, b *ir.Block) *ir.Value {
	top := b
	for s.atEnd[version{of, top}] == nil && len(top.Preds) == 1 {
		top = top.Preds[0]
	}
	found := s.atEnd[version{of, top}]
	if found == nil {
		found = top.AddPhi(of.Type)
		s.unfilled = append(s.unfilled, unfilledPhi{found, of})
		s.atEnd[version{of, top}] = found
	}
	for ; b != top; b = b.Preds[0] {
		s.atEnd[version{of, b}] = found
	}
	return found
}
