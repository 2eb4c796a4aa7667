package loader

import (
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/wasm"
)

// The opcodes of constant expressions.
const (
	opEnd       = 0x0b
	opGlobalGet = 0x23
	opI32Const  = 0x41
	opI64Const  = 0x42
	opF32Const  = 0x43
	opF64Const  = 0x44
	opRefNull   = 0xd0
	opRefFunc   = 0xd2
	opVector    = 0xfd
	opV128Const = opVector<<16 | 0x0c
)

// constExpr reads and validates an expression that gives one value of a type.
func (d *decoder) constExpr(want wasm.ValType) wasm.ConstExpr {
	var step wasm.ConstStep
	var got wasm.ValType
	values := 0
	// Wasm 2.0 allows one instruction. Reading on finds the one that tells which proposal a longer expression needs.
	for ; d.Len() > 0 && d.Peek() != opEnd; values++ {
		step, got = d.constStep()
	}
	d.Byte()
	if values != 1 {
		d.Failf(wasm.Invalid, "type mismatch: a constant expression gives %d values instead of one", values)
	} else if got != want {
		d.Failf(wasm.Invalid, "type mismatch: a constant expression gives %v instead of %v", got, want)
	}
	return d.newExpr(step)
}

func (d *decoder) constStep() (wasm.ConstStep, wasm.ValType) {
	value := func(bits uint64) wasm.ConstStep { return wasm.ConstStep{Value: op.Vector{Lo: bits}} }
	code := uint32(d.Byte())
	if code == opVector {
		code = code<<16 | min(d.U32(), 0xffff)
	}
	switch code {
	case opI32Const:
		return value(uint64(uint32(d.S32()))), wasm.I32
	case opI64Const:
		return value(uint64(d.S64())), wasm.I64
	case opF32Const:
		return value(uint64(d.Fixed32())), wasm.F32
	case opF64Const:
		return value(d.Fixed64()), wasm.F64
	case opV128Const:
		return wasm.ConstStep{Value: op.Vector{Lo: d.Fixed64(), Hi: d.Fixed64()}}, wasm.V128
	case opRefNull:
		return value(0), wasm.ValType{Kind: wasm.KindRef, Nullable: true, Heap: d.HeapType()}
	case opRefFunc:
		return wasm.ConstStep{Kind: wasm.ConstFunc, Index: d.declaredFunc()}, wasm.FuncRef
	case opGlobalGet:
		return d.constGlobal()
	}
	switch operation, _ := op.ByCode(code); operation {
	case op.I32Add, op.I32Sub, op.I32Mul, op.I64Add, op.I64Sub, op.I64Mul:
		d.Need(wasm.ExtendedConst)
	default:
		d.Need(wasm.OpcodeFeature(code))
	}
	d.Failf(wasm.Invalid, "constant expression required, but found opcode %#x", code)
	return wasm.ConstStep{}, wasm.I32
}

func (d *decoder) constGlobal() (wasm.ConstStep, wasm.ValType) {
	m := d.module
	index, ok := d.index("global", len(m.Globals))
	if !ok {
		return wasm.ConstStep{}, wasm.I32
	}
	if m.Globals[index].Mutable {
		d.Failf(wasm.Invalid, "constant expression required, but global %d is mutable", index)
	} else if index >= m.ImportedGlobals {
		d.Need(wasm.ExtendedConst)
	}
	return wasm.ConstStep{Kind: wasm.ConstGlobal, Index: index}, m.Globals[index].Type
}

func (d *decoder) newExpr(step wasm.ConstStep) wasm.ConstExpr {
	const block = 128
	if len(d.spareSteps) == 0 {
		d.spareSteps = make([]wasm.ConstStep, block)
	}
	expr := d.spareSteps[:1:1]
	d.spareSteps = d.spareSteps[1:]
	expr[0] = step
	return expr
}
