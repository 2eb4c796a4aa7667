// Package bytecode is the register form of a function body, and the translator that type-checks Wasm on its
// way there. The interpreter runs it and the JIT builds regions from it, so a pc and a set of slots are all
// that the tiers need to hand a frame to each other.
//
// A frame is an array of untagged 64-bit slots: parameters, then locals (zero on entry), then the operand
// stack. A v128 fills two slots and is named by the first. A callee's frame starts at the caller's first
// argument, where it also leaves its results, so a call destroys every slot from there up.
package bytecode

import (
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/state"
)

// Slot is an index into a frame.
type Slot = uint32

// Kind is what an instruction does.
type Kind uint8

// The instructions. "From A" means consecutive slots starting at A.
const (
	Const        Kind = iota // Dst = Imm, of Type
	ConstVector              // Dst = Vectors[Imm]
	Move                     // Dst = A, of Type
	Compute                  // Dst = Op(A, B, C), with as many operands as Op takes; Imm is the lane
	ComputeImm               // Dst = Op(A, Imm), for a binary scalar Op
	Select                   // Dst = A if C is not zero, else B, of Type
	Load                     // Dst = Op(A + Imm) in memory C
	Store                    // Op(A + Imm, B) in memory C
	GlobalGet                // Dst = the instance's global slot Imm, of Type
	GlobalSet                // the instance's global slot Imm = A, of Type
	MemorySize               // Dst = the pages of memory Imm
	MemoryCopy               // copies C bytes from address B to address A in memory Imm
	MemoryFill               // sets C bytes at address A to B in memory Imm
	Request                  // the instance serves Requests[Imm]; arguments and results from A
	Call                     // calls function Imm; arguments and results from A
	CallIndirect             // calls element B of the table of IndirectCalls[C]; arguments and results from A
	Loop                     // the header of Loops[C]; every backward jump goes to one
	Jump                     // goes to pc Imm
	JumpIf                   // goes to pc Imm if A is not zero; C numbers the branch
	JumpIfZero               // goes to pc Imm if A is zero; C numbers the branch
	Switch                   // goes to Switches[C][A], or to its last pc if A is beyond it
	Return                   // returns the results from A
	Unreachable              // traps
)

// HasDst reports whether the instruction writes Dst.
func (k Kind) HasDst() bool {
	const kinds = 1<<Const | 1<<ConstVector | 1<<Move | 1<<Compute | 1<<ComputeImm | 1<<Select | 1<<Load |
		1<<GlobalGet | 1<<MemorySize
	return uint32(kinds)>>k&1 != 0
}

// jumps reports whether Imm is a pc.
func (k Kind) jumps() bool { return k == Jump || k == JumpIf || k == JumpIfZero }

// FallsThrough reports whether the next instruction may follow this one.
func (k Kind) FallsThrough() bool { return k != Jump && k != Switch && k != Return && k != Unreachable }

// Instr is one instruction. One that has a Dst has the Type of its result, and reads all its operands before it
// writes. The operand of a jump or a Switch is an i32.
type Instr struct {
	Kind Kind
	Type op.Type
	Op   op.Op
	Dst  Slot
	A    Slot
	B    Slot
	C    Slot
	// Offset is where the Wasm instruction stands in the module's binary.
	Offset uint32
	Imm    uint64
}

// Func is a translated function. It never changes, so instances share it.
type Func struct {
	Index           uint32
	Params, Results []op.Type
	// Locals lists the parameters and then the declared locals, in slot order.
	Locals []op.Type
	// FrameSlots is the size of a frame.
	FrameSlots uint32
	Code       []Instr

	Vectors       []op.Vector
	Requests      []RequestSite
	IndirectCalls []IndirectCall
	Switches      [][]uint32
	Loops         []LoopInfo
	// Branches is the number of JumpIf and JumpIfZero instructions.
	Branches uint32
	// Weights gives for each pc the number of Wasm instructions that it stands for.
	Weights []uint16
}

// RequestSite is a rare operation, with the types that it takes and gives.
type RequestSite struct {
	state.Request
	Params, Results []op.Type
}

// IndirectCall is a call_indirect. Type is a canonical type index.
type IndirectCall struct{ Table, Type uint32 }

// LoopInfo describes a loop that some jump goes back to. Its instructions are Code[Header:End].
type LoopInfo struct {
	Header, End uint32
	// Parent is the index of the enclosing loop, or -1.
	Parent int32
	// Stack is the operand stack at the header. Its values lie in consecutive slots above the locals.
	Stack []op.Type
}
