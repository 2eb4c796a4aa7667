package induction

import (
	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/loop"
)

// maxSpread keeps the constants of a family's pointers far from wrapping.
const maxSpread = 1 << 24

// A family is the accesses whose pointers differ only by constants.
type family struct {
	form     loop.Linear
	accesses []*ir.Value
	consts   []int32
}

// families groups accesses, in the order in which they are met.
type families struct {
	loop.Bases
	all []*family
}

func (fs *families) add(access *ir.Value, pointer loop.Linear) {
	n := fs.Number(pointer)
	if n == len(fs.all) {
		fs.all = append(fs.all, &family{form: pointer})
	}
	f := fs.all[n]
	f.accesses, f.consts = append(f.accesses, access), append(f.consts, pointer.Const)
}

// sharePointers gives the raw accesses of a block that move together one pointer, and makes the cached ones that
// do so count from one of them, which lets the back end fold the difference and share their checks.
func sharePointers(a *loop.Analysis, w *loop.Writer, b *ir.Block) {
	var raw, cached families
	for _, v := range b.Values {
		switch {
		case v.Kind.IsRaw():
			raw.add(v, a.At(v.Args[0], b))
		case v.IsAccess() && v.Args[0].Type == op.I32:
			cached.add(v, a.At(v.Args[0], b))
		}
	}
	for _, f := range raw.all {
		f.shareRaw(w, a.Forest.Of(b))
	}
	if len(cached.all) > 0 {
		countFromFirst(b, cached.all)
	}
}

// shareRaw moves constants into offsets. A raw pointer is zero-extended before its offset is added, so the shared
// one must not be negative. It is not if it is at least the old pointer, or at least the address. One that falls
// gets room to take its step before the accesses of its trip.
func (f *family) shareRaw(w *loop.Writer, l *ir.Loop) {
	falls := int64(0)
	if l != nil {
		falls = max(-int64(f.form.Stride(l)), 0)
	}
	shared := int64(-1 << 32)
	for i, v := range f.accesses {
		pointer := int64(f.consts[i])
		if distance := pointer - int64(f.form.Const); max(distance, -distance, falls) > maxSpread {
			return
		}
		if address := pointer + int64(int32(v.Imm)); falls > 0 {
			shared = max(shared, address+maxEarlySteps*falls)
		} else {
			shared = max(shared, min(pointer, address))
		}
	}
	pointer := w.Write(ir.Before(f.accesses[0]), loop.Linear{Const: int32(shared), Terms: f.form.Terms})
	for i, v := range f.accesses {
		v.Args[0], v.Imm = pointer, uint64(int64(int32(v.Imm))+int64(f.consts[i])-shared)
	}
}

// maxEarlySteps is how many trips a pipelined loop may step a pointer ahead of its accesses.
const maxEarlySteps = 3

func countFromFirst(b *ir.Block, all []*family) {
	type place struct {
		base     *ir.Value
		distance int32
	}
	places := map[*ir.Value]place{}
	for _, f := range all {
		base, addend := f.accesses[0].Args[0].SplitAddend()
		for i, v := range f.accesses {
			if own, _ := v.Args[0].SplitAddend(); own != base && !f.form.IsConst() {
				places[v] = place{base, addend + f.consts[i] - f.form.Const}
			}
		}
	}
	old := b.Values
	b.Values = make([]*ir.Value, 0, len(old)+2*len(places))
	for _, v := range old {
		if p, moved := places[v]; moved {
			v.Args[0] = b.Compute(op.I32Add, p.base, b.Const(op.I32, uint64(uint32(p.distance))))
			v.Args[0].Pos = v.Pos
		}
		b.Append(v)
	}
}
