package wasmgen

import (
	"math/rand/v2"
	"slices"

	"github.com/rawvm/rawvm/internal/op"
)

// The locals of a pipeline. The first two of them count the trips of its loops.
const (
	tripLocal = 1 + iota
	stepLocal
	foldLocal
	placeLocal
	valueLocal
	previousLocal
	cursorLocal
	divisorLocal
	// arrayLocals is the first of those that point to its arrays.
	arrayLocals
)

// Its arrays, which lie side by side in some order.
const (
	indices = iota
	samples
	totals
	list
	scratch
	pipelineArrays

	pipelineArrayBytes = 12 << 10
	// Indices are less than elements, until one is spoiled.
	elements = 1000
)

type pipeline struct {
	*nest
	starts []int
	// late is the trip in which the last call goes wrong.
	late int
}

// Pipelines is a program with a loop that gathers, computes at length and then does something in order: it scatters,
// sums, appends to a list or runs a recurrence over scratch. Its Entry is meant to be called with 0 to 3. On the last
// call an index may lead into another array or out of memory, and the loop may trap or leave midway.
func Pipelines(seed uint64) []byte {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 2)), types: []op.Type{op.I32}, globals: []op.Type{op.I32}}
	g.funcs = []signature{{[]op.Type{op.I32}, []op.Type{op.I64}}}
	b := &body{generator: g, locals: slices.Repeat([]op.Type{op.I32}, arrayLocals+pipelineArrays)}
	b.bytes(1, byte(len(b.locals)-1), typeCodes[op.I32])
	p := &pipeline{nest: &nest{body: b, counters: tripLocal}}
	for _, place := range g.Perm(pipelineArrays) {
		p.starts = append(p.starts, 64+place*pipelineArrayBytes+pick(g, 0, 0, 0, 3))
	}
	p.fill()

	shape := g.IntN(4)
	p.trips = []int{200 + g.IntN(1000), 8 + g.IntN(20)}
	if shape > 1 {
		p.trips[0] = 60 + g.IntN(100)
	}
	p.late = g.IntN(p.trips[0])
	p.spoil()
	b.bytes(opBlock, emptyBlockType)
	p.outerLoop([]func(){p.flat, p.flat, p.ragged, p.scheduled}[shape])
	b.bytes(opEnd)
	p.get(foldLocal, cursorLocal, previousLocal, tripLocal)
	p.do(op.I32Add, op.I32Xor, op.I32Add, op.I64ExtendI32U)
	b.bytes(opEnd)
	return g.encode([][]byte{b.code})
}

func (p *pipeline) get(locals ...int) {
	for _, local := range locals {
		p.with(opLocalGet, local)
	}
}

func (p *pipeline) do(ops ...op.Op) {
	for _, o := range ops {
		p.operation(o)
	}
}

// by applies an operation with a constant.
func (p *pipeline) by(o op.Op, n int) {
	p.i32(n)
	p.do(o)
}

// at writes the address of an element, by an index in a local.
func (p *pipeline) at(array, local, width int) {
	p.get(arrayLocals+array, local)
	p.by(op.I32Mul, width)
	p.do(op.I32Add)
}

// fill sets the pointers, some of which are not constants, and on the first call the indices and samples.
func (p *pipeline) fill() {
	for array, start := range p.starts {
		if p.i32(start); p.oneIn(4) {
			p.get(0)
			p.by(op.I32Mul, 8*min(array, 1))
			p.do(op.I32Add)
		}
		p.with(opLocalSet, arrayLocals+array)
	}
	p.trips = []int{pipelineArrayBytes/4 - 16}
	p.get(0)
	p.do(op.I32Eqz)
	p.when(func() {
		p.loop(0, func() {
			p.at(indices, tripLocal, 4)
			p.scaled(0, 0x2545f491)
			p.by(op.I32RemU, elements)
			p.access(op.I32Store, 0)
			p.at(samples, tripLocal, 4)
			p.scaled(0, 0x61c88647)
			p.access(op.I32Store, 0)
		})
	})
}

func (p *pipeline) when(contents func()) {
	p.bytes(opIf, emptyBlockType)
	contents()
	p.bytes(opEnd)
}

// spoil may change an index or a pointer for the last call.
func (p *pipeline) spoil() {
	p.isLastCall()
	p.when(func() {
		switch between := p.starts[totals] - p.starts[samples]; p.IntN(5) {
		case 0, 1:
			p.get(arrayLocals + indices)
			p.i32(pick(p.generator, between/4+5, -between/8+5, 1<<20, -1, (pages<<16-p.starts[totals])/8))
			p.access(op.I32Store, 4*p.late)
		case 2:
			p.i32(pick(p.generator, p.starts[samples]+400, p.starts[indices]-200, p.starts[indices], pages<<16-100))
			p.with(opLocalSet, arrayLocals+pick(p.generator, totals, list, scratch))
		}
	})
}

// outerLoop may have fewer trips on one call, down to one.
func (p *pipeline) outerLoop(trip func()) {
	p.i32(0)
	p.with(opLocalSet, tripLocal)
	p.bytes(opLoop, emptyBlockType)
	trip()
	p.get(tripLocal)
	p.by(op.I32Add, 1)
	p.with(opLocalTee, tripLocal)
	if p.i32(p.trips[0]); p.oneIn(2) {
		p.i32(pick(p.generator, 1, 2, p.trips[0]-1, p.trips[0]/2))
		p.get(0)
		p.by(op.I32Ne, 2)
		p.bytes(opSelect)
	}
	p.do(pick(p.generator, op.I32Ne, op.I32LtS))
	p.bytes(opBrIf, 0, opEnd)
}

func (p *pipeline) flat() {
	p.gather(tripLocal)
	p.mayStop(1)
	for range 1 + p.IntN(2) {
		p.inOrder()
	}
}

// ragged has an inner loop whose bounds come from memory, and which may have work for only some of its trips.
func (p *pipeline) ragged() {
	p.at(indices, tripLocal, 4)
	p.access(op.I32Load, 0)
	p.by(op.I32And, 511)
	p.with(opLocalSet, stepLocal)
	p.bytes(opLoop, emptyBlockType)
	p.gather(stepLocal)
	p.mayStop(2)
	p.inOrder()
	p.get(stepLocal)
	p.by(op.I32Add, 1)
	p.with(opLocalTee, stepLocal)
	p.by(op.I32And, 15)
	p.bytes(opBrIf, 0, opEnd)
	if p.oneIn(2) {
		p.inOrder()
	}
}

// scheduled fills scratch in one inner loop, and runs a recurrence over it in another.
func (p *pipeline) scheduled() {
	p.loop(1, func() {
		p.at(scratch, stepLocal, 4)
		p.at(samples, tripLocal, 4*p.IntN(8))
		p.scaled(1, 4)
		p.do(op.I32Add)
		p.access(op.I32Load, 0)
		for range 12 {
			p.by(pick(p.generator, op.I32Mul, op.I32Rotl, op.I32Xor), 1+2*p.IntN(9999))
			p.get(stepLocal)
			p.do(op.I32Add)
		}
		p.access(op.I32Store, 0)
	})
	p.loop(1, func() {
		p.get(foldLocal)
		p.by(op.I32Rotl, 5)
		p.at(scratch, stepLocal, 4)
		p.access(op.I32Load, 0)
		p.do(op.I32Add)
		p.with(opLocalSet, foldLocal)
	})
	if p.oneIn(4) {
		p.mayStop(1)
	}
}

// gather loads an index and its sample, and makes a value of them with some slow operations.
func (p *pipeline) gather(counter int) {
	if p.at(indices, counter, 4); p.oneIn(5) {
		p.get(counter)
		p.by(op.I32Mul, -8)
		p.by(op.I32Add, 8000)
		p.do(op.I32Add)
	}
	p.access(op.I32Load, 0)
	p.with(opLocalSet, placeLocal)
	p.at(samples, placeLocal, 4)
	p.access(op.I32Load, pick(p.generator, 0, 4))
	if counter == tripLocal && p.oneIn(3) {
		p.get(previousLocal, placeLocal)
		p.by(op.I32Xor, p.IntN(3))
		p.with(opLocalSet, previousLocal)
		p.do(op.I32Add)
	}
	p.with(opLocalSet, valueLocal)
	for range 3 {
		p.mayBranch(valueLocal, p.slowly)
	}
}

func (p *pipeline) slowly() {
	p.get(valueLocal, valueLocal)
	switch p.IntN(6) {
	case 0:
		p.do(op.F64ConvertI32U, op.F64Sqrt, op.F64Sqrt, op.I32TruncF64S)
	case 1:
		p.do(op.F32ConvertI32U, op.F32Sqrt, op.I32TruncF32U)
	case 2:
		p.do(op.I64ExtendI32S)
		p.get(placeLocal)
		p.by(op.I32Add, 1)
		p.do(op.I64ExtendI32S, op.I64DivS, op.I32WrapI64)
	default:
		p.get(placeLocal)
		p.by(op.I32Add, 1)
		p.do(pick(p.generator, op.I32DivU, op.I32RemS))
	}
	p.do(op.I32Add)
	p.with(opLocalSet, valueLocal)
}

// mayBranch writes some code, at times under a test of a local's bits.
func (p *pipeline) mayBranch(local int, contents func()) {
	if !p.oneIn(3) {
		contents()
		return
	}
	p.get(local)
	p.by(op.I32And, pick(p.generator, 1, 4, 6))
	p.when(contents)
}

// mayStop may leave, or divide by zero, in one trip of the last call. That is known ahead, or only in order.
func (p *pipeline) mayStop(depth int) {
	if !p.oneIn(3) {
		return
	}
	p.isLastCall()
	p.get(tripLocal)
	p.by(op.I32GeU, p.late)
	if p.do(op.I32And); p.oneIn(3) {
		p.get(foldLocal)
		p.do(op.I32And)
	}
	if p.oneIn(2) {
		p.with(opBrIf, depth)
		return
	}
	p.do(op.I32Eqz)
	p.with(opLocalTee, divisorLocal)
	p.get(divisorLocal)
	p.do(op.I32DivU)
	p.bytes(opDrop)
}

// inOrder does something with the value that depends on the order of trips.
func (p *pipeline) inOrder() {
	p.mayBranch(pick(p.generator, valueLocal, valueLocal, foldLocal), pick(p.generator, p.scatter, p.scatter, p.fold, p.append, p.append, p.count, p.tally, p.settle))
}

func (p *pipeline) scatter() {
	p.at(totals, placeLocal, 8)
	p.at(totals, placeLocal, 8)
	p.access(op.F32Load, 0)
	p.get(valueLocal)
	p.do(op.F32ConvertI32S, op.F32Add)
	p.access(op.F32Store, pick(p.generator, 0, 0, 8))
}

func (p *pipeline) fold() {
	p.get(foldLocal, valueLocal)
	p.do(op.I32Xor)
	p.by(op.I32Mul, 0x01000193)
	p.with(opLocalSet, foldLocal)
}

// append keeps some of the values.
func (p *pipeline) append() {
	p.get(valueLocal)
	p.by(op.I32And, 8)
	p.when(func() {
		p.at(list, cursorLocal, 2)
		p.get(valueLocal)
		p.access(op.I32Store16, 0)
		p.get(cursorLocal)
		p.by(op.I32Add, 1)
		p.with(opLocalSet, cursorLocal)
	})
}

// count stores at an address that depends on earlier trips.
func (p *pipeline) count() {
	p.fold()
	p.get(arrayLocals+totals, foldLocal)
	p.by(op.I32And, 1020)
	p.do(op.I32Add)
	p.get(valueLocal)
	p.access(op.I32Store, 0)
}

// tally adds to a global, and to a word of memory.
func (p *pipeline) tally() {
	p.with(opGlobalGet, 0)
	p.get(valueLocal)
	p.do(op.I32Add)
	p.with(opGlobalSet, 0)
	p.get(arrayLocals+scratch, arrayLocals+scratch)
	p.access(op.I32Load, 0)
	p.with(opGlobalGet, 0)
	p.do(op.I32Xor)
	p.access(op.I32Store, 0)
}

// settle is a short loop whose trips depend on earlier ones of the loop around it.
func (p *pipeline) settle() {
	p.bytes(opLoop, emptyBlockType)
	p.get(foldLocal)
	p.by(op.I32ShrU, 2)
	p.get(valueLocal)
	p.by(op.I32Shl, 8)
	p.do(op.I32Xor)
	p.by(op.I32And, 1<<30-1)
	p.with(opLocalTee, foldLocal)
	p.by(op.I32And, 3)
	p.by(op.I32Eq, 3)
	p.get(divisorLocal)
	p.by(op.I32Add, 1)
	p.with(opLocalTee, divisorLocal)
	p.by(op.I32And, 1)
	p.do(op.I32And)
	p.bytes(opBrIf, 0, opEnd)
}
