package regalloc

import "sort"

// Use is an operand that reads v from a register.
func (v VReg) Use() Operand { return Operand{VReg: v, Role: Use} }

// LateUse is an operand that reads v from a register which the instruction does not write.
func (v VReg) LateUse() Operand { return Operand{VReg: v, Role: LateUse} }

// Def is an operand that writes v to a register.
func (v VReg) Def() Operand { return Operand{VReg: v, Role: Def} }

// EarlyDef is an operand that writes v to a register which no other operand has.
func (v VReg) EarlyDef() Operand { return Operand{VReg: v, Role: EarlyDef} }

// In is o, fixed to r.
func (o Operand) In(r Reg) Operand {
	o.Where, o.Reg = Fixed, r
	return o
}

// Anywhere is o, wherever its value happens to be.
func (o Operand) Anywhere() Operand {
	o.Where = Anywhere
	return o
}

// RegOrSlot is the Use o, which can be read from its slot if registers are short.
func (o Operand) RegOrSlot() Operand {
	o.Where = RegOrSlot
	return o
}

// Reusing is the Def o, in the register of its instruction's operand number n.
func (o Operand) Reusing(n int) Operand {
	o.Where, o.Reg = Reuse, Reg(n)
	return o
}

// Reset empties f and keeps its memory.
func (f *Func) Reset() {
	*f = Func{f.VRegs[:0], f.Blocks[:0], f.Instrs[:0], f.Operands[:0]}
}

// NewVReg adds a virtual register.
func (f *Func) NewVReg(info VRegInfo) VReg {
	f.VRegs = append(f.VRegs, info)
	return VReg(len(f.VRegs) - 1)
}

// Append adds an instruction to the block that EndBlock will close, and returns its number.
func (f *Func) Append(operands ...Operand) int32 {
	first := int32(len(f.Operands))
	f.Operands = append(f.Operands, operands...)
	f.Instrs = append(f.Instrs, Instr{First: first, End: int32(len(f.Operands))})
	return int32(len(f.Instrs) - 1)
}

// AppendCall is Append for a call.
func (f *Func) AppendCall(operands ...Operand) int32 {
	i := f.Append(operands...)
	f.Instrs[i].Call = true
	return i
}

// AppendCopy is Append for a copy. The back end emits it, unless both operands get one register.
func (f *Func) AppendCopy(to, from VReg) int32 {
	i := f.Append(to.Def(), from.Use())
	f.Instrs[i].Copy = true
	return i
}

// Extend gives the last instruction more operands.
func (f *Func) Extend(operands ...Operand) {
	f.Operands = append(f.Operands, operands...)
	f.Instrs[len(f.Instrs)-1].End = int32(len(f.Operands))
}

// EndBlock adds b, made of the instructions appended since the block before it, and returns its number.
// It sets b's First and End.
func (f *Func) EndBlock(b Block) int32 {
	b.First, b.End = 0, int32(len(f.Instrs))
	if n := len(f.Blocks); n > 0 {
		b.First = f.Blocks[n-1].End
	}
	f.Blocks = append(f.Blocks, b)
	return int32(len(f.Blocks) - 1)
}

// OperandsOf is the operands of instruction i.
func (f *Func) OperandsOf(i int32) []Operand { return f.Operands[f.Instrs[i].First:f.Instrs[i].End] }

// LocsOf is the locations of the operands of f's instruction i.
func (r *Result) LocsOf(f *Func, i int32) []Loc { return r.Locs[f.Instrs[i].First:f.Instrs[i].End] }

// Cursor hands out a Result's moves to a back end that emits instructions in order.
type Cursor struct{ rest []Move }

// CursorAt is a Cursor for the instructions from i on.
func (r *Result) CursorAt(i int32) Cursor {
	return Cursor{r.Moves[sort.Search(len(r.Moves), func(k int) bool { return r.Moves[k].Before >= i }):]}
}

// MovesBefore is the moves to emit just before instruction i. Call it for each instruction in turn.
func (c *Cursor) MovesBefore(i int32) []Move {
	n := 0
	for n < len(c.rest) && c.rest[n].Before == i {
		n++
	}
	moves := c.rest[:n]
	c.rest = c.rest[n:]
	return moves
}
