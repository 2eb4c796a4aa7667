package speculate

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/alias"
	"github.com/rawvm/rawvm/jit/loop"
)

// A place is a global, or an address in a memory.
type place struct {
	global  bool
	index   uint32
	address loop.Linear
}

// places knows where each access goes, and builds SSA form for what places hold. Unlike the analyses, it stays
// right when blocks are split.
type places struct {
	of     map[*ir.Value]*place
	byHash map[uint64][]*place
	// replaced has the reads that are to go, and what stands for each.
	replaced map[*ir.Value]*ir.Value
	onEntry  map[holding]*ir.Value
}

// holding is what a place holds at the top of a block, as one kind of read sees it.
type holding struct {
	place *place
	op    op.Op
	block *ir.Block
}

func newPlaces() places {
	return places{
		of: map[*ir.Value]*place{}, byHash: map[uint64][]*place{},
		replaced: map[*ir.Value]*ir.Value{}, onEntry: map[holding]*ir.Value{},
	}
}

func isRead(v *ir.Value) bool  { return v.Kind == ir.Load || v.Kind == ir.GlobalGet }
func isWrite(v *ir.Value) bool { return v.Kind == ir.Store || v.Kind == ir.GlobalSet }

// moved is the value that a read gives, or a write takes.
func moved(v *ir.Value) *ir.Value {
	if isRead(v) {
		return v
	}
	return v.Args[len(v.Args)-1]
}

// note finds the place of a value, which is nil if it has none.
func (p *places) note(a *alias.Analysis, v *ir.Value) *place {
	at := place{global: v.Kind == ir.GlobalGet || v.Kind == ir.GlobalSet, index: v.Index}
	if !at.global {
		if !alias.IsAccess(v) {
			return nil
		}
		at.address = a.Address(v)
	}
	hash := ir.Mix(uint64(at.index), uint64(at.address.Const))
	for _, t := range at.address.Terms {
		if t.Value != nil {
			hash = ir.Mix(hash, uint64(t.Value.ID))
		}
	}
	alike := p.byHash[hash]
	i := slices.IndexFunc(alike, func(known *place) bool {
		return known.global == at.global && known.index == at.index && known.address.Const == at.address.Const && known.address.SameTerms(at.address)
	})
	if i < 0 {
		i, alike = len(alike), append(alike, new(at))
		p.byHash[hash] = alike
	}
	p.of[v] = alike[i]
	return alike[i]
}

// supplies reports whether a read's result can be had from an earlier value.
func (p *places) supplies(earlier, read *ir.Value) bool {
	switch {
	case !isRead(earlier) && !isWrite(earlier) || p.of[earlier] != p.of[read]:
		return false
	case !alias.IsAccess(earlier):
		return true
	}
	from, to := moved(earlier).Type, read.Type
	if from == op.V128 || to == op.V128 {
		return from == to
	}
	return alias.Width(read) <= alias.Width(earlier)
}

// The operations that turn the value of one access into that of another.
var (
	toBits      = map[op.Type]op.Op{op.F32: op.I32ReinterpretF32, op.F64: op.I64ReinterpretF64}
	fromBits    = map[op.Type]op.Op{op.F32: op.F32ReinterpretI32, op.F64: op.F64ReinterpretI64}
	signExtends = map[op.Op]op.Op{
		op.I32Load8S: op.I32Extend8S, op.I32Load16S: op.I32Extend16S,
		op.I64Load8S: op.I64Extend8S, op.I64Load16S: op.I64Extend16S, op.I64Load32S: op.I64Extend32S,
	}
)

// supplied is the result of a read, from an earlier value that supplies it.
func supplied(earlier, read *ir.Value) *ir.Value {
	v, values := moved(earlier), earlier.Block.Values
	if earlier.Op == read.Op || v.Type == op.V128 {
		return v
	}
	at := ir.Before(values[slices.Index(values, earlier)+1])
	bits, wanted := uint64(8*alias.Width(read)), ir.Bits(read.Type)
	if v.Type == read.Type && bits == wanted {
		return v
	}
	if o, isFloat := toBits[v.Type]; isFloat {
		v = at.Op(o, v)
	}
	if has := ir.Bits(v.Type); has > wanted {
		v = at.Op(op.I32WrapI64, v)
	} else if has < wanted {
		v = at.Op(op.I64ExtendI32U, v)
	}
	switch {
	case fromBits[read.Type] != op.Invalid:
		return at.Op(fromBits[read.Type], v)
	case signExtends[read.Op] != op.Invalid:
		return at.Op(signExtends[read.Op], v)
	case bits == wanted:
		return v
	case v.Type == op.I32:
		return at.Op(op.I32And, v, at.I32(1<<bits-1))
	default:
		return at.Op(op.I64And, v, at.I64(1<<bits-1))
	}
}

// copyOf writes another read of the same place, at an address without the read's offset.
func (p *places) copyOf(read *ir.Value, at ir.Cursor, base func() *ir.Value) *ir.Value {
	var args []*ir.Value
	if read.Kind == ir.Load {
		args = append(args, base())
	}
	v := at.Add(read.Kind, read.Type, args...)
	v.Op, v.Index, v.Imm, v.Seen = read.Op, read.Index, read.Imm, read.Seen
	p.of[v] = p.of[read]
	return v
}

// replace has a read take its result from the nearest supplier on each path to it. Every path must have one.
func (p *places) replace(read *ir.Value) {
	p.replaced[read] = p.before(read, read.Block, slices.Index(read.Block.Values, read))
}

// before is what a read would give at an index of a block.
func (p *places) before(read *ir.Value, b *ir.Block, index int) *ir.Value {
	for _, v := range slices.Backward(b.Values[:index]) {
		if p.supplies(v, read) {
			return supplied(v, read)
		}
	}
	key := holding{p.of[read], read.Op, b}
	if known := p.onEntry[key]; known != nil {
		return known
	}
	if len(b.Preds) == 1 {
		p.onEntry[key] = p.before(read, b.Preds[0], len(b.Preds[0].Values))
		return p.onEntry[key]
	}
	phi := b.AddPhi(read.Type)
	p.onEntry[key] = phi
	for _, pred := range b.Preds {
		arg := p.before(read, pred, len(pred.Values))
		phi.Args = append(phi.Args, arg)
	}
	return phi
}

// finish deletes the reads that have been replaced.
func (p *places) finish(f *ir.Func) {
	gone := make([]*ir.Value, f.NumValues())
	for read, by := range p.replaced {
		gone[read.ID] = by
	}
	for _, b := range f.Blocks {
		b.Values = slices.DeleteFunc(b.Values, func(v *ir.Value) bool { return gone[v.ID] != nil })
	}
	for v := range f.All {
		for i := range v.Args {
			for gone[v.Args[i].ID] != nil {
				v.Args[i] = gone[v.Args[i].ID]
			}
		}
	}
}
