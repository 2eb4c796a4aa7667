package mesh

import "github.com/rawvm/rawvm/internal/op"

// Reg names a register of any file, or the static network's port. The zero Reg is NoReg.
type Reg uint8

// The largest register files that a machine may have.
const (
	MaxIntRegs    = 128
	MaxVectorRegs = 32
	MaxPredicates = 32
)

// The first register of each file, and the port.
const (
	NoReg Reg = 0
	R0    Reg = 1
	V0        = R0 + MaxIntRegs
	P0        = V0 + MaxVectorRegs
	// Net is the port to the tile's switch. Writing it sends a word. An instruction that names it as a
	// source takes one word, however often it names it.
	Net = P0 + MaxPredicates
)

// Kind is what a tile instruction does.
type Kind uint8

// The tile instructions, with their assembly syntax. Any may follow a guard, as in "(p1) move r1, r2".
const (
	Nop Kind = iota
	// Compute is any operation of package op but a load or store: "i32.add r1, r2, r3". With UseImm the
	// second operand of a scalar operation is Imm, sign-extended for an i64; an f64 has no such form. Imm is
	// also the lane. A comparison writes 0 or 1 to a register, or a predicate and, in Dst2, optionally its
	// complement: "i64.lt_u p1:p2, r1, 64".
	Compute
	Move      // "move r1, r2", within one file or to or from the port
	Const     // "const r1, -5": Imm sign-extended
	Const32   // "const32 r1, 0xffffffff": Imm zero-extended
	ConstHigh // "consthi r1, r2, 7": Imm above the low half of A
	Field     // "field r1, r2, POS, LEN, SHIFT": LEN bits of A from POS, shifted left; see FieldImm
	Test      // "test p1:p2, r1, 7": whether A and B or Imm, sign-extended, share a set bit
	Select    // "select r1, r2, r3, r4": A if the integer register C is not zero, else B; also for vectors
	Load      // "i32.load8_u r1, [r2+8]": Op at A + Imm in tile memory; without A, at Imm
	Store     // "i32.store [r2+8], r1": Op of B at A + Imm
	Jump      // "jump label": to Imm; "jump.likely" is predicted taken, as an unguarded jump always is
	Call      // "call r1, label": a Jump that leaves the next address in Dst
	JumpReg   // "jumpr r1, 4": to A + Imm
	CallReg   // "callr r2, r1, 4": a JumpReg that leaves the next address in Dst
	Check     // "check r1, label": to Imm, predicted not taken, if A's last speculative write deferred a trap
	Get       // "get r1, r2, r3, TAG": starts to read C bytes from DRAM address B to tile address A
	Put       // "put r1, r2, r3, TAG": starts to write C bytes from tile address A to DRAM address B
	PutMasked // "putm r1, r2, r3, TAG, LENGTH": a Put of the bytes whose bits are set at tile address C
	Wait      // "wait TAG": stalls until every transfer with the tag has ended
	Send      // "send r1, r2, N": a message to tile A of the N registers from B on
	Receive   // "recv r2, r1, N": the next message from tile A, of N words, into the registers from Dst on
	Sleep     // "sleep r2, r1, N": a Receive whose waiting counts as idle
	Route     // "route label": once the tile's switch has halted, starts it at switch address Imm
	Halt      // "halt 3": stops the machine and hands Imm to the control processor
)

// Instr is one tile instruction.
type Instr struct {
	Kind Kind
	Op   op.Op
	// Guard is a predicate without which the instruction only takes its cycle, or NoReg.
	Guard     Reg
	Dst, Dst2 Reg
	A, B, C   Reg
	UseImm    bool
	// Likely predicts that a guarded Jump or Call is taken.
	Likely bool
	// Speculative, written as the suffix ".spec", makes a Load or Compute that would trap write zero and
	// leave the trap to a Check.
	Speculative bool
	Imm         int32
}

// FieldImm is the immediate of a Field instruction.
func FieldImm(pos, length, shift int) int32 { return int32(pos | length<<8 | shift<<16) }

// Link is one of a switch's five connections. The zero Link is NoLink.
type Link uint8

// The links. North is towards row 0 and West towards column 0.
const (
	NoLink Link = iota
	North
	East
	South
	West
	Tile
	NumLinks
)

// Control is what a switch does after its moves.
type Control uint8

// The ways to go on.
const (
	Next       Control = iota
	Goto               // to Target
	GotoIf             // to Target if the word taken from Cond is not zero
	GotoIfZero         // to Target if the word taken from Cond is zero
	Stop               // halts until the tile starts it again
)

// SwitchInstr is one switch instruction. It waits until all its moves can happen in one cycle, and takes one
// word from each link that it names as a source or as Cond.
type SwitchInstr struct {
	// From gives for each outgoing link the incoming link that feeds it, or NoLink.
	From    [NumLinks]Link
	Control Control
	Cond    Link
	// Likely predicts that a conditional branch is taken.
	Likely bool
	Target int32
}
