package codegen

import (
	"slices"

	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/target/mesh"
)

// A select is an instruction, but a predicate on the instruction that computes one of its choices is free:
//
//	f64.lt  c, half, d             f64.lt p, half, d
//	f64.sub e, d, box       =>     (p) f64.sub d, d, box
//	select  d, e, d, c
//
// That destroys the other choice, so it saves nothing if that lives on and has to be copied first.

// A fuser rewrites the selects of some instructions without a call among them.
type fuser struct {
	*compiler
	instrs []instr
	facts  map[vreg]*valueFacts
	// compares holds the new comparisons, by the place of the instruction that they go before.
	compares map[int]instr
}

type valueFacts struct {
	// def is the place of its instruction, or -1. local says that each run of the block has its own.
	def   int
	local bool
	// reads counts its readers here, of which last is the latest. selects are those that it is the condition of.
	reads   int32
	last    int
	selects []int
}

func isMerge(in instr) bool {
	return in.form == plain && (in.Kind == mesh.Select || in.Kind == mesh.Move && in.isGuarded())
}

// fuseSelects turns selects into predicated writes where that takes fewer instructions, and reports whether there
// were any to consider. It leaves unused instructions behind.
func (c *compiler) fuseSelects(tile *tileFunc) (found bool) {
	for _, b := range tile.blocks {
		if b.scheduled || !slices.ContainsFunc(b.instrs, isMerge) {
			continue
		}
		out := make([]instr, 0, len(b.instrs)+1)
		for instrs, barrier := range stretches(b.instrs, isBarrier) {
			f := fuser{c, instrs, map[vreg]*valueFacts{}, map[int]instr{}}
			out = append(f.run(out, b.params), *barrier)
		}
		b.instrs, found = out, true
	}
	return found
}

func (f *fuser) of(v vreg) *valueFacts {
	if f.facts[v] == nil {
		f.facts[v] = &valueFacts{def: -1}
	}
	return f.facts[v]
}

func (f *fuser) run(out []instr, params []vreg) []instr {
	var conditions []vreg
	for _, v := range params {
		f.of(v).local = true
	}
	for i := range f.instrs {
		in := &f.instrs[i]
		for v := range in.operands {
			f.of(v).reads++
			f.of(v).last = i
		}
		f.of(in.dst).def, f.of(in.dst).local = i, true
		if in.form == plain && in.Kind == mesh.Select {
			condition := f.of(in.src[2])
			if condition.selects = append(condition.selects, i); len(condition.selects) == 1 {
				conditions = append(conditions, in.src[2])
			}
		}
	}
	for _, v := range conditions {
		f.convert(v)
	}
	for i := range f.instrs {
		if in := &f.instrs[i]; isMerge(*in) && in.isGuarded() {
			f.absorb(in)
		}
	}
	for i, in := range f.instrs {
		if compare, ok := f.compares[i]; ok {
			out = append(out, compare)
		}
		out = append(out, in)
	}
	return out
}

// maker is the instruction that computes a value for its only reader, and could do so under a predicate.
func (f *fuser) maker(v vreg) *instr {
	if def := f.of(v).def; def >= 0 && f.uses[v] == 1 {
		if in := &f.instrs[def]; in.form == plain && in.effect == pure && !in.isGuarded() && in.Kind != mesh.Select {
			return in
		}
	}
	return nil
}

// cheaperSide is the choice of a select that is better written under a predicate, and the instructions that it takes.
func (f *fuser) cheaperSide(at int) (side, cost int) {
	var costs [2]int
	for side := range costs {
		written, kept := f.instrs[at].src[side], f.instrs[at].src[1-side]
		if f.maker(written) == nil {
			costs[side]++
		}
		if facts := f.of(kept); !facts.local || facts.last != at || facts.reads != f.uses[kept] {
			costs[side]++
		}
	}
	if costs[1] < costs[0] {
		return 1, costs[1]
	}
	return 0, costs[0]
}

// convert makes guarded moves of the selects on one condition. It takes all if that frees their comparison to write
// a predicate instead, or else those that pay for a second comparison.
func (f *fuser) convert(condition vreg) {
	facts := f.of(condition)
	compare := instr{Instr: withImm(op.I64Ne, 0), src: sources{condition}}
	replaces := false
	if facts.def >= 0 {
		switch in := f.instrs[facts.def]; {
		case in.form != plain || in.Kind != mesh.Compute || in.isGuarded() || in.Op.Has(op.Vectors):
		case in.Op == op.I32And:
			in.Kind, in.Op = mesh.Test, op.Invalid
			fallthrough
		case in.Op.Has(op.Compares):
			compare, replaces = in, int(f.uses[condition]) == len(facts.selects)
		}
	}
	savedByAll, free := 0, []int(nil)
	for _, at := range facts.selects {
		_, cost := f.cheaperSide(at)
		if savedByAll += 1 - cost; cost == 0 {
			free = append(free, at)
		}
	}
	switch {
	case replaces && savedByAll >= max(len(free)-1, 1):
		free = facts.selects
	case len(free) < 2:
		return
	}
	compare.dst, compare.complement, compare.origin = f.regs.predicate(), f.regs.predicate(), f.instrs[free[0]].origin
	f.compares[free[0]] = compare
	for _, at := range free {
		side, _ := f.cheaperSide(at)
		in := &f.instrs[at]
		move := guardedMove(in.dst, in.src[side], [...]vreg{compare.dst, compare.complement}[side], in.src[1-side])
		move.origin = in.origin
		*in = move
	}
}

// absorb makes a guarded move compute what it moves.
func (f *fuser) absorb(move *instr) {
	from := move.src[0]
	if in := f.maker(from); in != nil {
		move.Instr = in.Instr
		copy(move.src[:guardSource], in.src[:])
	} else if bits := f.regs.values[from].Lo; f.regs.info[from].Constant && f.regs.info[from].Class == wordClass && bits>>32 == 0 {
		move.Instr, move.src[0] = mesh.Instr{Kind: mesh.Const32, Imm: int32(bits)}, none
	}
}
