package amd64

// Lowering writes real instructions whose registers are virtual. They come in groups, and to the allocator a
// group is one instruction: virtual register n of a group is its operand number n. Moves go only between groups,
// so inside one the flags and both scratch registers are free, and so are branches. After allocation, one loop
// puts in the registers and encodes; it knows nothing about the IR's operations.
//
// Values are lowered last first. A user can thus take in the computation of an operand, as an address mode does
// an addition, and a value is lowered in its own right only if some user has asked for its register.

import (
	"fmt"
	"slices"
	"sync"

	"github.com/rawvm/rawvm/internal/execmem"
	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/wasm"
	"github.com/rawvm/rawvm/regalloc"
	"github.com/rawvm/rawvm/target/amd64/asm"
)

// maxValues keeps every offset in code, and in a frame, far inside 32 bits.
const maxValues = 1 << 23

// compiler is the state of one compilation. Its buffers outlive a function.
type compiler struct {
	f *ir.Func
	// module is nil for code that belongs to no instance.
	module *wasm.Module
	code   *Code
	err    error

	facts  []valueFacts // by ID
	blocks []blockFacts // by ID
	// at is the value being lowered, and following the rest of its block.
	at        *ir.Value
	following []*ir.Value

	builder
	// outgoingWords is the room that calls need at the bottom of the frame.
	outgoingWords int32
	calls         bool
	switches      []jumpTable
	// The code keeps what comes from these.
	callDetails  ir.Slab[callDetail]
	leaveDetails ir.Slab[leaveDetail]
	types        ir.Slab[op.Type]
	locations    ir.Slab[location]

	input      regalloc.Func
	allocation *regalloc.Result
	emitter
}

type valueFacts struct {
	// addressUses counts the uses that could be an address mode.
	uses, addressUses int32
	// Values of one epoch have between them no write, and no way to stop but a load's.
	epoch int32
	vreg  regalloc.VReg
	// needed says that vreg is set. folded says that a user performs this load.
	needed, folded bool
	// usedEarly says that its own block uses it before the terminator and that one's comparison.
	usedEarly bool
}

type blockFacts struct {
	// position is the block's place in the layout, and also its label. order is that in reverse postorder.
	position, order int32
	groups          int32
	// headsCycle is true of a block on every cycle.
	headsCycle bool
	// cond is the outcome for which a Branch goes to its first successor.
	cond asm.Cond
	// otherwise is the successor to which the block's groups run on, if there is one.
	otherwise *ir.Block
}

var compilers = sync.Pool{New: func() any { return &compiler{builder: builder{pooled: map[op.Vector]asm.Label{}}} }}

func compile(f *ir.Func, module *wasm.Module, pool *execmem.Pool, check bool) (*Code, error) {
	if f.NumValues() > maxValues {
		return nil, fmt.Errorf("%s has %d values, but the limit is %d", f.Name, f.NumValues(), maxValues)
	}
	c := compilers.Get().(*compiler)
	defer c.release()
	c.f, c.module, c.code = f, module, &Code{pool: pool, params: f.Params, results: f.Results}
	c.code.stackWords = max(stackWords(f.Params), stackWords(f.Results))
	c.reserve(f.NumValues())
	c.asm.NewLabels(len(f.Blocks))
	c.surveyBlocks()
	c.surveyValues()
	c.surveyUsers()
	c.lower()
	if c.err == nil {
		c.allocate(check)
	}
	if c.err == nil {
		c.emitCode()
		c.install()
	}
	if c.err != nil {
		return nil, fmt.Errorf("cannot compile %s: %w", f.Name, c.err)
	}
	return c.code, nil
}

// reserve sizes the buffers for a typical function of so many values, since append would copy them many times.
func (c *compiler) reserve(values int) {
	c.instrs, c.operands = slices.Grow(c.instrs, 3*values/2), slices.Grow(c.operands, 2*values)
	c.groups, c.sites = slices.Grow(c.groups, values), slices.Grow(c.sites, values/2)
	c.origins, c.input.VRegs = slices.Grow(c.origins, values), slices.Grow(c.input.VRegs, values)
	c.input.Blocks = slices.Grow(c.input.Blocks, len(c.f.Blocks))
}

// release drops every pointer to the function, so that an idle compiler keeps only its buffers alive.
func (c *compiler) release() {
	clear(c.switches)
	clear(c.blocks)
	c.builder.reset()
	c.emitter.reset()
	c.input.Reset()
	*c = compiler{facts: c.facts, blocks: c.blocks, builder: c.builder, switches: c.switches[:0], input: c.input, emitter: c.emitter}
	compilers.Put(c)
}

func (c *compiler) unsupported(what string) { c.err = fmt.Errorf("%s is not supported", what) }

func zeroed[T any](s []T, n int) []T { return append(s[:0], make([]T, n)...) }

func (c *compiler) surveyBlocks() {
	c.blocks = zeroed(c.blocks, c.f.NumBlocks())
	for i, b := range c.f.ReversePostorder() {
		c.blocks[b.ID].order = int32(i)
	}
	for i, b := range c.f.Blocks {
		facts := &c.blocks[b.ID]
		facts.position = int32(i)
		facts.headsCycle = slices.ContainsFunc(b.Preds, func(p *ir.Block) bool { return c.blocks[p.ID].order >= facts.order })
	}
}

func (c *compiler) surveyValues() {
	c.facts = zeroed(c.facts, c.f.NumValues())
	var epoch int32
	for _, b := range c.f.Blocks {
		for _, phi := range b.Phis {
			for _, a := range phi.Args {
				c.facts[a.ID].uses++
				c.vreg(a)
			}
		}
		for _, v := range b.Values {
			for _, a := range v.Args {
				c.facts[a.ID].uses++
			}
			if v.Kind == ir.RawLoad || v.Kind == ir.RawStore || (v.Kind == ir.Load || v.Kind == ir.Store) && cannotCarry(v) {
				c.facts[v.Args[0].ID].addressUses++
			}
			c.facts[v.ID].epoch = epoch
			if e := v.Effects(); v.Kind != ir.Load && (e.Writes != 0 || e.Flags&^ir.Pinned != 0) {
				epoch++
			}
		}
	}
}

// surveyUsers carries facts from users to their operands.
func (c *compiler) surveyUsers() {
	for _, b := range slices.Backward(c.f.Blocks) {
		end := b.Terminator()
		for _, v := range slices.Backward(b.Values[:len(b.Values)-1]) {
			facts := c.facts[v.ID]
			onlyAddress := isAdd(v) && facts.uses == facts.addressUses
			onlyBranch := end.Kind == ir.Branch && end.Args[0] == v && facts.uses == 1 && v.Op.Has(op.Compares)
			for _, a := range v.Args {
				if onlyAddress {
					c.facts[a.ID].addressUses++
				}
				if a.Block == b && !onlyBranch {
					c.facts[a.ID].usedEarly = true
				}
			}
		}
	}
}

func (c *compiler) label(b *ir.Block) asm.Label { return asm.Label(c.blocks[b.ID].position) }

// allocate puts the groups in program order and hands them to the allocator.
func (c *compiler) allocate(check bool) {
	slices.Reverse(c.groups)
	c.input.Instrs, c.input.Operands = slices.Grow(c.input.Instrs, len(c.groups)), slices.Grow(c.input.Operands, len(c.operands))
	rest := c.groups
	var vregs ir.Slab[regalloc.VReg]
	var positions ir.Slab[int32]
	// A jump passes the phi operands of its edge, which is number edge[ID] among the target's.
	edge := make([]int32, c.f.NumBlocks())
	for _, b := range c.f.Blocks {
		for i, p := range b.Preds {
			edge[p.ID] = int32(i)
		}
	}
	for _, b := range c.f.Blocks {
		for _, g := range rest[:c.blocks[b.ID].groups] {
			i := c.input.Append(c.operands[g.firstOperand:g.endOperand]...)
			c.input.Instrs[i].Call = g.call
		}
		rest = rest[c.blocks[b.ID].groups:]
		block := regalloc.Block{Freq: b.Freq, Succs: positions.Make(len(b.Succs)), Params: vregs.Make(len(b.Phis))}
		for i, phi := range b.Phis {
			block.Params[i] = c.vreg(phi)
		}
		for i, s := range b.Succs {
			block.Succs[i] = c.blocks[s.ID].position
		}
		if len(b.Succs) == 1 {
			block.Args = vregs.Make(len(b.Succs[0].Phis))
			for i, phi := range b.Succs[0].Phis {
				block.Args[i] = c.vreg(phi.Args[edge[b.ID]])
			}
		}
		c.input.EndBlock(block)
	}
	if c.allocation, c.err = regalloc.Allocate(&registers, &c.input); c.err == nil && check {
		c.err = regalloc.Check(&registers, &c.input, c.allocation)
	}
}
