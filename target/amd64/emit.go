package amd64

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/regalloc"
	"github.com/rawvm/rawvm/target/amd64/asm"
)

const (
	// smallFrameWords is a frame that fits in the slack below the stack's limit.
	smallFrameWords = 256

	loopAlignment = 32
	// alignedFreq is how often a loop must go round, for each entry to the region, to be worth its padding.
	alignedFreq = 4
	// A block of few groups is repeated in place of a jump to it that runs so often.
	maxRepeatedGroups, repeatedFreq = 8, 1
)

// emitter is the state of encoding.
type emitter struct {
	// outOfLine waits to go after the last block.
	outOfLine []instr
	// placed has the sites that have been encoded, in order.
	placed []placedSite
	// targets has, by position, the block to which a jump should go: that past any which only jump.
	targets []asm.Label
	// repeating says that the block being encoded is a copy, whose labels and stubs are those of the original.
	repeating bool
	textEnd   asm.Label
}

type placedSite struct {
	site int32
	end  asm.Label
}

func (e *emitter) reset() {
	*e = emitter{outOfLine: e.outOfLine[:0], placed: e.placed[:0], targets: e.targets[:0]}
}

func (c *compiler) emitCode() {
	c.code.frameWords = c.outgoingWords + c.allocation.SpillWords
	c.skipEmptyBlocks()
	c.emitPrologue()
	for i, b := range c.f.Blocks {
		if c.targets[i] == asm.Label(i) {
			c.emitBlock(b)
		}
	}
	for i := range c.outOfLine {
		c.encode(&c.outOfLine[i])
	}
	c.textEnd = c.asm.Here()
	c.emitData()
}

func (c *compiler) skipEmptyBlocks() {
	moves := c.allocation.CursorAt(0)
	for i, b := range c.f.Blocks {
		block, target := &c.input.Blocks[i], asm.Label(i)
		empty := block.End-block.First == 1 && len(b.Succs) == 1 && !c.blocks[b.ID].headsCycle
		for g := block.First; g < block.End; g++ {
			empty = len(moves.MovesBefore(g)) == 0 && empty
		}
		if empty {
			target = c.label(b.Succs[0])
		}
		c.targets = append(c.targets, target)
	}
	for i := range c.targets {
		end := c.targets[i]
		for c.targets[end] != end {
			end = c.targets[end]
		}
		for at := asm.Label(i); at != end; {
			at, c.targets[at] = c.targets[at], end
		}
	}
}

func (c *compiler) target(b *ir.Block) asm.Label { return c.targets[c.label(b)] }

// emitPrologue makes the frame. A function that calls nothing and has a small frame needs no poll.
func (c *compiler) emitPrologue() {
	first, bottom := len(c.instrs), asm.RSP.At(-8*c.code.frameWords)
	entry := site{kind: entrySite, pos: ir.Pos{Func: c.f.Index}}
	if c.code.frameWords > smallFrameWords {
		c.emit(asm.LEA, asm.Quad, scratch, bottom)
		c.poll(scratch, entry)
	} else if c.calls {
		c.poll(rsp, entry)
	}
	c.emit(asm.LEA, asm.Quad, rsp, bottom)
	c.emitInstrs(c.instrs[first:], nil)
}

func (c *compiler) emitBlock(b *ir.Block) {
	if c.isHotLoopTop(b) {
		c.asm.Align(loopAlignment)
	}
	c.asm.Bind(c.label(b))
	next := c.label(b) + 1
	for int(next) < len(c.targets) && c.targets[next] != next {
		next++
	}
	c.emitGroups(b)
	to, goesOn := c.emitBranch(b, next)
	if goesOn && to != next && b.Terminator().Kind == ir.Jump && c.isWorthRepeating(c.f.Blocks[to], b.Freq) {
		c.repeating = true
		c.emitGroups(c.f.Blocks[to])
		c.repeating = false
		to, goesOn = c.emitBranch(c.f.Blocks[to], next)
	}
	if goesOn && to != next {
		c.asm.Emit(asm.JMP, asm.Long, to.Target())
	}
}

func (c *compiler) emitGroups(b *ir.Block) {
	block := &c.input.Blocks[c.label(b)]
	moves := c.allocation.CursorAt(block.First)
	for i := block.First; i < block.End; i++ {
		for _, m := range moves.MovesBefore(i) {
			c.emitMove(m)
		}
		c.emitInstrs(c.instrs[c.groups[i].firstInstr:c.groups[i].endInstr], c.allocation.LocsOf(&c.input, i))
	}
}

// emitBranch writes the conditional jump that ends a block, if it has one, and says where to go on from there.
func (c *compiler) emitBranch(b *ir.Block, next asm.Label) (otherwise asm.Label, goesOn bool) {
	facts := &c.blocks[b.ID]
	if facts.otherwise == nil {
		return 0, false
	}
	otherwise = c.target(facts.otherwise)
	if b.Terminator().Kind == ir.Branch {
		cond, taken := facts.cond, c.target(b.Succs[0])
		if taken == next || otherwise != next && b.Odds[1] > b.Odds[0] {
			cond, taken, otherwise = cond.Not(), otherwise, taken
		}
		branch := asm.Make(asm.J, asm.Long, taken.Target()).If(cond)
		c.asm.Add(&branch)
	}
	return otherwise, true
}

// isWorthRepeating reports whether a jump to a block had better be a copy of it. That saves a taken jump, and gives
// the block's own branch, such as an interpreter's dispatch, a history for each way in.
func (c *compiler) isWorthRepeating(b *ir.Block, freq float32) bool {
	block := &c.input.Blocks[c.label(b)]
	if freq < repeatedFreq || len(b.Succs) < 2 || block.End-block.First > maxRepeatedGroups {
		return false
	}
	return !slices.ContainsFunc(c.groups[block.First:block.End], func(g group) bool {
		return g.call || g.endOperand-g.firstOperand > maxRepeatedGroups
	})
}

// isHotLoopTop reports whether a block is mostly reached by jumping back to it, and often.
func (c *compiler) isHotLoopTop(b *ir.Block) bool {
	var back float32
	for _, p := range b.Preds {
		if c.label(p) >= c.label(b) {
			back += p.Freq
		}
	}
	return c.blocks[b.ID].headsCycle && b.Freq >= alignedFreq && 2*back > b.Freq
}

func (c *compiler) locate(loc regalloc.Loc) asm.Operand {
	if loc.Kind == regalloc.InSlot {
		return wordOf(outgoing, c.outgoingWords+loc.Index)
	}
	if loc.Kind == regalloc.IsConstant {
		return c.pooledConstant(bitsOf(c.origins[loc.Index]))
	}
	return asm.Reg(loc.Index).Operand()
}

func (c *compiler) emitMove(m regalloc.Move) {
	info, to := c.input.VRegs[m.VReg], c.locate(m.To)
	var in asm.Inst
	switch constant := m.From.Kind == regalloc.IsConstant; {
	case constant && info.Class == general:
		c.asm.Load(to.Reg, c.origins[m.From.Index].Imm)
		return
	case constant:
		in = c.vectorConstant(to, bitsOf(c.origins[m.From.Index]))
	case info.Class == general:
		in = transfer(op.I64, to, c.locate(m.From))
	case info.Words == 2 || m.From.Kind == m.To.Kind:
		in = transfer(op.V128, to, c.locate(m.From))
	default:
		in = transfer(op.F64, to, c.locate(m.From))
	}
	c.asm.Add(&in)
}

// vectorConstant is the instruction that puts a constant in a vector register.
func (c *compiler) vectorConstant(to asm.Operand, k op.Vector) asm.Inst {
	if k == (op.Vector{}) {
		return asm.Make(asm.VXORPS, asm.Long, to, to, to)
	}
	return transfer(op.V128, to, c.pooledConstant(k))
}

// emitInstrs encodes a group whose operands are in locs.
func (c *compiler) emitInstrs(instrs []instr, locs []regalloc.Loc) {
	for i := range instrs {
		in := instrs[i]
		if c.repeating && (in.cold || in.Op == asm.LABEL) {
			continue
		}
		for k := 0; k < len(in.Args) && in.Args[k].Kind != asm.Absent; k++ {
			c.resolve(&in.Args[k], locs)
		}
		if in.site != 0 && c.sites[in.site-1].kind == leaveSite {
			c.locateSnapshot(c.sites[in.site-1].leave.values, locs)
		}
		switch {
		case in.Op == asm.LEA && !simplifyLEA(&in.Inst):
		case in.cold:
			c.outOfLine = append(c.outOfLine, in)
		default:
			c.encode(&in)
		}
	}
}

func (c *compiler) resolve(o *asm.Operand, locs []regalloc.Loc) {
	switch {
	case o.Kind == asm.Target && int(o.Value) < len(c.targets):
		o.Value = int32(c.targets[o.Value])
	case o.Reg == frameTop:
		o.Reg, o.Value = asm.RSP, o.Value+8*c.code.frameWords
	case o.Reg >= asm.FirstVirtual && o.Kind == asm.Register:
		*o = c.locate(locs[o.Reg-asm.FirstVirtual])
	case o.Reg >= asm.FirstVirtual:
		o.Reg = asm.Reg(locs[o.Reg-asm.FirstVirtual].Index)
	}
	if o.Index >= asm.FirstVirtual {
		o.Index = asm.Reg(locs[o.Index-asm.FirstVirtual].Index)
	}
}

// simplifyLEA turns an LEA into an ADD if its registers allow, and reports whether it does anything.
func simplifyLEA(in *asm.Inst) bool {
	to, sum := in.Args[0], in.Args[1]
	switch {
	case sum.Kind != asm.Memory || sum.Scale != 0:
	case sum.Index == asm.NoReg && sum.Reg == to.Reg:
		in.Op, in.Args[1] = asm.ADD, asm.Imm(sum.Value)
		return sum.Value != 0 || in.Size != asm.Quad
	case sum.Value != 0 || sum.Reg == asm.NoReg:
	case sum.Reg == to.Reg:
		in.Op, in.Args[1] = asm.ADD, sum.Index.Operand()
	case sum.Index == to.Reg:
		in.Op, in.Args[1] = asm.ADD, sum.Reg.Operand()
	}
	return true
}

// locateSnapshot says where the values are, which are the last operands of their group.
func (c *compiler) locateSnapshot(values []location, locs []regalloc.Loc) {
	for i, loc := range locs[len(locs)-len(values):] {
		value := &values[i]
		switch loc.Kind {
		case regalloc.InRegister:
			value.word = savedWord(asm.Reg(loc.Index))
		case regalloc.InSlot:
			value.word = aboveWord + c.outgoingWords + loc.Index
		case regalloc.IsConstant:
			value.word, value.constant = int32(len(c.code.constants)), true
			c.code.constants = append(c.code.constants, c.origins[loc.Index].Imm, c.origins[loc.Index].ImmHigh)
		}
	}
}

func (c *compiler) encode(in *instr) {
	c.asm.Add(&in.Inst)
	if in.site != 0 {
		c.placed = append(c.placed, placedSite{in.site - 1, c.asm.Here()})
	}
}

func (c *compiler) emitData() {
	if len(c.pool)+len(c.switches) > 0 {
		c.asm.Align(16)
	}
	for _, k := range c.pool {
		c.asm.Bind(c.pooled[k])
		c.asm.Uint64(k.Lo)
		c.asm.Uint64(k.Hi)
	}
	for _, table := range c.switches {
		c.asm.Bind(table.label)
		for _, succ := range table.block.Cases {
			c.asm.Address(c.target(table.block.Succs[succ]))
		}
	}
}

// install makes the code executable.
func (c *compiler) install() {
	code := c.code
	code.size = int32(c.asm.Layout())
	code.textSize = c.asm.Offset(c.textEnd)
	code.sites = make([]site, len(c.placed))
	for i, p := range c.placed {
		code.sites[i] = c.sites[p.site]
		code.sites[i].end = c.asm.Offset(p.end)
	}
	code.address, c.err = code.pool.Add(int(code.size), c.asm.Write)
}
