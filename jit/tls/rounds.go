package tls

// The lead tile's part, which stands between the loop's preheader and its header:
//
//	if left >= least {
//		do {
//			verdict = fork(kernel)
//			for each other tile: take its results, if its chunk was committed
//			move the phis on by the trips that were committed
//		} while another round looks worth it
//	}
//	if none is left, go to the loop's exit; else to its header

import (
	"math"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/buffer"
	"github.com/rawvm/rawvm/jit/loop"
	"github.com/rawvm/rawvm/jit/parallel"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

// maxTrips is the most that are speculated on for one entry to a loop, so that no count overflows.
const maxTrips = 1 << 30

// progress is the lead tile's variables.
type progress struct {
	ledger
	left *ir.Value
	// state has the header's phis, and outputs the kernel's from the last chunk that was committed.
	state, outputs []*ir.Value
}

func (p *progress) variables() []**ir.Value {
	all := append(p.words(), &p.left)
	for _, list := range [...][]*ir.Value{p.state, p.outputs} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

func (p *progress) clone() *progress {
	return &progress{p.ledger, p.left, slices.Clone(p.state), slices.Clone(p.outputs)}
}

// enter gives the variables as the phis of a block whose first predecessor has p.
func (p *progress) enter(b *ir.Block) *progress {
	phis := p.clone()
	for _, v := range phis.variables() {
		*v = b.AddPhi((*v).Type, *v)
	}
	return phis
}

// also gives those phis their operands for the next predecessor.
func (p *progress) also(other *progress) {
	from := other.variables()
	for i, phi := range p.variables() {
		(*phi).Args = append((*phi).Args, *from[i])
	}
}

type rounds struct {
	*speculator
	kernel *parallel.Kernel
	// returned is the kernel's outputs. If finishes, they include all that the loop's exit needs.
	returned []*ir.Value
	finishes bool
	// folds gives the reduction of each that is one.
	folds map[*ir.Value]parallel.Reduction
}

func (s *speculator) newBlock(freq float32) (*ir.Block, ir.Cursor) {
	b := s.analysis.Func.NewBlock()
	b.Freq, b.Add(ir.Jump, op.None).Pos = s.shape.Preheader.Freq*freq, s.shape.Latch.Terminator().Pos
	s.added = append(s.added, b)
	return b, ir.Before(b.Terminator())
}

func branch(from *ir.Block, condition *ir.Value, yes, no *ir.Block, odds float32) {
	from.Terminator().Kind, from.Terminator().Args = ir.Branch, []*ir.Value{condition}
	from.AddSucc(yes, odds)
	from.AddSucc(no, 1-odds)
}

func ceilDiv(at ir.Cursor, a, b *ir.Value) *ir.Value {
	return at.Op(op.I32DivU, at.Op(op.I32Add, a, at.Op(op.I32Sub, b, at.I32(1))), b)
}

func (s *speculator) addRounds(k *parallel.Kernel, steps map[*ir.Value]*ir.Value) {
	const seldom = 0.02
	r := &rounds{speculator: s, kernel: k, folds: map[*ir.Value]parallel.Reduction{}}
	checkpoint, inner := s.analysis.Forest.Checkpoint(s.loop), s.innerCheckpoints()
	r.chooseOutputs()
	at := ir.Before(checkpoint)
	initial := r.start(at)
	s.Assume(checkpoint, initial.isSolvent(at), ir.TripsApart)
	if s.onTrial {
		cycles := at.Op(op.I64Mul, at.Op(op.I64ExtendI32U, initial.left), at.I64(int64(s.work)))
		parallel.StartTrial(s.Context, checkpoint, at.Op(op.I64Add, cycles, at.I64(entryCycles)))
	}
	var leadSteps []*ir.Value
	for _, c := range s.carried {
		leadSteps = append(leadSteps, s.leadStep(at, c))
	}

	decide, at := s.newBlock(1)
	start, atStart := s.newBlock(1)
	end, atEnd := s.newBlock(1)
	branch(decide, at.Op(op.I32GeU, initial.left, at.I32(s.breakEven(entryCycles+s.overhead))), start, end, 1-seldom)
	final, finished := initial.enter(end), end.AddPhi(op.I32, at.I32(0))

	buffer.Intrinsic(atStart, tilert.Borrow, op.None)
	opening := initial.clone()
	opening.balance = atStart.Op(op.I32Sub, initial.balance, atStart.I32(s.inTrips(entryCycles)))
	after, complete := r.addRound(start, end, opening, steps, leadSteps)
	final.also(after)
	finished.Args = append(finished.Args, complete)

	final.balance = atEnd.Op(op.I32Sub, final.balance, s.loss(atEnd, final.left))
	s.save(atEnd, final.ledger)
	if s.onTrial {
		parallel.EndTrial(atEnd)
	}
	resume, _ := s.newBlock(seldom)
	k.Precede(decide, resume)
	for i, c := range s.carried {
		c.phi.Args[s.loop.Header.PredIndex(resume)] = final.state[i]
	}
	// Its inner loops may gain by speculation of their own, and should not have to wait for its next entry.
	for _, v := range inner {
		s.Assume(v, final.isSolvent(atEnd), ir.OuterTripsApart)
	}
	if !r.finishes {
		end.AddSucc(resume, 1)
		return
	}
	exit := s.shape.Exit
	branch(end, finished, exit, resume, 1-seldom)
	for _, phi := range exit.Phis {
		v := r.leaving(phi)
		if i := slices.Index(r.returned, v); i >= 0 {
			v = final.outputs[i]
		}
		phi.Args = append(phi.Args, v)
	}
}

// leaving is what a phi of the exit takes from the last trip, without the phis that have closed the inner loops.
func (r *rounds) leaving(phi *ir.Value) *ir.Value {
	v := phi.Args[phi.Block.PredIndex(r.shape.Latch)]
	for r.analysis.Forest.Contains(r.loop, v.Block) && r.kernel.Copies[v] == nil {
		v = v.Args[0]
	}
	return v
}

// chooseOutputs lists what a chunk returns. If the exit needs too much, the loop itself runs the last trip.
func (r *rounds) chooseOutputs() {
	for _, c := range r.carried {
		if c.role == reduction {
			r.folds[c.next] = c.Reduction
		}
		if c.role != induction && !slices.Contains(r.returned, c.next) {
			r.returned = append(r.returned, c.next)
		}
	}
	if r.count == nil {
		return
	}
	r.analysis.Close([]*ir.Loop{r.loop})
	all := slices.Clone(r.returned)
	for _, phi := range r.shape.Exit.Phis {
		v := r.leaving(phi)
		if !r.analysis.Forest.Contains(r.loop, v.Block) || slices.Contains(all, v) {
			continue
		}
		if all = append(all, v); r.partial[v] || v.Type == op.V128 || len(all) >= tilert.MaxChunkResults {
			return
		}
	}
	r.returned, r.finishes = all, true
}

// start writes the variables' values at the loop's entry.
func (r *rounds) start(at ir.Cursor) *progress {
	p := &progress{ledger: r.load(at), left: at.I32(maxTrips)}
	if r.count != nil {
		writer := r.analysis.Writer()
		trips, valid := r.count.Emit(at, func(outer *ir.Loop) *ir.Value { return writer.Write(at, loop.Counter(outer)) })
		valid = at.Op(op.I32And, valid, at.Op(op.I64LeU, trips, at.I64(maxTrips)))
		if trips = at.Op(op.I32WrapI64, trips); !r.finishes {
			trips = at.Op(op.I32Sub, trips, at.I32(1))
		}
		p.left = at.Select(trips, at.I32(0), valid)
	}
	for _, c := range r.carried {
		p.state = append(p.state, r.shape.Initial(c.phi))
	}
	for _, v := range r.returned {
		p.outputs = append(p.outputs, at.Const(v.Type, 0))
	}
	return p
}

// addRound writes the loop of rounds from one block to another. It gives the variables after it, and whether no
// trip is left.
func (r *rounds) addRound(from, to *ir.Block, opening *progress, steps map[*ir.Value]*ir.Value, leadSteps []*ir.Value) (after *progress, finished *ir.Value) {
	const expected = 2
	at := ir.Before(from.Terminator())
	longest := at.I32(math.MaxInt32)
	if r.uneven && r.count != nil {
		const chunksEach = 4
		longest = maxU(at, ceilDiv(at, opening.left, at.I32(chunksEach*r.tiles)), at.I32(r.leastChunk))
	}
	in := &roundInputs{memory: at.Add(ir.MemorySize, op.I32)}
	for _, v := range r.ambient {
		in.ambient = append(in.ambient, readAmbient(at, v))
	}

	round, at := r.newBlock(expected)
	from.AddSucc(round, 1)
	now := opening.enter(round)
	// Chunks grow by a quarter if that saves a last, short round.
	most, share := minU(at, now.most, longest), ceilDiv(at, now.left, at.I32(r.tiles))
	in.chunk = at.Select(share, most, at.Op(op.I32LeU, share, at.Op(op.I32Add, most, at.Op(op.I32ShrU, most, at.I32(2)))))
	in.left, in.state, in.fuel = now.left, now.state, r.fuel(at, now.ledger, in.chunk)
	tiles := minU(at, ceilDiv(at, now.left, in.chunk), at.I32(r.tiles))
	r.finishKernel(r.kernel, steps, in, r.returned)
	results := r.kernel.Fork(at, tiles, int(r.tiles))
	for i, v := range r.ambient {
		if isGlobal(v) {
			at.Add(ir.GlobalSet, op.None, in.ambient[i]).Index = v.Index
		}
	}
	committed, cause := at.Op(op.I32ShrU, results[0], at.I32(tilert.CauseBits)), at.Op(op.I32And, results[0], at.I32(1<<tilert.CauseBits-1))

	judge, at := r.newBlock(expected)
	after = now.clone()
	after.outputs = r.addJoin(round, judge, results, tiles, committed)
	done := minU(at, at.Op(op.I32Mul, committed, in.chunk), now.left)
	for i, c := range r.carried {
		if c.role == induction {
			after.state[i] = advance(at, now.state[i], leadSteps[i], done)
		} else {
			after.state[i] = at.Select(after.outputs[slices.Index(r.returned, c.next)], now.state[i], committed)
		}
	}
	left := at.Op(op.I32Sub, now.left, done)
	var hopeful *ir.Value
	after.ledger, hopeful = r.account(at, now.ledger, outcome{in.chunk, done, at.Op(op.I32Eq, committed, tiles), cause})
	// A chunk that stopped has found the loop's end, so what is left is not lost.
	after.left = at.Select(at.I32(0), left, at.Op(op.I32Eq, cause, at.I32(tilert.Stopped)))
	branch(judge, at.Op(op.I32And, hopeful, at.Op(op.I32GeU, after.left, at.I32(r.breakEven(r.overhead)))), round, to, 1-1.0/expected)
	now.also(after)
	return after, at.Op(op.I32Eqz, left)
}

// addJoin writes the loop that takes each other tile's results, and gives the outputs of all the committed chunks.
func (r *rounds) addJoin(from, to *ir.Block, results []*ir.Value, tiles, committed *ir.Value) (outputs []*ir.Value) {
	at := ir.Before(from.Terminator())
	one := at.I32(1)
	join, atJoin := r.newBlock(float32(2 * r.tiles))
	branch(from, at.Op(op.I32GtU, tiles, one), join, to, 0.99)
	at = atJoin
	tile := join.AddPhi(op.I32, one)
	buffer.Intrinsic(at, tilert.Join, op.I32, tile)
	for i, own := range results[1:] {
		sofar, later := join.AddPhi(own.Type, own), buffer.Intrinsic(at, tilert.Join, own.Type, tile)
		if fold, ok := r.folds[r.returned[i]]; ok {
			later = fold.Fold(at, sofar, later)
		}
		later = at.Select(later, sofar, at.Op(op.I32LtU, tile, committed))
		sofar.Args, outputs = append(sofar.Args, later), append(outputs, to.AddPhi(own.Type, own, later))
	}
	tile.Args = append(tile.Args, at.Op(op.I32Add, tile, one))
	branch(join, at.Op(op.I32LtU, tile.Args[1], tiles), join, to, 1-1/float32(r.tiles))
	return outputs
}
