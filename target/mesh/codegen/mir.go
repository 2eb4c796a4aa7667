// Package codegen compiles a region's IR to tile and switch code.
//
// It lowers the IR to machine instructions on virtual registers, schedules each stretch between calls, on one
// tile or spread over several, allocates each tile's registers, and emits the code with the tables that the
// control processor needs to read a suspended frame.
package codegen

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/regalloc"
	"github.com/rawvm/rawvm/target/mesh"
)

type vreg = regalloc.VReg

// Two virtual registers are never allocated.
const (
	none vreg = iota
	port      // the static network
	firstVReg
)

// The register classes.
const (
	wordClass regalloc.Class = iota
	vectorClass
	predicateClass
)

// form says how an instruction is emitted.
type form uint8

const (
	// plain is the one machine instruction, with dst and src as its Dst, A, B and C.
	plain form = iota
	// cachedLoad and cachedStore check a tile address and use it. src is its pointer, the base of the DRAM
	// address for the slow path, the value to store, and the predicate of a shared check.
	cachedLoad
	cachedStore
	// earlyLoad and checkLoad are the two halves of a cachedLoad that was started early.
	earlyLoad
	checkLoad
	guard   // leaves if the predicate src[0] is true, with the snapshot values args
	enter   // defines the parameters, results
	call    // args and results are in the registers of the calling convention; src[0] may index the stubs
	routine // calls the runtime at Imm with the arguments src, and keeps all registers
	wake    // starts a worker on the code of a tileFunc

	jump
	branch // to succs[0] if the predicate src[0] is true
	table  // a br_table on src[0]
	ret
	trapExit
	leave
	rest // a worker goes back to sleep
)

// effect says what an instruction must stay in order with.
type effect uint8

const (
	pure    effect = iota
	lookup         // reads a cache entry, which stays good for only a few accesses
	reads          // after the last write, and before the next
	ordered        // writes state, traps or leaves
)

type sources [6]vreg

// The last two sources belong to an instruction that may leave its result unwritten.
const (
	guardSource = 4 // the predicate without which it does nothing
	priorSource = 5 // the value that its result then has, in the same register; without one it has no meaning
)

// An instr is a machine instruction on virtual registers, or a short sequence that must stay together.
type instr struct {
	mesh.Instr
	form          form
	effect        effect
	dst           vreg
	src           sources
	args, results []vreg
	cached        cached
	// complement is the second result of a comparison, or none.
	complement vreg
	// redo is what a checkLoad computes again after a miss. The prior of each is what it computed too early.
	redo []instr
	// rigid says that a branch's predicate cannot be turned round.
	rigid bool
	// stays is the chance that a branch in the middle of a trace does not leave it.
	stays float32
	// origin is the IR that it came from, or nil.
	origin *ir.Value
	worker *tileFunc
}

// operands yields the virtual registers that the instruction reads.
func (in *instr) operands(yield func(vreg) bool) {
	for _, v := range in.src {
		if v >= firstVReg && !yield(v) {
			return
		}
	}
	for _, v := range in.args {
		if !yield(v) {
			return
		}
	}
}

// written is the places of its results, each of which may be none.
func (in *instr) written() [2]*vreg { return [...]*vreg{&in.dst, &in.complement} }

func (in *instr) isGuarded() bool { return in.src[guardSource] != none }

// isCached reports whether the instruction may call on the software cache.
func (in *instr) isCached() bool {
	return in.form == cachedLoad || in.form == cachedStore || in.form == checkLoad
}

func (in *instr) reads(v vreg) bool {
	return v != none && (slices.Contains(in.src[:], v) || slices.Contains(in.args, v))
}

// rename changes the sources that have new names.
func (in *instr) rename(names map[vreg]vreg) {
	for i, v := range in.src {
		if name, ok := names[v]; ok {
			in.src[i] = name
		}
	}
}

// A block ends with its terminator. One with a single successor passes args to that one's params.
type block struct {
	instrs       []instr
	params, args []vreg
	preds, succs []*block
	odds         []float32
	freq         float32
	// scheduled says that its instructions have their final order.
	scheduled bool
	// forked says that the workers may be busy with a kernel while it runs.
	forked bool

	index int32
	label label
}

func (b *block) terminator() *instr { return &b.instrs[len(b.instrs)-1] }

func (b *block) link(to *block, odds float32) {
	b.succs, b.odds = append(b.succs, to), append(b.odds, odds)
	to.preds = append(to.preds, b)
}

func (b *block) swapSuccs() {
	slices.Reverse(b.succs)
	slices.Reverse(b.odds)
}

// A tileFunc is the code of one tile: the lead's whole region, or a worker's share of one block.
type tileFunc struct {
	tile   int
	blocks []*block
	entry  label
}

// vregs is the virtual registers of a region. A value has the same one on every tile that holds it.
type vregs struct {
	info      []regalloc.VRegInfo
	constants map[constant]vreg
	values    map[vreg]op.Vector
}

type constant struct {
	class regalloc.Class
	value op.Vector
}

func newVRegs() *vregs {
	return &vregs{
		info:      []regalloc.VRegInfo{none: {Words: 1, Constant: true}, port: {Words: 1, Constant: true}},
		constants: map[constant]vreg{},
		values:    map[vreg]op.Vector{},
	}
}

func (r *vregs) add(info regalloc.VRegInfo) vreg {
	r.info = append(r.info, info)
	return vreg(len(r.info) - 1)
}

func classOf(t op.Type) regalloc.Class {
	if t == op.V128 {
		return vectorClass
	}
	return wordClass
}

func (r *vregs) ofType(t op.Type) vreg {
	return r.add(regalloc.VRegInfo{Class: classOf(t), Words: uint8(t.Slots()), Ref: t == op.Ref})
}

func (r *vregs) predicate() vreg { return r.add(regalloc.VRegInfo{Class: predicateClass, Words: 1}) }

func (r *vregs) constant(t op.Type, value op.Vector) vreg {
	key := constant{classOf(t), value}
	v, ok := r.constants[key]
	if !ok {
		v = r.add(regalloc.VRegInfo{Class: key.class, Words: uint8(t.Slots()), Constant: true})
		r.constants[key], r.values[v] = v, value
	}
	return v
}

func (r *vregs) word(bits uint64) vreg { return r.constant(op.I64, op.Vector{Lo: bits}) }

// countUses counts how often each virtual register is read.
func (c *compiler) countUses(f *tileFunc) []int32 {
	uses := make([]int32, len(c.regs.info))
	for _, first := range c.afterLoop {
		countReads(uses, first)
	}
	for _, b := range f.blocks {
		countReads(uses, b.instrs)
		for _, v := range b.args {
			uses[v]++
		}
	}
	return uses
}

func countReads(uses []int32, instrs []instr) {
	for i := range instrs {
		for v := range instrs[i].operands {
			uses[v]++
		}
		countReads(uses, instrs[i].redo)
	}
}
