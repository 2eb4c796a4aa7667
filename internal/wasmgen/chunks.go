package wasmgen

import (
	"math/rand/v2"
	"slices"

	"github.com/rawvm/rawvm/internal/op"
)

// The memory of a program of Chunks: scratch, a permutation of the rows, an input and an output.
const (
	scratchAt, rowsAt, inputAt, outputAt = 1 << 10, 4 << 10, 16 << 10, 128 << 10
	numRows, arrayBytes                  = 256, 96 << 10
)

// The locals of its function, after the parameter.
const (
	chunkTrip = 1 + iota
	chunkColumn
	chunkRow
	chunkOutput
	chunkValue
	chunkCarried
	chunkSum
	chunkLargest
	chunkLocals
)

type chunked struct {
	*nest
	load, store op.Op
	// A row has so many elements, and lies pitch bytes from the next.
	columns, pitch int
}

// Chunks is a program of a loop over rows that are found through a table, so that only speculation can spread it.
// Its Entry is meant to be called with 0 to 3. On the last call rows may collide or overlap the input, and the loop
// may stop midway.
func Chunks(seed uint64) []byte {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 1)), types: []op.Type{op.I32, op.I64, op.F64}, globals: []op.Type{op.I32}}
	g.funcs = []signature{{[]op.Type{op.I32}, []op.Type{op.I64}}}
	b := &body{generator: g, locals: slices.Repeat([]op.Type{op.I32}, chunkLocals)}
	b.bytes(1, chunkLocals-1, typeCodes[op.I32])

	ops := pick(g, [2]op.Op{op.I32Load8U, op.I32Store8}, [2]op.Op{op.I32Load16S, op.I32Store16}, [2]op.Op{op.I32Load, op.I32Store},
		[2]op.Op{op.I64Load, op.I64Store}, [2]op.Op{op.V128Load, op.V128Store})
	c := &chunked{nest: &nest{body: b, counters: chunkTrip}, load: ops[0], store: ops[1], columns: 3 + g.IntN(16)}
	c.pitch = c.columns*c.width() + pick(g, 0, 0, 1, 8, 40)
	c.prepare()
	c.trips = []int{numRows - g.IntN(100), c.columns}
	b.bytes(opBlock, emptyBlockType)
	c.loop(0, c.trip)
	b.bytes(opEnd)
	b.with(opLocalGet, chunkTrip)
	for _, local := range []int{chunkValue, chunkCarried, chunkSum, chunkLargest} {
		c.apply(op.I32Rotl, 7)
		b.with(opLocalGet, local)
		b.operation(op.I32Xor)
	}
	b.operation(op.I64ExtendI32U)
	b.bytes(opEnd)
	return g.encode([][]byte{b.code})
}

func (c *chunked) width() int { return int(c.load.Info().Width) }

func (c *chunked) apply(o op.Op, constant int) {
	c.i32(constant)
	c.operation(o)
}

// late writes one constant on the last call, and another before.
func (c *chunked) late(last, before int) {
	c.i32(last)
	c.i32(before)
	c.isLastCall()
	c.bytes(opSelect)
}

// prepare fills the input and the table of rows.
func (c *chunked) prepare() {
	c.with(opLocalGet, 0)
	c.operation(op.I32Eqz)
	c.bytes(opIf, emptyBlockType)
	c.trips = []int{arrayBytes / 32}
	c.loop(0, func() {
		c.scaled(0, 32)
		c.scaled(0, 0x2545f491)
		c.access(op.I32Store, inputAt)
	})
	c.bytes(opEnd)
	c.trips = []int{numRows}
	c.loop(0, func() {
		c.scaled(0, 4)
		c.scaled(0, pick(c.generator, 1, 1, -1, 77))
		c.late(pick(c.generator, numRows-1, numRows-1, 127, 3), numRows-1)
		c.operation(op.I32And)
		c.apply(op.I32Mul, c.pitch)
		c.access(op.I32Store, rowsAt)
	})
	c.late(pick(c.generator, outputAt, outputAt, inputAt+c.pitch, pages<<16-20*c.pitch), outputAt+pick(c.generator, 0, 0, 3))
	c.with(opLocalSet, chunkOutput)
}

func (c *chunked) trip() {
	c.scaled(0, 4)
	c.access(op.I32Load, rowsAt)
	c.with(opLocalTee, chunkRow)
	c.with(opLocalGet, chunkCarried)
	c.operation(op.I32Xor)
	c.with(opLocalSet, chunkValue)
	if c.oneIn(2) { // what the next trip takes from this one's memory
		c.scaled(0, 32)
		c.access(op.I32Load, inputAt)
		c.with(opLocalSet, chunkCarried)
	}
	scratch := c.oneIn(3)
	if scratch {
		c.loop(1, func() {
			c.scaled(1, c.width())
			c.stir()
			c.write(scratchAt)
		})
	}
	c.loop(1, func() { c.column(scratch) })
	c.stop()
	c.reduce()
}

// stir gives the next value, which takes a while.
func (c *chunked) stir() {
	c.with(opLocalGet, chunkValue)
	for range 6 {
		c.apply(op.I32Mul, 69069)
		c.apply(op.I32Rotl, 1+c.IntN(31))
	}
	c.with(opLocalTee, chunkValue)
}

// write stores an i32 as an element.
func (c *chunked) write(offset int) {
	switch c.store {
	case op.I64Store:
		c.operation(op.I64ExtendI32S)
	case op.V128Store:
		c.operation(op.I32x4Splat)
	}
	c.access(c.store, offset)
}

// absorb adds the element at an address to the value.
func (c *chunked) absorb(offset int) {
	switch c.access(c.load, offset); c.load {
	case op.I64Load:
		c.operation(op.I32WrapI64)
	case op.V128Load:
		c.operation(op.I8x16Bitmask)
	}
	c.with(opLocalGet, chunkValue)
	c.operation(op.I32Add)
	c.with(opLocalSet, chunkValue)
}

func (c *chunked) column(scratch bool) {
	element := func() {
		c.scaled(1, c.width())
		c.with(opLocalGet, chunkRow)
		c.operation(op.I32Add)
	}
	output := func() {
		element()
		c.with(opLocalGet, chunkOutput)
		c.operation(op.I32Add)
	}
	for range c.IntN(4) {
		element()
		c.absorb(inputAt + c.IntN(3)*c.width())
	}
	if c.oneIn(4) { // more lines than a tile has room for
		c.stir()
		c.apply(op.I32And, 1<<16-c.width())
		c.absorb(inputAt)
	}
	if scratch {
		c.stir()
		c.apply(op.I32RemU, c.columns)
		c.apply(op.I32Mul, c.width())
		c.absorb(scratchAt)
	}
	if c.oneIn(2) {
		output()
		c.absorb(0)
	}
	sometimes := c.oneIn(4)
	if sometimes {
		c.stir()
		c.apply(op.I32And, 1)
		c.bytes(opIf, emptyBlockType)
	}
	output()
	c.stir()
	if c.write(0); sometimes {
		c.bytes(opEnd)
	}
	if c.oneIn(4) {
		c.reduce()
	}
}

func (c *chunked) stop() {
	switch c.IntN(6) {
	case 0:
		c.stopsNow()
		c.with(opBrIf, 1)
	case 1:
		c.i32(1)
		c.stopsNow()
		c.operation(op.I32Eqz)
		c.operation(op.I32DivU)
		c.bytes(opDrop)
	}
}

func (c *chunked) reduce() {
	if c.oneIn(2) {
		c.with(opLocalGet, chunkSum)
		c.with(opLocalGet, chunkValue)
		c.operation(pick(c.generator, op.I32Add, op.I32Xor, op.I32Sub))
		c.with(opLocalSet, chunkSum)
	}
	if c.oneIn(3) {
		for range 2 {
			c.with(opLocalGet, chunkValue)
			c.with(opLocalGet, chunkLargest)
		}
		c.operation(pick(c.generator, op.I32GtS, op.I32GeU))
		c.bytes(opSelect)
		c.with(opLocalSet, chunkLargest)
	}
}
