package reuse

import (
	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/loop"
)

const (
	// linear stands for the buffer of all accesses that are not raw. Two indices may name one memory.
	linear = -1
	// maxWidth is the bytes of the widest access.
	maxWidth = 16
)

// An access is a load or store at a position in its block.
type access struct {
	*ir.Value
	position     int
	form         loop.Linear
	buffer, base int
	removed      bool
}

func newAccess(a *loop.Analysis, bases *loop.Bases, v *ir.Value, position int) *access {
	x := &access{Value: v, position: position, form: a.Address(v), buffer: linear}
	if x.base = bases.Number(x.form); v.Kind.IsRaw() {
		x.buffer = int(v.Index)
	}
	return x
}

func (x *access) writes() bool { return x.Op.Has(op.Stores) }
func (x *access) width() int32 { return int32(x.Op.Info().Width) }

// value is what it loads or stores.
func (x *access) value() *ir.Value {
	if x.writes() {
		return x.Args[1]
	}
	return x.Value
}

// supplies reports whether a load of the same bytes would give x's value. An offset does not wrap, so a cached
// load with a larger one might still trap.
func (x *access) supplies(load *access) bool {
	whole := load.Type == op.V128 || uint64(load.width())*8 == ir.Bits(load.Type)
	return (x.Op == load.Op || whole && x.value().Type == load.Type) && x.Index == load.Index && (x.buffer != linear || load.Imm <= x.Imm)
}

// memory is a set of accesses, by buffer, base and constant. Of two with the same address it has the later.
type memory map[int]map[int]map[int32]*access

func (m *memory) add(x *access) {
	if *m == nil {
		*m = memory{}
	}
	if (*m)[x.buffer] == nil {
		(*m)[x.buffer] = map[int]map[int32]*access{}
	}
	bases := (*m)[x.buffer]
	if bases[x.base] == nil {
		bases[x.base] = map[int32]*access{}
	}
	bases[x.base][x.form.Const] = x
}

// at is the access to exactly the bytes that lie a distance beyond x's, or nil.
func (m memory) at(x *access, distance int32) *access {
	if found := m[x.buffer][x.base][x.form.Const+distance]; found != nil && found.width() == x.width() {
		return found
	}
	return nil
}

// overlapping yields the constants of the accesses with x's base that share a byte with it.
func (m memory) overlapping(x *access) func(func(int32) bool) {
	return func(yield func(int32) bool) {
		near := m[x.buffer][x.base]
		for distance := int32(1 - maxWidth); distance < x.width() && len(near) > 0; distance++ {
			if other := near[x.form.Const+distance]; other != nil && other.width() > -distance && !yield(other.form.Const) {
				return
			}
		}
	}
}

// forget removes all that may touch x's bytes.
func (m memory) forget(x *access) {
	for base := range m[x.buffer] {
		if base != x.base {
			delete(m[x.buffer], base)
		}
	}
	for at := range m.overlapping(x) {
		delete(m[x.buffer][x.base], at)
	}
}

// mayTouch reports whether any of them may touch x's bytes.
func (m memory) mayTouch(x *access) bool {
	for range m.overlapping(x) {
		return true
	}
	return len(m[x.buffer]) > 1 || len(m[x.buffer]) == 1 && m[x.buffer][x.base] == nil
}
