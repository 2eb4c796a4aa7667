// Package opt holds the passes that improve the IR for any target, one to a file.
//
// Each takes a valid function and leaves a valid one that gives the same bits, the same trap and the same state
// at every trap, call and exit. None recurses to a depth that its input decides, and all are deterministic.
package opt

import "github.com/rawvm/rawvm/internal/ir"

// substitution maps the IDs of deleted values to what stands for them. A pass deletes as it goes and rewrites
// the users when it meets them, so the IR needs no lists of uses.
type substitution struct {
	by   []*ir.Value
	used bool
}

func newSubstitution(f *ir.Func) substitution {
	return substitution{by: make([]*ir.Value, f.NumValues())}
}

func (s *substitution) set(old, by *ir.Value) { s.by[old.ID], s.used = by, true }

func (s *substitution) replaced(v *ir.Value) bool { return int(v.ID) < len(s.by) && s.by[v.ID] != nil }

// resolve is what stands for v in the end.
func (s *substitution) resolve(v *ir.Value) *ir.Value {
	end := v
	for s.replaced(end) {
		end = s.by[end.ID]
	}
	for v != end {
		v, s.by[v.ID] = s.by[v.ID], end
	}
	return end
}

// rewrite updates the operands of each value.
func (s *substitution) rewrite(values ...*ir.Value) {
	if !s.used {
		return
	}
	for _, v := range values {
		for i, a := range v.Args {
			if s.replaced(a) {
				v.Args[i] = s.resolve(a)
			}
		}
	}
}

// rewritePhis finishes a pass that met every other user after the definition.
func (s *substitution) rewritePhis(f *ir.Func) {
	for _, b := range f.Blocks {
		s.rewrite(b.Phis...)
	}
}

// loopEffects sums up, by index, what each loop and those inside it may do.
func loopEffects(f *ir.Func, forest *ir.LoopForest) []ir.Effects {
	sums := make([]ir.Effects, len(forest.Loops))
	add := func(l *ir.Loop, e ir.Effects) {
		sums[l.Index].Writes |= e.Writes
		sums[l.Index].Flags |= e.Flags
	}
	for _, b := range f.Blocks {
		if l := forest.Of(b); l != nil {
			for _, v := range b.Values {
				add(l, v.Effects())
			}
		}
	}
	for i := len(sums) - 1; i >= 0; i-- {
		if parent := forest.Loops[i].Parent; parent != nil {
			add(parent, sums[i])
		}
	}
	return sums
}
