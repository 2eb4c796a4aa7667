// Package parallel spreads the trips of loops over the mesh's tiles.
//
// A loop's footprint shows that no trip touches what another writes, given a guard before the loop that its arrays
// are apart and in bounds. That guard also leaves the body without any trap or guard of its own, which it must,
// since no snapshot is valid once later trips have written. The loop is then outlined as a kernel, in which each
// tile runs one run of consecutive trips on direct buffers. The lead tile forks it, does the first share itself,
// and collects each tile's results in order: partial reductions, and what the last trip leaves.
package parallel

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/opt"
	"github.com/rawvm/rawvm/jit/buffer"
	"github.com/rawvm/rawvm/jit/loop"
	"github.com/rawvm/rawvm/jit/pass"
	"github.com/rawvm/rawvm/target/mesh"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

// budget is how far to follow a trip, in operations.
const budget = 3_000_000

// errPruned says that a loop has been simplified, and must be looked at again.
var errPruned = errors.New("pruned")

// Spread spreads the outermost loop of each nest whose trips are independent, where that gains.
func Spread(c *pass.Context, f *ir.Func) {
	if c.Machine == nil || c.Machine.Tiles() == 1 || slices.Contains(c.Kernels, f) {
		return
	}
	seen, pruned := map[*ir.Block]bool{}, map[*ir.Block]bool{}
	for changed := true; changed; {
		changed = false
		a := loop.Analyze(f)
		for _, l := range a.Forest.Loops {
			if seen[l.Header] {
				continue
			}
			s := &spreader{Context: c, analysis: a, loop: l, mayPrune: !pruned[l.Header]}
			err := s.spread()
			if pruned[l.Header] = errors.Is(err, errPruned); pruned[l.Header] {
				changed = true
				break
			}
			seen[l.Header] = true
			if changed = err == nil; changed {
				seen[s.join], seen[s.leftover] = true, true
				break
			}
			c.Logf("%v stays on one tile: %v", c.Name(l), err)
		}
	}
}

// Estimate reports whether Spread can tell for certain if a loop's trips are independent. If it would spread them,
// it also gives the cycles that the loop would then take.
func Estimate(m *mesh.Machine, a *loop.Analysis, l *ir.Loop) (cycles int64, known bool) {
	nest, err := buffer.NewNest(a, l)
	if err != nil || (&spreader{analysis: a, loop: l, nest: nest}).examine() != nil {
		return 0, false
	}
	if e := chooseTiles(m, nest); nest.Independent() == nil && e.tiles > 1 {
		return e.cycles, true
	}
	return 0, true
}

type spreader struct {
	*pass.Context
	analysis *loop.Analysis
	loop     *ir.Loop
	mayPrune bool

	nest *buffer.Nest
	// reductions has those among the header's phis, and partial the values that hold part of one.
	reductions map[*ir.Value]Reduction
	partial    map[*ir.Value]*ir.Value
	estimate
	// join is the header of the loop that collects the tiles' results.
	join *ir.Block
	// leftover is that of an inner loop which is left with too few columns to share.
	leftover *ir.Block
}

func (s *spreader) spread() (err error) {
	if s.nest, err = buffer.NewNest(s.analysis, s.loop); err != nil {
		return err
	}
	if err := s.examine(); err != nil {
		return err
	}
	if dependent := s.nest.Independent(); dependent != nil {
		return s.spreadColumns(dependent)
	}
	if s.estimate = chooseTiles(s.Machine, s.nest); s.tiles < 2 {
		return fmt.Errorf("its %d trips take only about %d cycles", s.nest.Trips, s.alone)
	}
	if outer := s.betterStreamed(); outer != nil {
		return fmt.Errorf("%v around it gains more from direct buffers", s.Name(outer))
	}
	if err := s.checkExits(); err != nil {
		return err
	}
	at := ir.Before(s.nest.Shape.Preheader.Terminator())
	trips, _ := s.nest.EmitTrips(at)
	trips = at.Op(op.I32WrapI64, trips)
	k, share, err := s.shareTrips(trips)
	if err == nil {
		err = s.accept(k, share, fmt.Sprintf("trips, with %d reductions,", len(s.reductions)))
	}
	if err == nil {
		k.Replace(s.fork(k, trips))
	}
	return err
}

// accept gives a kernel its buffers and the loop its guard. After that the loop is sure to be spread.
func (s *spreader) accept(k *Kernel, share *buffer.Share, how string) error {
	if !k.Fits(tilert.MaxForked(s.Machine)) {
		return errors.New("it needs more values than a fork can pass")
	}
	loop.MendFrequencies(k.Func)
	share.Kernel, share.Copies = k.Func, k.Copies
	if err := s.nest.StreamShare(s.Context, share); err != nil {
		return err
	}
	if err := s.nest.Guard(s.Context); err != nil {
		return err
	}
	checkpoint := s.Checkpoint(s.analysis.Forest, s.loop)
	at := ir.Before(checkpoint)
	trips, _ := s.nest.EmitTrips(at)
	StartTrial(s.Context, checkpoint, at.Op(op.I64Add, at.Op(op.I64Mul, trips, at.I64(s.nest.Work)), at.I64(aloneCycles)))
	s.Logf("%v is spread by %s over %d tiles: about %d cycles instead of %d", s.Name(s.loop), how, s.tiles, s.cycles, s.alone)
	s.Kernels = append(s.Kernels, k.Func)
	s.Stats.ParallelLoops++
	return nil
}

// examine says why the trips cannot run apart, if that is for some other reason than the bytes that they share.
func (s *spreader) examine() error {
	shape := s.nest.Shape
	users := Users(shape)
	s.reductions, s.partial = map[*ir.Value]Reduction{}, map[*ir.Value]*ir.Value{}
	for _, phi := range s.loop.Header.Phis {
		if _, steps := s.analysis.Step(phi); steps && phi.Type == op.I32 {
			continue
		}
		r, partial, ok := FindReduction(shape, users, phi)
		if !ok {
			return fmt.Errorf("each trip needs the %v that the one before computes at %v", phi.Type, shape.Next(phi).Pos)
		}
		s.reductions[phi] = r
		for v := range partial {
			if s.partial[v] != nil {
				return fmt.Errorf("two results are folded together at %v", shape.Next(phi).Pos)
			}
			s.partial[v] = phi
		}
	}
	if err := s.nest.Survey(budget); err != nil {
		return err
	}
	if s.nest.MayStop {
		return errors.New("it may trap or leave midway")
	}
	return nil
}

// Users lists, for each value, those of a loop that use it other than in a snapshot.
func Users(shape *loop.Shape) map[*ir.Value][]*ir.Value {
	users := map[*ir.Value][]*ir.Value{}
	for _, b := range shape.Blocks {
		for _, v := range slices.Concat(b.Phis, b.Values) {
			// Guards must go before the loop can be spread, and checkpoints stay behind.
			for _, arg := range v.Args[:len(v.Args)-len(snapshotOf(v))] {
				users[arg] = append(users[arg], v)
			}
		}
	}
	return users
}

func snapshotOf(v *ir.Value) []*ir.Value {
	if v.Snapshot == nil {
		return nil
	}
	return v.SnapshotValues()
}

// checkExits makes sure that nothing is left in the loop but what a worker can do. The footprint has shown that
// its guards and side exits are never taken, so they can be deleted.
func (s *spreader) checkExits() error {
	shape, unreached := s.nest.Shape, false
	for _, b := range shape.Blocks {
		unreached = unreached || !s.nest.Reached[b]
		for _, v := range b.Values {
			switch v.Kind {
			case ir.Guard:
				unreached = true
			case ir.GlobalGet, ir.GlobalSet, ir.MemorySize, ir.RefBase:
				return fmt.Errorf("it has a %v at %v, which only the lead tile can do", v.Kind, v.Pos)
			default:
			}
		}
	}
	s.Untidy = true
	switch {
	case s.Checkpoint(s.analysis.Forest, s.loop) == nil:
		return errors.New("nothing may be assumed of it")
	case !s.MayAssume(s.Checkpoint(s.analysis.Forest, s.loop), ir.Faster):
		return errors.New("it was spread, and measured slower than its estimate on one tile")
	case !unreached && len(shape.SideExits) == 0:
		return nil
	case !s.mayPrune:
		return errors.New("it has a way out besides its end")
	}
	s.nest.Prune(shape)
	tidy(s.analysis.Func)
	return errPruned
}

func tidy(f *ir.Func) {
	for _, run := range []func(*ir.Func){opt.Fold, opt.Simplify, opt.RemoveTrivialPhis, opt.RemoveDeadCode} {
		run(f)
	}
}

// shareTrips makes the kernel. The first trips%tiles tiles have one trip more than the others.
func (s *spreader) shareTrips(trips *ir.Value) (*Kernel, *buffer.Share, error) {
	shape := s.nest.Shape
	k := Outline(s.analysis, shape)
	for _, v := range k.Outputs {
		if phi := s.partial[v]; phi != nil && v != shape.Next(phi) {
			return nil, nil, fmt.Errorf("the partial result at %v is used after it", v.Pos)
		}
	}
	at, tiles, total := k.Entry(), k.Tiles, k.Pass(trips)
	if s.nest.HasConstantTrips() {
		tiles = at.I32(s.tiles)
	}
	count, extra := at.Op(op.I32DivU, total, tiles), at.Op(op.I32RemU, total, tiles)
	first := at.Op(op.I32Mul, k.Rank, count)
	if extra.Kind != ir.Const || extra.Imm != 0 {
		longer := at.Op(op.I32LtU, k.Rank, extra)
		first, count = at.Op(op.I32Add, first, at.Select(k.Rank, extra, longer)), at.Op(op.I32Add, count, longer)
	}
	isLast := at.Op(op.I32Eq, at.Op(op.I32Add, k.Rank, at.I32(1)), tiles)

	in := k.Header.PredIndex(k.Func.Entry())
	for _, phi := range s.loop.Header.Phis {
		initial := &k.Copies[phi].Args[in]
		if r, ok := s.reductions[phi]; ok {
			*initial = r.Start(at, *initial, k.Rank)
		} else {
			step, _ := s.analysis.Step(phi)
			*initial = at.Op(op.I32Add, *initial, at.Op(op.I32Mul, first, k.UseForm(step)))
		}
	}
	share := &buffer.Share{IsLast: isLast, Trips: (s.nest.Trips + s.tiles - 1) / s.tiles, Bounded: s.nest.HasConstantTrips()}
	EndAfter(k.Header, k.Latch, count, share.Trips)
	return k, share, nil
}

// EndAfter makes a loop that ends at its latch go round count times, which is about so many.
func EndAfter(header, latch *ir.Block, count *ir.Value, about int64) {
	if latch.Succs[0] != header {
		latch.SwapSuccs()
	}
	latch.Odds[0], latch.Odds[1] = 1-1/float32(about), 1/float32(about)
	left, end := header.AddPhi(op.I32, count, count), latch.Terminator()
	at := ir.Before(end)
	end.Args[0] = at.Op(op.I32Add, left, at.I32(-1))
	left.Args[header.PredIndex(latch)] = end.Args[0]
}

// fork makes blocks, from start to done, with the kernel's fork and a loop that collects the tiles' outputs.
func (s *spreader) fork(k *Kernel, trips *ir.Value) (start, done *ir.Block, outputs []*ir.Value) {
	shape, f := s.nest.Shape, s.analysis.Func
	newBlock := func(freq float32) *ir.Block {
		b := f.NewBlock()
		b.Freq, b.Add(ir.Jump, op.None).Pos = shape.Preheader.Freq*freq, shape.Latch.Terminator().Pos
		return b
	}
	start, done = newBlock(1), newBlock(1)
	s.join = newBlock(float32(s.tiles - 1))
	// collectWhile ends a block by going on to the next tile's results, if there is one.
	collectWhile := func(b *ir.Block, next, tiles *ir.Value, odds float32) {
		end := b.Terminator()
		end.Kind, end.Args = ir.Branch, []*ir.Value{ir.Before(end).Op(op.I32LtU, next, tiles)}
		b.AddSucc(s.join, odds)
		b.AddSucc(done, 1-odds)
	}

	at := ir.Before(start.Terminator())
	tiles := at.I32(s.tiles)
	if !s.nest.HasConstantTrips() {
		wanted := at.Op(op.I32DivU, at.Op(op.I32Add, trips, at.I32(s.leastShare-1)), at.I32(s.leastShare))
		tiles = at.Select(wanted, tiles, at.Op(op.I32LtU, wanted, tiles))
	}
	buffer.Intrinsic(at, tilert.Borrow, op.None)
	outputs, one := k.Fork(at, tiles, int(s.tiles)), at.I32(1)
	collectWhile(start, one, tiles, 0.99)

	at = ir.Before(s.join.Terminator())
	tile := s.join.AddPhi(op.I32, one)
	for i, own := range outputs {
		sofar := s.join.AddPhi(own.Type, own)
		later := Join(at, own.Type, tile)
		if phi := s.partial[k.Outputs[i]]; phi != nil {
			later = s.reductions[phi].Fold(at, sofar, later)
		}
		sofar.Args, outputs[i] = append(sofar.Args, later), done.AddPhi(own.Type, own, later)
	}
	if len(outputs) == 0 {
		Join(at, op.I64, tile)
	}
	tile.Args = append(tile.Args, at.Op(op.I32Add, tile, one))
	collectWhile(s.join, tile.Args[1], tiles, 1-1/float32(s.tiles))
	EndTrial(ir.Before(done.Terminator()))
	return start, done, outputs
}
