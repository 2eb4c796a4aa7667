package jit

// When to compile what.
//
// A site is a function or one of its loops, and the sites of a function form a tree. Heat shows first at the
// leaves, but the best region is the outermost that repeats: it has the whole nest, and is entered least. So a
// hot loop gives way to the site around it if that has come round again meanwhile, and a loop region that ends
// gives credit to the site around it, which is then compiled after a few more arrivals, whatever its count.
//
// A guess is worth as much as the evidence for it: code is dropped when it has failed as often as its site had
// been seen, or at the failure limit. Each failure resumes at the branch that was guessed, so the next plan
// knows better. An assumption that a pass made at a checkpoint is instead refuted by its first failure.

import (
	"fmt"
	"maps"
	"math"

	"github.com/rawvm/rawvm/internal/bytecode"
	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/jit/pass"
	"github.com/rawvm/rawvm/jit/region"
	"github.com/rawvm/rawvm/target"
)

const (
	never = math.MaxUint64
	// grace is how many more calls or trips are interpreted before a site is compiled on credit, or compiled
	// again. They let the profile see the whole of its body.
	grace = 2
	// maxDoublings keeps the failure limit from overflowing.
	maxDoublings = 20
	// maxValueChanges is how often a function's constants may prove wrong before a place where they do has none.
	maxValueChanges = 3
)

type phase uint8

const (
	counting phase = iota
	planned
	compiled
	refused
)

type function struct {
	name  string
	code  *bytecode.Func
	whole site
	loops []site
	// rebuilds counts the interpreter frames that began as failed compiled ones, and so were never called.
	rebuilds     uint64
	valueChanges int
}

type site struct {
	of        *function
	loop      int32
	phase     phase
	installed *Region
	// credited says that the site is to be compiled whatever its count.
	credited bool
	// drops counts towards the deopt limit, and recompiles says that it has had code before.
	drops      int
	recompiles bool
	// lastTrips and lastOuter are the counts of this loop and of the site around it when it last gave way.
	lastTrips, lastOuter uint64
	// turnedAway counts arrivals since the last that the installed region accepted.
	turnedAway uint64
}

func (s *site) String() string {
	if s.loop == region.WholeFunction {
		return s.of.name
	}
	return fmt.Sprintf("%s loop %d", s.of.name, s.loop)
}

// outer is the site around a loop.
func (s *site) outer() *site {
	if parent := s.of.code.Loops[s.loop].Parent; parent >= 0 {
		return &s.of.loops[parent]
	}
	return &s.of.whole
}

// function is the state of a function that the interpreter has entered, and which therefore translates.
func (c *Compiler) function(fn uint32) *function {
	if c.funcs[fn] == nil {
		code, _ := c.program.Func(fn)
		f := &function{name: c.program.Module.FuncName(fn), code: code, loops: make([]site, len(code.Loops))}
		f.whole = site{of: f, loop: region.WholeFunction}
		for i := range f.loops {
			f.loops[i] = site{of: f, loop: int32(i)}
		}
		c.funcs[fn] = f
	}
	return c.funcs[fn]
}

// count is the calls or trips that the interpreter has seen at a site.
func (c *Compiler) count(s *site) uint64 {
	switch profile := c.interp.Profile(s.of.code.Index); {
	case profile == nil:
		return 0
	case s.loop == region.WholeFunction:
		return profile.Calls
	default:
		return profile.Trips[s.loop]
	}
}

func (c *Compiler) setLimit(s *site, count uint64) {
	if s.loop == region.WholeFunction {
		c.interp.SetCallLimit(s.of.code.Index, count)
	} else {
		c.interp.SetLoopLimit(s.of.code.Index, uint32(s.loop), count)
	}
}

// PlanFunction is told that a function is hot. It returns a region to Compile and Install, or nil if there is
// nothing to compile now.
func (c *Compiler) PlanFunction(fn uint32) *Region {
	s := &c.function(fn).whole
	if !c.eligible(s) {
		return nil
	}
	return c.plan(s, c.options.Settings.CallThreshold)
}

// PlanLoop is PlanFunction for a loop. It is cheap for a loop that is already compiled.
func (c *Compiler) PlanLoop(fn, loop uint32) *Region {
	s := &c.function(fn).loops[loop]
	threshold := c.options.Settings.LoopThreshold
	if !c.eligible(s) || threshold > 0 && !s.recompiles && c.postpone(s, threshold) {
		return nil
	}
	return c.plan(s, threshold)
}

func (c *Compiler) eligible(s *site) bool {
	if s.phase == counting && !c.only.MatchString(s.of.name) {
		s.phase = refused
		c.setLimit(s, never)
		c.logf(s, "stays interpreted: its name does not match only=")
	}
	return s.phase == counting
}

// postpone reports whether a hot loop had better wait, and if so moves its limit.
func (c *Compiler) postpone(s *site, threshold uint64) bool {
	arrivals, trips := c.count(s), c.planner.Trips(s.of.code, s.loop)
	wait := func(more uint64) bool {
		c.setLimit(s, arrivals+min(more, never-arrivals))
		return true
	}
	if trips < arrivals && trips-s.lastTrips < threshold && !s.credited {
		c.logf(s, "waits: only %d of its %d trips went backwards", trips, arrivals)
		return wait(max(threshold, arrivals))
	}
	outer := s.outer()
	entries := c.count(outer)
	if outer.loop == region.WholeFunction {
		entries += s.of.rebuilds
	}
	if outer.phase == refused || entries-s.lastOuter < 2 || !c.allowed(outer) {
		return false
	}
	if s.lastOuter == 0 {
		c.logf(s, "waits: %v repeats too", outer)
	}
	s.lastTrips, s.lastOuter = trips, entries
	c.credit(outer, 0)
	return wait(threshold)
}

// allowed reports whether the settings let sites of this sort be compiled at all.
func (c *Compiler) allowed(s *site) bool {
	return s.loop != region.WholeFunction || c.options.Settings.CallThreshold != never
}

// credit has a site compiled after some more arrivals.
func (c *Compiler) credit(s *site, arrivals uint64) {
	if s.phase == counting && !s.credited && c.allowed(s) {
		s.credited = true
		c.setLimit(s, c.count(s)+arrivals)
	}
}

func (c *Compiler) plan(s *site, threshold uint64) *Region {
	settings := &c.options.Settings
	s.phase = planned
	c.setLimit(s, never)
	seen := c.count(s)
	request := region.Request{
		Func: s.of.code.Index, Loop: s.loop, Budget: settings.MaxRegion, Devirtualize: settings.Devirtualize, Stressed: settings.Stress != 0, Summarize: settings.Promote,
		Speculate: settings.Speculate && threshold > 0 && s.drops < settings.DeoptLimit, Checkpoints: settings.Speculate && threshold > 0,
	}
	if request.Checkpoints && settings.Values {
		request.MaySpecialize = func(fn, pc uint32) bool { return !c.refuted[pass.Assumption{Func: fn, PC: pc, Reason: ir.SameValue}] }
	}
	if settings.Inline {
		request.InlineSize = settings.InlineSize
	}
	if c.options.Log != nil {
		request.Log = func(line string) { c.logf(s, "%s", line) }
	}
	c.logf(s, "hot after %d arrivals", seen)
	if s.drops > 0 && s.drops >= settings.DeoptLimit {
		c.logf(s, "reached deopt-limit, so no path is cut off")
	}
	r := &Region{site: s, refuted: c.refuted, record: Record{Name: s.String(), Func: request.Func, Loop: s.loop}}
	var err error
	if r.plan, err = c.planner.Plan(request); err != nil {
		c.bailOut(r, err)
		return nil
	}
	r.record.Instructions, r.record.CutPaths, r.record.InlinedCalls = r.plan.Instructions, r.plan.Cut, r.plan.Inlined
	r.patience = min(max(seen, 1), uint64(settings.FailureLimit)) << min(s.drops, maxDoublings)
	return r
}

// Left is told that a frame of code has left for the interpreter. It may drop the code: frames that are running
// it go on, but it is not entered again.
func (c *Compiler) Left(code target.Code, snapshot *ir.Snapshot) {
	r := c.regions[code]
	s := r.site
	if snapshot.Reason == ir.LoopExit {
		c.credit(s.outer(), grace)
		return
	}
	c.stats.Deopts++
	r.record.Deopts++
	for i, frame := range snapshot.Frames {
		// A loop region's own frame came from the interpreter, and has been counted.
		if i > 0 || s.loop == region.WholeFunction {
			c.function(frame.Func).rebuilds++
		}
	}
	switch at := snapshot.Innermost(); {
	case snapshot.Reason.IsAssumption():
		if s.installed == r {
			c.refute(snapshot)
			c.logf(s, "dropped: %v does not hold in %s at pc %d", snapshot.Reason, c.function(at.Func).name, at.PC)
			c.withdraw(s)
		}
	case s.installed == r && r.record.Deopts >= r.patience:
		c.logf(s, "dropped after %d failed guards, the last in %s at pc %d", r.record.Deopts, c.function(at.Func).name, at.PC)
		c.drop(s)
	}
}

// refute keeps later compiles from repeating an assumption. Regions that are being compiled share the old set.
func (c *Compiler) refute(failed *ir.Snapshot) {
	a := pass.AssumptionAt(failed, failed.Reason)
	if f := c.function(a.Func); a.Reason == ir.SameValue && f.valueChanges < maxValueChanges {
		// The profile learns which values have changed, and the others deserve another try.
		f.valueChanges++
	} else if !c.refuted[a] {
		c.refuted = maps.Clone(c.refuted)
		c.refuted[a] = true
	}
}

// turnAway notes an arrival at a dispatch loop for a case that its region has no entry for. A long run of
// those is a cycle that the region does not know.
func (c *Compiler) turnAway(s *site) {
	if s.turnedAway++; s.turnedAway > c.options.Settings.LoopThreshold {
		c.logf(s, "dropped after %d trips that it has no entry for", s.turnedAway)
		c.drop(s)
	}
}

// drop withdraws code that has misjudged which paths run, which counts towards the deopt limit.
func (c *Compiler) drop(s *site) {
	s.drops++
	c.withdraw(s)
}

func (c *Compiler) withdraw(s *site) {
	s.installed.record.Dropped, s.turnedAway, s.recompiles = true, 0, true
	c.link(s, nil)
	c.setLimit(s, c.count(s)+grace)
}
