package bytecode

import (
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/state"
	"github.com/rawvm/rawvm/internal/wasm"
)

func (t *translator) needMemory() {
	if len(t.m.Memories) == 0 {
		t.unknown("memory", 0)
	}
}

// memory reads the index of a memory, which Wasm 2.0 writes as one zero byte.
func (t *translator) memory() {
	if t.r.Byte() != 0 {
		t.fail(wasm.Malformed, "zero byte expected after %s", opcodeName(t.opcode))
	}
	t.needMemory()
}

// memarg reads the alignment and the offset of an access, and gives the offset.
func (t *translator) memarg(o op.Op) uint64 {
	const namesMemory = 1 << 6
	align, bytes := t.r.U32(), o.Info().Width
	switch {
	case align&^(namesMemory-1) == namesMemory:
		t.r.Fail(wasm.Needs(wasm.MultiMemory, t.offset))
	case align >= 32:
		t.fail(wasm.Malformed, "malformed memop flags %#x", align)
	}
	offset := t.r.U32()
	t.needMemory()
	if bytes>>align == 0 {
		t.fail(wasm.Invalid, "alignment must not be larger than natural: 2^%d for an access of %d bytes", align, bytes)
	}
	return uint64(offset)
}

func (t *translator) access(o op.Op, offset uint64) {
	info := o.Info()
	if info.Flags&op.Loads != 0 {
		t.produce(valTypes[info.Result], Instr{Kind: Load, Op: o, Type: info.Result, A: t.slot(t.pop(wasm.I32)), Imm: offset})
		return
	}
	value := t.pop(valTypes[info.Args[1]])
	t.emit(Instr{Kind: Store, Op: o, Type: info.Args[1], A: t.slot(t.pop(wasm.I32)), B: t.slot(value), Imm: offset})
}

func (t *translator) memoryInstruction() {
	switch t.opcode {
	case opMemorySize:
		t.memory()
		t.produce(wasm.I32, Instr{Kind: MemorySize, Type: op.I32})
	case opMemoryGrow:
		t.memory()
		t.request(state.Request{Kind: state.MemoryGrow}, []wasm.ValType{wasm.I32}, wasm.I32)
	case opMemoryInit:
		segment := t.data()
		t.memory()
		t.request(state.Request{Kind: state.MemoryInit, Y: segment}, threeI32)
	case opDataDrop:
		t.request(state.Request{Kind: state.DataDrop, X: t.data()}, nil)
	case opMemoryCopy:
		t.memory()
		t.bulk(MemoryCopy)
	case opMemoryFill:
		t.bulk(MemoryFill)
	}
}

func (t *translator) bulk(kind Kind) {
	t.memory()
	n, from, to := t.pop(wasm.I32), t.pop(wasm.I32), t.pop(wasm.I32)
	t.emit(Instr{Kind: kind, A: t.slot(to), B: t.slot(from), C: t.slot(n)})
}

// data reads the index of a data segment.
func (t *translator) data() uint32 {
	if !t.m.HasDataCount {
		t.fail(wasm.Malformed, "data count section required by %s", opcodeName(t.opcode))
	}
	segment, _ := t.index("data segment", len(t.m.Data))
	return segment
}
