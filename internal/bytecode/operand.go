package bytecode

// Every operand has a home: its slot if the whole stack were laid out above the locals. A local or a constant is
// pushed without being copied there, and instructions read it where it is. It is settled in its home only when
// it has to be: before the local changes, as an argument, or where paths part or join.
//
// Only the top few operands may be away from home, so that local.set finds its aliases in constant time.

import (
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/wasm"
)

const maxUnsettled = 24

// place says where an operand's value is.
type place uint8

const (
	atHome   place = iota
	inLocal        // in the slot value
	constant       // value itself
)

type operand struct {
	typ   wasm.ValType
	place place
	home  Slot
	value uint64
}

// anyType is the type of an operand that unreachable code takes from an empty stack. It matches every type.
var anyType wasm.ValType

// valTypes gives the type of each number and vector representation.
var valTypes = [...]wasm.ValType{op.I32: wasm.I32, op.I64: wasm.I64, op.F32: wasm.F32, op.F64: wasm.F64, op.V128: wasm.V128}

func width(typ wasm.ValType) Slot {
	if typ.Kind == wasm.KindV128 {
		return 2
	}
	return 1
}

func (t *translator) push(typ wasm.ValType, where place, value uint64) {
	t.stack = append(t.stack, operand{typ, where, t.free, value})
	t.free += width(typ)
	t.f.FrameSlots = max(t.f.FrameSlots, t.free)
	if len(t.stack)-t.settled > maxUnsettled {
		t.settle(&t.stack[t.settled])
		t.settled++
		if len(t.stack) > MaxOperands {
			t.fail(wasm.TooLarge, "the operand stack holds more than %d values", MaxOperands)
		}
	}
}

func (t *translator) pushAll(types []wasm.ValType) {
	for _, typ := range types {
		t.push(typ, atHome, 0)
	}
}

// produce emits an instruction whose result is the new top of the stack.
func (t *translator) produce(typ wasm.ValType, in Instr) {
	in.Dst = t.free
	t.emit(in)
	t.push(typ, atHome, 0)
}

// pop takes an operand of a type, which may be anyType.
func (t *translator) pop(want wasm.ValType) operand {
	n := len(t.stack) - 1
	if n < t.floor {
		t.underflow(want)
		return operand{home: t.free}
	}
	o := t.stack[n]
	if o.typ != want {
		t.mismatch(want, o.typ)
	}
	t.stack, t.free, t.settled = t.stack[:n], o.home, min(t.settled, n)
	return o
}

func (t *translator) underflow(want wasm.ValType) {
	switch {
	case t.innermost().unreachable:
	case want == anyType:
		t.fail(wasm.Invalid, "type mismatch: %s needs an operand, but the stack is empty", opcodeName(t.opcode))
	default:
		t.fail(wasm.Invalid, "type mismatch: %s needs %v, but the stack is empty", opcodeName(t.opcode), want)
	}
}

// mismatch fails for two types that differ, unless one matches all.
func (t *translator) mismatch(want, got wasm.ValType) {
	if want != anyType && got != anyType {
		t.fail(wasm.Invalid, "type mismatch: %s needs %v, but finds %v", opcodeName(t.opcode), want, got)
	}
}

// peek checks that the stack ends with these types, and gives their operands. There may be fewer in
// unreachable code.
func (t *translator) peek(types []wasm.ValType) []operand {
	operands := t.stack[max(len(t.stack)-len(types), t.floor):]
	missing := len(types) - len(operands)
	for i := len(operands) - 1; i >= 0; i-- {
		if want, got := types[missing+i], operands[i].typ; want != got {
			t.mismatch(want, got)
		}
	}
	if missing > 0 {
		t.underflow(types[missing-1])
	}
	return operands
}

// truncate drops the operands from a height up.
func (t *translator) truncate(height int) {
	if height < len(t.stack) {
		t.stack, t.free, t.settled = t.stack[:height], t.stack[height].home, min(t.settled, height)
	}
}

// gather pops operands of these types into consecutive slots, and gives the first.
func (t *translator) gather(types []wasm.ValType) Slot {
	operands := t.peek(types)
	for i := range operands {
		t.settle(&operands[i])
	}
	t.truncate(len(t.stack) - len(operands))
	return t.free
}

func (t *translator) settle(o *operand) {
	if o.place != atHome {
		t.copyTo(o.home, *o)
		o.place = atHome
	}
}

func (t *translator) settleAll() {
	for ; t.settled < len(t.stack); t.settled++ {
		t.settle(&t.stack[t.settled])
	}
}

// slot gives a slot that holds an operand.
func (t *translator) slot(o operand) Slot {
	switch o.place {
	case inLocal:
		return Slot(o.value)
	case constant:
		t.copyTo(o.home, o)
	}
	return o.home
}

func (t *translator) copyTo(dst Slot, o operand) {
	if o.place == constant {
		t.emit(Instr{Kind: Const, Type: o.typ.Repr(), Dst: dst, Imm: o.value})
	} else if from := t.slot(o); from != dst {
		t.emit(Instr{Kind: Move, Type: o.typ.Repr(), Dst: dst, A: from})
	}
}

// moveTo puts an operand that has no other use into a slot, if it can by having it computed there.
func (t *translator) moveTo(dst Slot, o operand) {
	if in := t.producer(o); in != nil {
		in.Dst = dst
		t.addWeight()
	} else {
		t.copyTo(dst, o)
	}
}

// setLocal first saves the local's old value for the operands that stand for it.
func (t *translator) setLocal(l local) {
	o := t.pop(l.typ)
	for i := t.settled; i < len(t.stack); i++ {
		alias := &t.stack[i]
		if alias.place != inLocal || Slot(alias.value) != l.slot {
			continue
		}
		if t.producer(o) == nil {
			t.settle(alias)
			continue
		}
		// The producer reads nothing below its own home but locals, so it can come second.
		in, offset := t.retract(), t.offset
		t.settle(alias)
		t.offset = in.Offset
		t.emit(in)
		t.offset = offset
	}
	t.moveTo(l.slot, o)
}
