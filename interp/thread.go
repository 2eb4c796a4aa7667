// Package interp runs register bytecode and profiles it.
//
// A Thread keeps guest frames on its own stack, so their depth never depends on Go's. It runs until it needs the driver,
// returns an Event, and stays suspended in place. The frames above one call of Enter or Rebuild are an
// activation. Activations nest, because the driver may enter the thread again while it serves an event.
//
// Values cross as slots: one uint64 each, two for a v128. An i32 or f32 must be zero-extended.
package interp

import (
	"math"
	"sync/atomic"

	"github.com/rawvm/rawvm/internal/bytecode"
	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/state"
	"github.com/rawvm/rawvm/internal/trap"
	"github.com/rawvm/rawvm/profiler"
)

// Never is a count that is never reached. It turns a threshold off.
const Never = math.MaxUint64

// Options configure a Thread.
type Options struct {
	// MaxStack bounds the bytes of guest frames. Zero means DefaultMaxStack.
	MaxStack uint64
	// CallThreshold and LoopThreshold are how many calls of a function and trips of a loop are interpreted
	// before HotCall and HotLoop fire. With 0 they fire at first use, and with Never not at all.
	CallThreshold, LoopThreshold uint64
	// PollEvery, if not zero, asks for a Poll about every so many instructions, at points that repeat exactly.
	PollEvery uint64
	// Sample adds values and addresses to the profile.
	Sample bool
}

// EventKind is why the thread stopped.
type EventKind uint8

// The kinds of event.
const (
	// Return has ended the activation with the results Values.
	Return EventKind = iota
	// Call needs the results of function Func, which is imported or redirected, for the arguments Values.
	Call
	// Request needs the results of Request for the arguments Values, of which the last is the element's index.
	// It is always a state.CallForeign, as from compiled code, and the driver decides whether it traps.
	Request
	// HotCall stands before the first instruction of function Func, whose arguments are Values. The driver
	// resumes without results to have the call interpreted, or calls PopFrame and then owes its results.
	HotCall
	// HotLoop stands at the header of loop Loop of function Func, whose frame is Values. The driver has the
	// same choice as at a HotCall.
	HotLoop
	// Trap leaves the activation to be walked and unwound.
	Trap
	// Error is like Trap, for a function whose body does not translate. Err says why.
	Error
	// Poll lets the driver cancel or take a sample. It needs no results.
	Poll
)

// Event is the record of a stop. It is valid until the thread next runs.
type Event struct {
	Kind    EventKind
	Values  []uint64
	Func    uint32
	Loop    uint32
	Request state.Request
	Trap    trap.Kind
	Err     error
}

// Thread interprets the functions of one instance. Only Interrupt may be called from another goroutine.
type Thread struct {
	stack
	inst    *state.Instance
	program *bytecode.Program
	options Options
	// funcs holds nil for a function that has been neither called nor configured.
	funcs       []*function
	activations []activation
	// floor is that of the newest activation while it runs.
	floor int

	executed, nextPoll uint64
	interrupted        atomic.Bool
	event              Event

	// watch records accesses until watchUntil instructions have been executed.
	watch      *profiler.Watch
	watchUntil uint64
	// wentBack is the count of instructions at the last step that jumped backwards.
	wentBack uint64
}

// activation is the frames from floor up, and the kind of event at which they are suspended.
type activation struct {
	floor   int
	stopped EventKind
}

// New creates a thread for an instance of the program's module.
func New(inst *state.Instance, program *bytecode.Program, options Options) *Thread {
	t := &Thread{
		stack:   newStack(options.MaxStack),
		inst:    inst,
		program: program,
		options: options,
		funcs:   make([]*function, len(inst.Module.Funcs)),
	}
	t.schedulePoll()
	return t
}

// Enter starts an activation with a call of a function that is not imported. The call counts, and may be a
// HotCall, whether or not the function is redirected.
func (t *Thread) Enter(fn uint32, args []uint64) *Event {
	base := t.begin()
	if e := t.push(fn, base); e != nil {
		return e
	}
	copy(t.slots[base:], args)
	if e := t.start(); e != nil {
		return e
	}
	return t.run()
}

// Rebuild starts an activation from the frames of a snapshot, outermost first, whose live slots take values in
// order. Each frame but the last is in the middle of the call at its PC. If the last stands at a loop's
// header, that arrival is no HotLoop, so that the guest always advances.
func (t *Thread) Rebuild(frames []ir.Frame, values []uint64) *Event {
	base := t.begin()
	for i, from := range frames {
		if i > 0 {
			base += int(t.instr().A)
		}
		if e := t.push(from.Func, base); e != nil {
			return e
		}
		t.jump(from.PC)
		for _, slot := range from.Slots {
			values = values[copy(t.slots[base+int(slot.Index):], values[:slot.Type.Slots()]):]
		}
	}
	t.sampleRebuilt()
	if t.instr().Kind == bytecode.Loop {
		t.passHeader()
	}
	return t.run()
}

// Resume continues the newest activation with the results that it is owed, if any.
func (t *Thread) Resume(results []uint64) *Event {
	switch t.newest().stopped {
	case HotCall:
		t.running().profile.Calls++
	case HotLoop:
		t.passHeader()
	case Call, Request:
		if e := t.deliver(results); e != nil {
			return e
		}
	}
	return t.run()
}

// PopFrame removes the frame of a HotCall or HotLoop, which the driver finishes in its own way. The activation
// lives on even if it has no frame left: Resume then returns the results that it is given.
func (t *Thread) PopFrame() {
	if t.newest().stopped == HotLoop {
		t.running().profile.Loops[t.instr().C].Handovers++
	}
	t.depth--
	t.newest().stopped = Call
}

// Unwind abandons the newest activation.
func (t *Thread) Unwind() {
	t.depth = t.newest().floor
	t.activations = t.activations[:len(t.activations)-1]
}

// Walk appends the positions of an activation's frames, innermost first, until there are limit in all.
// The oldest activation is number 0.
func (t *Thread) Walk(activation int, positions []ir.Pos, limit int) []ir.Pos {
	end := t.depth
	if activation+1 < len(t.activations) {
		end = t.activations[activation+1].floor
	}
	for i := end - 1; i >= t.activations[activation].floor && len(positions) < limit; i-- {
		f := &t.frames[i]
		positions = append(positions, ir.Pos{Func: f.fn, PC: t.funcs[f.fn].pc(f.at)})
	}
	return positions
}

// Interrupt asks for a Poll soon. Any goroutine may call it.
func (t *Thread) Interrupt() { t.interrupted.Store(true) }

// Executed is the exact number of bytecode instructions interpreted so far, counting any that trapped.
func (t *Thread) Executed() uint64 { return t.executed }

// begin opens an activation and gives its first slot.
func (t *Thread) begin() int {
	t.activations = append(t.activations, activation{floor: t.depth})
	if t.depth == 0 {
		return 0
	}
	return int(t.top().base) + t.running().frameSlots
}

func (t *Thread) newest() *activation { return &t.activations[len(t.activations)-1] }

func (t *Thread) stop(e Event) *Event {
	t.event = e
	t.newest().stopped = e.Kind
	return &t.event
}

func (t *Thread) trap(kind trap.Kind) *Event { return t.stop(Event{Kind: Trap, Trap: kind}) }

// slice is how many instructions may pass between looks at the interrupt flag: about 0.1 ms, and 2 ms at worst.
const slice = 1 << 16

// run alternates between the fast path and single steps for whatever that declines.
func (t *Thread) run() *Event {
	t.floor = t.newest().floor
	for {
		if t.top().at.code != slow && t.executed < t.nextPoll && t.executed >= t.watchUntil {
			t.runFast(min(slice, t.nextPoll-t.executed))
		}
		if t.executed >= t.nextPoll {
			t.schedulePoll()
			return t.stop(Event{Kind: Poll})
		}
		if t.interrupted.Load() {
			t.interrupted.Store(false)
			return t.stop(Event{Kind: Poll})
		}
		if e := t.step(); e != nil {
			return e
		}
	}
}

func (t *Thread) schedulePoll() {
	t.nextPoll = Never
	if every := t.options.PollEvery; every != 0 {
		t.nextPoll = t.executed + min(every, Never-t.executed)
	}
}
