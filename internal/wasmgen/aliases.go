package wasmgen

import (
	"math/rand/v2"
	"slices"

	"github.com/rawvm/rawvm/internal/op"
)

// The locals of a kernel. Its parameters are the pointers, the trips, and whether this is the odd call.
const (
	pointers                           = 4
	tripsLocal, oddLocal               = pointers, pointers + 1
	outerLocal, innerLocal, indexLocal = pointers + 2, pointers + 3, pointers + 4
	sumLocal                           = pointers + 5
)

// Each pointer has an area of memory to itself, except on the odd call. The first holds the globals and the sum.
const areaBytes, oddCall = 8 << 10, 2

// A spot is an address that a kernel keeps coming back to: a pointer, or else a constant, plus a multiple of a local.
type spot struct {
	pointer, local, times, constant int
	load, store                     op.Op
}

type aliasing struct {
	*body
	spots []spot
	// depth counts the labels between the current statement and the block around the inner loop.
	depth int
	// plain keeps calls and divisions out, which would stop stores from moving.
	plain bool
}

// Aliases is a program whose loops read and write a few fields, arrays and globals again and again. Its Entry is
// meant to be called with 0 to 3. On call 2, pointers and indices that had been apart may collide or leave the
// memory, and paths run that never had.
func Aliases(seed uint64) []byte {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 2)), types: []op.Type{op.I32, op.I64, op.F32, op.F64}, globals: []op.Type{op.I32, op.I32}}
	i32s := func(n int) []op.Type { return slices.Repeat([]op.Type{op.I32}, n) }
	g.funcs = []signature{{i32s(1), i32s(1)}, {i32s(pointers + 2), i32s(1)}, {i32s(1), []op.Type{op.I64}}}
	return g.encode([][]byte{g.aliasHelper(), g.aliasKernel(), g.aliasEntry()})
}

// aliasHelper reads what its parameter points to, and may write that or a global. It may be too large to inline.
func (g *generator) aliasHelper() []byte {
	b := &body{generator: g}
	b.bytes(0)
	for range pick(g, 1, 70) {
		b.with(opLocalGet, 0)
		b.access(op.I32Load, 0)
		b.bytes(opDrop)
	}
	switch g.IntN(4) {
	case 0:
		b.with(opLocalGet, 0)
		b.with(opGlobalGet, 0)
		b.access(op.I32Store, 4)
	case 1:
		b.with(opLocalGet, 0)
		b.with(opGlobalSet, 1)
	}
	b.with(opLocalGet, 0)
	b.access(op.I32Load, 0)
	b.bytes(opEnd)
	return b.code
}

func (g *generator) aliasEntry() []byte {
	b := &body{generator: g}
	b.bytes(0)
	isOdd := func() {
		b.with(opLocalGet, 0)
		b.i32(oddCall)
		b.operation(op.I32Eq)
	}
	for i := range g.globals {
		b.i32(4 * i)
		b.with(opGlobalGet, i)
		b.access(op.I32Store, 0)
	}
	area := func(i int) int { return (i+1)*areaBytes + areaBytes/2 }
	// Pointers and trips that vary are not taken for constants.
	drift, trips := pick(g, 0, 8, 8), 10+g.IntN(40)
	b.i32(0)
	for call := range 8 {
		for i := range pointers {
			if call > 4 && g.oneIn(5) {
				collides := area(g.IntN(pointers)) + drift*call + pick(g, 0, 0, 0, 1, -3, 4, 8, -8, 40, 8*trips-8)
				b.i32(pick(g, collides, collides, collides, collides, pages<<16-g.IntN(200), -g.IntN(40)))
				b.i32(area(i) + drift*call)
				isOdd()
				b.bytes(opSelect)
			} else {
				b.i32(area(i) + drift*call)
			}
		}
		b.i32(trips + drift*call%3)
		isOdd()
		b.with(opCall, 1)
		b.operation(op.I32Xor)
	}
	b.operation(op.I64ExtendI32U)
	b.bytes(opEnd)
	return b.code
}

func (g *generator) aliasKernel() []byte {
	k := &aliasing{body: &body{generator: g}, plain: g.oneIn(2)}
	k.bytes(1, sumLocal-oddLocal, typeCodes[op.I32])
	for i := range 2 + g.IntN(5) {
		s := spot{pointer: pick(g, i%pointers, i%pointers, g.IntN(pointers), -1), constant: 8 * g.IntN(3)}
		s.local, s.times = pick(g, innerLocal, innerLocal, outerLocal, indexLocal), pick(g, 0, 0, 8, 16, -8)
		s.store = k.anyOp(func(info *op.Info) bool { return info.Flags&op.Stores != 0 })
		s.load = k.anyOp(func(info *op.Info) bool { return info.Flags&op.Loads != 0 && info.Width == s.store.Info().Width })
		k.spots = append(k.spots, s)
	}
	k.counted(outerLocal, func() { k.i32(3) }, func() {
		k.steps(g.IntN(3))
		k.bytes(opBlock, emptyBlockType)
		k.counted(innerLocal, func() { k.with(opLocalGet, tripsLocal) }, func() {
			k.chooseIndex()
			k.depth = 1
			k.steps(2 + g.IntN(6))
			k.depth = 0
		})
		k.bytes(opEnd)
		k.steps(g.IntN(3))
	})
	k.with(opLocalGet, sumLocal)
	k.bytes(opEnd)
	return k.code
}

func (k *aliasing) counted(counter int, bound, contents func()) {
	k.i32(0)
	k.with(opLocalSet, counter)
	k.bytes(opLoop, emptyBlockType)
	contents()
	k.with(opLocalGet, counter)
	k.i32(1)
	k.operation(op.I32Add)
	k.with(opLocalTee, counter)
	bound()
	k.operation(pick(k.generator, op.I32Ne, op.I32LtS))
	k.bytes(opBrIf, 0, opEnd)
}

// chooseIndex sets an index that no analysis can follow. It keeps clear of the fields, except on the odd call.
func (k *aliasing) chooseIndex() {
	k.with(opLocalGet, innerLocal)
	k.access(op.I32Load8U, 100)
	k.i32(7)
	k.operation(op.I32And)
	if k.oneIn(2) {
		k.with(opLocalGet, oddLocal)
		k.operation(op.I32Eqz)
		k.i32(6)
		k.operation(op.I32Shl)
	} else {
		k.i32(64)
		k.with(opLocalGet, oddLocal)
		k.i32(6)
		k.operation(op.I32Mul)
		k.operation(op.I32Shl)
		k.i32(pick(k.generator, 1<<12, 1<<13))
		k.operation(op.I32RemS)
	}
	k.operation(op.I32Add)
	k.with(opLocalSet, indexLocal)
}

// address writes a spot's address, and gives the offset to use with it.
func (k *aliasing) address(s spot) int {
	offset := pick(k.generator, 8, 8, 8, 8, 8, 0)
	if s.pointer < 0 {
		k.i32((pointers+1)*areaBytes + areaBytes/2)
	} else {
		k.with(opLocalGet, s.pointer)
	}
	k.with(opLocalGet, s.local)
	k.i32(s.times)
	k.operation(op.I32Mul)
	k.operation(op.I32Add)
	k.i32(s.constant - offset)
	k.operation(op.I32Add)
	return offset
}

// The conversions that lead from each type to an i32, and back.
var (
	narrowings = map[op.Type][]op.Op{
		op.I64: {op.I64Popcnt, op.I32WrapI64}, op.F32: {op.I32ReinterpretF32}, op.F64: {op.I64ReinterpretF64, op.I32WrapI64},
	}
	widenings = map[op.Type][]op.Op{op.I64: {op.I64ExtendI32S}, op.F32: {op.F32ConvertI32S}, op.F64: {op.F64ConvertI32S}}
)

func (k *aliasing) convert(conversions []op.Op) {
	for _, o := range conversions {
		k.operation(o)
	}
}

func (k *aliasing) read(s spot) {
	if k.oneIn(8) {
		s.load = k.anyOp(func(info *op.Info) bool { return info.Flags&op.Loads != 0 })
	}
	k.access(s.load, k.address(s))
	k.convert(narrowings[s.load.Info().Result])
}

// mix adds the i32 on the stack to the sum, in a way that depends on the order, and leaves the sum there.
func (k *aliasing) mix() {
	k.with(opLocalGet, sumLocal)
	k.i32(-77)
	k.operation(op.I32Mul)
	k.operation(op.I32Add)
	k.with(opLocalGet, innerLocal)
	k.operation(op.I32Add)
	k.with(opLocalTee, sumLocal)
}

// late writes whether this is a trip in the middle of the odd call.
func (k *aliasing) late() {
	k.with(opLocalGet, innerLocal)
	k.i32(7)
	k.operation(op.I32Eq)
	k.with(opLocalGet, oddLocal)
	k.operation(op.I32And)
}

func (k *aliasing) steps(n int) {
	for range n {
		k.step(pick(k.generator, k.spots...))
	}
}

func (k *aliasing) step(s spot) {
	switch choice := k.IntN(16); {
	case choice < 6:
		offset := k.address(s)
		if k.oneIn(4) {
			k.i32(choice)
		} else {
			k.read(pick(k.generator, s, s, k.spots[0]))
		}
		k.mix()
		k.convert(widenings[s.store.Info().Args[1]])
		k.access(s.store, offset)
	case choice < 8:
		global := k.IntN(len(k.globals))
		k.with(opGlobalGet, global)
		k.mix()
		k.with(opGlobalSet, global)
	case choice < 10 && k.depth > 0 && k.depth < 3:
		k.conditional()
	case choice == 10 && k.depth > 0:
		k.late()
		k.with(opBrIf, k.depth)
	case choice == 11 && !k.plain:
		k.i32(1)
		k.late()
		k.operation(op.I32Eqz)
		k.operation(op.I32DivU)
		k.bytes(opDrop)
	case choice == 12 && !k.plain:
		k.address(s)
		k.with(opCall, 0)
		k.mix()
		k.bytes(opDrop)
	default:
		k.read(s)
		k.mix()
		k.bytes(opDrop)
	}
}

func (k *aliasing) conditional() {
	switch k.IntN(3) {
	case 0:
		k.late()
	case 1:
		// On the odd call a bad pointer may never be used.
		k.with(opLocalGet, oddLocal)
		k.with(opLocalGet, innerLocal)
		k.i32(3)
		k.operation(op.I32And)
		k.operation(op.I32Eqz)
		k.operation(op.I32Or)
		k.operation(op.I32Eqz)
	default:
		k.with(opLocalGet, sumLocal)
		k.i32(4)
		k.operation(op.I32And)
	}
	k.depth++
	k.bytes(opIf, emptyBlockType)
	if k.steps(1 + k.IntN(2)); k.oneIn(2) {
		k.bytes(opElse)
		k.steps(1)
	}
	k.bytes(opEnd)
	k.depth--
}
