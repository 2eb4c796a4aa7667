package codegen

import (
	"math"
	"math/bits"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

const (
	// A group's lookup must outlive the accesses up to its last, each of which may age two frames.
	groupReach = (tilert.AgedFrames-1)/2 - lookupsAhead
	// Joining a group saves an access about groupSaving cycles. When the group straddles two lines, each of its
	// accesses takes straddleCycles more.
	groupSaving, straddleCycles = 5, 14
)

// A group is accesses of one block, near each other in the code and in memory, that share one check.
type group struct {
	// lowest has the lowest address, and the others end within bytes of it.
	lowest *ir.Value
	bytes  int32
	writes bool

	members []*ir.Value
	// position counts the block's accesses before its first.
	position int
	found    translation
}

// displacement is how far an access lies from the base that SplitAddend finds.
func displacement(v *ir.Value) int64 {
	_, addend := v.Args[0].SplitAddend()
	return int64(addend) + int64(v.Imm)
}

// saving is the cycles that a group is expected to save, if its addresses are evenly spread over their lines.
func (g *group) saving() int32 {
	members := int32(len(g.members))
	grain := max(int32(g.lowest.Op.Info().Width), alignment(g.lowest))
	return groupSaving*(members-1) - members*straddleCycles*max(g.bytes-grain, 0)/tilert.LineBytes
}

// with gives the group with one more access, if that is sound and saves more.
func (g *group) with(v *ir.Value) (group, bool) {
	larger := *g
	larger.members, larger.writes = append(g.members, v), g.writes || v.Op.Has(op.Stores)
	if displacement(v) < displacement(g.lowest) {
		larger.lowest = v
	}
	_, lowestAddend := larger.lowest.Args[0].SplitAddend()
	for _, member := range larger.members {
		// An operand below the lowest access's could wrap where that does not.
		_, addend := member.Args[0].SplitAddend()
		end := displacement(member) + int64(member.Op.Info().Width) - displacement(larger.lowest)
		if addend < lowestAddend || end > tilert.LineBytes {
			return larger, false
		}
		larger.bytes = max(larger.bytes, int32(end))
	}
	return larger, larger.saving() > g.saving()
}

// findGroups decides which accesses of a block share their checks.
func (l *lowerer) findGroups(b *ir.Block) {
	clear(l.groups)
	if !l.options.MergeChecks {
		return
	}
	var open []*group
	position := 0
	for i, v := range b.Values {
		effects := v.Effects()
		if v.Kind != ir.Load && v.Kind != ir.Store {
			if (effects.Reads|effects.Writes)&ir.Bytes != 0 && v.Kind != ir.Guard && v.Kind != ir.RawLoad && v.Kind != ir.RawStore ||
				v.Kind == ir.TableEntry || (effects.Reads|effects.Writes) == ir.Globals && v.Index >= tilert.MaxPinnedGlobals {
				open = open[:0] // it may empty the cache, or make lookups that are not counted here
			}
			continue
		}
		position++
		for len(open) > 0 && position-open[0].position > groupReach {
			open = open[1:]
		}
		governed := i > 0 && b.Values[i-1].Kind == ir.When
		if !governed && v.Window == nil && v.Args[0].Kind != ir.Const && v.Imm <= math.MaxInt32 && !l.joinGroup(open, v) {
			open = append(open, &group{
				lowest: v, bytes: int32(v.Op.Info().Width), writes: v.Op.Has(op.Stores), members: []*ir.Value{v}, position: position,
			})
		}
	}
}

func (l *lowerer) joinGroup(open []*group, v *ir.Value) bool {
	base, _ := v.Args[0].SplitAddend()
	for _, g := range open {
		if other, _ := g.lowest.Args[0].SplitAddend(); other != base {
			continue
		}
		if larger, ok := g.with(v); ok && (!l.speculative || larger.grain() > 0) {
			*g = larger
			l.groups[g.members[0]], l.groups[v] = g, g
			return true
		}
	}
	return false
}

// alignment is the largest power of two, up to a line, that an access's address is sure to be a multiple of.
func alignment(access *ir.Value) int32 {
	const depth = 6
	return 1 << min(zeroBits(access.Args[0], depth, nil), bits.TrailingZeros64(access.Imm), tilert.LineBits)
}

// zeroBits is how many low bits of an integer are sure to be zero. The phis on the way to it may be assumed to
// have as many as turn out, by induction over the trips of their loops.
func zeroBits(v *ir.Value, depth int, phis []*ir.Value) int {
	of := func(i int) int { return zeroBits(v.Args[i], depth-1, phis) }
	switch {
	case v.Kind == ir.Const:
		return bits.TrailingZeros64(v.Imm)
	case slices.Contains(phis, v):
		return tilert.LineBits
	case depth == 0:
		return 0
	case v.Kind == ir.Phi && len(v.Args) == 2:
		phis = append(phis, v)
		return min(of(0), of(1))
	case v.Kind == ir.Select || v.Is(op.I32Add) || v.Is(op.I32Sub) || v.Is(op.I32Or):
		if first := of(0); first > 0 {
			return min(first, of(1))
		}
	case v.Is(op.I32And):
		return max(of(0), of(1))
	case v.Is(op.I32Mul):
		return of(0) + of(1)
	case v.Is(op.I32Shl) && v.Args[1].Kind == ir.Const:
		return of(0) + int(v.Args[1].Imm%32)
	}
	return 0
}
