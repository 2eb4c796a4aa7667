package regalloc

// simpleSteps are those of most instructions.
const simpleSteps = plainUse | optionalLoad | anywhereUse | plainDef | reusingDef

// scanSimple is a short cut for an instruction with simple steps and at most one Def. It declines, having changed
// nothing, unless the instruction needs no moves.
func (a *allocator) scanSimple(i int32) bool {
	in := a.f.Instrs[i]
	ops, values := a.f.Operands[in.First:in.End], a.values
	locs, after := a.result.Locs[in.First:in.End][:len(ops)], a.nextUses[in.First:in.End][:len(ops)]
	def := -1
	for k, o := range ops {
		switch val := &values[o.VReg]; {
		case o.Role == Def:
			def = k
		case val.constant && o.Where != InReg:
			locs[k] = Loc{IsConstant, int32(o.VReg)}
		case val.reg != noReg:
			locs[k] = a.inRegister(val.reg)
		case o.Where == Anywhere:
			locs[k] = slotOf(o.VReg)
		default:
			return false
		}
	}
	r := noReg
	if def >= 0 {
		if o := ops[def]; o.Where == Reuse && after[o.Reg] == dead {
			r = values[ops[o.Reg].VReg].reg
		} else if o.Where == InReg && after[def] != dead {
			r = a.simpleRegister(o.VReg, ops, after)
		}
		if r == noReg {
			return false
		}
	}
	for k, o := range ops {
		val := &values[o.VReg]
		val.next = after[k]
		if o.Where != Anywhere && k != def {
			val.lastRead = a.stamp
		}
		if after[k] == dead && val.reg != noReg {
			a.release(val.reg)
			val.reg = noReg
		}
	}
	if def >= 0 {
		if locs[def] = a.inRegister(r); after[def] != dead {
			a.settle(ops[def].VReg, r)
			values[ops[def].VReg].saved = false
		}
	}
	return true
}

// simpleRegister is an idle register for the Def of v, or noReg if there is none or its hint is occupied.
func (a *allocator) simpleRegister(v VReg, ops []Operand, after []int32) reg {
	a.claims = claims{}
	for k, o := range ops {
		if r := a.values[o.VReg].reg; after[k] == dead && r != noReg {
			a.leaving.add(r)
		}
	}
	c := &a.classes[a.values[v].class]
	switch r := a.preferred(v); {
	case r == noReg:
		return a.unhinted(c, writing)
	case a.isAvailable(c, r, writing):
		return r
	}
	return noReg
}
