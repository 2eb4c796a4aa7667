package buffer

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/jit/loop"
	"github.com/rawvm/rawvm/target/mesh"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

// The cost model, in cycles.
const (
	// CheckCycles is what a check of the cache costs, on average over those that share one, and missCycles a miss.
	CheckCycles, missCycles = 4, 150
	// entryCycles is for the guards, for emptying the cache and for refilling a little of it.
	entryCycles = 900
	// stepCycles is the bookkeeping of a step, and transferCycles that of each of its transfers.
	stepCycles, transferCycles = 24, 5
	// roundTrip is what a transfer takes besides the DRAM's latency and its words.
	roundTrip = 16

	maxArrays, maxStep, maxLap = 24, 1024, 32
	// streamBudget is how far to follow a trip. A longer one would hardly fit in the buffers.
	streamBudget = 150_000
)

var errNoAccess = errors.New("it makes no access")

// A plan streams a loop in steps of some trips. Each moving array's buffer has room for lap steps, through which
// it advances before it starts again from the front.
type plan struct {
	*Nest
	machine *mesh.Machine
	layout  *tilert.Layout
	// share is nil unless the loop is in a kernel.
	share *Share

	step, lap int64
	// cycles is the estimate for the whole loop, and cached the same through the cache.
	cycles, cached int64
}

func newPlan(m *mesh.Machine, layout *tilert.Layout, a *loop.Analysis, l *ir.Loop, share *Share) (*plan, error) {
	n, err := NewNest(a, l)
	if err != nil {
		return nil, err
	}
	if share != nil && l.Depth == 1 && !n.constant {
		n.Trips, n.bounded = share.Trips, share.Bounded
	}
	if n.accesses == 0 {
		return nil, errNoAccess
	}
	if share == nil && l.IsInnermost() && n.Trips*n.accesses*CheckCycles < entryCycles/2 {
		return nil, fmt.Errorf("it has only about %d trips", n.Trips)
	}
	if err := n.Survey(streamBudget); err != nil {
		return nil, err
	}
	p := &plan{Nest: n, machine: m, layout: layout, share: share}
	if len(p.arrays) > maxArrays {
		return nil, fmt.Errorf("it touches %d arrays", len(p.arrays))
	}
	p.cached = p.Trips*(p.Work+p.Checks*CheckCycles) + p.misses()*missCycles
	if !p.chooseSteps() {
		return nil, fmt.Errorf("a few trips do not fit in %d bytes, or leave too many pieces to write back", p.room())
	}
	return p, nil
}

func (p *plan) room() int64 { return int64(p.layout.DataEnd - p.layout.DataStart) }

// misses estimates the lines that the cache would fetch. Data that fills little of it may well be there already.
func (p *plan) misses() int64 {
	lines := int64(0)
	for _, g := range p.arrays {
		along := g.window(p.Trips)
		if g.packed {
			along = p.Trips * g.pitch
		}
		lines += g.lanes * min(along/tilert.LineBytes+1, p.Trips*(g.width/tilert.LineBytes+1))
	}
	if lines*tilert.LineBytes < p.room()/4 {
		return lines / 2
	}
	return lines
}

// fetches reports whether an array must be read from DRAM.
func (p *plan) fetches(g *array) bool {
	return g.read || p.MayStop || !g.overwritten || g.stride != 0 && (g.halo() > 0 || g.gap() > 0 && p.step > 1)
}

// pendingParts is how many transfers it takes to write everything back in the middle of a step.
func (p *plan) pendingParts() (parts int64) {
	for _, g := range p.arrays {
		switch {
		case !g.written:
		case g.packed:
			parts += g.window(p.step) / g.rowBytes
		default:
			parts += g.lanes * ((g.width-1)/int64(p.machine.DMABytes) + 1)
		}
	}
	return parts
}

func (p *plan) moves() bool {
	return slices.ContainsFunc(p.arrays, func(g *array) bool { return g.stride != 0 })
}

// chooseSteps finds the cheapest step and lap that fit, and lays the buffers out for them.
func (p *plan) chooseSteps() bool {
	best := *p
	best.cycles = 0
	for step := int64(1); step <= min(maxStep, p.Trips); step += max(1, step/8) {
		p.step = step
		if !p.chooseLap() || p.MayStop && p.pendingParts() > tilert.MaxPending {
			break
		}
		// The rows of a step are counted out when the code is written.
		if step > 1 && (!p.constant || p.Trips%step != 0) && slices.ContainsFunc(p.arrays, func(g *array) bool { return g.packed }) {
			continue
		}
		if p.estimate(); best.cycles == 0 || p.cycles < best.cycles {
			best = *p
		}
	}
	*p = best
	return p.cycles > 0 && p.layOut()
}

// chooseLap makes laps as long as there is room for. A buffer must hold the step that runs and the next one
// on its way in, and if it is written also the last one on its way out.
func (p *plan) chooseLap() bool {
	least := int64(1)
	for _, g := range p.arrays {
		if g.stride == 0 {
			continue
		}
		if g.window(p.step) > int64(p.machine.DMABytes) {
			return false
		}
		steps := 2 + (g.halo()+p.step*g.pace()-1)/(p.step*g.pace())
		if g.written && p.fetches(g) {
			steps++
		}
		least = max(least, steps)
	}
	most := max(least, maxLap)
	if p.bounded {
		all := (p.Trips + p.step - 1) / p.step
		least, most = min(least, all), min(most, all)
	}
	for p.lap = most; p.lap >= least; p.lap-- {
		if p.layOut() {
			return true
		}
	}
	return false
}

// wraps reports whether the buffers may have to start again from the front.
func (p *plan) wraps() bool { return !p.bounded || p.lap*p.step < p.Trips }

func (p *plan) layOut() (fits bool) {
	next := int64(p.layout.DataStart)
	for _, g := range p.arrays {
		g.start, g.laneBytes = next, g.window(p.lap*p.step)
		next += g.lanes * g.laneBytes
	}
	return next <= int64(p.layout.DataEnd)
}

// estimate counts the cycles that the tile spends on the loop itself and on transfers that it cannot hide.
func (p *plan) estimate() {
	latency := int64(p.machine.DRAMLatency + roundTrip)
	var transfers, wordsIn, wordsOut, once, eachLap int64
	for _, g := range p.arrays {
		words := g.lanes * ((g.window(p.step) - g.halo() + mesh.WordBytes - 1) / mesh.WordBytes)
		halo := g.lanes * (g.halo() / mesh.WordBytes)
		if p.fetches(g) {
			once += words + halo
		}
		if g.written {
			once += words + halo
		}
		if g.stride == 0 {
			continue
		}
		if p.fetches(g) {
			transfers, wordsIn = transfers+g.transfers(p.step), wordsIn+words
		}
		if g.written {
			transfers, wordsOut, eachLap = transfers+g.transfers(p.step), wordsOut+words, eachLap+2*halo
		}
	}
	if eachLap > 0 {
		eachLap += 2 * latency
	}
	steps := (p.Trips + p.step - 1) / p.step
	// The tile waits while it starts all but the last few of a step's transfers.
	outstanding := int64(p.machine.DMAOutstanding)
	moving := max(wordsIn, wordsOut, transfers*latency/outstanding)
	blocked := moving * max(transfers-outstanding, 0) / max(transfers, 1)
	step := max(p.step*p.Work+stepCycles+transfers*transferCycles+blocked, moving+latency)
	if !p.moves() {
		step = p.step * p.Work
	}
	p.cycles = entryCycles + 2*latency + once + steps*(step-p.step*p.Work) + p.Trips*p.Work + (steps-1)/p.lap*eachLap
}

// Saving is how many cycles direct buffers would save each trip of a loop, or zero if it cannot have them.
func Saving(m *mesh.Machine, a *loop.Analysis, l *ir.Loop) int64 {
	layout := tilert.NewLayout(m)
	p, err := newPlan(m, &layout, a, l, nil)
	if err != nil {
		return 0
	}
	return max(p.cached-p.cycles, 0) / p.Trips
}
