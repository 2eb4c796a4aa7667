package region

// The builder walks the covered blocks in reverse postorder, keeping the SSA value of each slot. An edge hands
// on only the slots that are live at its target, so phis are pruned from the start. A block that closes a cycle
// gets a phi for each of them, since its later predecessors are not known yet; the optimiser removes the
// trivial ones. Any other block gets a phi where its predecessors disagree. A block with one predecessor that
// has no other way on, as after a guard, simply continues the IR block.

import (
	"errors"
	"slices"

	"github.com/rawvm/rawvm/internal/bytecode"
	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/wasm"
)

// Edges and snapshots carry every live slot, so a region with very many of both is quadratic. It is given up
// when they have carried this many, and this many more for each instruction.
const baseCarry, carryPerInstruction = 1 << 21, 32

var errTooManyLive = errors.New("it has too many live values at too many branches")

type builder struct {
	module    *wasm.Module
	f         *ir.Func
	constants *ir.Constants
	// block is where values go. It is nil after a terminator.
	block *ir.Block
	pos   ir.Pos
	// carry is how many more slots edges and snapshots may carry.
	carry                 int
	checkpoints, stressed bool

	scratch   []*ir.Value
	values    ir.Slab[*ir.Value]
	callInfos ir.Slab[ir.CallInfo]
	snapshots ir.Slab[ir.Snapshot]
	frames    ir.Slab[ir.Frame]
	slotLists ir.Slab[ir.Slot]
}

// frame is a body while it is being built.
type frame struct {
	*builder
	*body
	slots []*ir.Value
	joins []join
	// caller is where it is inlined, and outer and outerValues open its snapshots. The root has none.
	caller      *ir.Pos
	outer       []ir.Frame
	outerValues []*ir.Value
	returned    join
}

// join is a place where paths meet, each bringing a list of values.
type join struct {
	block  *ir.Block
	values []*ir.Value
	// looping says that the paths from outside a cycle have passed its checkpoint, and this is now its header.
	looping bool
}

// Build makes the region's IR. An error says why it is beyond the builder's limits.
func (p *Plan) Build(name string) (*ir.Func, error) {
	code, params := p.root.code, p.root.code.Params
	if p.root.loop != WholeFunction {
		params = make([]op.Type, len(p.params))
		for i, slot := range p.params {
			params[i] = slot.Type
		}
	}
	f := ir.NewFunc(name, code.Index, params, code.Results)
	b := &builder{
		module: p.module, f: f, constants: ir.NewConstants(f), block: f.Entry(),
		pos:   ir.Pos{Func: code.Index, PC: p.root.blocks[p.root.order[0]].first},
		carry: baseCarry + carryPerInstruction*p.Instructions, checkpoints: p.checkpoints, stressed: p.stressed,
	}
	root := b.newFrame(p.root)
	if p.root.loop == WholeFunction {
		root.setArguments(f.Entry().Values)
	}
	for i, slot := range p.params {
		root.slots[slot.Index] = f.Entry().Values[i]
	}
	if root.run(); b.carry < 0 {
		return nil, errTooManyLive
	}
	b.constants.Place()
	if p.root.visits[p.root.order[0]] == 0 {
		dom := f.Dominators()
		ir.EstimateFrequencies(dom, dom.Loops())
	}
	return f, nil
}

func (b *builder) newFrame(body *body) *frame {
	return &frame{builder: b, body: body, slots: make([]*ir.Value, body.code.FrameSlots), joins: make([]join, len(body.blocks))}
}

// setArguments fills the frame as a call does.
func (f *frame) setArguments(args []*ir.Value) {
	for _, slot := range liveSlots(f.live.At(0), f.code.Locals) {
		f.slots[slot.Index] = f.constants.Get(slot.Type, 0)
	}
	f.store(0, args)
}

// store puts values in consecutive slots.
func (f *frame) store(first bytecode.Slot, values []*ir.Value) {
	for _, v := range values {
		f.slots[first] = v
		first += bytecode.Slot(v.Type.Slots())
	}
}

// fetch is the values of n consecutive slots or pairs of slots, with room for one more.
func (f *frame) fetch(first bytecode.Slot, n int) []*ir.Value {
	values := f.values.Make(n + 1)[:n]
	for i := range values {
		values[i] = f.slots[first]
		first += bytecode.Slot(values[i].Type.Slots())
	}
	return values
}

// run builds the body from the current block on.
func (f *frame) run() {
	f.pos = ir.Pos{Func: f.code.Index, PC: f.blocks[f.order[0]].first, Caller: f.caller}
	f.specialize(f.parameters)
	f.chain(f.jump(f.order[0]))
	for _, i := range f.order {
		j := &f.joins[i]
		if j.block == nil || f.carry < 0 {
			continue
		}
		f.resume(i)
		if f.hasCheckpoint(i) {
			f.checkpoint(i)
			f.resume(i)
		}
		f.chain(i)
	}
}

// resume goes on where the paths to a block of the graph meet.
func (f *frame) resume(i int32) {
	f.block = f.joins[i].block
	values := f.joins[i].values
	for slot := range f.live.At(f.blocks[i].first).All() {
		f.slots[slot], values = values[0], values[1:]
	}
}

func (f *frame) hasCheckpoint(i int32) bool {
	return f.checkpoints && f.nodes[i].closesCycle && f.visits[i] > 0
}

// checkpoint makes a preheader of the current block, where the ways into a cycle have met.
func (f *frame) checkpoint(header int32) {
	f.pos = ir.Pos{Func: f.code.Index, PC: f.blocks[header].first, Caller: f.caller}
	f.block.Freq = 0
	for _, p := range f.block.Preds {
		f.block.Freq += float32(p.Freq * p.Odds[p.SuccIndex(f.block)])
	}
	f.specialize(f.atLoops[header])
	f.addExit(ir.Checkpoint, ir.LoopEntry, f.here())
	f.joins[header] = join{looping: true}
	f.link(header, 1)
	f.end(ir.Jump)
}

// nowhere stands for the block that continues the current IR block, when that has ended.
const nowhere = -1

// chain builds a block and those that continue its IR block.
func (f *frame) chain(i int32) {
	for i != nowhere && f.carry >= 0 {
		b := &f.blocks[i]
		for pc := b.first; pc < b.end && f.carry >= 0; pc++ {
			f.pos = ir.Pos{Func: f.code.Index, PC: pc, Caller: f.caller}
			f.instruction(&f.code.Code[pc])
		}
		if f.carry >= 0 {
			i = f.finish(b)
		}
	}
}

// jump goes to a block. It returns the block if that continues the current one, and otherwise nowhere.
func (f *frame) jump(to int32) int32 {
	if f.nodes[to].preds == 1 {
		return to
	}
	f.link(to, 1)
	f.end(ir.Jump)
	return nowhere
}

// link adds an edge from the current IR block to a block of the graph.
func (f *frame) link(to int32, odds float32) {
	f.scratch = f.scratch[:0]
	for slot := range f.live.At(f.blocks[to].first).All() {
		f.scratch = append(f.scratch, f.slots[slot])
	}
	j := &f.joins[to]
	if j.block == nil {
		j.block = f.newBlock(f.scale * f.frequency(to))
		if f.nodes[to].closesCycle && j.looping == f.hasCheckpoint(to) {
			j.values = f.values.Make(len(f.scratch))
			for i, v := range f.scratch {
				j.values[i] = j.block.AddPhi(v.Type)
			}
		}
	}
	f.arrive(j, f.scratch, odds)
}

// arrive adds an edge from the current block to a join.
func (b *builder) arrive(j *join, values []*ir.Value, odds float32) {
	b.carry -= len(values)
	if j.values == nil {
		j.values = b.values.Clone(values)
	}
	for i, v := range values {
		switch known := j.values[i]; {
		case known.Kind == ir.Phi && known.Block == j.block:
			known.Args = append(known.Args, v)
		case known != v:
			j.values[i] = j.block.AddPhi(v.Type)
			j.values[i].Args = append(slices.Repeat([]*ir.Value{known}, len(j.block.Preds)), v)
		}
	}
	b.block.AddSucc(j.block, odds)
}

// meet ends the current block with a jump to a join, whose frequency is the sum of what arrives.
func (b *builder) meet(j *join, values []*ir.Value) {
	if j.block == nil {
		j.block = b.newBlock(0)
	}
	j.block.Freq += b.block.Freq
	b.arrive(j, values, 1)
	b.end(ir.Jump)
}

func (b *builder) newBlock(freq float32) *ir.Block {
	block := b.f.NewBlock()
	block.Freq = freq
	return block
}

// sideBlock adds an edge from the current block to a new one.
func (b *builder) sideBlock(odds float32) *ir.Block {
	block := b.newBlock(b.block.Freq * odds)
	b.block.AddSucc(block, odds)
	return block
}

func (b *builder) add(kind ir.Kind, t op.Type, args ...*ir.Value) *ir.Value {
	v := b.block.Add(kind, t, args...)
	v.Pos = b.pos
	return v
}

func (b *builder) apply(kind ir.Kind, o op.Op, args ...*ir.Value) *ir.Value {
	v := b.add(kind, o.Info().Result, args...)
	v.Op = o
	return v
}

func (b *builder) computeImm(o op.Op, a *ir.Value, imm uint64) *ir.Value {
	return b.apply(ir.Compute, o, a, b.constants.Get(o.Info().Args[1], imm))
}

// end adds the terminator of the current block, whose edges are in place.
func (b *builder) end(kind ir.Kind, args ...*ir.Value) *ir.Value {
	v := b.add(kind, op.None, args...)
	b.block = nil
	return v
}

// instruction builds anything but what ends a block.
func (f *frame) instruction(in *bytecode.Instr) {
	s := f.slots
	switch in.Kind {
	case bytecode.Const:
		s[in.Dst] = f.constants.Get(in.Type, in.Imm)
	case bytecode.ConstVector:
		s[in.Dst] = f.constants.Wide(op.V128, f.code.Vectors[in.Imm])
	case bytecode.Move:
		s[in.Dst] = s[in.A]
	case bytecode.Compute:
		var args [3]*ir.Value
		operands := [...]bytecode.Slot{in.A, in.B, in.C}
		n := len(in.Op.Info().Args)
		for i, slot := range operands[:n] {
			args[i] = s[slot]
		}
		s[in.Dst] = f.apply(ir.Compute, in.Op, args[:n]...)
		s[in.Dst].Imm = in.Imm
	case bytecode.ComputeImm:
		s[in.Dst] = f.computeImm(in.Op, s[in.A], in.Imm)
	case bytecode.Select:
		s[in.Dst] = f.add(ir.Select, in.Type, s[in.A], s[in.B], s[in.C])
	case bytecode.Load:
		v := f.apply(ir.Load, in.Op, s[in.A])
		v.Index, v.Imm, v.Seen, s[in.Dst] = in.C, in.Imm, f.seen[f.pos.PC], v
	case bytecode.Store:
		v := f.apply(ir.Store, in.Op, s[in.A], s[in.B])
		v.Index, v.Imm, v.Seen = in.C, in.Imm, f.seen[f.pos.PC]
	case bytecode.GlobalGet:
		s[in.Dst] = f.add(ir.GlobalGet, in.Type)
		s[in.Dst].Index = uint32(in.Imm)
	case bytecode.GlobalSet:
		f.add(ir.GlobalSet, op.None, s[in.A]).Index = uint32(in.Imm)
	case bytecode.MemorySize:
		s[in.Dst] = f.add(ir.MemorySize, op.I32)
		s[in.Dst].Index = uint32(in.Imm)
	case bytecode.MemoryCopy:
		f.add(ir.MemoryCopy, op.None, s[in.A], s[in.B], s[in.C]).Index = uint32(in.Imm)
	case bytecode.MemoryFill:
		f.add(ir.MemoryFill, op.None, s[in.A], s[in.B], s[in.C]).Index = uint32(in.Imm)
	case bytecode.Request:
		site := &f.code.Requests[in.Imm]
		f.store(in.A, f.request(site.Request, site.Results, f.fetch(in.A, len(site.Params))))
	case bytecode.Call:
		c := call{callee: uint32(in.Imm)}
		if planned := f.calls[f.pos.PC]; planned != nil {
			c = planned[0]
		}
		f.store(in.A, f.callDirect(c, f.fetch(in.A, len(f.module.Signature(c.callee).Params))))
	case bytecode.CallIndirect:
		f.store(in.A, f.callIndirect(in))
	}
}
