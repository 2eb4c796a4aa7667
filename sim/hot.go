package sim

import (
	"slices"
)

// tuning says when translating pays. Stepping an instruction costs about a two-hundredth of translating it.
type tuning struct {
	// region is the heat at which a region starts, and warm that from which one takes in code.
	region, warm int32
	// head is the heat at which the fast engine begins to look for a gang, and gang how often it sees the same cut
	// before it translates one.
	head, gang int32
	// patience is how often, for each of its instructions, a region may leave for code that it has never seen.
	patience int32
}

var usualTuning = tuning{region: 160, warm: 12, head: 24, gang: 48, patience: 40}

// spot is what the fast engine knows about an address of tile code.
type spot struct {
	// heat counts the times that a block began here and was stepped.
	heat int32
	// loopEnd is the last address of the translated loop that starts here, or 0.
	loopEnd      int32
	isTranslated bool
	// retries counts the regions here that were dropped for being too small.
	retries uint8
	// networkHeat counts the times that the lead stepped this instruction, which uses the network.
	networkHeat int32
	region      *region
	head        *head
}

// translation is host code, and the tile code that it relies on.
type translation struct {
	address uint64
	read    []int32
	// drop makes sure that it does not run again.
	drop func()
}

type region struct {
	translation
	entry    int32
	patience int32
	// probed is the probe set that the region counts in its tallies, or nil.
	probed *uint64
}

// readerBits sets the size of the blocks by which translations are found from the code that they rely on.
const readerBits = 4

func (e *fastEngine) register(t *translation, read []int32) {
	slices.Sort(read)
	t.read = slices.Clone(slices.Compact(read))
	for i, pc := range t.read {
		if i == 0 || pc>>readerBits != t.read[i-1]>>readerBits {
			e.readers[pc>>readerBits] = append(e.readers[pc>>readerBits], t)
		}
	}
}

// forget drops the translations that rely on an instruction.
func (e *fastEngine) forget(pc int32) {
	if int(pc) >= len(e.spots) {
		return
	}
	if list := e.readers[pc>>readerBits]; list != nil {
		e.readers[pc>>readerBits] = slices.DeleteFunc(list, func(t *translation) bool {
			if _, relies := slices.BinarySearch(t.read, pc); relies {
				t.discard()
			}
			return t.read == nil
		})
	}
}

func (t *translation) discard() {
	t.drop()
	t.read = nil
}

// grow extends the tables to the code that has been appended.
func (e *fastEngine) grow() {
	if more := len(e.code) - len(e.spots); more > 0 {
		e.spots = append(e.spots, make([]spot, more)...)
		e.growEntries()
	}
}

func (e *fastEngine) growEntries() {
	for e.host.toGo != 0 && len(e.entries) < len(e.spots) {
		e.entries = append(e.entries, e.host.toGo)
	}
	for i := range e.tiles {
		e.tiles[i].entries = e.entries
	}
}

func (e *fastEngine) heatAt(pc int32) int32 {
	if uint(pc) >= uint(len(e.spots)) {
		return 0
	}
	return e.spots[pc].heat
}

// runTile runs a tile until it blocks or its turn ends, or until it has woken a waiter, if that is not nil.
func (e *fastEngine) runTile(t *tile, waiter *part) {
	// mayEnter is false where translated code has just refused to go on.
	startsBlock, mayEnter := true, true
	for waiter == nil || waiter.blocker != nil {
		if uint(t.pc) >= uint(len(e.spots)) {
			e.thaw()
			if !t.step() {
				return
			}
			continue
		}
		s, in := &e.spots[t.pc], &e.code[t.pc]
		if startsBlock && s.region == nil {
			e.warm(t, s)
		}
		clock := t.clock
		switch {
		case in.usesNetwork && t.number == 0 && e.enterGang(t, s):
			startsBlock, mayEnter = true, true
		case s.region != nil && mayEnter && e.enterRegion(t, s.region):
			startsBlock, mayEnter = true, t.clock != clock
		case t.step():
			startsBlock, mayEnter = in.endsBlock, true
		case t.blocker == &e.dram.part && t.number == 0 && e.serveLead():
			startsBlock = false
		default:
			return
		}
	}
}

func (e *fastEngine) warm(t *tile, s *spot) {
	if s.heat < e.tuning.region {
		s.heat++
	} else if s.heat == e.tuning.region {
		s.heat++
		e.translateRegion(t)
	}
}

// maxRetries bounds how often one address is translated, but for patches.
const maxRetries = 4

func (e *fastEngine) translateRegion(t *tile) {
	entry := t.pc
	if in := &e.code[entry]; !canTranslate(in) || !e.openHost() {
		return
	}
	p, root := e.planRegion(entry)
	if root.ending != goesOn {
		return
	}
	r := &region{entry: entry, probed: p.commonestProbe()}
	if retries := e.spots[entry].retries; retries < maxRetries {
		r.patience = max(1, e.tuning.patience*int32(len(p.nodes))) << retries
	}
	if r.address = e.host.compile(e.emitRegion(t, r, root)); r.address == 0 {
		return
	}
	e.register(&r.translation, p.read)
	e.spots[entry].region, e.entries[entry] = r, r.address
	var covered []int32
	for s := range p.nodes {
		if !e.spots[s.pc].isTranslated {
			e.spots[s.pc].isTranslated, covered = true, append(covered, s.pc)
		}
	}
	for head, end := range p.loopEnds {
		e.spots[head].loopEnd = max(e.spots[head].loopEnd, end)
	}
	r.drop = func() {
		s := &e.spots[entry]
		s.region, s.heat, e.entries[entry] = nil, e.tuning.region/2, e.host.toGo
		for _, pc := range covered {
			e.spots[pc].isTranslated = false
		}
	}
}

func (p *regionPlan) commonestProbe() *uint64 {
	counts, best := map[int32]int{}, int32(0)
	for s := range p.nodes {
		if set := p.sim.code[s.pc].probe; set != 0 {
			if counts[set]++; counts[set] > counts[best] {
				best = set
			}
		}
	}
	if best == 0 {
		return nil
	}
	return p.sim.probes.sets[best].issues
}

// isPoised takes a tile past the waits that come before its next instruction's operands, if it can.
func (t *tile) isPoised() bool {
	return t.clock < t.sim.until && t.await(t.resume, t.resumeCause) && (t.cache.isReady(t.pc) || t.fetch())
}

// enterRegion runs host code from the tile's pc, if its scoreboard is as good as empty.
func (e *fastEngine) enterRegion(t *tile, r *region) bool {
	if !t.isPoised() || t.quiet > t.clock && !e.isUnhindered(t) {
		return false
	}
	t.until = e.until
	if number := e.host.call(r.address, t); number != noExit {
		e.leaveRegion(t, &e.exits[number])
	}
	t.balance(operandStall)
	return true
}

func (e *fastEngine) isUnhindered(t *tile) bool {
	r := reader{sim: e.Sim}
	return r.lookAhead(t.pc, t.quiet-t.clock, func(in *instr, cycle int64) bool {
		return in != nil && !in.Kind.IsMessage() && t.ready.earliest(in, true) <= t.clock+cycle
	})
}

func (e *fastEngine) leaveRegion(t *tile, x *regionExit) {
	t.pc = x.pc
	t.clock += x.cycles
	t.instructions += x.instructions
	t.stalls[branchStall] += x.penalty
	if x.probed != 0 {
		*x.region.probed += uint64(x.probed)
	}
	for _, busy := range x.pending {
		if busy.slot == noSlot {
			break
		}
		t.ready[busy.slot] = t.clock + int64(busy.cycles)
		t.quiet = max(t.quiet, t.ready[busy.slot])
	}
	if x.patience > 0 {
		if x.patience--; x.patience == 0 {
			x.region.discard()
			e.spots[x.region.entry].retries++
		}
	}
}
