package sim

import (
	"math"
	"slices"

	"github.com/rawvm/rawvm/target/mesh"
)

// tuning says when translating pays. Stepping an instruction costs about a hundredth of translating it.
type tuning struct {
	// region is the heat at which a region starts, and warm that from which one takes in code.
	region, warm uint8
	// head is the heat at which the fast engine begins to look for a gang, and gang how often it sees the same cut
	// before it translates one.
	head, gang int32
	// steps is the least that a gang which does not loop must have.
	steps int
	// patience is how often, for each of its instructions, a region may leave for code that it has never seen.
	patience int32
	// waits makes the simulation wait for each region, so that tests repeat.
	waits bool
}

var usualTuning = tuning{region: 64, warm: 12, head: 24, gang: 48, steps: 32, patience: 40}

// spot is what the fast engine knows about an address of tile code.
type spot struct {
	// heat counts the times that a block began here and was stepped.
	heat uint8
	// calm is one more than the cycles from here in which the tile cannot halt or trap, up to maxCalm, or 0.
	calm uint8
	// networkHeat counts the times that the lead stepped this instruction, which uses the network, and head is one more
	// than its number among the heads.
	networkHeat int16
	head        int32
	// futile counts the times that the lead has been at this head since it last found a gang here.
	futile uint32
}

func (s *spot) warm() {
	if s.heat < math.MaxUint8 {
		s.heat++
	}
}

// mode is a set of regions that chain to each other.
//
// A careful region leaves every miss in the instruction cache to Go. A lonely one runs only while nothing but the
// lead's fetches uses the DRAM, so that each takes a constant time. That costs a little in every block, and is only
// used once the code has outgrown the cache.
type mode struct {
	isLonely bool
	// starts and entries are indexed by address.
	starts  []start
	entries []uint64
}

// start is what a mode knows about an address.
type start struct {
	// heat counts like spot.heat, but in this mode and since a region here was dropped.
	heat uint8
	// A region from here isOrdered from its planning on. isTranslated says that some region holds the instruction.
	isOrdered, hasRegion, isTranslated bool
	// isAwaited says that a region which holds it is being translated.
	isAwaited bool
	// retries counts the regions here that were dropped for being too small.
	retries uint8
	// loopLength is that of the translated loop that starts here, or 0.
	loopLength uint16
}

func extended[T any](s []T, length int, value T) []T {
	if length > cap(s) {
		s = slices.Grow(s, max(length-len(s), len(s)))
	}
	for len(s) < length {
		s = append(s, value)
	}
	return s
}

// grow extends the tables to the code that has been appended.
func (e *fastEngine) grow() {
	e.spots = extended(e.spots, len(e.code), spot{})
	e.careful.grow(e)
	if len(e.code) > e.machine.CodeCache {
		e.lonely.grow(e)
	}
}

func (m *mode) grow(e *fastEngine) {
	if m.starts = extended(m.starts, len(e.code), start{}); m.entries != nil {
		m.entries = extended(m.entries, len(e.code), e.host.standIn)
	}
}

func (e *fastEngine) heatAt(pc int32) uint8 {
	if uint(pc) >= uint(len(e.spots)) {
		return 0
	}
	return e.spots[pc].heat
}

// runTile runs a tile until it blocks or its turn ends, or until it has woken a waiter, if that is not nil.
func (e *fastEngine) runTile(t *tile, waiter *part) {
	// startsBlock is false where stepping has only paused, and mayEnter where host code has just refused to go on.
	startsBlock, mayEnter := true, true
	for waiter == nil || waiter.blocker != nil {
		switch in := e.instrAt(t.pc); {
		case in == nil || t.cache.filling && !t.isPoised():
		case in.usesNetwork:
			e.spots[t.pc].warm()
			if t.number == 0 && e.enterGang(t) {
				startsBlock, mayEnter = true, true
				continue
			}
		case in.isPlain || in.Kind == mesh.Wait && t.dma.ends[in.tag] <= t.clock:
			m, clock := e.modeOf(t), t.clock
			if !m.starts[t.pc].hasRegion {
				if startsBlock {
					e.warm(t, m)
				}
			} else if mayEnter && e.enterRegion(t, m) {
				startsBlock, mayEnter = true, t.clock != clock
				continue
			}
		default:
			e.spots[t.pc].warm()
		}
		var ok bool
		if startsBlock, ok = e.stepBlock(t); ok {
			mayEnter = true
		} else if t.blocker != &e.dram.part || t.number != 0 || !e.serveLead() {
			return
		}
	}
}

func (s *Sim) instrAt(pc int32) *instr {
	if uint(pc) >= uint(len(s.code)) {
		return nil
	}
	return &s.code[pc]
}

// stepBlock steps to the end of a block, or to where a region is likely to start. It reports whether the block ended,
// and whether the tile can go on.
func (e *fastEngine) stepBlock(t *tile) (ended, ok bool) {
	in := e.instrAt(t.pc)
	if in == nil {
		e.thaw()
		return false, t.step()
	}
	for t.step() {
		if in.endsBlock {
			if in.usesNetwork && t.number == 0 {
				e.silence, e.leftAt = unexamined, nil
			} else if !in.isPlain && t.number == 0 {
				e.serveAhead(t)
			}
			return true, true
		}
		if in = e.instrAt(t.pc); in == nil || !in.isPlain || t.pc%maxRepeat == 0 {
			return t.pc%landmark == 0, true
		}
	}
	return false, false
}

// modeOf chooses the regions for a tile that is running. First it lets the DRAM catch up, so that they leave less.
func (e *fastEngine) modeOf(t *tile) *mode {
	if t.number != 0 {
		return &e.careful
	}
	isSending := t.dma.sent < len(t.dma.transfers)
	if isSending || e.dram.due <= t.clock {
		e.serveEarly(t, t.clock+1)
		isSending = t.dma.sent < len(t.dma.transfers)
	}
	if e.lonely.starts == nil || isSending || e.dram.due != never || e.dram.free > t.clock || !e.isKnownAlone() {
		return &e.careful
	}
	return &e.lonely
}

func (e *fastEngine) warm(t *tile, m *mode) {
	e.install()
	e.spots[t.pc].warm()
	at := &m.starts[t.pc]
	if at.heat > e.tuning.region || at.isAwaited {
		return
	}
	if at.heat++; at.heat > e.tuning.region {
		e.orderRegion(t, m)
	}
}

// isFree takes a tile past the end of its last instruction, if it can.
func (t *tile) isFree() bool { return t.clock < t.sim.until && t.await(t.resume, t.resumeCause) }

// isPoised also takes it past the fetch of the next.
func (t *tile) isPoised() bool { return t.isFree() && (t.cache.isReady(t.pc) || t.fetch()) }

// enterRegion runs host code from the tile's pc, if its scoreboard is as good as empty.
func (e *fastEngine) enterRegion(t *tile, m *mode) bool {
	if !t.isFree() || !m.isLonely && !t.isPoised() || t.quiet > t.clock && !e.isUnhindered(t) {
		return false
	}
	if len(t.entries) != len(m.entries) || &t.entries[0] != &m.entries[0] {
		t.entries = m.entries
	}
	t.until = e.until
	exit, counts := e.host.call(m.entries[t.pc], t, newTallies(t.clock-e.until, 0, 0, 0))
	x := &e.exits[exit]
	cycles, probed, penalty, instructions := counts.plus(x.debt).counts()
	if t.clock = e.until + cycles; exit != noExit {
		t.leaveRegion(x)
	}
	t.listPosted()
	t.instructions += instructions
	t.stalls[branchStall] += penalty
	if probed != 0 {
		*e.tallied += uint64(probed)
	}
	if m.isLonely {
		e.chargeFetches(t)
	}
	t.balance(operandStall)
	return true
}

// chargeFetches counts the lonely fetches since it last ran. They may have taken the lead past the limit.
func (e *fastEngine) chargeFetches(t *tile) {
	var total int64
	for port, cycles := range e.fetchCycles {
		total += cycles * t.fetches[port]
	}
	t.stalls[codeStall] += total - e.charged
	e.charged, e.limit = total, max(e.limit, t.clock)
}

func (e *fastEngine) isUnhindered(t *tile) bool {
	r := reader{sim: e.Sim}
	return r.lookAhead(t.pc, t.quiet-t.clock, func(in *instr, cycle int64) bool {
		return in != nil && !in.Kind.IsMessage() && t.ready.earliest(in, true) <= t.clock+cycle
	})
}

func (t *tile) leaveRegion(x *regionExit) {
	t.pc = x.pc
	for i := 0; i < len(x.pending) && x.pending[i].slot != noSlot; i++ {
		ready := t.clock + int64(x.pending[i].cycles)
		t.ready[x.pending[i].slot], t.quiet = ready, max(t.quiet, ready)
	}
	if x.patience > 0 {
		if x.patience--; x.patience == 0 {
			x.region.discard()
			x.region.mode.starts[x.region.start].retries++
		}
	}
}
