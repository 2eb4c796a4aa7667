package buffer

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/loop"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

// A tileAccess is a load or store whose tile address is known to be at least lowest.
type tileAccess struct {
	value   *ir.Value
	buffer  uint32
	address loop.Linear
	lowest  int32
}

// makeRaw turns accesses into raw ones. Those whose addresses differ by a constant share a pointer. A pointer is
// zero-extended before its offset is added, so it must never be negative. That is so if no offset exceeds the
// lowest address of its access, or if the pointer only has terms that rise from zero: counters, and slot.
func makeRaw(w *loop.Writer, accesses []tileAccess, slot *ir.Value) {
	for _, access := range accesses {
		excess := func(a tileAccess) int32 { return a.address.Const - a.lowest }
		bias := excess(access)
		for _, other := range accesses {
			if other.address.SameTerms(access.address) {
				bias += max(excess(other)-bias, 0)
			}
		}
		x := access.address
		if !slices.ContainsFunc(x.Terms, func(t loop.Term) bool { return t.Times < 0 || t.Value != nil && t.Value != slot }) {
			bias = 0
		}
		v := access.value
		v.Imm, x.Const = uint64(int64(x.Const-bias)), bias
		v.Index, v.Args[0] = access.buffer, w.Write(ir.Before(v), x)
		if v.Kind == ir.Load {
			v.Kind = ir.RawLoad
		} else {
			v.Kind = ir.RawStore
		}
	}
}

// Intrinsic writes an operation of the tile runtime, whose result has some type.
func Intrinsic(at ir.Cursor, which tilert.Intrinsic, result op.Type, args ...*ir.Value) *ir.Value {
	v := at.Add(ir.Intrinsic, result, args...)
	v.Index = uint32(which)
	return v
}
