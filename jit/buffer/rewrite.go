package buffer

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/footprint"
	"github.com/rawvm/rawvm/jit/loop"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

// The loop is cut into steps like this:
//
//	        borrow the cache; get the arrays that stay, and the first step
//	head:   await the gets; get the next step, if there is one
//	        the loop, for one step's trips
//	tail:   await the last step's puts; put what this step leaves behind
//	        if the lap has ended: put the halos of written arrays, and get them again at the front
//	        if there is a next step, go to head
//	finish: put the remaining halos and the arrays that stay; await the puts

// A stage is some consecutive trips, and where in its lap the first of them is. All are i32s.
type stage struct{ first, slot, trips *ir.Value }

// rewriter builds blocks one after another.
type rewriter struct {
	*plan
	f *ir.Func
	// block is the one being filled. It ends in a jump that does not lead anywhere yet.
	block *ir.Block
	pos   ir.Pos
	// firsts is the address of each array's first byte, and total the number of trips.
	firsts map[*array]*ir.Value
	total  *ir.Value
	// headers lists the loops that it has made.
	headers []*ir.Block
}

func (r *rewriter) at() ir.Cursor { return ir.Before(r.block.Terminator()) }

func (r *rewriter) newBlock(freq float32) *ir.Block {
	b := r.f.NewBlock()
	b.Freq = freq
	b.Add(ir.Jump, op.None).Pos = r.pos
	return b
}

// goTo ends the current block with a jump, and goes on in its target.
func (r *rewriter) goTo(b *ir.Block) {
	r.block.AddSucc(b, 1)
	r.block = b
}

func (r *rewriter) branch(condition *ir.Value, yes, no *ir.Block, odds float32) {
	end := r.block.Terminator()
	end.Kind, end.Args = ir.Branch, []*ir.Value{condition}
	r.block.AddSucc(yes, odds)
	r.block.AddSucc(no, 1-odds)
}

// when runs some code only under a condition.
func (r *rewriter) when(condition *ir.Value, odds float32, code func()) {
	then, after := r.newBlock(r.block.Freq*odds), r.newBlock(r.block.Freq)
	r.branch(condition, then, after, odds)
	r.block = then
	code()
	r.goTo(after)
}

func (r *rewriter) intrinsic(which tilert.Intrinsic, args ...*ir.Value) {
	Intrinsic(r.at(), which, op.None, args...)
}

// stageAt is the step that starts at a trip.
func (r *rewriter) stageAt(first, slot *ir.Value) stage {
	at := r.at()
	step := at.I32(r.step)
	if r.step == 1 || r.constant && r.Trips%r.step == 0 {
		return stage{first, slot, step}
	}
	left := at.Op(op.I32Sub, r.total, first)
	return stage{first, slot, at.Select(left, step, at.Op(op.I32LtU, left, step))}
}

// rewrite carries the plan out, and gives the headers of the loops that it adds.
func (p *plan) rewrite() []*ir.Block {
	shape, header := p.Shape, p.Shape.Loop.Header
	// The forms of addresses must be read before the loop changes.
	within := map[*footprint.Access]loop.Linear{}
	for _, g := range p.arrays {
		for _, access := range g.accesses {
			within[access] = g.within(p.analysis, access)
		}
	}
	r := &rewriter{plan: p, f: header.Func, pos: shape.Latch.Terminator().Pos, firsts: map[*array]*ir.Value{}}
	r.settleAtSideExits()
	r.block = shape.Preheader
	trips, _ := p.EmitTrips(r.at())
	r.total = r.at().Op(op.I32WrapI64, trips)
	for _, g := range p.arrays {
		r.firsts[g] = g.first.Emit(r.at(), p.OuterCounter(r.at()))
	}
	p.Prune(shape)
	// A guard that a later pass put there would leave without writing the buffers back.
	for _, b := range shape.Blocks {
		b.Values = slices.DeleteFunc(b.Values, func(v *ir.Value) bool { return v.Kind == ir.Checkpoint })
	}

	// The way in and the way out are cut open, keeping their places among their targets' predecessors.
	entry := header.SplitEdge(header.PredIndex(shape.Preheader))
	exit := shape.Exit.SplitEdge(shape.Exit.PredIndex(shape.Latch))
	entry.Preds, shape.Preheader.Succs, shape.Preheader.Odds = nil, nil, nil
	tail := r.newBlock(exit.Freq)
	tail.Preds, exit.Preds, shape.Latch.Succs[shape.Latch.SuccIndex(exit)] = exit.Preds, nil, tail

	zero := r.at().I32(0)
	now := r.stageAt(zero, zero)
	if p.share == nil {
		r.intrinsic(tilert.Borrow)
	}
	r.moveAll(tilert.Get, whole, now, p.fetches)
	if p.moves() {
		now = r.stripMine(now, entry, tail)
	} else {
		r.intrinsic(tilert.AwaitGets)
		r.listPending(now)
		r.goTo(entry)
		r.block = tail
	}
	putStaying := func() { r.moveAll(tilert.Put, whole, now, func(g *array) bool { return g.written && g.stride == 0 }) }
	if p.share != nil && p.share.IsLast != nil && shape.Loop.Depth == 1 {
		r.when(p.share.IsLast, 0.5, putStaying)
	} else {
		putStaying()
	}
	if p.MayStop {
		r.store(op.I64Store, tilert.PendingBytes, r.at().I64(0))
	}
	r.intrinsic(tilert.AwaitPuts)
	r.goTo(exit)
	r.redirect(within, now)
	return r.headers
}

// settleAtSideExits writes the buffers back on each other edge that leaves the loop. Guards and traps get the
// same from the runtime.
func (r *rewriter) settleAtSideExits() {
	for _, b := range r.Shape.SideExits {
		for _, succ := range b.Succs {
			if !r.analysis.Forest.Contains(r.Shape.Loop, succ) {
				r.block = succ.SplitEdge(succ.PredIndex(b))
				r.intrinsic(tilert.Settle)
			}
		}
	}
}

// stripMine puts a loop of steps around the loop, which goes from entry to tail. It gives the step that is running.
func (r *rewriter) stripMine(first stage, entry, tail *ir.Block) stage {
	shape, header := r.Shape, r.Shape.Loop.Header
	steps := float32((r.Trips + r.step - 1) / r.step)
	head, again := r.newBlock(r.block.Freq*steps), min(1-1/steps, 0.999)
	r.headers = append(r.headers, head)
	r.goTo(head)
	in, back := header.PredIndex(entry), header.PredIndex(shape.Latch)
	for _, phi := range header.Phis {
		phi.Args[in] = head.AddPhi(phi.Type, phi.Args[in], phi.Args[back])
	}
	now := r.stageAt(head.AddPhi(op.I32, first.first), head.AddPhi(op.I32, first.slot))

	at := r.at()
	after := stage{at.Op(op.I32Add, now.first, now.trips), at.Op(op.I32Add, now.slot, now.trips), now.trips}
	more, lapEnds := at.Op(op.I32LtU, after.first, r.total), at.I32(0)
	if r.wraps() {
		lapEnds = at.Op(op.I32Eq, after.slot, at.I32(r.lap*r.step))
	}
	next := r.stageAt(after.first, at.Select(at.I32(0), after.slot, lapEnds))
	now.first.Args, now.slot.Args = append(now.first.Args, next.first), append(now.slot.Args, next.slot)

	fetched := func(g *array) bool { return g.stride != 0 && r.fetches(g) }
	written := func(g *array) bool { return g.stride != 0 && g.written }
	r.intrinsic(tilert.AwaitGets)
	r.listPending(now)
	r.when(more, again, func() {
		r.moveAll(tilert.Get, arriving, next, fetched)
		r.when(lapEnds, 1/float32(r.lap), func() {
			r.moveAll(tilert.Get, halo, next, func(g *array) bool { return fetched(g) && !g.written })
		})
	})
	r.goTo(entry)
	entry.Freq, tail.Freq = head.Freq, head.Freq
	r.endAfter(now)

	r.block = tail
	r.intrinsic(tilert.AwaitPuts)
	r.moveAll(tilert.Put, leaving, now, written)
	turn, finish := r.newBlock(head.Freq*again), r.newBlock(head.Freq*(1-again))
	r.branch(more, turn, finish, again)
	r.block = turn
	if slices.ContainsFunc(r.arrays, func(g *array) bool { return written(g) && g.halo() > 0 }) {
		r.when(lapEnds, 1/float32(r.lap), func() {
			r.moveAll(tilert.Put, halo, after, written)
			r.intrinsic(tilert.AwaitPuts)
			r.moveAll(tilert.Get, halo, next, written)
		})
	}
	r.goTo(head)
	r.block = finish
	r.moveAll(tilert.Put, halo, after, written)
	return now
}

// endAfter makes the loop end after a step's trips.
func (r *rewriter) endAfter(now stage) {
	latch := r.Shape.Latch
	if latch.Succs[0] != r.Shape.Loop.Header {
		latch.SwapSuccs()
	}
	latch.Odds[1] = 1 / float32(r.step)
	latch.Odds[0] = 1 - latch.Odds[1]
	end := latch.Terminator()
	at := ir.Before(end)
	if end.Args[0] = at.I32(0); r.step > 1 {
		// Counting in the bytes of an array lets the test share that array's variable.
		moving := r.arrays[slices.IndexFunc(r.arrays, func(g *array) bool { return g.stride != 0 })]
		stride := int32(moving.advance)
		cursor := r.writer.Write(at, r.slotOf(now).Times(stride))
		limit := loop.Opaque(now.slot).Plus(1, formOf(now.trips)).Times(stride)
		end.Args[0] = at.Op(op.I32Ne, r.Shape.Next(cursor), limit.Emit(ir.Before(r.block.Terminator()), nil))
	}
}

func formOf(v *ir.Value) loop.Linear {
	if v.Kind == ir.Const {
		return loop.Linear{Const: int32(v.Imm)}
	}
	return loop.Opaque(v)
}

// slotOf is where in its lap the running trip is.
func (r *rewriter) slotOf(now stage) loop.Linear { return r.tripOf(now.slot) }

// tripOf is a count that has some value at the step's first trip.
func (r *rewriter) tripOf(first *ir.Value) loop.Linear {
	if r.step == 1 && r.moves() {
		return formOf(first)
	}
	return formOf(first).Plus(1, loop.Counter(r.Shape.Loop))
}

// redirect makes each access go to its buffer.
func (r *rewriter) redirect(within map[*footprint.Access]loop.Linear, now stage) {
	l := r.Shape.Loop
	var accesses []tileAccess
	for i, g := range r.arrays {
		var table *ir.Window
		if !g.written && g.stride == 0 && g.lanes == 1 && g.first.IsConst() && g.extent <= int64(r.machine.DMABytes) {
			table = &ir.Window{Base: uint32(g.first.Const), Bytes: uint32(g.extent), At: uint32(g.start)}
		}
		for _, access := range g.accesses {
			access.Value.Window = table
			x := g.inBuffer(within[access])
			x = x.First(l).Plus(x.Stride(l), r.tripOf(now.first)).Plus(int32(g.advance), r.slotOf(now))
			x.Const += int32(r.origin(g))
			accesses = append(accesses, tileAccess{access.Value, uint32(i), x, int32(g.start)})
		}
	}
	makeRaw(r.writer, accesses, now.slot)
}
