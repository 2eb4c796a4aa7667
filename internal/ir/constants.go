package ir

import (
	"math/bits"
	"slices"

	"github.com/rawvm/rawvm/internal/op"
)

// Constants makes one value for each distinct constant that a builder or a pass asks for.
type Constants struct {
	f    *Func
	pool []*Value
	// table is a hash table of the pool, with open addressing, and at most half full.
	table []*Value
}

// NewConstants returns an empty pool, whose values are in no block until Place.
func NewConstants(f *Func) *Constants { return &Constants{f: f, table: make([]*Value, 64)} }

// Get is the constant of a type with the given bits, which for a v128 are its low half.
func (c *Constants) Get(t op.Type, bits uint64) *Value { return c.Wide(t, op.Vector{Lo: bits}) }

// Wide is Get with room for a v128.
func (c *Constants) Wide(t op.Type, bits op.Vector) *Value {
	if known := *c.find(t, bits.Lo, bits.Hi); known != nil {
		return known
	}
	v := c.f.NewValue(Const, t)
	v.Imm, v.ImmHigh = bits.Lo, bits.Hi
	return c.Adopt(v)
}

// Adopt returns the constant that equals v. If there is none, that is v, which the caller takes out of its block.
func (c *Constants) Adopt(v *Value) *Value {
	entry := c.find(v.Type, v.Imm, v.ImmHigh)
	if *entry != nil {
		return *entry
	}
	*entry, v.Block, c.pool = v, c.f.Entry(), append(c.pool, v)
	if 2*len(c.pool) > len(c.table) {
		c.table = make([]*Value, 4*len(c.table))
		for _, known := range c.pool {
			*c.find(known.Type, known.Imm, known.ImmHigh) = known
		}
	}
	return v
}

// find is the entry of the table that holds a constant, or else would.
func (c *Constants) find(t op.Type, low, high uint64) **Value {
	mask := uint64(len(c.table) - 1)
	for i := Mix(Mix(uint64(t), low), high); ; i++ {
		entry := &c.table[i&mask]
		if v := *entry; v == nil || v.Imm == low && v.Type == t && v.ImmHigh == high {
			return entry
		}
	}
}

// Mix adds a word to a hash.
func Mix(hash, word uint64) uint64 {
	high, low := bits.Mul64(hash^word, 0x9e3779b97f4a7c15)
	return high ^ low
}

// Place puts the constants into the entry block, after the parameters. It is the last use of the pool.
func (c *Constants) Place() {
	entry := c.f.Entry()
	entry.Values = slices.Insert(entry.Values, len(c.f.Params), c.pool...)
}
