package nest

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/pass"
)

const (
	// minVectorTrips is the fewest trips that repay a guard.
	minVectorTrips = 16
	// A loop is vectorised if that saves one instruction in so many.
	vectorGain = 5
)

// Vectorize makes innermost loops work on v128 values, on the host. A tile's vector instruction takes as long as two
// scalar ones.
func Vectorize(c *pass.Context, f *ir.Func) {
	if c.Machine == nil {
		t := newTransformer(c, f)
		t.repeat(t.widen)
		t.progress = map[*ir.Block]progress{}
		t.repeat(t.vectorize)
	}
}

// simpleLoop describes a loop that is one block and long enough, the first time that it is asked.
func (t *transformer) simpleLoop(l *ir.Loop) *Nest {
	s := t.analysis.Shape(l)
	if s == nil || len(s.Blocks) > 1 || len(l.Header.Values) > maxPacked || s.Trips() < minVectorTrips/4 || t.progress[l.Header] == finished {
		return nil
	}
	t.progress[l.Header] = finished
	n, _ := Describe(t.analysis, l)
	return n
}

// guardFarOut is guard for an innermost loop, whose condition is best tested once for the nest around it.
func (t *transformer) guardFarOut(n *Nest) bool {
	if l := n.Loop.Parent; l != nil && !t.isGuarded(l) {
		if outer, err := Describe(t.analysis, l); err == nil && t.guard(outer) {
			return true
		}
	}
	return t.guard(n)
}

// widen unrolls a loop until a trip stores whole vectors, if it then looks as if it could be packed.
func (t *transformer) widen(l *ir.Loop) bool {
	n := t.simpleLoop(l)
	if n == nil || n.Trips() < minVectorTrips {
		return false
	}
	lanes := int64(1)
	for _, x := range n.Accesses {
		stride := abs(x.stride(l))
		if !x.isWhole() || x.Writes() && stride == 0 {
			return false
		}
		if x.Writes() && stride < vectorBytes && vectorBytes%stride == 0 {
			lanes = max(lanes, vectorBytes/stride)
		}
	}
	if lanes == 1 || n.Carries(Distance{1, lanes - 1}) || !n.isLanewise() {
		return false
	}
	j := n.newJam()
	if j == nil || !t.guardFarOut(n) {
		return false
	}
	t.jam(j, lanes)
	return true
}

// isLanewise reports whether all that a loop computes from what it loads could be computed on vectors.
func (n *Nest) isLanewise() bool {
	data := map[*ir.Value]bool{}
	for _, v := range n.Loop.Header.Values {
		data[v] = v.Kind == ir.Load || slices.ContainsFunc(v.Args, func(arg *ir.Value) bool { return data[arg] })
		if data[v] && !v.IsAccess() && vectorOp(v) == op.Invalid {
			return false
		}
	}
	return true
}

func (t *transformer) vectorize(l *ir.Loop) bool {
	n := t.simpleLoop(l)
	if n == nil {
		return false
	}
	p := n.newPacker()
	saved, of := p.saving()
	if len(p.packs) == 0 || saved*vectorGain < of || n.Trips() < minVectorTrips && !t.isGuarded(l) || !p.keepsOrder() || !t.guardFarOut(n) {
		return false
	}
	t.Logf("%v is vectorised, which saves %d of %d instructions", t.Name(l), saved, of)
	n.foldOffsets()
	n.newPacker().apply() // afresh, since the block has changed
	return true
}
