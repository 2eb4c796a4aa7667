package regalloc

// validateBlocks checks the shape of the graph and finds predecessors.
func (a *allocator) validateBlocks() {
	f := a.f
	if len(f.Blocks) == 0 || len(f.Blocks[0].Params) > 0 {
		a.failf("the function needs an entry block without parameters")
		return
	}
	a.preds.reset()
	end := int32(0)
	for b := range f.Blocks {
		block := &f.Blocks[b]
		if block.First != end || block.End <= block.First || int(block.End) > len(f.Instrs) {
			a.failf("block %d is empty, or its instructions do not follow those of the block before", b)
			return
		}
		end = block.End
		for _, s := range block.Succs {
			if s <= 0 || int(s) >= len(f.Blocks) {
				a.failf("block %d cannot have block %d as a successor", b, s)
				return
			}
			a.preds.add(s, int32(b))
		}
	}
	a.preds.seal(len(f.Blocks))
	a.validateInstrs(end)
	if a.err != nil {
		return
	}
	for b := range f.Blocks {
		a.validateEdges(int32(b))
	}
}

// validateInstrs checks that the blocks, which hold n instructions, account for them and for their operands.
func (a *allocator) validateInstrs(n int32) {
	if int(n) != len(a.f.Instrs) {
		a.failf("instruction %d is in no block", n)
	}
	unclaimed := len(a.f.Operands)
	for i, in := range a.f.Instrs {
		if unclaimed -= int(in.End - in.First); in.First < 0 || in.First > in.End || int(in.End) > len(a.f.Operands) || unclaimed < 0 {
			a.failf("instruction %d has no operands of its own at [%d:%d]", i, in.First, in.End)
			return
		}
	}
}

func (a *allocator) validateEdges(b int32) {
	block := &a.f.Blocks[b]
	if preds := a.preds.of(b); b > 0 && (len(preds) == 0 || preds[0] >= b) {
		a.failf("block %d comes after none of its predecessors", b)
	}
	if len(block.Args) > 0 && len(block.Succs) != 1 {
		a.failf("block %d has arguments but not exactly one successor", b)
	}
	last := a.f.Instrs[block.End-1]
	for _, s := range block.Succs {
		switch params := a.f.Blocks[s].Params; {
		case len(params) != len(block.Args):
			a.failf("block %d passes %d arguments to the %d parameters of block %d", b, len(block.Args), len(params), s)
		case !a.isMerge(s):
		case len(block.Succs) > 1:
			a.failf("the edge from block %d to block %d is critical", b, s)
		case last.First != last.End || last.Call:
			a.failf("the jump from block %d to block %d has operands or is a call", b, s)
		}
	}
}

// validateConstraint checks an operand of instruction i that is neither InReg nor Anywhere.
func (a *allocator) validateConstraint(i int32, o Operand) {
	c := a.values[o.VReg].class
	switch ops := a.f.OperandsOf(i); {
	case o.Where == Fixed:
		if !a.classes[c].regs.has(a.numbers[o.Reg]) {
			a.failf("instruction %d fixes v%d to register %d, which its class cannot allocate", i, o.VReg, o.Reg)
		}
	case o.Where == RegOrSlot && o.Role == Use:
	case o.Where != Reuse:
		a.failf("instruction %d has a constraint on v%d that is unknown or does not suit its role", i, o.VReg)
	case o.Role != Def || int(o.Reg) >= len(ops):
		a.failf("instruction %d: v%d must be a Def to reuse an operand, and that must exist", i, o.VReg)
	default:
		if u := ops[o.Reg]; u.Role != Use || u.Where > Fixed || !a.known(u.VReg) || a.values[u.VReg].class != c {
			a.failf("instruction %d: v%d can only reuse a Use in a register of its class", i, o.VReg)
		}
	}
}

// known checks that v exists.
func (a *allocator) known(v VReg) bool {
	if uint(v) < uint(len(a.values)) {
		return true
	}
	a.unknown(v)
	return false
}

func (a *allocator) unknown(v VReg) { a.failf("v%d does not exist", v) }
