package nest

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
)

// A jam runs several trips of a nest's outer loop side by side, as lanes. All lanes take the same branches, so the
// graph stays as it is: each block runs for one lane after another, and what does not vary among lanes runs once.
type jam struct {
	*Nest
	steps  []int32
	varies map[*ir.Value]bool
}

// newJam is nil unless the outer loop has only induction variables, and no branch inside it depends on them.
func (n *Nest) newJam() *jam {
	steps, ok := n.steps(n.Loop)
	if !ok {
		return nil
	}
	j := &jam{Nest: n, steps: steps, varies: map[*ir.Value]bool{}}
	for _, phi := range n.Loop.Header.Phis {
		j.varies[phi] = true
	}
	for _, x := range n.Accesses {
		j.varies[x.Value] = x.Writes() || slices.ContainsFunc(n.Accesses, func(y *Access) bool { return n.Depends(x, y) })
	}
	for changed := true; changed; {
		changed = false
		for _, b := range n.Blocks {
			for _, v := range slices.Concat(b.Phis, b.Values) {
				if !j.varies[v] && slices.ContainsFunc(v.Args, func(arg *ir.Value) bool { return j.varies[arg] }) {
					j.varies[v], changed = true, true
				}
			}
		}
	}
	if slices.ContainsFunc(n.Blocks, func(b *ir.Block) bool { return b != n.Latch && j.varies[b.Terminator()] }) {
		return nil
	}
	return j
}

// allows reports whether no access would overtake one of an earlier lane on which it depends. Only within a block
// is that told apart from the order of the inner loops' trips.
func (j *jam) allows(lanes int64) bool {
	for _, x := range j.Accesses {
		for _, y := range j.Accesses {
			distances := []Distance{{1, lanes - 1}}
			if x.Block != y.Block && j.Depends(x, y, distances...) {
				return false
			}
			for range common(x, y)[1:] {
				if j.Depends(x, y, append(distances, Earlier)...) {
					return false
				}
				distances = append(distances, Same)
			}
		}
	}
	return true
}

// apply jams a loop whose trips are a multiple of the lanes.
func (j *jam) apply(lanes int) {
	f, header := j.analysis.Func, j.Loop.Header
	j.dropCheckpoints()
	copies := map[*ir.Value][]*ir.Value{}
	inLane := func(v *ir.Value, lane int) *ir.Value {
		if lane > 0 && copies[v] != nil {
			return copies[v][lane-1]
		}
		return v
	}
	for _, b := range j.Blocks {
		phis, end := b.Phis, b.Terminator()
		values := slices.Clip(b.Values[:len(b.Values)-1])
		b.Values = values
		for lane := 1; lane < lanes; lane++ {
			for i, v := range slices.Concat(phis, values) {
				var made *ir.Value
				switch {
				case !j.varies[v] || v.Kind == ir.Checkpoint:
					continue
				case v.Kind != ir.Phi:
					made = b.Append(f.Clone(v))
				case b != header:
					made = b.AddPhi(v.Type, v.Args...)
				default:
					made = b.Compute(op.I32Add, v, b.Const(op.I32, uint64(uint32(int32(lane)*j.steps[i]))))
					made.Pos = end.Pos
				}
				copies[v] = append(copies[v], made)
			}
		}
		b.Append(end)
	}
	// What decides the next trip, and all that comes after the loop, takes the last lane's values.
	for v := range f.All {
		if !j.analysis.Inside(j.Loop, v) || v == j.Latch.Terminator() || v.Kind == ir.Phi && v.Block == header {
			for i, arg := range v.Args {
				v.Args[i] = inLane(arg, lanes-1)
			}
			continue
		}
		for lane, made := range copies[v] {
			for i, arg := range made.Args {
				made.Args[i] = inLane(arg, lane+1)
			}
		}
	}
	j.SetTrips(max(float32(j.expectedTrips())/float32(lanes), 1))
}

// dropCheckpoints deletes the checkpoints that a store of the same trip may precede. The others resume the first
// lane, before any other has done a thing that shows.
func (j *jam) dropCheckpoints() {
	stored := false
	for _, b := range j.Blocks {
		if l := j.analysis.Forest.Headed(b); l != nil && l != j.Loop {
			stored = stored || slices.ContainsFunc(j.Accesses, func(x *Access) bool { return x.Writes() && slices.Contains(x.Loops, l) })
		}
		b.Values = slices.DeleteFunc(b.Values, func(v *ir.Value) bool {
			stored = stored || v.Kind == ir.Store
			return stored && v.Kind == ir.Checkpoint
		})
	}
}
