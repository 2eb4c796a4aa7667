package regalloc

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// The checker runs the allocated function on names instead of numbers. Each register and slot holds a set of
// VRegs that are known to equal its contents; there are several once an argument has become a parameter. Where
// paths meet, only what all of them agree on is kept. Those sets only shrink, so a value found missing on the way
// to the fixed point is missing at it too, and a value from an earlier trip round a loop never survives its header.
//
// It uses none of the allocator's analyses, not even liveness.

// Check verifies that r is a correct allocation of f, a function that Allocate accepts: every operand meets its
// constraint and finds its value on every path, and the stack maps list every reference that outlives a call.
func Check(m *Machine, f *Func, r *Result) error {
	c := checker{m: m, f: f, r: r}
	err := c.checkForm()
	if err == nil {
		err = c.run()
	}
	if err != nil {
		return fmt.Errorf("wrong register allocation: %w", err)
	}
	return nil
}

// fact says that a location holds a value.
type fact struct {
	loc   Loc
	value VReg
}

func compareFacts(x, y fact) int {
	return cmp.Or(cmp.Compare(x.loc.Kind, y.loc.Kind), cmp.Compare(x.loc.Index, y.loc.Index), cmp.Compare(x.value, y.value))
}

type checker struct {
	m         *Machine
	f         *Func
	r         *Result
	stackMaps map[int32][]int32

	registers [256][]VReg
	slots     [][]VReg // by first word
}

func (c *checker) contents(loc Loc) *[]VReg {
	if loc.Kind == InRegister {
		return &c.registers[loc.Index]
	}
	return &c.slots[loc.Index]
}

func (c *checker) words(v VReg) int32 { return max(1, int32(c.f.VRegs[v].Words)) }

func (c *checker) run() error {
	c.slots = make([][]VReg, c.r.SpillWords)
	entries := make([][]fact, len(c.f.Blocks))
	reached, stale := make([]bool, len(c.f.Blocks)), make([]bool, len(c.f.Blocks))
	reached[0], stale[0] = true, true
	for slices.Contains(stale, true) {
		for b, block := range c.f.Blocks {
			if !stale[b] {
				continue
			}
			stale[b] = false
			if err := c.runBlock(block, entries[b]); err != nil {
				return err
			}
			exit := c.takeFacts()
			for _, s := range block.Succs {
				facts := bind(exit, block.Args, c.f.Blocks[s].Params)
				if reached[s] {
					if facts = common(entries[s], facts); len(facts) == len(entries[s]) {
						continue
					}
				}
				entries[s], reached[s], stale[s] = facts, true, true
			}
		}
	}
	return nil
}

// takeFacts empties every location, and returns what they held in order.
func (c *checker) takeFacts() []fact {
	var facts []fact
	for kind, file := range [...][][]VReg{InRegister: c.registers[:], InSlot: c.slots} {
		for index, values := range file {
			for _, v := range values {
				facts = append(facts, fact{Loc{LocKind(kind), int32(index)}, v})
			}
			file[index] = values[:0]
		}
	}
	slices.SortFunc(facts, compareFacts)
	return facts
}

// bind is the facts after an edge that passes args to params.
func bind(facts []fact, args, params []VReg) []fact {
	if len(params) == 0 {
		return facts
	}
	becomes, rebound := map[VReg][]VReg{}, map[VReg]bool{}
	for k, p := range params {
		becomes[args[k]], rebound[p] = append(becomes[args[k]], p), true
	}
	var bound []fact
	for _, f := range facts {
		if !rebound[f.value] {
			bound = append(bound, f)
		}
		for _, p := range becomes[f.value] {
			bound = append(bound, fact{f.loc, p})
		}
	}
	slices.SortFunc(bound, compareFacts)
	return bound
}

func common(x, y []fact) []fact {
	return slices.DeleteFunc(slices.Clone(x), func(f fact) bool {
		_, found := slices.BinarySearchFunc(y, f, compareFacts)
		return !found
	})
}

func (c *checker) runBlock(block Block, entry []fact) error {
	for _, f := range entry {
		*c.contents(f.loc) = append(*c.contents(f.loc), f.value)
	}
	cursor := c.r.CursorAt(block.First)
	for i := block.First; i < block.End; i++ {
		for _, m := range cursor.MovesBefore(i) {
			if err := c.runMove(m); err != nil {
				return fmt.Errorf("move before instruction %d: %w", i, err)
			}
		}
		if err := c.runInstr(i); err != nil {
			return fmt.Errorf("instruction %d: %w", i, err)
		}
	}
	return nil
}

func (c *checker) expect(loc Loc, v VReg) error {
	if loc.Kind != IsConstant && !slices.Contains(*c.contents(loc), v) {
		return fmt.Errorf("v%d is not in %v, which holds %v", v, loc, *c.contents(loc))
	}
	return nil
}

// write makes loc hold only v.
func (c *checker) write(loc Loc, v VReg) {
	if loc.Kind == InSlot {
		if w := loc.Index - 1; w >= 0 {
			c.slots[w] = slices.DeleteFunc(c.slots[w], func(u VReg) bool { return c.words(u) == 2 })
		}
		if c.words(v) == 2 {
			c.slots[loc.Index+1] = nil
		}
	}
	*c.contents(loc) = append((*c.contents(loc))[:0], v)
}

// define writes an instruction's result. One with a side leaves a register's value of the opposite side intact.
func (c *checker) define(loc Loc, v VReg) {
	side := c.f.VRegs[v].Side
	if side == Always || loc.Kind != InRegister {
		c.write(loc, v)
		return
	}
	intact := slices.DeleteFunc(*c.contents(loc), func(u VReg) bool { return c.f.VRegs[u].Side != side.Opposite() })
	*c.contents(loc) = append(intact, v)
}

func (c *checker) runMove(m Move) error {
	if err := c.expect(m.From, m.VReg); err != nil {
		return err
	}
	c.write(m.To, m.VReg)
	if m.From.Kind != IsConstant {
		for _, v := range *c.contents(m.From) {
			if v != m.VReg && c.words(v) <= c.words(m.VReg) {
				*c.contents(m.To) = append(*c.contents(m.To), v)
			}
		}
	}
	return nil
}

func (c *checker) runInstr(i int32) error {
	ops, locs := c.f.OperandsOf(i), c.r.LocsOf(c.f, i)
	var errs []error
	play := func(role Role) {
		for k, o := range ops {
			if o.Role == role && role >= Def {
				c.define(locs[k], o.VReg)
			}
		}
	}
	verify := func(role Role) {
		for k, o := range ops {
			if o.Role == role {
				errs = append(errs, c.expect(locs[k], o.VReg))
			}
		}
	}
	verify(LateUse)
	play(EarlyDef)
	verify(Use)
	for _, file := range c.m.Classes {
		if len(file.Regs) > 0 {
			c.registers[file.Scratch] = c.registers[file.Scratch][:0]
		}
	}
	if c.f.Instrs[i].Call {
		errs = append(errs, c.runCall(c.stackMaps[i]))
		play(EarlyDef)
	}
	play(Def)
	verify(LateUse)
	verify(EarlyDef)
	verify(Def)
	return errors.Join(errs...)
}

// runCall destroys the registers, and the references that a collector would have moved without updating.
func (c *checker) runCall(listed []int32) error {
	for r := range c.registers {
		c.registers[r] = c.registers[r][:0]
	}
	isRef := func(v VReg) bool { return c.f.VRegs[v].Ref && !c.f.VRegs[v].Constant }
	for _, slot := range listed {
		if !slices.ContainsFunc(c.slots[slot], isRef) {
			return fmt.Errorf("the stack map lists slot %d, which holds no reference", slot)
		}
	}
	for slot := range c.slots {
		if _, found := slices.BinarySearch(listed, int32(slot)); !found {
			c.slots[slot] = slices.DeleteFunc(c.slots[slot], isRef)
		}
	}
	return nil
}
