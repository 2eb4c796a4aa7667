package engine

// A tile cannot observe time, so a plan that wants its cost checked halts at its start and at its end. The control
// processor times its first few runs, and then overwrites both halts: the first with the verdict.

import (
	"github.com/rawvm/rawvm/sim"
	"github.com/rawvm/rawvm/target/mesh"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

const (
	// A trial ends after trialRuns, or once it has covered trialCycles.
	trialRuns, trialCycles = 4, 1_000_000
	// A first run that is shorter than coldCycles does not count, since much of it goes on fetching code.
	coldCycles = 200_000
)

type trial struct {
	runs           int
	taken, allowed uint64
}

type trials struct {
	byStart map[int32]trial
	// start, since and allowed describe the run under way. Runs do not nest, since they make no calls.
	start          int32
	since, allowed uint64
}

func (e *Engine) serveTrial(stop sim.Stop) {
	all, verdict := &e.trials, e.rt.T[0]
	if stop.Code == tilert.HaltStartTrial {
		all.start, all.since, all.allowed = stop.PC, e.Cycles(), e.machine.Reg(lead, verdict)
		e.machine.SetReg(lead, verdict, 1)
		return
	}
	t := all.byStart[all.start]
	if taken := e.Cycles() - all.since; t.runs > 0 || taken >= coldCycles {
		t.taken, t.allowed = t.taken+taken, t.allowed+all.allowed
	}
	if t.runs++; t.runs < trialRuns && t.taken < trialCycles {
		all.byStart[all.start] = t
		return
	}
	answer := mesh.Instr{Kind: mesh.Const, Dst: verdict}
	if t.taken < t.allowed {
		answer.Imm = 1
	}
	e.patch(all.start, answer)
	e.patch(stop.PC, mesh.Instr{Kind: mesh.Nop})
	delete(all.byStart, all.start)
}
