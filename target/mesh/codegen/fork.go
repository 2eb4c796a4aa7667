package codegen

import (
	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/target/mesh"
)

// fork emits what comes before the lead tile's own call of a kernel. The arguments are in their registers, with
// the number of tiles in the first. That counts down as the workers are woken, the farthest first, so that each is
// sent its own number and the lead is left with zero.
func (e *emitter) fork(v *ir.Value, call mesh.Instr) {
	const rank = mesh.R0
	address, lead := e.rt.T[0], e.rt.T[1]
	worker, next, last := e.newLabel(), e.newLabel(), e.newLabel()
	arguments := func(in mesh.Instr) {
		for sent, count := 0, len(v.Args)+1; sent < count; sent += int(in.Imm) {
			in.Imm = int32(min(count-sent, e.Machine.MessageWords))
			if in.Kind == mesh.Send {
				in.B = rank + mesh.Reg(sent)
			} else {
				in.Dst = rank + mesh.Reg(sent)
			}
			e.put(in)
		}
	}

	e.putTo(mesh.Instr{Kind: mesh.Const, Dst: address}, worker)
	e.putTo(mesh.Instr{Kind: mesh.Jump}, last)

	e.bind(worker)
	e.constant(lead, 0)
	arguments(mesh.Instr{Kind: mesh.Receive, A: lead})
	e.put(call)
	e.constant(lead, 0)
	for i := range max(len(v.Call.Results), 1) {
		e.put(mesh.Instr{Kind: mesh.Send, A: lead, B: mesh.R0 + mesh.Reg(i), Imm: 1})
	}
	e.put(mesh.Instr{Kind: mesh.Jump, Imm: e.rt.Idle})

	e.bind(next)
	e.put(mesh.Instr{Kind: mesh.Send, A: rank, B: address, Imm: 1})
	arguments(mesh.Instr{Kind: mesh.Send, A: rank})
	e.bind(last)
	e.compute(op.I32Sub, rank, rank, 1)
	e.compute(op.I32Ne, mesh.P0, rank, 0)
	e.putTo(mesh.Instr{Kind: mesh.Jump, Guard: mesh.P0, Likely: true}, next)

	for tile := 1; tile < int(v.Imm); tile++ {
		e.region.Workers = append(e.region.Workers, tile)
	}
	e.region.Kernels = append(e.region.Kernels, e.Kernels[v.Call.Kernel])
}
