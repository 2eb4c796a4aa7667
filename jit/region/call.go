package region

import (
	"slices"

	"github.com/rawvm/rawvm/internal/bytecode"
	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/state"
	"github.com/rawvm/rawvm/internal/wasm"
)

// foreignOdds is the guessed chance that an indirect call traps or goes to another instance.
const foreignOdds = 1e-5

// addCall adds a call of any kind, and returns it and its results.
func (b *builder) addCall(kind ir.Kind, types []op.Type, args []*ir.Value) (*ir.Value, []*ir.Value) {
	v := b.add(kind, op.None, args...)
	v.Call = b.callInfos.New()
	v.Call.Results = types
	results := b.values.Make(len(types))
	for i, t := range types {
		results[i] = b.add(ir.Result, t, v)
		results[i].Imm = uint64(i)
	}
	return v, results
}

func (b *builder) request(r state.Request, types []op.Type, args []*ir.Value) []*ir.Value {
	v, results := b.addCall(ir.Request, types, args)
	v.Call.Request = r
	return results
}

// callDirect calls a function from the current pc, or inlines it if the plan says so.
func (f *frame) callDirect(c call, args []*ir.Value) []*ir.Value {
	if c.inlined != nil {
		return f.inline(c.inlined, args)
	}
	v, results := f.addCall(ir.Call, wasm.Reprs(f.module.Signature(c.callee).Results), args)
	v.Index, v.Call.Spares = c.callee, c.spares
	return results
}

func (f *frame) inline(callee *body, args []*ir.Value) []*ir.Value {
	at, freq := f.pos, f.block.Freq
	// The callee's frame overlays the caller's from the first argument up.
	waiting, values := f.capture(resumption{live: f.live.At(at.PC + 1)}, f.code.Code[at.PC].A, slices.Clone(f.outerValues))
	inner := f.newFrame(callee)
	inner.caller, inner.outer, inner.outerValues = &at, append(slices.Clip(f.outer), waiting), values
	inner.setArguments(args)
	inner.run()
	if f.pos = at; f.carry < 0 {
		// The region will be given up. Until the callers notice, they need a block and values.
		f.block = f.newBlock(freq)
		_, results := f.addCall(ir.Call, callee.code.Results, nil)
		return results
	}
	f.block = inner.returned.block
	f.block.Freq = freq
	return inner.returned.values
}

func (f *frame) callIndirect(in *bytecode.Instr) []*ir.Value {
	site := f.code.IndirectCalls[in.C]
	args := f.fetch(in.A, len(f.module.Types[site.Type].Func.Params))
	entry := f.add(ir.TableEntry, op.I64, f.slots[in.B])
	entry.Index = site.Table
	base := f.computeImm(op.I64Add, f.add(ir.RefBase, op.I64), state.RefType(site.Type))

	var done join
	for _, guess := range f.calls[f.pos.PC] {
		hit := f.apply(ir.Compute, op.I64Eq, entry, f.computeImm(op.I64Add, base, uint64(guess.callee)))
		if guess.assumed {
			f.guard(hit, true, f.here())
			f.meet(&done, f.callDirect(guess, args))
			f.block = done.block
			return done.values
		}
		otherwise := f.fork(hit, min(guess.odds, 1-foreignOdds))
		f.meet(&done, f.callDirect(guess, args))
		f.block = otherwise
	}

	types := wasm.Reprs(f.module.Types[site.Type].Func.Results)
	index := f.apply(ir.Compute, op.I64Sub, entry, base)
	foreign := f.fork(f.computeImm(op.I64LtU, index, uint64(len(f.module.Funcs))), 1-foreignOdds)
	_, results := f.addCall(ir.CallIndexed, types, append(args, index))
	f.meet(&done, results)
	f.block = foreign
	f.meet(&done, f.request(state.Request{Kind: state.CallForeign, X: site.Table, Y: site.Type}, types, append(args, f.slots[in.B])))
	f.block = done.block
	return done.values
}

// fork branches, goes on where the condition holds, and returns the other side.
func (b *builder) fork(condition *ir.Value, odds float32) *ir.Block {
	yes, no := b.sideBlock(odds), b.sideBlock(1-odds)
	b.end(ir.Branch, condition)
	b.block = yes
	return no
}
