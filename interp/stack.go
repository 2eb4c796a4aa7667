package interp

import (
	"math"
	"unsafe"
)

// DefaultMaxStack holds a million small frames, or 100,000 of 140 slots each.
const DefaultMaxStack = 128 << 20

// frame is the record of a call. at is the instruction that it will execute next, or the call that it is in.
type frame struct {
	at   *cell
	fn   uint32
	base uint32
}

// stack holds the records and the slots of all frames. Both grow on demand, and may move when they do.
type stack struct {
	frames []frame
	depth  int
	slots  []uint64

	maxFrames, maxSlots int
}

// newStack gives an eighth of the bytes to the records and the rest to the slots.
func newStack(maxBytes uint64) stack {
	if maxBytes == 0 {
		maxBytes = DefaultMaxStack
	}
	records := maxBytes / 8
	return stack{
		maxFrames: int(min(records/uint64(unsafe.Sizeof(frame{})), math.MaxInt32/2)),
		maxSlots:  int(min((maxBytes-records)/slotBytes, math.MaxInt32/2)),
	}
}

func (s *stack) top() *frame { return &s.frames[s.depth-1] }

// reserve makes room for one more frame whose slots stop before end, if the limits allow.
func (s *stack) reserve(end int) bool {
	if s.depth >= s.maxFrames || end > s.maxSlots {
		return false
	}
	s.frames = grown(s.frames, s.depth+1, s.maxFrames)
	s.slots = grown(s.slots, end+clearStride, s.maxSlots+clearStride)
	return true
}

func grown[T frame | uint64](items []T, needed, limit int) []T {
	if needed <= len(items) {
		return items
	}
	const least = 64
	larger := make([]T, min(max(needed, 2*len(items), least), limit))
	copy(larger, items)
	return larger
}
