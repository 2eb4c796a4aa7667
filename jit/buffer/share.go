package buffer

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/jit/footprint"
	"github.com/rawvm/rawvm/jit/loop"
	"github.com/rawvm/rawvm/jit/pass"
	"github.com/rawvm/rawvm/target/mesh"
)

// Independent says why a surveyed nest's trips could depend on each other through memory, if they could. It takes
// for granted what Guard makes sure of. An array that stays in place may be written if it is only scratch.
func (n *Nest) Independent() error {
	for _, g := range n.arrays {
		if !g.written {
			continue
		}
		at := g.accesses[slices.IndexFunc(g.accesses, func(a *footprint.Access) bool { return a.Value.Kind == ir.Store })].Value.Pos
		switch {
		case g.stride == 0 && !g.isScratch():
			return fmt.Errorf("every trip writes the same bytes at %v, which are not just scratch", at)
		case g.stride != 0 && g.halo() > 0:
			return fmt.Errorf("a trip touches bytes among those that another writes at %v", at)
		}
	}
	return nil
}

// isScratch reports whether each trip writes the same bytes, and reads no others.
func (g *array) isScratch() bool {
	return !g.read && !slices.ContainsFunc(g.accesses, func(a *footprint.Access) bool { return a.Value.Kind == ir.Store && !a.Certain })
}

// Traffic is how many words DRAM moves for each trip, and how many more for each tile that has a share of them.
// Arrays counts the transfers that each piece of a trip takes.
func (n *Nest) Traffic() (eachTrip, eachTile, arrays int64) {
	for _, g := range n.arrays {
		ways := int64(1)
		if g.written && (g.read || !g.overwritten) {
			ways = 2
		}
		eachTrip += ways * g.lanes * ((min(g.pace(), g.width) + mesh.WordBytes - 1) / mesh.WordBytes)
		eachTile, arrays = eachTile+g.lanes*g.halo()/mesh.WordBytes, arrays+ways
	}
	return eachTrip, eachTile, arrays
}

// Share describes a kernel: a copy of a nest that runs one tile's share of its trips, which are Independent, or
// else on every trip one tile's share of an inner loop.
type Share struct {
	Kernel *ir.Func
	// Copies gives the kernel's copy of each of the nest's values.
	Copies map[*ir.Value]*ir.Value
	// Trips is how many trips a tile has, at most if Bounded and otherwise as a guess.
	Trips   int64
	Bounded bool
	// IsLast is true on the tile that has the last trip, which alone writes scratch back. It is nil if an inner
	// loop is shared, evenly among so many Tiles, each of which has its number in Rank.
	IsLast, Rank *ir.Value
	Tiles        int64
}

// StreamShare gives all of a kernel's accesses direct buffers, since only the lead tile has a cache. A kernel can
// have no guards, so what the nest's own guard does not cover must be plain to see.
func (n *Nest) StreamShare(c *pass.Context, share *Share) error {
	arrayOf := map[*ir.Value]*array{}
	for _, g := range n.arrays {
		for _, access := range g.accesses {
			arrayOf[share.Copies[access.Value]] = g
		}
	}
	apartInNest := func(g, other *array) bool {
		return !slices.ContainsFunc(g.accesses, func(a *footprint.Access) bool {
			return slices.ContainsFunc(other.accesses, func(b *footprint.Access) bool { return arrayOf[a.Value] == arrayOf[b.Value] })
		})
	}
	streamAll(c, share.Kernel, func(p *plan) error {
		outermost := p.Shape.Loop.Depth == 1
		if ok := p.separate(share.Kernel.Nowhere(), apartInNest); ok.Kind != ir.Const || ok.Imm == 0 || p.MayStop || !outermost && !p.constant {
			return errors.New("it would need a guard on every tile")
		}
		for _, g := range p.arrays {
			whole := arrayOf[g.accesses[0].Value]
			mixed := slices.ContainsFunc(g.accesses, func(a *footprint.Access) bool { return arrayOf[a.Value] != whole })
			switch {
			case !g.written:
			case share.IsLast == nil:
				if mixed || !outermost || len(g.accesses) != len(whole.accesses) || !g.keepsToColumns(share) {
					return errors.New("it touches columns that another tile writes")
				}
			// A buffer is written back with its gaps, which must not reach into what another tile writes.
			case mixed || whole.stride == 0 && !outermost || whole.lanes > 1 && (!outermost || g.lanes == 1):
				return errors.New("its buffers would overlap those of other tiles")
			}
		}
		return nil
	}, share)
	for v := range share.Kernel.All {
		if v.Kind == ir.Load || v.Kind == ir.Store {
			return fmt.Errorf("the access at %v cannot have a direct buffer", v.Pos)
		}
	}
	return nil
}

// keepsToColumns reports whether each tile has bytes of its own in every row of the array.
func (g *array) keepsToColumns(share *Share) bool {
	i := slices.IndexFunc(g.first.Terms, func(t loop.Term) bool { return t.Value == share.Rank })
	if i < 0 {
		return false
	}
	each := abs(int64(g.first.Terms[i].Times))
	if g.stride == 0 && g.lanes == 1 {
		return g.extent <= each
	}
	return g.packed && g.rowBytes <= each && share.Tiles*each <= g.pitch
}
