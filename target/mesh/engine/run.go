package engine

import (
	"fmt"

	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/trap"
	"github.com/rawvm/rawvm/sim"
	"github.com/rawvm/rawvm/target"
	"github.com/rawvm/rawvm/target/mesh"
	"github.com/rawvm/rawvm/target/mesh/codegen"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

const (
	// sliceCycles is how long the machine runs between looks at the interrupt flag.
	sliceCycles = 1 << 16
	// A poll that falls inside a runtime routine tries again every retryCycles.
	retryCycles = 4
)

// An activation is the compiled frames above one Enter, as they stood at its last exit.
type activation struct {
	frames
	// results is what it returns, and awaited what its last exit asked for.
	results, awaited []op.Type
	// polled says that it stopped between two instructions, with the cache not written back.
	polled bool
}

func (e *Engine) top() *activation { return &e.activations[len(e.activations)-1] }

func (e *Engine) pop() { e.activations = e.activations[:len(e.activations)-1] }

// Enter starts an activation on top of the suspended ones.
func (e *Engine) Enter(code target.Code, args []uint64) *target.Exit {
	region := code.(*codegen.Region)
	below := e.emptyStack()
	if len(e.activations) > 0 {
		below = e.top().frames
	}
	below.ra = e.rt.ExitReturn
	e.activations = append(e.activations, activation{frames: below, results: region.Results})
	if e.options.CountCalls {
		if fn, ok := e.linked[region]; ok {
			e.callsAdjustment[fn]++
		}
	}
	return e.cross(region.Entry, region.Params, args)
}

// Resume continues the newest activation.
func (e *Engine) Resume(results []uint64) *target.Exit {
	a := e.top()
	if a.polled {
		a.polled = false
		return e.run()
	}
	return e.cross(a.ra, a.awaited, results)
}

// cross hands values to the lead tile, and lets it go on at pc once it has dropped its stale lines.
func (e *Engine) cross(pc int32, types []op.Type, values []uint64) *target.Exit {
	start := e.rt.Resume
	if !e.booted {
		start, e.booted = e.rt.Boot, true
		e.mapFixedSegments()
	}
	e.pass(types, values)
	e.refreshInstance()
	e.restore(e.top().frames)
	e.machine.SetReg(lead, e.rt.TL, uint64(pc))
	e.machine.Start(lead, start)
	e.stats.Crossings++
	return e.run()
}

// Unwind abandons the newest activation.
func (e *Engine) Unwind() {
	if e.top().polled {
		e.abandon()
	}
	e.pop()
}

// abandon stops the workers and writes the cache back, so that DRAM is as it was when the lead tile stopped.
func (e *Engine) abandon() sim.Stop {
	e.recallWorkers()
	e.machine.Start(lead, e.rt.ExitAbandon)
	e.stats.Crossings++
	return e.machine.Run(sim.Forever)
}

// recallWorkers puts the workers back to sleep, wherever they are in a spread block.
func (e *Engine) recallWorkers() {
	if len(e.workers) == 0 {
		return
	}
	e.machine.Reset(lead)
	for _, tile := range e.workers {
		e.machine.Start(tile, e.rt.Idle)
	}
}

func (e *Engine) schedulePoll() {
	e.nextPoll = sim.Forever
	if e.options.PollCycles > 0 {
		e.nextPoll = e.machine.Cycles() + e.options.PollCycles
	}
}

func (e *Engine) run() *target.Exit {
	e.exit = target.Exit{Values: e.exit.Values[:0]}
	for {
		now := e.machine.Cycles()
		limit := min(now+sliceCycles, e.nextPoll)
		if now >= e.nextPoll || e.interrupted.Load() {
			if e.poll() {
				return &e.exit
			}
			limit = now + retryCycles
		}
		switch stop := e.machine.Run(limit); stop.Kind {
		case sim.Limit:
			continue
		case sim.Halted:
			if !e.halted(stop) {
				continue
			}
		case sim.Trapped:
			e.trap(stop.PC, stop.Trap)
		default:
			e.fault(stop.Err)
		}
		return &e.exit
	}
}

// poll makes a Poll exit, unless the lead tile is in the middle of changing its cache or its stack.
func (e *Engine) poll() bool {
	pc := e.machine.PC(lead)
	if pc < e.rt.Bulk {
		return false
	}
	if e.regionAt(pc) == nil {
		pc = e.before(e.rt.RA)
	}
	e.suspend(pc)
	e.top().polled = true
	e.interrupted.Store(false)
	e.schedulePoll()
	e.exit.Kind = target.Poll
	return true
}

// before is the address of the call that left its return address in a register.
func (e *Engine) before(link mesh.Reg) int32 { return int32(e.machine.Reg(lead, link)) - 1 }

// halted serves a halt of the lead tile, and reports whether it is an exit.
func (e *Engine) halted(stop sim.Stop) bool {
	switch stop.Code {
	case tilert.HaltReturn:
		e.exit.Kind = target.Return
		e.collect(e.top().results)
		e.pop()
	case tilert.HaltCall:
		e.exit.Kind, e.exit.Func = target.Call, uint32(e.before(e.rt.TL)-e.target.Stubs)
		if e.options.CountCalls {
			e.callsAdjustment[e.exit.Func]--
		}
		signature := e.signature(e.exit.Func)
		e.await(signature.params, signature.results)
	case tilert.HaltRequest:
		call := e.before(e.rt.RA)
		exit := e.regionAt(call).Exits[call+1]
		e.exit.Kind, e.exit.Request = target.Request, exit.Request
		e.await(exit.Params, exit.Results)
	case tilert.HaltLeave:
		e.leave(e.before(e.rt.RL))
	case tilert.HaltGrowStack, tilert.HaltGrowFar:
		if e.growStacks() {
			e.stats.Crossings += 2
			return false
		}
		e.trap(e.before(e.rt.RL), trap.StackExhausted)
		return true
	case tilert.HaltStartTrial, tilert.HaltEndTrial:
		e.serveTrial(stop)
		e.stats.Crossings += 2
		return false
	case tilert.HaltRecall:
		e.recallWorkers()
		e.stats.Crossings += 2
		return false
	case tilert.HaltBounds:
		access := e.before(e.rt.RL)
		if e.regionAt(access) == nil {
			access = e.before(e.rt.RA)
		}
		e.trap(access, trap.MemoryOutOfBounds)
		return true
	default:
		e.trap(stop.PC, trap.Kind(stop.Code-tilert.HaltTrap))
		return true
	}
	e.stats.Crossings++
	return true
}

// await suspends the newest activation at a call.
func (e *Engine) await(params, results []op.Type) {
	e.suspend(e.before(e.rt.RA))
	e.collect(params)
	e.top().awaited = results
}

// leave reads the snapshot of a failed guard, and pops its frame.
func (e *Engine) leave(guard int32) {
	region := e.regionAt(guard)
	exit := region.Exits[guard+1]
	e.suspend(guard)
	a := e.top()
	for i := range exit.Values {
		e.appendValue(exit.Values[i].Type, e.locate(&exit.Values[i], &a.frames))
	}
	if len(region.Workers) > 0 {
		e.recallWorkers()
	}
	a.frames, a.awaited = e.caller(a.frames, region), region.Results
	e.exit.Kind, e.exit.Code, e.exit.Snapshot = target.Leave, region, exit.Snapshot
	if e.exit.Ended = a.ra == e.rt.ExitReturn; e.exit.Ended {
		e.pop()
	}
}

func (e *Engine) trap(site int32, kind trap.Kind) {
	e.suspend(site)
	e.exit.Kind, e.exit.Trap = target.Trap, kind
	if stop := e.abandon(); stop.Err != nil {
		e.fault(stop.Err)
	}
}

func (e *Engine) fault(err error) {
	e.exit.Kind, e.exit.Err = target.Fault, fmt.Errorf("the mesh stopped: %w", err)
}
