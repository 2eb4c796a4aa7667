package interp

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"testing"

	"github.com/rawvm/rawvm/internal/bytecode"
	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/state"
	"github.com/rawvm/rawvm/internal/wasm"
	"github.com/rawvm/rawvm/internal/wasmgen"
	"github.com/rawvm/rawvm/profiler"
)

// outcome is all that a run leaves behind.
type outcome struct {
	Event    Event
	Frames   []ir.Pos
	Slots    []uint64
	Memory   []byte
	Globals  []uint64
	Marks    state.Marks
	Profiles []*profiler.Func
	Executed uint64
}

func (t *Thread) outcome(e *Event) outcome {
	o := outcome{Event: *e, Memory: t.inst.Memories[0].Bytes, Globals: t.inst.Globals, Marks: t.inst.Marks, Executed: t.Executed()}
	if e.Kind != Return {
		o.Frames = t.Walk(0, nil, 100)
	}
	for fn := range t.funcs {
		o.Profiles = append(o.Profiles, t.Profile(uint32(fn)))
	}
	return o
}

func expectSame(t *testing.T, what string, got, want outcome) {
	t.Helper()
	for i := range reflect.TypeFor[outcome]().NumField() {
		if g, w := reflect.ValueOf(got).Field(i), reflect.ValueOf(want).Field(i); !reflect.DeepEqual(g.Interface(), w.Interface()) {
			t.Fatalf("%s\n%s is %.300s, want %.300s", what, reflect.TypeFor[outcome]().Field(i).Name, fmt.Sprint(g), fmt.Sprint(w))
		}
	}
}

// onlyStep takes the fast path away from every function that is loaded.
func (t *Thread) onlyStep() {
	for _, f := range t.funcs {
		if f != nil {
			clear(f.cells)
		}
	}
}

// A trial is a function that holds the parts of one handler, from trialStart on, and values to run it on.
type trial struct {
	*rand.Rand
	code bytecode.Func
	// wild is the chance of a value that is no address in the memory.
	wild float64
	// narrow keeps values to 32 bits.
	narrow bool
}

const (
	trialStart  = 6
	trialSlots  = 12
	trialMemory = 512
)

var edgeValues = []uint64{
	math.MaxUint32, 1 << 31, 1<<31 - 1, math.MaxUint64, 1 << 63, 1 << 32, trialMemory - 1, trialMemory - 4, trialMemory - 8,
	0x7fc00001, 0x7f800000, 0x3fc00000, 0xc0400000, 0x7ff8000000000001, 0xfff4000000000002, 0x7ff0000000000000,
	math.Float64bits(1.5), math.Float64bits(-3), math.Float64bits(0.1), math.Float64bits(1e300),
}

func (r *trial) value() uint64 {
	if r.Float64() < r.wild {
		if edge := edgeValues[r.IntN(len(edgeValues))]; !r.narrow || edge <= math.MaxUint32 {
			return edge
		}
	}
	return r.Uint64N(4) << r.Uint64N(4)
}

func (r *trial) slot() bytecode.Slot { return r.Uint32N(trialSlots - 1) }

// instr is a random instruction of a shape, for a place at which a jump forward can reach pc end.
func (r *trial) instr(shape code, end uint64) bytecode.Instr {
	in := bytecode.Instr{Dst: r.slot(), A: r.slot(), B: r.slot()}
	branch := bytecode.JumpIf + bytecode.Kind(r.IntN(2))
	fixed := map[code]bytecode.Instr{
		codeConst: {Kind: bytecode.Const, Imm: r.value()}, codeMove: {Kind: bytecode.Move}, codeSelect: {Kind: bytecode.Select, C: r.slot()},
		codeMemoryCopy: {Kind: bytecode.MemoryCopy, C: r.slot()}, codeMemoryFill: {Kind: bytecode.MemoryFill, C: r.slot()},
		codeVectorConst: {Kind: bytecode.ConstVector, Type: op.V128}, codeVectorMove: {Kind: bytecode.Move, Type: op.V128},
		codeGlobalGet: {Kind: bytecode.GlobalGet}, codeGlobalSet: {Kind: bytecode.GlobalSet},
		codeLoop: {Kind: bytecode.Loop, C: 2}, codeSwitch: {Kind: bytecode.Switch, C: 1},
		codeBranch: {Kind: branch, Imm: end}, codeBranchBack: {Kind: branch, C: 1},
		codeJump: {Kind: bytecode.Jump, Imm: end}, codeJumpBack: {Kind: bytecode.Jump}, codeJumpDispatch: {Kind: bytecode.Jump, Imm: 2},
		codeCall: {Kind: bytecode.Call, Imm: uint64(double)}, codeCallIndirect: {Kind: bytecode.CallIndirect}, codeReturn: {Kind: bytecode.Return},
	}
	if like, ok := fixed[shape]; ok {
		in.Kind, in.Type, in.C, in.Imm = like.Kind, like.Type, like.C, like.Imm
		return in
	}
	table := &slotCodes
	if in.Kind = bytecode.Compute; slices.Contains(immCodes[:], shape) {
		in.Kind, in.Imm, table = bytecode.ComputeImm, r.value(), &immCodes
	}
	var alike []op.Op
	for o, c := range table {
		if c == shape || vectorShape(op.Op(o)) == shape {
			alike = append(alike, op.Op(o))
		}
	}
	o := alike[r.IntN(len(alike))]
	switch in.Op, in.Type = o, o.Info().Result; {
	case o.Has(op.Loads):
		in.Kind, in.Imm = bytecode.Load, r.Uint64N(2)*8
	case o.Has(op.Stores):
		in.Kind, in.Imm = bytecode.Store, r.Uint64N(2)*8
	case o.Has(op.Vectors):
		in.C, in.Imm = r.slot(), r.Uint64N(uint64(max(o.Info().Lanes, 1)))
	}
	return in
}

func vectorShape(o op.Op) code {
	switch {
	case !o.Has(op.Vectors) || o.Has(op.Loads|op.Stores):
		return slow
	case o.Info().Result == op.V128:
		return codeVector
	}
	return codeVectorToScalar
}

func (r *trial) build(p pattern) {
	stop := bytecode.Instr{Kind: bytecode.Unreachable}
	r.code = bytecode.Func{
		Results: []op.Type{op.I64}, FrameSlots: trialSlots, Branches: 2, Loops: make([]bytecode.LoopInfo, 3),
		Vectors: []op.Vector{{Lo: r.Uint64(), Hi: r.Uint64()}}, Switches: [][]uint32{{4, 5}, {5, 4, 1}}, IndirectCalls: make([]bytecode.IndirectCall, 1),
		Code: []bytecode.Instr{{Kind: bytecode.Loop}, stop, {Kind: bytecode.Loop, C: 1}, {Kind: bytecode.Switch, A: r.slot()}, stop, stop},
	}
	for i, shape := range p.parts {
		in := r.instr(code(shape), uint64(trialStart+len(p.parts)+1))
		for operand, slot := range []*bytecode.Slot{&in.A, &in.B, &in.C} {
			for back := 1; back <= reach; back++ {
				if p.links>>(i*linkBits+operand*reach+reach-back)&1 != 0 {
					*slot = r.code.Code[trialStart+i-back].Dst
				}
			}
		}
		r.code.Code = append(r.code.Code, in)
	}
	r.code.Code = append(r.code.Code, stop, stop)
}

// start puts the trial in the place of function sum, under a frame of outer.
func (r *trial) start(t *testing.T, base *Thread, seed uint64) *Thread {
	r.Rand = rand.New(rand.NewPCG(seed, 0))
	inst := &state.Instance{Module: base.inst.Module, ID: base.inst.ID, Tables: base.inst.Tables, Globals: []uint64{r.value()}}
	inst.Memories = []*state.Memory{{Bytes: make([]byte, trialMemory)}}
	for i := 0; i < trialMemory; i += 8 {
		for b, value := 0, r.value(); b < 8; b++ {
			inst.Memories[0].Bytes[i+b] = byte(value >> (8 * b))
		}
	}
	th := New(inst, base.program, cold)
	f := th.function(sum)
	f.decode(&r.code)
	th.startSampling(f)
	for loop := range f.loopLimits {
		f.loopLimits[loop] = r.Uint64N(8)
		f.fastTrips[loop] = f.loopLimits[loop]
	}
	th.SetCallLimit(double, r.Uint64N(8))
	for _, fn := range []uint32{outer, double} {
		if _, err := th.load(fn); err != nil {
			t.Fatal(err)
		}
	}
	th.begin()
	th.push(outer, 0)
	th.jump(2)
	th.push(sum, int(th.instr().A))
	th.jump(trialStart)
	slots := th.slots[th.top().base:][:trialSlots]
	for i := range slots {
		slots[i] = r.value()
	}
	return th
}

func (r *trial) outcome(th *Thread, e *Event) outcome {
	o := th.outcome(e)
	o.Slots = th.slots[th.frames[1].base:][:trialSlots]
	// A fast call may clear a few slots of its operand stack.
	if last := r.code.Code[len(r.code.Code)-3]; last.Kind == bytecode.Call || last.Kind == bytecode.CallIndirect {
		o.Slots = o.Slots[:last.A+1]
	}
	return o
}

// stepTyped steps to the next event. It gives nil if some operand is too wide for its type, which valid code rules out.
func (t *Thread) stepTyped() *Event {
	for {
		in, slots := t.instr(), t.slots[t.top().base:]
		operands := []uint64{slots[in.A], slots[in.B]}
		if in.Kind == bytecode.ComputeImm {
			operands[1] = in.Imm
		}
		for i, typ := range in.Op.Info().Args {
			if (typ == op.I32 || typ == op.F32 || typ == op.Ref) && operands[i] > math.MaxUint32 {
				return nil
			}
		}
		if e := t.step(); e != nil {
			return e
		}
	}
}

func TestEveryHandlerAgreesWithStep(t *testing.T) {
	base := events(t, cold)
	for c := slow + 1; c < shapes+code(len(patterns)); c++ {
		p := pattern{parts: []uint8{uint8(c)}}
		if c >= shapes {
			p = patterns[c-shapes]
		}
		name, tested := runtime.FuncForPC(reflect.ValueOf(handlers[c]).Pointer()).Name(), false
		for seed := range uint64(18) {
			r := trial{Rand: rand.New(rand.NewPCG(seed, uint64(c))), wild: float64(seed%3) / 2, narrow: seed%2 == 0}
			r.build(p)
			stepped, fast := r.start(t, base, seed), r.start(t, base, seed)
			if e := stepped.stepTyped(); e != nil {
				tested = tested || fast.top().at.code == c
				if got, want := r.outcome(fast, fast.run()), r.outcome(stepped, e); !reflect.DeepEqual(got, want) {
					expectSame(t, name+"\n"+r.code.String(), got, want)
				}
			}
		}
		if !tested {
			t.Errorf("%s is never chosen", name)
		}
	}
}

func generated(t *testing.T, seed uint64, options Options) (*Thread, uint32) {
	th := threadOf(t, wasmgen.Module(seed), options)
	m := th.inst.Module
	for fn := m.ImportedFuncs; int(fn) < len(m.Funcs); fn++ {
		if _, err := th.load(fn); err != nil {
			t.Fatal(err)
		}
	}
	return th, m.Exports[slices.IndexFunc(m.Exports, func(e wasm.Export) bool { return e.Name == wasmgen.Entry })].Index
}

func TestGeneratedProgramsAgreeWithStep(t *testing.T) {
	for seed := range uint64(150) {
		fast, entry := generated(t, seed, cold)
		stepped, _ := generated(t, seed, cold)
		stepped.onlyStep()
		expectSame(t, t.Name(), fast.outcome(fast.Enter(entry, values(seed))), stepped.outcome(stepped.Enter(entry, values(seed))))
	}
}

// At each poll, this spoils every slot of the top frame that the analysis calls dead, unless it may be the
// second half of a v128.
func TestOnlyLiveSlotsMatter(t *testing.T) {
	options := cold
	options.PollEvery = 7
	for seed := range uint64(40) {
		plain, entry := generated(t, seed, cold)
		th, _ := generated(t, seed, options)
		if seed%2 == 0 {
			th.onlyStep()
		}
		analyses := map[uint32]*bytecode.Live{}
		e := th.Enter(entry, values(seed))
		for ; e.Kind == Poll; e = th.Resume(nil) {
			top, f := th.top(), th.running()
			if analyses[top.fn] == nil {
				analyses[top.fn], _ = bytecode.Liveness(th.program, f.code)
			}
			live := analyses[top.fn].At(f.pc(top.at))
			for slot := range f.code.FrameSlots {
				if !live.Has(slot) && (slot == 0 || !live.Has(slot-1)) {
					th.slots[top.base+slot] = 0xdead
				}
			}
		}
		expectSame(t, t.Name(), th.outcome(e), plain.outcome(plain.Enter(entry, values(seed))))
	}
}

// A frame's slots beyond what a cell can name are left to step.
func TestAHugeFrame(t *testing.T) {
	const far = math.MaxUint16 + 2
	th := events(t, cold)
	th.function(sum).decode(&bytecode.Func{
		Params: []op.Type{op.I32}, Locals: []op.Type{op.I32}, Results: []op.Type{op.I32}, FrameSlots: far + 1,
		Code: []bytecode.Instr{
			{Kind: bytecode.Const, Dst: 1, Imm: 100},
			{Kind: bytecode.Move, Dst: far},
			{Kind: bytecode.Call, A: far, Imm: uint64(double)},
			{Kind: bytecode.Compute, Op: op.I32Add, A: 1, B: far},
			{Kind: bytecode.Return},
		},
	})
	expect(t, th.Enter(sum, values(4)), returns(108))
}

func TestALongBlockKeepsChainsShort(t *testing.T) {
	var f function
	body := slices.Repeat([]bytecode.Instr{{Kind: bytecode.Compute, Op: op.I32Clz}}, 10*maxChain)
	f.decode(&bytecode.Func{FrameSlots: 1, Code: append(body, bytecode.Instr{Kind: bytecode.Unreachable})})
	for pc, c := range f.cells[:len(body)] {
		if ends := c.code >= endsChain; ends != (pc > 0 && pc%maxChain == 0) {
			t.Fatalf("pc %d ends a chain: %v", pc, ends)
		}
	}
	if int(shapes)+len(patterns) > int(endsChain) {
		t.Error("a code is as large as endsChain")
	}
}
