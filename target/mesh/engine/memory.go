package engine

import (
	"bytes"
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/rawvm/rawvm/internal/state"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

const lineWords = tilert.LineBytes / 8

// tileMemory is the lead tile's data memory.
type tileMemory []byte

func (m tileMemory) word(at int32) uint64           { return binary.LittleEndian.Uint64(m[at:]) }
func (m tileMemory) setWord(at int32, value uint64) { binary.LittleEndian.PutUint64(m[at:], value) }
func (m tileMemory) link(at int32) int32            { return int32(binary.LittleEndian.Uint32(m[at:])) }
func (m tileMemory) setLink(at, to int32)           { binary.LittleEndian.PutUint32(m[at:], uint32(to)) }

// dram is the instance's own state, and the stacks, seen as segments.
type dram struct {
	segments [][]byte
	// lengths is the contents of tilert.LengthSegment.
	lengths []uint64
}

func (d *dram) at(address uint64) []byte {
	segment, offset := tilert.Split(address)
	return d.segments[segment][offset:]
}

func bytesOf(words []uint64) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(words))), 8*len(words))
}

// wholeLines is the bytes of words up to the end of their last line, for which there must be capacity.
func wholeLines(words []uint64) []byte {
	return bytesOf(words[:(len(words)+lineWords-1)&^(lineWords-1)])
}

func (e *Engine) mapSegment(segment tilert.Segment, contents []byte) {
	e.dram.segments[segment] = contents
	e.machine.Map(int(segment), contents)
}

func (e *Engine) pinnedGlobals() uint64 {
	return uint64(min(len(e.instance.Globals), tilert.MaxPinnedGlobals))
}

// mapFixedSegments prepares the first crossing.
func (e *Engine) mapFixedSegments() {
	tables := len(e.instance.Tables)
	e.dram = dram{make([][]byte, tilert.TableSegment(uint32(tables))), make([]uint64, 1+tables, 1+tables+lineWords)}
	e.mapSegment(tilert.GlobalSegment, wholeLines(e.instance.Globals))
	e.mapSegment(tilert.LengthSegment, wholeLines(e.dram.lengths))
	empty := e.emptyStack()
	e.mapStack(empty.sp, empty.sp, tilert.StackMapped)
	e.mapStack(empty.farTop, empty.farTop, tilert.FarMapped)
	e.memory.setWord(tilert.StackBase, empty.sp-uint64(e.rt.StackMiddle))
	e.memory.setWord(tilert.RefBase, e.instance.RefBase())
	e.memory.setWord(tilert.GlobalsHome, tilert.GlobalSegment.Base())
	e.memory.setWord(tilert.GlobalBytes, 8*e.pinnedGlobals())
	e.instance.Marks.All()
}

// refreshInstance tells the lead tile what Go code has changed since it last ran.
func (e *Engine) refreshInstance() {
	in := e.instance
	if len(in.Memories) > 0 {
		e.mapSegment(tilert.MemorySegment, in.Memories[0].Bytes)
		e.memory.setWord(tilert.MemorySize, uint64(len(in.Memories[0].Bytes)))
	}
	// Whatever changes a table marks everything.
	if in.Marks[0] != 0 {
		for i, table := range in.Tables {
			table.Elements = slices.Grow(table.Elements, lineWords)
			e.dram.lengths[1+i] = uint64(len(table.Elements))
			e.mapSegment(tilert.TableSegment(uint32(i)), wholeLines(table.Elements))
		}
	}
	// The interpreter does not mark globals.
	pinned := e.pinnedGlobals()
	in.Marks.Range(8*pinned, 8*(uint64(len(in.Globals))-pinned))
	e.listStaleLines()
}

// listStaleLines links the marked lines that differ from DRAM into the list that the lead tile drops.
func (e *Engine) listStaleLines() {
	e.memory.setLink(tilert.List, tilert.ListEnd)
	marks := e.instance.Marks[:]
	// Marks and hash chains are both indexed by the low bits of a line's number.
	period := min(e.rt.NumChains, state.MarkCount)
	var seen state.Marks
	for next := 0; ; next++ {
		skip := bytes.IndexByte(marks[next:], 1)
		if skip < 0 {
			break
		}
		next += skip
		for _, first := range [...]int32{int32(next) & (period - 1), int32(next+1) & (period - 1)} {
			for chain := first; chain < e.rt.NumChains && seen[first] == 0; chain += period {
				e.listStaleInChain(chain)
			}
			seen[first] = 1
		}
	}
	clear(marks)
}

func (e *Engine) listStaleInChain(chain int32) {
	m := e.memory
	for frame := m.link(e.rt.Chains + 4*chain); frame != 0; frame = m.link(frame + tilert.FrameNext) {
		if !bytes.HasPrefix(e.dram.at(m.word(frame+tilert.FrameTag)), m[m.link(frame+tilert.FrameData):][:tilert.LineBytes]) {
			m.setLink(frame+tilert.FrameNextListed, m.link(tilert.List))
			m.setLink(tilert.List, frame)
		}
	}
}
