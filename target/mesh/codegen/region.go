package codegen

import (
	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/state"
	"github.com/rawvm/rawvm/target/mesh"
)

// Region is compiled code, and what the control processor needs to know about it.
type Region struct {
	Params, Results []op.Type
	// Tile is the lead tile's code, which starts at Entry, and then the workers'.
	Entry      int32
	Tile       []mesh.Instr
	SwitchBase int32
	Switch     []mesh.SwitchInstr
	// Workers lists the tiles that it wakes, perhaps more than once.
	Workers []int

	// Kernels are those that it forks. A kernel's frame stands in for that of its region.
	Kernels  []*Region
	IsKernel bool

	Frame Frame
	// Sites has an entry for each of the lead tile's instructions.
	Sites []Site
	// Exits describes guards and requests, by the address after them.
	Exits map[int32]*Exit
	// Checks lists an instruction of each access through the software cache.
	Checks []int32
}

func (r *Region) String() string {
	listing := mesh.Disassemble(r.Tile, r.Entry, r.Switch, r.SwitchBase)
	for _, kernel := range r.Kernels {
		listing += "; a kernel\n" + kernel.String()
	}
	return listing
}

// Frame is the shape of a region's frame. It ends at SP, with the return address in its last word. Spill slots
// that do not fit in it are on the far stack.
type Frame struct{ Bytes, FarBytes int32 }

// FrameState is how much of its frame a region has at some instruction.
type FrameState uint8

// The states.
const (
	NoFrame  FrameState = iota // SP is the caller's, and the return address is in RA
	Reserved                   // SP includes the frame, and the return address is in RA
	Saved                      // SP includes the frame, which has the return address
)

// Site describes the moment before an instruction.
type Site struct {
	Pos   ir.Pos
	Frame FrameState
}

// Exit is a way out to the driver: a Snapshot with the Values that fill it, or else a Request.
type Exit struct {
	Snapshot *ir.Snapshot
	Values   []Location

	Request         state.Request
	Params, Results []op.Type
}

// Where tells locations apart.
type Where uint8

// The kinds of location.
const (
	InRegister Where = iota
	InFrame          // at Offset from SP
	InFarFrame       // at Offset from the top of the far stack
	IsConstant
)

// Location is where a value of a snapshot is.
type Location struct {
	Type     op.Type
	Where    Where
	Reg      mesh.Reg
	Offset   int32
	Constant op.Vector
}
