// Package ir is the SSA form that the JIT optimises and both back ends lower.
//
// A Func is a graph of blocks, which may be irreducible. The values of a block stand in execution order and
// the last is its terminator. Memory has no SSA value: the order of values with effects is their meaning.
//
// Conditions and the index of a Switch are i32. The optimiser gathers constants in the entry block, however
// far their uses are: a back end makes them where it needs them.
package ir

import (
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/state"
	"github.com/rawvm/rawvm/internal/trap"
)

// Kind is what a value does.
type Kind uint8

// The kinds of value. Operands are Args, in the order named.
const (
	Param   Kind = iota // parameter Imm; parameters open the entry block
	Phi                 // one operand for each predecessor
	Const               // Imm; for a v128, Imm and ImmHigh
	Compute             // Op applied to the operands; Imm is the lane
	Select              // (a, b, condition): a if the condition is not zero, else b

	Load       // (address): Op at address + Imm in memory Index
	Store      // (address, value): Op at address + Imm in memory Index
	MemorySize // the pages of memory Index
	MemoryCopy // (to, from, length) in memory Index
	MemoryFill // (to, byte, length) in memory Index
	GlobalGet  // the instance's global slot Index
	GlobalSet  // (value): the instance's global slot Index
	TableEntry // (index): that element of table Index as an i64, or zero if there is none
	RefBase    // the instance's state.Instance.RefBase

	// The raw kinds reach the target's own memory: the host's, or a tile's. Accesses with different Index
	// never overlap each other.
	RawLoad  // (pointer): Op at pointer + Imm, which must be valid; Imm is signed
	RawStore // (pointer, value): Op at pointer + Imm, likewise
	// Intrinsic is operation Index of the target's runtime. It may read and write raw and linear memory.
	Intrinsic

	Call        // (arguments...): function Index
	CallIndexed // (arguments..., function): a function of this instance, by its i64 index
	Request     // (arguments...): the driver serves Call.Request
	// Fork (tiles, arguments...) runs Call.Kernel on the first so many tiles of the mesh, at most Imm. Its
	// parameters are the tile's number and the operands. The results are those of tile 0; each other tile sends
	// its own, or one word if there are none, to an intrinsic that must follow.
	Fork
	Result // (call): result Imm; results directly follow their call, and unused ones may be missing

	Guard // (condition, snapshot values...): leaves for the interpreter unless (condition != 0) == (Imm != 0)

	Checkpoint // (snapshot values...): does nothing, but stands before a loop so that passes can add guards there

	When // (condition): the next value takes place only if the condition is not zero, and else has no meaning

	Jump   // to Succs[0]
	Branch // (condition): to Succs[0] if it is not zero, else Succs[1]; Imm is how often it flips
	Switch // (index): to Succs[Cases[index]], the last case standing for all beyond it
	Catch  // (call): to Succs[0] if the block's last call returned, to Succs[1] if it threw
	Return // (results...)
	Trap   // with trap.Kind Imm
	Leave  // (snapshot values...): leaves for the interpreter

	TailJump // (arguments..., address): to the host code at the i64 address, which returns in this function's stead

	numKinds
)

// AlwaysFlips is the Imm of a Branch that never goes the same way twice running.
const AlwaysFlips = 100

// Func is a region: a function, or a loop entered in mid-run.
type Func struct {
	Name string
	// Index is the Wasm function that the region stands for, and whose results it returns.
	Index           uint32
	Params, Results []op.Type
	// Blocks starts with the entry, which has no predecessors.
	Blocks []*Block
	// Speculative marks a kernel whose writes are held back, and discarded if it traps or leaves. Its first result
	// is replaced by the verdict on that.
	Speculative bool

	values, blocks int32
	valueSlab      Slab[Value]
	blockSlab      Slab[Block]
	argSlab        Slab[*Value]
	edgeSlab       Slab[*Block]
	oddsSlab       Slab[float32]
}

// NumValues bounds the IDs of values, for side tables.
func (f *Func) NumValues() int { return int(f.values) }

// NumBlocks bounds the IDs of blocks, for side tables.
func (f *Func) NumBlocks() int { return int(f.blocks) }

// Block is a basic block. No block appears twice in Succs or in Preds.
type Block struct {
	ID           int32
	Phis         []*Value
	Values       []*Value
	Preds, Succs []*Block
	// Odds is the estimated chance of going to each successor.
	Odds []float32
	// Cases belongs to a Switch.
	Cases []int32
	// Freq is the estimated number of executions for each entry to the region.
	Freq float32
	Func *Func
}

// Terminator is the value that ends the block.
func (b *Block) Terminator() *Value { return b.Values[len(b.Values)-1] }

// Value is an operation and its result. One without a result has Type op.None.
type Value struct {
	ID           int32
	Kind         Kind
	Type         op.Type
	Op           op.Op
	Exact        bool // for a Load of a speculative kernel: just the bytes that it takes from earlier trips count as read
	Index        uint32
	Imm, ImmHigh uint64
	Args         []*Value
	Block        *Block
	Pos          Pos
	Call         *CallInfo  // for Call, CallIndexed, Request and Fork
	Snapshot     *Snapshot  // for Guard, Checkpoint and Leave
	Seen         *Addresses // for a Load or Store that the interpreter was watched executing
	Window       *Window    // for a Load or Store that is expected there, or a RawLoad from a table that stays unchanged
}

// Window is a range of linear memory that lies in a tile's memory, from address At on.
type Window struct{ Base, Bytes, At uint32 }

// TrapKind is the cause of a Trap.
func (v *Value) TrapKind() trap.Kind { return trap.Kind(v.Imm) }

// Is reports whether the value computes the operation.
func (v *Value) Is(o op.Op) bool { return v.Kind == Compute && v.Op == o }

// IsAccess reports whether the value is a load or a store, raw or not.
func (v *Value) IsAccess() bool { return v.Kind == Load || v.Kind == Store || v.Kind.IsRaw() }

// SplitAddend takes an added constant out of an i32.
func (v *Value) SplitAddend() (base *Value, addend int32) {
	if v.Is(op.I32Add) && v.Args[1].Kind == Const {
		return v.Args[0], int32(v.Args[1].Imm)
	}
	return v, 0
}

// SnapshotValues are the operands that fill a snapshot's slots, frame by frame.
func (v *Value) SnapshotValues() []*Value {
	if v.Kind == Guard {
		return v.Args[1:]
	}
	return v.Args
}

// CallInfo is what a call needs besides its operands.
type CallInfo struct {
	Results []op.Type
	Request state.Request
	Kernel  *Func
	// Spares is the state that the callee is known not to write.
	Spares State
}

// Pos is a place in the guest: a bytecode pc in a function, inlined at Caller if that is not nil.
type Pos struct {
	Func, PC uint32
	Caller   *Pos
}

// Snapshot says how to rebuild the interpreter's frames.
type Snapshot struct {
	Reason Reason
	// Frames lists the outermost frame first. Each but the last is in the middle of the call at its PC.
	Frames []Frame
}

// Frame is an interpreter frame about to execute PC, and its live slots.
type Frame struct {
	Func, PC uint32
	Slots    []Slot
}

// Slot is a live slot of a frame.
type Slot struct {
	Index uint32
	Type  op.Type
}

// Reason is why compiled code leaves for the interpreter.
type Reason uint8

// The reasons. Those after LoopEntry are assumptions, which are given up at their first failure.
const (
	ColdPath  Reason = iota // a path that had never run was cut off
	LoopExit                // the region is a loop, and it has ended; no assumption failed
	LoopEntry               // it never leaves: the snapshot is a checkpoint's

	SameValue      // a value that had never changed was taken for a constant
	NoAlias        // accesses were taken not to overlap
	InBounds       // an access was moved to where it must not trap
	Invariant      // a guard was moved out of a loop
	ArraysApart    // arrays were taken not to overlap in a whole loop
	ArraysInBounds // arrays were taken to lie in memory for a whole loop
	Faster         // a plan was estimated to beat staying on one tile
	InWindow       // a frame or a table was taken to lie where it was pinned
	StagesFit      // the arrays of a pipeline's last stage were taken to fit in its tile
	StagesPay      // a pipeline was taken to run most of the trips of its loop
	InRange        // a check on an induction variable was taken to pass on every trip

	TripsApart      // speculating on the trips of the loop was taken to pay
	OuterTripsApart // likewise for the loop around this one
)

var reasonNames = [...]string{
	ColdPath:       "cold-path",
	LoopExit:       "loop-exit",
	LoopEntry:      "loop-entry",
	SameValue:      "same-value",
	NoAlias:        "no-alias",
	InBounds:       "in-bounds",
	Invariant:      "invariant",
	ArraysApart:    "arrays-apart",
	ArraysInBounds: "arrays-in-bounds",
	Faster:         "faster",
	InWindow:       "in-window",
	StagesFit:      "stages-fit",
	StagesPay:      "stages-pay",
	InRange:        "in-range",

	TripsApart:      "trips-apart",
	OuterTripsApart: "outer-trips-apart",
}

// IsAssumption reports whether the first failure refutes a guard.
func (r Reason) IsAssumption() bool { return r > LoopEntry }

func (r Reason) String() string { return reasonNames[r] }

// Innermost is the frame in which the interpreter goes on.
func (s *Snapshot) Innermost() *Frame { return &s.Frames[len(s.Frames)-1] }
