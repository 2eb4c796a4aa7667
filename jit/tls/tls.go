// Package tls spreads a loop's trips over the tiles by thread-level speculation, where nothing shows beforehand
// that they are independent.
//
// The loop stays as it is, and rounds of speculation are put in front of it. In a round, each tile runs a copy of
// the loop for one chunk of consecutive trips, holding its writes back. The tile runtime then commits the chunks
// up to the first that read what an earlier one wrote, or that gave up, and discards the rest. So after every
// round, memory and the header's phis are exactly those of the start of some trip, and the loop itself can take
// over from there. It does so for whatever a chunk cannot: a trap, a failed guard or an early exit.
//
// No choice made here can change a result. A ledger on the lead tile adds up what the rounds gain and lose, and
// when that falls below zero a guard fails, and the region is compiled again without this loop's speculation.
package tls

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/loop"
	"github.com/rawvm/rawvm/jit/parallel"
	"github.com/rawvm/rawvm/jit/pass"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

// Spread speculates on the outermost loop of each nest whose trips look independent, where that gains.
func Spread(c *pass.Context, f *ir.Func) { spreadAll(c, f, false) }

// SpreadNests does so ahead of parallel.Spread, for nests of which that could spread only the inner loops.
func SpreadNests(c *pass.Context, f *ir.Func) { spreadAll(c, f, true) }

func spreadAll(c *pass.Context, f *ir.Func, early bool) {
	if c.Machine == nil || c.Machine.Tiles() == 1 || slices.Contains(c.Kernels, f) {
		return
	}
	layout, seen := tilert.NewLayout(c.Machine).Chunk, map[*ir.Block]bool{}
	for changed := true; changed; {
		changed = false
		a := loop.Analyze(f)
		for _, l := range a.Forest.Loops {
			if seen[l.Header] || early && l.IsInnermost() {
				continue
			}
			seen[l.Header] = true
			s := &speculator{Context: c, analysis: a, loop: l, shape: a.Shape(l), layout: layout, early: early}
			if err := s.spread(); err != nil {
				if !early || errors.Is(err, errInnerIsBetter) {
					c.Logf("%v is not speculated on: %v", c.Name(l), err)
				}
				continue
			}
			for _, b := range slices.Concat(s.shape.Blocks, s.added) {
				seen[b] = true
			}
			changed = true
			break
		}
	}
}

type speculator struct {
	*pass.Context
	analysis *loop.Analysis
	loop     *ir.Loop
	shape    *loop.Shape
	layout   tilert.ChunkLayout
	// early says that parallel.Spread has yet to run.
	early bool
	// count is nil if only its exits can tell when the loop ends.
	count *loop.Count
	users map[*ir.Value][]*ir.Value

	accesses []*ir.Value
	// ambient has one read of each global and of each other fact of the instance, which the lead tile passes on.
	ambient []*ir.Value
	// moving holds the values that depend on the trip.
	moving map[*ir.Value]bool
	// carried describes the header's phis, and partial holds the values that have only part of a reduction.
	carried []carried
	partial map[*ir.Value]bool
	plan
	// blockWork is the cycles that each block adds to a trip on one tile.
	blockWork map[*ir.Block]float64

	added []*ir.Block
}

func (s *speculator) spread() error {
	for _, step := range []func() error{s.checkShape, s.checkBody, s.classifyPhis, s.checkDependences, s.estimate} {
		if err := step(); err != nil {
			return err
		}
	}
	if s.early {
		if err := s.compareWithGuards(); err != nil {
			return err
		}
	}
	k := parallel.Copy(s.analysis, s.shape)
	steps := s.kernelSteps(k)
	if !k.Fits(tilert.MaxForked(s.Machine) - len(s.carried) - len(s.ambient) - roundParams) {
		return errors.New("it needs more values than a fork can pass")
	}
	s.Logf("%v is spread by speculation over %d tiles, in chunks of %d trips at first: about %.0f cycles instead of %.0f",
		s.Name(s.loop), s.tiles, s.chunk, s.cycles, s.alone)
	s.addRounds(k, steps)
	s.Untidy, s.Kernels = true, append(s.Kernels, k.Func)
	s.Stats.ParallelLoops++
	return nil
}

func (s *speculator) checkShape() error {
	checkpoint := s.Checkpoint(s.analysis.Forest, s.loop)
	switch {
	case s.layout.Frames == 0:
		return errors.New("the machine's messages are too short")
	case s.shape == nil || s.analysis.Forest.Irreducible:
		return errors.New("it has several ways in or round")
	case checkpoint == nil:
		return errors.New("nothing may be assumed of it")
	case !s.MayAssume(checkpoint, ir.TripsApart) ||
		slices.ContainsFunc(s.innerCheckpoints(), func(v *ir.Value) bool { return !s.MayAssume(v, ir.OuterTripsApart) }):
		return errors.New("that has been tried, and did not pay")
	}
	s.count = s.analysis.Counted(s.loop)
	return nil
}

// innerCheckpoints are those of the loops directly inside.
func (s *speculator) innerCheckpoints() (all []*ir.Value) {
	for _, b := range s.loop.Blocks[1:] {
		if inner := s.analysis.Forest.Headed(b); inner != nil {
			if checkpoint := s.analysis.Forest.Checkpoint(inner); checkpoint != nil {
				all = append(all, checkpoint)
			}
		}
	}
	return all
}

// checkBody makes sure that any tile can do all that the loop does.
func (s *speculator) checkBody() error {
	for _, b := range s.shape.Blocks {
		for _, v := range b.Values {
			switch {
			case v.Kind == ir.Load || v.Kind == ir.Store:
				s.accesses = append(s.accesses, v)
			case isAmbient(v) && v.Index < tilert.MaxPinnedGlobals && equality[ambientType(v)] != op.Invalid:
				if !slices.ContainsFunc(s.ambient, func(other *ir.Value) bool { return sameAmbient(v, other) }) {
					s.ambient = append(s.ambient, v)
				}
			case isAmbient(v) || v.Kind.IsCall() || v.Kind.IsRaw() || v.Kind == ir.Intrinsic || v.Kind == ir.MemoryCopy || v.Kind == ir.MemoryFill:
				return fmt.Errorf("it has a %v at %v, which only the lead tile can do", v.Kind, v.Pos)
			}
		}
	}
	return nil
}

func isGlobal(v *ir.Value) bool { return v.Kind == ir.GlobalGet || v.Kind == ir.GlobalSet }

func isAmbient(v *ir.Value) bool {
	return isGlobal(v) || v.Kind == ir.MemorySize || v.Kind == ir.RefBase
}

func sameAmbient(a, b *ir.Value) bool {
	return a.Index == b.Index && (a.Kind == b.Kind || isGlobal(a) && isGlobal(b))
}

// dependents are the loop's values that are computed from some others, those included.
func (s *speculator) dependents(roots []*ir.Value) map[*ir.Value]bool {
	found := map[*ir.Value]bool{}
	for work := slices.Clone(roots); len(work) > 0; work = work[1:] {
		if v := work[0]; !found[v] {
			found[v], work = true, append(work, s.users[v]...)
		}
	}
	return found
}
