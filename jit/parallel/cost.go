package parallel

import (
	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/buffer"
	"github.com/rawvm/rawvm/jit/pass"
	"github.com/rawvm/rawvm/target/mesh"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

// The cost model, in cycles.
const (
	// forkCycles is for starting and ending a kernel, and tileCycles what the lead spends on each other tile.
	forkCycles, tileCycles = 250, 16
	// transferCycles is for starting a transfer, with its part of the bookkeeping.
	transferCycles = 7
	// Columns that are left over go through the cache, which makes them this much slower.
	cachedSlowdown = 3
	// aloneCycles is what one tile spends on a nest besides its trips, on buffers or on misses.
	aloneCycles = 1500
	// A trip that fits in direct buffers hardly saves decisiveCycles by them.
	decisiveCycles = 50_000
	// A plan must take at most this share of the cycles on one tile.
	worthwhile = 0.8
)

// An estimate is the number of tiles that finishes a nest soonest. It is 1 if spreading gains too little.
type estimate struct {
	tiles, cycles, alone int64
	// leastShare is the fewest trips that are worth one more tile, a power of two.
	leastShare int64
}

func chooseTiles(m *mesh.Machine, n *buffer.Nest) estimate {
	eachTrip, eachTile, _ := n.Traffic()
	cycles := func(tiles int64) int64 {
		share := (n.Trips + tiles - 1) / tiles
		// A tile takes a word a cycle, and so does each port. Shares that are short hide little of that.
		moving := max(share*eachTrip+eachTile, (n.Trips*eachTrip+tiles*eachTile)/int64(m.Ports()))
		return forkCycles + (tiles-1)*tileCycles + max(share*n.Work, moving) + moving/(share+1)
	}
	alone := cycles(1)
	best := estimate{tiles: 1, cycles: int64(worthwhile * float64(alone)), alone: alone, leastShare: 1}
	for tiles := int64(2); tiles <= min(int64(m.Tiles()), n.Trips); tiles++ {
		if c := cycles(tiles); c < best.cycles {
			best.tiles, best.cycles = tiles, c
		}
	}
	// The profile's count of trips is often far too low, so the choice is left to run time.
	if !n.HasConstantTrips() && best.tiles > 1 {
		best.tiles = int64(m.Tiles())
		for best.leastShare*n.Work < tileCycles*best.tiles/2 {
			best.leastShare *= 2
		}
	}
	return best
}

// chooseColumns also gives the number of columns for each tile.
func chooseColumns(m *mesh.Machine, n *buffer.Nest, columns int64) (best estimate, each int64) {
	words, _, arrays := n.Traffic()
	// Each row of each array is a transfer of its own.
	rows := func(share int64) int64 {
		return n.Trips * max(n.Work*share/columns+arrays*transferCycles, words*share/columns+2*int64(m.DRAMLatency))
	}
	best = estimate{tiles: 1, cycles: int64(worthwhile * float64(rows(columns))), alone: rows(columns)}
	for share := (columns + 1) / 2; share*int64(m.Tiles()+1) > columns && share > 0; share-- {
		tiles := min(columns/share, int64(m.Tiles()))
		cycles := forkCycles + (tiles-1)*tileCycles + max(rows(share), n.Trips*words/int64(m.Ports()))
		if left := columns - tiles*share; left > 0 {
			cycles += cachedSlowdown * rows(left)
		}
		if cycles < best.cycles {
			best.tiles, best.cycles, each = tiles, cycles, share
		}
	}
	return best, each
}

// StartTrial has the code from a checkpoint to an EndTrial timed on its first few runs. If that takes longer than
// alone, the i64 cycles estimated for one tile, the assumption ir.Faster is refuted there.
func StartTrial(c *pass.Context, checkpoint, alone *ir.Value) {
	c.Assume(checkpoint, buffer.Intrinsic(ir.Before(checkpoint), tilert.StartTrial, op.I32, alone), ir.Faster)
}

// EndTrial ends what StartTrial times.
func EndTrial(at ir.Cursor) { buffer.Intrinsic(at, tilert.EndTrial, op.None) }

// betterStreamed is a loop around the nest that would lose its direct buffers, if that outweighs spreading the nest.
func (s *spreader) betterStreamed() *ir.Loop {
	for outer := s.loop.Parent; outer != nil; outer = outer.Parent {
		entries := float64(s.nest.Shape.Preheader.Freq / outer.Header.Freq)
		gain := entries * float64(s.nest.Trips*(s.nest.Work+s.nest.Checks*buffer.CheckCycles)-s.cycles)
		if gain > decisiveCycles {
			return nil
		}
		if saving := buffer.Saving(s.Machine, s.analysis, outer); saving > 0 && float64(saving) > gain {
			return outer
		}
	}
	return nil
}
