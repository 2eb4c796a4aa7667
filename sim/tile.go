package sim

import (
	"unsafe"

	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/target/mesh"
)

// cause is why a tile issues nothing in a cycle.
type cause uint8

const (
	operandStall cause = iota
	branchStall
	networkStall
	memoryStall
	codeStall
	idleStall
	numCauses
)

// tile is a processor. This file says when it issues each instruction, and execute.go what that does.
type tile struct {
	part
	pc int32
	on bool

	// instructions and stalls add up to the clock. The cycles by which the clock lags are stalls of cause waiting.
	instructions int64
	stalls       [numCauses]int64
	waiting      cause
	// The last instruction keeps the tile from issuing before the cycle resume.
	resume      int64
	resumeCause cause

	// regs is indexed by mesh.Reg. NoReg reads as zero, and Net holds the word just taken or about to be sent.
	regs     [256]uint64
	vectors  [mesh.MaxVectorRegs]op.Vector
	deferred [mesh.P0]uint64 // 0 or 1
	ready    scoreboard
	// quiet is a cycle from which no slot of the scoreboard is busy.
	quiet int64

	memory []byte
	cache  codeCache

	in, out *fifo
	// linkFree is the cycle from which the tile's way into the dynamic network is free.
	linkFree int64
	inbox    []mailbox // by sender
	dma      dma
	// travelToLead is how long its messages take to reach tile 0.
	travelToLead int64

	// For a region: where the host code for each address starts, and the lonely fetches from each port.
	entries []uint64
	fetches [2 * mesh.MaxSide]int64
	// For a gang that the tile leads: the entry to start at, and how often its code has gone round.
	gangEntry, laps int64
	// For both: sim.until.
	until int64
}

func (t *tile) init(s *Sim, number int) {
	t.part.init(s, number)
	t.tile, t.travelToLead = t, int64(s.machine.Travel(-t.x, -t.y))
	t.switchOff()
}

// memoryPadding follows a tile's memory. It takes the loads that translated code must not really make, which find
// zeroes in its first half, and likewise the stores.
const memoryPadding = 2 * len(zeroes)

// allocate makes the memory. The cache's tags follow it, so that translated code reaches both from one register.
func (t *tile) allocate() {
	if m := &t.sim.machine; t.memory == nil {
		memoryWords := (m.DataMemory + memoryPadding + 3) / 4
		words := make([]int32, memoryWords+cacheLines(m))
		t.memory = unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), m.DataMemory)
		t.cache.init(m, words[memoryWords:])
	}
}

func (t *tile) switchOff() {
	t.on = false
	t.block(&t.part)
	t.waiting = idleStall
	t.resume, t.linkFree, t.dma = 0, 0, dma{}
	t.cache.abandonFill()
	t.drain()
}

// drain forgets the results that are on their way, as a trap does.
func (t *tile) drain() {
	if t.quiet != 0 {
		t.ready, t.quiet = scoreboard{}, 0
	}
}

// settle brings the clock of a waiting tile up to the present.
func (t *tile) settle() {
	if lag := t.sim.now - t.clock; lag > 0 {
		t.stalls[t.waiting] += lag
		t.clock += lag
	}
}

// balance charges one cause with the cycles that translated code has not accounted for.
func (t *tile) balance(why cause) {
	s := &t.stalls
	s[why] += t.clock - t.instructions - s[operandStall] - s[branchStall] - s[networkStall] - s[memoryStall] - s[codeStall] - s[idleStall]
}

// step issues the next instruction, if the tile gets past each thing that can delay it before its turn ends. If not,
// a later step starts over, and passes at no cost what it has already waited for.
func (t *tile) step() bool {
	s := t.sim
	if t.clock >= s.until {
		t.due = t.clock
		return false
	}
	if !t.await(t.resume, t.resumeCause) {
		return false
	}
	if uint(t.pc) >= uint(len(s.code)) {
		t.fault(t.pc, "there is no code at this address")
		t.retire(t.pc)
		return true
	}
	if !t.cache.isReady(t.pc) && !t.fetch() {
		return false
	}
	in := &s.code[t.pc]
	enabled := in.Guard == mesh.NoReg || t.regs[in.Guard] != 0
	if t.quiet > t.clock && !t.await(t.ready.earliest(in, enabled), operandStall) {
		return false
	}
	if enabled && !in.isPlain && !t.awaitOutside(in) {
		return false
	}
	if in.probe != 0 {
		*s.probes.sets[in.probe].issues++
	}
	if !enabled {
		if in.Likely {
			t.mispredict()
		}
		t.retire(t.pc + 1)
		return true
	}
	if in.latency > 1 {
		t.quiet = max(t.quiet, t.ready.issue(in, t.clock))
	}
	if in.occupancy > 1 {
		t.occupy(in)
	}
	if in.isPlain {
		t.retire(t.execute(in))
	} else {
		t.retire(t.exchange(in))
	}
	return true
}

// retire spends the cycle in which an instruction issues.
func (t *tile) retire(next int32) {
	t.pc = next
	t.instructions++
	t.clock++
}

// await stalls until a cycle, and reports whether that comes within the tile's turn.
func (t *tile) await(cycle int64, why cause) bool {
	return cycle <= t.clock || t.stall(cycle, why)
}

func (t *tile) stall(cycle int64, why cause) bool {
	if cycle >= t.sim.until {
		t.waiting, t.due = why, cycle
		return false
	}
	t.stalls[why] += cycle - t.clock
	t.clock = cycle
	return true
}

// awaitFrom is await for a cycle that another part supplies, and that is never until it has.
func (t *tile) awaitFrom(source *part, cycle int64, why cause) bool {
	if cycle == never {
		t.block(source)
	}
	return t.await(cycle, why)
}

func (t *tile) fetch() bool {
	t.sendRequests()
	for !t.cache.isReady(t.pc) {
		if !t.awaitFrom(&t.sim.dram.part, t.cache.fill(&t.part, t.pc), codeStall) {
			return false
		}
		t.cache.filling = false
	}
	return true
}

// awaitOutside waits for whatever an instruction needs from beyond the tile.
func (t *tile) awaitOutside(in *instr) bool {
	r := &t.sim.switches[t.number]
	if in.takesWord && !t.awaitFrom(&r.part, t.in.arrival(), networkStall) ||
		in.Dst == mesh.Net && !t.awaitFrom(&r.part, t.out.vacancy(), networkStall) {
		return false
	}
	switch in.Kind {
	case mesh.Get, mesh.Put, mesh.PutMasked:
		return t.awaitTransfers(len(t.dma.transfers) + 1 - t.sim.machine.DMAOutstanding)
	case mesh.Wait:
		return t.awaitTransfers(t.dma.through(int(in.tag)))
	case mesh.Send:
		return t.awaitSend(in)
	case mesh.Receive:
		return t.awaitMessage(in, networkStall)
	case mesh.Sleep:
		return t.awaitMessage(in, idleStall)
	case mesh.Route:
		return t.awaitFrom(&r.part, r.haltedFrom(), networkStall)
	}
	return true
}

// occupy accounts for an instruction that holds the tile for more than a cycle.
func (t *tile) occupy(in *instr) {
	t.resume, t.resumeCause = t.clock+int64(in.occupancy), in.occupancyCause()
}

func (in *instr) occupancyCause() cause {
	if in.isVector {
		return operandStall
	}
	return networkStall
}

func (t *tile) mispredict() {
	t.resume, t.resumeCause = t.clock+1+int64(t.sim.machine.BranchPenalty), branchStall
}
