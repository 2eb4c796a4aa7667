package parallel

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/loop"
)

// A Reduction folds something from each trip into a phi of the loop's header, in a way that gives the same bits
// when tiles fold their own trips first and are then folded in order. Float sums do not.
type Reduction struct {
	// op is the operation, or for a minimum or maximum the test under which it takes the new value.
	op op.Op
}

// identities has the integer operations that are associative, and the value with which a later tile starts.
var identities = map[op.Op]int64{
	op.I32Add: 0, op.I64Add: 0, op.I32Or: 0, op.I64Or: 0, op.I32Xor: 0, op.I64Xor: 0,
	op.I32And: -1, op.I64And: -1, op.I32Mul: 1, op.I64Mul: 1,
	op.I8x16Add: 0, op.I16x8Add: 0, op.I32x4Add: 0, op.I64x2Add: 0, op.V128Or: 0, op.V128Xor: 0,
}

// idempotent has the other associative operations. Folding a value in twice makes no difference to them.
var idempotent = map[op.Op]bool{
	op.V128And:   true,
	op.I8x16MinS: true, op.I8x16MinU: true, op.I8x16MaxS: true, op.I8x16MaxU: true,
	op.I16x8MinS: true, op.I16x8MinU: true, op.I16x8MaxS: true, op.I16x8MaxU: true,
	op.I32x4MinS: true, op.I32x4MinU: true, op.I32x4MaxS: true, op.I32x4MaxU: true,
}

// Start is what a tile's share begins with. A minimum or maximum can take its first value in any number of times.
func (r Reduction) Start(at ir.Cursor, initial, rank *ir.Value) *ir.Value {
	if r.op.Has(op.Compares) || idempotent[r.op] {
		return initial
	}
	return at.Select(at.Const(initial.Type, uint64(identities[r.op])), initial, rank)
}

// Fold adds a later tile's result.
func (r Reduction) Fold(at ir.Cursor, sofar, later *ir.Value) *ir.Value {
	if r.op.Has(op.Compares) {
		return at.Select(later, sofar, at.Op(r.op, later, sofar))
	}
	return at.Op(r.op, sofar, later)
}

// FindReduction gives the reduction that a phi is, with the values in the loop that hold part of it.
func FindReduction(shape *loop.Shape, users map[*ir.Value][]*ir.Value, phi *ir.Value) (r Reduction, partial map[*ir.Value]bool, ok bool) {
	partial = map[*ir.Value]bool{phi: true}
	for work := []*ir.Value{phi}; len(work) > 0; work = work[1:] {
		for _, user := range users[work[0]] {
			if !partial[user] {
				partial[user], work = true, append(work, user)
			}
		}
	}
	for _, b := range shape.Blocks {
		for _, v := range slices.Concat(b.Phis, b.Values) {
			if !partial[v] || v == phi {
				continue
			}
			o, ok := stepOf(v, partial, users)
			if !ok || v.Kind == ir.Phi && b == shape.Loop.Header || o != op.Invalid && r.op != op.Invalid && o != r.op {
				return r, nil, false
			}
			r.op = max(r.op, o)
		}
	}
	return r, partial, r.op != op.Invalid && partial[shape.Next(phi)]
}

// stepOf gives the operation with which v folds something into a partial result, or none if it only passes one on.
func stepOf(v *ir.Value, partial map[*ir.Value]bool, users map[*ir.Value][]*ir.Value) (op.Op, bool) {
	in := func(i int) bool { return partial[v.Args[i]] }
	switch {
	case v.Kind == ir.Phi:
		return op.Invalid, !slices.ContainsFunc(v.Args, func(arg *ir.Value) bool { return !partial[arg] })
	case v.Kind == ir.Select && !in(2):
		return op.Invalid, in(0) && in(1)
	case v.Kind == ir.Select:
		return extremum(v, partial)
	case v.Kind != ir.Compute || len(v.Args) != 2 || in(0) == in(1):
		return op.Invalid, false
	case v.Op.Has(op.Compares):
		return op.Invalid, len(users[v]) == 1 && users[v][0].Kind == ir.Select && !slices.Contains(users[v][0].Args[:2], v)
	case v.Op == op.I32Sub:
		return op.I32Add, in(0)
	case v.Op == op.I64Sub:
		return op.I64Add, in(0)
	default:
		_, associative := identities[v.Op]
		return v.Op, associative || idempotent[v.Op]
	}
}

// strictly maps each ordering of integers to the one that leaves out equality, which picks the same number.
var strictly = map[op.Op]op.Op{
	op.I32LtS: op.I32LtS, op.I32LeS: op.I32LtS, op.I32GtS: op.I32GtS, op.I32GeS: op.I32GtS,
	op.I32LtU: op.I32LtU, op.I32LeU: op.I32LtU, op.I32GtU: op.I32GtU, op.I32GeU: op.I32GtU,
	op.I64LtS: op.I64LtS, op.I64LeS: op.I64LtS, op.I64GtS: op.I64GtS, op.I64GeS: op.I64GtS,
	op.I64LtU: op.I64LtU, op.I64LeU: op.I64LtU, op.I64GtU: op.I64GtU, op.I64GeU: op.I64GtU,
	// Floats that compare equal can differ, so only a strict test will do. It never takes a NaN.
	op.F32Lt: op.F32Lt, op.F32Gt: op.F32Gt, op.F64Lt: op.F64Lt, op.F64Gt: op.F64Gt,
}

// extremum reads a select as "the new value if it passes a test against the result so far".
func extremum(v *ir.Value, partial map[*ir.Value]bool) (op.Op, bool) {
	later, sofar, test := v.Args[0], v.Args[1], v.Args[2]
	if test.Kind != ir.Compute || partial[later] == partial[sofar] {
		return op.Invalid, false
	}
	o, ok := test.Op, true
	if partial[later] {
		later, sofar = sofar, later
		o, ok = op.Negated(o)
	}
	if ok && slices.Equal(test.Args, []*ir.Value{sofar, later}) {
		o, ok = op.Swapped(o)
	} else {
		ok = ok && slices.Equal(test.Args, []*ir.Value{later, sofar})
	}
	return strictly[o], ok && strictly[o] != op.Invalid
}
