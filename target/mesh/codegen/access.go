package codegen

import (
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/target/mesh"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

// A slowPath repeats an access whose check failed.
type slowPath struct {
	access      mesh.Instr
	site        Site
	entry, back label
}

// cachedAccess emits the check and the access of a cachedLoad or cachedStore, whose registers are in m.
func (e *emitter) cachedAccess(m mesh.Instr, aligned bool) {
	translated := m.A
	slow := slowPath{access: mesh.Instr{Kind: m.Kind, Op: m.Op, Dst: m.Dst, A: m.B, B: m.C, Imm: m.Imm}, site: e.site}
	e.region.Checks = append(e.region.Checks, e.pc())
	if e.farBytes > 0 {
		// Spill code for far slots makes lookups of its own, which could outlast the one made for this access.
		e.accessSlowly(slow.access)
		return
	}
	slow.entry, slow.back = e.newLabel(), e.newLabel()
	e.slowPaths = append(e.slowPaths, slow)

	if m.Kind == mesh.Load {
		e.put(mesh.Instr{Kind: mesh.Load, Op: m.Op, Dst: m.Dst, A: translated, Speculative: true})
	}
	if aligned {
		e.putTo(mesh.Instr{Kind: mesh.Check, A: m.Dst}, slow.entry)
	} else {
		e.put(mesh.Instr{Kind: mesh.Test, Dst: mesh.P0, A: translated, UseImm: true, Imm: e.rt.MissMask(int(m.Op.Info().Width))})
		e.putTo(mesh.Instr{Kind: mesh.Jump, Guard: mesh.P0}, slow.entry)
	}
	if m.Kind == mesh.Store {
		e.put(mesh.Instr{Kind: mesh.Store, Op: m.Op, A: translated, B: m.C})
	}
	e.bind(slow.back)
}

func (e *emitter) slowPath(slow *slowPath) {
	e.site = slow.site
	e.bind(slow.entry)
	e.accessSlowly(slow.access)
	e.putTo(mesh.Instr{Kind: mesh.Jump}, slow.back)
}

// accessSlowly does a load or store whose A and Imm are a DRAM address, by way of the runtime.
func (e *emitter) accessSlowly(access mesh.Instr) {
	address, width, routine := e.rt.T[0], e.rt.T[1], e.rt.LoadMiss
	if access.A == mesh.NoReg {
		e.constant(address, uint64(access.Imm))
	} else {
		e.compute(op.I64Add, address, access.A, access.Imm)
	}
	e.constant(width, uint64(access.Op.Info().Width))
	if access.Kind == mesh.Store {
		routine = e.rt.StoreMiss
		e.put(mesh.Instr{Kind: mesh.Store, Op: access.Op, B: access.B, Imm: tilert.Value})
	}
	e.put(mesh.Instr{Kind: mesh.Call, Dst: e.rt.RL, Imm: routine})
	access.A, access.Imm = address, 0
	e.put(access)
}
