// Package region builds the SSA form of a hot function or loop from its bytecode and its profile.
//
// It works in two steps. Planning reads the live profile and makes every decision: which blocks the region
// covers, which paths are cut off, which calls are inlined. Building reads only the plan and the bytecode, so
// it may run on another goroutine.
package region

import (
	"fmt"
	"slices"

	"github.com/rawvm/rawvm/internal/bytecode"
	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/wasm"
	"github.com/rawvm/rawvm/profiler"
)

// WholeFunction stands for a loop's index where a region is a function.
const WholeFunction = -1

// Planner plans the regions of one instance.
type Planner struct {
	program *bytecode.Program
	profile func(fn uint32) *profiler.Func
	thread  bool
	graphs  map[uint32]*graph
	spared  map[uint32]ir.State
}

// NewPlanner takes the source of profiles, which gives nil for a function that has never run, and whether to
// thread jumps through dispatch loops.
func NewPlanner(program *bytecode.Program, profile func(fn uint32) *profiler.Func, thread bool) *Planner {
	return &Planner{program: program, profile: profile, thread: thread, graphs: map[uint32]*graph{}, spared: map[uint32]ir.State{}}
}

// Request asks for a region.
type Request struct {
	Func uint32
	// Loop is an index into the function's loops, or WholeFunction.
	Loop int32
	// Speculate cuts off paths that have never run. Devirtualize calls an indirect call's usual target directly.
	Speculate, Devirtualize bool
	// Summarize tells each call what its callee cannot write.
	Summarize bool
	// Stressed says that a guard may fail although its condition holds.
	Stressed bool
	// Checkpoints puts one before each loop that has run.
	Checkpoints bool
	// MaySpecialize, if not nil, says whether values may be taken for constants at a pc.
	MaySpecialize func(fn, pc uint32) bool
	// Budget bounds the Wasm instructions of the region, and InlineSize those of an inlined callee.
	Budget, InlineSize int
	// Log takes a line for each decision. It may be nil.
	Log func(line string)
}

// Plan is a region that is ready to be built.
type Plan struct {
	// Instructions counts Wasm instructions, after inlining.
	Instructions int
	// Cut counts the branches that lost a side, Threaded the threaded jumps, and Inlined the inlined calls.
	Cut, Threaded, Inlined int
	// Cyclic says that it has a loop.
	Cyclic bool

	module *wasm.Module
	root   *body
	// params are the slots that a loop region takes from the interpreter's frame.
	params                []ir.Slot
	checkpoints, stressed bool
}

// body is one copy of a function's code in a region.
type body struct {
	*survey
	// scale is how often it is entered for each entry to the region.
	scale float32
	// calls holds, by pc, the callees of the calls that are not compiled the ordinary way, in the order of testing.
	calls   map[uint32][]call
	inlined []*body
	// parameters are the constants at its start, and atLoops those at the blocks that open its loops.
	parameters []constant
	atLoops    map[int32][]constant
}

// call is a callee that is known or guessed.
type call struct {
	callee uint32
	// odds is the chance that an indirect call goes to callee if it goes to none tested before, and assumed says
	// that a guard insists on it.
	odds    float32
	assumed bool
	// inlined is nil if the callee is called.
	inlined *body
	spares  ir.State
}

func (p *Planner) count(fn uint32) (*survey, error) {
	if p.graphs[fn] == nil {
		code, err := p.program.Func(fn)
		if err != nil {
			return nil, err
		}
		if p.graphs[fn], err = newGraph(p.program, code, p.thread); err != nil {
			return nil, err
		}
	}
	return count(p.graphs[fn], p.profile(fn)), nil
}

// Trips is how often a loop of a function that has run came round. A dispatch loop that only constants steer
// stands for the cycles inside it, so there it counts the arrivals at cases that some jump goes back to. It is
// asked of many functions that are never compiled, and so needs no graph.
func (p *Planner) Trips(code *bytecode.Func, loop int32) uint64 {
	profile, l := p.profile(code.Index), &code.Loops[loop]
	dispatch := &code.Code[l.Header+1]
	if !p.thread || dispatch.Kind != bytecode.Switch {
		return profile.Trips[loop]
	}
	trips, counted := uint64(0), map[uint32]bool{}
	for pc := l.Header + 1; pc < l.End; pc++ {
		in := &code.Code[pc]
		if in.Imm != uint64(l.Header) || in.Kind != bytecode.Jump && in.Kind != bytecode.JumpIf && in.Kind != bytecode.JumpIfZero {
			continue
		}
		table, entry, ok := code.Dispatch(pc)
		if !ok {
			return profile.Trips[loop]
		}
		if code.Switches[table][entry] <= pc && !counted[entry] {
			trips, counted[entry] = trips+profile.Switches[table][entry], true
		}
	}
	if slices.ContainsFunc(code.Switches, func(targets []uint32) bool { return slices.Contains(targets, l.Header) }) {
		return profile.Trips[loop]
	}
	return trips
}

// Plan decides what a region will hold. An error says why it cannot be compiled.
func (p *Planner) Plan(r Request) (*Plan, error) {
	s, err := p.count(r.Func)
	if err != nil {
		return nil, err
	}
	s.cover(r.Loop, r.Speculate)
	if s.instructions > r.Budget {
		return nil, fmt.Errorf("its %d instructions exceed max-region", s.instructions)
	}
	plan := &Plan{module: p.program.Module, checkpoints: r.Checkpoints, stressed: r.Stressed}
	plan.root = plan.add(s, 1)
	if r.Loop != WholeFunction {
		plan.params = s.headerSlots(uint32(r.Loop))
	}
	calls := callPlanner{
		Planner: p, Request: r, plan: plan, surveys: map[uint32]*survey{},
		limit: min(r.Budget, s.instructions+s.instructions/2+growth*r.InlineSize),
	}
	calls.nestLimit = min(r.Budget, calls.limit+wholeNest*r.InlineSize)
	calls.visit(plan.root, []uint32{r.Func}, false)
	if r.MaySpecialize != nil {
		values := valuePlanner{callPlanner: &calls}
		values.visit(plan.root)
	}
	return plan, nil
}

func (p *Plan) add(s *survey, scale float32) *body {
	p.Instructions += s.instructions
	p.Cut += s.cut
	p.Cyclic = p.Cyclic || slices.ContainsFunc(s.nodes, func(n node) bool { return n.closesCycle })
	p.Threaded += s.threaded
	return &body{survey: s, scale: scale}
}

// Accepts reports whether a loop region can take over a frame at its header. One that stands for a dispatch
// loop has entries only at the heads of the cycles inside it.
func (p *Plan) Accepts(frame []uint64) bool {
	s := p.root
	header := &s.blocks[s.headers[s.loop]]
	return !header.dispatches || s.fates[header.entry(frame[s.last(header).A])] != cut
}

// AppendArguments appends what a loop region needs of a frame at its header.
func (p *Plan) AppendArguments(args, frame []uint64) []uint64 {
	for _, slot := range p.params {
		args = append(args, frame[slot.Index:][:slot.Type.Slots()]...)
	}
	return args
}
