package vm

import (
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/rawvm/rawvm/jit"
	"github.com/rawvm/rawvm/sim"
	"github.com/rawvm/rawvm/target/mesh"
)

// statsVersion changes when a field of Stats is removed or changes its meaning.
const statsVersion = 1

// Stats is what an instance has done. As JSON it is the statistics file.
type Stats struct {
	Version      int    `json:"version"`
	Rawvm        string `json:"rawvm"`
	ModuleSHA256 string `json:"module_sha256"`
	Target       Target `json:"target"`
	// WallSeconds is the time since the instance was created.
	WallSeconds             float64     `json:"wall_seconds"`
	Config                  StatsConfig `json:"config"`
	InterpretedInstructions uint64      `json:"interpreted_instructions"`
	JIT                     JITStats    `json:"jit"`
	GC                      GCStats     `json:"gc"`

	// The rest is for the mesh only. Each tile's instructions and stalls add up to Cycles.Mesh.
	Cycles    *Cycles            `json:"cycles,omitzero"`
	Cache     *CacheStats        `json:"cache,omitzero"`
	Tiles     []sim.TileCounters `json:"tiles,omitzero"`
	Links     []sim.LinkCounters `json:"links,omitzero"`
	DRAMPorts []sim.PortCounters `json:"dram_ports,omitzero"`
	Regions   []jit.Record       `json:"regions,omitzero"`
}

// StatsConfig is the settings that produced the figures. Sim and Machine are for the mesh only.
type StatsConfig struct {
	JIT     jit.Settings `json:"jit"`
	Sim     Simulator    `json:"sim,omitzero"`
	Machine mesh.Machine `json:"machine,omitzero"`
}

// Cycles is simulated time. Mesh cycles are executed, and the others are charged at the machine's rates.
type Cycles struct {
	// Total is the sum of the other five.
	Total       uint64 `json:"total"`
	Mesh        uint64 `json:"mesh"`
	Interpreter uint64 `json:"interpreter"`
	// HostCalls covers calls that leave the instance, rare requests such as memory.grow, and the fixed charge
	// for each crossing between the control processor and the mesh.
	HostCalls uint64 `json:"host_calls"`
	Compile   uint64 `json:"compile"`
	Collector uint64 `json:"collector"`
}

// JITStats counts the compiler's work. Bailouts are hot regions that it gave up on.
type JITStats struct {
	Regions            int     `json:"regions"`
	OSREntries         uint64  `json:"osr_entries"`
	Deopts             uint64  `json:"deopts"`
	Bailouts           int     `json:"bailouts"`
	InlinedCalls       int     `json:"inlined_calls"`
	IfConversions      int     `json:"if_conversions"`
	PartitionedRegions int     `json:"partitioned_regions"`
	ParallelLoops      int     `json:"parallel_loops"`
	Rollbacks          uint64  `json:"rollbacks"`
	CompileSeconds     float64 `json:"compile_seconds"`
}

// CacheStats counts the software cache's tag checks and misses, and the bytes that tiles moved to and from DRAM.
type CacheStats struct {
	Accesses     uint64 `json:"accesses"`
	Misses       uint64 `json:"misses"`
	BytesRead    uint64 `json:"bytes_read"`
	BytesWritten uint64 `json:"bytes_written"`
}

// GCStats counts the collector's work. A module without Wasm GC gives it none.
type GCStats struct {
	Collections         uint64  `json:"collections"`
	AllocatedBytes      uint64  `json:"allocated_bytes"`
	BarrierInstructions uint64  `json:"barrier_instructions"`
	LongestPauseSeconds float64 `json:"longest_pause_seconds"`
}

// Stats gives the figures so far, or the last if the instance is closed.
func (in *Instance) Stats() *Stats {
	stats := in.final
	if stats == nil {
		stats = in.count()
	}
	stats.Rawvm, stats.ModuleSHA256 = Version(), in.module.hash()
	return stats
}

// count gathers the figures that change.
func (in *Instance) count() *Stats {
	config := &in.runtime.config
	s := &Stats{
		Version: statsVersion, Target: config.Target, WallSeconds: time.Since(in.created).Seconds(),
		Config: StatsConfig{JIT: config.JIT}, InterpretedInstructions: in.thread.Executed(),
	}
	if in.compiler == nil {
		return s
	}
	compiler := in.compiler.Stats()
	s.JIT = JITStats{
		Regions: compiler.Regions, OSREntries: compiler.OSREntries, Deopts: compiler.Deopts, Bailouts: compiler.Bailouts,
		InlinedCalls: compiler.InlinedCalls, IfConversions: compiler.IfConversions, ParallelLoops: compiler.ParallelLoops,
		CompileSeconds: compiler.CompileSeconds,
	}
	if in.mesh == nil {
		return s
	}
	machine := in.mesh.Stats()
	s.Config.Sim, s.Config.Machine = config.Sim, config.Machine
	s.JIT.PartitionedRegions, s.JIT.Rollbacks = machine.PartitionedRegions, machine.Rollbacks
	s.Cycles = new(in.cycles())
	s.Cache = &CacheStats{machine.CacheAccesses, machine.CacheMisses, machine.BytesRead, machine.BytesWritten}
	s.Tiles, s.Links, s.DRAMPorts = machine.Tiles, machine.Links, machine.Ports
	s.Regions = make([]jit.Record, len(compiler.Records))
	for i, record := range compiler.Records {
		s.Regions[i] = *record
	}
	return s
}

// cycles is cheap enough for every crossing. The target must be the mesh.
func (in *Instance) cycles() Cycles {
	rates := &in.runtime.config.Machine
	c := Cycles{
		Mesh:        in.mesh.Cycles(),
		Interpreter: in.thread.Executed() * uint64(rates.InterpretCycles),
		HostCalls:   (in.hostCalls+in.state.Served)*uint64(rates.HostCallCycles) + in.mesh.Crossings()*uint64(rates.CrossingCycles),
		Compile:     in.compiler.Stats().Instructions * uint64(rates.CompileCycles),
	}
	c.Total = c.Mesh + c.Interpreter + c.HostCalls + c.Compile + c.Collector
	return c
}

// Version is the version of rawvm's Go module in this program.
func Version() string { return version() }

var version = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range slices.Concat([]*debug.Module{&info.Main}, info.Deps) {
			if module.Path == "github.com/rawvm/rawvm" && module.Version != "" {
				return module.Version
			}
		}
	}
	return "(devel)"
})
