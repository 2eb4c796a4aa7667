package ir

import (
	"slices"

	"github.com/rawvm/rawvm/internal/op"
)

// Constants makes one value for each distinct constant that a builder or a pass asks for.
type Constants struct {
	f       *Func
	scalars [op.Ref + 1]map[uint64]*Value
	vectors map[op.Vector]*Value
	made    []*Value
}

// NewConstants returns an empty pool, whose values are in no block until Place.
func NewConstants(f *Func) *Constants { return &Constants{f: f} }

// Get is the constant of a type with the given bits, which for a v128 are its low half.
func (c *Constants) Get(t op.Type, bits uint64) *Value {
	if t == op.V128 {
		return c.Vector(op.Vector{Lo: bits})
	}
	return intern(c, &c.scalars[t], bits, t, op.Vector{Lo: bits})
}

// Vector is a v128 constant.
func (c *Constants) Vector(bits op.Vector) *Value { return intern(c, &c.vectors, bits, op.V128, bits) }

func intern[K comparable](c *Constants, known *map[K]*Value, key K, t op.Type, bits op.Vector) *Value {
	if v := (*known)[key]; v != nil {
		return v
	}
	if *known == nil {
		*known = map[K]*Value{}
	}
	v := c.f.NewValue(Const, t)
	v.Imm, v.ImmHigh, v.Block = bits.Lo, bits.Hi, c.f.Entry()
	(*known)[key], c.made = v, append(c.made, v)
	return v
}

// Place puts the constants into the entry block, after the parameters.
func (c *Constants) Place() {
	entry := c.f.Entry()
	entry.Values, c.made = slices.Insert(entry.Values, len(c.f.Params), c.made...), nil
}
