package vm

// The driver moves execution between the interpreter and compiled code, in the same way for every target.
//
// The guest's call stack is a stack of activations, each a run of frames in one tier. Only the newest runs, until
// it stops and says what it needs. The driver serves that, and then resumes it or starts another. It recurses in
// Go only when a call leaves the instance, so the guest's depth depends on the tiers' own stacks alone.
//
// An activation that has no frame left is removed at once. A loop that is entered, fails a guard, is rebuilt in
// the interpreter and is entered again thus replaces one activation with another, and no stack grows:
//
//	interpreted main, f  →  interpreted main | compiled f  →  interpreted main | interpreted f  →  ...
//
// Nothing here allocates, except to compile, to fail, or to go deeper than ever before.

import (
	"context"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/state"
	"github.com/rawvm/rawvm/internal/trap"
	"github.com/rawvm/rawvm/interp"
	"github.com/rawvm/rawvm/target"
)

// maxNesting bounds recursion through the host or between instances, which uses Go's stack.
const maxNesting = 10_000

type tier uint8

const (
	interpreted tier = iota
	compiled
)

type driver struct {
	activations []tier
	// open counts the activations of each tier.
	open    [2]int
	current invocation
	// buffers holds, for each level of nesting, the slots of what is served outside the tiers.
	buffers   [][]uint64
	positions []ir.Pos
	hostCalls uint64
	// fault is the failure of the back end, after which nothing can run.
	fault error
}

// invocation is a call into the instance. It owns the activations from floor up.
type invocation struct {
	ctx     context.Context
	slots   []uint64
	floor   int
	nesting int
}

// stop is where the newest activation stands: at an event of the interpreter, or an exit from compiled code.
// The zero stop says that the invocation has returned.
type stop struct {
	event *interp.Event
	exit  *target.Exit
}

// call runs a function on the arguments in slots and leaves its results there. nesting is that of the calling
// instance, if there is one.
func (in *Instance) call(ctx context.Context, fn uint32, slots []uint64, nesting int) error {
	if !in.acquire() {
		return ErrClosed
	}
	outer := in.current
	in.current = invocation{ctx, slots, len(in.activations), max(nesting, outer.nesting) + 1}
	defer in.finish(fn, outer)
	if in.current.nesting > maxNesting {
		return &TrapError{Kind: trap.StackExhausted}
	}
	if in.sampler != nil && outer.nesting == 0 {
		in.sampler.start()
	}
	if err := in.arrive(); err != nil {
		return err
	}

	at, err := in.invoke(fn, slots[:countSlots(in.state.Module.Signature(fn).Params)])
	for err == nil && at != (stop{}) {
		if at.event != nil {
			at, err = in.serveEvent(at.event)
		} else {
			at, err = in.serveExit(at.exit)
		}
	}
	if err != nil {
		return in.withBacktrace(err)
	}
	return in.checkCycles()
}

// finish abandons what is left of the current invocation, even if a host function has ended the goroutine.
func (in *Instance) finish(fn uint32, outer invocation) {
	for len(in.activations) > in.current.floor {
		if in.pop() == interpreted {
			in.thread.Unwind()
		} else if in.fault == nil {
			in.engine.Unwind()
		}
	}
	if in.sampler != nil && outer.nesting == 0 {
		in.sampler.finish(fn)
	}
	in.current = outer
	in.relinquish()
}

// arrive prepares to run guest code after code outside the instance, which may have done anything.
func (in *Instance) arrive() error {
	in.state.Marks.All()
	in.follow(in.current.ctx)
	return in.checkStop()
}

func (in *Instance) push(t tier) {
	in.activations = append(in.activations, t)
	in.open[t]++
}

func (in *Instance) pop() tier {
	last := len(in.activations) - 1
	t := in.activations[last]
	in.activations = in.activations[:last]
	in.open[t]--
	return t
}

// invoke starts a call on behalf of the newest activation, or of the invocation itself.
func (in *Instance) invoke(fn uint32, args []uint64) (stop, error) {
	if int(fn) < len(in.imports) {
		return in.callImport(fn, args)
	}
	if in.compiler != nil {
		if code := in.compiler.Function(fn); code != nil {
			return in.enter(code, args), nil
		}
	}
	in.push(interpreted)
	return stop{event: in.thread.Enter(fn, args)}, nil
}

func (in *Instance) enter(code target.Code, args []uint64) stop {
	in.push(compiled)
	return stop{exit: in.engine.Enter(code, args)}
}

// resume hands results to the newest activation, or else to the invocation.
func (in *Instance) resume(results []uint64) stop {
	switch n := len(in.activations); {
	case n == in.current.floor:
		copy(in.current.slots, results)
		return stop{}
	case in.activations[n-1] == interpreted:
		return stop{event: in.thread.Resume(results)}
	default:
		return stop{exit: in.engine.Resume(results)}
	}
}

func (in *Instance) serveEvent(e *interp.Event) (stop, error) {
	switch e.Kind {
	case interp.Return:
		in.pop()
		return in.resume(e.Values), nil
	case interp.Call:
		return in.invoke(e.Func, e.Values)
	case interp.Request:
		return in.serveRequest(e.Request, e.Values)
	case interp.HotCall:
		in.compile(in.compiler.PlanFunction(e.Func), e.Func)
		return in.replaceFrame(in.compiler.Function(e.Func), e.Values), nil
	case interp.HotLoop:
		in.compile(in.compiler.PlanLoop(e.Func, e.Loop), e.Func)
		return in.replaceFrame(in.compiler.Loop(e.Func, e.Loop, e.Values)), nil
	case interp.Poll:
		in.queue.install()
		return in.poll(interpreted)
	case interp.Trap:
		return stop{}, &TrapError{Kind: e.Trap}
	default:
		return stop{}, e.Err
	}
}

func (in *Instance) serveExit(e *target.Exit) (stop, error) {
	switch e.Kind {
	case target.Return:
		in.pop()
		return in.resume(e.Values), nil
	case target.Call:
		in.sampleService(noCallee)
		return in.invoke(e.Func, e.Values)
	case target.Request:
		return in.serveRequest(e.Request, e.Values)
	case target.Leave:
		in.compiler.Left(e.Code, e.Snapshot)
		if e.Ended {
			in.pop()
		}
		in.push(interpreted)
		return stop{event: in.thread.Rebuild(e.Snapshot.Frames, e.Values)}, nil
	case target.Poll:
		return in.poll(compiled)
	case target.Trap:
		return stop{}, &TrapError{Kind: e.Trap}
	default:
		in.fault = e.Err
		return stop{}, e.Err
	}
}

// replaceFrame lets compiled code finish the interpreter's top frame, or the interpreter go on if there is none.
func (in *Instance) replaceFrame(code target.Code, args []uint64) stop {
	if code == nil {
		return in.resume(nil)
	}
	in.thread.PopFrame()
	if in.positions = in.thread.Walk(in.open[interpreted]-1, in.positions[:0], 1); len(in.positions) == 0 {
		in.thread.Unwind()
		in.pop()
	}
	return in.enter(code, args)
}

func (in *Instance) poll(t tier) (stop, error) {
	if in.sampler != nil {
		in.sampler.poll(t)
	}
	if err := in.checkStop(); err != nil {
		return stop{}, err
	}
	return in.resume(nil), nil
}

// buffer copies arguments to where they outlast a call back into the instance, with room for results.
func (in *Instance) buffer(args []uint64, results int) []uint64 {
	level, size := in.current.nesting, max(len(args), results)
	for len(in.buffers) <= level {
		in.buffers = append(in.buffers, nil)
	}
	slots := slices.Grow(in.buffers[level][:0], size)[:size]
	in.buffers[level] = slots
	clear(slots[copy(slots, args):])
	return slots
}

func (in *Instance) serveRequest(r state.Request, args []uint64) (stop, error) {
	if r.Kind == state.CallForeign {
		last := len(args) - 1
		return in.callElement(r, args[last], args[:last])
	}
	results := in.state.ResultSlots(r)
	slots := in.buffer(args, results)
	kind := in.state.Serve(r, slots)
	in.sampleService(noCallee)
	if kind != trap.None {
		return stop{}, &TrapError{Kind: kind}
	}
	return in.resume(slots[:results]), nil
}

// callElement is a call_indirect that is not plainly to a function of this instance.
func (in *Instance) callElement(r state.Request, index uint64, args []uint64) (stop, error) {
	elements := in.state.Tables[r.X].Elements
	if index >= uint64(len(elements)) {
		return stop{}, &TrapError{Kind: trap.UndefinedElement}
	}
	if elements[index] == 0 {
		return stop{}, &TrapError{Kind: trap.UninitializedElement}
	}
	owner, fn := in.runtime.resolve(elements[index])
	if owner == nil {
		return stop{}, ErrClosed
	}
	signature := &in.state.Module.Types[r.Y].Func
	if !sameSignature(signature, owner.state.Module.Signature(fn)) {
		return stop{}, &TrapError{Kind: trap.IndirectCallMismatch}
	}
	results := countSlots(signature.Results)
	slots := in.buffer(args, results)
	return in.comeBack(noCallee, slots[:results], owner.call(in.current.ctx, fn, slots, in.current.nesting))
}

func (in *Instance) callImport(fn uint32, args []uint64) (stop, error) {
	f := &in.imports[fn]
	f.calls++
	slots := in.buffer(args, f.results)
	return in.comeBack(fn, slots[:f.results], f.call(in.current.ctx, in, slots))
}

// comeBack continues after a call that left the instance.
func (in *Instance) comeBack(callee uint32, results []uint64, err error) (stop, error) {
	in.hostCalls++
	in.sampleService(callee)
	if err == nil {
		err = in.arrive()
	}
	if err != nil {
		return stop{}, err
	}
	return in.resume(results), nil
}
