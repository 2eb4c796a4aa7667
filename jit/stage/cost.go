package stage

import (
	"fmt"
	"math"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/loop"
	"github.com/rawvm/rawvm/target/mesh"
)

// The cost model, in cycles.
const (
	// startCycles is for emptying the caches and for the first misses, and workerCycles what the lead spends on each worker.
	startCycles, workerCycles = 4000, 24
	// chunkCycles is what the lead spends between two chunks, and chunkGoal how long it should take over one.
	chunkCycles, chunkGoal = 20, 700
	// checkCycles is what the cache adds to an access, and recordCycles what a word costs the worker that sends it.
	checkCycles, recordCycles = 6, 5
	// Workers wait for misses, which is not estimated but allowed for with this factor.
	slack = 2.5
	// The profile sees only the first trips of a nest, or of a loop with more than shortTrips.
	shortTrips, unseenTrips = 48, 16
	// A plan must take at most this share of the cycles on one tile.
	worthwhile = 0.8
)

type estimate struct {
	// A chunk is so many trips, and the pipeline is not started for fewer than leastTrips.
	workers, chunk, leastTrips int64
	// words is the record of a trip.
	words float32
	// cycles is for a trip, with its part of starting and ending, and alone for one on one tile.
	cycles, alone float32
	// uneven says that inner loops have no constant trips, so that these are too rough to hold a timing against.
	uneven bool
}

// A share is some of a loop's values, and what accesses cost there.
type share struct {
	has    func(*ir.Value) bool
	cached func(*access) bool
	// chained is the part of a block's longest chain of latencies that no schedule hides.
	chained float32
}

// tripCycles estimates a trip: each block takes as long as its instructions, its divisions or its longest chain.
func (p *plan) tripCycles(s share) (cycles float32) {
	done := map[*ir.Value]int{}
	for _, b := range p.Shape.Blocks {
		var issue, dividing, chain int
		for _, v := range b.Values {
			if v.Kind == ir.Checkpoint || v.Kind == ir.Jump || v.Kind == ir.Const || !s.has(v) {
				continue
			}
			latency := p.Machine.ALULatency
			if issue++; v.Kind == ir.Compute || v.IsAccess() {
				latency = p.Machine.UnitLatency(v.Op.Info().Unit)
			}
			if a := p.accessOf[v]; a != nil && s.cached(a) {
				issue += checkCycles
			} else if v.Kind == ir.Compute && p.Machine.Divider(mesh.Instr{Kind: mesh.Compute, Op: v.Op}) != mesh.NoDivider {
				dividing += latency
			}
			for _, arg := range v.Args {
				if arg.Block == b {
					done[v] = max(done[v], done[arg])
				}
			}
			done[v] += latency
			chain = max(chain, done[v])
		}
		cycles += p.perTrip(b) * max(float32(max(issue, dividing)), s.chained*float32(chain))
	}
	return cycles
}

// counting has the values that only step induction variables or make addresses of them, which unrolling removes.
func (p *plan) counting(v *ir.Value) bool {
	l := p.analysis.Forest.Of(v.Block)
	if v.Kind == ir.Branch {
		return v.Block == p.analysis.Shape(l).Latch
	}
	return v.Kind == ir.Compute && v.Type == op.I32 && loop.IsLinear(v.Op) && p.steps(p.analysis.At(v, v.Block))
}

// steps reports whether a form changes in the loop only with counters.
func (p *plan) steps(x loop.Linear) bool {
	return !slices.ContainsFunc(x.Terms, func(t loop.Term) bool { return t.Value != nil && p.analysis.Inside(p.loop, t.Value) })
}

func (p *plan) weigh() error {
	var branching float32
	for _, b := range p.Shape.Blocks {
		words := len(p.sent[b])
		if f := p.filters[b]; f != nil && b == f.branch {
			p.words, branching = p.words+p.perTrip(f.work), branching+4*p.perTrip(f.work)
		} else if p.followed[b] && f == nil && p.counted[b] == 0 {
			branching += p.perTrip(b) * (2 + float32(p.Machine.BranchPenalty)*min(b.Odds[0], b.Odds[1]))
		}
		p.words += p.perTrip(b) * float32(words)
	}
	p.uneven = slices.ContainsFunc(p.analysis.Forest.Loops, func(l *ir.Loop) bool {
		if l == p.loop || !p.inside(l.Header) {
			return false
		}
		_, constant := p.analysis.ConstantTrips(l)
		return !constant
	})
	// Left alone, a nest whose addresses are all regular would have direct buffers, and overlap its trips.
	irregular := p.uneven || slices.ContainsFunc(p.accesses, func(a *access) bool { return a.extent == 0 && !p.steps(a.index) })
	whole := share{has: func(v *ir.Value) bool { return !p.counting(v) }, cached: func(*access) bool { return irregular }}
	if irregular || len(p.Shape.Blocks) > 1 {
		whole.chained = 0.5
	}
	alone := p.tripCycles(whole)
	lead := p.tripCycles(share{func(v *ir.Value) bool { return p.ordered[v] }, func(*access) bool { return !p.resident }, 1}) + p.words + branching + 3
	worker := p.tripCycles(share{func(v *ir.Value) bool { return !p.ordered[v] }, func(a *access) bool { return !a.array.scratch }, 1}) + p.words*recordCycles
	if lead > worthwhile*alone {
		return fmt.Errorf("its ordered part would take about %.0f cycles a trip, and the whole takes %.0f", lead, alone)
	}

	room := float32(int64(p.layout.DataEnd)-p.recordStart) / mesh.WordBytes
	if p.words > room || int64(p.longestPass()) > int64(room)/2 {
		return fmt.Errorf("a trip would leave about %.0f words for the lead, too many for a worker to hold", p.words)
	}
	trips := float32(p.Trips)
	if !p.HasConstantTrips() && (p.Trips > shortTrips || !p.loop.IsInnermost()) {
		trips *= unseenTrips
	}
	p.workers = min(int64(math.Ceil(float64(slack*worker/lead)))+1, int64(p.Machine.Tiles()-1))
	p.chunk = max(int64(min(chunkGoal/lead, room/8/max(p.words, 1), trips/float32(8*p.workers))), 1)
	each := max(lead+chunkCycles/float32(p.chunk), slack*worker/float32(p.workers))
	fixed := startCycles + float32(p.workers*workerCycles) + slack*worker*float32(p.chunk) + 2*alone
	for _, g := range p.arrays {
		if p.resident && p.onLead(g) {
			fixed += 2 * float32(g.room) / mesh.WordBytes
		}
	}
	p.cycles, p.alone = fixed/trips+each, alone
	if p.cycles > worthwhile*alone {
		return fmt.Errorf("its %.0f trips would take about %.0f cycles each, against %.0f", trips, p.cycles, p.alone)
	}
	p.leastTrips = int64(fixed/(alone-each)) + 1
	return nil
}

// longestPass bounds the words that are recorded between two loop headers.
func (p *plan) longestPass() int {
	words := len(p.filters)
	for _, sent := range p.sent {
		words += len(sent)
	}
	return words
}
