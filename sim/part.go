package sim

import (
	"fmt"
	"math"
)

// never is later than every cycle, with room to add latencies.
const never = math.MaxInt64 / 2

// part is what tiles, switches and the DRAM have in common: a place in time, and perhaps another part to wait for.
type part struct {
	sim *Sim
	// clock is the cycle up to which the part has been simulated. It lags behind while the part waits.
	clock int64
	// due is a cycle before which running the part would achieve nothing. It is never while the part is blocked.
	due int64
	// blocker is the part that must act before this one can, or nil. A tile that is off is its own blocker.
	blocker *part
	listed  bool // in sim.awake

	number int // of the tile, or of the switch's tile
	x, y   int
	// One of these is the rest of the part, unless it is the DRAM.
	tile   *tile
	router *router
}

func (p *part) init(s *Sim, number int) {
	p.sim, p.number = s, number
	p.x, p.y = s.machine.Position(number)
}

func (p *part) String() string {
	if p.router != nil {
		return fmt.Sprintf("switch %d,%d", p.x, p.y)
	}
	return fmt.Sprintf("tile %d,%d", p.x, p.y)
}

// index numbers all tiles and switches together.
func (p *part) index() int { return 2*p.number + int(truth(p.router != nil)) }

func (p *part) codeCache() *codeCache {
	if p.router != nil {
		return &p.router.cache
	}
	return &p.tile.cache
}

// describe shows an address of the part's code space, with the instruction there.
func (p *part) describe(pc int32) string {
	switch {
	case p.router != nil && uint(pc) < uint(len(p.sim.switchCode)):
		return fmt.Sprintf("%d (%v)", pc, p.sim.switchCode[pc].SwitchInstr)
	case p.tile != nil && uint(pc) < uint(len(p.sim.code)):
		return fmt.Sprintf("%d (%v)", pc, p.sim.code[pc].Instr)
	}
	return fmt.Sprint(pc)
}

// step issues the next instruction of a tile or switch, and reports whether it could before sim.until.
func (p *part) step() bool {
	if p.tile != nil {
		return p.tile.step()
	}
	return p.router.step()
}

// block puts the part to sleep until another signals it.
func (p *part) block(on *part) { p.blocker, p.due = on, never }

// signal tells waiter that p has done something which it may be waiting for.
func (p *part) signal(waiter *part) {
	if waiter.blocker == p && waiter != p {
		p.sim.wake(waiter)
	}
}

func (s *Sim) wake(p *part) {
	p.blocker, p.due = nil, p.clock
	if !p.listed {
		p.listed = true
		s.awake = append(s.awake, p)
	}
}

// sweep drops blocked parts from the awake list, and returns the first cycle at which one of the rest is due.
func (s *Sim) sweep() int64 {
	due, kept := int64(never), 0
	for i, p := range s.awake {
		if p.listed = p.blocker == nil; p.listed {
			if kept != i {
				s.awake[kept] = p
			}
			kept++
			due = min(due, p.due)
		}
	}
	s.awake = s.awake[:kept]
	return due
}
