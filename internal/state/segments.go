package state

import (
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/trap"
	"github.com/rawvm/rawvm/internal/wasm"
)

// Initialize applies the active segments in order. What was written before a trap stays written.
func (in *Instance) Initialize() trap.Kind {
	for i, segment := range in.Module.Elements {
		if segment.Mode == wasm.Active {
			to, n := in.evaluate(segment.Offset).Lo, uint64(len(segment.Items))
			if kind := in.initTable(segment.Table, uint32(i), to, 0, n); kind != trap.None {
				return kind
			}
		}
		in.droppedElements[i] = segment.Mode != wasm.Passive
	}
	for i, segment := range in.Module.Data {
		if segment.Mode == wasm.Active {
			to, n := in.evaluate(segment.Offset).Lo, uint64(len(segment.Bytes))
			if kind := in.initMemory(segment.Memory, uint32(i), to, 0, n); kind != trap.None {
				return kind
			}
			in.droppedData[i] = true
		}
	}
	return trap.None
}

func (in *Instance) initMemory(memory, segment uint32, to, from, n uint64) trap.Kind {
	bytes, source := in.Memories[memory].Bytes, in.Module.Data[segment].Bytes
	if in.droppedData[segment] {
		source = nil
	}
	if !within(to, n, len(bytes)) || !within(from, n, len(source)) {
		return trap.MemoryOutOfBounds
	}
	copy(bytes[to:to+n], source[from:])
	in.Marks.Range(to, n)
	return trap.None
}

// initTable evaluates items as it needs them: they read only immutable globals, so the moment does not matter.
func (in *Instance) initTable(table, segment uint32, to, from, n uint64) trap.Kind {
	elements, items := in.Tables[table].Elements, in.Module.Elements[segment].Items
	if in.droppedElements[segment] {
		items = nil
	}
	if !within(to, n, len(elements)) || !within(from, n, len(items)) {
		return trap.TableOutOfBounds
	}
	for i := range n {
		elements[to+i] = in.evaluate(items[from+i]).Lo
	}
	in.Marks.All()
	return trap.None
}

// evaluate gives the value of a constant expression. Every step pushes and none pops, so a valid one has one step.
func (in *Instance) evaluate(expr wasm.ConstExpr) op.Vector {
	switch step := &expr[0]; step.Kind {
	case wasm.ConstGlobal:
		var slots [2]uint64
		copy(slots[:], in.Global(step.Index))
		return op.Vector{Lo: slots[0], Hi: slots[1]}
	case wasm.ConstFunc:
		return op.Vector{Lo: in.FuncRef(step.Index)}
	default:
		return step.Value
	}
}
