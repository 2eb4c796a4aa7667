package state

import (
	"math"

	"github.com/rawvm/rawvm/internal/trap"
)

// Serve carries out any request but CallForeign. It takes the arguments from the start of slots, leaves the
// results there, and marks what it writes.
func (in *Instance) Serve(r Request, slots []uint64) trap.Kind {
	in.Served++
	switch r.Kind {
	case MemoryGrow:
		slots[0] = growthResult(in.Memories[r.X].Grow(slots[0]))
	case MemoryInit:
		return in.initMemory(r.X, r.Y, slots[0], slots[1], slots[2])
	case DataDrop:
		in.droppedData[r.X] = true
	case TableGet:
		elements := in.Tables[r.X].Elements
		if !within(slots[0], 1, len(elements)) {
			return trap.TableOutOfBounds
		}
		slots[0] = elements[slots[0]]
	case TableSet:
		in.Marks.All()
		return in.Tables[r.X].fill(slots[0], slots[1], 1)
	case TableSize:
		slots[0] = uint64(len(in.Tables[r.X].Elements))
	case TableGrow:
		in.Marks.All()
		slots[0] = growthResult(in.Tables[r.X].grow(slots[1], slots[0]))
	case TableFill:
		in.Marks.All()
		return in.Tables[r.X].fill(slots[0], slots[1], slots[2])
	case TableCopy:
		in.Marks.All()
		return in.Tables[r.X].copyFrom(in.Tables[r.Y], slots[0], slots[1], slots[2])
	case TableInit:
		return in.initTable(r.X, r.Y, slots[0], slots[1], slots[2])
	case ElemDrop:
		in.droppedElements[r.X] = true
	case RefFunc:
		slots[0] = in.FuncRef(r.X)
	case SharedGlobalGet:
		copy(slots, in.Global(r.X))
	case SharedGlobalSet:
		copy(in.Global(r.X), slots)
	case CallForeign:
		panic("state: only the driver can serve a call")
	}
	return trap.None
}

// ResultSlots is the number of slots that Serve gives for a request.
func (in *Instance) ResultSlots(r Request) int {
	switch r.Kind {
	case MemoryGrow, TableGet, TableSize, TableGrow, RefFunc:
		return 1
	case SharedGlobalGet:
		return len(in.Global(r.X))
	}
	return 0
}

// growthResult is what memory.grow and table.grow give: the size before, or an i32 of -1.
func growthResult(before uint64, ok bool) uint64 {
	if !ok {
		return math.MaxUint32
	}
	return before
}
