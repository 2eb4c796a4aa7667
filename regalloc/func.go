package regalloc

import "fmt"

// VReg is a virtual register. Each has exactly one definition, which dominates its uses.
type VReg int32

// Reg is a physical register. A back end numbers its registers as it likes, across all classes.
type Reg uint8

// Class is a register file, as an index into Machine.Classes.
type Class uint8

// Machine describes the registers that may be allocated.
type Machine struct{ Classes []RegFile }

// RegFile is a set of interchangeable registers.
type RegFile struct {
	// Regs is in order of preference.
	Regs []Reg
	// Scratch is a register outside Regs that breaks cycles of moves and carries a value between slots.
	Scratch Reg
}

// Func is a function as the allocator sees it: operands and constraints, but no opcodes.
// No edge is critical, and the first block is the entry, which has no parameters or predecessors.
type Func struct {
	VRegs []VRegInfo
	// Blocks is in layout order, in which each block but the first comes after one of its predecessors.
	Blocks   []Block
	Instrs   []Instr
	Operands []Operand
}

// VRegInfo describes a virtual register.
type VRegInfo struct {
	Class Class
	// Words is the size of its spill slot in 64-bit words, 1 or 2.
	Words uint8
	// Constant says that it has no definition: the back end makes it anew wherever a Move asks for it.
	Constant bool
	// Ref says that it holds a reference which stack maps must list.
	Ref bool
	// Side says on which runs of its block it is written, and means something. Unless that is Always, it is used
	// only in that block, and is not a Ref.
	Side Side
}

// Side is the runs of a block in which a predicate is true, or those in which it is false.
type Side uint32

// Always is every run.
const Always Side = 0

// SideOf is the true side of a function's nth predicate.
func SideOf(n int) Side { return Side(2*n + 2) }

// Opposite is the other side of the same predicate.
func (s Side) Opposite() Side { return s ^ 1 }

// Block is the instructions Instrs[First:End], of which the last is its terminator and defines nothing.
type Block struct {
	First, End int32
	Succs      []int32
	// Params are defined on entry, each from the matching one of its predecessor's Args.
	Params []VReg
	// Args belongs to a block with one successor, whose terminator has no operands.
	Args []VReg
	Freq float32
}

// Instr is an instruction with the operands Operands[First:End].
type Instr struct {
	First, End int32
	// Call says that it destroys every register after reading its operands, and needs a stack map.
	// Its LateUses must therefore be Anywhere.
	Call bool
	// Copy says that it only copies its second operand to its first, so that both would like one register.
	Copy bool
}

// Role says what an instruction does with an operand, and when.
type Role uint8

// The roles. A Use may share its register with a Def; no other pair of different values may share.
const (
	Use      Role = iota // read before anything is written
	LateUse              // must survive until the instruction ends
	Def                  // written after every Use has been read
	EarlyDef             // written at any time; one that nothing reads is a temporary
)

// Where constrains the location of an operand.
type Where uint8

// The constraints.
const (
	InReg     Where = iota
	Fixed           // in Operand.Reg, which is one of its class's Regs
	Anywhere        // in a register, in a slot, or nowhere if it is a constant; cheap, as for a snapshot
	Reuse           // a Def in the register of the instruction's operand number Operand.Reg, a Use
	RegOrSlot       // a Use that is like Anywhere but better off in a register, as one that an instruction can read from memory
)

// Operand is one mention of a virtual register.
type Operand struct {
	VReg  VReg
	Role  Role
	Where Where
	Reg   Reg
}

// LocKind tells locations apart.
type LocKind uint8

// The kinds of location.
const (
	InRegister LocKind = iota // Index is a Reg
	InSlot                    // Index is the first word in the spill area
	IsConstant                // Index is the constant VReg itself
)

// Loc is where a value is.
type Loc struct {
	Kind  LocKind
	Index int32
}

// Reg is the register of an InRegister location.
func (l Loc) Reg() Reg { return Reg(l.Index) }

// String is like r3 for a register, s3 for a slot, and c3 for a constant.
func (l Loc) String() string {
	switch l.Kind {
	case InRegister:
		return fmt.Sprint("r", l.Index)
	case InSlot:
		return fmt.Sprint("s", l.Index)
	}
	return fmt.Sprint("c", l.Index)
}

// Move copies VReg just before instruction Before. From or To is a register.
type Move struct {
	Before   int32
	VReg     VReg
	From, To Loc
}

// StackMap lists the slots that hold live references during the call Instr.
type StackMap struct {
	Instr int32
	Slots []int32
}

// Result is an allocation.
type Result struct {
	// Locs has the location of each of Func.Operands.
	Locs []Loc
	// Moves is in execution order within a block, and sorted by Before.
	Moves []Move
	// SpillWords is the size of the spill area. A slot of two words starts at an even one.
	SpillWords int32
	// StackMaps has one for each call, in order, with its slots in order.
	StackMaps []StackMap
}
