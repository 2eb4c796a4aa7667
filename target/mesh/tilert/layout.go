package tilert

import (
	"math/bits"

	"github.com/rawvm/rawvm/internal/state"
	"github.com/rawvm/rawvm/target/mesh"
)

// The software cache's geometry. A line is the block by which Go code marks its writes.
const (
	LineBits  = state.MarkShift
	LineBytes = 1 << LineBits
	// AgedFrames is how many of the oldest frames are out of the tables, on their way to eviction.
	AgedFrames = 24
)

// The fields of a frame's record. Links are 32-bit tile addresses, and zero is none.
const (
	FrameTag        = 0  // the line's DRAM address, or -1
	FrameNext       = 8  // in its hash chain
	FrameNextListed = 12 // in List
	FrameData       = 16 // the tile address of the line
	framePlace      = 20 // in the ring
	frameDirty      = 24
	frameAged       = 25
	frameBytes      = 26
)

// ListEnd ends List. It is not zero, since that marks a frame as unlisted.
const ListEnd = 1

// Words at fixed tile addresses. The control processor sets the exported ones when it hands over to the mesh.
const (
	MemorySize = 8 * iota
	RefBase
	GlobalBytes // of pinned globals
	GlobalsHome
	StackBase
	StackMapped
	FarTop
	FarMapped
	List // of dirty frames while the mesh runs, and of stale ones when it resumes
	// PendingBytes is how much of Pending is in use.
	PendingBytes
	hand
	turns
	ringBytes
	spareData
	pinBase
	pinBytes
	pinStart
	pinWritten
	noEntry
	savedAddress
	savedWidth
	savedSecond
	chunkState
	wordsEnd

	// Value holds what a store on the slow path writes.
	Value  = wordsEnd
	border = Value + 16
	// Scores holds NumScores 32-bit words, in which compiled code counts the setbacks of pipelines.
	Scores    = border + 32
	NumScores = 16
	// Globals holds the instance's first MaxPinnedGlobals slots.
	Globals          = Scores + 4*NumScores
	MaxPinnedGlobals = 32
	// Pending holds up to MaxPending parts of direct buffers: a 32-bit tile address and length, and a DRAM address.
	Pending    = Globals + 8*MaxPinnedGlobals
	MaxPending = 16
	// Ledgers is where compiled code keeps how speculation has gone, in NumLedgers records.
	Ledgers                 = Pending + 16*MaxPending
	NumLedgers, LedgerBytes = 16, 20
	fixedEnd                = Ledgers + NumLedgers*LedgerBytes
)

// Segment is a part of DRAM's address space.
type Segment uint32

// The segments.
const (
	MemorySegment Segment = iota
	GlobalSegment
	StackSegment
	FarSegment    // arguments and results beyond the registers, then the far stack
	LengthSegment // a null reference, then the length of each table
	firstTable
)

// TableSegment is the segment of a table's elements.
func TableSegment(table uint32) Segment { return firstTable + Segment(table) }

// Base is the segment's first address.
func (s Segment) Base() uint64 { return uint64(s) << mesh.SegmentBits }

// Split gives the segment of an address, and the offset within it.
func Split(address uint64) (Segment, uint64) {
	return Segment(address >> mesh.SegmentBits), address & (1<<mesh.SegmentBits - 1)
}

// TableLength is the address of a table's length.
func TableLength(table uint32) uint64 { return LengthSegment.Base() + 8 + 8*uint64(table) }

// The tags of transfers.
const (
	TagRead = iota
	TagWrite
)

// Layout divides a tile's data memory between the cache and the call stack.
type Layout struct {
	ReadTable, WriteTable int32
	// Chains holds NumChains heads of hash chains.
	Chains, NumChains int32
	// Stack to StackEnd is the window on the call stack. A frame has at most MaxFrame bytes in it.
	Stack, StackLow, StackMiddle, StackEnd, MaxFrame int32
	// DataStart to DataEnd holds the cache's lines, the pinned window or direct buffers.
	DataStart, DataEnd int32
	// A worker in a pipeline has its cache below StageStart, and the rest of the data area to itself.
	StageStart int32
	// MaxPinned is the size of the largest pinned window.
	MaxPinned int32
	Chunk     ChunkLayout

	setBits                            int
	bounce, bounceBytes, spare, frames int32
	dmaBytes                           int32
}

// NewLayout is the layout of a valid machine.
func NewLayout(m *mesh.Machine) Layout {
	l := Layout{setBits: bits.Len(uint(m.DataMemory-1)) - LineBits, dmaBytes: int32(m.DMABytes)}
	sets := int32(1) << l.setBits
	l.ReadTable = fixedEnd
	l.WriteTable = l.ReadTable + 8*sets
	l.Chains, l.NumChains = l.WriteTable+8*sets, sets
	l.bounce, l.bounceBytes = l.Chains+4*l.NumChains, int32(min(m.DataMemory/64, m.DMABytes))&^31

	window := int32(min(m.DataMemory/16, m.DMABytes)) &^ (LineBytes - 1)
	l.Stack = l.bounce + l.bounceBytes
	l.StackEnd, l.MaxFrame = l.Stack+window, window/4
	l.StackLow = l.Stack + l.MaxFrame
	l.StackMiddle = (l.StackLow + l.StackEnd) / 2

	l.spare, l.DataEnd = l.StackEnd, int32(m.DataMemory)&^(LineBytes-1)
	count := (l.DataEnd - l.spare) / (4 + frameBytes + LineBytes)
	l.frames, l.DataStart = l.spare+4*count, l.DataEnd-count*LineBytes
	l.StageStart = l.DataStart + max(count/2, AgedFrames+8)*LineBytes
	l.Chunk = newChunkLayout(m, l.DataStart, l.DataEnd)
	// An access to the window is checked by whether it falls within tile memory, so the two must end together.
	if int(l.DataEnd) == m.DataMemory {
		l.MaxPinned = min(count/12*LineBytes, l.dmaBytes&^(LineBytes-1))
	}
	return l
}

// StageBytes is the room above StageStart.
func (l *Layout) StageBytes() int64 { return int64(l.DataEnd - l.StageStart) }

// span is the distance between lines that share an entry. It is at least the size of tile memory.
func (l *Layout) span() int32 { return LineBytes << l.setBits }

// EntryField is the immediate of the Field instruction that gives an address's offset in a table.
func (l *Layout) EntryField() int32 { return mesh.FieldImm(LineBits, l.setBits, 3) }

// EntryOffset is what EntryField computes.
func (l *Layout) EntryOffset(address uint64) int32 {
	return int32(address % uint64(l.span()) >> LineBits << 3)
}

// OffsetMask keeps of a translated address the bits that show a miss, and its offset within its line.
func (l *Layout) OffsetMask() int32 { return -l.span() | (LineBytes - 1) }

// MissMask has the bits that a translated address must not have: those beyond tile memory, and those that
// would misalign an access of the given width, which might then straddle two lines.
func (l *Layout) MissMask(width int) int32 { return -l.span() | int32(width-1) }

func (l *Layout) symbols(m *mesh.Machine) map[string]int64 {
	symbols := map[string]int64{}
	l.Chunk.addSymbols(symbols, m)
	for name, value := range map[string]int32{
		"LINE": LineBytes, "LINE_BITS": LineBits, "SET_BITS": int32(l.setBits),
		"SPAN": l.span(), "SEGMENT_BITS": mesh.SegmentBits, "AGED_BYTES": 4 * AgedFrames, "LIST_END": ListEnd,

		"TAG": FrameTag, "NEXT": FrameNext, "NEXT_LISTED": FrameNextListed, "PLACE": framePlace,
		"DIRTY": frameDirty, "AGED": frameAged, "DATA": FrameData, "FRAME_BYTES": frameBytes,

		"MEMORY_SIZE": MemorySize, "GLOBAL_BYTES": GlobalBytes, "GLOBALS_HOME": GlobalsHome, "GLOBALS": Globals,
		"STACK_BASE": StackBase, "STACK_MAPPED": StackMapped, "FAR_TOP": FarTop, "FAR_MAPPED": FarMapped,
		"PENDING": Pending, "PENDING_BYTES": PendingBytes, "TURNS": turns, "RING_BYTES": ringBytes, "SPARE_DATA": spareData,
		"PIN_BASE": pinBase, "PIN_BYTES": pinBytes, "PIN_START": pinStart, "PIN_WRITTEN": pinWritten,
		"NO_ENTRY": noEntry, "LIST": List, "HAND": hand, "VALUE": Value, "BORDER": border,
		"SAVED_ADDRESS": savedAddress, "SAVED_WIDTH": savedWidth, "SAVED_SECOND": savedSecond,

		"READ": l.ReadTable, "WRITE": l.WriteTable, "CHAINS": l.Chains,
		"SPARE": l.spare, "RING": l.spare + 4, "FRAMES": l.frames, "DATA_START": l.DataStart, "DATA_END": l.DataEnd,
		"MAX_PINNED": l.MaxPinned, "SHORT_RING_BYTES": 4 * ((l.DataEnd-l.DataStart-l.MaxPinned)/LineBytes - 1),
		"BOUNCE": l.bounce, "BOUNCE_BYTES": l.bounceBytes, "DMA_BYTES": l.dmaBytes, "PIECE": 128,
		"STACK": l.Stack, "STACK_LOW": l.StackLow, "STACK_MIDDLE": l.StackMiddle, "STACK_END": l.StackEnd,

		"STAGE_START": l.StageStart, "CHAINS_BYTES": 4 * l.NumChains,

		"TAG_READ": TagRead, "TAG_WRITE": TagWrite,

		"HALT_RETURN": HaltReturn, "HALT_CALL": HaltCall, "HALT_REQUEST": HaltRequest, "HALT_LEAVE": HaltLeave,
		"HALT_ABANDONED": HaltAbandoned, "HALT_BOUNDS": HaltBounds,
		"HALT_GROW_STACK": HaltGrowStack, "HALT_GROW_FAR": HaltGrowFar, "HALT_RECALL": HaltRecall,
	} {
		symbols[name] = int64(value)
	}
	return symbols
}
