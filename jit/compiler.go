// Package jit decides what to compile and when, and takes each region through the pipeline to a back end.
//
// A driver uses a Compiler like this:
//
//	a call of fn:  if code := c.Function(fn); code != nil { enter it } else { interpret it }
//	HotCall:       if r := c.PlanFunction(fn); r != nil { c.Compile(r); c.Install(r) }; then as for a call
//	HotLoop:       if r := c.PlanLoop(fn, loop); r != nil { c.Compile(r); c.Install(r) }
//	               if code, args := c.Loop(fn, loop, frame); code != nil { enter it } else { resume }
//	a Leave exit:  c.Left(exit.Code, exit.Snapshot), and rebuild the frames
//
// The Compiler itself moves the interpreter's limits, redirects calls, and links and unlinks code. Compile may
// run on another goroutine, one region at a time, while the guest goes on. All else belongs to the goroutine
// that runs the instance.
package jit

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rawvm/rawvm/internal/bytecode"
	"github.com/rawvm/rawvm/jit/pass"
	"github.com/rawvm/rawvm/jit/region"
	"github.com/rawvm/rawvm/profiler"
	"github.com/rawvm/rawvm/target"
	"github.com/rawvm/rawvm/target/mesh"
)

// Interpreter is the part of an interp.Thread that the Compiler steers. Its limits must start at the
// thresholds of the Settings.
type Interpreter interface {
	Profile(fn uint32) *profiler.Func
	SetCallLimit(fn uint32, calls uint64)
	SetLoopLimit(fn, loop uint32, trips uint64)
	Redirect(fn uint32, on bool)
}

// Options configure a Compiler.
type Options struct {
	Settings Settings
	// Machine is nil unless the target is the mesh.
	Machine *mesh.Machine
	// Log, if not nil, takes a line for each decision.
	Log io.Writer
	// Dump takes each region's text at the Stages, which are among DumpStages.
	Dump   io.Writer
	Stages []string
}

// Stats is what a Compiler has done, up to the last Install.
type Stats struct {
	// Regions were compiled, and Bailouts given up.
	Regions, Bailouts int
	// OSREntries counts entries to loop regions, and Deopts failed guards. The end of a loop region is neither.
	OSREntries, Deopts uint64
	InlinedCalls       int
	// Instructions counts the Wasm instructions compiled, after inlining.
	Instructions   uint64
	CompileSeconds float64
	pass.Stats
	// Records has an entry for each region, compiled or given up. Its counts go on changing.
	Records []*Record
}

// Record describes one region.
type Record struct {
	Name string `json:"name"`
	Func uint32 `json:"function"`
	// Loop is the loop's index in the function's bytecode, or -1 for the whole function.
	Loop         int32 `json:"loop"`
	Instructions int   `json:"wasm_instructions"`
	CutPaths     int   `json:"cut_paths"`
	InlinedCalls int   `json:"inlined_calls"`
	// OSREntries and Deopts are the region's share of those in Stats.
	OSREntries uint64 `json:"osr_entries"`
	Deopts     uint64 `json:"deopts"`
	// Dropped says that the code failed too often, and made way for a recompile.
	Dropped bool `json:"dropped"`
	// Bailout is why the region was given up, if it was.
	Bailout string `json:"bailout,omitempty"`
}

// Region is a function or loop on its way from a plan to installed code.
type Region struct {
	record Record
	site   *site
	plan   *region.Plan
	// patience is the number of failures at which the code is dropped.
	patience uint64
	refuted  map[pass.Assumption]bool
	done     pass.Stats

	code    target.Code
	err     error
	elapsed time.Duration
	// log and dump wait for Install, so that Compile shares nothing with the instance's goroutine.
	log  []string
	dump strings.Builder
}

// Compiler holds the policy and the compiled code of one instance.
type Compiler struct {
	program *bytecode.Program
	interp  Interpreter
	engine  target.Engine
	options Options
	only    *regexp.Regexp
	planner *region.Planner

	funcs   []*function
	regions map[target.Code]*Region
	refuted map[pass.Assumption]bool
	args    []uint64
	stats   Stats
}

// New returns a Compiler for one instance of a program.
func New(program *bytecode.Program, interp Interpreter, engine target.Engine, options Options) (*Compiler, error) {
	if err := options.Settings.Validate(); err != nil {
		return nil, err
	}
	if err := ValidateStages(options.Stages); err != nil {
		return nil, err
	}
	return &Compiler{
		program: program, interp: interp, engine: engine, options: options,
		only:    regexp.MustCompile(options.Settings.Only),
		planner: region.NewPlanner(program, interp.Profile, options.Settings.Thread),
		funcs:   make([]*function, len(program.Module.Funcs)),
		regions: map[target.Code]*Region{},
		refuted: map[pass.Assumption]bool{},
	}, nil
}

// Stats is cheap enough to call at every crossing.
func (c *Compiler) Stats() Stats { return c.stats }

// Function is the installed code of a function, or nil.
func (c *Compiler) Function(fn uint32) target.Code {
	if f := c.funcs[fn]; f != nil && f.whole.installed != nil {
		return f.whole.installed.code
	}
	return nil
}

// Loop returns the installed code that takes over an interpreter frame at a loop's header, or nil if there is
// none. The caller must enter it with the arguments, which are valid until the next call.
func (c *Compiler) Loop(fn, loop uint32, frame []uint64) (target.Code, []uint64) {
	s := &c.function(fn).loops[loop]
	r := s.installed
	if r == nil {
		return nil, nil
	}
	if !r.plan.Accepts(frame) {
		c.turnAway(s)
		return nil, nil
	}
	s.turnedAway = 0
	c.stats.OSREntries++
	r.record.OSREntries++
	c.args = r.plan.AppendArguments(c.args[:0], frame)
	return r.code, c.args
}

// Compile turns a planned region into code. It reads neither the profile nor anything else that changes.
func (c *Compiler) Compile(r *Region) {
	start := time.Now()
	defer func() {
		// The interpreter can still run the region, and in the background nobody else could recover.
		if cause := recover(); cause != nil {
			r.err = fmt.Errorf("the compiler failed: %v", cause)
		}
		r.elapsed = time.Since(start)
	}()
	r.code, r.err = c.runPipeline(r)
}

// Install makes the code of a compiled region available, or gives the region up if there is none.
func (c *Compiler) Install(r *Region) {
	s := r.site
	for _, line := range r.log {
		c.logf(s, "%s", line)
	}
	if r.dump.Len() > 0 {
		_, _ = io.WriteString(c.options.Dump, r.dump.String())
	}
	r.log, r.dump = nil, strings.Builder{}
	c.stats.Instructions += uint64(r.record.Instructions)
	c.stats.CompileSeconds += r.elapsed.Seconds()
	if r.err != nil {
		c.bailOut(r, r.err)
		return
	}
	c.stats.Regions++
	c.stats.Add(r.done)
	c.stats.InlinedCalls += r.record.InlinedCalls
	c.stats.Records = append(c.stats.Records, &r.record)
	c.regions[r.code] = r
	c.link(s, r)
	c.logf(s, "compiled %d instructions, with %d paths cut off, %d jumps threaded and %d calls inlined",
		r.plan.Instructions, r.plan.Cut, r.plan.Threaded, r.plan.Inlined)
}

func (c *Compiler) bailOut(r *Region, why error) {
	r.site.phase, r.record.Bailout = refused, why.Error()
	c.stats.Bailouts++
	c.stats.Records = append(c.stats.Records, &r.record)
	c.logf(r.site, "stays interpreted: %v", why)
}

// link sends a site's calls or trips to r, or back to the interpreter if r is nil.
func (c *Compiler) link(s *site, r *Region) {
	var code target.Code
	s.installed, s.phase = r, counting
	if r != nil {
		code, s.phase = r.code, compiled
	}
	if s.loop == region.WholeFunction {
		c.engine.Link(s.of.code.Index, code)
		c.interp.Redirect(s.of.code.Index, r != nil)
	} else if r != nil {
		c.setLimit(s, 0)
	}
}

func (c *Compiler) logf(s *site, format string, args ...any) {
	if c.options.Log != nil {
		fmt.Fprintf(c.options.Log, "jit: %v: %s\n", s, fmt.Sprintf(format, args...))
	}
}

// ValidateStages returns an error unless each name is among DumpStages.
func ValidateStages(names []string) error {
	stages := DumpStages()
	for _, name := range names {
		if !slices.Contains(stages, name) {
			return fmt.Errorf("unknown stage %q: the stages are %s", name, strings.Join(stages, ", "))
		}
	}
	return nil
}
