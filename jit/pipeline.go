package jit

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/opt"
	"github.com/rawvm/rawvm/jit/buffer"
	"github.com/rawvm/rawvm/jit/hyper"
	"github.com/rawvm/rawvm/jit/induction"
	"github.com/rawvm/rawvm/jit/loop"
	"github.com/rawvm/rawvm/jit/nest"
	"github.com/rawvm/rawvm/jit/parallel"
	"github.com/rawvm/rawvm/jit/pass"
	"github.com/rawvm/rawvm/jit/reuse"
	"github.com/rawvm/rawvm/jit/speculate"
	"github.com/rawvm/rawvm/jit/stage"
	"github.com/rawvm/rawvm/jit/tls"
	"github.com/rawvm/rawvm/jit/unroll"
	"github.com/rawvm/rawvm/target"
)

type step struct {
	name string
	// loops says that it is left out of a region without any.
	loops bool
	run   func(*pass.Context, *ir.Func)
	// enabled is nil for a pass that always runs.
	enabled func(*Settings) bool
}

// plain is a pass that needs no context.
func plain(run func(*ir.Func)) func(*pass.Context, *ir.Func) {
	return func(_ *pass.Context, f *ir.Func) { run(f) }
}

var scalar = []step{
	{name: "phis", run: plain(opt.RemoveTrivialPhis)}, // first, so that the rest see through loop headers
	{name: "fold", run: plain(opt.Fold), enabled: func(s *Settings) bool { return s.Fold }},
	{name: "simplify", run: plain(opt.Simplify)}, // after fold, which finds constant conditions
	{name: "licm", loops: true, run: plain(opt.HoistInvariants), enabled: func(s *Settings) bool { return s.LICM }},
	{name: "gvn", run: plain(opt.NumberValues), enabled: func(s *Settings) bool { return s.GVN }}, // after licm, which gathers twins
	{name: "dce", run: plain(opt.RemoveDeadCode)},
}

// A step without a run repeats the scalar passes, if a pass has set Context.Untidy since they last ran.
var pipeline = slices.Concat(scalar, []step{
	{name: "trips", loops: true, run: plain(loop.MendFrequencies)},
	{name: "checks", loops: true, run: speculate.HoistChecks, enabled: func(s *Settings) bool { return s.HoistChecks }},
	{name: "brief", loops: true, run: unroll.PeelBrief, enabled: func(s *Settings) bool { return s.Peel }},
	{name: "tidy"},

	// Memory.
	{name: "forward", loops: true, run: speculate.Forward, enabled: func(s *Settings) bool { return s.Promote }},
	{name: "tidy"},
	{name: "guards", loops: true, run: speculate.HoistGuards, enabled: func(s *Settings) bool { return s.LICM }},
	{name: "sink", loops: true, run: speculate.Sink, enabled: func(s *Settings) bool { return s.Promote }},
	{name: "dead-stores", loops: true, run: speculate.RemoveDeadStores, enabled: func(s *Settings) bool { return s.Promote }},
	{name: "tidy"},

	// Nests.
	{name: "tidy"},
	{name: "nests", run: nest.Transform, enabled: func(s *Settings) bool { return s.Nests }},
	{name: "tidy"},
	{name: "vectors", run: nest.Vectorize, enabled: func(s *Settings) bool { return s.Vectorize }},

	// Selects.
	{name: "tidy"},
	{name: "selects", run: hyper.Selects, enabled: func(s *Settings) bool { return s.IfConvert }},

	// Direct buffers.
	{name: "tidy"},
	{name: "tls-nests", loops: true, run: tls.SpreadNests, enabled: func(s *Settings) bool { return s.ParallelLoops && s.SpeculateLoops }},
	{name: "tidy"},
	{name: "parallel", loops: true, run: parallel.Spread, enabled: func(s *Settings) bool { return s.ParallelLoops && s.DirectBuffers }},
	{name: "tidy"},
	{name: "tls", loops: true, run: tls.Spread, enabled: func(s *Settings) bool { return s.ParallelLoops && s.SpeculateLoops }},
	{name: "tidy"},
	{name: "stages", loops: true, run: stage.Pipeline, enabled: func(s *Settings) bool { return s.ParallelLoops && s.Stages && s.DirectBuffers }},
	{name: "tidy"},
	{name: "buffers", loops: true, run: buffer.Stream, enabled: func(s *Settings) bool { return s.DirectBuffers }},
	{name: "tidy"},
	{name: "prefetch", loops: true, run: buffer.Prefetch, enabled: func(s *Settings) bool { return s.Prefetch }},

	// Inner loops.
	{name: "cover", run: reuse.Covered, enabled: func(s *Settings) bool { return s.Reuse && s.IfConvert }},
	{name: "tidy"},
	{name: "flatten", loops: true, run: unroll.Flatten, enabled: func(s *Settings) bool { return s.Unroll }},
	{name: "tidy"},
	{name: "peel", loops: true, run: unroll.Peel, enabled: func(s *Settings) bool { return s.Peel }},
	{name: "tidy"},
	{name: "unroll", loops: true, run: unroll.Unroll, enabled: func(s *Settings) bool { return s.Unroll }},
	{name: "tidy"},
	{name: "reuse", loops: true, run: reuse.Loads, enabled: func(s *Settings) bool { return s.Reuse }},
	{name: "induction", loops: true, run: induction.Reduce, enabled: func(s *Settings) bool { return s.Induction }},

	{name: "tidy"},
	{name: "advance", loops: true, run: speculate.Advance, enabled: func(s *Settings) bool { return s.SpeculateData }},
	{name: "pin", run: buffer.Pin, enabled: func(s *Settings) bool { return s.Pin }}, // last, so that all else sees plain accesses
	{name: "tidy"},
	{name: "stress", run: speculate.Stress, enabled: func(s *Settings) bool { return s.Stress != 0 }},
	{name: "checkpoints", run: plain(opt.RemoveCheckpoints)},

	// Hyperblocks.
	{name: "tails", run: hyper.Tails, enabled: func(s *Settings) bool { return s.Superblocks }},
	{name: "tidy"},
	{name: "hyperblocks", run: hyper.Predicate, enabled: func(s *Settings) bool { return s.Hyperblocks }},

	{name: "split", run: plain(opt.SplitCriticalEdges)}, // the allocator puts its moves on edges
	{name: "layout", run: plain(opt.Layout)},
})

// apply runs the step on a region and its kernels.
func (p *step) apply(settings *Settings, c *pass.Context, f *ir.Func) (ran bool) {
	switch {
	case p.enabled != nil && !p.enabled(settings) || p.loops && c.Acyclic:
		return false
	case p.run != nil:
		for _, f := range append([]*ir.Func{f}, c.Kernels...) {
			p.run(c, f)
		}
	case c.Untidy:
		c.Untidy = false
		for _, again := range scalar {
			again.apply(settings, c, f)
		}
	}
	return true
}

// The stages that are not passes.
const (
	stageBytecode = "bytecode"
	stageRegion   = "region"
	stageCode     = "code"
)

// DumpStages lists what can be dumped, in the order in which it comes about.
func DumpStages() []string {
	stages := []string{stageBytecode, stageRegion}
	for _, p := range pipeline {
		if p.run != nil {
			stages = append(stages, p.name)
		}
	}
	return append(stages, stageCode)
}

func (c *Compiler) runPipeline(r *Region) (target.Code, error) {
	c.dump(r, stageBytecode, r.site.of.code)
	settings := c.options.Settings
	code, err := c.runWith(&settings, r)
	if errors.Is(err, target.ErrTooAmbitious) {
		r.log = append(r.log, "starts again on one tile and without direct buffers: "+err.Error())
		settings.Partition, settings.DirectBuffers, settings.SpeculateLoops = false, false, false
		return c.runWith(&settings, r)
	}
	return code, err
}

func (c *Compiler) runWith(settings *Settings, r *Region) (target.Code, error) {
	f, err := r.plan.Build(r.record.Name)
	if err == nil {
		err = c.inspect(r, stageRegion, f)
	}
	context := &pass.Context{
		Machine: c.options.Machine, Refuted: r.refuted, NameLoop: c.nameLoop, Acyclic: !r.plan.Cyclic,
		Stress: settings.Stress, GuessAliases: settings.SpeculateData,
	}
	if c.options.Log != nil {
		context.Log = func(line string) { r.log = append(r.log, line) }
	}
	for _, p := range pipeline {
		if err == nil && p.apply(settings, context, f) {
			for _, f := range append([]*ir.Func{f}, context.Kernels...) {
				err = errors.Join(err, c.inspect(r, p.name, f))
			}
		}
	}
	if err != nil {
		return nil, err
	}
	options := target.Options{
		Schedule: settings.Schedule, Partition: settings.Partition, Check: settings.Verify, Log: context.Log,
		Modulo: settings.Modulo, MergeChecks: settings.MergeChecks, BulkDMA: settings.BulkDMA,
		Predicates: settings.Hyperblocks, Traces: settings.GlobalSchedule, HoistLoads: settings.HoistLoads,
	}
	code, err := c.engine.Compile(f, options)
	if err != nil {
		return nil, err
	}
	r.done = context.Stats
	c.dump(r, stageCode, code)
	return code, nil
}

// nameLoop names the innermost loop around a position.
func (c *Compiler) nameLoop(at ir.Pos) string {
	name := c.program.Module.FuncName(at.Func)
	code, _ := c.program.Func(at.Func)
	for i, l := range slices.Backward(code.Loops) {
		if l.Header <= at.PC && at.PC < l.End {
			return fmt.Sprintf("%s loop %d", name, i)
		}
	}
	return name
}

// inspect dumps and verifies the IR after a stage, as far as the options ask.
func (c *Compiler) inspect(r *Region, stage string, f *ir.Func) error {
	c.dump(r, stage, f)
	if c.options.Settings.Verify {
		if err := f.Verify(); err != nil {
			return fmt.Errorf("after %s: %w", stage, err)
		}
	}
	return nil
}

func (c *Compiler) dump(r *Region, stage string, text fmt.Stringer) {
	if c.options.Dump != nil && slices.Contains(c.options.Stages, stage) {
		fmt.Fprintf(&r.dump, "; %s: %s\n%v\n", r.record.Name, stage, text)
	}
}
