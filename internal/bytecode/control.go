package bytecode

import (
	"slices"

	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/wasm"
)

// control is an open block, loop, if or else. The function's body is the outermost.
type control struct {
	wasm.FuncType
	opcode byte
	// unreachable makes the stack polymorphic, after a branch or a trap in this very block.
	unreachable bool
	// dead says that no path reaches the start, and targeted that some path jumps to label.
	dead, targeted bool
	// The block's operands start at this height of the stack, and at this slot.
	height int
	base   Slot
	// label is the end, or the start of a loop. otherwise is the second arm of an if.
	label, otherwise uint32
	// The br_table at tableOffset has checked this target, and reaches it through tableLabel.
	tableOffset, tableLabel uint32
}

// carried is the types that a branch takes to the block.
func (c *control) carried() []wasm.ValType {
	if c.opcode == opLoop {
		return c.Params
	}
	return c.Results
}

func (t *translator) innermost() *control { return &t.controls[len(t.controls)-1] }

func (t *translator) newLabel() uint32 {
	t.labels = append(t.labels, 0)
	return uint32(len(t.labels) - 1)
}

func (t *translator) bind(label uint32) {
	t.joined = len(t.f.Code)
	t.labels[label] = uint32(t.joined)
}

// singles lets a block with one result name it without allocating.
var singles = [...]wasm.ValType{wasm.I32, wasm.I64, wasm.F32, wasm.F64, wasm.V128, wasm.FuncRef, wasm.ExternRef}

func (t *translator) blockType() wasm.FuncType {
	const empty, signAndMore = 0x40, 0xc0
	switch first := t.r.Peek(); {
	case first == empty:
		t.r.Byte()
	case first&signAndMore == empty:
		typ := t.r.ValType()
		if i := slices.Index(singles[:], typ); i >= 0 {
			return wasm.FuncType{Results: singles[i : i+1]}
		}
		return wasm.FuncType{Results: []wasm.ValType{typ}}
	default:
		switch i := t.r.S33(); {
		case i < 0:
			t.fail(wasm.Malformed, "malformed block type")
		case i >= int64(len(t.m.Types)):
			t.unknown("type", uint32(i))
		default:
			return t.m.Types[i].Func
		}
	}
	return wasm.FuncType{}
}

// open starts a block. It settles the whole stack, since a path through the block may skip a local.set.
func (t *translator) open(opcode byte, typ wasm.FuncType) *control {
	t.settleAll()
	t.gather(typ.Params)
	t.floor = len(t.stack)
	t.controls = append(t.controls, control{FuncType: typ, opcode: opcode, dead: t.dead, height: t.floor, base: t.free, label: t.newLabel()})
	t.pushAll(typ.Params)
	return t.innermost()
}

func (t *translator) openLoop() {
	c := t.open(opLoop, t.blockType())
	if t.dead {
		return
	}
	if t.loopOperands += len(t.stack); t.loopOperands > MaxInstrs {
		t.fail(wasm.TooLarge, "the function's loops start above more than %d operands in all", MaxInstrs)
		return
	}
	info := LoopInfo{Header: uint32(len(t.f.Code)), Parent: t.loop}
	for _, o := range t.stack {
		info.Stack = append(info.Stack, o.typ.Repr())
	}
	t.loop = int32(len(t.f.Loops))
	t.f.Loops = append(t.f.Loops, info)
	t.bind(c.label)
	t.emit(Instr{Kind: Loop, C: uint32(t.loop)})
}

func (t *translator) openIf() {
	typ := t.blockType()
	test := t.condition()
	c := t.open(opIf, typ)
	c.otherwise = t.newLabel()
	t.branch(test.negated(), c.otherwise)
}

// results checks that the innermost block's operands are exactly its results, and gives them.
func (t *translator) results() []operand {
	operands := t.peek(t.innermost().Results)
	if extra := len(t.stack) - t.floor - len(operands); extra > 0 {
		t.fail(wasm.Invalid, "type mismatch: the stack holds %d more than the block's results", extra)
	}
	return operands
}

func (t *translator) openElse() {
	c := t.innermost()
	if c.opcode != opIf {
		t.fail(wasm.Malformed, "else without an if")
		return
	}
	t.jump(c, t.results())
	t.truncate(t.floor)
	t.pushAll(c.Params)
	c.opcode, c.unreachable, t.dead = opElse, false, c.dead
	t.bind(c.otherwise)
}

func (t *translator) end() {
	c, results := t.innermost(), t.results()
	if c.opcode == opIf && !slices.Equal(c.Params, c.Results) {
		t.fail(wasm.Invalid, "type mismatch: an if without an else must give the types that it takes")
	}
	joins := c.opcode == opIf || c.targeted && c.opcode != opLoop
	if joins || c.unreachable {
		t.carry(c, results)
		t.truncate(t.floor)
		t.pushAll(c.Results)
	}
	if joins {
		t.bind(c.label)
		if c.opcode == opIf {
			t.bind(c.otherwise)
		}
		t.dead = c.dead
	}
	if c.opcode == opLoop && !c.dead && t.r.Err() == nil {
		info := &t.f.Loops[t.loop]
		if c.targeted {
			t.joined = len(t.f.Code)
			info.End = uint32(t.joined)
		}
		t.loop = info.Parent
	}
	if len(t.controls) == 1 {
		t.leave()
	}
	if t.controls = t.controls[:len(t.controls)-1]; len(t.controls) > 0 {
		t.floor = t.innermost().height
	}
}

// abandon follows an instruction that never falls through.
func (t *translator) abandon() {
	t.truncate(t.floor)
	t.innermost().unreachable, t.dead = true, true
}

// target reads a branch's depth.
func (t *translator) target() *control {
	depth, ok := t.index("label", len(t.controls))
	if !ok {
		depth = 0
	}
	return &t.controls[len(t.controls)-1-int(depth)]
}

// carry moves the values of a branch to where its target expects them. That is never above their homes, so
// moving the lowest first overwrites none.
func (t *translator) carry(c *control, values []operand) {
	to := c.base
	for _, o := range values {
		t.moveTo(to, o)
		to += width(o.typ)
	}
}

// inPlace reports whether a branch needs no moves.
func inPlace(c *control, values []operand) bool {
	return !slices.ContainsFunc(values, func(o operand) bool { return o.place != atHome }) &&
		(len(values) == 0 || values[0].home == c.base)
}

// aim gives the label of a block, for a jump that is about to be emitted.
func (t *translator) aim(c *control) uint32 {
	c.targeted = c.targeted || !t.dead
	return c.label
}

func (t *translator) jump(c *control, values []operand) {
	t.carry(c, values)
	t.emit(Instr{Kind: Jump, Imm: uint64(t.aim(c))})
}

func (t *translator) br() {
	if c := t.target(); c == &t.controls[0] {
		t.leave()
	} else {
		t.jump(c, t.peek(c.carried()))
		t.abandon()
	}
}

// leave returns from the function.
func (t *translator) leave() {
	var from Slot
	if types := t.controls[0].Results; len(types) == 1 {
		from = t.slot(t.pop(types[0]))
	} else {
		from = t.gather(types)
	}
	t.emit(Instr{Kind: Return, A: from})
	t.abandon()
}

// test is a branch without its target.
type test struct {
	kind Kind
	slot Slot
}

func (c test) negated() test {
	if c.kind == JumpIf {
		return test{JumpIfZero, c.slot}
	}
	return test{JumpIf, c.slot}
}

// condition pops the operand of a branch, and folds each i32.eqz that led to it into the test.
func (t *translator) condition() test {
	o := t.pop(wasm.I32)
	c := test{JumpIf, t.slot(o)}
	for c.slot == o.home {
		if in := t.producer(o); in == nil || in.Op != op.I32Eqz {
			break
		}
		c.slot = t.retract().A
		c = c.negated()
	}
	return c
}

func (t *translator) branch(c test, label uint32) {
	if !t.dead {
		t.emit(Instr{Kind: c.kind, A: c.slot, C: t.f.Branches, Imm: uint64(label)})
		t.f.Branches++
	}
}

func (t *translator) brIf() {
	c := t.target()
	test, types := t.condition(), c.carried()
	if len(types) > 0 {
		t.gather(types)
		t.pushAll(types)
	}
	values := t.peek(types)
	if inPlace(c, values) {
		t.branch(test, t.aim(c))
		return
	}
	stay := t.newLabel()
	t.branch(test.negated(), stay)
	t.jump(c, values)
	t.bind(stay)
}

// brTable checks each distinct target once, and gives each that needs moves a stub after the Switch.
func (t *translator) brTable() {
	targets := make([]*control, t.r.Count()+1)
	for i := range targets {
		targets[i] = t.target()
	}
	arity := len(targets[len(targets)-1].carried())
	labels := make([]uint32, len(targets))
	t.emit(Instr{Kind: Switch, A: t.slot(t.pop(wasm.I32)), C: uint32(len(t.f.Switches))})
	if !t.dead {
		t.f.Switches = append(t.f.Switches, labels)
	}
	for i, c := range targets {
		if c.tableOffset != t.offset {
			c.tableOffset = t.offset
			if n := len(c.carried()); n != arity {
				t.fail(wasm.Invalid, "type mismatch: the targets of br_table take %d and %d values", n, arity)
			}
			c.tableLabel = t.route(c)
		}
		labels[i] = c.tableLabel
	}
	t.abandon()
}

// route gives a label that leads to a block with the values on the stack.
func (t *translator) route(c *control) uint32 {
	values := t.peek(c.carried())
	if inPlace(c, values) {
		return t.aim(c)
	}
	stub := t.newLabel()
	t.bind(stub)
	t.jump(c, values)
	return stub
}
