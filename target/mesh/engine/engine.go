// Package engine is the control processor's side of the mesh: a target.Engine that loads compiled regions into
// a simulated machine, hands it values, and reads its exits.
//
// The control processor touches only the lead tile's registers and memory, and only while the machine is
// halted. Every movement of data between tile memory and DRAM is tile code, in package tilert.
package engine

import (
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/state"
	"github.com/rawvm/rawvm/sim"
	"github.com/rawvm/rawvm/target"
	"github.com/rawvm/rawvm/target/mesh"
	"github.com/rawvm/rawvm/target/mesh/codegen"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

const lead = 0

// The simulator's probes. One for the calls of each function follows them.
const (
	accessProbe = iota
	missProbe
	rollbackProbe
	firstCallProbe
)

// Options configure an Engine.
type Options struct {
	Machine mesh.Machine
	// MaxStack bounds the call stack, in bytes.
	MaxStack uint64
	// PollCycles is about how often to exit with a Poll. Zero means only when interrupted.
	PollCycles uint64
	CountCalls bool
	// Fast chooses the simulator's fast engine, where there is one.
	Fast bool
}

// Stats is what the mesh has done so far.
type Stats struct {
	sim.Counters
	// Crossings counts each way.
	Crossings                                           uint64
	CacheAccesses, CacheMisses, BytesRead, BytesWritten uint64
	// Rollbacks counts the rounds of speculation that discarded a chunk.
	Rollbacks          uint64
	PartitionedRegions int
}

// Engine runs one instance's compiled code on a mesh of its own.
type Engine struct {
	options  Options
	instance *state.Instance
	machine  *sim.Sim
	rt       *tilert.Runtime
	target   codegen.Target
	memory   tileMemory
	dram     dram

	// regions is in order of address, and linked says which function each one stands in for.
	regions []*codegen.Region
	linked  map[*codegen.Region]uint32
	workers []int
	// callsAdjustment corrects the stubs' probes: entries from outside pass no stub, and exits do.
	callsAdjustment map[uint32]int64
	signatures      []*signature

	trials      trials
	activations []activation
	exit        target.Exit
	booted      bool
	nextPoll    uint64
	interrupted atomic.Bool
	stats       Stats
}

var _ target.Engine = (*Engine)(nil)

// New makes the mesh of an instance, with the runtime and a stub for each function loaded.
func New(instance *state.Instance, o Options) (*Engine, error) {
	if err := o.Machine.Validate(); err != nil {
		return nil, err
	}
	rt, err := tilert.For(o.Machine)
	if err != nil {
		return nil, err
	}
	e := &Engine{
		options: o, instance: instance, rt: rt, machine: sim.New(o.Machine, sim.Options{Fast: o.Fast}),
		trials: trials{byStart: map[int32]trial{}},
		linked: map[*codegen.Region]uint32{}, callsAdjustment: map[uint32]int64{},
		signatures: make([]*signature, len(instance.Module.Types)),
		target: codegen.Target{
			Machine: o.Machine, Runtime: rt, Stubs: int32(len(rt.Code)),
		},
	}
	e.memory = e.machine.Memory(lead)
	e.schedulePoll()
	if err := e.machine.AppendTile(slices.Concat(rt.Code, slices.Repeat([]mesh.Instr{e.exitStub()}, len(instance.Module.Funcs)))); err != nil {
		return nil, err
	}
	e.machine.Probe(rt.Filled, missProbe)
	e.machine.Probe(rt.ChunkFilled, missProbe)
	e.machine.Probe(rt.RolledBack, rollbackProbe)
	if o.CountCalls {
		for fn := range instance.Module.Funcs {
			e.machine.Probe(e.target.Stubs+int32(fn), firstCallProbe+fn)
		}
	}
	return e, nil
}

// exitStub is the stub of a function that is not linked. The address that it leaves in TL tells which.
func (e *Engine) exitStub() mesh.Instr {
	return mesh.Instr{Kind: mesh.Call, Dst: e.rt.TL, Imm: e.rt.ExitCall}
}

// Compile generates a region's code and loads it. It must not run while the engine does.
func (e *Engine) Compile(f *ir.Func, options target.Options) (target.Code, error) {
	e.target.Kernels = map[*ir.Func]*codegen.Region{}
	for v := range f.All {
		if v.Kind != ir.Fork || e.target.Kernels[v.Call.Kernel] != nil {
			continue
		}
		alone := options
		alone.Partition = false
		kernel, err := e.load(v.Call.Kernel, alone)
		if err != nil {
			return nil, err
		}
		if kernel.Frame.FarBytes > 0 {
			return nil, fmt.Errorf("%w: a kernel needs more spill slots than a tile has", target.ErrTooAmbitious)
		}
		kernel.IsKernel, e.target.Kernels[v.Call.Kernel] = true, kernel
	}
	region, err := e.load(f, options)
	if err != nil {
		return nil, err
	}
	return region, nil
}

// avoidRuntime skips addresses if the next region would otherwise share lines of the direct-mapped instruction
// cache with the runtime. A loop there would evict the miss handler, and be evicted by it, on every miss.
func (e *Engine) avoidRuntime(f *ir.Func) error {
	const instrsPerAccess = 12
	size := 0
	for v := range f.All {
		if size++; v.Kind == ir.Load || v.Kind == ir.Store {
			size += instrsPerAccess
		}
	}
	cache, block := e.options.Machine.CodeCache, e.options.Machine.CodeBlock
	runtime, at := (int(e.rt.Bulk)+block-1)&-block, int(e.machine.NextTileAddress())%cache
	if size+runtime > cache || at >= runtime && at+size <= cache {
		return nil
	}
	return e.machine.AppendTile(make([]mesh.Instr, (runtime-at+cache)%cache))
}

func (e *Engine) load(f *ir.Func, options target.Options) (*codegen.Region, error) {
	if err := e.avoidRuntime(f); err != nil {
		return nil, err
	}
	e.target.TileBase, e.target.SwitchBase = e.machine.NextTileAddress(), e.machine.NextSwitchAddress()
	region, err := codegen.Compile(f, &e.target, options)
	if err == nil {
		err = e.machine.AppendSwitch(region.Switch)
	}
	if err == nil {
		err = e.machine.AppendTile(region.Tile)
	}
	if err != nil {
		return nil, err
	}
	e.regions = append(e.regions, region)
	for _, address := range region.Checks {
		e.machine.Probe(address, accessProbe)
	}
	if len(region.Switch) > 0 {
		e.stats.PartitionedRegions++
	}
	for _, tile := range region.Workers {
		if !slices.Contains(e.workers, tile) {
			e.workers = append(e.workers, tile)
			e.machine.Start(tile, e.rt.Idle)
		}
	}
	return region, nil
}

// Link patches a function's stub.
func (e *Engine) Link(fn uint32, code target.Code) {
	stub := e.exitStub()
	if region, ok := code.(*codegen.Region); ok {
		stub = mesh.Instr{Kind: mesh.Jump, Imm: region.Entry}
		e.linked[region] = fn
	}
	e.patch(e.target.Stubs+int32(fn), stub)
}

func (e *Engine) patch(address int32, in mesh.Instr) {
	if err := e.machine.Patch(address, in); err != nil {
		panic(err) // what the engine writes is valid on every machine
	}
}

// regionAt finds the region whose lead tile's code has an address, or nil.
func (e *Engine) regionAt(address int32) *codegen.Region {
	i, _ := slices.BinarySearchFunc(e.regions, address+1, func(r *codegen.Region, a int32) int { return cmp.Compare(r.Entry, a) })
	if i == 0 {
		return nil
	}
	return e.regions[i-1]
}

// Interrupt asks for a Poll exit.
func (e *Engine) Interrupt() { e.interrupted.Store(true) }

// Close frees the simulator.
func (e *Engine) Close() { e.machine.Close() }

// Cycles is how long the mesh has run.
func (e *Engine) Cycles() uint64 { return e.machine.Cycles() }

// Crossings is the count of Stats, without the cost of the others.
func (e *Engine) Crossings() uint64 { return e.stats.Crossings }

// Calls is how many calls of a function ran its compiled code, if Options.CountCalls is set.
func (e *Engine) Calls(fn uint32) uint64 {
	if !e.options.CountCalls {
		return 0
	}
	return e.machine.Probed(firstCallProbe+int(fn)) + uint64(e.callsAdjustment[fn])
}

// Stats reads the counters.
func (e *Engine) Stats() Stats {
	s := e.stats
	s.Counters = e.machine.Counters()
	s.CacheAccesses, s.CacheMisses = e.machine.Probed(accessProbe), e.machine.Probed(missProbe)
	s.Rollbacks = e.machine.Probed(rollbackProbe)
	s.BytesRead, s.BytesWritten = s.DMABytesRead, s.DMABytesWritten
	return s
}
