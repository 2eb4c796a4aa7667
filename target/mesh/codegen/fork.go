package codegen

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/target/mesh"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

// fork emits what comes before the lead tile's own call of a kernel. The arguments are in their registers, with
// the number of tiles in the first. That counts down as the workers are woken, the farthest first, so that each is
// sent its own number and the lead is left with zero.
func (e *emitter) fork(v *ir.Value, call mesh.Instr) {
	const rank = mesh.R0
	address, lead := e.rt.T[0], e.rt.T[1]
	worker, next, last := e.newLabel(), e.newLabel(), e.newLabel()
	params := v.Call.Kernel.Params

	e.putTo(mesh.Instr{Kind: mesh.Const, Dst: address}, worker)
	e.putTo(mesh.Instr{Kind: mesh.Jump}, last)

	e.bind(worker)
	e.constant(lead, 0)
	e.exchange(mesh.Receive, lead, params, e.Machine.MessageWords)
	e.callKernel(v, call)
	e.constant(lead, 0)
	results := v.Call.Results
	if len(results) == 0 {
		results = []op.Type{op.I64}
	}
	e.exchange(mesh.Send, lead, results, 1)
	e.put(mesh.Instr{Kind: mesh.Jump, Imm: e.rt.Idle})

	e.bind(next)
	e.put(mesh.Instr{Kind: mesh.Send, A: rank, B: address, Imm: 1})
	e.exchange(mesh.Send, rank, params, e.Machine.MessageWords)
	e.bind(last)
	e.compute(op.I32Sub, rank, rank, 1)
	e.compute(op.I32Ne, mesh.P0, rank, 0)
	e.putTo(mesh.Instr{Kind: mesh.Jump, Guard: mesh.P0, Likely: true}, next)

	for tile := 1; tile < int(v.Imm); tile++ {
		e.region.Workers = append(e.region.Workers, tile)
	}
	e.region.Kernels = append(e.region.Kernels, e.Kernels[v.Call.Kernel])
}

// exchange sends or receives, in order, values that are in the registers of the calling convention. Words go in
// messages of up to so many, and a vector in two of one word.
func (e *emitter) exchange(kind mesh.Kind, tile mesh.Reg, types []op.Type, longest int) {
	message := func(first mesh.Reg, words int) {
		in := mesh.Instr{Kind: kind, A: tile, Imm: int32(words)}
		if kind == mesh.Send {
			in.B = first
		} else {
			in.Dst = first
		}
		e.put(in)
	}
	convention, half := e.rt.Convention(), e.rt.T[2]
	for len(types) > 0 {
		first, words := convention.Next(types[0]).Reg, 1
		if types[0] != op.V128 {
			for ; words < min(len(types), longest) && types[words] != op.V128; words++ {
				convention.Next(types[words])
			}
			message(first, words)
		}
		for lane := int32(0); types[0] == op.V128 && lane < 2; lane++ {
			if kind == mesh.Send {
				e.put(mesh.Instr{Kind: mesh.Compute, Op: op.I64x2ExtractLane, Dst: half, A: first, Imm: lane})
			}
			if message(half, 1); kind == mesh.Receive {
				e.put(mesh.Instr{Kind: mesh.Compute, Op: op.I64x2ReplaceLane, Dst: first, A: first, B: half, Imm: lane})
			}
		}
		types = types[words:]
	}
}

func awaitsWorkers(v *ir.Value) bool {
	return v.Kind == ir.Intrinsic && (tilert.Intrinsic(v.Index) == tilert.Join || tilert.Intrinsic(v.Index) == tilert.Recall)
}

// markForked marks a block, and those before it as far back as a fork.
func markForked(last *ir.Block, blocks []*block) {
	for work := []*ir.Block{last}; len(work) > 0; work = work[1:] {
		b := work[0]
		if !blocks[b.ID].forked && !slices.ContainsFunc(b.Values, func(v *ir.Value) bool { return v.Kind == ir.Fork }) {
			work = append(work, b.Preds...)
		}
		blocks[b.ID].forked = true
	}
}
