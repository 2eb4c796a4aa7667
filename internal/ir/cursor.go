package ir

import (
	"slices"

	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/trap"
)

// A Cursor writes new values into a block, and computes at once what has only constant operands.
type Cursor struct {
	f *Func
	// next is the value that they go before. Without one they go nowhere.
	next *Value
}

// Before is a cursor just before a value.
func Before(next *Value) Cursor { return Cursor{next.Block.Func, next} }

// Nowhere is a cursor for finding out whether a computation comes to a constant, without changing f.
func (f *Func) Nowhere() Cursor { return Cursor{f: f} }

// Add writes a new value.
func (c Cursor) Add(kind Kind, t op.Type, args ...*Value) *Value {
	v := c.f.NewValue(kind, t, args...)
	if c.next != nil {
		b := c.next.Block
		at := len(b.Values) - 1
		for b.Values[at] != c.next {
			at--
		}
		v.Block, v.Pos, b.Values = b, c.next.Pos, slices.Insert(b.Values, at, v)
	}
	return v
}

// Const writes a scalar constant.
func (c Cursor) Const(t op.Type, bits uint64) *Value {
	v := c.Add(Const, t)
	v.Imm = bits & AllOnes(t)
	return v
}

// I32 writes an i32 constant.
func (c Cursor) I32(n int64) *Value { return c.Const(op.I32, uint64(n)) }

// I64 writes an i64 constant.
func (c Cursor) I64(n int64) *Value { return c.Const(op.I64, uint64(n)) }

// Op writes an operation that is not a load or a store.
func (c Cursor) Op(o op.Op, args ...*Value) *Value {
	first, last := args[0], args[len(args)-1]
	if first.Kind == Const && last.Kind == Const && !o.Has(op.Vectors) {
		if bits, fault := op.Eval(o, first.Imm, last.Imm); fault == trap.None {
			return c.Const(o.Info().Result, bits)
		}
	}
	v := c.Add(Compute, o.Info().Result, args...)
	v.Op = o
	return v
}

// Select writes a choice of a if the condition is not zero, and else of b.
func (c Cursor) Select(a, b, condition *Value) *Value {
	switch {
	case condition.Kind != Const:
		return c.Add(Select, a.Type, a, b, condition)
	case condition.Imm != 0:
		return a
	default:
		return b
	}
}
