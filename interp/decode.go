package interp

import (
	"math"
	"unsafe"

	"github.com/rawvm/rawvm/internal/bytecode"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/profiler"
)

// decoder fills in the cells of a function.
type decoder struct {
	*function
	// switchJumps holds for each entry of each Switch the distance that it jumps.
	switchJumps [][]uint64
	pc          int
}

// decode gives a function its cells and its profile.
func (f *function) decode(code *bytecode.Func) {
	f.code = code
	f.paramSlots, f.localSlots, f.frameSlots = op.Slots(code.Params), op.Slots(code.Locals), int(code.FrameSlots)
	d := decoder{function: f}
	if !d.allocate() {
		return
	}
	sites := make([]site, len(code.Code)+1)
	for d.pc = range code.Code {
		in := code.Code[d.pc]
		linked := d.link(&in)
		f.cells[d.pc] = d.cell(&in)
		sites[d.pc] = site{links: linked, shape: f.cells[d.pc].code}
	}
	fuse(f.cells, sites)
	limitChains(f.cells, code.Code)
}

// allocate puts the cells and all counters into one block without pointers, so that a cell finds its counters
// by their distance. It reports whether all distances fit a cell. If not, every cell stays slow.
func (d *decoder) allocate() bool {
	code, entries := d.code, 0
	for _, targets := range code.Switches {
		entries += len(targets)
	}
	block := make([]uint64, words[cell](len(code.Code))+words[profiler.Branch](int(code.Branches))+
		words[profiler.Targets](len(code.IndirectCalls))+2*len(code.Loops)+2*entries)
	fits := len(block) <= math.MaxInt32/slotBytes
	d.cells = carve[cell](&block, len(code.Code))
	d.fastTrips, d.loopLimits = carve[uint64](&block, len(code.Loops)), make([]uint64, len(code.Loops))
	d.profile = profiler.Func{
		Trips:         carve[uint64](&block, len(code.Loops)),
		Branches:      carve[profiler.Branch](&block, int(code.Branches)),
		IndirectCalls: carve[profiler.Targets](&block, len(code.IndirectCalls)),
	}
	for _, targets := range code.Switches {
		d.profile.Switches = append(d.profile.Switches, carve[uint64](&block, len(targets)))
		d.switchJumps = append(d.switchJumps, carve[uint64](&block, len(targets)))
	}
	return fits
}

// plain is what a block may hold.
type plain interface {
	cell | uint64 | profiler.Branch | profiler.Targets
}

func words[T plain](n int) int { return (n*int(unsafe.Sizeof(*new(T))) + slotBytes - 1) / slotBytes }

func carve[T plain](block *[]uint64, n int) []T {
	if n == 0 {
		return nil
	}
	items := unsafe.Slice((*T)(unsafe.Pointer(&(*block)[0])), n)
	*block = (*block)[words[T](n):]
	return items
}

// distance is how far an item of the block lies behind the current cell.
func distance[T plain](d *decoder, item *T) uint32 {
	return uint32(uintptr(unsafe.Pointer(item)) - d.cells[d.pc].address())
}

// jumpTo is the distance from the next cell to a pc.
func (d *decoder) jumpTo(pc uint64) uint32 { return uint32((int(pc) - d.pc - 1) * int(cellBytes)) }

// cell encodes one instruction. The zero cell leaves it to step.
func (d *decoder) cell(in *bytecode.Instr) cell {
	if max(in.Dst, in.A, in.B) > math.MaxUint16 {
		return cell{}
	}
	c := cell{dst: uint16(in.Dst), a: uint16(in.A), b: uint16(in.B), x: uint32(in.Imm), y: uint32(in.Imm >> 32)}
	switch vector := in.Type == op.V128; {
	case in.Kind == bytecode.Const:
		c.code = codeConst
	case in.Kind == bytecode.ConstVector:
		c.code = codeVectorConst
	case in.Kind == bytecode.Move && vector:
		c.code = codeVectorMove
	case in.Kind == bytecode.Move:
		c.code = codeMove
	case in.Kind == bytecode.Compute && in.Op.Has(op.Vectors):
		c.y = uint32(in.Op)<<8 | uint32(in.Imm)
		c.setThird(codeVectorToScalar, in.C)
		if vector {
			c.setThird(codeVector, in.C)
		}
	case in.Kind == bytecode.ComputeImm:
		c.code = immCodes[in.Op]
	case in.Kind == bytecode.Compute, (in.Kind == bytecode.Load || in.Kind == bytecode.Store) && in.C == 0:
		c.code = slotCodes[in.Op]
	case vector:
	case in.Kind == bytecode.Select:
		c.setThird(codeSelect, in.C)
	case in.Kind == bytecode.MemoryCopy && in.Imm == 0:
		c.setThird(codeMemoryCopy, in.C)
	case in.Kind == bytecode.MemoryFill && in.Imm == 0:
		c.setThird(codeMemoryFill, in.C)
	case in.Kind == bytecode.GlobalGet:
		c.code = codeGlobalGet
	case in.Kind == bytecode.GlobalSet:
		c.code = codeGlobalSet
	default:
		d.control(&c, in)
	}
	return c
}

// setThird gives a cell a code that takes a third operand from x, if the slot fits.
func (c *cell) setThird(code code, slot bytecode.Slot) {
	if slot <= math.MaxUint16 {
		c.code, c.x = code, slot
	}
}

func (d *decoder) control(c *cell, in *bytecode.Instr) {
	switch in.Kind {
	case bytecode.Call:
		c.code = codeCall
	case bytecode.CallIndirect:
		if site := d.code.IndirectCalls[in.C]; site.Table <= math.MaxUint16 {
			c.code, c.dst, c.x, c.y = codeCallIndirect, uint16(site.Table), site.Type, distance(d, &d.profile.IndirectCalls[in.C])
		}
	case bytecode.Return:
		switch op.Slots(d.code.Results) {
		case 0:
			c.code, c.a = codeReturn, 0
		case 1:
			c.code = codeReturn
		}
	case bytecode.Loop:
		c.code, c.x, c.y = codeLoop, distance(d, &d.fastTrips[in.C]), distance(d, &d.profile.Trips[in.C])
	case bytecode.Jump:
		c.code, c.x = codeJump, d.jumpTo(in.Imm)
		if int(in.Imm) < d.pc {
			c.code = codeJumpBack
			if d.cells[in.Imm+1].code == codeSwitch {
				c.code = codeJumpDispatch
			}
		}
	case bytecode.JumpIf, bytecode.JumpIfZero:
		c.code, c.b, c.x, c.y = codeBranch, 0, d.jumpTo(in.Imm), distance(d, &d.profile.Branches[in.C])
		if int(in.Imm) < d.pc {
			c.code = codeBranchBack
		}
		if in.Kind == bytecode.JumpIf {
			c.b = 1
		}
	case bytecode.Switch:
		if targets, jumps := d.code.Switches[in.C], d.switchJumps[in.C]; len(targets) <= math.MaxUint16 {
			for i, pc := range targets {
				jumps[i] = uint64(d.jumpTo(uint64(pc)))
			}
			c.code, c.b, c.x, c.y = codeSwitch, uint16(len(targets)-1), distance(d, &jumps[0]), distance(d, &d.profile.Switches[in.C][0])
		}
	}
}

// link finds the recent instructions that computed the operands. It also rewrites the instruction into the one
// of several equal forms for which there are handlers.
func (d *decoder) link(in *bytecode.Instr) links {
	a, b, c := d.source(in.A), d.source(in.B), links(0)
	switch in.Kind {
	case bytecode.Select:
		c = d.source(in.C)
	case bytecode.ComputeImm:
		switch in.Op {
		case op.I32Sub:
			in.Op, in.Imm = op.I32Add, op.EvalI32Sub(0, in.Imm)
		case op.I64Sub:
			in.Op, in.Imm = op.I64Add, op.EvalI64Sub(0, in.Imm)
		}
	case bytecode.Compute:
		if swapped := swappedOps[in.Op]; swapped != op.Invalid && (swapped != in.Op || b > a) {
			in.Op, in.A, in.B, a, b = swapped, in.B, in.A, b, a
		}
	}
	return a | b<<reach | c<<(2*reach)
}

// source has a bit for the instruction within reach that last wrote a slot, higher for a nearer one.
func (d *decoder) source(slot bytecode.Slot) links {
	for back := 1; back <= min(reach, d.pc); back++ {
		if in := &d.code.Code[d.pc-back]; in.Dst == slot && in.Kind.HasDst() {
			return 1 << (reach - back)
		}
	}
	return 0
}
