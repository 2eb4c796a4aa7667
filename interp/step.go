package interp

// This file executes bytecode one instruction at a time, plainly. It is complete: the fast path only has to
// get the common cases right, and leaves to it every trap, event and rare operation.

import (
	"encoding/binary"

	"github.com/rawvm/rawvm/internal/bytecode"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/state"
	"github.com/rawvm/rawvm/internal/trap"
	"github.com/rawvm/rawvm/internal/wasm"
)

// running is the function of the top frame.
func (t *Thread) running() *function { return t.funcs[t.top().fn] }

// instr is the instruction at which the top frame stands.
func (t *Thread) instr() *bytecode.Instr {
	f := t.running()
	return &f.code.Code[f.pc(t.top().at)]
}

func (t *Thread) jump(pc uint32) {
	if pc <= t.running().pc(t.top().at) {
		t.wentBack = t.executed
	}
	t.top().at = &t.running().cells[pc]
}

func (t *Thread) advance() { t.top().at = t.top().at.next() }

// step executes the top frame's next instruction. It returns nil unless that needs the driver.
func (t *Thread) step() *Event {
	top := t.top()
	f, slots := t.funcs[top.fn], t.slots[top.base:]
	in := &f.code.Code[f.pc(top.at)]
	if in.Kind == bytecode.Loop {
		if f.profile.Trips[in.C] >= f.fastTrips[in.C] {
			t.sampleLoop(f, in.C, slots)
		}
		if f.profile.Trips[in.C] >= f.loopLimits[in.C] {
			return t.stop(Event{Kind: HotLoop, Func: top.fn, Loop: in.C, Values: slots[:f.frameSlots]})
		}
		t.passHeader()
		return nil
	}
	t.executed++
	switch in.Kind {
	case bytecode.Jump:
		t.jump(uint32(in.Imm))
	case bytecode.JumpIf, bytecode.JumpIfZero:
		if jumps(in, slots) {
			f.profile.Branches[in.C].Record(1)
			t.jump(uint32(in.Imm))
		} else {
			f.profile.Branches[in.C].Record(0)
			t.advance()
		}
	case bytecode.Switch:
		targets := f.code.Switches[in.C]
		chosen := min(slots[in.A], uint64(len(targets)-1))
		f.profile.Switches[in.C][chosen]++
		t.jump(targets[chosen])
	case bytecode.Call:
		return t.call(uint32(in.Imm), in.A)
	case bytecode.CallIndirect:
		return t.callIndirect(f, in, slots)
	case bytecode.Return:
		t.depth--
		return t.deliver(slots[in.A:][:op.Slots(f.code.Results)])
	default:
		if kind := t.perform(f.code, in, slots); kind != trap.None {
			return t.trap(kind)
		}
		top.at = top.at.next()
	}
	return nil
}

// jumps reports whether a conditional jump is taken.
func jumps(in *bytecode.Instr, slots []uint64) bool {
	return (slots[in.A] != 0) == (in.Kind == bytecode.JumpIf)
}

func (t *Thread) passHeader() {
	if t.executed < t.watchUntil && t.watch != nil {
		t.watch.Arrive(t.site(), t.wentBack == t.executed)
	}
	t.running().profile.Trips[t.instr().C]++
	t.executed++
	t.advance()
}

func (t *Thread) call(fn uint32, args bytecode.Slot) *Event {
	base := int(t.top().base + args)
	if m := t.inst.Module; fn < m.ImportedFuncs || t.function(fn).redirected {
		return t.stop(Event{Kind: Call, Func: fn, Values: t.slots[base:][:paramSlots(m.Signature(fn))]})
	}
	if e := t.push(fn, base); e != nil {
		return e
	}
	return t.start()
}

func (t *Thread) callIndirect(f *function, in *bytecode.Instr, slots []uint64) *Event {
	site, index := f.code.IndirectCalls[in.C], slots[in.B]
	if fn := t.element(site.Table, site.Type, index); fn < 1<<state.FuncIndexBits {
		f.profile.IndirectCalls[in.C].Record(uint32(fn))
		return t.call(uint32(fn), in.A)
	}
	f.profile.IndirectCalls[in.C].Others++
	args := append(slots[in.A:][:paramSlots(&t.inst.Module.Types[site.Type].Func)], index)
	return t.stop(Event{Kind: Request, Request: state.Request{Kind: state.CallForeign, X: site.Table, Y: site.Type}, Values: args})
}

func paramSlots(typ *wasm.FuncType) (n int) {
	for _, param := range typ.Params {
		n += param.Repr().Slots()
	}
	return n
}

// element is the index of the function in a table's element if that is of this instance and has the canonical
// type. Otherwise it is beyond any function's index.
func (t *Thread) element(table, canonical uint32, index uint64) uint64 {
	if elements := t.inst.Tables[table].Elements; index < uint64(len(elements)) {
		return elements[index] - t.inst.RefBase() - state.RefType(canonical)
	}
	return Never
}

// push adds a frame at the start of a function.
func (t *Thread) push(fn uint32, base int) *Event {
	f, err := t.load(fn)
	if err != nil {
		return t.stop(Event{Kind: Error, Func: fn, Err: err})
	}
	if !t.reserve(base + f.frameSlots) {
		return t.trap(trap.StackExhausted)
	}
	t.frames[t.depth] = frame{at: &f.cells[0], fn: fn, base: uint32(base)}
	t.depth++
	return nil
}

// start clears the locals of a frame that has just been pushed, and counts the call.
func (t *Thread) start() *Event {
	f, slots := t.running(), t.slots[t.top().base:]
	clear(slots[f.paramSlots:f.localSlots])
	if f.profile.Calls >= min(f.callLimit, f.callSample) {
		t.sampleCall(f, slots)
	}
	if f.profile.Calls >= f.callLimit {
		return t.stop(Event{Kind: HotCall, Func: t.top().fn, Values: slots[:f.paramSlots]})
	}
	f.profile.Calls++
	return nil
}

// deliver ends the call that the top frame is in, or else the activation.
func (t *Thread) deliver(results []uint64) *Event {
	if t.depth == t.newest().floor {
		t.Unwind()
		t.event = Event{Kind: Return, Values: results}
		return &t.event
	}
	copy(t.slots[t.top().base+t.instr().A:], results)
	t.advance()
	return nil
}

// perform executes an instruction that does not transfer control.
func (t *Thread) perform(code *bytecode.Func, in *bytecode.Instr, slots []uint64) trap.Kind {
	switch in.Kind {
	case bytecode.Const:
		slots[in.Dst] = in.Imm
	case bytecode.ConstVector:
		write(slots[in.Dst:], op.V128, code.Vectors[in.Imm])
	case bytecode.Move:
		write(slots[in.Dst:], in.Type, read(slots[in.A:], in.Type))
	case bytecode.Compute, bytecode.ComputeImm:
		return compute(in, slots)
	case bytecode.Select:
		chosen := in.A
		if slots[in.C] == 0 {
			chosen = in.B
		}
		write(slots[in.Dst:], in.Type, read(slots[chosen:], in.Type))
	case bytecode.Load, bytecode.Store:
		return t.access(in, slots)
	case bytecode.GlobalGet:
		write(slots[in.Dst:], in.Type, read(t.inst.Globals[in.Imm:], in.Type))
	case bytecode.GlobalSet:
		write(t.inst.Globals[in.Imm:], in.Type, read(slots[in.A:], in.Type))
	case bytecode.MemorySize:
		slots[in.Dst] = t.inst.Memories[in.Imm].Pages()
	case bytecode.MemoryCopy:
		t.inst.Marks.Range(slots[in.A], slots[in.C])
		return t.inst.Memories[in.Imm].Copy(slots[in.A], slots[in.B], slots[in.C])
	case bytecode.MemoryFill:
		t.inst.Marks.Range(slots[in.A], slots[in.C])
		return t.inst.Memories[in.Imm].Fill(slots[in.A], byte(slots[in.B]), slots[in.C])
	case bytecode.Request:
		return t.inst.Serve(code.Requests[in.Imm].Request, slots[in.A:])
	case bytecode.Unreachable:
		return trap.Unreachable
	}
	return trap.None
}

func compute(in *bytecode.Instr, slots []uint64) trap.Kind {
	info := in.Op.Info()
	if info.Flags&op.Vectors != 0 {
		var args [3]op.Vector
		from := [...]bytecode.Slot{in.A, in.B, in.C}
		for i, typ := range info.Args {
			args[i] = read(slots[from[i]:], typ)
		}
		write(slots[in.Dst:], info.Result, op.EvalVector(in.Op, args[0], args[1], args[2], uint8(in.Imm)))
		return trap.None
	}
	b := in.Imm
	if in.Kind == bytecode.Compute {
		b = slots[in.B]
	}
	result, kind := op.Eval(in.Op, slots[in.A], b)
	if kind == trap.None {
		slots[in.Dst] = result
	}
	return kind
}

// access executes a load or a store.
func (t *Thread) access(in *bytecode.Instr, slots []uint64) trap.Kind {
	info, memory, addr := in.Op.Info(), t.inst.Memories[in.C].Bytes, slots[in.A]+in.Imm
	if addr+uint64(info.Width) > uint64(len(memory)) {
		return trap.MemoryOutOfBounds
	}
	if t.executed <= t.watchUntil && t.watch != nil {
		t.watchAccess(in, addr)
	}
	var bytes [16]byte
	if in.Kind == bytecode.Store {
		value := read(slots[in.B:], info.Args[1])
		binary.LittleEndian.PutUint64(bytes[:], value.Lo)
		binary.LittleEndian.PutUint64(bytes[8:], value.Hi)
		copy(memory[addr:], bytes[:info.Width])
		t.inst.Marks.Store(addr)
		return trap.None
	}
	copy(bytes[:info.Width], memory[addr:])
	value := op.Vector{Lo: binary.LittleEndian.Uint64(bytes[:]), Hi: binary.LittleEndian.Uint64(bytes[8:])}
	if info.Result != op.V128 {
		value.Lo = op.Extend(in.Op, value.Lo)
	}
	write(slots[in.Dst:], info.Result, value)
	return trap.None
}

func read(from []uint64, typ op.Type) op.Vector {
	if typ == op.V128 {
		return op.Vector{Lo: from[0], Hi: from[1]}
	}
	return op.Vector{Lo: from[0]}
}

func write(to []uint64, typ op.Type, value op.Vector) {
	to[0] = value.Lo
	if typ == op.V128 {
		to[1] = value.Hi
	}
}
