package loop

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
)

// Linear is Const plus the sum of the Terms, modulo 2³². It never changes once made.
type Linear struct {
	Const int32
	Terms []Term
}

// A Term is a multiple of a Value, or else of a Loop's counter: the number of trips that it has completed.
type Term struct {
	Value *ir.Value
	Loop  *ir.Loop
	Times int32
}

func (t Term) key() int {
	if t.Loop != nil {
		return -1 - t.Loop.Index
	}
	return int(t.Value.ID)
}

func compareTerms(a, b Term) int { return cmp.Compare(a.key(), b.key()) }

// Opaque is a value taken as it is.
func Opaque(v *ir.Value) Linear { return Linear{Terms: []Term{{Value: v, Times: 1}}} }

// Counter is a loop's counter.
func Counter(l *ir.Loop) Linear { return Linear{Terms: []Term{{Loop: l, Times: 1}}} }

// Plus is x + times·y.
func (x Linear) Plus(times int32, y Linear) Linear {
	sum := Linear{Const: x.Const + times*y.Const, Terms: x.Terms}
	if len(y.Terms) == 0 {
		return sum
	}
	sum.Terms = slices.Clone(x.Terms)
	for _, t := range y.Terms {
		t.Times *= times
		if i, found := slices.BinarySearchFunc(sum.Terms, t, compareTerms); found {
			sum.Terms[i].Times += t.Times
		} else {
			sum.Terms = slices.Insert(sum.Terms, i, t)
		}
	}
	sum.Terms = slices.DeleteFunc(sum.Terms, func(t Term) bool { return t.Times == 0 })
	return sum
}

// Times is a multiple of x.
func (x Linear) Times(n int32) Linear { return Linear{}.Plus(n, x) }

// IsConst reports whether x has no terms.
func (x Linear) IsConst() bool { return len(x.Terms) == 0 }

// SameTerms reports whether x and y differ by a constant.
func (x Linear) SameTerms(y Linear) bool { return slices.Equal(x.Terms, y.Terms) }

// Stride is what x gains on each trip of a loop through that loop's counter.
func (x Linear) Stride(l *ir.Loop) int32 {
	for _, t := range x.Terms {
		if t.Loop == l {
			return t.Times
		}
	}
	return 0
}

// First is x with a loop's counter at zero.
func (x Linear) First(l *ir.Loop) Linear { return x.Plus(-x.Stride(l), Counter(l)) }

// Bases numbers forms from zero, so that two have the same number if they differ by a constant.
type Bases struct {
	byHash map[uint64][]numberedTerms
	count  int
}

type numberedTerms struct {
	Linear
	number int
}

// Number is the number of x, which is the next if it is the first of its kind.
func (b *Bases) Number(x Linear) int {
	var hash uint64
	for _, t := range x.Terms {
		hash = ir.Mix(hash, uint64(t.key())<<32|uint64(uint32(t.Times)))
	}
	for _, known := range b.byHash[hash] {
		if known.SameTerms(x) {
			return known.number
		}
	}
	if b.byHash == nil {
		b.byHash = map[uint64][]numberedTerms{}
	}
	b.byHash[hash] = append(b.byHash[hash], numberedTerms{x, b.count})
	b.count++
	return b.count - 1
}

// Emit writes code that computes x as an i32. counter gives each loop's counter, and may be nil if x has none.
func (x Linear) Emit(c ir.Cursor, counter func(*ir.Loop) *ir.Value) *ir.Value {
	var sum *ir.Value
	for _, t := range x.Terms {
		v := t.Value
		if t.Loop != nil {
			v = counter(t.Loop)
		}
		if v.Type == op.I64 {
			v = c.Op(op.I32WrapI64, v)
		}
		if t.Times != 1 {
			v = c.Op(op.I32Mul, v, c.I32(int64(t.Times)))
		}
		if sum != nil {
			v = c.Op(op.I32Add, sum, v)
		}
		sum = v
	}
	switch {
	case sum == nil:
		return c.I32(int64(x.Const))
	case x.Const == 0:
		return sum
	default:
		return c.Op(op.I32Add, sum, c.I32(int64(x.Const)))
	}
}

func (x Linear) String() string {
	var w strings.Builder
	fmt.Fprint(&w, x.Const)
	for _, t := range x.Terms {
		if t.Loop != nil {
			fmt.Fprintf(&w, "%+d*trips(%v)", t.Times, t.Loop.Header)
		} else {
			fmt.Fprintf(&w, "%+d*%v", t.Times, t.Value)
		}
	}
	return w.String()
}
