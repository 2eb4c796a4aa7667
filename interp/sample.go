package interp

// Values and addresses cost too much to record all the time, so the fast path knows nothing of them. It already
// stops at a count of calls or trips, and a sample is one more such stop, at counts that grow by half each time.
// A sample of a function or loop also has the loops directly inside it sampled when they are next reached, so
// that their samples come from different entries. Once code is nearly hot, a sample opens a window: the next few
// hundred instructions are stepped, and their accesses recorded.

import (
	"github.com/rawvm/rawvm/internal/bytecode"
	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/profiler"
)

const (
	// A window has room for the code of its loop this many times, within bounds.
	windowTrips, minWindow, maxWindow = 4, 128, 2048
	// A loop is watched from this fraction of its threshold on. The loop around it may be compiled well before it
	// is hot itself.
	loopWatchDivisor = 8
	// maxEpilogue is the instructions that may follow a loop around a whole function.
	maxEpilogue = 3
)

func nextSample(count uint64) uint64 { return count + count/2 + 1 }

// sampleCall samples the frame of a function that is about to start.
func (t *Thread) sampleCall(f *function, slots []uint64) {
	if !t.options.Sample {
		return
	}
	calls, threshold := f.profile.Calls, t.options.CallThreshold
	f.profile.Params.Entries++
	f.profile.Params.Record(slots[:f.paramSlots])
	f.sampleLoopsIn(-1)
	if calls < f.callSample {
		return
	}
	if f.callSample = nextSample(calls); calls < threshold && f.callSample >= threshold {
		t.openWindow(len(f.code.Code))
	}
	f.admitCalls()
}

// sampleLoop samples a frame at a loop's header.
func (t *Thread) sampleLoop(f *function, loop uint32, slots []uint64) {
	due := f.loopSamples[loop]
	if due == Never {
		return
	}
	values, trips, l := &f.profile.Loops[loop], f.profile.Trips[loop], &f.code.Loops[loop]
	if values.Record(slots[:f.localSlots]); trips < due {
		return
	}
	if due == 0 {
		values.Entries++
	}
	f.sampleLoopsIn(int32(loop))
	if threshold := t.options.LoopThreshold; trips >= threshold/loopWatchDivisor && trips < threshold {
		t.openWindow(windowTrips * int(l.End-l.Header))
	}
	f.loopSamples[loop] = nextSample(trips)
	f.admitTrips(loop)
}

// sampleLoopsIn has the loops directly inside another, or inside none, sampled at their next arrival.
func (f *function) sampleLoopsIn(parent int32) {
	loops := f.code.Loops
	for i := parent + 1; int(i) < len(loops) && loops[i].Parent >= parent; i++ {
		if loops[i].Parent == parent && f.loopSamples[i] != Never {
			f.loopSamples[i] = 0
			f.admitTrips(uint32(i))
		}
	}
}

// startSampling prepares a function that has just been loaded. A dispatch loop around a whole function has a
// trip for each jump, and says nothing of the cycles inside it.
func (t *Thread) startSampling(f *function) {
	f.loopSamples, f.profile.Loops = make([]uint64, len(f.code.Loops)), make([]profiler.Loop, len(f.code.Loops))
	for i, l := range f.code.Loops {
		if !t.options.Sample || f.code.Code[l.Header+1].Kind == bytecode.Switch && int(l.End)+maxEpilogue >= len(f.code.Code) {
			f.loopSamples[i] = Never
		}
	}
	if !t.options.Sample {
		f.callSample = Never
	}
}

// sampleRebuilt samples a frame that compiled code has handed back, which may be because a value has changed.
func (t *Thread) sampleRebuilt() {
	f, slots := t.running(), t.slots[t.top().base:]
	if f.pc(t.top().at) == 0 {
		t.sampleCall(f, slots)
	}
	if in := t.instr(); in.Kind == bytecode.Loop {
		t.sampleLoop(f, in.C, slots)
		f.sampleLoopsIn(int32(in.C))
	} else if in.Kind == bytecode.JumpIf || in.Kind == bytecode.JumpIfZero {
		f.profile.Resume(in.C, jumps(in, slots))
	}
}

func (t *Thread) openWindow(instructions int) {
	if t.watch == nil {
		t.watch = new(profiler.Watch)
	}
	if t.executed >= t.watchUntil {
		t.watch.Open()
	}
	t.watchUntil = max(t.watchUntil, t.executed+uint64(min(max(instructions, minWindow), maxWindow)))
}

// watchAccess records a load or store of the top frame that is about to succeed.
func (t *Thread) watchAccess(in *bytecode.Instr, address uint64) {
	t.watch.Record(&t.running().profile, t.site(), address, uint64(in.Op.Info().Width), in.Kind == bytecode.Store)
}

func (t *Thread) site() ir.Site { return ir.Site{Func: t.top().fn, PC: t.running().pc(t.top().at)} }
