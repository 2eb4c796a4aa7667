// Package sim simulates the machine that target/mesh describes, cycle for cycle. docs/machine.md is its manual.
//
// The machine is made of parts: tiles, switches and the DRAM. Each part keeps its own clock, and whatever passes
// between parts carries the time at which it becomes usable, always a later cycle than the one that made it. A
// part therefore finds the time of its next instruction as a maximum of known times, or blocks on the one part
// that has yet to supply a time. These rules are written once, and hold in whatever order parts are run.
//
// The reference engine (reference.go) runs every part one cycle at a time. The fast engine (fast.go) runs each as
// far ahead as it safely can, and translates hot tile code to host code: regions for one tile by itself (region.go),
// and gangs for tiles that exchange words (gang.go).
package sim

import (
	"fmt"
	"math"

	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/trap"
	"github.com/rawvm/rawvm/target/mesh"
)

// Options choose how a machine is simulated.
type Options struct {
	// Fast asks for the fast engine, where FastAvailable. It gives the reference engine's cycles and counters as
	// long as nothing faults and only tile 0 halts or traps. It does not look for accesses to buffers in flight.
	Fast bool
}

// Sim is one simulated machine. Its methods are the control processor's, and act between runs.
type Sim struct {
	machine  mesh.Machine
	tiles    []tile
	switches []router
	fifos    []fifo
	dram     dram

	code       []instr
	switchCode []route
	probes     probes

	// now is the first cycle that has not been simulated, as of the last stop.
	now int64
	// limit ends the current run, and until the current part's turn: nothing issues at or after them.
	limit, until int64
	// awake holds every tile and switch that is not blocked, and some that have blocked since it was swept.
	awake []*part
	// stops are those not yet reported. Several parts may stop in one cycle.
	stops []Stop

	fast *fastEngine // nil for the reference engine
}

// New makes a machine whose tiles are all off. m must be valid.
func New(m mesh.Machine, o Options) *Sim {
	s := &Sim{machine: m, tiles: make([]tile, m.Tiles()), switches: make([]router, m.Tiles())}
	s.dram.init(s)
	for i := range s.tiles {
		s.tiles[i].init(s, i)
		s.switches[i].init(s, i)
	}
	s.connect()
	if o.Fast && FastAvailable() {
		s.fast = newFastEngine(s)
	}
	return s
}

// Close releases the host code that the fast engine made. The machine must not run again.
func (s *Sim) Close() {
	if s.fast != nil {
		s.fast.host.close()
	}
}

// StopKind is why a run ended.
type StopKind uint8

// The kinds of stop.
const (
	// Limit means that the limit was reached.
	Limit StopKind = iota
	// Halted means that Tile executed a Halt with Code. Its pc is after the Halt.
	Halted
	// Trapped means that the operation at PC caused Trap. The tile's pc stays there.
	Trapped
	// Faulted means that the code broke a rule of the machine, which Err explains.
	Faulted
	// Deadlocked means that no part can go on. Err lists what each waits for.
	Deadlocked
)

// Stop is the record of a run's end.
type Stop struct {
	Kind StopKind
	Tile int
	PC   int32 // the instruction that halted, trapped or faulted
	Code int32
	Trap trap.Kind
	Err  error
}

// Forever is a limit that is never reached.
const Forever = math.MaxUint64

// Run simulates until something stops the machine or Cycles reaches limit. The other parts finish the cycle in
// which one stops, and go on from there in the next run. The fast engine may pass the limit by a block or by one trip
// of a loop. Stopping at a limit changes no cycle.
func (s *Sim) Run(limit uint64) Stop {
	if len(s.stops) == 0 {
		s.limit = max(s.now, int64(min(limit, never-1)))
		if s.fast != nil {
			s.fast.run()
		} else {
			s.runInLockstep()
		}
		if len(s.stops) == 0 && s.isDeadlocked() {
			s.now = min(s.limit, s.lastActivity())
			return Stop{Kind: Deadlocked, Err: s.deadlock()}
		}
		s.now = s.limit
		if len(s.stops) == 0 {
			return Stop{Kind: Limit}
		}
	}
	return s.takeStop()
}

// stop ends the run after the given cycle.
func (s *Sim) stop(cycle int64, why Stop) {
	s.limit = min(s.limit, cycle+1)
	s.until = min(s.until, s.limit)
	s.stops = append(s.stops, why)
}

// takeStop reports the waiting stop of the lowest tile.
func (s *Sim) takeStop() Stop {
	last := len(s.stops) - 1
	for i := range last {
		if s.stops[i].Tile <= s.stops[last].Tile {
			s.stops[i], s.stops[last] = s.stops[last], s.stops[i]
		}
	}
	why := s.stops[last]
	s.stops = s.stops[:last]
	return why
}

// Cycles is the number of cycles simulated so far.
func (s *Sim) Cycles() uint64 { return uint64(s.now) }

// Start makes a tile go on at pc in the next cycle, switching it on if it is off. Results that are on their way
// still take their time.
func (s *Sim) Start(tile int, pc int32) {
	s.show()
	t := &s.tiles[tile]
	t.allocate()
	t.settle()
	t.pc, t.on = pc, true
	s.wake(&t.part)
}

// Reset switches off every tile but keep and abandons its transfers, halts every switch, and empties both
// networks. Registers, memories and instruction caches keep their contents.
func (s *Sim) Reset(keep int) {
	s.show()
	s.stops = s.stops[:0]
	for i := range s.fifos {
		s.fifos[i].empty()
	}
	s.dram.abandonAllBut(&s.tiles[keep].part)
	for i := range s.tiles {
		t := &s.tiles[i]
		t.settle()
		t.inbox = nil
		s.switches[i].reset()
		if i != keep {
			t.switchOff()
		} else if t.on {
			s.wake(&t.part)
		}
	}
}

// PC is the address of a tile's next instruction.
func (s *Sim) PC(tile int) int32 { return s.tile(tile).pc }

// Reg reads an integer register, or a predicate as 0 or 1.
func (s *Sim) Reg(tile int, r mesh.Reg) uint64 { return s.tile(tile).regs[r] }

// SetReg writes an integer register or a predicate.
func (s *Sim) SetReg(tile int, r mesh.Reg, value uint64) {
	if r.File() == mesh.PredicateFile {
		value = truth(value != 0)
	}
	s.tile(tile).regs[r] = value
}

// Vector reads a vector register.
func (s *Sim) Vector(tile int, r mesh.Reg) op.Vector { return s.tile(tile).vectors[r-mesh.V0] }

// SetVector writes a vector register.
func (s *Sim) SetVector(tile int, r mesh.Reg, value op.Vector) {
	s.tile(tile).vectors[r-mesh.V0] = value
}

// Memory is a tile's data memory itself. Tile 0's can be kept. Ask for another's anew after each run, since the fast
// engine brings other tiles up to date only when they are looked at.
func (s *Sim) Memory(tile int) []byte {
	t := s.tile(tile)
	t.allocate()
	return t.memory
}

// SegmentBits is the number of low bits of a DRAM address that are an offset within its segment.
const SegmentBits = mesh.SegmentBits

// Map makes bytes the contents of a DRAM segment, in place of any earlier ones. Segment numbers should be small.
func (s *Sim) Map(segment int, bytes []byte) {
	d := &s.dram
	for segment >= len(d.segments) {
		d.segments = append(d.segments, nil)
	}
	d.segments[segment] = bytes
}

// fault stops the machine because a part broke a rule in its current cycle.
func (p *part) fault(pc int32, format string, args ...any) {
	err := fmt.Errorf("%v at %s, cycle %d: %s", p, p.describe(pc), p.clock, fmt.Sprintf(format, args...))
	p.sim.stop(p.clock, Stop{Kind: Faulted, Tile: p.number, PC: pc, Err: err})
}

func truth(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}
