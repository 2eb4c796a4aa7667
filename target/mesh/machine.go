// Package mesh describes the tiled processor to the compiler and the simulator alike: its numbers, its tile
// and switch instructions, and their assembly language. docs/machine.md is its manual.
package mesh

import (
	"fmt"
	"math/bits"
	"reflect"

	"github.com/rawvm/rawvm/internal/op"
)

// Machine holds every number of the machine. Times are in cycles and sizes in bytes, unless a comment says otherwise.
type Machine struct {
	Width  int `toml:"width" json:"width" comment:"tiles in a row"`
	Height int `toml:"height" json:"height" comment:"tiles in a column"`

	IntRegs    int `toml:"int-regs" json:"int-regs" comment:"64-bit registers of a tile, for integers and floats"`
	VectorRegs int `toml:"vector-regs" json:"vector-regs" comment:"128-bit registers of a tile"`
	Predicates int `toml:"predicates" json:"predicates" comment:"predicate registers of a tile"`

	ALULatency           int `toml:"alu-latency" json:"alu-latency" comment:"cycles for integer arithmetic, moves and bit fields"`
	MultiplyLatency      int `toml:"multiply-latency" json:"multiply-latency" comment:"cycles for an integer multiply"`
	LoadLatency          int `toml:"load-latency" json:"load-latency" comment:"cycles for a load from tile memory"`
	FloatAddLatency      int `toml:"float-add-latency" json:"float-add-latency" comment:"cycles for a float add, minimum, maximum or rounding"`
	FloatMultiplyLatency int `toml:"float-multiply-latency" json:"float-multiply-latency" comment:"cycles for a float multiply"`
	FloatCompareLatency  int `toml:"float-compare-latency" json:"float-compare-latency" comment:"cycles for a float comparison"`
	FloatConvertLatency  int `toml:"float-convert-latency" json:"float-convert-latency" comment:"cycles for a conversion to or from a float"`
	IntDivideLatency     int `toml:"int-divide-latency" json:"int-divide-latency" comment:"cycles for an integer divide, not pipelined"`
	F32DivideLatency     int `toml:"f32-divide-latency" json:"f32-divide-latency" comment:"cycles for an f32 divide or root, not pipelined"`
	F64DivideLatency     int `toml:"f64-divide-latency" json:"f64-divide-latency" comment:"cycles for an f64 divide or root, not pipelined"`
	VectorOccupancy      int `toml:"vector-occupancy" json:"vector-occupancy" comment:"cycles for which a vector instruction occupies its tile"`
	BranchPenalty        int `toml:"branch-penalty" json:"branch-penalty" comment:"cycles lost to a wrong prediction or an indirect jump"`

	DataMemory int `toml:"data-memory" json:"data-memory" comment:"bytes of data memory in a tile"`
	CodeCache  int `toml:"code-cache" json:"code-cache" comment:"instructions in the cache of each tile and switch, a power of two"`
	CodeBlock  int `toml:"code-block" json:"code-block" comment:"instructions in a block of that cache, a power of two"`

	FIFODepth      int `toml:"fifo-depth" json:"fifo-depth" comment:"words that a link of the static network holds"`
	MessageWords   int `toml:"message-words" json:"message-words" comment:"words in the longest message of the dynamic network"`
	MessageLatency int `toml:"message-latency" json:"message-latency" comment:"cycles that the first word of a message takes, besides one a hop"`
	TurnLatency    int `toml:"turn-latency" json:"turn-latency" comment:"further cycles for a message that turns a corner"`

	DMABytes       int `toml:"dma-bytes" json:"dma-bytes" comment:"bytes in the longest transfer"`
	DMAOutstanding int `toml:"dma-outstanding" json:"dma-outstanding" comment:"transfers that a tile may have in flight"`
	DRAMLatency    int `toml:"dram-latency" json:"dram-latency" comment:"cycles from a port serving a request to the start of its reply"`
	DRAMInterleave int `toml:"dram-interleave" json:"dram-interleave" comment:"consecutive bytes behind one port, a power of two"`

	InterpretCycles int `toml:"interpret-cycles" json:"interpret-cycles" comment:"charge for one interpreter instruction"`
	CrossingCycles  int `toml:"crossing-cycles" json:"crossing-cycles" comment:"charge for crossing between the control processor and the mesh, each way"`
	HostCallCycles  int `toml:"host-call-cycles" json:"host-call-cycles" comment:"charge for a host call or another rare request"`
	CompileCycles   int `toml:"compile-cycles" json:"compile-cycles" comment:"charge for compiling one Wasm instruction"`
	CollectCycles   int `toml:"collect-cycles" json:"collect-cycles" comment:"charge for each word that the collector scans or copies"`
}

// Limits that hold on every machine.
const (
	MaxSide         = 16 // tiles in a row or column
	MaxMessageWords = 31
	WordBytes       = 8
	SegmentBits     = 36 // the low bits of a DRAM address, which are an offset within its segment
)

// number ties a field of a Machine to its default and its range.
type number struct {
	field            *int
	usual, low, high int
	powerOfTwo       bool
}

func (m *Machine) numbers() []number {
	const slowest, dearest = 200, 1_000_000
	return []number{
		{&m.Width, 4, 1, MaxSide, false},
		{&m.Height, 4, 1, MaxSide, false},
		{&m.IntRegs, 64, 32, MaxIntRegs, false},
		{&m.VectorRegs, 16, 4, MaxVectorRegs, false},
		{&m.Predicates, 16, 4, MaxPredicates, false},
		{&m.ALULatency, 1, 1, slowest, false},
		{&m.MultiplyLatency, 2, 1, slowest, false},
		{&m.LoadLatency, 3, 1, slowest, false},
		{&m.FloatAddLatency, 4, 1, slowest, false},
		{&m.FloatMultiplyLatency, 4, 1, slowest, false},
		{&m.FloatCompareLatency, 4, 1, slowest, false},
		{&m.FloatConvertLatency, 4, 1, slowest, false},
		{&m.IntDivideLatency, 42, 1, slowest, false},
		{&m.F32DivideLatency, 10, 1, slowest, false},
		{&m.F64DivideLatency, 20, 1, slowest, false},
		{&m.VectorOccupancy, 2, 1, 16, false},
		{&m.BranchPenalty, 3, 0, slowest, false},
		{&m.DataMemory, 64 << 10, 16 << 10, 16 << 20, false},
		{&m.CodeCache, 16384, 64, 1 << 20, true},
		{&m.CodeBlock, 16, 1, 64, true},
		{&m.FIFODepth, 4, 1, 256, false},
		{&m.MessageWords, MaxMessageWords, 1, MaxMessageWords, false},
		{&m.MessageLatency, 4, 1, slowest, false},
		{&m.TurnLatency, 1, 0, slowest, false},
		{&m.DMABytes, 16 << 10, 4 << 10, 1 << 20, false},
		{&m.DMAOutstanding, 8, 1, 64, false},
		{&m.DRAMLatency, 40, 1, 10_000, false},
		{&m.DRAMInterleave, 128, WordBytes, 1 << 20, true},
		{&m.InterpretCycles, 12, 0, dearest, false},
		{&m.CrossingCycles, 50, 0, dearest, false},
		{&m.HostCallCycles, 200, 0, dearest, false},
		{&m.CompileCycles, 2000, 0, dearest, false},
		{&m.CollectCycles, 8, 0, dearest, false},
	}
}

// DefaultMachine is the machine on which all published figures are measured.
func DefaultMachine() Machine {
	var m Machine
	for _, n := range m.numbers() {
		*n.field = n.usual
	}
	return m
}

// Validate names the first key whose value is out of range.
func (m Machine) Validate() error {
	for _, n := range m.numbers() {
		switch v := *n.field; {
		case v < n.low || v > n.high:
			return fmt.Errorf("%s is %d, but must be from %d to %d", m.key(n.field), v, n.low, n.high)
		case n.powerOfTwo && bits.OnesCount(uint(v)) != 1:
			return fmt.Errorf("%s is %d, but must be a power of two", m.key(n.field), v)
		}
	}
	return nil
}

// key is the name that users know one of m's fields by.
func (m *Machine) key(field *int) string {
	for f, v := range reflect.ValueOf(m).Elem().Fields() {
		if v.Addr().Interface() == field {
			return f.Tag.Get("toml")
		}
	}
	return ""
}

// Tiles is the number of tiles. They are numbered row by row, from the north-west corner.
func (m *Machine) Tiles() int { return m.Width * m.Height }

// Position is the column and row of a tile.
func (m *Machine) Position(tile int) (x, y int) { return tile % m.Width, tile / m.Width }

// Ports is the number of DRAM ports. Port 2y is at the west end of row y, and port 2y+1 at its east end.
func (m *Machine) Ports() int { return 2 * m.Height }

// Travel is the time that the first word of a message takes to go dx columns and dy rows.
func (m *Machine) Travel(dx, dy int) int {
	cycles := m.MessageLatency + max(dx, -dx) + max(dy, -dy)
	if dx != 0 && dy != 0 {
		cycles += m.TurnLatency
	}
	return cycles
}

// Latency is the number of cycles from an instruction's issue to the first issue that can use its result.
func (m *Machine) Latency(in Instr) int {
	switch in.Kind {
	case Load:
		return m.LoadLatency
	case Receive, Sleep:
		return int(in.Imm)
	case Compute:
		return m.UnitLatency(in.Op.Info().Unit)
	}
	return m.ALULatency
}

// UnitLatency is the latency of the operations of a unit.
func (m *Machine) UnitLatency(u op.Unit) int {
	switch u {
	case op.Multiplier:
		return m.MultiplyLatency
	case op.Memory:
		return m.LoadLatency
	case op.FloatAdd:
		return m.FloatAddLatency
	case op.FloatMultiply:
		return m.FloatMultiplyLatency
	case op.FloatCompare:
		return m.FloatCompareLatency
	case op.FloatConvert:
		return m.FloatConvertLatency
	case op.IntDivider:
		return m.IntDivideLatency
	case op.F32Divider:
		return m.F32DivideLatency
	case op.F64Divider:
		return m.F64DivideLatency
	}
	return m.ALULatency
}

// Occupancy is the number of cycles from an instruction's issue to the next issue, branch penalties aside.
func (m *Machine) Occupancy(in Instr) int {
	switch {
	case in.Kind.IsMessage():
		return int(in.Imm)
	case in.IsVector():
		return m.VectorOccupancy
	}
	return 1
}

// Divider names one of a tile's dividers. The zero Divider is NoDivider.
type Divider uint8

// The dividers.
const (
	NoDivider Divider = iota
	IntDivider
	FloatDivider
	NumDividers
)

// Divider is the divider that an instruction keeps busy for its whole latency.
func (m *Machine) Divider(in Instr) Divider {
	if in.Kind == Compute {
		switch in.Op.Info().Unit {
		case op.IntDivider:
			return IntDivider
		case op.F32Divider, op.F64Divider:
			return FloatDivider
		}
	}
	return NoDivider
}
