package wasmgen

import (
	"math/rand/v2"
	"slices"

	"github.com/rawvm/rawvm/internal/op"
)

// Branches is a program of hot loops full of short, unpredictable branches: nests of them, chains of && and ||,
// short inner loops and switches. Many sides hold a load or a division that would trap if it ran when its condition
// is false. Its Entry is meant to be called with 0 to 3, and on the last call one of those may really trap.
func Branches(seed uint64) []byte {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 2)), types: []op.Type{op.I32, op.I32, op.I32, op.I64, op.F32, op.F64}}
	if g.oneIn(4) {
		g.types = append(g.types, op.V128)
	}
	g.globals = g.someTypes(pick(g, 2, 40))
	g.funcs = []signature{{[]op.Type{op.I32}, []op.Type{op.I64}}}

	// The argument, the source of chance and the loops' counters come after the locals that any statement may set.
	declared := slices.Concat(g.types, g.someTypes(pick(g, 2, 8, 24)))
	b := &body{generator: g, locals: slices.Concat([]op.Type{op.I32}, declared)}
	w := brancher{body: b, call: len(b.locals) + maxLoopDepth, chance: len(b.locals) + maxLoopDepth + 1, fails: g.oneIn(3)}
	b.index(len(declared) + 1)
	for _, t := range declared {
		b.bytes(1, typeCodes[t])
	}
	b.bytes(maxLoopDepth+2, typeCodes[op.I32])
	b.with(opLocalGet, 0)
	b.with(opLocalTee, w.call)
	b.with(opLocalSet, w.chance)
	b.loadLocals(1)
	for range 1 + g.IntN(2) {
		b.countedLoop(pick(g, 20, 45), func() {
			for range 1 + g.IntN(4) {
				w.shape(2)
			}
		})
	}
	b.showState(true)
	b.expression(op.I64, 1, false)
	b.bytes(opEnd)
	return g.encode([][]byte{b.code})
}

type brancher struct {
	*body
	call, chance int
	// fails lets a protected operation trap late in the last call.
	fails bool
}

// random writes the next of a sequence of numbers, cut down to some bits.
func (w brancher) random(mask int) {
	w.with(opLocalGet, w.chance)
	w.i32(1103515245)
	w.operation(op.I32Mul)
	w.i32(12345)
	w.operation(op.I32Add)
	w.with(opLocalTee, w.chance)
	w.i32(16)
	w.operation(op.I32ShrU)
	w.i32(mask)
	w.operation(op.I32And)
}

func (w brancher) condition() {
	switch w.IntN(5) {
	case 0:
		w.random(pick(w.generator, 1, 3))
	case 1:
		w.condition()
		w.operation(op.I32Eqz)
	case 2:
		w.comparison()
		w.comparison()
		w.operation(pick(w.generator, op.I32And, op.I32Or))
	default:
		w.comparison()
	}
}

func (w brancher) comparison() {
	if w.oneIn(3) {
		o := w.anyOp(func(info *op.Info) bool {
			return info.Flags&(op.Compares|op.Vectors) == op.Compares && slices.Contains(w.types, info.Args[0])
		})
		for _, t := range o.Info().Args {
			w.expression(t, 0, true)
		}
		w.operation(o)
		return
	}
	w.random(7)
	w.i32(1 + w.IntN(6))
	w.operation(pick(w.generator, op.I32LtU, op.I32GeS, op.I32Ne))
}

func (w brancher) side(depth int) {
	for range pick(w.generator, 1, 1, 2, 4) {
		switch choice := w.IntN(8); {
		case choice < 2 && depth > 0:
			w.shape(depth - 1)
		case choice < 5:
			local := w.IntN(len(w.locals))
			w.expression(w.locals[local], w.IntN(3), choice < 4)
			w.with(opLocalSet, local)
		case choice == 5:
			w.statement(0)
		case choice == 6:
			w.rare()
		default:
			store := w.anyOp(func(info *op.Info) bool { return info.Flags&op.Stores != 0 })
			w.random(pick(w.generator, 0x1f, 0x7ff8))
			w.expression(store.Info().Args[1], 0, true)
			w.operation(store)
		}
	}
}

// isLate writes whether this is one of the last trips of the last call.
func (w brancher) isLate() {
	w.with(opLocalGet, w.call)
	w.i32(lastCall)
	w.operation(op.I32Eq)
	w.with(opLocalGet, len(w.locals))
	w.i32(8)
	w.operation(op.I32LtU)
	w.operation(op.I32And)
}

// rare writes a path that is cut off when the loop is compiled.
func (w brancher) rare() {
	w.isLate()
	w.bytes(opIf, emptyBlockType)
	w.assign(true)
	w.bytes(opEnd)
}

// protected writes an operation that traps on a zero, under a test that its operand is not zero.
func (w brancher) protected() {
	operand := w.variable(w.locals, op.I32)
	w.random(3)
	w.with(opLocalTee, operand)
	if w.fails {
		w.isLate()
		w.operation(op.I32Or)
	}
	w.bytes(opIf, emptyBlockType)
	if w.oneIn(3) {
		w.i32(1000)
		w.with(opLocalGet, operand)
		w.operation(op.I32DivU)
	} else {
		w.with(opLocalGet, operand)
		w.i32(1)
		w.operation(op.I32Sub)
		w.operation(pick(w.generator, op.I32Load, op.I32Load8U, op.I32Load16S))
	}
	if w.oneIn(2) {
		w.i32(0x3ff)
		w.operation(op.I32And)
		w.operation(pick(w.generator, op.I32Load, op.I32Load8S))
	}
	w.with(opLocalSet, operand)
	w.bytes(opEnd)
}

func (w brancher) shape(depth int) {
	switch w.IntN(8) {
	case 0, 1:
		w.protected()
	case 2:
		w.chain(depth)
	case 3:
		w.bytes(opBlock, emptyBlockType)
		w.countedLoop(3, func() {
			w.condition()
			w.with(opBrIf, 1)
			w.side(0)
		})
		w.bytes(opEnd)
	case 4:
		w.branchTable(1)
	default:
		w.condition()
		w.bytes(opIf, emptyBlockType)
		if w.side(depth); w.oneIn(2) {
			w.bytes(opElse)
			w.side(depth)
		}
		w.bytes(opEnd)
	}
}

// chain writes several tests that all skip to the same other side.
func (w brancher) chain(depth int) {
	w.bytes(opBlock, emptyBlockType, opBlock, emptyBlockType)
	for range 2 + w.IntN(2) {
		w.condition()
		w.with(opBrIf, 0)
	}
	w.side(depth)
	w.with(opBr, 1)
	w.bytes(opEnd)
	w.side(0)
	w.bytes(opEnd)
}
