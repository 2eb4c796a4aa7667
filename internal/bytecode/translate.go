package bytecode

// The translator reads a body once. It keeps the operand stack and the control stack of the specification's
// validation algorithm, and emits code as a side effect of checking types.
//
// Errors stick to the reader, which then gives zeros. Every step therefore carries on with harmless values after
// a failure, and the main loop stops before the next instruction.

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/wasm"
)

// The limits on one function. Multiple results let a few bytes stand for a thousand operands or moves, so the
// size of a body does not bound them.
const (
	MaxInstrs   = 1 << 23
	MaxOperands = 1 << 20
)

type translator struct {
	m *wasm.Module
	r wasm.Reader
	f Func
	// offset and opcode belong to the Wasm instruction that is being translated.
	offset, opcode uint32

	locals []local
	stack  []operand
	// The operands below settled are at home. free is the first slot above the stack.
	settled int
	free    Slot

	controls []control
	// floor is the height of the stack below the innermost block.
	floor int
	// labels holds the pc of each label. Jumps name labels until finish.
	labels []uint32
	// loop is the index of the innermost loop, or -1.
	loop int32
	// dead says that no path reaches this point, so that nothing is emitted.
	dead bool
	// joined is the pc of the latest label. Instructions before it may not be rewritten.
	joined int
	// weight counts the Wasm instructions that no pc stands for yet.
	weight int
	// loopOperands counts the entries of every LoopInfo.Stack.
	loopOperands int
}

type local struct {
	typ  wasm.ValType
	slot Slot
}

var translators = sync.Pool{New: func() any { return new(translator) }}

// Translate validates the body of a function that is not imported, and gives its bytecode. An error is a
// *wasm.Error.
func Translate(m *wasm.Module, fn uint32) (*Func, error) {
	t := translators.Get().(*translator)
	defer translators.Put(t)
	if err := t.translate(m, fn); err != nil {
		return nil, err
	}
	t.finish()
	f := t.f
	f.Code, f.Weights = slices.Clone(f.Code), slices.Clone(f.Weights)
	return &f, nil
}

func (t *translator) translate(m *wasm.Module, fn uint32) error {
	declared, signature := &m.Funcs[fn], m.Signature(fn)
	*t = translator{
		m:        m,
		r:        wasm.NewReader(m.Binary, declared.Start, declared.End, m.Features),
		f:        Func{Index: fn, Results: wasm.Reprs(signature.Results), Code: t.f.Code[:0], Weights: t.f.Weights[:0]},
		offset:   declared.Start,
		locals:   t.locals[:0],
		stack:    t.stack[:0],
		controls: t.controls[:0],
		labels:   t.labels[:0],
		loop:     -1,
	}
	t.declareLocals(signature.Params)
	t.open(opBlock, wasm.FuncType{Results: signature.Results})
	for len(t.controls) > 0 && t.r.Err() == nil {
		t.instruction()
	}
	if t.r.Len() > 0 {
		t.r.Failf(wasm.Malformed, "section size mismatch: %d bytes follow the function's end", t.r.Len())
	}
	err := t.r.Err()
	if err == nil {
		return nil
	}
	err.Where = fmt.Sprint("function ", fn)
	if declared.Name != "" {
		err.Where += fmt.Sprintf(" %q", declared.Name)
	}
	return err
}

func (t *translator) declareLocals(params []wasm.ValType) {
	for _, typ := range params {
		t.declare(typ, 1)
	}
	for range t.r.Count() {
		n, typ := t.r.U32(), t.r.ValType()
		if uint64(len(t.locals)-len(params))+uint64(n) > wasm.MaxLocals {
			t.fail(wasm.TooLarge, "too many locals: the limit is %d", wasm.MaxLocals)
			break
		}
		t.declare(typ, n)
	}
	t.f.Locals = make([]op.Type, len(t.locals))
	for i, l := range t.locals {
		t.f.Locals[i] = l.typ.Repr()
	}
	t.f.Params = t.f.Locals[:len(params):len(params)]
	t.f.FrameSlots = t.free
}

func (t *translator) declare(typ wasm.ValType, n uint32) {
	for range n {
		t.locals = append(t.locals, local{typ, t.free})
		t.free += width(typ)
	}
}

// fail refuses the function at the current instruction.
func (t *translator) fail(kind wasm.ErrorKind, format string, args ...any) {
	if t.r.Err() == nil {
		t.r.Fail(wasm.Errorf(kind, t.offset, format, args...))
	}
}

// index reads an index into a space of n things. It reports false after any failure.
func (t *translator) index(what string, n int) (uint32, bool) {
	i := t.r.U32()
	if uint64(i) >= uint64(n) {
		t.unknown(what, i)
	}
	return i, t.r.Err() == nil
}

func (t *translator) unknown(what string, i uint32) { t.fail(wasm.Invalid, "unknown %s %d", what, i) }

func (t *translator) emit(in Instr) {
	if t.dead {
		return
	}
	if len(t.f.Code) >= MaxInstrs {
		t.fail(wasm.TooLarge, "the function needs more than %d bytecode instructions", MaxInstrs)
		return
	}
	in.Offset = t.offset
	t.f.Code = append(t.f.Code, in)
	t.f.Weights = append(t.f.Weights, 0)
	t.addWeight()
}

// addWeight gives the latest instruction as much of the pending weight as it can hold.
func (t *translator) addWeight() {
	last := &t.f.Weights[len(t.f.Weights)-1]
	weight := min(t.weight, math.MaxUint16-int(*last))
	*last += uint16(weight)
	t.weight -= weight
}

// producer is the latest instruction if it alone computes an operand, or else nil.
func (t *translator) producer(o operand) *Instr {
	if n := len(t.f.Code); o.place == atHome && n > t.joined && !t.dead {
		if last := &t.f.Code[n-1]; last.Dst == o.home && last.Kind.HasDst() {
			return last
		}
	}
	return nil
}

// retract removes the latest instruction.
func (t *translator) retract() Instr {
	n := len(t.f.Code) - 1
	last := t.f.Code[n]
	t.weight += int(t.f.Weights[n])
	t.f.Code, t.f.Weights = t.f.Code[:n], t.f.Weights[:n]
	return last
}

// finish turns labels into pcs.
func (t *translator) finish() {
	t.addWeight()
	t.dropStraightLoops()
	for pc := range t.f.Code {
		if in := &t.f.Code[pc]; in.Kind.jumps() {
			in.Imm = uint64(t.labels[in.Imm])
		}
	}
	for _, targets := range t.f.Switches {
		for i, label := range targets {
			targets[i] = t.labels[label]
		}
	}
}

// dropStraightLoops removes the loops that nothing jumps back to, which were left without an End.
func (t *translator) dropStraightLoops() {
	f := &t.f
	if !slices.ContainsFunc(f.Loops, func(l LoopInfo) bool { return l.End == 0 }) {
		return
	}
	// A dropped loop maps to the nearest one around it that stays.
	loops, renumbered := f.Loops, make([]int32, len(f.Loops))
	f.Loops = nil
	for i, l := range loops {
		if l.Parent >= 0 {
			l.Parent = renumbered[l.Parent]
		}
		renumbered[i] = l.Parent
		if l.End != 0 {
			renumbered[i] = int32(len(f.Loops))
			f.Loops = append(f.Loops, l)
		}
	}
	code, weights, moved := f.Code, f.Weights, make([]uint32, len(f.Code)+1)
	f.Code, f.Weights = code[:0], weights[:0]
	for pc, in := range code {
		t.weight += int(weights[pc])
		if in.Kind != Loop || loops[in.C].End != 0 {
			if in.Kind == Loop {
				in.C = uint32(renumbered[in.C])
			}
			f.Code, f.Weights = append(f.Code, in), append(f.Weights, 0)
			t.addWeight()
		}
		moved[pc+1] = uint32(len(f.Code))
	}
	for i, pc := range t.labels {
		t.labels[i] = moved[pc]
	}
	for i := range f.Loops {
		l := &f.Loops[i]
		l.Header, l.End = moved[l.Header], moved[l.End]
	}
}
