package stage

// A worker's kernel is:
//
//	for each of its chunks:
//		for each trip: the free part, which adds words to the record
//		send the verdict, and then the record
//		wait until the lead has begun the chunk, so that it never has more than one from each worker waiting

import (
	"math"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/buffer"
	"github.com/rawvm/rawvm/jit/parallel"
	"github.com/rawvm/rawvm/target/mesh"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

// The verdict on a chunk that can be applied is how often it passed a loop's header. The others are:
const (
	// unforeseen says that a guard has failed, which will lead to new code.
	unforeseen = 0
	// setback says that it traps, leaves the loop, crosses a fence or is too long.
	setback = -1
	// maxPasses ends a chunk that spins, since the lead might have stopped before it got that far.
	maxPasses = 1 << 20
)

// The worker's variables: the end of its record, and the headers that it has passed.
const recordEnd, passes = 0, 1

// sentAtOnce is how many words of the record are sent for each test of its end.
const sentAtOnce = 8

// A truncation cannot trap between two limits, where a quiet one does the same.
type truncation struct {
	quiet        op.Op
	above, below float64
}

var truncations = map[op.Op]truncation{
	op.I32TruncF32S: {op.I32TruncSatF32S, -1 << 31, 1 << 31}, op.I32TruncF64S: {op.I32TruncSatF64S, -1 << 31, 1 << 31},
	op.I32TruncF32U: {op.I32TruncSatF32U, -1, 1 << 32}, op.I32TruncF64U: {op.I32TruncSatF64U, -1, 1 << 32},
}

type worker struct {
	copier
	*entry
	kernel *parallel.Kernel
	// refuse sends the verdict that is its phi.
	refuse *ir.Block
	// sound is false if the block so far should have stopped, or nil if it could not.
	sound *ir.Value
}

func (p *plan) writeWorker(e *entry) *parallel.Kernel {
	k := parallel.NewKernel(p.analysis, p.Shape)
	w := &worker{entry: e, kernel: k}
	w.copier = copier{
		writer: writer{k.Func, k.Func.Entry(), p.Shape.Latch.Terminator().Pos}, plan: p,
		names: map[*ir.Value]*ir.Value{}, heads: map[*ir.Block]*ir.Block{},
		keeps: func(v *ir.Value) bool { return !p.ordered[v] },
		name: func(v *ir.Value, _ *ir.Block) *ir.Value {
			if w.names[v] != nil {
				return w.names[v]
			}
			return k.Pass(v)
		},
	}
	w.refuse = w.newBlock()
	done := w.newBlock()
	done.Terminator().Kind = ir.Return
	buffer.Intrinsic(ir.Before(done.Terminator()), tilert.AwaitGets, op.None) // prefetches must not outlive the cache

	w.enter()
	at, total := w.at(), k.Pass(e.trips)
	lead, first := at.I32(0), at.Op(op.I32Mul, at.Op(op.I32Add, k.Rank, at.I32(-1)), at.I32(p.chunk))
	w.goIf(at.Op(op.I32GeU, first, total), 0.1, done) // as it is on the lead
	w.intrinsic(tilert.OpenCache, op.None, k.Pass(e.pages))
	head, phis := w.enter(first)
	w.chunk(phis[0], least(w.at(), w.at().I32(p.chunk), w.at().Op(op.I32Sub, total, phis[0])))
	w.intrinsic(tilert.Send, op.None, lead, w.variables[passes])
	w.sendRecord(lead)
	w.intrinsic(tilert.Join, op.I32, lead)
	next := w.at().Op(op.I32Add, phis[0], w.at().I32(p.chunk*p.workers))
	w.goIf(w.at().Op(op.I32LtU, next, total), 0.9, head, next)
	w.goTo(done)

	w.block = w.refuse
	w.intrinsic(tilert.Send, op.None, lead, w.refuse.Phis[0])
	w.goTo(done)
	w.finish()
	return k
}

// chunk runs some trips.
func (w *worker) chunk(first, trips *ir.Value) {
	at := w.at()
	args := []*ir.Value{at.I32(w.recordStart), at.I32(0), trips}
	var free []*ir.Value
	for _, phi := range w.loop.Header.Phis {
		if w.keeps(phi) {
			free, args = append(free, phi), append(args, replayer{w.plan, w.entry, at, w.kernel.Pass}.replay(phi, first))
		}
	}
	head, phis := w.enter(args...)
	w.variables = []*ir.Value{phis[recordEnd], phis[passes]}
	for i, phi := range free {
		w.names[phi] = phis[3+i]
	}
	for _, b := range w.Shape.Blocks {
		if !w.leadOnly[b] && w.open(b) {
			w.copyBlock(b)
		}
	}
	at = w.at()
	args = []*ir.Value{w.variables[recordEnd], w.variables[passes], at.Op(op.I32Add, phis[2], at.I32(-1))}
	for _, phi := range free {
		if step := w.steps[phi]; step != nil {
			args = append(args, at.Op(op.I32Add, w.names[phi], w.kernel.Pass(step)))
		} else {
			args = append(args, w.name(w.Shape.Next(phi), w.Shape.Latch))
		}
	}
	w.goIf(args[2], 1-1/float32(w.plan.chunk), head, args...)
}

func (w *worker) sendRecord(lead *ir.Value) {
	next, end := w.at().I32(w.recordStart), w.variables[recordEnd]
	for _, words := range []int64{sentAtOnce, 1} {
		after := w.newBlock()
		fits := func(from *ir.Value) *ir.Value {
			return w.at().Op(op.I32LeU, w.at().Op(op.I32Add, from, w.at().I32(words*mesh.WordBytes)), end)
		}
		w.goIf(w.at().Op(op.I32Eqz, fits(next)), 0.1, after, next)
		head, phis := w.enter(next)
		loaded := make([]*ir.Value, words)
		for i := range words {
			loaded[i] = w.rawLoad(op.I64Load, phis[0], i*mesh.WordBytes)
		}
		for _, word := range loaded {
			w.intrinsic(tilert.Send, op.None, lead, word)
		}
		next = w.at().Op(op.I32Add, phis[0], w.at().I32(words*mesh.WordBytes))
		w.goIf(fits(next), 0.8, head, next)
		w.goTo(after, next)
		next = after.Phis[0]
	}
}

// demand notes a condition without which the chunk must be refused.
func (w *worker) demand(condition *ir.Value) *ir.Value {
	if w.sound == nil {
		w.sound = condition
	} else {
		w.sound = w.at().Op(op.I32And, w.sound, condition)
	}
	return condition
}

func (w *worker) settle() {
	if w.sound != nil {
		w.require(w.sound, w.refuse, w.at().I32(setback))
	}
	w.sound = nil
}

func (w *worker) copyBlock(b *ir.Block) {
	if at := w.at(); w.analysis.Forest.Headed(b) != nil {
		w.variables[passes] = at.Op(op.I32Add, w.variables[passes], at.I32(1))
		w.demand(at.Op(op.I32LtU, w.variables[passes], at.I32(maxPasses)))
		w.demand(at.Op(op.I32LeU, w.variables[recordEnd], at.I32(int64(w.layout.DataEnd)-int64(w.longestPass())*mesh.WordBytes)))
	}
	for _, v := range w.values {
		if v.Kind != ir.Phi && !v.Kind.Terminates() && w.host(v.Block) == b {
			w.copyValue(v)
		}
	}
	w.settle()
	w.note(w.nameAll(w.sent[b], b)...)

	onward := func(to *ir.Block) {
		switch f := w.filters[b]; {
		case !w.inside(to):
			w.goTo(w.refuse, w.at().I32(setback))
			return
		case f != nil && b == f.branch && to == f.work:
			w.note(w.at().I32(1))
		case f != nil && b == f.latch && w.analysis.Forest.Of(to) != w.analysis.Forest.Of(b):
			w.note(w.at().I32(0))
		}
		for w.leadOnly[to] {
			to = w.meet[to]
		}
		w.follow(b, to)
	}
	switch end := b.Terminator(); {
	case b == w.Shape.Latch:
	case end.Kind == ir.Jump:
		onward(b.Succs[0])
	case w.ordered[end]:
		onward(w.meet[b])
	default:
		w.branchLike(b, w.name(end.Args[0], b), onward)
	}
}

// note adds words to the record.
func (w *worker) note(words ...*ir.Value) {
	for i, v := range words {
		if v.Type == op.F32 {
			v = w.at().Op(op.I32ReinterpretF32, v)
		}
		switch v.Type {
		case op.I32:
			v = w.at().Op(op.I64ExtendI32U, v)
		case op.F64:
			v = w.at().Op(op.I64ReinterpretF64, v)
		default:
		}
		w.rawStore(op.I64Store, w.variables[recordEnd], int64(i)*mesh.WordBytes, v)
	}
	w.variables[recordEnd] = w.at().Op(op.I32Add, w.variables[recordEnd], w.at().I32(int64(len(words))*mesh.WordBytes))
}

// copyValue copies a free value in a form that cannot trap.
func (w *worker) copyValue(v *ir.Value) {
	a := w.accessOf[v]
	if a != nil && a.group != nil && a.group.accesses[0] == a {
		w.checkIndex(a.group)
	}
	switch at := w.at(); {
	case w.ordered[v]:
	case a != nil && a.group != nil:
		w.cloneAt(a, w.names[a.group.index], w.kernel.Pass(w.starts[a.array]), false)
	case a != nil:
		start := w.kernel.Pass(w.starts[a.array])
		w.cloneAt(a, w.indexOf(a, start), start, a.array.scratch)
	case v.Kind == ir.Guard:
		w.settle()
		holds := w.name(v.Args[0], v.Block)
		if v.Imm == 0 {
			holds = w.at().Op(op.I32Eqz, holds)
		}
		w.require(holds, w.refuse, w.at().I32(unforeseen))
	case v.MayTrap() && len(v.Args) == 2:
		// A divisor of -1 is refused too, which costs no more than leaving it to the loop itself.
		args, add, above := w.nameAll(v.Args, v.Block), op.I32Add, op.I32GtU
		if v.Type == op.I64 {
			add, above = op.I64Add, op.I64GtU
		}
		one := at.Const(v.Type, 1)
		w.clone(v, args[0], at.Select(args[1], one, w.demand(at.Op(above, at.Op(add, args[1], one), one))))
	case v.MayTrap():
		t, x := truncations[v.Op], w.name(v.Args[0], v.Block)
		w.clone(v, x).Op = t.quiet
		if x.Type == op.F32 {
			x = at.Op(op.F64PromoteF32, x)
		}
		w.demand(at.Op(op.F64Gt, x, at.Const(op.F64, math.Float64bits(t.above))))
		w.demand(at.Op(op.F64Lt, x, at.Const(op.F64, math.Float64bits(t.below))))
	default:
		w.clone(v, w.nameAll(v.Args, v.Block)...)
	}
}

// checkIndex names a group's index, or zero if that would take one of its accesses over a fence.
func (w *worker) checkIndex(g *group) {
	reach := map[*array]int64{}
	for _, a := range g.accesses {
		reach[a.array] = max(reach[a.array], a.skip()+a.width())
	}
	before := ir.Before(w.Shape.Preheader.Terminator())
	last := before.I32(-1)
	for _, array := range w.arrays {
		if reach[array] > 0 {
			last = least(before, last, before.Op(op.I32Sub, w.sizes[array], before.I32(reach[array])))
		}
	}
	first := g.accesses[0]
	index, at := w.indexOf(first, w.kernel.Pass(w.starts[first.array])), w.at()
	w.names[g.index] = at.Select(index, at.I32(0), w.demand(at.Op(op.I32LeU, index, w.kernel.Pass(last))))
}
