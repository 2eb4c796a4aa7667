package speculate

import (
	"math/rand/v2"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/pass"
)

// A stressed guard hashes up to maxHashed values, and fails for one hash in 2^n, with n from 1 to maxRarity.
const maxHashed, maxRarity = 4, 10

// Stress makes every guard fail now and then for no reason, and every checkpoint too. Compiled code has no state of
// its own to draw from, so it hashes the seed with the guest's live integers. Each snapshot must be right whatever
// its guard's condition.
func Stress(c *pass.Context, f *ir.Func) {
	random := rand.New(rand.NewPCG(c.Stress, uint64(f.Index)<<32|uint64(f.NumValues())))
	for _, b := range f.Blocks {
		for _, v := range slices.Clone(b.Values) {
			if v.Kind == ir.Guard || v.Kind == ir.Checkpoint {
				stress(v, random)
			}
		}
	}
}

func stress(v *ir.Value, random *rand.Rand) {
	at, live := ir.Before(v), v.SnapshotValues()
	hash, hashed := at.I32(random.Int64()), 0
	for _, i := range random.Perm(len(live)) {
		x := live[i]
		if x.Kind == ir.Const || hashed == maxHashed || x.Type != op.I32 && x.Type != op.I64 {
			continue
		}
		if x.Type == op.I64 {
			x = at.Op(op.I32WrapI64, x)
		}
		hash, hashed = at.Op(op.I32Mul, at.Op(op.I32Xor, hash, x), at.I32(random.Int64()|1)), hashed+1
	}
	lucky := at.Op(op.I32ShrU, hash, at.I32(31-random.Int64N(maxRarity)))
	guard := at.Add(ir.Guard, op.None, slices.Concat([]*ir.Value{lucky}, live)...)
	guard.Imm, guard.Snapshot = 1, new(*v.Snapshot)
	if v.Kind == ir.Checkpoint {
		guard.Snapshot.Reason = ir.ColdPath
	}
}
