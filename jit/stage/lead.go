package stage

// The lead runs this in front of the loop:
//
//	if there are enough trips, and the fences can stand:
//		empty the cache, fork the workers, and fetch the arrays that stay in tile memory
//		for each chunk, from each worker in turn:
//			take the verdict; if the chunk is refused, recall the workers and stop
//			for each trip: the ordered part, which takes its words straight from the network
//		write the arrays back
//
// It keeps a score of the times that this came to nothing. A guard gives the plan up when that gets too high.

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/parallel"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

// What an entry adds to the score if it had too few trips or a setback before most were done, and the most allowed.
const (
	shortScore, setbackScore, maxScore = 1, 4, 7
	scoreBits                          = 4
)

type lead struct {
	copier
	*entry
	// carried lists the header's ordered phis.
	carried []*ir.Value
	// from is the worker whose chunk is being applied.
	from     *ir.Value
	received map[word]*ir.Value
}

// A word is a value as a block of the loop records it. A filter's flag has no value, and its branch as the block.
type word struct {
	value *ir.Value
	block *ir.Block
}

func (p *plan) writeLead(e *entry, k *parallel.Kernel) {
	w := &lead{entry: e, received: map[word]*ir.Value{}}
	w.copier = copier{
		writer: writer{f: p.analysis.Func, pos: p.Shape.Latch.Terminator().Pos}, plan: p, name: w.nameAt,
		names: map[*ir.Value]*ir.Value{}, heads: map[*ir.Block]*ir.Block{}, keeps: func(v *ir.Value) bool { return p.ordered[v] },
	}
	var initial, unchanged []*ir.Value
	for _, phi := range p.loop.Header.Phis {
		if unchanged = append(unchanged, p.Shape.Initial(phi)); p.ordered[phi] {
			w.carried, initial = append(w.carried, phi), append(initial, p.Shape.Initial(phi))
		}
	}
	first, rejoin := w.newBlock(), w.newBlock()
	w.block = first
	score, keepScore := w.readScore()
	at := ir.Before(p.checkpoint)
	if !p.uneven {
		trips := at.Op(op.I64Add, at.Op(op.I64ExtendI32U, e.trips), at.I64(1))
		parallel.StartTrial(p.Context, p.checkpoint, at.Op(op.I64Mul, trips, at.I64(int64(p.alone))))
	}
	state := func(score, done *ir.Value, carried []*ir.Value) []*ir.Value {
		return append([]*ir.Value{score, done}, carried...)
	}
	raised := func(by int64) *ir.Value { return w.at().Op(op.I32Add, score, w.at().I32(by)) }
	zero := w.at().I32(0)
	w.require(w.at().Op(op.I32GeU, e.trips, w.at().I32(p.leastTrips)), rejoin, append(slices.Clip(unchanged), raised(shortScore))...)
	w.require(e.possible, rejoin, append(slices.Clip(unchanged), raised(setbackScore))...)

	w.intrinsic(tilert.Borrow, op.None)
	k.Fork(w.at(), w.at().I32(p.workers+1), int(p.workers+1))
	w.fetchArrays()
	refused, ended := w.newBlock(), w.newBlock()
	head, phis := w.enter(append([]*ir.Value{w.at().I32(1), zero}, initial...)...)
	done, carried := phis[1], phis[2:]
	w.from = phis[0]
	verdict := w.intrinsic(tilert.Join, op.I32, w.from)
	w.require(w.accepts(verdict, carried), refused)
	w.intrinsic(tilert.Send, op.None, w.from, zero)
	trips := w.at().I32(1)
	if p.chunk > 1 {
		trips = least(w.at(), w.at().I32(p.chunk), w.at().Op(op.I32Sub, e.trips, done))
	}
	after := w.chunk(trips, carried)
	at = w.at()
	next := at.Select(at.I32(1), at.Op(op.I32Add, w.from, at.I32(1)), at.Op(op.I32Eq, w.from, at.I32(p.workers)))
	doneAfter := at.Op(op.I32Add, done, trips)
	chunks := max(float32(max(p.Trips, p.leastTrips)/p.chunk), 2)
	w.goIf(at.Op(op.I32LtU, doneAfter, e.trips), 1-1/chunks, head, append([]*ir.Value{next, doneAfter}, after...)...)
	for tile := range p.workers {
		w.intrinsic(tilert.Join, op.I64, w.at().I32(tile+1))
	}
	w.goTo(ended, state(zero, e.trips, after)...)

	w.block = refused
	w.intrinsic(tilert.Recall, op.None)
	at = w.at()
	early := at.Op(op.I32LtU, done, at.Op(op.I32Sub, e.trips, at.Op(op.I32ShrU, e.trips, at.I32(2))))
	w.goTo(ended, state(at.Select(raised(setbackScore), score, at.Select(early, zero, verdict)), done, carried)...)
	if p.resident {
		w.intrinsic(tilert.Settle, op.None)
	}
	w.goTo(rejoin, append(w.after(ended.Phis[1], ended.Phis[2:]), ended.Phis[0])...)
	keepScore(rejoin.Phis[len(unchanged)])
	if !p.uneven {
		parallel.EndTrial(w.at())
	}
	w.resume(rejoin.Phis)
	k.Precede(first, rejoin)
	w.finish()
}

// readScore guards the score at the checkpoint. Loops share words, so each marks the word as its own.
func (w *lead) readScore() (score *ir.Value, keep func(*ir.Value)) {
	why := ir.StagesPay
	if w.resident && slices.ContainsFunc(w.arrays, w.onLead) {
		why = ir.StagesFit
	}
	site := w.checkpoint.Snapshot.Innermost()
	hash := ir.Mix(ir.Mix(uint64(why), uint64(site.Func)), uint64(site.PC)) >> 32
	address, mark := int64(tilert.Scores+hash%tilert.NumScores*4), int64(hash>>scoreBits<<scoreBits)

	w.checkpoint.Sink()
	at := ir.Before(w.checkpoint)
	held := at.Add(ir.RawLoad, op.I32, at.I32(address))
	held.Op, held.Index = op.I32Load, ownWords
	score = at.Op(op.I32Xor, held, at.I32(mark))
	score = at.Select(score, at.I32(0), at.Op(op.I32LtU, score, at.I32(1<<scoreBits)))
	w.Assume(w.checkpoint, at.Op(op.I32LeU, score, at.I32(maxScore)), why)
	return score, func(score *ir.Value) {
		w.rawStore(op.I32Store, w.at().I32(address), 0, w.at().Op(op.I32Or, score, w.at().I32(mark)))
	}
}

// fetchArrays brings the lead's arrays into its memory, and lists what must be written back however the loop ends.
func (w *lead) fetchArrays() {
	if !w.resident {
		return
	}
	at, most, pending := w.at(), int64(w.Machine.DMABytes), int64(0)
	for _, g := range w.arrays {
		for from := int64(0); w.onLead(g) && from < g.room; from += most {
			skip := least(at, at.I32(from), w.sizes[g])
			tile, dram := at.I32(g.place+from), at.Op(op.I32Add, w.starts[g], skip)
			bytes := least(at, at.I32(most), at.Op(op.I32Sub, w.sizes[g], skip))
			w.intrinsic(tilert.Get, op.None, tile, dram, bytes)
			if part := at.I32(tilert.Pending + pending); g.written {
				w.rawStore(op.I32Store, part, 0, tile)
				w.rawStore(op.I32Store, part, 4, bytes)
				w.rawStore(op.I64Store, part, 8, at.Op(op.I64ExtendI32U, dram))
				pending += 16
			}
		}
	}
	w.rawStore(op.I64Store, at.I32(tilert.PendingBytes), 0, at.I64(pending))
	w.intrinsic(tilert.AwaitGets, op.None)
}

// accepts writes whether a chunk can be applied: its worker says so, and no cursor can get to its fence.
func (w *lead) accepts(verdict *ir.Value, carried []*ir.Value) *ir.Value {
	at := w.at()
	wide := func(v *ir.Value) *ir.Value { return at.Op(op.I64ExtendI32U, v) }
	ok := at.Op(op.I32GtS, verdict, at.I32(unforeseen))
	for _, a := range w.accesses {
		if c := a.cursor; c != nil {
			sofar := at.Op(op.I32Sub, carried[slices.Index(w.carried, c.root)], w.Shape.Initial(c.root))
			most := at.Op(op.I64Add, wide(sofar), at.Op(op.I64Mul, wide(verdict), at.I64(c.gain)))
			end := at.Op(op.I64Add, at.Op(op.I64Mul, most, at.I64(int64(a.index.Terms[0].Times))), at.I64(a.skip()+a.width()))
			ok = at.Op(op.I32And, ok, at.Op(op.I64LeU, end, wide(w.sizes[a.array])))
		}
	}
	return ok
}

// after gives all the header's phis after some trips.
func (w *lead) after(done *ir.Value, carried []*ir.Value) (values []*ir.Value) {
	for _, phi := range w.loop.Header.Phis {
		if i := slices.Index(w.carried, phi); i >= 0 {
			values = append(values, carried[i])
		} else {
			values = append(values, replayer{w.plan, w.entry, w.at(), func(v *ir.Value) *ir.Value { return v }}.replay(phi, done))
		}
	}
	return values
}

// resume makes the loop itself start from other values. It is no longer worth any assumption.
func (w *lead) resume(values []*ir.Value) {
	header := w.loop.Header
	for i, phi := range header.Phis {
		phi.Args[header.PredIndex(w.Shape.Preheader)] = values[i]
	}
	for _, b := range w.Shape.Blocks {
		b.Values = slices.DeleteFunc(b.Values, func(v *ir.Value) bool { return v.Kind == ir.Checkpoint })
	}
	out := w.Shape.Latch.SuccIndex(w.Shape.Exit)
	w.Shape.Latch.Odds[out], w.Shape.Latch.Odds[1-out] = 0.9, 0.1
}

// chunk applies some trips, and gives the recurrences after them.
func (w *lead) chunk(trips *ir.Value, carried []*ir.Value) (after []*ir.Value) {
	head, phis := w.enter(append([]*ir.Value{trips}, carried...)...)
	for i, phi := range w.carried {
		w.names[phi] = phis[1+i]
	}
	// Its variables count the trips of inner loops, in the order of their latches.
	var latches []*ir.Block
	for _, b := range w.Shape.Blocks {
		if w.counted[b] > 0 {
			latches, w.variables = append(latches, b), append(w.variables, w.at().I32(0))
		}
	}
	for _, b := range w.Shape.Blocks {
		if w.open(b) {
			w.copyBlock(b, latches)
		}
	}
	for _, phi := range w.carried {
		after = append(after, w.nameAt(w.Shape.Next(phi), w.Shape.Latch))
	}
	left := w.at().I32(0)
	if w.plan.chunk > 1 {
		left = w.at().Op(op.I32Add, phis[0], w.at().I32(-1))
	}
	w.goIf(left, 1-1/float32(w.plan.chunk), head, append([]*ir.Value{left}, after...)...)
	return after
}

func (w *lead) nameAt(v *ir.Value, at *ir.Block) *ir.Value {
	switch {
	case w.ordered[v]:
		return w.names[v]
	case v.Kind == ir.Const:
		return w.clone(v)
	case v.Block == nil || w.analysis.Inside(w.loop, v):
		return w.received[word{v, w.sender(v, at)}]
	default:
		return v
	}
}

func (w *lead) copyBlock(b *ir.Block, latches []*ir.Block) {
	for _, v := range w.sent[b] {
		w.received[word{v, b}] = w.intrinsic(tilert.Join, v.Type, w.from)
	}
	end := b.Terminator()
	for _, v := range b.Values {
		switch a := w.accessOf[v]; {
		case !w.ordered[v] || v == end:
		case a != nil && a.group != nil:
			w.cloneAt(a, w.nameAt(a.group.index, b), w.starts[a.array], w.resident)
		case a != nil && (w.resident || len(a.index.Terms) == 0 && w.checked(a)):
			w.cloneAt(a, w.indexOf(a, w.starts[a.array]), w.starts[a.array], w.resident)
		default:
			w.clone(v, w.nameAll(v.Args, b)...)
		}
	}
	follow := func(to *ir.Block) {
		if l := w.analysis.Forest.Headed(to); l != nil && w.analysis.Shape(l).Preheader == b {
			if i := slices.Index(latches, w.analysis.Shape(l).Latch); i >= 0 {
				w.variables[i] = w.at().I32(0)
			}
		}
		w.follow(b, to)
	}
	// goesRound ends a latch by going round if two values differ.
	goesRound := func(x, y *ir.Value) {
		test := op.I32Eq
		if b.Succs[0] == w.analysis.Forest.Of(b).Header {
			test = op.I32Ne
		}
		w.branchLike(b, w.at().Op(test, x, y), follow)
	}
	switch f, at := w.filters[b], w.at(); {
	case b == w.Shape.Latch:
	case !w.followed[b]:
		follow(w.meet[b])
	case f != nil && b == f.branch:
		w.filter(f)
	case f != nil:
		goesRound(w.received[word{nil, f.branch}], at.I32(0))
	case w.counted[b] > 0:
		count := &w.variables[slices.Index(latches, b)]
		*count = at.Op(op.I32Add, *count, at.I32(1))
		goesRound(*count, at.I32(w.counted[b]))
	default:
		w.branchLike(b, w.nameAt(end.Args[0], b), follow)
	}
}

// filter takes a filter's flag, and goes to the work if that is set.
func (w *lead) filter(f *filter) {
	flag := w.intrinsic(tilert.Join, op.I32, w.from)
	w.received[word{nil, f.branch}] = flag
	work, idle := w.branch(flag, 0.9)
	w.block = work
	w.follow(f.branch, f.work)
	w.block = idle
	w.follow(f.branch, w.meet[f.branch])
}
