package vm

import (
	"errors"
	"io"
	"math"
	"sync/atomic"
	"time"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/profiler"
)

const (
	sampleInterval = time.Millisecond
	// sampleDepth is the number of innermost frames in a sample.
	sampleDepth = 128
	noCallee    = math.MaxUint32
)

// sampler charges all that an instance spends to the guest's stacks.
//
// On the mesh, each tier's cycles go to the stack at its next poll. Polls come at even intervals of those
// cycles, so a function gets its fair share whether or not it crosses between tiers. Services, which are host
// calls, crossings and compiling, go to the stack that asked for them. On the other targets a timer says when a
// sample is due, and the time since the last goes to the next poll or the end of the service in progress.
// What is left when the outermost call ends goes to its function, so the profile adds up.
type sampler struct {
	in       *Instance
	recorder *profiler.Recorder
	stack    []uint32

	charged struct {
		tiers    [2]uint64
		services uint64
	}

	timer *time.Timer
	due   atomic.Bool
	last  time.Time
}

func newSampler(in *Instance) *sampler {
	s := &sampler{in: in}
	if in.mesh != nil {
		s.recorder = profiler.NewRecorder(in.state.Module, profiler.Cycles)
		return s
	}
	s.recorder = profiler.NewRecorder(in.state.Module, profiler.Time)
	s.timer = time.AfterFunc(math.MaxInt64, func() {
		s.due.Store(true)
		in.interrupt()
	})
	s.timer.Stop()
	return s
}

func (s *sampler) start() {
	if s.timer != nil {
		s.last = time.Now()
		s.timer.Reset(sampleInterval)
	}
}

func (s *sampler) poll(t tier) {
	s.charge(noCallee, s.takeTier(t)+s.takeServices())
}

func (in *Instance) sampleService(callee uint32) {
	if in.sampler != nil {
		in.sampler.charge(callee, in.sampler.takeServices())
	}
}

func (s *sampler) finish(fn uint32) {
	s.due.Store(true)
	s.charge(fn, s.takeTier(interpreted)+s.takeTier(compiled)+s.takeServices())
	if s.timer != nil {
		s.timer.Stop()
	}
}

// takeTier gives the cycles that a tier has run and that are not yet charged.
func (s *sampler) takeTier(t tier) uint64 {
	if s.timer != nil {
		return 0
	}
	cycles := s.in.cycles()
	return take(&s.charged.tiers[t], [...]uint64{interpreted: cycles.Interpreter, compiled: cycles.Mesh}[t])
}

// takeServices gives the other cycles that are not yet charged, or the time if a sample is due.
func (s *sampler) takeServices() uint64 {
	if s.timer == nil {
		cycles := s.in.cycles()
		return take(&s.charged.services, cycles.Total-cycles.Interpreter-cycles.Mesh)
	}
	if !s.due.Swap(false) {
		return 0
	}
	before := s.last
	s.start()
	return uint64(s.last.Sub(before))
}

func take(charged *uint64, total uint64) uint64 {
	rest := total - *charged
	*charged = total
	return rest
}

// charge adds a sample of the guest's stack, with a callee on top if there is one.
func (s *sampler) charge(callee uint32, weight uint64) {
	if weight == 0 {
		return
	}
	s.stack = s.stack[:0]
	if callee != noCallee {
		s.stack = append(s.stack, callee)
	}
	s.in.walk(0, sampleDepth, func(at ir.Pos) { s.stack = append(s.stack, at.Func) })
	s.recorder.AddStack(s.stack, weight)
}

// WriteProfile writes the guest's profile for `go tool pprof`. It needs Config.Profile and an open instance.
//
// Its stacks carry cycles on the mesh, which add up to the total of Stats, and time on the other targets. It
// counts calls by function, except those that are inlined or that run compiled code on the host.
func (in *Instance) WriteProfile(w io.Writer) error {
	if in.sampler == nil {
		return errors.New("profiling is off")
	}
	if !in.acquire() {
		return ErrClosed
	}
	defer in.relinquish()
	recorder := in.sampler.recorder.Clone()
	for fn := range uint32(len(in.state.Module.Funcs)) {
		if int(fn) < len(in.imports) {
			recorder.AddCalls(fn, in.imports[fn].calls)
		} else if profile := in.thread.Profile(fn); profile != nil {
			recorder.AddCalls(fn, profile.Calls)
			if in.mesh != nil {
				recorder.AddCalls(fn, in.mesh.Calls(fn))
			}
		}
	}
	return recorder.Write(w)
}
