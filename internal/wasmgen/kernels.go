package wasmgen

import (
	"math/rand/v2"
	"slices"

	"github.com/rawvm/rawvm/internal/op"
)

// The locals of a kernel besides its parameter and three counters.
const (
	integerSum = 4 + iota
	firstPointer
	floatSum = firstPointer + kernelArrays

	kernelArrays = 3
)

// A kernel is a nest over f64 arrays, of which it writes the first.
type kernel struct {
	nest
	// strides has each array's bytes for a trip of each loop.
	strides [kernelArrays][3]int
	// inPlace lets it read neighbours in the array that it writes, and plain keeps to operations that vectors have.
	inPlace, plain bool
}

// Kernels is a program of numerical loops: stencils, column walks, products, recurrences, triangles and loops that
// run until a value is reached. Its Entry is meant to be called with 0 to 3. On the last call arrays may overlap
// or leave the memory.
func Kernels(seed uint64) []byte {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 2)), types: []op.Type{op.I32, op.I64, op.F64}, globals: []op.Type{op.I32}}
	g.funcs = []signature{{[]op.Type{op.I32}, []op.Type{op.I64}}}
	b := &body{generator: g, locals: append(slices.Repeat([]op.Type{op.I32}, floatSum), op.F64)}
	b.bytes(2, floatSum-1, typeCodes[op.I32], 1, typeCodes[op.F64])
	b.fill(op.F64ConvertI32U)
	for range 1 + g.IntN(3) {
		k := &kernel{nest: nest{body: b, counters: 1}, inPlace: g.oneIn(2), plain: g.oneIn(2)}
		pick(g, k.grid, k.grid, k.product, k.triangle, k.line, k.search, k.columns)()
	}
	b.with(opLocalGet, floatSum)
	b.operation(op.I64TruncSatF64S)
	b.with(opLocalGet, integerSum)
	b.operation(op.I64ExtendI32U)
	b.operation(op.I64Xor)
	b.bytes(opEnd)
	return g.encode([][]byte{b.code})
}

// place sets the pointers to the arrays, given where they usually start.
func (k *kernel) place(starts ...int) {
	for i, start := range starts {
		k.i32(start)
		if k.oneIn(5) {
			k.i32(pick(k.generator, starts[0]+8, starts[0]-24, pages<<16-400, -64) - start)
			k.i32(0)
			k.isLastCall()
			k.bytes(opSelect)
			k.operation(op.I32Add)
		}
		k.with(opLocalSet, firstPointer+i)
	}
}

func (k *kernel) placeApart() { k.place(40<<10, 120<<10, 200<<10) }

// address writes that of an element some trips away in the first two loops, and gives the offset to use with it.
func (k *kernel) address(array, depth, rows, columns int) (offset int) {
	k.with(opLocalGet, firstPointer+array)
	for d := range depth + 1 {
		k.scaled(d, k.strides[array][d])
		k.operation(op.I32Add)
	}
	offset = pick(k.generator, 0, 0, 16)
	k.i32(rows*k.strides[array][0] + columns*k.strides[array][1] - offset)
	k.operation(op.I32Add)
	return offset
}

func (k *kernel) load(depth int) {
	array := 1 + k.IntN(kernelArrays-1)
	if k.inPlace && k.oneIn(2) {
		array = 0
	}
	k.access(op.F64Load, k.address(array, depth, pick(k.generator, -2, -1, 0, 0, 1), pick(k.generator, -1, 0, 0, 1)))
}

// formula writes a number. Unless it is plain, it is positive and finite.
func (k *kernel) formula(depth int) {
	k.load(depth)
	for range 1 + k.IntN(4) {
		k.load(depth)
		k.operation(pick(k.generator, op.F64Add, op.F64Add, op.F64Sub, op.F64Mul, op.F64Div))
	}
	if k.plain {
		return
	}
	k.operation(op.I32TruncSatF64S)
	k.scaled(depth, 7)
	k.operation(op.I32Xor)
	k.operation(op.F64ConvertI32U)
	if k.oneIn(3) {
		k.operation(op.F64Sqrt)
	}
}

func (k *kernel) assign(depth int) {
	offset := k.address(0, depth, 0, 0)
	k.formula(depth)
	k.access(op.F64Store, offset)
}

func (k *kernel) accumulate(depth int) {
	k.with(opLocalGet, floatSum)
	k.formula(depth)
	k.operation(op.F64Add)
	k.with(opLocalSet, floatSum)
}

// vary gives loops bounds that depend on the call or on each other, now and then.
func (k *kernel) vary(oneIn int) {
	if k.oneIn(oneIn) {
		k.streams = make([]stream, 1)
	}
}

func (k *kernel) grid() {
	k.trips = []int{8 + k.IntN(30), 12 + k.IntN(30)}
	byColumns := k.oneIn(2)
	for i := range k.strides {
		row, element := 8*(k.trips[1]+2), pick(k.generator, 8, 8, 8, -8)
		if k.strides[i] = [3]int{row, element}; byColumns != k.oneIn(6) {
			k.strides[i] = [3]int{element, 8 * (k.trips[0] + 3)}
		}
	}
	k.vary(4)
	k.placeApart()
	k.loop(0, func() {
		k.loop(1, func() {
			for range 1 + k.IntN(2) {
				k.assign(1)
			}
		})
	})
}

// columns walks down columns that are too long for a cache to hold until the next.
func (k *kernel) columns() {
	k.trips, k.inPlace = []int{8, 1600}, false
	k.strides = [kernelArrays][3]int{{pick(k.generator, 0, 8*1600), 8}, {8, 64}, {8, 72}}
	k.place(8<<10, 120<<10, 121<<10)
	k.loop(0, func() { k.loop(1, func() { k.assign(1) }) })
}

func (k *kernel) product() {
	k.trips = []int{2 + k.IntN(12), 2 + k.IntN(14), 12 + k.IntN(20)}
	k.strides = [kernelArrays][3]int{{8 * k.trips[1], 8}, {8 * k.trips[2], 0, 8}, {0, 8, 8 * k.trips[1]}}
	k.inPlace = k.oneIn(6)
	k.vary(4)
	k.placeApart()
	k.loop(0, func() {
		k.loop(1, func() {
			k.scaled(1, 1)
			k.operation(op.F64ConvertI32S)
			k.with(opLocalSet, floatSum)
			k.loop(2, func() { k.accumulate(2) })
			offset := k.address(0, 1, 0, 0)
			k.with(opLocalGet, floatSum)
			k.access(op.F64Store, offset)
		})
	})
}

// triangle is many small nests, each of which can be unrolled completely.
func (k *kernel) triangle() {
	k.trips = []int{10 + k.IntN(50), 1 + k.IntN(6), 1 + k.IntN(7)}
	k.strides = [kernelArrays][3]int{{400, 56, pick(k.generator, 0, 8)}, {64, 8, 8}, {0, 8, 56}}
	k.placeApart()
	k.loop(0, func() {
		k.loop(1, func() {
			k.vary(1)
			k.loop(2, func() { pick(k.generator, k.assign, k.accumulate)(2) })
			k.streams = nil
			k.assign(1)
		})
	})
}

func (k *kernel) line() {
	k.trips = []int{1 + k.IntN(2000)}
	for i := range k.strides {
		k.strides[i][0] = pick(k.generator, 8, 8, -8, 16, 0)
	}
	k.vary(2)
	k.placeApart()
	k.loop(0, func() {
		for range 1 + k.IntN(3) {
			pick(k.generator, k.assign, k.accumulate)(0)
		}
	})
}

// search runs until what it computes has some bits clear, with a division that may trap on every trip or on none.
func (k *kernel) search() {
	k.strides = [kernelArrays][3]int{{8}, {8}, {pick(k.generator, 8, 16, 0)}}
	k.placeApart()
	k.i32(0)
	k.with(opLocalSet, k.counters)
	k.bytes(opLoop, emptyBlockType)
	pick(k.generator, k.assign, k.accumulate)(0)
	k.with(opLocalGet, integerSum)
	k.scaled(0, 5)
	k.operation(op.I32Add)
	if k.oneIn(2) {
		k.i32(1000)
		k.with(opLocalGet, 0)
		k.i32(pick(k.generator, lastCall, 9))
		k.operation(op.I32Sub)
		k.operation(op.I32DivS)
		k.operation(op.I32Xor)
	}
	k.with(opLocalSet, integerSum)
	k.plain = false
	k.formula(0)
	k.operation(op.I32TruncSatF64U)
	k.with(opLocalGet, k.counters)
	k.i32(1)
	k.operation(op.I32Add)
	k.with(opLocalTee, k.counters)
	k.operation(op.I32Add)
	k.i32(pick(k.generator, 15, 127))
	k.operation(op.I32And)
	k.bytes(opBrIf, 0, opEnd)
}
