package sim

import (
	"math"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/target/mesh"
)

// lowering emits what one tile's instructions do to its registers and memory, and nothing about time. It is
// execute.go for translated code, less the rare cases: before an instruction that might trap or fault has done
// anything, the code leaves for Go to step it. The port is a register like any other here.
type lowering struct {
	*emitter
	tile *tile
	// memory is the address of the tile's memory, if it is always at hand.
	memory *ir.Value
	// leaveIf leaves the current instruction to Go if a condition holds.
	leaveIf func(condition *ir.Value)
	// enabled is the guard of an instruction that is being made without a branch, or nil.
	enabled *ir.Value
	// late is a speculative load that is put off until the branch that checks its address, after which it is a
	// plain load on the common path.
	late *instr
}

func (l *lowering) place(r mesh.Reg) uintptr {
	if r.File() == mesh.VectorFile {
		return addressOf(&l.tile.vectors[r-mesh.V0])
	}
	return addressOf(&l.tile.regs[r])
}

// content is a register in whatever type is at hand.
func (l *lowering) content(r mesh.Reg) *ir.Value {
	switch r.File() {
	case 0:
		return l.i64(0)
	case mesh.VectorFile:
		return l.peek(l.place(r), op.V128)
	}
	return l.peek(l.place(r), op.I64)
}

func (l *lowering) read(r mesh.Reg, t op.Type) *ir.Value { return l.get(l.place(r), t) }

// isSet is the condition that a register is not zero.
func (l *lowering) isSet(r mesh.Reg) *ir.Value {
	v := l.content(r)
	if v.Type == op.I32 || r.File() == mesh.PredicateFile {
		return l.as(v, op.I32)
	}
	return l.compute(op.I64Ne, l.as(v, op.I64), l.i64(0))
}

// second is an instruction's register B or its immediate.
func (l *lowering) second(in *instr, t op.Type) *ir.Value {
	if in.UseImm {
		return l.as(l.i64(int64(in.Imm)), t)
	}
	return l.read(in.B, t)
}

// either selects between two contents of a register.
func (l *lowering) either(condition, yes, no *ir.Value) *ir.Value {
	if yes.Type != no.Type {
		yes, no = l.as(yes, op.I64), l.as(no, op.I64)
	}
	return l.choose(condition, yes, no)
}

func (l *lowering) update(address uintptr, v *ir.Value) {
	if l.enabled != nil {
		old := op.I64
		if v.Type == op.V128 {
			old = op.V128
		}
		v = l.either(l.enabled, v, l.peek(address, old))
	}
	l.set(address, v)
}

func (l *lowering) write(in *instr, v *ir.Value) {
	l.update(l.place(in.Dst), v)
	if in.Dst2 != mesh.NoReg {
		l.update(l.place(in.Dst2), l.compute(op.I32Eqz, v))
	}
}

func (l *lowering) noteTrap(in *instr, trapped *ir.Value) {
	if in.Speculative {
		l.update(addressOf(&l.tile.deferred[in.Dst]), trapped)
	}
}

// canSelect reports whether lowerGuarded can make an instruction.
func canSelect(in *instr) bool {
	return in.isPlain && !in.isBranch() && in.Kind != mesh.Halt && in.occupancy == 1 &&
		(in.Kind != mesh.Compute || !in.Op.Has(op.Traps))
}

// lowerGuarded makes an instruction depend on its guard without a branch, which the host might not predict.
func (l *lowering) lowerGuarded(in *instr) {
	l.catchUp()
	l.enabled = l.isSet(in.Guard)
	l.lower(in)
	l.enabled = nil
}

// lower makes an instruction whose guard holds. It does nothing for one that only branches or communicates.
func (l *lowering) lower(in *instr) {
	if l.late != nil && (in.Kind != mesh.Test || in.Dst.File() != mesh.PredicateFile || in.A == l.late.Dst || !in.UseImm) {
		l.catchUp()
	}
	imm := int64(in.Imm)
	switch in.Kind {
	case mesh.Compute:
		l.operation(in)
	case mesh.Move:
		if in.Dst.File() == mesh.PredicateFile && in.A == mesh.Net {
			l.write(in, l.compute(op.I64Ne, l.read(in.A, op.I64), l.i64(0)))
		} else {
			l.write(in, l.content(in.A))
		}
	case mesh.Const:
		l.write(in, l.i64(imm))
	case mesh.Const32:
		l.write(in, l.i64(imm&math.MaxUint32))
	case mesh.ConstHigh:
		if low := l.read(in.A, op.I32); low.Kind == ir.Const {
			l.write(in, l.i64(imm<<32|int64(low.Imm)))
		} else {
			l.write(in, l.compute(op.I64Or, l.as(low, op.I64), l.i64(imm<<32)))
		}
	case mesh.Field:
		v := l.read(in.A, op.I64)
		if in.rotation != 0 {
			v = l.compute(op.I64Rotl, v, l.i64(int64(in.rotation)))
		}
		l.write(in, l.compute(op.I64And, v, l.i64(int64(in.mask))))
	case mesh.Test:
		l.write(in, l.compute(op.I64Ne, l.compute(op.I64And, l.read(in.A, op.I64), l.second(in, op.I64)), l.i64(0)))
	case mesh.Select:
		l.write(in, l.either(l.isSet(in.C), l.content(in.A), l.content(in.B)))
	case mesh.Load, mesh.Store:
		if in.Speculative && l.enabled == nil && in.isPlain {
			l.late = in
		} else {
			l.access(in)
		}
	}
}

// catchUp makes the load that was put off, if there is one.
func (l *lowering) catchUp() {
	if in := l.late; in != nil {
		l.late = nil
		l.access(in)
	}
}

func (l *lowering) operation(in *instr) {
	o := in.Op
	if o == op.RefIsNull {
		o = op.I32Eqz
	}
	var args [3]*ir.Value
	types := o.Info().Args
	for i, t := range types {
		if i == 1 {
			args[i] = l.second(in, t)
		} else {
			args[i] = l.read([...]mesh.Reg{in.A, in.B, in.C}[i], t)
		}
	}
	if o.Has(op.Traps) {
		o = l.excludeTraps(o, args[0], args[1])
	}
	if o == op.I8x16Shuffle { // a register, unlike a Wasm immediate, can hold indices beyond 31
		args[2] = l.compute(op.V128And, args[2], l.compute(op.I8x16Splat, l.constant(op.I32, 31)))
	}
	v := l.compute(o, args[:len(types)]...)
	if o.Info().Lanes != 0 {
		v.Imm = uint64(in.Imm)
	}
	l.write(in, v)
	l.noteTrap(in, l.i64(0))
}

// truncations gives for each conversion that can trap its saturating twin, and a range in which they agree.
var truncations = map[op.Op]struct {
	twin      op.Op
	low, high float64
}{
	op.I32TruncF32S: {op.I32TruncSatF32S, -(1 << 31), 1 << 31}, op.I32TruncF32U: {op.I32TruncSatF32U, -1, 1 << 32},
	op.I32TruncF64S: {op.I32TruncSatF64S, -(1 << 31), 1 << 31}, op.I32TruncF64U: {op.I32TruncSatF64U, -1, 1 << 32},
	op.I64TruncF32S: {op.I64TruncSatF32S, -(1 << 63), 1 << 63}, op.I64TruncF32U: {op.I64TruncSatF32U, -1, 1 << 64},
	op.I64TruncF64S: {op.I64TruncSatF64S, -(1 << 63), 1 << 63}, op.I64TruncF64U: {op.I64TruncSatF64U, -1, 1 << 64},
}

// excludeTraps leaves to Go the operands for which an operation might trap, and gives the operation for the rest.
func (l *lowering) excludeTraps(o op.Op, a, b *ir.Value) op.Op {
	if t, ok := truncations[o]; ok {
		less, bound := op.F64Lt, func(f float64) *ir.Value { return l.constant(op.F64, math.Float64bits(f)) }
		if a.Type == op.F32 {
			less, bound = op.F32Lt, func(f float64) *ir.Value { return l.constant(op.F32, uint64(math.Float32bits(float32(f)))) }
		}
		inside := l.compute(op.I32And, l.compute(less, bound(t.low), a), l.compute(less, a, bound(t.high)))
		l.leaveIf(l.compute(op.I32Eqz, inside))
		return t.twin
	}
	// A division traps only if the divisor is 0 or -1.
	if b.Type == op.I32 {
		if b.Kind != ir.Const || uint32(b.Imm)+1 < 2 {
			l.leaveIf(l.compute(op.I32LtU, l.compute(op.I32Add, b, l.constant(op.I32, 1)), l.constant(op.I32, 2)))
		}
	} else if b.Kind != ir.Const || b.Imm+1 < 2 {
		l.leaveIf(l.compute(op.I64LtU, l.plus(b, 1), l.i64(2)))
	}
	return o
}

// lastStart is the highest value of an access's register A that keeps it inside tile memory.
func (l *lowering) lastStart(in *instr) int64 {
	return int64(len(l.tile.memory)) - int64(in.width) - int64(in.Imm)
}

// isOutside is the condition that an access misses tile memory, or nil if it is known not to.
func (l *lowering) isOutside(in *instr) *ir.Value {
	base, offset := l.content(in.A), int64(in.Imm)
	if known := l.intervalOf(base); known.low >= -offset && known.high <= l.lastStart(in) {
		return nil
	}
	return l.compute(op.I64GtU, l.plus(l.as(base, op.I64), offset), l.i64(l.lastStart(in)+offset))
}

func (l *lowering) learnInside(in *instr) { l.learn(l.content(in.A), -int64(in.Imm), l.lastStart(in)) }

// access makes a load or store. One that must not happen goes to the padding after tile memory instead.
func (l *lowering) access(in *instr) {
	outside := l.isOutside(in)
	if outside != nil && !in.Speculative {
		if l.enabled != nil {
			l.leaveIf(l.compute(op.I32And, outside, l.enabled))
		} else {
			l.leaveIf(outside)
			l.learnInside(in)
			outside = nil
		}
	}
	index, offset := l.as(l.content(in.A), op.I64), int64(in.Imm)
	padding := int64(len(l.tile.memory)) - offset
	switch {
	case in.Kind == mesh.Store && l.enabled != nil:
		index = l.choose(l.enabled, index, l.i64(padding+int64(len(zeroes))))
	case outside != nil:
		index = l.choose(outside, l.i64(padding), index)
	}
	base := l.memoryBase()
	if index.Kind == ir.Const {
		offset += int64(index.Imm)
	} else {
		base = l.compute(op.I64Add, base, index)
	}
	if in.Kind == mesh.Store {
		l.rawStore(in.Op, base, offset, l.read(in.B, in.Op.Info().Args[1]))
		return
	}
	l.write(in, l.rawLoad(in.Op, base, offset))
	if outside == nil {
		outside = l.i64(0)
	}
	l.noteTrap(in, outside)
}

// A fork is the condition on which a guard holds or a Check jumps, ready for a branch.
type fork struct {
	condition *ir.Value
	// unwritten is the predicate, if its write has been left to the two sides, where it is a constant.
	unwritten mesh.Reg
	// late is the load that is still put off, and checked says that the condition is that it misses.
	late    *instr
	checked bool
}

func (l *lowering) fork(in *instr) fork {
	if in.Kind == mesh.Check {
		if l.late != nil && l.late.Dst == in.A {
			if outside := l.isOutside(l.late); outside != nil {
				return fork{condition: outside, late: l.late, checked: true}
			}
		}
		l.catchUp()
		return fork{condition: l.get(addressOf(&l.tile.deferred[in.A]), op.I32)}
	}
	f := fork{condition: l.isSet(in.Guard), late: l.late}
	if l.discard(l.place(in.Guard)) {
		f.unwritten = in.Guard
	}
	return f
}

// follow opens one side of a fork.
func (l *lowering) follow(f fork, holds bool) {
	if f.unwritten != mesh.NoReg {
		l.set(l.place(f.unwritten), l.i64(int64(truth(holds))))
	}
	switch c := f.condition; {
	case holds:
	case f.checked:
		l.learnInside(f.late)
	case c.Is(op.I64Ne) && c.Args[1].Kind == ir.Const && c.Args[1].Imm == 0 && c.Args[0].Is(op.I64And):
		if tested, mask := c.Args[0].Args[0], c.Args[0].Args[1]; mask.Kind == ir.Const && int64(mask.Imm) < 0 {
			if tested.Is(op.I64ExtendI32U) {
				tested = tested.Args[0]
			}
			l.learn(tested, 0, int64(^mask.Imm))
		}
	}
	l.late = f.late
	l.catchUp()
}

// target is where an indirect jump goes.
func (l *lowering) target(in *instr) *ir.Value { return l.plus(l.read(in.A, op.I64), int64(in.Imm)) }

// link writes the return address of a call.
func (l *lowering) link(in *instr, pc int32) {
	if in.Kind == mesh.Call || in.Kind == mesh.CallReg {
		l.write(in, l.i64(int64(pc)+1))
	}
}

func (l *lowering) memoryBase() *ir.Value {
	if l.memory != nil {
		return l.memory
	}
	return l.get(addressOf(&l.tile.memory), op.I64)
}

// tag gives the place of the instruction cache's tag for an address, relative to tile memory, and its value on a hit.
func (l *lowering) tag(pc int32) (offset int64, value *ir.Value) {
	line, tag := l.tile.cache.place(pc)
	return int64(addressOf(&l.tile.cache.tags[line]) - addressOf(&l.tile.memory[0])), l.constant(op.I32, uint64(tag))
}

// misses is the condition that the instruction at pc is not in the tile's cache.
func (l *lowering) misses(pc int32) *ir.Value {
	offset, tag := l.tag(pc)
	return l.compute(op.I32Ne, l.rawLoad(op.I32Load, l.memoryBase(), offset), tag)
}

// checkCache leaves unless the instruction at pc is in the tile's cache.
func (l *lowering) checkCache(pc int32) {
	l.catchUp()
	l.leaveIf(l.misses(pc))
}
