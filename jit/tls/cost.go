package tls

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/jit/alias"
	"github.com/rawvm/rawvm/jit/loop"
	"github.com/rawvm/rawvm/jit/parallel"
	"github.com/rawvm/rawvm/target/mesh"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

// The cost model, in cycles.
const (
	// An access to a direct buffer, a hit in the ordinary cache, one that marks a word, and one that marks bytes.
	directCycles, hitCycles, wordCycles, byteCycles = 1, 6, 8, 13
	// A miss in the ordinary cache, one in a chunk with its note, and what a line costs more if it is written.
	missCycles, chunkMissCycles, commitCycles = 110, 170, 110
	// A round takes roundCycles, and tileCycles for each tile. The first also empties the lead tile's cache.
	roundCycles, tileCycles, entryCycles = 500, 90, 3000
	// A chunk is this many times as long as a round's overhead: once it has grown, and if the loop may end in any trip.
	longChunk, shortChunk = 32, 4
	maxChunk              = 1 << 14
	// The profile sees little of a loop whose inner loops are compiled first, so that is taken to have nestTrips.
	// The lead tile has the true number before it forks.
	nestTrips = 256
	// A plan must take at most this share of the cycles on one tile.
	worthwhile = 0.6
	// Each entry to an inner loop that is spread instead also has guards, and empties the cache.
	innerEntryCycles = 300
)

// A plan is how to speculate on a loop, and what that is expected to take.
type plan struct {
	// chunk is how long chunks are at first, and room how long they may get.
	tiles, chunk, room int64
	// uneven says that the trips differ in length, so that each tile should have several chunks of leastChunk or more.
	uneven     bool
	leastChunk int64
	// onTrial says that the plan is to be timed, since spreading the inner loops comes close.
	onTrial bool
	// work is a trip's cycles on one tile, tripCycles those in a chunk, and overhead those of a round.
	work, tripCycles, overhead float64
	// innerTrips is those of all inner loops, for one trip.
	innerTrips    float64
	cycles, alone float64
}

// traffic is how many lines are fetched or written.
type traffic struct{ read, written float64 }

func (t traffic) cycles() float64 { return t.read*chunkMissCycles + t.written*commitCycles }

func (s *speculator) perTrip(b *ir.Block) float64 {
	return float64(b.Freq) / max(float64(s.loop.Header.Freq), 1e-12)
}

func (s *speculator) trips() float64 {
	if _, constant := s.analysis.ConstantTrips(s.loop); !constant && s.count != nil && !s.loop.IsInnermost() {
		return max(float64(s.shape.Trips()), nestTrips)
	}
	return max(float64(s.shape.Trips()), 1)
}

func (s *speculator) estimate() error {
	trips, frames := s.trips(), float64(s.layout.Frames)
	s.countWork()
	each, shared := s.traffic()
	if each.written+shared.written > frames {
		return fmt.Errorf("a trip writes about %.0f lines, more than a tile can hold", each.written+shared.written)
	}
	if shared.read > frames {
		each.read, shared.read = each.read+shared.read, 0
	}
	if each.read*trips > frames {
		// Each block has its part in the misses.
		slowdown := 1 + each.read*missCycles/2/s.work
		s.work *= slowdown
		for b := range s.blockWork {
			s.blockWork[b] *= slowdown
		}
	}
	s.tripCycles += each.cycles()

	length := float64(longChunk)
	if s.count == nil || len(s.shape.SideExits) > 0 {
		length = shortChunk
	}
	room := math.Ceil(min((frames-shared.written+1)/2/each.written, maxChunk))
	s.alone = trips * s.work
	best := plan{cycles: math.Inf(1)}
	for tiles := float64(s.Machine.Tiles()); tiles >= 2; tiles = math.Floor(tiles / 2) {
		p := s.plan
		p.tiles, p.overhead = int64(tiles), roundCycles+tiles*tileCycles+shared.cycles()
		chunk := min(math.Ceil(length*p.overhead/p.tripCycles), room)
		// The first round may well be lost, so it is short.
		first := math.Ceil(shortChunk * (p.overhead - shared.cycles()) / p.tripCycles)
		p.chunk, p.room, p.leastChunk = int64(min(first, chunk)), int64(room), int64(math.Ceil(shortChunk*p.overhead/p.tripCycles))
		// All tiles share the DRAM's ports.
		moving := trips * (each.read + each.written) * tilert.LineBytes / mesh.WordBytes / float64(s.Machine.Ports())
		p.cycles = entryCycles + math.Ceil(trips/tiles/chunk)*p.overhead + max(math.Ceil(trips/tiles)*p.tripCycles, moving)
		// The profile's count of trips is often far too low, so fewer tiles have to be clearly better.
		if p.cycles < worthwhile*best.cycles {
			best = p
		}
	}
	if s.plan = best; s.cycles > worthwhile*s.alone {
		return fmt.Errorf("its %.0f trips would take about %.0f cycles, against %.0f", trips, s.cycles, s.alone)
	}
	return nil
}

var errInnerIsBetter = errors.New("spreading the loops inside it is as good")

// compareWithGuards says why parallel.Spread had better have the nest, if it had.
func (s *speculator) compareWithGuards() error {
	for l := s.loop; l != nil; l = l.Parent {
		if _, known := parallel.Estimate(s.Machine, s.analysis, l); known {
			return errors.New("it may need no speculation")
		}
	}
	var spread *ir.Loop
	for _, b := range s.shape.Blocks[1:] {
		if inner := s.analysis.Forest.Headed(b); inner != nil && (spread == nil || !s.analysis.Forest.Contains(spread, b)) {
			if cycles, _ := parallel.Estimate(s.Machine, s.analysis, inner); cycles > 0 {
				spread = inner
				s.work += float64(cycles+innerEntryCycles) * s.perTrip(s.analysis.Shape(inner).Preheader)
			}
		}
		if spread != nil && s.analysis.Forest.Contains(spread, b) {
			s.work -= s.blockWork[b]
		}
	}
	s.alone, s.onTrial = s.trips()*s.work, spread != nil && s.count != nil
	switch {
	case s.cycles > s.alone:
		return fmt.Errorf("%w: about %.0f cycles, against %.0f", errInnerIsBetter, s.alone, s.cycles)
	case s.onTrial && !s.MayAssume(s.analysis.Forest.Checkpoint(s.loop), ir.Faster):
		return fmt.Errorf("%w: speculation has been timed", errInnerIsBetter)
	default:
		return nil
	}
}

// inTrips is how many trips one tile could run in some cycles.
func (p *plan) inTrips(cycles float64) int64 { return int64(math.Ceil(cycles / p.work)) }

// breakEven is the fewest trips that gain some cycles by being spread.
func (p *plan) breakEven(cycles float64) int64 {
	gain := p.work - p.tripCycles/float64(p.tiles)
	return int64(math.Ceil(max(cycles/gain, (cycles+p.tripCycles)/p.work, 2)))
}

func (s *speculator) countWork() {
	forest, irregular := s.analysis.Forest, map[*ir.Loop]bool{}
	for _, v := range s.accesses {
		if !s.isRegular(v) {
			irregular[forest.Of(v.Block)] = true
		}
	}
	s.blockWork = map[*ir.Block]float64{}
	for _, b := range s.shape.Blocks {
		var both, alone, spread float64
		for _, v := range b.Values {
			switch {
			case v.Kind == ir.Load || v.Kind == ir.Store:
				if alone += directCycles; irregular[forest.Of(b)] {
					alone += hitCycles - directCycles
				}
				if spread += wordCycles; v.Kind == ir.Store && alias.Width(v) < mesh.WordBytes {
					spread += byteCycles - wordCycles
				}
			case v.Kind == ir.Compute:
				// The scheduler hides most of a latency.
				both += 1 + float64(s.Machine.Latency(mesh.Instr{Kind: mesh.Compute, Op: v.Op})-1)/3
			case v.Kind != ir.Const && v.Kind != ir.Checkpoint && v.Kind != ir.Jump:
				both++
			}
		}
		s.blockWork[b] = s.perTrip(b) * (both + alone)
		s.work, s.tripCycles = s.work+s.blockWork[b], s.tripCycles+s.perTrip(b)*(both+spread)
		if inner := forest.Headed(b); inner != nil && inner != s.loop {
			s.innerTrips += s.perTrip(b)
			count := s.analysis.Counted(inner)
			s.uneven = s.uneven || count == nil || len(s.analysis.Shape(inner).SideExits) > 0 ||
				!s.analysis.Invariant(s.loop, count.First) || !s.analysis.Invariant(s.loop, count.Bound)
		}
	}
	s.work, s.tripCycles = max(s.work, 1), max(s.tripCycles, 1)
}

// isRegular reports whether an access moves by a constant stride in its innermost loop.
func (s *speculator) isRegular(access *ir.Value) bool {
	l := s.analysis.Forest.Of(access.Block)
	return s.analysis.Invariant(l, s.analysis.Address(access).First(l))
}

// traffic is what each trip needs of its own, and what all share. Accesses a constant apart share their lines.
func (s *speculator) traffic() (each, shared traffic) {
	var bases loop.Bases
	counted := 0
	for _, v := range slices.Concat(s.accessesOf(ir.Store), s.accessesOf(ir.Load)) {
		if bases.Number(s.analysis.Address(v)) < counted {
			continue
		}
		counted++
		to, lines := &shared, s.lines(v)
		if table := s.tableLines(v); table > 0 && table < float64(s.layout.Frames) {
			lines = table
		} else if s.moves(v) {
			to = &each
		}
		if to.read += lines; v.Kind == ir.Store {
			to.written += lines
		}
	}
	return each, shared
}

func (s *speculator) accessesOf(kind ir.Kind) []*ir.Value {
	return slices.DeleteFunc(slices.Clone(s.accesses), func(v *ir.Value) bool { return v.Kind != kind })
}

// tableLines is the extent of an access that was seen to leap about, or else zero.
func (s *speculator) tableLines(access *ir.Value) float64 {
	if s.isRegular(access) || access.Seen == nil || access.Seen.Strided {
		return 0
	}
	return math.Ceil(float64(access.Seen.High-access.Seen.Low) / tilert.LineBytes)
}

// lines is how many new lines an access comes to in a trip.
func (s *speculator) lines(access *ir.Value) float64 {
	x, seen, times := s.analysis.Address(access), access.Seen, s.perTrip(access.Block)
	if !s.isRegular(access) {
		switch {
		case seen == nil:
			return times / 4
		case seen.Strided:
			return times * min(math.Abs(float64(seen.Stride))/tilert.LineBytes, 1)
		default:
			return times * min(s.tableLines(access)/float64(s.layout.Frames), 1)
		}
	}
	// Going outwards, a loop that does not move the access only repeats it, and the shortest stride fills the lines.
	least := float64(tilert.LineBytes)
	for l := s.analysis.Forest.Of(access.Block); ; l = l.Parent {
		stride, shape := math.Abs(float64(x.Stride(l))), s.analysis.Shape(l)
		if stride > 0 {
			least = min(least, stride)
		} else if l != s.loop && shape != nil && s.analysis.Invariant(l, x) {
			times /= max(float64(shape.Trips()), 1)
		}
		if l == s.loop {
			return times * least / tilert.LineBytes
		}
	}
}
