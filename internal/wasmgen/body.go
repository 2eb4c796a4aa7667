package wasmgen

import (
	"slices"

	"github.com/rawvm/rawvm/internal/op"
)

// The opcodes that are not in package op's table.
const (
	opBlock, opLoop, opIf, opElse, opEnd      = 0x02, 0x03, 0x04, 0x05, 0x0b
	opBr, opBrIf, opBrTable                   = 0x0c, 0x0d, 0x0e
	opCall, opCallIndirect, opDrop, opSelect  = 0x10, 0x11, 0x1a, 0x1b
	opLocalGet, opLocalSet, opLocalTee        = 0x20, 0x21, 0x22
	opGlobalGet, opGlobalSet, opMemoryGrow    = 0x23, 0x24, 0x40
	opI32Const, opI64Const                    = 0x41, 0x42
	opF32Const, opF64Const                    = 0x43, 0x44
	prefixBulk, opMemoryCopy, opMemoryFill    = 0xfc, 10, 11
	prefixVector, opV128Const, emptyBlockType = 0xfd, 12, 0x40
)

const maxLoopDepth = 2

// body writes one function. Its locals are followed by a counter for each depth of loop.
type body struct {
	*generator
	code
	locals []op.Type
	loops  int
	// calls is how many more it may make, which bounds the program's time.
	calls int
}

func (g *generator) function(s signature, entry bool) []byte {
	declared := slices.Concat(g.types, g.someTypes(pick(g, 2, 10, 30, 80, 260)))
	b := &body{generator: g, locals: slices.Concat(s.params, declared), calls: 2}
	b.index(len(declared) + 1)
	for _, t := range declared {
		b.bytes(1, typeCodes[t])
	}
	b.bytes(maxLoopDepth, typeCodes[op.I32])
	b.loadLocals(len(s.params))
	if entry {
		b.loop(func() { b.statements(3) })
	}
	b.statements(3)
	b.showState(entry)
	for _, t := range s.results {
		b.expression(t, 1, false)
	}
	b.bytes(opEnd)
	return b.code
}

// loadLocals gives the locals from one on some value.
func (b *body) loadLocals(from int) {
	for i := from; i < len(b.locals); i++ {
		b.i32(b.IntN(1000))
		b.operation(b.anyOp(func(info *op.Info) bool { return info.Flags&op.Loads != 0 && info.Result == b.locals[i] }))
		b.with(opLocalSet, i)
	}
}

// showState stores every local, which keeps it live to the end, and perhaps every global.
func (b *body) showState(globals bool) {
	show := func(variables []op.Type, get byte, at int) {
		for i, t := range variables {
			b.i32(at + 16*i)
			b.with(get, i)
			b.operation(b.anyOp(func(info *op.Info) bool { return info.Flags&op.Stores != 0 && info.Args[1] == t }))
		}
	}
	if show(b.locals, opLocalGet, 2048); globals {
		show(b.globals, opGlobalGet, 16384)
	}
}

func (b *body) with(opcode byte, index int) {
	b.bytes(opcode)
	b.index(index)
}

func (b *body) i32(n int) {
	b.bytes(opI32Const)
	b.signed(int64(n))
}

// anyOp picks an operation on the types in use that fits.
func (b *body) anyOp(fits func(*op.Info) bool) op.Op {
	for {
		o := op.Op(1 + b.IntN(int(op.Count)-1))
		info := o.Info()
		if fits(info) && !slices.Contains(info.Args, op.Ref) && (!o.Has(op.Vectors) || slices.Contains(b.types, op.V128)) {
			return o
		}
	}
}

// operation writes an operation and its immediates.
func (b *body) opcode(o op.Op) {
	if code := o.Info().Code; code>>16 != 0 {
		b.with(byte(code>>16), int(code&0xffff))
	} else {
		b.bytes(byte(code))
	}
}

func (b *body) operation(o op.Op) {
	b.opcode(o)
	switch info := o.Info(); {
	case o.Has(op.Loads | op.Stores):
		b.with(0, pick(b.generator, 0, 0, 4, 8, 16, 253))
	case o == op.I8x16Shuffle:
		for range 16 {
			b.bytes(byte(b.IntN(32)))
		}
	case info.Lanes != 0:
		b.bytes(byte(b.IntN(int(info.Lanes))))
	}
}

// variable picks the index of one of the variables of a type, of which there must be one.
func (b *body) variable(variables []op.Type, t op.Type) int {
	start := b.IntN(len(variables))
	for i := range variables {
		if at := (start + i) % len(variables); variables[at] == t {
			return at
		}
	}
	return 0
}

func (b *body) masked(mask int) {
	b.expression(op.I32, 1, false)
	if b.loops > 0 && b.oneIn(2) {
		b.counter()
		b.i32(pick(b.generator, 1, 8, 136, 0x10000))
		b.operation(op.I32Mul)
		b.operation(op.I32Add)
	}
	b.i32(mask)
	b.operation(op.I32And)
}

func (b *body) counter() { b.with(opLocalGet, len(b.locals)+b.loops-1) }

func (b *body) address() {
	switch {
	case b.traps && b.oneIn(30):
		b.masked(pick(b.generator, 0x3ffff, 0x4007f))
	case b.oneIn(6):
		b.i32(b.IntN(512))
	default:
		b.masked(pick(b.generator, 0x1ff, 0x1f8, 0x300ff, 0x1fff0, 0x1ffff))
	}
}

// expression writes a value. A quiet one is plain arithmetic on locals.
func (b *body) expression(t op.Type, depth int, quiet bool) {
	switch choice := b.IntN(12); {
	case depth == 0 && choice < 2:
		b.constant(&b.code, t)
	case depth == 0:
		local := b.variable(b.locals, t)
		b.with(opLocalGet, local)
	case choice == 0:
		b.expression(t, depth-1, quiet)
		b.expression(t, depth-1, quiet)
		b.expression(op.I32, depth-1, quiet)
		b.bytes(opSelect)
	case choice <= 2 && !quiet:
		b.address()
		b.operation(b.anyOp(func(info *op.Info) bool { return info.Flags&op.Loads != 0 && info.Result == t }))
	case choice == 3 && !quiet && slices.Contains(b.globals, t):
		global := b.variable(b.globals, t)
		b.with(opGlobalGet, global)
	default:
		b.arithmetic(t, depth, quiet)
	}
}

func (b *body) arithmetic(t op.Type, depth int, quiet bool) {
	shunned := op.Loads | op.Stores
	if !b.traps || quiet || !b.oneIn(8) {
		shunned |= op.Traps
	}
	if t != op.V128 && (quiet || !b.oneIn(4)) {
		shunned |= op.Vectors
	}
	o := b.anyOp(func(info *op.Info) bool { return info.Flags&shunned == 0 && info.Result == t })
	if t == op.I32 && b.oneIn(4) {
		o = pick(b.generator, op.I32And, op.I32Shl, op.I32ShrU, op.I32Add, op.I32WrapI64)
	}
	args := o.Info().Args
	if o == op.I8x16Shuffle {
		args = args[:2]
	}
	for _, arg := range args {
		b.expression(arg, b.IntN(depth), quiet)
	}
	b.operation(o)
}

func (b *body) assign(quiet bool) {
	local := b.IntN(len(b.locals))
	b.expression(b.locals[local], b.IntN(4), quiet)
	b.with(opLocalSet, local)
}

func (b *body) statements(depth int) {
	for range 1 + b.IntN(5) {
		b.statement(depth)
	}
}

func (b *body) statement(depth int) {
	switch choice := b.IntN(10 + 7*min(depth, 1)); {
	case choice < 3:
		b.assign(false)
	case choice < 6:
		store := b.anyOp(func(info *op.Info) bool { return info.Flags&op.Stores != 0 })
		b.address()
		b.expression(store.Info().Args[1], 2, false)
		b.operation(store)
	case choice == 6:
		global := b.IntN(len(b.globals))
		b.expression(b.globals[global], 2, false)
		b.with(opGlobalSet, global)
	case choice == 7:
		b.bulk()
	case choice < 10:
		b.call()
	case choice < 12:
		b.conditional(depth)
	case choice == 12:
		b.branchTable(depth)
	case choice == 13:
		b.longBlock()
	case choice == 14:
		b.loop(b.longBlock)
	default:
		b.loop(func() { b.statements(depth - 1) })
	}
}

func (b *body) longBlock() {
	for range 30 + b.IntN(100) {
		switch {
		case b.oneIn(60):
			b.statement(0)
		case b.oneIn(60):
			b.conditional(1)
		default:
			b.assign(true)
		}
	}
}

func (b *body) bulk() {
	if b.oneIn(10) {
		b.masked(1)
		b.bytes(opMemoryGrow, 0, opDrop)
		return
	}
	b.address()
	b.address()
	b.masked(pick(b.generator, 7, 31, 511))
	if b.oneIn(2) {
		b.bytes(prefixBulk, opMemoryCopy, 0, 0)
	} else {
		b.bytes(prefixBulk, opMemoryFill, 0)
	}
}

func (b *body) call() {
	if len(b.funcs) == 0 || b.calls == 0 || b.loops > 1 {
		return
	}
	b.calls--
	callee := b.IntN(len(b.funcs))
	for _, t := range b.funcs[callee].params {
		b.expression(t, 0, false)
	}
	if b.oneIn(2) {
		b.with(opCall, callee)
	} else {
		b.i32(callee)
		b.with(opCallIndirect, callee)
		b.bytes(0)
	}
	for _, t := range slices.Backward(b.funcs[callee].results) {
		local := b.variable(b.locals, t)
		b.with(opLocalSet, local)
	}
}

func (b *body) conditional(depth int) {
	if b.loops > 0 && b.oneIn(2) {
		// Counters count down, so this side first runs when the loop has nearly ended.
		b.counter()
		b.i32(2)
		b.operation(op.I32Eq)
	} else {
		b.masked(pick(b.generator, 1, 3, -1))
	}
	b.bytes(opIf, emptyBlockType)
	b.statements(depth - 1)
	if b.oneIn(3) {
		b.bytes(opElse)
		b.statements(depth - 1)
	}
	b.bytes(opEnd)
}

func (b *body) branchTable(depth int) {
	const arms = 4
	for range arms {
		b.bytes(opBlock, emptyBlockType)
	}
	b.masked(7)
	b.with(opBrTable, 5)
	for range 6 {
		b.index(b.IntN(arms))
	}
	for outside := arms - 1; outside > 0; outside-- {
		b.bytes(opEnd)
		b.statement(depth - 1)
		if b.oneIn(2) {
			b.with(opBr, outside-1)
		}
	}
	b.bytes(opEnd)
}

func (b *body) loop(contents func()) {
	if b.loops == maxLoopDepth {
		contents()
		return
	}
	b.countedLoop(pick(b.generator, 1, 3, 6, 12), contents)
}

// countedLoop writes a loop whose counter runs down from trips. There must be a counter left.
func (b *body) countedLoop(trips int, contents func()) {
	counter := len(b.locals) + b.loops
	b.i32(trips)
	b.with(opLocalSet, counter)
	b.bytes(opLoop, emptyBlockType)
	b.loops++
	contents()
	b.counter()
	b.loops--
	b.i32(1)
	b.operation(op.I32Sub)
	b.with(opLocalTee, counter)
	b.bytes(opBrIf, 0, opEnd)
}
