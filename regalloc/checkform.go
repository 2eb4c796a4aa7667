package regalloc

import (
	"errors"
	"fmt"
	"slices"
)

// checkForm verifies all that does not depend on what the locations hold.
func (c *checker) checkForm() error {
	if len(c.r.Locs) != len(c.f.Operands) || c.r.SpillWords < 0 {
		return errors.New("it does not have one location for each operand, and a spill area")
	}
	for i := range int32(len(c.f.Instrs)) {
		for k, o := range c.f.OperandsOf(i) {
			if err := c.checkOperand(o, c.r.LocsOf(c.f, i), k); err != nil {
				return fmt.Errorf("instruction %d: %w", i, err)
			}
		}
	}
	before := int32(0)
	for _, m := range c.r.Moves {
		if m.Before < before || int(m.Before) >= len(c.f.Instrs) {
			return fmt.Errorf("the move before instruction %d is out of order", m.Before)
		}
		before = m.Before
		if err := c.checkMove(m); err != nil {
			return fmt.Errorf("move before instruction %d: %w", before, err)
		}
	}
	return c.checkStackMaps()
}

// checkLoc verifies that v could be in loc.
func (c *checker) checkLoc(loc Loc, v VReg, scratch bool) error {
	info, ok := c.f.VRegs[v], false
	switch file := c.m.Classes[info.Class]; loc.Kind {
	case InRegister:
		ok = loc.Index == int32(loc.Reg()) && (slices.Contains(file.Regs, loc.Reg()) || scratch && loc.Reg() == file.Scratch)
	case InSlot:
		ok = loc.Index >= 0 && loc.Index <= c.r.SpillWords-c.words(v)
	case IsConstant:
		ok = info.Constant && loc.Index == int32(v)
	}
	if !ok {
		return fmt.Errorf("v%d cannot be in %v", v, loc)
	}
	return nil
}

func (c *checker) checkOperand(o Operand, locs []Loc, k int) error {
	loc := locs[k]
	if o.Where != Anywhere && o.Where != RegOrSlot && loc.Kind != InRegister ||
		o.Where == Fixed && loc.Reg() != o.Reg ||
		o.Where == Reuse && loc != locs[o.Reg] {
		return fmt.Errorf("%v breaks the constraint on v%d", loc, o.VReg)
	}
	return c.checkLoc(loc, o.VReg, false)
}

func (c *checker) checkMove(m Move) error {
	if m.VReg < 0 || int(m.VReg) >= len(c.f.VRegs) {
		return fmt.Errorf("v%d does not exist", m.VReg)
	}
	if m.From == m.To || m.To.Kind == IsConstant || m.From.Kind != InRegister && m.To.Kind != InRegister {
		return fmt.Errorf("v%d cannot move from %v to %v", m.VReg, m.From, m.To)
	}
	return errors.Join(c.checkLoc(m.From, m.VReg, true), c.checkLoc(m.To, m.VReg, true))
}

func (c *checker) checkStackMaps() error {
	c.stackMaps = map[int32][]int32{}
	maps := c.r.StackMaps
	for i, in := range c.f.Instrs {
		if !in.Call {
			continue
		}
		if len(maps) == 0 || int(maps[0].Instr) != i {
			return fmt.Errorf("the call at instruction %d has no stack map", i)
		}
		previous := int32(-1)
		for _, slot := range maps[0].Slots {
			if slot <= previous || slot >= c.r.SpillWords {
				return fmt.Errorf("the stack map of instruction %d lists slot %d out of order or range", i, slot)
			}
			previous = slot
		}
		c.stackMaps[int32(i)], maps = maps[0].Slots, maps[1:]
	}
	if len(maps) > 0 {
		return fmt.Errorf("instruction %d has a stack map too many", maps[0].Instr)
	}
	return nil
}
