package amd64

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/target/amd64/asm"
)

// lowering is how a kind of value is lowered. The function writes groups and leaves the last one open.
type lowering struct {
	lower         func(*compiler, *ir.Value)
	needsInstance bool
}

var lowerings = [...]lowering{
	ir.Compute: {lower: (*compiler).lowerCompute},
	ir.Select:  {lower: (*compiler).lowerSelect},

	ir.Load:       {(*compiler).lowerLoad, true},
	ir.Store:      {(*compiler).lowerStore, true},
	ir.MemorySize: {(*compiler).lowerMemorySize, true},
	ir.MemoryCopy: {(*compiler).lowerMemoryCopy, true},
	ir.MemoryFill: {(*compiler).lowerMemoryFill, true},
	ir.GlobalGet:  {(*compiler).lowerGlobalGet, true},
	ir.GlobalSet:  {(*compiler).lowerGlobalSet, true},
	ir.TableEntry: {(*compiler).lowerTableEntry, true},
	ir.RefBase:    {(*compiler).lowerRefBase, true},
	ir.RawLoad:    {lower: (*compiler).lowerLoad},
	ir.RawStore:   {lower: (*compiler).lowerStore},

	ir.Call:        {(*compiler).lowerCall, true},
	ir.CallIndexed: {(*compiler).lowerCall, true},
	ir.Request:     {(*compiler).lowerCall, true},
	ir.Guard:       {(*compiler).lowerGuard, true},

	ir.Jump:     {lower: (*compiler).lowerJump},
	ir.Branch:   {lower: (*compiler).lowerBranch},
	ir.Switch:   {lower: (*compiler).lowerSwitch},
	ir.Return:   {lower: (*compiler).lowerReturn},
	ir.Trap:     {lower: (*compiler).lowerTrap},
	ir.Leave:    {(*compiler).lowerLeave, true},
	ir.TailJump: {lower: (*compiler).lowerTailJump},
}

// lower writes the groups of the function, last first.
func (c *compiler) lower() {
	for _, b := range slices.Backward(c.f.Blocks) {
		first := len(c.groups)
		last := len(b.Values) - 1
		c.lowerAt(b, last)
		for _, steps := range [...]bool{true, false} {
			for i, v := range slices.Backward(b.Values[:last]) {
				if c.isLateStep(v) == steps && c.isWanted(v) {
					c.lowerAt(b, i)
				}
			}
		}
		if b == c.f.Entry() {
			c.inOrder((*compiler).lowerParams)
		} else if c.blocks[b.ID].headsCycle && c.module != nil {
			c.inOrder((*compiler).lowerLoopPoll)
		}
		c.blocks[b.ID].groups = int32(len(c.groups) - first)
	}
}

func (c *compiler) lowerAt(b *ir.Block, i int) {
	c.at, c.following = b.Values[i], b.Values[i+1:]
	c.inOrder((*compiler).lowerValue)
}

// isLateStep reports whether v steps a variable and can wait for the end of its block. There the old value is
// probably dead, so that the two can have one register.
func (c *compiler) isLateStep(v *ir.Value) bool {
	return isAdd(v) && v.Args[0].Kind == ir.Phi && v.Args[1].Kind == ir.Const && !c.facts[v.ID].usedEarly
}

// inOrder lets a function write its groups first to last.
func (c *compiler) inOrder(write func(*compiler)) {
	first := len(c.groups)
	write(c)
	c.endGroup()
	slices.Reverse(c.groups[first:])
}

// isWanted reports whether a value needs instructions of its own.
func (c *compiler) isWanted(v *ir.Value) bool {
	if v.Kind == ir.Const || v.Kind == ir.Param || v.Kind == ir.Result {
		return false
	}
	facts := &c.facts[v.ID]
	return facts.needed || !facts.folded && !v.Removable()
}

func (c *compiler) lowerValue() {
	v := c.at
	switch {
	case int(v.Kind) >= len(lowerings) || lowerings[v.Kind].lower == nil:
		c.unsupported(v.Kind.String())
	case lowerings[v.Kind].needsInstance && c.module == nil:
		c.unsupported(v.Kind.String() + " without an instance")
	default:
		lowerings[v.Kind].lower(c, v)
	}
}

func (c *compiler) lowerLoopPoll() {
	pos := ir.Pos{Func: c.f.Index}
	values := c.at.Block.Values
	if i := slices.IndexFunc(values, func(v *ir.Value) bool { return v.Pos != ir.Pos{} }); i >= 0 {
		pos = values[i].Pos
	}
	c.poll(rsp, site{kind: pollSite, pos: pos})
}

// poll stops if the stack, which reaches down to low, is past the limit. An interrupt raises that limit.
func (c *compiler) poll(low asm.Operand, s site) {
	stop, resume := c.newLabel(), c.newLabel()
	c.emit(asm.CMP, asm.Quad, low, controlReg.At(limitOffset))
	c.jumpIf(asm.Below, stop)
	c.bind(resume)
	c.cold = true
	c.bind(stop)
	c.stop(s)
	c.jump(resume)
	c.cold = false
}

func (c *compiler) lowerTrap(v *ir.Value) { c.stop(site{trap: v.TrapKind(), pos: v.Pos}) }

func (c *compiler) lowerGuard(v *ir.Value) {
	fails := c.test(v.Args[0])
	if v.Imm != 0 {
		fails = fails.Not()
	}
	c.jumpIf(fails, c.stub(c.leaveSite(v)))
}

func (c *compiler) lowerLeave(v *ir.Value) { c.stop(c.leaveSite(v)) }

// leaveSite ends the open group's operands with a snapshot's values, which stay wherever they are.
func (c *compiler) leaveSite(v *ir.Value) site {
	values := v.SnapshotValues()
	detail := c.leaveDetails.New()
	detail.snapshot, detail.values = v.Snapshot, c.locations.Make(len(values))
	for i, value := range values {
		detail.values[i].typ = value.Type
		c.operands = append(c.operands, c.vreg(value).Use().Anywhere())
	}
	return site{kind: leaveSite, pos: v.Pos, leave: detail}
}

func (c *compiler) lowerSelect(v *ir.Value) {
	yes, no := v.Args[0], v.Args[1]
	if classOf(v.Type) == vector {
		c.selectionMask(v)
		c.emit(asm.VBLENDVPS, asm.Long, c.def(v), c.use(no), c.use(yes), vectorScratch)
		return
	}
	cond := c.test(v.Args[2])
	if c.prefersToOverwrite(yes, no) {
		yes, no, cond = no, yes, cond.Not()
	}
	c.add(asm.Make(asm.CMOV, sizeOf(v.Type), c.overwrite(v, no), c.source(yes)).If(cond))
}

// selectionMask sets the lanes of the vector scratch register that a Select fills, if its condition holds.
func (c *compiler) selectionMask(v *ir.Value) {
	cond := v.Args[2]
	if c.fuses(cond) && cond.Op.Info().Unit == op.FloatCompare && cond.Args[0].Type == v.Type {
		c.floatMask(cond)
		return
	}
	c.add(asm.Make(asm.SET, asm.Long, scratch).If(c.test(cond)))
	c.emit(asm.NEG, asm.Byte, scratch)
	c.emit(asm.VMOVD, asm.Long, vectorScratch, scratch)
	c.emit(asm.VPBROADCASTB, asm.Long, vectorScratch, vectorScratch)
}

// prefersToOverwrite reports whether an instruction that destroys one operand had better destroy b than a. An
// operand that can stay in memory or be an immediate should, and one with no later use needs no copy.
func (c *compiler) prefersToOverwrite(b, a *ir.Value) bool {
	rank := func(v *ir.Value) int {
		switch {
		case v.Kind == ir.Const || c.canFold(v):
			return 0
		case c.facts[v.ID].needed:
			return 1
		case v.Block != c.at.Block:
			return 2
		case v.Kind != ir.Phi:
			return 3
		}
		return 4 // the result is likely to be its next value
	}
	return rank(b) > rank(a)
}
