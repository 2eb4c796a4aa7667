package jit

import (
	"fmt"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/opt"
	"github.com/rawvm/rawvm/target"
)

type pass struct {
	name string
	run  func(*ir.Func)
	// enabled is nil for a pass that always runs.
	enabled func(*Settings) bool
}

var pipeline = []pass{
	{name: "phis", run: opt.RemoveTrivialPhis}, // first, so that the rest see through loop headers
	{name: "fold", run: opt.Fold, enabled: func(s *Settings) bool { return s.Fold }},
	{name: "simplify", run: opt.Simplify}, // after fold, which finds constant conditions
	{name: "licm", run: opt.HoistInvariants, enabled: func(s *Settings) bool { return s.LICM }},
	{name: "gvn", run: opt.NumberValues, enabled: func(s *Settings) bool { return s.GVN }}, // after licm, which gathers twins
	{name: "dce", run: opt.RemoveDeadCode},
	{name: "split", run: opt.SplitCriticalEdges}, // the allocator puts its moves on edges
	{name: "layout", run: opt.Layout},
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
		stages = append(stages, p.name)
	}
	return append(stages, stageCode)
}

func (c *Compiler) runPipeline(r *Region) (target.Code, error) {
	settings := &c.options.Settings
	c.dump(r, stageBytecode, r.site.of.code)
	f, err := r.plan.Build(r.record.Name)
	if err == nil {
		err = c.inspect(r, stageRegion, f)
	}
	for _, p := range pipeline {
		if err == nil && (p.enabled == nil || p.enabled(settings)) {
			p.run(f)
			err = c.inspect(r, p.name, f)
		}
	}
	if err != nil {
		return nil, err
	}
	options := target.Options{
		Schedule: settings.Schedule, Partition: settings.Partition, Check: settings.Verify,
		MergeChecks: settings.MergeChecks, BulkDMA: settings.BulkDMA,
	}
	if c.options.Log != nil {
		options.Log = func(line string) { r.log = append(r.log, line) }
	}
	code, err := c.engine.Compile(f, options)
	if err != nil {
		return nil, err
	}
	c.dump(r, stageCode, code)
	return code, nil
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
