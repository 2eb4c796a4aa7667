package codegen

import (
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/regalloc"
	"github.com/rawvm/rawvm/target/mesh"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

// A slowPath repeats an access whose check failed.
type slowPath struct {
	// access has the DRAM address in A and Imm.
	access mesh.Instr
	cached
	// missed is the predicate that alone leads to it, or NoReg.
	missed mesh.Reg
	// redo follows the access.
	redo        []mesh.Instr
	site        Site
	entry, back label
}

// cachedAccess emits the check and the access of a cachedLoad or cachedStore. m has its registers, in the order
// of src, and missed is the fourth of them.
func (e *emitter) cachedAccess(m mesh.Instr, missed mesh.Reg, how cached) {
	e.withSlowPath(m, missed, how, nil, func(fast mesh.Instr, slow label) { e.checkedAccess(fast, how, missed, slow) })
}

// checkLoad emits the check of a load that has been done. locs are those of what it redoes.
func (e *emitter) checkLoad(in *instr, m mesh.Instr, missed mesh.Reg, locs []regalloc.Loc) {
	redo, made := make([]mesh.Instr, len(in.redo)), map[vreg]mesh.Reg{in.dst: m.Dst}
	for i := range in.redo {
		redo[i], _, locs = withRegisters(&in.redo[i], locs, made)
		made[in.redo[i].dst] = redo[i].Dst
	}
	e.withSlowPath(m, missed, in.cached, redo, func(fast mesh.Instr, slow label) {
		// The deferred trap belongs to the register, and does not follow a value that is moved.
		fast.Speculative = !e.moved[in.src[priorSource]]
		e.checkAndMark(fast, in.cached, missed, slow)
	})
}

// checkedAlready stands for the slow path of an access that needs no check of its own.
const checkedAlready label = -1

// continuesGroup reports whether an access directly follows one that has passed the same check. It then needs
// none, since that one's slow path can go on to its own.
func (e *emitter) continuesGroup(missed mesh.Reg) bool {
	last := len(e.slowPaths) - 1
	return missed != mesh.NoReg && last >= 0 && e.slowPaths[last].missed == missed &&
		e.labels[e.slowPaths[last].back] == e.pc() && e.blockStart != e.pc()
}

// withSlowPath gives an access its slow path, and has the fast one emitted.
func (e *emitter) withSlowPath(m mesh.Instr, missed mesh.Reg, how cached, redo []mesh.Instr, emit func(fast mesh.Instr, slow label)) {
	slow := slowPath{
		access: mesh.Instr{Kind: m.Kind, Op: m.Op, Dst: m.Dst, A: m.B, B: m.C, Imm: m.Imm},
		cached: how, redo: redo, site: e.site, entry: e.newLabel(), back: e.newLabel(),
	}
	if m.Guard == mesh.NoReg && e.farBytes == 0 {
		slow.missed = missed
	}
	fast := slow.access
	fast.A, fast.Imm, fast.Guard = m.A, how.tileOffset, m.Guard
	e.region.Checks = append(e.region.Checks, e.pc())
	switch last := len(e.region.Checks) - 1; {
	case e.continuesGroup(slow.missed):
		e.region.Checks[last], e.slowPaths[len(e.slowPaths)-1].back = e.region.Checks[last-1], slow.entry
		emit(fast, checkedAlready)
	case e.farBytes > 0:
		// Spill code for far slots makes lookups of its own, which could outlast the one made for this access.
		slow.mayHit = false
		e.putTo(mesh.Instr{Kind: mesh.Jump, Guard: m.Guard}, slow.entry)
	default:
		emit(fast, slow.entry)
	}
	e.slowPaths = append(e.slowPaths, slow)
	e.bind(slow.back)
}

// checkedAccess emits an access to tile memory that jumps to a label instead if its check fails.
func (e *emitter) checkedAccess(access mesh.Instr, how cached, missed mesh.Reg, to label) {
	if access.Speculative = access.Kind == mesh.Load; access.Speculative {
		e.put(access)
	}
	e.checkAndMark(access, how, missed, to)
	if !access.Speculative {
		e.put(access)
	}
}

// check emits a jump to a label that is taken if an access takes place and its tile address is no good.
func (e *emitter) check(access mesh.Instr, how check, missed mesh.Reg, to label) {
	width := int32(access.Op.Info().Width)
	var test mesh.Instr
	switch {
	case to == checkedAlready:
		return
	case how == byPredicate && access.Guard == mesh.NoReg:
		e.putTo(mesh.Instr{Kind: mesh.Jump, Guard: missed}, to)
		return
	case how == byRange && access.Speculative:
		e.putTo(mesh.Instr{Kind: mesh.Check, Guard: access.Guard, A: access.Dst}, to)
		return
	case how == byPredicate:
		test, access.A = mesh.Instr{Kind: mesh.Move}, missed
	case how == byAlignment:
		test = mesh.Instr{Kind: mesh.Test, UseImm: true, Imm: e.rt.MissMask(int(width))}
	default:
		test = withImm(op.I64GtU, int32(e.Machine.DataMemory)-width-access.Imm)
	}
	if access.Guard != mesh.NoReg {
		e.put(mesh.Instr{Kind: mesh.Move, Dst: mesh.P0, A: access.Guard})
	}
	test.Guard, test.Dst, test.A = access.Guard, mesh.P0, access.A
	e.put(test)
	e.putTo(mesh.Instr{Kind: mesh.Jump, Guard: mesh.P0}, to)
}

// rejoin ends a slow path.
func (e *emitter) rejoin(slow *slowPath) {
	for _, in := range slow.redo {
		e.put(in)
	}
	e.putTo(mesh.Instr{Kind: mesh.Jump}, slow.back)
}

func (e *emitter) slowPath(slow *slowPath) {
	e.site = slow.site
	e.bind(slow.entry)
	if slow.mayHit {
		address, pointer, table, missed := e.rt.T[0], e.rt.T[1], e.rt.ReadTable, e.newLabel()
		if slow.access.Kind == mesh.Store {
			table = e.rt.WriteTable
		}
		e.fullAddress(slow.access, slow.addend)
		e.put(mesh.Instr{Kind: mesh.Field, Dst: pointer, A: address, Imm: e.rt.EntryField()})
		e.put(mesh.Instr{Kind: mesh.Load, Op: op.I64Load, Dst: pointer, A: pointer, Imm: table})
		e.put(mesh.Instr{Kind: mesh.Compute, Op: op.I64Add, Dst: pointer, A: pointer, B: address})
		again := slow.access
		again.A, again.Imm = pointer, 0
		e.checkedAccess(again, cached{mark: e.ownMark(again.Op, 0, slow.mark.exact)}, mesh.NoReg, missed)
		e.rejoin(slow)
		e.bind(missed)
	}
	e.accessSlowly(slow.access, slow.addend)
	e.rejoin(slow)
}

// fullAddress computes an access's DRAM address into the runtime's first register.
func (e *emitter) fullAddress(access mesh.Instr, addend int32) {
	address, base := e.rt.T[0], access.A
	if base == mesh.NoReg {
		e.constant(address, uint64(access.Imm))
		return
	}
	if addend != 0 {
		e.compute(op.I32Add, address, base, addend)
		base = address
	}
	if base != address || access.Imm != 0 {
		e.compute(op.I64Add, address, base, access.Imm)
	}
}

// accessSlowly does a load or store whose A and Imm are a DRAM address, by way of the runtime.
func (e *emitter) accessSlowly(access mesh.Instr, addend int32) {
	routine, storeMiss := e.rt.LoadMiss, e.rt.StoreMiss
	if e.speculative {
		routine, storeMiss = e.rt.ChunkLoadMiss, e.rt.ChunkStoreMiss
	}
	e.fullAddress(access, addend)
	e.constant(e.rt.T[1], uint64(access.Op.Info().Width))
	if access.Kind == mesh.Store {
		routine = storeMiss
		e.put(mesh.Instr{Kind: mesh.Store, Op: access.Op, B: access.B, Imm: tilert.Value})
	}
	e.put(mesh.Instr{Kind: mesh.Call, Dst: e.rt.RL, Imm: routine})
	access.A, access.Imm = e.rt.T[0], 0
	e.put(access)
}

// routine calls one of the runtime's routines that keep all free registers, or the control processor if m is a
// Halt. m's sources are the arguments.
func (e *emitter) routine(m mesh.Instr) {
	for i, r := range [...]mesh.Reg{m.A, m.B, m.C} {
		if r != mesh.NoReg {
			e.put(mesh.Instr{Kind: mesh.Move, Dst: e.rt.T[i], A: r})
		}
	}
	if m.Kind == mesh.Call {
		e.put(mesh.Instr{Kind: mesh.Call, Dst: e.rt.RL, Imm: m.Imm})
		return
	}
	if e.put(mesh.Instr{Kind: mesh.Halt, Imm: m.Imm}); m.Dst != mesh.NoReg {
		e.put(mesh.Instr{Kind: mesh.Move, Dst: m.Dst, A: e.rt.T[0]})
	}
}
