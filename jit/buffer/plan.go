package buffer

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/jit/footprint"
	"github.com/rawvm/rawvm/jit/loop"
	"github.com/rawvm/rawvm/target/mesh"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

// The cost model, in cycles.
const (
	// checkCycles is what a check of the cache costs, on average over those that share one, and missCycles a miss.
	checkCycles, missCycles = 4, 115
	// entryCycles is for the guards, for emptying the cache and for refilling a little of it.
	entryCycles = 900
	// stepCycles is the bookkeeping of a step, and transferCycles that of each of its transfers.
	stepCycles, transferCycles = 24, 5
	// roundTrip is what a transfer takes besides the DRAM's latency and its words.
	roundTrip = 16

	maxArrays, maxStep, maxLap = 24, 1024, 32
	// maxTrips keeps the products of trips and strides far from overflow.
	maxTrips = 1 << 30
)

// A plan streams a loop in steps of some trips. Each moving array's buffer has room for lap steps, through which
// it advances before it starts again from the front.
type plan struct {
	*footprint.Footprint
	machine  *mesh.Machine
	layout   *tilert.Layout
	analysis *loop.Analysis
	writer   *loop.Writer
	shape    *loop.Shape
	count    *loop.Count
	// trips is exact if constant is set, and otherwise what the profile suggests.
	trips    int64
	constant bool
	arrays   []*array

	step, lap int64
	// cycles is the estimate for the whole loop, and cached the same through the cache.
	cycles, cached int64
}

func newPlan(m *mesh.Machine, layout *tilert.Layout, a *loop.Analysis, l *ir.Loop) (*plan, error) {
	p := &plan{machine: m, layout: layout, analysis: a, writer: a.Writer(), shape: a.Shape(l), count: a.Counted(l)}
	if p.count == nil {
		return nil, errors.New("its trips cannot be counted")
	}
	exact, constant := a.ConstantTrips(l)
	if p.trips, p.constant = exact, constant; !constant {
		p.trips = int64(min(l.Header.Freq/max(p.shape.Preheader.Freq, 1e-9), 1<<20)) + 1
	}
	if err := p.glance(); err != nil {
		return nil, err
	}
	var err error
	if p.Footprint, err = footprint.Of(a, l); err != nil {
		return nil, err
	}
	if p.arrays = findArrays(a, l, p.Accesses, exact); len(p.arrays) > maxArrays {
		return nil, fmt.Errorf("it touches %d arrays", len(p.arrays))
	}
	if p.MayStop && p.pendingParts() > tilert.MaxPending {
		return nil, errors.New("it may stop midway, with too many parts of arrays written")
	}
	p.cached = p.trips*(p.Work+p.Checks*checkCycles) + p.misses()*missCycles
	if !p.chooseSteps() {
		return nil, fmt.Errorf("a few trips do not fit in %d bytes", p.room())
	}
	if p.cycles >= p.cached {
		return nil, fmt.Errorf("%d trips would take about %d cycles, against %d", p.trips, p.cycles, p.cached)
	}
	return p, nil
}

// glance rules a loop out before any time is spent on it.
func (p *plan) glance() error {
	accesses := int64(0)
	for _, b := range p.shape.Blocks {
		for _, v := range b.Values {
			switch {
			case v.Kind == ir.Load || v.Kind == ir.Store:
				accesses++
			case (v.Kind == ir.GlobalGet || v.Kind == ir.GlobalSet) && v.Index >= tilert.MaxPinnedGlobals:
				return errors.New("it uses a global that is not pinned")
			}
		}
	}
	switch {
	case accesses == 0:
		return errors.New("it makes no access")
	case p.trips > maxTrips:
		return errors.New("it has too many trips")
	case p.shape.Loop.IsInnermost() && p.trips*accesses*checkCycles < entryCycles/2:
		return fmt.Errorf("it has only about %d trips", p.trips)
	}
	return nil
}

func (p *plan) room() int64 { return int64(p.layout.DataEnd - p.layout.DataStart) }

// misses estimates the lines that the cache would fetch. Data that fills little of it may well be there already.
func (p *plan) misses() int64 {
	lines := int64(0)
	for _, g := range p.arrays {
		perTrip := g.width/tilert.LineBytes + 1
		lines += g.rows * min(g.window(p.trips)/tilert.LineBytes+1, p.trips*perTrip)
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
		if g.written {
			parts += g.rows * ((g.width-1)/int64(p.machine.DMABytes) + 1)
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
	for step := int64(1); step <= min(maxStep, p.trips); step += max(1, step/8) {
		p.step = step
		if !p.chooseLap() {
			break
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
	if p.constant {
		all := (p.trips + p.step - 1) / p.step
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
func (p *plan) wraps() bool { return !p.constant || p.lap*p.step < p.trips }

func (p *plan) layOut() (fits bool) {
	next := int64(p.layout.DataStart)
	for _, g := range p.arrays {
		g.start, g.tilePitch = next, g.window(p.lap*p.step)
		next += g.rows * g.tilePitch
	}
	return next <= int64(p.layout.DataEnd)
}

// estimate counts the cycles that the tile spends on the loop itself and on transfers that it cannot hide.
func (p *plan) estimate() {
	latency := int64(p.machine.DRAMLatency + roundTrip)
	var transfers, wordsIn, wordsOut, once, eachLap int64
	for _, g := range p.arrays {
		words := g.rows * ((g.window(p.step) - g.halo() + mesh.WordBytes - 1) / mesh.WordBytes)
		halo := g.rows * (g.halo() / mesh.WordBytes)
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
			transfers, wordsIn = transfers+g.rows, wordsIn+words
		}
		if g.written {
			transfers, wordsOut, eachLap = transfers+g.rows, wordsOut+words, eachLap+2*halo
		}
	}
	if eachLap > 0 {
		eachLap += 2 * latency
	}
	steps := (p.trips + p.step - 1) / p.step
	// The tile waits while it starts all but the last few of a step's transfers.
	outstanding := int64(p.machine.DMAOutstanding)
	moving := max(wordsIn, wordsOut, transfers*latency/outstanding)
	blocked := moving * max(transfers-outstanding, 0) / max(transfers, 1)
	step := max(p.step*p.Work+stepCycles+transfers*transferCycles+blocked, moving+latency)
	if !p.moves() {
		step = p.step * p.Work
	}
	p.cycles = entryCycles + 2*latency + once + steps*(step-p.step*p.Work) + p.trips*p.Work + (steps-1)/p.lap*eachLap
}
