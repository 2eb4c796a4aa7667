package bytecode

import (
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/state"
	"github.com/rawvm/rawvm/internal/wasm"
)

// threeI32 is the operands of an instruction that copies or fills a range.
var threeI32 = []wasm.ValType{wasm.I32, wasm.I32, wasm.I32}

// table reads the index of a table, and gives the type of its elements too.
func (t *translator) table() (uint32, wasm.ValType) {
	i, ok := t.index("table", len(t.m.Tables))
	if !ok {
		return 0, anyType
	}
	return i, t.m.Tables[i].Elem
}

// elements reads the index of an element segment, and gives the type of its items too.
func (t *translator) elements() (uint32, wasm.ValType) {
	i, ok := t.index("elem segment", len(t.m.Elements))
	if !ok {
		return 0, anyType
	}
	return i, t.m.Elements[i].Type
}

func (t *translator) tableInstruction() {
	switch t.opcode {
	case opElemDrop:
		segment, _ := t.elements()
		t.request(state.Request{Kind: state.ElemDrop, X: segment}, nil)
		return
	case opTableInit:
		segment, from := t.elements()
		table, to := t.table()
		t.copyElements(state.Request{Kind: state.TableInit, X: table, Y: segment}, to, from)
		return
	}
	table, elem := t.table()
	switch t.opcode {
	case opTableGet:
		t.request(state.Request{Kind: state.TableGet, X: table}, []wasm.ValType{wasm.I32}, elem)
	case opTableSet:
		t.request(state.Request{Kind: state.TableSet, X: table}, []wasm.ValType{wasm.I32, elem})
	case opTableSize:
		t.request(state.Request{Kind: state.TableSize, X: table}, nil, wasm.I32)
	case opTableGrow:
		t.request(state.Request{Kind: state.TableGrow, X: table}, []wasm.ValType{elem, wasm.I32}, wasm.I32)
	case opTableFill:
		t.request(state.Request{Kind: state.TableFill, X: table}, []wasm.ValType{wasm.I32, elem, wasm.I32})
	case opTableCopy:
		source, from := t.table()
		t.copyElements(state.Request{Kind: state.TableCopy, X: table, Y: source}, elem, from)
	}
}

func (t *translator) copyElements(r state.Request, to, from wasm.ValType) {
	if to != from {
		t.mismatch(to, from)
	}
	t.request(r, threeI32)
}

func (t *translator) refFunc() {
	fn, ok := t.index("function", len(t.m.Funcs))
	if ok && !t.m.Funcs[fn].Declared {
		t.fail(wasm.Invalid, "undeclared function reference %d", fn)
	}
	t.request(state.Request{Kind: state.RefFunc, X: fn}, nil, wasm.FuncRef)
}

func (t *translator) isNull() {
	o := t.pop(anyType)
	if o.typ != anyType && o.typ.Kind != wasm.KindRef {
		t.fail(wasm.Invalid, "type mismatch: ref.is_null needs a reference, but finds %v", o.typ)
	}
	test := op.RefIsNull
	if o.typ.Repr() == op.I64 {
		test = op.I64Eqz
	}
	t.produce(wasm.I32, Instr{Kind: Compute, Op: test, Type: op.I32, A: t.slot(o)})
}
