package codegen

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/target/mesh"
)

// Conditions become predicates. One comparison gives a predicate and its complement, and a guarded comparison
// joins two conditions without any logic, since it leaves the result alone where the first has already decided:
//
//	i32.lt_s p1:p2, a, b      ; a < b || c == d
//	(p2) i32.eq p1, c, d

// maxJunctions bounds how many levels of "and" and "or" become guarded comparisons.
const maxJunctions = 4

// A question is whether a condition is true, or whether it is false.
type question struct {
	condition *ir.Value
	want      bool
}

// ask strips from a condition what only tests it against zero.
func ask(condition *ir.Value, want bool) question {
	for {
		switch {
		case condition.Is(op.I32Eqz):
			want = !want
		case !condition.Is(op.I32Ne) || condition.Args[1].Kind != ir.Const || condition.Args[1].Imm != 0:
			return question{condition, want}
		}
		condition = condition.Args[0]
	}
}

func isComparison(v *ir.Value) bool {
	return v.Kind == ir.Compute && v.Op.Has(op.Compares) && !v.Op.Has(op.Vectors)
}

// isJunction reports whether a value is "and" or "or" of truths, in the current block, that nothing else needs.
func (l *lowerer) isJunction(v *ir.Value, depth int) bool {
	if depth == 0 || !l.options.Predicates || v.Block != l.value.Block || !v.Is(op.I32And) && !v.Is(op.I32Or) {
		return false
	}
	governs := l.value.Kind == ir.When
	return (governs || l.uses[v.ID] == 1) && !slices.ContainsFunc(v.Args, func(a *ir.Value) bool {
		isTest := isComparison(a) && (governs || a.Block == v.Block)
		return !isTest && !l.isJunction(a, depth-1)
	})
}

// compare emits the answer to a question into a new predicate. If there is a guard and it is false, the answer is prior.
func (l *lowerer) compare(q question, guard, prior vreg) vreg {
	p := l.regs.predicate()
	var in instr
	switch near := q.condition.Block == l.value.Block; {
	case isComparison(q.condition) && (near || q.condition.Op.Info().Unit == op.ALU):
		in = l.operation(q.condition, p)
	case near && q.condition.Is(op.I32And) && l.uses[q.condition.ID] <= 2:
		in = l.operation(q.condition, p)
		in.Kind, in.Op = mesh.Test, op.Invalid
	default:
		in = instr{Instr: withImm(op.I32Ne, 0), dst: p, src: sources{l.name(q.condition)}}
	}
	in.src[guardSource], in.src[priorSource] = guard, prior
	l.emit(in)
	l.inverted[p] = !q.want
	return p
}

// within answers a question where a predicate holds, and says no elsewhere.
func (l *lowerer) within(p vreg, q question, depth int) vreg {
	if v := q.condition; l.isJunction(v, depth) && v.Is(op.I32And) == q.want {
		return l.within(l.within(p, ask(v.Args[0], q.want), depth-1), ask(v.Args[1], q.want), depth-1)
	}
	return l.compare(q, p, p)
}

// predicate answers a question in a new predicate.
func (l *lowerer) predicate(q question, depth int) vreg {
	v := q.condition
	if !l.isJunction(v, depth) {
		return l.compare(q, none, none)
	}
	undecided, second := l.shared(ask(v.Args[0], v.Is(op.I32And)), depth-1), ask(v.Args[1], q.want)
	if v.Is(op.I32And) == q.want {
		return l.within(undecided, second, depth-1)
	}
	return l.compare(second, undecided, l.shared(ask(v.Args[0], q.want), depth-1))
}

// shared answers a question in a predicate that the rest of the block may use too.
func (l *lowerer) shared(q question, depth int) vreg {
	if known, ok := l.answers[q]; ok {
		return known.predicate
	}
	var a answer
	if twin, ok := l.answers[question{q.condition, !q.want}]; ok && !l.block.instrs[twin.at].isGuarded() {
		a = answer{l.regs.predicate(), twin.at}
		l.block.instrs[a.at].complement = a.predicate
	} else {
		a.predicate = l.predicate(q, depth)
		a.at = len(l.block.instrs) - 1
	}
	l.answers[q] = a
	return a.predicate
}

// An answer is a predicate, and the place in the block of the instruction that writes it.
type answer struct {
	predicate vreg
	at        int
}

func (l *lowerer) guard(v *ir.Value) {
	var fails vreg
	if q := ask(v.Args[0], v.Imm == 0); l.when != none {
		fails = l.within(l.when, q, maxJunctions)
	} else {
		fails = l.predicate(q, maxJunctions)
		l.hoistComparison(q)
	}
	l.when = none
	l.emit(instr{form: guard, effect: ordered, src: sources{fails}, args: l.nameAll(v.SnapshotValues())})
}

// branch gives a branch a predicate of its own, so that the emitter can turn it round. That of a junction cannot
// be, and is made for the likelier side, which then needs no second jump wherever the other is.
func (l *lowerer) branch(v *ir.Value) {
	q := ask(v.Args[0], true)
	rigid := l.isJunction(q.condition, maxJunctions)
	if rigid && l.block.odds[0] < l.block.odds[1] {
		q.want = !q.want
		l.block.swapSuccs()
	}
	p := l.predicate(q, maxJunctions)
	l.hoistComparison(q)
	l.emit(instr{form: branch, src: sources{p}, rigid: rigid})
}

// choose lowers an ir.Select. If its condition is in a predicate already, it is a guarded move.
func (l *lowerer) choose(v *ir.Value) {
	yes, no, q := v.Args[0], v.Args[1], ask(v.Args[2], true)
	_, known := l.answers[q]
	if _, opposite := l.answers[question{q.condition, !q.want}]; !known && !opposite {
		l.emit(instr{Instr: mesh.Instr{Kind: mesh.Select}, dst: l.name(v), src: sources{l.name(yes), l.name(no), l.name(v.Args[2])}})
		return
	}
	// The value that is overwritten should have no other use, and the other one is best computed for the purpose.
	rank := func(a *ir.Value) int {
		switch {
		case a.Kind == ir.Const || l.uses[a.ID] > 1:
			return 0
		case a.Kind == ir.Compute && a.Block == v.Block:
			return -1
		default:
			return 1
		}
	}
	if rank(yes) > rank(no) {
		yes, no, q.want = no, yes, !q.want
	}
	l.emit(guardedMove(l.name(v), l.name(yes), l.shared(q, maxJunctions), l.name(no)))
}

func guardedMove(dst, from, guard, prior vreg) instr {
	return instr{Instr: mesh.Instr{Kind: mesh.Move}, dst: dst, src: sources{0: from, guardSource: guard, priorSource: prior}}
}
