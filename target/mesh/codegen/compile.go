package codegen

import (
	"fmt"
	"sync"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/alias"
	"github.com/rawvm/rawvm/jit/loop"
	"github.com/rawvm/rawvm/regalloc"
	"github.com/rawvm/rawvm/target"
	"github.com/rawvm/rawvm/target/mesh"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

// Target is where a region will run.
type Target struct {
	Machine mesh.Machine
	Runtime *tilert.Runtime
	// Stubs is the address of the first function's stub. Each is one instruction.
	Stubs int32
	// Kernels has the code of the functions that the region forks.
	Kernels map[*ir.Func]*Region
	// TileBase and SwitchBase are the addresses that the code will have.
	TileBase, SwitchBase int32
}

type compiler struct {
	*Target
	options   target.Options
	registers regalloc.Machine
	region    *Region
	regs      *vregs
	// inverted marks predicates that hold the complement of their comparison.
	inverted map[vreg]bool
	// borrows says that the region has direct buffers.
	borrows bool
	// speculative is that of the function.
	speculative bool
	err         error

	// For scheduling: each virtual register's readers, and its node in the stretch at hand.
	uses, nodeOf []int32
	// replaces gives the parameter that each one becomes, or none.
	replaces []vreg
	// loops analyses the IR's loops and addresses, if anything asks.
	loops   func() *alias.Analysis
	workers []*tileFunc
	// afterLoop holds instructions that must open the blocks that follow a spread loop.
	afterLoop map[*block][]instr

	labels []int32
	fixups []fixup
}

// Compile generates the code of a region that has no critical edges and whose blocks are in layout order.
func Compile(f *ir.Func, t *Target, options target.Options) (*Region, error) {
	if len(f.Params) > tilert.MaxPassed {
		return nil, fmt.Errorf("it has %d parameters, and the mesh can pass %d", len(f.Params), tilert.MaxPassed)
	}
	c := &compiler{
		Target: t, options: options, registers: allocatable(&t.Runtime.Registers), regs: newVRegs(), speculative: f.Speculative,
		inverted: map[vreg]bool{}, afterLoop: map[*block][]instr{},
		region: &Region{Params: f.Params, Results: f.Results, Entry: t.TileBase, SwitchBase: t.SwitchBase, Exits: map[int32]*Exit{}},
	}
	c.loops = sync.OnceValue(func() *alias.Analysis { return alias.Analyze(loop.Analyze(f)) })
	lead := c.lower(f)
	if c.err != nil {
		return nil, c.err
	}
	c.order(lead)
	c.markSides(lead)
	lead.entry = c.newLabel()
	for _, tile := range append([]*tileFunc{lead}, c.workers...) {
		if err := c.emitTile(tile); err != nil {
			return nil, err
		}
	}
	// The next region starts a block of the instruction cache, so that its first fetch is all of use.
	for (int(c.TileBase)+len(c.region.Tile))%c.Machine.CodeBlock != 0 {
		c.region.Tile = append(c.region.Tile, mesh.Instr{})
	}
	for _, fix := range c.fixups {
		c.region.Tile[fix.at].Imm = c.labels[fix.to]
	}
	return c.region, nil
}

func (c *compiler) log(line string) {
	if c.options.Log != nil {
		c.options.Log(line)
	}
}

func allocatable(r *tilert.Registers) regalloc.Machine {
	file := func(first, scratch mesh.Reg) regalloc.RegFile {
		f := regalloc.RegFile{Scratch: regalloc.Reg(scratch)}
		for reg := first; reg < scratch; reg++ {
			f.Regs = append(f.Regs, regalloc.Reg(reg))
		}
		return f
	}
	return regalloc.Machine{Classes: []regalloc.RegFile{
		wordClass:      file(mesh.R0, r.Scratch),
		vectorClass:    file(mesh.V0, r.VectorScratch),
		predicateClass: file(mesh.P0+1, r.PredicateScratch),
	}}
}

// allocate gives registers to one tile's code. An instruction's operands are its dst, complement, src, args
// and results, in that order, without those that are none or the port. Those of what a check redoes follow.
func (c *compiler) allocate(tile *tileFunc) (*regalloc.Func, *regalloc.Result, error) {
	f := &regalloc.Func{VRegs: c.regs.info}
	for i, b := range tile.blocks {
		b.index = int32(i)
	}
	for _, b := range tile.blocks {
		for i := range b.instrs {
			c.describe(f, &b.instrs[i])
		}
		succs := make([]int32, len(b.succs))
		for i, succ := range b.succs {
			succs[i] = succ.index
		}
		f.EndBlock(regalloc.Block{Succs: succs, Params: b.params, Args: b.args, Freq: b.freq})
	}
	result, err := regalloc.Allocate(&c.registers, f)
	if err == nil && c.options.Check {
		err = regalloc.Check(&c.registers, f, result)
	}
	return f, result, err
}

func (c *compiler) describe(f *regalloc.Func, in *instr) {
	index := f.Append()
	last := &f.Instrs[index]
	last.Call = in.form == call
	last.Copy = in.form == plain && in.Kind == mesh.Move && in.dst != port && in.src[0] != port && !in.isGuarded()
	describeRegisters(f, in, func(vreg) bool { return false })
	for i := range in.redo {
		describeRegisters(f, &in.redo[i], in.makes)
	}
	if in.form == guard || in.form == leave {
		for _, v := range in.args {
			f.Extend(v.Use().Anywhere())
		}
		return
	}
	c.fix(f, in.args, vreg.Use)
	c.fix(f, in.results, vreg.Def)
}

// describeRegisters adds the results and the sources of an instruction, except the sources that are omitted.
func describeRegisters(f *regalloc.Func, in *instr, omitted func(vreg) bool) {
	first := len(f.Operands)
	for _, v := range in.written() {
		if *v >= firstVReg {
			f.Extend(v.Def())
		}
	}
	for i, v := range in.src {
		switch {
		case v < firstVReg || omitted(v):
		case in.form == cachedLoad && (i == 1 || i == 0 && (in.cached.check == byAlignment || in.cached.mark.bytes > 0)):
			f.Extend(v.LateUse()) // the load comes before its check and its slow path
		default:
			f.Extend(v.Use())
		}
	}
	if in.src[priorSource] != none {
		def := &f.Operands[first]
		def.Where, def.Reg = regalloc.Reuse, regalloc.Reg(len(f.Operands)-1-int(f.Instrs[len(f.Instrs)-1].First))
	}
}

// fix puts values in the registers of the calling convention.
func (c *compiler) fix(f *regalloc.Func, values []vreg, role func(vreg) regalloc.Operand) {
	convention := c.Runtime.Convention()
	for _, v := range values {
		f.Extend(role(v).In(regalloc.Reg(convention.Next(c.slotType(v)).Reg)))
	}
}

// slotType is the type as which a value is spilled or passed.
func (c *compiler) slotType(v vreg) op.Type {
	if c.regs.info[v].Class == vectorClass {
		return op.V128
	}
	return op.I64
}
