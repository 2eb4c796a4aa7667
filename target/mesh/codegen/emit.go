package codegen

import (
	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/footprint"
	"github.com/rawvm/rawvm/regalloc"
	"github.com/rawvm/rawvm/target/mesh"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

// A label is an address that is not known yet, and a fixup an instruction whose immediate it is.
type (
	label int32
	fixup struct {
		at int
		to label
	}
)

func (c *compiler) newLabel() label {
	c.labels = append(c.labels, 0)
	return label(len(c.labels) - 1)
}

// emitter writes one tile's code once it has its registers.
type emitter struct {
	*compiler
	rt     *tilert.Runtime
	tile   *tileFunc
	input  *regalloc.Func
	result *regalloc.Result
	frame
	site Site
	// slowPaths follow the last block.
	slowPaths []slowPath
	// moved marks the values that do not stay in the register where they were made.
	moved []bool
	// blockStart is the address of the latest block.
	blockStart int32
	// tables has the address of each block's jump table.
	tables map[*block]int32
}

func (c *compiler) emitTile(tile *tileFunc) (err error) {
	e := &emitter{compiler: c, rt: c.Runtime, tile: tile, tables: map[*block]int32{}}
	if e.input, e.result, err = c.allocate(tile); err != nil {
		return err
	}
	if err := e.layOutFrame(); err != nil {
		return err
	}
	e.moved = make([]bool, len(c.regs.info))
	for _, m := range e.result.Moves {
		e.moved[m.VReg] = true
	}
	e.bind(tile.entry)
	blocks := append(e.arrange(e.skipEmptyBlocks()), nil)
	for i, b := range blocks[:len(blocks)-1] {
		e.orient(b, blocks[i+1]) // first, since a comparison may stand in an earlier block than its branch
	}
	for i, b := range blocks[:len(blocks)-1] {
		e.bind(b.label)
		e.blockStart = e.pc()
		e.instrs(b, blocks[i+1])
	}
	for i := range e.slowPaths {
		e.slowPath(&e.slowPaths[i])
	}
	return nil
}

func (e *emitter) pc() int32    { return e.TileBase + int32(len(e.region.Tile)) }
func (e *emitter) bind(l label) { e.labels[l] = e.pc() }

func (e *emitter) put(in mesh.Instr) {
	e.region.Tile = append(e.region.Tile, in)
	if e.tile.tile == 0 {
		e.region.Sites = append(e.region.Sites, e.site)
	}
}

// putTo emits an instruction whose immediate is a label's address.
func (e *emitter) putTo(in mesh.Instr, to label) {
	e.fixups = append(e.fixups, fixup{len(e.region.Tile), to})
	e.put(in)
}

func (e *emitter) compute(o op.Op, dst, a mesh.Reg, imm int32) {
	in := withImm(o, imm)
	in.Dst, in.A = dst, a
	e.put(in)
}

// skipEmptyBlocks gives the blocks that have code, and makes edges to the others lead past them.
func (e *emitter) skipEmptyBlocks() (kept []*block) {
	forward := make([]*block, len(e.tile.blocks))
	resolve := func(b *block) *block {
		for forward[b.index] != nil {
			b = forward[b.index]
		}
		return b
	}
	for i, b := range e.tile.blocks {
		first := e.input.Blocks[i].First
		moves := e.result.CursorAt(first)
		if i > 0 && len(b.instrs) == 1 && b.terminator().form == jump && len(moves.MovesBefore(first)) == 0 && resolve(b.succs[0]) != b {
			forward[i] = resolve(b.succs[0])
			continue
		}
		b.label = e.newLabel()
		kept = append(kept, b)
	}
	for _, b := range kept {
		for i, succ := range b.succs {
			b.succs[i] = resolve(succ)
		}
	}
	return kept
}

func (e *emitter) instrs(b, next *block) {
	first := e.input.Blocks[b.index].First
	moves := e.result.CursorAt(first)
	for i := range b.instrs {
		in, index := &b.instrs[i], first+int32(i)
		if in.origin != nil {
			e.site.Pos = in.origin.Pos
		}
		for _, move := range moves.MovesBefore(index) {
			e.move(move)
		}
		e.instr(in, e.result.LocsOf(e.input, index), b, next)
	}
}

// withRegisters gives an instruction's template with its registers, that of its fourth source, and the
// locations that follow theirs. known has the sources that were omitted from its operands.
func withRegisters(in *instr, locs []regalloc.Loc, known map[vreg]mesh.Reg) (out mesh.Instr, fourth mesh.Reg, rest []regalloc.Loc) {
	reg := func(v vreg) mesh.Reg {
		switch {
		case v == none:
			return mesh.NoReg
		case v == port:
			return mesh.Net
		case known[v] != mesh.NoReg:
			return known[v]
		}
		loc := locs[0]
		locs = locs[1:]
		return mesh.Reg(loc.Reg())
	}
	out = in.Instr
	out.Dst, out.Dst2 = reg(in.dst), reg(in.complement)
	out.A, out.B, out.C = reg(in.src[0]), reg(in.src[1]), reg(in.src[2])
	fourth, out.Guard = reg(in.src[3]), reg(in.src[guardSource])
	reg(in.src[priorSource])
	return out, fourth, locs
}

func (e *emitter) instr(in *instr, locs []regalloc.Loc, b, next *block) {
	m, fourth, locs := withRegisters(in, locs, nil)
	if e.speculative && e.givesUp(in, m) {
		return
	}
	switch in.form {
	case plain, earlyLoad:
		if e.inverted[in.dst] {
			m.Dst, m.Dst2 = max(m.Dst2, mesh.P0), m.Dst
		}
		if m.Kind != mesh.Move || m.Dst != m.A || m.Dst == mesh.Net {
			e.put(m)
		}
	case cachedLoad, cachedStore:
		e.cachedAccess(m, fourth, in.cached)
	case checkLoad:
		e.checkLoad(in, m, fourth, locs)
	case routine:
		e.routine(m)
	case guard, leave:
		e.put(mesh.Instr{Kind: mesh.Call, Guard: m.A, Dst: e.rt.RL, Imm: e.rt.ExitLeave})
		e.recordSnapshot(in.origin, locs)
	case enter:
		e.prologue()
	case call:
		e.call(in.origin, m)
	case wake:
		e.putTo(mesh.Instr{Kind: mesh.Const, Dst: e.rt.T[0]}, in.worker.entry)
		e.constant(e.rt.T[1], uint64(in.worker.tile))
		e.put(mesh.Instr{Kind: mesh.Send, A: e.rt.T[1], B: e.rt.T[0], Imm: 1})
		e.region.Workers = append(e.region.Workers, in.worker.tile)
	case jump:
		e.jump(b, b.succs[0], next)
	case branch:
		e.putTo(mesh.Instr{Kind: mesh.Jump, Guard: m.A, Likely: b.odds[0] > 0.5}, b.succs[0].label)
		e.jump(b, b.succs[1], next)
	case table:
		e.table(m.A, in.origin, b)
	case ret:
		e.epilogue()
	case trapExit:
		e.put(mesh.Instr{Kind: mesh.Halt, Imm: tilert.HaltTrap + int32(in.origin.TrapKind())})
	case rest:
		e.put(mesh.Instr{Kind: mesh.Jump, Imm: e.rt.Idle})
	}
}

// The entries of a jump table cost nothing but room, so a hot one has one for every index that there can be, and
// needs no test of its range. A hot block of up to maxRepeated instructions that ends with one is written out again
// wherever a jump leads to it.
const minHotTable, maxFullTable, maxRepeated = 8, 256, 8

func (e *emitter) jump(from, to, next *block) {
	switch {
	case to == next:
	case to.terminator().form == table && len(to.instrs) <= maxRepeated && from.freq >= minHotTable && from.terminator().form == jump:
		e.instrs(to, nil)
	default:
		e.putTo(mesh.Instr{Kind: mesh.Jump}, to.label)
	}
}

func (e *emitter) table(index mesh.Reg, v *ir.Value, b *block) {
	cases := v.Block.Cases
	last := len(cases) - 1
	entries := last
	if low, high, known := footprint.Bounds(v.Args[0]); known && low >= 0 && (high <= int64(last) || high < maxFullTable && b.freq >= minHotTable) {
		entries = int(high) + 1
	} else {
		e.compute(op.I32GeU, mesh.P0, index, int32(last))
		e.putTo(mesh.Instr{Kind: mesh.Jump, Guard: mesh.P0, Likely: b.odds[cases[last]] > 0.5}, b.succs[cases[last]].label)
	}
	if at, written := e.tables[b]; written {
		e.put(mesh.Instr{Kind: mesh.JumpReg, A: index, Imm: at})
		return
	}
	e.tables[b] = e.pc() + 1
	e.put(mesh.Instr{Kind: mesh.JumpReg, A: index, Imm: e.pc() + 1})
	for i := range entries {
		e.putTo(mesh.Instr{Kind: mesh.Jump}, b.succs[cases[min(i, last)]].label)
	}
}

func (e *emitter) call(v *ir.Value, m mesh.Instr) {
	m.Kind, m.Dst = mesh.Call, e.rt.RA
	if v.Kind == ir.Fork {
		e.fork(v, m)
		e.callKernel(v, m)
		return
	}
	if m.A != mesh.NoReg {
		m.Kind = mesh.CallReg
	}
	e.put(m)
	if v.Kind == ir.Request {
		exit := &Exit{Request: v.Call.Request, Results: v.Call.Results}
		for _, arg := range v.Args {
			exit.Params = append(exit.Params, arg.Type)
		}
		e.region.Exits[e.pc()] = exit
	}
}

func (e *emitter) recordSnapshot(v *ir.Value, locs []regalloc.Loc) {
	exit := &Exit{Snapshot: v.Snapshot, Values: make([]Location, len(locs))}
	for i, value := range v.SnapshotValues() {
		switch loc := locs[i]; loc.Kind {
		case regalloc.InRegister:
			exit.Values[i] = Location{Where: InRegister, Reg: mesh.Reg(loc.Reg())}
		case regalloc.InSlot:
			exit.Values[i] = e.slot(loc.Index)
		case regalloc.IsConstant:
			exit.Values[i] = Location{Where: IsConstant, Constant: e.regs.values[vreg(loc.Index)]}
		}
		exit.Values[i].Type = value.Type
	}
	e.region.Exits[e.pc()] = exit
}
