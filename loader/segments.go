package loader

import "github.com/rawvm/rawvm/internal/wasm"

// The flags that open a segment. Only an element segment has the last.
const (
	segmentInactive    = 1 << iota
	segmentHasIndex    // on an inactive element segment: it is declarative
	segmentExpressions // its items are expressions, not function indices
)

func (d *decoder) readElements() {
	readEntries(d, &d.module.Elements, "element segments", wasm.MaxSegments, d.element)
}

func (d *decoder) element() wasm.Element {
	e := wasm.Element{Type: wasm.FuncRef}
	flags := d.U32()
	if flags >= segmentExpressions<<1 {
		d.Failf(wasm.Malformed, "malformed elements segment kind %d", flags)
	}
	form := flags &^ segmentExpressions
	switch form {
	case segmentInactive:
		e.Mode = wasm.Passive
	case segmentInactive | segmentHasIndex:
		e.Mode = wasm.Declarative
	default:
		e.Table, e.Offset = d.placement(flags, wasm.ExternTable)
	}

	item := func() wasm.ConstExpr { return d.newExpr(wasm.ConstStep{Kind: wasm.ConstFunc, Index: d.declaredFunc()}) }
	if flags&segmentExpressions != 0 {
		if form != 0 {
			e.Type = d.RefType()
		}
		item = func() wasm.ConstExpr { return d.constExpr(e.Type) }
	} else if form != 0 && d.Byte() != 0 {
		d.Failf(wasm.Malformed, "malformed element kind")
	}
	if e.Mode == wasm.Active && d.Err() == nil {
		if want := d.module.Tables[e.Table].Elem; e.Type != want {
			d.Failf(wasm.Invalid, "type mismatch: a segment of %v for a table of %v", e.Type, want)
		}
	}
	readEntries(d, &e.Items, "items in a segment", wasm.MaxItems, item)
	return e
}

// placement reads where an active segment goes.
func (d *decoder) placement(flags uint32, kind wasm.ExternKind) (index uint32, offset wasm.ConstExpr) {
	if flags&segmentHasIndex != 0 {
		index = d.U32()
	}
	d.checkIndex(kind.String(), index, d.spaceSize(kind))
	return index, d.constExpr(wasm.I32)
}

func (d *decoder) readDataCount() {
	if d.dataCount, d.module.HasDataCount = d.U32(), true; d.dataCount > wasm.MaxSegments {
		d.Failf(wasm.TooLarge, "%d data segments, and the limit is %d", d.dataCount, wasm.MaxSegments)
	}
}

func (d *decoder) readData() {
	readEntries(d, &d.module.Data, "data segments", wasm.MaxSegments, func() (data wasm.Data) {
		switch flags := d.U32(); flags {
		case 0, segmentHasIndex:
			data.Memory, data.Offset = d.placement(flags, wasm.ExternMemory)
		case segmentInactive:
			data.Mode = wasm.Passive
		default:
			d.Failf(wasm.Malformed, "malformed data segment kind %d", flags)
		}
		data.Bytes = d.Bytes(d.U32())
		return data
	})
}
