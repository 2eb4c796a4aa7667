package interp

import (
	"github.com/rawvm/rawvm/internal/bytecode"
	"github.com/rawvm/rawvm/profiler"
)

// function is what one thread knows of one function.
type function struct {
	// fastCalls is the count of calls below which the fast path may make one itself.
	fastCalls uint64
	// The declared locals are the slots from paramSlots to localSlots.
	paramSlots, localSlots, frameSlots int

	// callSample is the count of calls at which the next is sampled.
	callLimit, callSample uint64
	redirected            bool

	// These are set by load.
	code    *bytecode.Func
	cells   []cell
	profile profiler.Func
	// fastTrips, loopLimits and loopSamples are for each loop what the counts above are for calls.
	fastTrips, loopLimits, loopSamples []uint64
}

// Profile is what the thread has seen of a function, or nil if it has not translated it. The counts go on
// changing while the thread runs. They cover only calls and trips that were interpreted.
func (t *Thread) Profile(fn uint32) *profiler.Func {
	if f := t.funcs[fn]; f != nil && f.code != nil {
		return &f.profile
	}
	return nil
}

// Redirect makes each guest call of a function a Call event, or ends that.
func (t *Thread) Redirect(fn uint32, on bool) {
	f := t.function(fn)
	f.redirected = on
	f.admitCalls()
}

// SetCallLimit makes each call of a function a HotCall once its profile counts that many calls. An event does
// not move the limit, which starts at Options.CallThreshold.
func (t *Thread) SetCallLimit(fn uint32, calls uint64) {
	f := t.function(fn)
	f.callLimit = calls
	f.admitCalls()
}

// SetLoopLimit makes each arrival at a loop's header a HotLoop once its profile counts that many trips, so 0
// suits a loop that is compiled. An event does not move the limit, which starts at Options.LoopThreshold.
func (t *Thread) SetLoopLimit(fn, loop uint32, trips uint64) {
	if f, err := t.load(fn); err == nil {
		f.loopLimits[loop] = trips
		f.admitTrips(loop)
	}
}

func (t *Thread) function(fn uint32) *function {
	if t.funcs[fn] == nil {
		t.funcs[fn] = &function{callLimit: t.options.CallThreshold}
	}
	return t.funcs[fn]
}

// load makes a function ready to run.
func (t *Thread) load(fn uint32) (*function, error) {
	f := t.function(fn)
	if f.code == nil {
		code, err := t.program.Func(fn)
		if err != nil {
			return nil, err
		}
		f.decode(code)
		t.startSampling(f)
		for i := range f.loopLimits {
			f.loopLimits[i] = t.options.LoopThreshold
			f.admitTrips(uint32(i))
		}
		f.admitCalls()
	}
	return f, nil
}

func (f *function) admitTrips(loop uint32) {
	f.fastTrips[loop] = min(f.loopLimits[loop], f.loopSamples[loop])
}

func (f *function) admitCalls() {
	f.fastCalls = min(f.callLimit, f.callSample)
	if f.redirected || f.code == nil || f.localSlots-f.paramSlots > maxFastBulk/slotBytes {
		f.fastCalls = 0
	}
}
