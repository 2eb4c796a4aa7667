package ir

import "github.com/rawvm/rawvm/internal/op"

// State is a set of the parts of an instance that code can change.
type State uint8

// The parts.
const (
	Bytes   State = 1 << iota // the contents of memories
	Sizes                     // the sizes of memories
	Globals                   // the values of globals
	Tables                    // the contents and sizes of tables

	AllState = Bytes | Sizes | Globals | Tables
)

// Flags are the properties of a value.
type Flags uint8

// The properties.
const (
	Traps      Flags = 1 << iota // it may trap
	Leaves                       // it may leave for the interpreter
	Calls                        // it runs other code, and has a CallInfo
	Terminates                   // it ends a block
	Pinned                       // its place is part of its meaning
)

// Effects is what a value does besides computing its result. The zero Effects belong to a pure value.
type Effects struct {
	Reads, Writes State
	Flags         Flags
}

// variadic stands for a number of operands or successors that the kind does not fix.
const variadic = -1

// kindInfo is a row of the table. imm and index name the fields Imm and Index in the text form, for the kinds
// that use them.
type kindInfo struct {
	name        string
	args, succs int
	imm, index  string
	Effects
}

var callEffects = Effects{Reads: AllState, Writes: AllState, Flags: Calls | Traps}

var kinds = [numKinds]kindInfo{
	Param:   {name: "param", imm: "n", Effects: Effects{Flags: Pinned}},
	Phi:     {name: "phi", args: variadic, Effects: Effects{Flags: Pinned}},
	Const:   {name: "const"},
	Compute: {name: "compute", args: variadic, imm: "lane"},
	Select:  {name: "select", args: 3},

	Load:       {name: "load", args: 1, imm: "offset", index: "memory", Effects: Effects{Reads: Bytes | Sizes, Flags: Traps}},
	Store:      {name: "store", args: 2, imm: "offset", index: "memory", Effects: Effects{Reads: Sizes, Writes: Bytes, Flags: Traps}},
	MemorySize: {name: "memory.size", index: "memory", Effects: Effects{Reads: Sizes}},
	MemoryCopy: {name: "memory.copy", args: 3, index: "memory", Effects: Effects{Reads: Bytes | Sizes, Writes: Bytes, Flags: Traps}},
	MemoryFill: {name: "memory.fill", args: 3, index: "memory", Effects: Effects{Reads: Sizes, Writes: Bytes, Flags: Traps}},
	GlobalGet:  {name: "global.get", index: "slot", Effects: Effects{Reads: Globals}},
	GlobalSet:  {name: "global.set", args: 1, index: "slot", Effects: Effects{Writes: Globals}},
	TableEntry: {name: "table.entry", args: 1, index: "table", Effects: Effects{Reads: Tables}},
	RefBase:    {name: "ref.base"},

	RawLoad:   {name: "raw.load", args: 1, imm: "offset", Effects: Effects{Reads: Bytes, Flags: Pinned}},
	RawStore:  {name: "raw.store", args: 2, imm: "offset", Effects: Effects{Writes: Bytes}},
	Intrinsic: {name: "intrinsic", args: variadic, index: "op", Effects: Effects{Reads: Bytes, Writes: Bytes}},

	Call:        {name: "call", args: variadic, index: "func", Effects: callEffects},
	CallIndexed: {name: "call.indexed", args: variadic, Effects: callEffects},
	Request:     {name: "request", args: variadic, Effects: callEffects},
	Fork:        {name: "fork", args: variadic, imm: "most", Effects: Effects{Reads: Bytes, Writes: Bytes, Flags: Calls}},
	Result:      {name: "result", args: 1, imm: "n", Effects: Effects{Flags: Pinned}},

	Guard: {name: "guard", args: variadic, imm: "want", Effects: Effects{Reads: AllState, Flags: Leaves}},

	Checkpoint: {name: "checkpoint", args: variadic, Effects: Effects{Reads: AllState, Flags: Pinned}},

	When: {name: "when", args: 1, Effects: Effects{Flags: Pinned}},

	Jump:   {name: "jump", succs: 1, Effects: Effects{Flags: Terminates}},
	Branch: {name: "branch", args: 1, succs: 2, imm: "flips", Effects: Effects{Flags: Terminates}},
	Switch: {name: "switch", args: 1, succs: variadic, Effects: Effects{Flags: Terminates}},
	Catch:  {name: "catch", args: 1, succs: 2, Effects: Effects{Flags: Terminates}},
	Return: {name: "return", args: variadic, Effects: Effects{Reads: AllState, Flags: Terminates}},
	Trap:   {name: "trap", imm: "cause", Effects: Effects{Reads: AllState, Flags: Terminates | Traps}},
	Leave:  {name: "leave", args: variadic, Effects: Effects{Reads: AllState, Flags: Terminates | Leaves}},

	TailJump: {name: "jump.tail", args: variadic, Effects: Effects{Reads: AllState, Flags: Terminates}},
}

func (k Kind) String() string { return kinds[k].name }

// IsCall reports whether values of the kind run other code.
func (k Kind) IsCall() bool { return kinds[k].Flags&Calls != 0 }

// Terminates reports whether values of the kind end a block.
func (k Kind) Terminates() bool { return kinds[k].Flags&Terminates != 0 }

// hasOp reports whether values of the kind have an Op.
func (k Kind) hasOp() bool { return k == Compute || k == Load || k == Store || k.IsRaw() }

func (k Kind) hasSnapshot() bool { return kinds[k].Flags&Leaves != 0 || k == Checkpoint }

// IsRaw reports whether values of the kind reach the target's own memory.
func (k Kind) IsRaw() bool { return k == RawLoad || k == RawStore }

// rawPrefix comes before the operation of a raw load or store in the text form.
const rawPrefix = "raw."

// Effects is what the value may do.
func (v *Value) Effects() Effects {
	if v.Kind == Compute && v.Op.Has(op.Traps) && !v.dividesSafely() {
		return Effects{Flags: Traps}
	}
	e := kinds[v.Kind].Effects
	if v.Call != nil {
		e.Writes &^= v.Call.Spares
	}
	return e
}

// dividesSafely reports whether a trapping operation is a division by a constant with which no dividend traps.
func (v *Value) dividesSafely() bool {
	if len(v.Args) != 2 || v.Args[1].Kind != Const {
		return false
	}
	divisor := v.Args[1].Imm
	return divisor != 0 && divisor != AllOnes(v.Type)
}

// AllOnes is -1 as a constant of an integer type.
func AllOnes(t op.Type) uint64 { return 1<<Bits(t) - 1 }

// Bits is the width of a scalar type.
func Bits(t op.Type) uint64 {
	if t == op.I64 || t == op.F64 {
		return 64
	}
	return 32
}

// MayTrap reports whether the value can trap.
func (v *Value) MayTrap() bool { return v.Effects().Flags&Traps != 0 }

// IsPure reports whether the value depends on its operands alone, and may stand wherever they are defined.
func (v *Value) IsPure() bool { return v.Effects() == Effects{} }

// Removable reports whether the value may be deleted when nothing uses it.
func (v *Value) Removable() bool {
	e := v.Effects()
	return e.Writes == 0 && e.Flags&^Pinned == 0 && v.Kind != Param && v.Kind != Checkpoint
}

// Ordered reports whether two values of one block must keep their order even if neither uses the other. Both
// the state at a trap and its cause are part of a program's meaning, but two loads can only fail alike.
// Beyond this, results stay with their call, parameters first and the terminator last.
func Ordered(a, b *Value) bool {
	if a.Kind == Load && b.Kind == Load {
		return false
	}
	x, y := a.Effects(), b.Effects()
	return x.observes(y) || y.observes(x)
}

// observes reports whether it matters to e if other has happened.
func (e Effects) observes(other Effects) bool {
	const stops = Traps | Leaves
	if e.Flags&stops != 0 {
		return other.Writes != 0 || other.Flags&stops != 0
	}
	return (e.Reads|e.Writes)&other.Writes != 0
}
