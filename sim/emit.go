package sim

import (
	"math"
	"slices"
	"unsafe"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
)

// Translated code works on the simulator's own structures. Each word of them that it touches is a cell. A write goes
// to memory at once, so that leaving for Go needs no code but a number, and paths meet without phis. Along a path a
// cell's value stays in a host register while it is in use, and a write is deleted if another follows before any
// way out. Keeping 64 tile registers live in 14 host registers would instead make each exit, of which there is one
// every few instructions, store dozens of them.

// cell is what is known about one word, or one vector, of the simulator's state.
type cell struct {
	value   *ir.Value
	lastUse int // as a count of values made
	path    int
	// store is the last write, and earlier the constant that the memory held before it, if any.
	store, earlier *ir.Value
	stretch        int
}

type constant struct {
	bits uint64
	typ  uint64 // an op.Type, wide so that the key has no padding
}

// interval bounds a value, taken as signed.
type interval struct{ low, high int64 }

// emitter builds one function of host code. Its first parameter is a tile, whose address locates the cells, and its
// first result is the number of an exit.
type emitter struct {
	f     *ir.Func
	block *ir.Block
	// hot and cold are the blocks so far, in the order that they will stand in.
	hot, cold []*ir.Block

	base   *ir.Value
	origin uintptr // where base points, for the tile that is being translated

	// carried are the values that every exit returns after its number.
	carried []*ir.Value

	// cells has those inside the tile by word, and others the rest by address.
	cells     [unsafe.Sizeof(tile{}) / 8]*cell
	others    map[uintptr]*cell
	slab      ir.Slab[cell]
	constants map[constant]*ir.Value
	pool      []*ir.Value
	// path changes where cached values are lost, and stretch wherever code may leave.
	path, stretch int
	deleted       []*ir.Value
	bounds        map[*ir.Value]interval
}

// reach is how long a cell's value stays in a register without being used.
const reach = 40

// rarely is the odds of an exit.
const rarely = 1.0 / 1024

func newEmitter(t *tile, params, results []op.Type) *emitter {
	f := ir.NewFunc("tile", 0, params, results)
	return &emitter{
		f: f, block: f.Entry(), hot: []*ir.Block{f.Entry()}, base: f.Entry().Values[0], origin: addressOf(t),
		others: map[uintptr]*cell{}, constants: map[constant]*ir.Value{}, bounds: map[*ir.Value]interval{},
	}
}

// addressOf is the address of something on the heap, which does not move. For a slice it locates the data pointer.
func addressOf[T any](p *T) uintptr { return uintptr(unsafe.Pointer(p)) }

// enter goes on in a block, knowing nothing about the cells.
func (x *emitter) enter(b *ir.Block) {
	x.path++
	x.proceed(b)
	clear(x.bounds)
}

// proceed goes on in a block that only the current one leads to.
func (x *emitter) proceed(b *ir.Block) {
	x.stretch++
	x.block, x.hot = b, append(x.hot, b)
}

func (x *emitter) newBlock(freq float32) *ir.Block {
	b := x.f.NewBlock()
	b.Freq = freq
	return b
}

// exitIf leaves by an exit if a condition holds.
func (x *emitter) exitIf(condition *ir.Value, exit int) {
	out, on := x.newBlock(x.block.Freq*rarely), x.newBlock(x.block.Freq)
	x.block.Branch(condition, out, on, rarely)
	x.block, x.cold = out, append(x.cold, out)
	x.exit(exit)
	x.proceed(on)
}

func (x *emitter) exit(exit int) {
	var results [4]*ir.Value
	results[0] = x.block.Const(op.I32, uint64(exit))
	x.block.Add(ir.Return, op.None, append(results[:1], x.carried...)...)
}

// finish drops the deleted writes, and lays the blocks out.
func (x *emitter) finish() *ir.Func {
	isDeleted := make([]bool, x.f.NumValues())
	for _, v := range x.deleted {
		isDeleted[v.ID] = true
	}
	x.f.Blocks = append(x.hot, x.cold...)
	for _, b := range x.hot {
		b.Values = slices.DeleteFunc(b.Values, func(v *ir.Value) bool { return isDeleted[v.ID] })
	}
	entry := x.f.Entry()
	entry.Values = slices.Insert(entry.Values, len(x.f.Params), x.pool...)
	return x.f
}

// constant is made once, in the entry block.
func (x *emitter) constant(t op.Type, bits uint64) *ir.Value {
	key := constant{bits, uint64(t)}
	v := x.constants[key]
	if v == nil {
		v = x.f.NewValue(ir.Const, t)
		v.Imm, v.Block = bits, x.f.Entry()
		x.constants[key], x.pool = v, append(x.pool, v)
	}
	return v
}

func (x *emitter) i64(n int64) *ir.Value { return x.constant(op.I64, uint64(n)) }

func (x *emitter) compute(o op.Op, args ...*ir.Value) *ir.Value { return x.block.Compute(o, args...) }

func (x *emitter) plus(v *ir.Value, n int64) *ir.Value {
	if n == 0 {
		return v
	}
	return x.compute(op.I64Add, v, x.i64(n))
}

func (x *emitter) choose(condition, yes, no *ir.Value) *ir.Value {
	return x.block.Add(ir.Select, yes.Type, yes, no, condition)
}

// as gives a scalar the type that a use wants. Like a register, it keeps its bits, zero-extended.
func (x *emitter) as(v *ir.Value, t op.Type) *ir.Value {
	switch {
	case v.Type == t:
		return v
	case v.Kind == ir.Const && isNarrow(t):
		return x.constant(t, v.Imm&math.MaxUint32)
	case v.Kind == ir.Const:
		return x.constant(t, v.Imm)
	case v.Is(op.I64ExtendI32U) || v.Is(op.I64ReinterpretF64) || v.Is(op.I32ReinterpretF32):
		if v.Args[0].Type == t {
			return v.Args[0]
		}
	}
	switch {
	case v.Type == op.F32:
		return x.as(x.compute(op.I32ReinterpretF32, v), t)
	case v.Type == op.F64:
		return x.as(x.compute(op.I64ReinterpretF64, v), t)
	case t == op.F32:
		return x.compute(op.F32ReinterpretI32, x.as(v, op.I32))
	case t == op.F64:
		return x.compute(op.F64ReinterpretI64, x.as(v, op.I64))
	case t == op.I32:
		return x.compute(op.I32WrapI64, v)
	}
	return x.compute(op.I64ExtendI32U, v)
}

func (x *emitter) rawLoad(o op.Op, base *ir.Value, offset int64) *ir.Value {
	base, near := x.near(base, offset)
	return x.block.RawLoad(o, base, near)
}

func (x *emitter) rawStore(o op.Op, base *ir.Value, offset int64, v *ir.Value) *ir.Value {
	base, near := x.near(base, offset)
	return x.block.RawStore(o, base, near, v)
}

// near gives an address an offset of 32 bits.
func (x *emitter) near(base *ir.Value, offset int64) (*ir.Value, int32) {
	if offset != int64(int32(offset)) {
		return x.plus(base, offset), 0
	}
	return base, int32(offset)
}

func (x *emitter) find(address uintptr) *cell {
	if word := (address - x.origin) / 8; word < uintptr(len(x.cells)) {
		if x.cells[word] == nil {
			x.cells[word] = x.slab.New()
		}
		return x.cells[word]
	}
	c := x.others[address]
	if c == nil {
		c = x.slab.New()
		x.others[address] = c
	}
	return c
}

// cell finds a cell for a use, and drops its value if that is no longer at hand.
func (x *emitter) cell(address uintptr) *cell {
	c := x.find(address)
	if c.path != x.path || c.value != nil && c.value.Kind != ir.Const && x.f.NumValues()-c.lastUse > reach {
		c.value = nil
	}
	c.path, c.lastUse = x.path, x.f.NumValues()
	return c
}

var (
	loadOf  = [...]op.Op{op.I64: op.I64Load, op.F32: op.F32Load, op.F64: op.F64Load, op.V128: op.V128Load}
	storeOf = [...]op.Op{op.I64: op.I64Store, op.F64: op.F64Store, op.V128: op.V128Store}
)

// peek reads a cell in the type that it was written in, or else in about the type given.
func (x *emitter) peek(address uintptr, t op.Type) *ir.Value {
	c := x.cell(address)
	if c.value != nil {
		return c.value
	}
	if t == op.I32 {
		t = op.I64 // the host forwards a store fastest to a load of its own width
	}
	v := x.rawLoad(loadOf[t], x.base, int64(address-x.origin))
	if c.store = nil; t != op.F32 {
		c.value = v
	}
	return v
}

func (x *emitter) get(address uintptr, t op.Type) *ir.Value { return x.as(x.peek(address, t), t) }

func (x *emitter) set(address uintptr, v *ir.Value) {
	x.discard(address)
	c := x.cell(address)
	c.earlier = nil
	if c.value != nil && c.value.Kind == ir.Const {
		if c.earlier = c.value; v.Kind == ir.Const && v.Imm == c.value.Imm {
			return
		}
	}
	c.value = v
	if isNarrow(v.Type) {
		v = x.as(v, op.I64)
	}
	c.store, c.stretch = x.rawStore(storeOf[v.Type], x.base, int64(address-x.origin), v), x.stretch
}

// discard deletes the last write of a cell if nothing can have seen it in memory, and reports whether it did.
func (x *emitter) discard(address uintptr) bool {
	c := x.find(address)
	if c.store == nil || c.stretch != x.stretch {
		return false
	}
	x.deleted = append(x.deleted, c.store)
	c.value, c.store = c.earlier, nil
	return true
}

// add adds to a cell.
func (x *emitter) add(address uintptr, n int64) {
	if n != 0 {
		x.set(address, x.plus(x.get(address, op.I64), n))
	}
}

// count adds to a probe set's number, which all tiles share.
func (x *emitter) count(issues *uint64, n int64) {
	if n != 0 {
		address := x.i64(int64(addressOf(issues)))
		x.rawStore(op.I64Store, address, 0, x.plus(x.rawLoad(op.I64Load, address, 0), n))
	}
}

// intervalOf is what is known of a value as a register holds it.
func (x *emitter) intervalOf(v *ir.Value) interval {
	if known, ok := x.bounds[v]; ok {
		return known
	}
	switch {
	case v.Kind == ir.Const:
		return interval{int64(v.Imm), int64(v.Imm)}
	case (v.Is(op.I64And) || v.Is(op.I32And)) && v.Args[1].Kind == ir.Const && int64(v.Args[1].Imm) >= 0:
		return interval{0, int64(v.Args[1].Imm)}
	}
	return interval{math.MinInt64, math.MaxInt64}
}

func (x *emitter) learn(v *ir.Value, low, high int64) {
	if known := x.intervalOf(v); v.Kind != ir.Const {
		x.bounds[v] = interval{max(known.low, low), min(known.high, high)}
	}
}
