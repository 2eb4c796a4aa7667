package wasmgen

import (
	"math/rand/v2"
	"slices"

	"github.com/rawvm/rawvm/internal/op"
)

// Each array of a nest starts in the middle of a region of its own, unless the last call moves it.
const (
	regions, regionBytes = 5, 48 << 10
	lastCall             = 3
)

// A stream is an array of a nest: its elements, and how many bytes it moves on a trip of each loop.
type stream struct {
	pointer     int
	load, store op.Op
	strides     []int
	// reach is how far from that place its accesses may lie, in elements and in trips of the outermost loop.
	reach, halo int
	written     bool
}

type nest struct {
	*body
	trips   []int
	streams []stream
	// counters is the first of the locals that count each loop's trips, and sum an i32 that the body adds to.
	counters, sum int
	// stops allows the body to trap or to leave, and carries to use what earlier trips computed.
	stops, carries bool
}

// Streams is a program of loop nests over arrays: stencils, column walks, tables and reductions, forwards and
// backwards. Its Entry is meant to be called with 0 to 3. On the last call arrays may overlap or leave the memory,
// and loops may stop midway.
func Streams(seed uint64) []byte {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 1)), types: []op.Type{op.I32, op.I64, op.F64}, globals: []op.Type{op.I32}}
	g.funcs = []signature{{[]op.Type{op.I32}, []op.Type{op.I64}}}
	b := &body{generator: g, locals: slices.Repeat([]op.Type{op.I32}, 5+regions)}
	b.bytes(1, byte(len(b.locals)-1), typeCodes[op.I32])

	b.fill(op.F64ConvertI32S)
	for range 1 + g.IntN(3) {
		(&nest{body: b, counters: 1, sum: 4, stops: g.oneIn(4), carries: g.oneIn(2)}).write()
	}
	b.with(opLocalGet, 4)
	b.operation(op.I64ExtendI32U)
	b.bytes(opEnd)
	return g.encode([][]byte{b.code})
}

// fill gives the regions their contents on the first call: scattered integers, converted to f64s.
func (b *body) fill(convert op.Op) {
	n := &nest{body: b, trips: []int{regions * regionBytes / 8}, counters: 1}
	b.with(opLocalGet, 0)
	b.operation(op.I32Eqz)
	b.bytes(opIf, emptyBlockType)
	n.loop(0, func() {
		n.scaled(0, 8)
		n.scaled(0, 0x2545f491)
		b.operation(convert)
		b.access(op.F64Store, 0)
	})
	b.bytes(opEnd)
}

func (b *body) access(o op.Op, offset int) {
	b.opcode(o)
	b.with(0, offset)
}

func (n *nest) write() {
	n.trips = pick(n.generator, []int{1 + n.IntN(1500)}, []int{1 + n.IntN(70), 1 + n.IntN(30)}, []int{1 + n.IntN(40), 1 + n.IntN(6), 1 + n.IntN(8)})
	for i := range 1 + n.IntN(regions) {
		n.streams = append(n.streams, n.newStream(5+i))
		n.i32(i*regionBytes + regionBytes/2 + pick(n.generator, 0, 0, 8, 3))
		if n.oneIn(6) {
			n.i32(pick(n.generator, -regionBytes, regionBytes-40, -regionBytes/2, (regions-i)*regionBytes-8000))
			n.i32(0)
			n.isLastCall()
			n.bytes(opSelect)
			n.operation(op.I32Add)
		}
		n.with(opLocalSet, 5+i)
	}
	n.streams[0].written = true
	n.bytes(opBlock, emptyBlockType)
	n.level(0)
	n.bytes(opEnd)
}

func (n *nest) isLastCall() {
	n.with(opLocalGet, 0)
	n.i32(lastCall)
	n.operation(op.I32Eq)
}

func (n *nest) newStream(pointer int) stream {
	ops := pick(n.generator, [2]op.Op{op.I32Load8U, op.I32Store8}, [2]op.Op{op.I32Load, op.I32Store}, [2]op.Op{op.F64Load, op.F64Store})
	s := stream{pointer: pointer, load: ops[0], store: ops[1], strides: make([]int, len(n.trips)), written: n.oneIn(3)}
	if n.carries || !s.written && pointer > 5 {
		s.reach, s.halo = pick(n.generator, 0, 1, 3), pick(n.generator, 0, 0, 1, 2)
	}
	// Loops walk the array's dimensions in some order, or not at all, with some padding.
	order, size := n.Perm(len(n.trips)), int(s.load.Info().Width)
	if !n.oneIn(4) {
		slices.SortFunc(order, func(a, b int) int { return b - a })
	}
	for _, depth := range order {
		if !n.oneIn(8) {
			s.strides[depth] = size * pick(n.generator, 1, 1, 1, -1)
			size *= n.trips[depth] + pick(n.generator, 0, 0, 2)
		}
	}
	return s
}

// scaled writes a multiple of a loop's counter.
func (n *nest) scaled(depth, times int) {
	n.with(opLocalGet, n.counters+depth)
	n.i32(times)
	n.operation(op.I32Mul)
}

func (n *nest) loop(depth int, contents func()) {
	counter := n.counters + depth
	n.i32(0)
	n.with(opLocalSet, counter)
	n.bytes(opLoop, emptyBlockType)
	contents()
	n.with(opLocalGet, counter)
	n.i32(1)
	n.operation(op.I32Add)
	n.with(opLocalTee, counter)
	test := pick(n.generator, op.I32Ne, op.I32LtS, op.I32LtU)
	switch n.i32(n.trips[depth]); {
	case test == op.I32Ne || len(n.streams) == 0:
	case depth == 0 && n.oneIn(2): // fewer trips on each call
		n.with(opLocalGet, 0)
		n.operation(op.I32ShrU)
	case depth > 0 && n.oneIn(3): // a triangle
		n.with(opLocalGet, counter-1)
		n.operation(op.I32Sub)
		test = op.I32LtS
	}
	n.operation(test)
	n.bytes(opBrIf, 0, opEnd)
}

func (n *nest) level(depth int) {
	n.loop(depth, func() {
		if depth+1 < len(n.trips) {
			n.level(depth + 1)
			if !n.oneIn(3) {
				return
			}
		}
		for range 1 + n.IntN(3) {
			n.update(depth)
		}
	})
}

// element writes an address in a stream, and gives the offset to use with it.
func (n *nest) element(s *stream, depth int) (offset int) {
	width := int(s.load.Info().Width)
	n.with(opLocalGet, s.pointer)
	for d := range depth + 1 {
		n.scaled(d, s.strides[d])
		n.operation(op.I32Add)
	}
	if !s.written && n.oneIn(8) { // a table
		n.read(&n.streams[0], depth)
		n.i32(15 * width)
		n.operation(op.I32And)
		n.operation(op.I32Add)
	}
	offset = pick(n.generator, 0, 0, 64)
	n.i32((n.IntN(2*s.reach+1)-s.reach)*width - n.IntN(s.halo+1)*s.strides[0] - offset)
	n.operation(op.I32Add)
	return offset
}

// read writes an element as an i32.
func (n *nest) read(s *stream, depth int) {
	if n.access(s.load, n.element(s, depth)); s.load == op.F64Load {
		n.operation(op.I32TruncSatF64S)
	}
}

func (n *nest) mixture(depth int) {
	n.scaled(depth, 3)
	for range n.IntN(4) {
		n.read(&n.streams[n.IntN(len(n.streams))], depth)
		n.operation(pick(n.generator, op.I32Add, op.I32Xor, op.I32Sub))
	}
}

// stopsNow writes whether this is the trip in the middle of the last call.
func (n *nest) stopsNow() {
	n.isLastCall()
	n.with(opLocalGet, n.counters)
	n.i32(n.trips[0] / 9)
	n.operation(op.I32Eq)
	n.operation(op.I32And)
}

func (n *nest) update(depth int) {
	switch s := &n.streams[n.IntN(len(n.streams))]; {
	case n.stops && n.oneIn(4):
		n.stopsNow()
		n.with(opBrIf, depth+1)
	case n.stops && n.oneIn(4):
		n.mixture(depth)
		n.stopsNow()
		n.operation(op.I32Eqz)
		n.operation(op.I32DivU)
		n.bytes(opDrop)
	case n.stops && n.oneIn(2): // an index check, with a shorter array on the last call
		d := n.IntN(depth + 1)
		n.scaled(d, pick(n.generator, 1, 1, 2))
		n.i32(n.trips[d] / 2)
		n.i32(2 * n.trips[d])
		n.isLastCall()
		n.bytes(opSelect)
		n.operation(pick(n.generator, op.I32GeU, op.I32Eq))
		n.bytes(opIf, emptyBlockType, 0, opEnd)
	case !s.written:
		n.with(opLocalGet, n.sum)
		n.mixture(depth)
		if n.carries && n.oneIn(2) {
			n.operation(op.I32Rotl)
		} else {
			n.operation(op.I32Add)
		}
		n.with(opLocalSet, n.sum)
	case n.oneIn(5):
		n.mixture(depth)
		n.i32(1)
		n.operation(op.I32And)
		n.bytes(opIf, emptyBlockType)
		n.assignTo(s, depth)
		n.bytes(opEnd)
	default:
		n.assignTo(s, depth)
	}
}

func (n *nest) assignTo(s *stream, depth int) {
	offset := n.element(s, depth)
	if n.mixture(depth); s.store == op.F64Store {
		n.operation(op.F64ConvertI32S)
	}
	n.access(s.store, offset)
}
