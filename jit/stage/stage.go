// Package stage makes a pipeline of tiles out of a loop whose trips depend on each other.
//
// The loop's values are divided in two (divide.go). The free ones follow from the induction variables and from memory
// that the loop does not write. The ordered ones are its recurrences, its stores and whatever depends on those.
// Workers take turns at chunks of trips. Each runs the free part of its chunk, inner loops and branches included, and
// records the words that the ordered part needs (worker.go). It then sends the lead tile a verdict and the record, and
// the lead runs only the ordered part, chunk after chunk (lead.go).
//
// Every array is fenced in by the start of the next (arrays.go), so a worker never reads what the lead writes. A worker
// does not trap or leave. If its chunk would, or would cross a fence, the verdict says so before the lead has done any
// of it, and the loop itself goes on from the chunk's first trip. It always runs the last trip, too, so nothing after
// it needs to know of the pipeline.
package stage

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/jit/buffer"
	"github.com/rawvm/rawvm/jit/loop"
	"github.com/rawvm/rawvm/jit/pass"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

// Larger loops are not looked at, since some of the analysis is quadratic.
const maxBlocks, maxValues = 128, 3000

// A plan is all that is known of one loop.
type plan struct {
	*pass.Context
	*buffer.Nest
	analysis   *loop.Analysis
	loop       *ir.Loop
	layout     *tilert.Layout
	checkpoint *ir.Value
	// values lists those of the loop, block by block.
	values []*ir.Value

	memory
	control
	division
	record
	estimate
}

// Pipeline stages the outermost loop of each nest that gains by it.
func Pipeline(c *pass.Context, f *ir.Func) {
	if c.Machine == nil || c.Machine.Tiles() == 1 || slices.Contains(c.Kernels, f) {
		return
	}
	layout, seen := tilert.NewLayout(c.Machine), map[*ir.Block]bool{}
	for changed := true; changed; {
		changed = false
		a := loop.Analyze(f)
		for _, l := range a.Forest.Loops {
			if seen[l.Header] {
				continue
			}
			seen[l.Header] = true
			p, known := &plan{Context: c, analysis: a, loop: l, layout: &layout}, f.NumBlocks()
			if err := p.stage(); err != nil {
				c.Logf("%v has no stages: %v", c.Name(l), err)
				continue
			}
			for _, b := range f.Blocks {
				seen[b] = seen[b] || p.inside(b) || int(b.ID) >= known
			}
			changed = true
			break
		}
	}
}

func (p *plan) stage() error {
	for _, step := range []func() error{p.examine, p.findArrays, p.findControl, p.divide, p.placeArrays, p.findRecord, p.weigh} {
		if err := step(); err != nil {
			return err
		}
	}
	p.Untidy = true
	if slices.ContainsFunc(p.arrays, func(g *array) bool { return g.scratch }) {
		if err := p.Guard(p.Context); err != nil {
			return err
		}
	}
	entry := p.prepare()
	kernel := p.writeWorker(entry)
	if !kernel.Fits(tilert.MaxForked(p.Machine)) {
		return errors.New("it needs more values than a fork can pass")
	}
	how := "through its cache"
	if p.resident {
		how = "in its own memory"
	}
	p.Logf("%v runs in stages: %d workers take %d trips at a time, and the lead applies %.0f words of each %s: about %.0f cycles a trip instead of %.0f",
		p.Name(p.loop), p.workers, p.chunk, p.words, how, p.cycles, p.alone)
	p.writeLead(entry, kernel)
	p.Kernels = append(p.Kernels, kernel.Func)
	p.Stats.ParallelLoops++
	return nil
}

// examine takes a quick look at the loop.
func (p *plan) examine() (err error) {
	if p.Nest, err = buffer.NewNest(p.analysis, p.loop); err != nil {
		return err
	}
	switch p.checkpoint = p.Checkpoint(p.analysis.Forest, p.loop); {
	case p.checkpoint == nil || p.analysis.Forest.Irreducible:
		return errors.New("nothing may be assumed of it")
	case !p.MayAssume(p.checkpoint, ir.StagesPay):
		return errors.New("its stages have had too many setbacks")
	case !p.MayAssume(p.checkpoint, ir.Faster):
		return errors.New("spreading it has been timed, and was slower")
	case len(p.Shape.Blocks) > maxBlocks:
		return fmt.Errorf("it has more than %d blocks", maxBlocks)
	}
	for _, b := range p.Shape.Blocks {
		for _, v := range slices.Concat(b.Phis, b.Values) {
			switch v.Kind {
			case ir.Checkpoint, ir.Const:
			case ir.Phi, ir.Compute, ir.Select, ir.Load, ir.Store, ir.GlobalGet, ir.GlobalSet, ir.MemorySize, ir.Guard, ir.Jump, ir.Branch:
				p.values = append(p.values, v)
			default:
				return fmt.Errorf("it has a %v at %v", v.Kind, v.Pos)
			}
		}
	}
	if len(p.values) > maxValues {
		return fmt.Errorf("it has more than %d operations", maxValues)
	}
	return nil
}

func (p *plan) inside(b *ir.Block) bool { return p.analysis.Forest.Contains(p.loop, b) }

// perTrip is how often a block runs in a trip.
func (p *plan) perTrip(b *ir.Block) float32 { return b.Freq / max(p.loop.Header.Freq, 1e-9) }
