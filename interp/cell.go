package interp

import (
	"unsafe"

	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/profiler"
)

//go:generate go run ./internal/fastgen handlers.go

// A cell is a bytecode instruction as its handler reads it. A function has one for each pc.
//
// Its code names a handler, which executes that instruction and perhaps the next few: a superinstruction. The
// cells that it covers keep their operands and codes of their own, so execution can start at any pc. Every
// result is written to its slot even when it is also passed on in a register, so a handler can give up before
// any of its parts and leave that part to step. (Leaving out the writes of temporaries gained 2%, for twice the
// handlers.)
//
// dst, a and b are slots, as in the bytecode. x and y hold a constant's halves, an offset or a third slot, or
// are distances in bytes from the cell to its target and to its counters, which lie behind the function's cells.
type cell struct {
	code      code
	dst, a, b uint16
	x, y      uint32
}

// code selects a handler. The codes below shapes execute one instruction each.
type code uint16

const (
	cellBytes = unsafe.Sizeof(cell{})
	slotBytes = 8
	// clearStride is how many locals a call clears at once. The stack has as many slots to spare.
	clearStride = 4
)

func (f *function) pc(c *cell) uint32 {
	return uint32((c.address() - f.cells[0].address()) / cellBytes)
}

func (c *cell) address() uintptr { return uintptr(unsafe.Pointer(c)) }

func (c *cell) next() *cell { return (*cell)(unsafe.Add(unsafe.Pointer(c), cellBytes)) }

func (c *cell) imm() uint64 { return uint64(c.x) | uint64(c.y)<<32 }

// word is the counter or table entry at a distance from the cell.
func (c *cell) word(distance uint32) *uint64 {
	return (*uint64)(unsafe.Add(unsafe.Pointer(c), distance))
}

func (c *cell) history() *profiler.Branch {
	return (*profiler.Branch)(unsafe.Add(unsafe.Pointer(c), c.y))
}

func (c *cell) callees() *profiler.Targets {
	return (*profiler.Targets)(unsafe.Add(unsafe.Pointer(c), c.y))
}

// slot reaches into a frame without a check. The translator has bounded every index by the frame's size.
func slot(frame pointer, index uint16) *uint64 {
	return (*uint64)(unsafe.Add(frame, uintptr(index)*slotBytes))
}

func floatSlot(frame pointer, index uint16) *float64 {
	return (*float64)(unsafe.Add(frame, uintptr(index)*slotBytes))
}

func vectorSlot(frame pointer, index uint16) *op.Vector {
	return (*op.Vector)(unsafe.Add(frame, uintptr(index)*slotBytes))
}

// clearLocals zeroes the declared locals, and perhaps a few slots of the empty operand stack. For so few, the
// built-in clear costs more as a call.
func (f *function) clearLocals(frame pointer) {
	for i := f.paramSlots; i < f.localSlots; i += clearStride {
		*(*[clearStride]uint64)(unsafe.Add(frame, i*slotBytes)) = [clearStride]uint64{}
	}
}
