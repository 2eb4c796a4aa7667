// Package regalloc assigns registers and spill slots to a function in SSA form, and checks such assignments.
// It sees operands and constraints, never opcodes, so every back end shares it.
//
// The allocator makes one forward scan over the blocks, keeping track of which value each register holds. A value
// that is in no register is in its slot, so a live range is split wherever the scan evicts or reloads it, and
// there are no intervals to cut and no queue to revisit. What makes the scan's greedy choices good is what it is
// told beforehand and what is settled afterwards:
//
//   - First, share.go pairs up values that opposite predicates write, to have one register between them.
//   - Before the scan, demand.go works out how soon and how probably each block will want each value in a
//     register. That picks the victims (choose.go) and the registers' contents where paths meet (merge.go).
//   - A loop is scanned again if its header kept values that the body had no room for (review.go).
//   - After it, each spilled value is stored either where it was evicted or once at its definition, whichever
//     runs less often (stores.go), and only then are slots shared out (slots.go). Last, moves are put in
//     sequence (moves.go) and brought forward where that saves a jump or a stall (hoist.go).
//
// A priority allocator would see each value's whole life at once, but pays for it with a search tree for every
// register, and the time spent here is part of every cold start.
package regalloc

import (
	"fmt"
	"sync"
)

// allocator holds the state of every pass. Its buffers outlive a function.
type allocator struct {
	f      *Func
	result *Result
	err    error

	ranking ranking // for any pass

	registers
	flow
	valueTable
	liveness
	demands
	scanner
	instrState
	edges
	spills
	sequencer
}

var allocators = sync.Pool{New: func() any { return new(allocator) }}

var passes = []func(*allocator){
	(*allocator).validateBlocks,
	(*allocator).orderBlocks,
	(*allocator).findDefinitions,
	(*allocator).findUses,
	(*allocator).findLiveness,
	(*allocator).scan,
	(*allocator).connectBlocks,
	(*allocator).countStores,
	(*allocator).assignSlots,
	(*allocator).placeStores, // after assignSlots: an argument may already be in its parameter's slot
	(*allocator).emitMoves,
	(*allocator).emitStackMaps,
}

// Allocate finds a location for every operand of f, and the moves that bring values there. The same input
// always gives the same result. It fails if f is malformed, if an instruction's constraints cannot be met, or if
// f's live sets are out of all proportion to its length.
func Allocate(m *Machine, f *Func) (*Result, error) {
	a := allocators.Get().(*allocator)
	shared := withSharing(f)
	a.f, a.result, a.err = shared, &Result{Locs: make([]Loc, len(shared.Operands))}, nil
	a.numberRegisters(m)
	for _, pass := range passes {
		if a.err == nil {
			pass(a)
		}
	}
	result, err := a.result, a.err
	a.f, a.result, a.ops, a.locs = nil, nil, nil, nil
	allocators.Put(a)
	if err != nil {
		return nil, fmt.Errorf("register allocation: %w", err)
	}
	result.Locs = unshare(f, shared, result.Locs)
	return result, nil
}

// failf records the first error.
func (a *allocator) failf(format string, args ...any) {
	if a.err == nil {
		a.err = fmt.Errorf(format, args...)
	}
}
