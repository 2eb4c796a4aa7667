package codegen

import (
	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/target/mesh"
)

// maxLooseAccesses bounds the raw accesses that one is compared with. The next is ordered like any other write.
const maxLooseAccesses = 1024

// A rawAccess is the bytes from low up to high, counted from a pointer into a buffer.
type rawAccess struct {
	node      int32
	buffer    uint32
	pointer   vreg
	low, high int32
	writes    bool
}

func isRaw(in *instr) bool {
	return in.form == plain && (in.Kind == mesh.Load || in.Kind == mesh.Store) && in.origin != nil &&
		(in.origin.Kind == ir.RawLoad || in.origin.Kind == ir.RawStore)
}

func rawAccessOf(in *instr, node int32) rawAccess {
	return rawAccess{node, in.origin.Index, in.src[0], in.Imm, in.Imm + int32(in.Op.Info().Width), in.Kind == mesh.Store}
}

// conflicts reports whether two accesses must keep their order.
func (a *rawAccess) conflicts(b *rawAccess) bool {
	return (a.writes || b.writes) && a.buffer == b.buffer && (a.pointer != b.pointer || a.low < b.high && b.low < a.high)
}

// looseAccesses are the raw accesses since the last ordered instruction. They cannot trap, so among themselves
// only those that may touch the same bytes keep their order.
type looseAccesses []rawAccess

// takes reports whether an instruction can be one of them.
func (l looseAccesses) takes(in *instr) bool { return isRaw(in) && len(l) < maxLooseAccesses }

// before appends the nodes that an instruction with an effect must follow.
func (l looseAccesses) before(nodes []int32, in *instr) []int32 {
	follows := func(a *rawAccess) bool { return a.writes || in.effect == ordered }
	if l.takes(in) {
		access := rawAccessOf(in, 0)
		follows = access.conflicts
	}
	for i := range l {
		if follows(&l[i]) {
			nodes = append(nodes, l[i].node)
		}
	}
	return nodes
}
