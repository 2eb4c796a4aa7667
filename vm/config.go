package vm

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/rawvm/rawvm/internal/state"
	"github.com/rawvm/rawvm/interp"
	"github.com/rawvm/rawvm/jit"
	"github.com/rawvm/rawvm/target/mesh"
)

// Target is where hot code runs.
type Target string

// The targets.
const (
	TargetMesh   Target = "mesh"   // a simulated tiled processor, which counts cycles
	TargetHost   Target = "host"   // this CPU
	TargetInterp Target = "interp" // nothing is compiled
)

// Simulator is an engine that simulates the mesh. Both give the same cycles.
type Simulator string

// The simulators.
const (
	SimFast      Simulator = "fast"
	SimReference Simulator = "reference"
)

// Config sets up a Runtime. A field that is left zero takes its value from DefaultConfig.
type Config struct {
	Target Target
	JIT    jit.Settings
	// Sim and Machine apply to the mesh. Each instance has a mesh of its own.
	Sim     Simulator
	Machine mesh.Machine
	// CompileInForeground makes the guest wait for the compiler on the host, as it always does on the mesh and
	// when a threshold is 0.
	CompileInForeground bool
	// Wasm2Only refuses modules that need anything beyond WebAssembly 2.0.
	Wasm2Only bool

	// MaxMemory bounds each linear memory, and MaxStack an instance's call stack in each tier, in bytes.
	MaxMemory, MaxStack uint64
	// MaxCycles, if not zero, stops an instance on the mesh soon after its total passes so many cycles.
	MaxCycles uint64

	// Log takes a line for each decision of the JIT, and Dump each region's text at the DumpStages, which are
	// among jit.DumpStages. They may be nil. An instance writes to them from the goroutine that calls it.
	Log, Dump  io.Writer
	DumpStages []string
	// Profile gathers samples for Instance.WriteProfile. It changes no count of cycles.
	Profile bool
}

// DefaultConfig has the fastest target and simulator that this computer can run.
func DefaultConfig() Config {
	c := Config{
		Target: TargetHost, JIT: jit.DefaultSettings(), Sim: SimFast, Machine: mesh.DefaultMachine(),
		MaxMemory: state.MaxMemoryBytes, MaxStack: interp.DefaultMaxStack,
	}
	_ = c.fallBack() // nothing was asked for, so nothing is missed
	return c
}

func (c *Config) fillDefaults() {
	usual := DefaultConfig()
	c.Target, c.JIT = cmp.Or(c.Target, usual.Target), cmp.Or(c.JIT, usual.JIT)
	c.Sim, c.Machine = cmp.Or(c.Sim, usual.Sim), cmp.Or(c.Machine, usual.Machine)
	c.MaxMemory, c.MaxStack = cmp.Or(c.MaxMemory, usual.MaxMemory), cmp.Or(c.MaxStack, usual.MaxStack)
}

func (c *Config) validate() error {
	switch {
	case c.Target != TargetMesh && c.Target != TargetHost && c.Target != TargetInterp:
		return fmt.Errorf("unknown target %q: the targets are mesh, host and interp", c.Target)
	case c.Sim != SimFast && c.Sim != SimReference:
		return fmt.Errorf("unknown simulator %q: the simulators are fast and reference", c.Sim)
	case c.MaxCycles != 0 && c.Target != TargetMesh:
		return errors.New("a limit on cycles needs the mesh target, since no other counts them")
	}
	return cmp.Or(c.JIT.Validate(), c.Machine.Validate(), jit.ValidateStages(c.DumpStages))
}
