package vm

import (
	"errors"
	"fmt"

	"github.com/rawvm/rawvm/interp"
	"github.com/rawvm/rawvm/jit"
	"github.com/rawvm/rawvm/sim"
	"github.com/rawvm/rawvm/target"
	"github.com/rawvm/rawvm/target/amd64"
	"github.com/rawvm/rawvm/target/mesh/engine"
)

// An instance on the mesh polls about this often, in cycles, to take samples or to check its limit. The periods
// are prime, so that loops do not keep step with them.
const (
	samplePeriod = 4999
	limitPeriod  = 65521
)

// tiers is what runs an instance's code. On the interpreter target there is only the thread.
type tiers struct {
	thread   *interp.Thread
	engine   target.Engine
	compiler *jit.Compiler
	// mesh is the engine, on that target.
	mesh *engine.Engine
	// queue is nil unless regions are compiled in the background.
	queue *queue
}

// fallBack replaces what this computer cannot run, and says why.
func (c *Config) fallBack() (why error) {
	if c.Sim == SimFast && !sim.FastAvailable() {
		c.Sim = SimReference
		if c.Target == TargetMesh {
			return errors.New("using the reference simulator, since this computer cannot run the fast one")
		}
	}
	if c.Target == TargetHost {
		if err := amd64.Available(); err != nil {
			c.Target = TargetInterp
			return fmt.Errorf("interpreting everything: %w", err)
		}
	}
	return nil
}

// pollCycles is zero where nothing needs regular polls.
func (c *Config) pollCycles() uint64 {
	if c.Profile && c.Target == TargetMesh {
		return samplePeriod
	}
	return min(c.MaxCycles, limitPeriod)
}

func (in *Instance) startTiers() error {
	c := &in.runtime.config
	if err := in.startEngine(c); err != nil {
		return err
	}
	options := interp.Options{MaxStack: c.MaxStack, CallThreshold: interp.Never, LoopThreshold: interp.Never}
	if in.engine != nil {
		options.CallThreshold, options.LoopThreshold = c.JIT.CallThreshold, c.JIT.LoopThreshold
		options.Sample = c.JIT.Speculate
	}
	if cycles := c.pollCycles(); cycles != 0 {
		options.PollEvery = cycles/uint64(max(c.Machine.InterpretCycles, 1)) | 1
	}
	in.thread = interp.New(in.state, in.module.program, options)
	if c.Profile {
		in.sampler = newSampler(in)
	}
	if in.engine == nil {
		return nil
	}
	compiling := jit.Options{Settings: c.JIT, Log: c.Log, Dump: c.Dump, Stages: c.DumpStages}
	if c.Target == TargetMesh {
		compiling.Machine = &c.Machine
	}
	var err error
	in.compiler, err = jit.New(in.module.program, in.thread, in.engine, compiling)
	if c.Target == TargetHost && !c.CompileInForeground && c.JIT.CallThreshold > 0 && c.JIT.LoopThreshold > 0 {
		in.queue = &queue{compiler: in.compiler, thread: in.thread}
	}
	return err
}

func (in *Instance) startEngine(c *Config) error {
	switch c.Target {
	case TargetMesh:
		mesh, err := engine.New(in.state, engine.Options{
			Machine: c.Machine, MaxStack: c.MaxStack, PollCycles: c.pollCycles(), CountCalls: c.Profile, Fast: c.Sim == SimFast,
		})
		if err != nil {
			return err
		}
		in.engine, in.mesh = mesh, mesh
	case TargetHost:
		host, err := amd64.New(in.state, amd64.Options{MaxStack: c.MaxStack})
		if err != nil {
			return err
		}
		in.engine = host
	}
	return nil
}

// compile compiles and installs a region of a function, now or in the background. The region may be nil.
func (in *Instance) compile(region *jit.Region, fn uint32) {
	switch {
	case region == nil:
	case in.queue != nil:
		in.queue.add(region, fn)
	default:
		in.compiler.Compile(region)
		in.compiler.Install(region)
		in.sampleService(noCallee)
	}
}
