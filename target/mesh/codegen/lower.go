package codegen

import (
	"fmt"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/target/mesh"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

// lowerer turns IR into machine instructions. A value that its users absorb is lowered all the same, and
// removed afterwards if nothing else reads it.
type lowerer struct {
	*compiler
	names  []vreg
	uses   []int32
	block  *block
	value  *ir.Value
	groups map[*ir.Value]*group
	// results is those of the last call.
	results []vreg
	// when is the predicate that governs the value, or none, and answers are those that the block has so far.
	when    vreg
	answers map[question]answer
	// blocks is indexed by ID.
	blocks   []*block
	landings map[*ir.Loop]*landing
}

func (c *compiler) lower(f *ir.Func) *tileFunc {
	l := &lowerer{compiler: c, names: make([]vreg, f.NumValues()), uses: f.Uses(), groups: map[*ir.Value]*group{}}
	lead := &tileFunc{blocks: make([]*block, len(f.Blocks))}
	blocks := make([]*block, f.NumBlocks())
	l.answers, l.landings, l.blocks = map[question]answer{}, map[*ir.Loop]*landing{}, blocks
	for i, b := range f.Blocks {
		lead.blocks[i] = &block{freq: b.Freq, instrs: make([]instr, 0, 2*len(b.Values))}
		blocks[b.ID] = lead.blocks[i]
	}
	for _, b := range f.Blocks {
		if slices.ContainsFunc(b.Values, awaitsWorkers) {
			markForked(b, blocks)
		}
		l.block = blocks[b.ID]
		for i, succ := range b.Succs {
			l.block.link(blocks[succ.ID], b.Odds[i])
		}
		if b == f.Entry() {
			l.value = b.Terminator()
			l.results = l.receive(instr{form: enter}, f.Params)
		}
		l.phis(b)
		l.findGroups(b)
		clear(l.answers)
		for _, l.value = range b.Values {
			if l.value.Kind == ir.When {
				l.when = l.shared(ask(l.value.Args[0], true), maxJunctions)
				continue
			}
			l.lowerValue(l.value)
			l.when = none
		}
	}
	c.removeUnused(lead)
	return lead
}

// phis makes the block's phis its parameters, and its successor's its arguments.
func (l *lowerer) phis(b *ir.Block) {
	for _, phi := range b.Phis {
		if len(b.Preds) > 1 {
			l.block.params = append(l.block.params, l.name(phi))
		}
	}
	if len(b.Succs) == 1 && len(b.Succs[0].Preds) > 1 {
		i := b.Succs[0].PredIndex(b)
		for _, phi := range b.Succs[0].Phis {
			l.block.args = append(l.block.args, l.name(phi.Args[i]))
		}
	}
}

// isAlias reports whether a value has the bits of its first operand, given that 32-bit values are zero-extended.
func isAlias(v *ir.Value) bool {
	switch v.Op {
	case op.I64ExtendI32U, op.I32ReinterpretF32, op.F32ReinterpretI32, op.I64ReinterpretF64, op.F64ReinterpretI64:
		return true
	default:
		return v.Kind == ir.Phi && len(v.Args) == 1
	}
}

func (l *lowerer) name(v *ir.Value) vreg {
	for isAlias(v) {
		v = v.Args[0]
	}
	switch {
	case l.names[v.ID] != none:
	case v.Kind == ir.Const:
		l.names[v.ID] = l.regs.constant(v.Type, op.Vector{Lo: v.Imm, Hi: v.ImmHigh})
	default:
		l.names[v.ID] = l.regs.ofType(v.Type)
	}
	return l.names[v.ID]
}

func (l *lowerer) nameAll(values []*ir.Value) []vreg {
	names := make([]vreg, len(values))
	for i, v := range values {
		names[i] = l.name(v)
	}
	return names
}

func (l *lowerer) emit(in instr) {
	if in.origin = l.value; in.effect == reads || in.effect == ordered {
		in.src[guardSource] = l.when
	}
	l.block.instrs = append(l.block.instrs, in)
}

// temporary emits a plain instruction with a new word as its result.
func (l *lowerer) temporary(template mesh.Instr, e effect, src ...vreg) vreg {
	in := instr{Instr: template, effect: e, dst: l.regs.ofType(op.I64)}
	copy(in.src[:], src)
	l.emit(in)
	return in.dst
}

func (l *lowerer) lowerValue(v *ir.Value) {
	switch v.Kind {
	case ir.Const:
	case ir.Param, ir.Result:
		l.bind(v, l.results[v.Imm])
	case ir.Compute:
		l.compute(v)
	case ir.Select:
		l.choose(v)
	case ir.Load, ir.Store:
		l.linearMemory(v)
	case ir.RawLoad, ir.RawStore:
		l.tileMemory(v)
	case ir.Intrinsic:
		l.intrinsic(v)
	case ir.GlobalGet, ir.GlobalSet:
		l.global(v)
	case ir.MemorySize:
		size := l.temporary(tileLoad(op.I64Load, tilert.MemorySize), pure)
		l.emit(instr{Instr: withImm(op.I64ShrU, 16), dst: l.name(v), src: sources{size}})
	case ir.RefBase:
		l.emit(instr{Instr: tileLoad(op.I64Load, tilert.RefBase), dst: l.name(v)})
	case ir.TableEntry:
		l.tableEntry(v)
	case ir.MemoryCopy:
		l.bulk(v, l.Runtime.MemoryCopy)
	case ir.MemoryFill:
		l.bulk(v, l.Runtime.MemoryFill)
	case ir.Call:
		l.call(l.Stubs+int32(v.Index), none, v.Args, v.Call.Results)
	case ir.CallIndexed:
		last := len(v.Args) - 1
		l.call(l.Stubs, l.name(v.Args[last]), v.Args[:last], v.Call.Results)
	case ir.Fork:
		l.call(l.Kernels[v.Call.Kernel].Entry, none, append([]*ir.Value{v.Args[0]}, v.Args...), v.Call.Results)
	case ir.Request:
		l.call(l.Runtime.ExitRequest, none, v.Args, v.Call.Results)
	case ir.Guard:
		l.guard(v)
	default:
		l.terminator(v)
	}
}

// bind makes v a name for r. Layout may have put a use of v first, which has already chosen its name.
func (l *lowerer) bind(v *ir.Value, r vreg) {
	if l.names[v.ID] == none {
		l.names[v.ID] = r
		return
	}
	l.emit(instr{Instr: mesh.Instr{Kind: mesh.Move}, dst: l.names[v.ID], src: sources{r}})
}

func (l *lowerer) terminator(v *ir.Value) {
	switch v.Kind {
	case ir.Jump:
		l.emit(instr{form: jump})
	case ir.Branch:
		l.branch(v)
	case ir.Switch:
		l.emit(instr{form: table, src: sources{l.name(v.Args[0])}})
	case ir.Return:
		l.emit(instr{form: ret, args: l.pass(v.Args)})
	case ir.Trap:
		l.emit(instr{form: trapExit})
	case ir.Leave:
		l.emit(instr{form: leave, args: l.nameAll(v.Args)})
	default:
		l.err = fmt.Errorf("the mesh has no code for %s", v.Kind)
		l.emit(instr{form: trapExit})
	}
}

func (l *lowerer) call(target int32, index vreg, args []*ir.Value, results []op.Type) {
	l.results = l.receive(instr{Instr: mesh.Instr{Imm: target}, form: call, src: sources{index}, args: l.pass(args)}, results)
}

// pass stores the arguments or results that do not fit in registers, and gives the others.
func (l *lowerer) pass(values []*ir.Value) (inRegisters []vreg) {
	convention := l.Runtime.Convention()
	for _, v := range values {
		if place := convention.Next(v.Type); place.Reg != mesh.NoReg {
			inRegisters = append(inRegisters, l.name(v))
		} else {
			l.accessAlone(storeOf(v.Type), l.name(v), l.fixedAddress(place.Address))
		}
	}
	return inRegisters
}

// receive emits an entry or a call, and gives the values that it hands over.
func (l *lowerer) receive(in instr, types []op.Type) []vreg {
	l.emit(in)
	at, convention := len(l.block.instrs)-1, l.Runtime.Convention()
	values := make([]vreg, len(types))
	for i, t := range types {
		values[i] = l.regs.ofType(t)
		if place := convention.Next(t); place.Reg != mesh.NoReg {
			l.block.instrs[at].results = append(l.block.instrs[at].results, values[i])
		} else {
			l.accessAlone(loadOf(t), values[i], l.fixedAddress(place.Address))
		}
	}
	return values
}

// removeUnused deletes instructions without effects whose results nothing reads.
func (c *compiler) removeUnused(f *tileFunc) {
	uses := c.countUses(f)
	for _, b := range slices.Backward(f.blocks) {
		if b.scheduled {
			continue
		}
		kept := len(b.instrs)
		for i := len(b.instrs) - 1; i >= 0; i-- {
			in := &b.instrs[i]
			if uses[in.complement] == 0 {
				in.complement = none
			} else if uses[in.dst] == 0 {
				c.inverted[in.complement] = !c.inverted[in.dst]
				in.dst, in.complement = in.complement, none
			}
			if in.form == plain && in.effect != ordered && uses[in.dst] == 0 {
				for v := range in.operands {
					uses[v]--
				}
				continue
			}
			kept--
			b.instrs[kept] = b.instrs[i]
		}
		b.instrs = b.instrs[kept:]
	}
}
