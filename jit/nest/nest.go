// Package nest changes the order in which a nest of loops runs its trips: interchange, tiling and unroll-and-jam.
//
// A nest qualifies if all that it does is arithmetic, and loads and stores at linear addresses. Accesses that move
// together are tested for dependences exactly. For all others a guard before the nest shows that their ranges are
// apart, and that all are in bounds. Nothing can then stop the nest midway, so only its end can be observed. No
// value's own operations are ever reordered, so float sums keep their bits.
package nest

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/loop"
)

const (
	// Pairs of accesses are tested one by one, so there must not be too many.
	maxAccesses = 160
	// maxTrips and maxReach keep sums of strides and trips far from overflow.
	maxTrips, maxReach = 1 << 24, 1 << 30
)

// Nest is a counted loop whose inner loops have constant trips.
type Nest struct {
	*loop.Shape
	Accesses []*Access

	analysis *loop.Analysis
	writer   *loop.Writer
	count    *loop.Count
	// trips has all inner loops, and the outermost if its trips are constant too.
	trips map[*ir.Loop]int64
}

// Access is a load or store of a nest.
type Access struct {
	*ir.Value
	Address loop.Linear
	// Loops are those of the nest that are around it, the outermost first.
	Loops []*ir.Loop
	// first is the address with all their counters at zero.
	first loop.Linear
}

// Writes reports whether the access is a store.
func (x *Access) Writes() bool { return x.Kind == ir.Store }

func (x *Access) width() int64 { return int64(x.Op.Info().Width) }

func (x *Access) stride(l *ir.Loop) int64 { return int64(x.Address.Stride(l)) }

func abs(n int64) int64 { return max(n, -n) }

// Describe gives the nest that a loop heads, or says why it is none.
func Describe(a *loop.Analysis, l *ir.Loop) (*Nest, error) {
	n := &Nest{Shape: a.Shape(l), analysis: a, writer: a.Writer(), count: a.Counted(l), trips: map[*ir.Loop]int64{}}
	if n.count == nil || !a.Copyable(l) {
		return nil, errors.New("it makes calls, or its trips cannot be counted")
	}
	for _, b := range n.Blocks {
		if inner := a.Forest.Headed(b); inner != nil {
			trips, known := a.ConstantTrips(inner)
			if !known && inner != l || trips > maxTrips || len(a.Shape(inner).SideExits) > 0 {
				return nil, errors.New("it has a loop that may end early, or whose trips are not constant")
			}
			if known {
				n.trips[inner] = trips
			}
		}
		for _, v := range b.Values {
			if err := n.add(v); err != nil {
				return nil, err
			}
		}
	}
	return n, nil
}

func (n *Nest) add(v *ir.Value) error {
	switch {
	case v.IsPure() || v.Kind == ir.Checkpoint || v.Kind == ir.Jump || v.Kind == ir.Branch:
		return nil
	case v.Kind != ir.Load && v.Kind != ir.Store || v.Index != 0 || v.Args[0].Type != op.I32:
		return fmt.Errorf("it has a %v at %v", v.Kind, v.Pos)
	case len(n.Accesses) == maxAccesses:
		return errors.New("it makes too many accesses")
	}
	x := &Access{Value: v, Address: n.analysis.Address(v)}
	x.first = x.Address
	for l := n.analysis.Forest.Of(v.Block); l != n.Loop.Parent; l = l.Parent {
		x.Loops, x.first = append(x.Loops, l), x.first.First(l)
	}
	slices.Reverse(x.Loops)
	if low, high := n.reach(x, x.Loops); !n.analysis.Invariant(n.Loop, x.first) || high-low > maxReach || v.Imm > maxReach {
		return fmt.Errorf("the address at %v does not move by constant strides", v.Pos)
	}
	n.Accesses = append(n.Accesses, x)
	return nil
}

// reach is the bytes that an access covers in some loops, counted from its first address. A loop whose trips are
// not constant counts as making one.
func (n *Nest) reach(x *Access, loops []*ir.Loop) (low, high int64) {
	high = x.width()
	for _, l := range loops {
		travel := x.stride(l) * max(n.trips[l]-1, 0)
		low, high = low+min(travel, 0), high+max(travel, 0)
	}
	return low, high
}

// expectedTrips is the outermost loop's trips, from the profile if they are not constant.
func (n *Nest) expectedTrips() int64 {
	if trips, constant := n.trips[n.Loop]; constant {
		return trips
	}
	return int64(min(n.Trips(), maxTrips)) + 1
}

// steps gives what each phi of a loop's header gains on a trip, if all are i32s that gain constants.
func (n *Nest) steps(l *ir.Loop) (steps []int32, ok bool) {
	for _, phi := range l.Header.Phis {
		step, ok := n.analysis.Step(phi)
		if !ok || !step.IsConst() || phi.Type != op.I32 {
			return nil, false
		}
		steps = append(steps, step.Const)
	}
	return steps, true
}
