package bytecode

import (
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/state"
	"github.com/rawvm/rawvm/internal/wasm"
)

// instruction translates the next Wasm instruction.
func (t *translator) instruction() {
	t.offset = t.r.Offset()
	t.opcode = uint32(t.r.Byte())
	if !t.dead {
		t.weight++
	}
	switch t.opcode {
	case opUnreachable:
		t.emit(Instr{Kind: Unreachable})
		t.abandon()
	case opNop:
	case opBlock:
		t.open(opBlock, t.blockType())
	case opLoop:
		t.openLoop()
	case opIf:
		t.openIf()
	case opElse:
		t.openElse()
	case opEnd:
		t.end()
	case opBr:
		t.br()
	case opBrIf:
		t.brIf()
	case opBrTable:
		t.brTable()
	case opReturn:
		t.leave()
	case opCall:
		if fn, ok := t.index("function", len(t.m.Funcs)); ok {
			t.call(t.m.Signature(fn), Instr{Kind: Call, Imm: uint64(fn)})
		}
	case opCallIndirect:
		t.callIndirect()
	case opDrop:
		t.pop(anyType)
	case opSelect:
		t.choose(anyType)
	case opSelectTyped:
		if n := t.r.U32(); n != 1 {
			t.fail(wasm.Invalid, "invalid result arity: select names %d types", n)
		}
		t.choose(t.r.ValType())
	case opLocalGet, opLocalSet, opLocalTee:
		t.accessLocal()
	case opGlobalGet, opGlobalSet:
		t.accessGlobal()
	case opI32Const:
		t.push(wasm.I32, constant, uint64(uint32(t.r.S32())))
	case opI64Const:
		t.push(wasm.I64, constant, uint64(t.r.S64()))
	case opF32Const:
		t.push(wasm.F32, constant, uint64(t.r.Fixed32()))
	case opF64Const:
		t.push(wasm.F64, constant, t.r.Fixed64())
	case opRefNull:
		t.push(wasm.ValType{Kind: wasm.KindRef, Nullable: true, Heap: t.r.HeapType()}, constant, 0)
	case opRefIsNull:
		t.isNull()
	case opRefFunc:
		t.refFunc()
	case opTableGet, opTableSet:
		t.tableInstruction()
	case opMemorySize, opMemoryGrow:
		t.memoryInstruction()
	case prefixMisc, prefixVector:
		t.prefixed()
	default:
		t.operation()
	}
}

func (t *translator) prefixed() {
	code := t.r.U32()
	if code >= 1<<prefixShift {
		t.fail(wasm.Malformed, "illegal opcode %#x %d", t.opcode, code)
		return
	}
	switch t.opcode = t.opcode<<prefixShift | code; t.opcode {
	case opMemoryInit, opDataDrop, opMemoryCopy, opMemoryFill:
		t.memoryInstruction()
	case opTableInit, opElemDrop, opTableCopy, opTableGrow, opTableSize, opTableFill:
		t.tableInstruction()
	case opV128Const:
		t.vectorConst(op.Vector{Lo: t.r.Fixed64(), Hi: t.r.Fixed64()})
	case op.I8x16Shuffle.Info().Code:
		t.shuffle()
	default:
		if access, ok := vectorAccesses[t.opcode]; ok {
			t.vectorAccess(access)
		} else {
			t.operation()
		}
	}
}

// operation translates an instruction that has a row in the table of operations.
func (t *translator) operation() {
	o, ok := op.ByCode(t.opcode)
	switch {
	case !ok:
		t.refuseOpcode()
	case o.Has(op.Loads | op.Stores):
		t.access(o, t.memarg(o))
	default:
		t.compute(o, t.lane(o))
	}
}

func (t *translator) refuseOpcode() {
	if feature := wasm.OpcodeFeature(t.opcode); feature != wasm.Wasm2 {
		t.r.Fail(wasm.Needs(feature, t.offset))
	} else {
		t.fail(wasm.Malformed, "illegal opcode %s", opcodeName(t.opcode))
	}
}

func (t *translator) compute(o op.Op, lane uint64) {
	info := o.Info()
	in := Instr{Kind: Compute, Op: o, Type: info.Result, Imm: lane}
	if len(info.Args) == 3 {
		in.C = t.slot(t.pop(valTypes[info.Args[2]]))
	}
	if len(info.Args) == 1 {
		in.A = t.slot(t.pop(valTypes[info.Args[0]]))
		t.produce(valTypes[info.Result], in)
		return
	}
	b := t.pop(valTypes[info.Args[1]])
	a := t.pop(valTypes[info.Args[0]])
	if a.place == constant && b.place != constant {
		if swapped, ok := op.Swapped(o); ok {
			in.Op, a, b = swapped, b, a
		}
	}
	in.A = t.slot(a)
	if b.place == constant && info.Flags&op.Vectors == 0 {
		in.Kind, in.Imm = ComputeImm, b.value
	} else {
		in.B = t.slot(b)
	}
	t.produce(valTypes[info.Result], in)
}

// choose translates select, whose type is anyType if the instruction names none.
func (t *translator) choose(typ wasm.ValType) {
	condition := t.pop(wasm.I32)
	b := t.pop(typ)
	if typ == anyType {
		if typ = b.typ; typ.Kind == wasm.KindRef {
			t.fail(wasm.Invalid, "type mismatch: select must name its type to choose between references")
		}
	}
	a := t.pop(typ)
	t.produce(typ, Instr{Kind: Select, Type: typ.Repr(), A: t.slot(a), B: t.slot(b), C: t.slot(condition)})
}

func (t *translator) accessLocal() {
	i, ok := t.index("local", len(t.locals))
	if !ok {
		return
	}
	l := t.locals[i]
	if t.opcode != opLocalGet {
		t.setLocal(l)
	}
	if t.opcode != opLocalSet {
		t.push(l.typ, inLocal, uint64(l.slot))
	}
}

func (t *translator) accessGlobal() {
	i, ok := t.index("global", len(t.m.Globals))
	if !ok {
		return
	}
	global := &t.m.Globals[i]
	shared := global.Mutable && i < t.m.ImportedGlobals
	switch get := t.opcode == opGlobalGet; {
	case get && shared:
		t.request(state.Request{Kind: state.SharedGlobalGet, X: i}, nil, global.Type)
	case get:
		t.produce(global.Type, Instr{Kind: GlobalGet, Type: global.Type.Repr(), Imm: uint64(global.Slot)})
	case !global.Mutable:
		t.fail(wasm.Invalid, "global is immutable: global %d cannot be set", i)
	case shared:
		t.request(state.Request{Kind: state.SharedGlobalSet, X: i}, []wasm.ValType{global.Type})
	default:
		t.emit(Instr{Kind: GlobalSet, Type: global.Type.Repr(), A: t.slot(t.pop(global.Type)), Imm: uint64(global.Slot)})
	}
}

// call emits an instruction that takes its arguments from A and leaves its results there.
func (t *translator) call(typ *wasm.FuncType, in Instr) {
	in.A = t.gather(typ.Params)
	t.emit(in)
	t.pushAll(typ.Results)
}

func (t *translator) callIndirect() {
	index, _ := t.index("type", len(t.m.Types))
	table, elem := t.table()
	if t.r.Err() != nil {
		return
	}
	if elem != wasm.FuncRef {
		t.fail(wasm.Invalid, "type mismatch: call_indirect needs a table of functions, but table %d holds %v", table, elem)
	}
	typ := &t.m.Types[index]
	t.call(&typ.Func, Instr{Kind: CallIndirect, B: t.slot(t.pop(wasm.I32)), C: uint32(len(t.f.IndirectCalls))})
	if !t.dead {
		t.f.IndirectCalls = append(t.f.IndirectCalls, IndirectCall{Table: table, Type: typ.Canonical})
	}
}

func (t *translator) request(r state.Request, params []wasm.ValType, results ...wasm.ValType) {
	t.call(&wasm.FuncType{Params: params, Results: results}, Instr{Kind: Request, Imm: uint64(len(t.f.Requests))})
	if !t.dead {
		t.f.Requests = append(t.f.Requests, RequestSite{r, wasm.Reprs(params), wasm.Reprs(results)})
	}
}
