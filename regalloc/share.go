package regalloc

import "slices"

// Two values on opposite sides of a predicate never both mean something, so one register can hold them both. The
// scan knows one value to a register, and needs to know no more: the second is given the first as an operand that
// it reuses, and stands for both from then on.
//
//	(p) x = load a            (p) x = load a
//	(q) y = load b     =>     (q) y = load b, in the register of x
//	(p) store x               (p) store y
//
// If the pair is moved or spilled, both go together.

// A cell is a register that values of both sides of one predicate take turns to use.
type cell struct {
	name  VReg
	class Class
	pair  Side
	// busy is the last instruction that reads its value of each side.
	busy [2]int32
}

// withSharing gives f with its values paired up, or f itself if none has a side. Each instruction keeps its
// operands, and may have one more after them.
func withSharing(f *Func) *Func {
	if !slices.ContainsFunc(f.VRegs, func(v VRegInfo) bool { return v.Side != Always }) {
		return f
	}
	s := sharer{Func: &Func{VRegs: f.VRegs}, lastUse: make([]int32, len(f.VRegs)), cells: make([]*cell, len(f.VRegs))}
	for i := range int32(len(f.Instrs)) {
		for _, o := range f.OperandsOf(i) {
			s.lastUse[o.VReg] = i
		}
	}
	for _, b := range f.Blocks {
		s.open = s.open[:0]
		for i := b.First; i < b.End; i++ {
			s.Append(f.OperandsOf(i)...)
			s.Instrs[i].Call, s.Instrs[i].Copy = f.Instrs[i].Call, f.Instrs[i].Copy
			s.share(i)
		}
		s.EndBlock(b)
	}
	return s.Func
}

type sharer struct {
	*Func
	lastUse []int32
	cells   []*cell
	// open is the cells of the block that are still in use.
	open []*cell
}

// share renames what the latest instruction reads, and finds its result a cell.
func (s *sharer) share(i int32) {
	ops := s.OperandsOf(i)
	for k, o := range ops {
		if c := s.cells[o.VReg]; c != nil {
			ops[k].VReg = c.name
		}
	}
	k := slices.IndexFunc(ops, func(o Operand) bool { return o.Role == Def && o.Where == InReg && s.VRegs[o.VReg].Side != Always })
	if k < 0 {
		return
	}
	v := ops[k].VReg
	info := s.VRegs[v]
	pair, side := info.Side&^1, info.Side&1
	s.open = slices.DeleteFunc(s.open, func(c *cell) bool { return max(c.busy[0], c.busy[1]) <= i })
	at := slices.IndexFunc(s.open, func(c *cell) bool { return c.pair == pair && c.class == info.Class && c.busy[side] <= i })
	if at < 0 {
		at, s.open = len(s.open), append(s.open, &cell{class: info.Class, pair: pair})
	} else {
		ops[k] = ops[k].Reusing(len(ops))
		s.Extend(s.open[at].name.Use())
	}
	c := s.open[at]
	c.name, c.busy[side], s.cells[v] = v, s.lastUse[v], c
}

// unshare gives the locations of f's operands from those of withSharing's.
func unshare(f, shared *Func, locs []Loc) []Loc {
	if shared == f {
		return locs
	}
	own := make([]Loc, len(f.Operands))
	for i, in := range f.Instrs {
		copy(own[in.First:in.End], locs[shared.Instrs[i].First:])
	}
	return own
}
