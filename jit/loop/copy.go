package loop

// A Copier writes copies of a loop's trips in front of it. Unrolling, peeling and splitting are all made of that.
//
// It walks the blocks of a trip in order, and copies only those that an edge of the copy is waiting for. It folds
// as it goes, so a branch that the trip's number decides is followed one way only, and blocks that follow each
// other become one. Nothing leads to the copy or from it until Commit, so an attempt can simply be dropped.

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
)

// Copier copies trips of a loop that is Copyable and closed. Func.RemoveUnreachable must follow its use.
type Copier struct {
	*Shape
	// Inner copies a loop inside the one being copied. It starts as Keep.
	Inner func(*ir.Loop)
	// Copied, if not nil, hears of each value that was copied rather than folded.
	Copied func(*ir.Value)

	analysis *Analysis
	entry    *ir.Block
	names    map[*ir.Value]*ir.Value
	forms    map[*ir.Value]Linear
	waiting  map[*ir.Block][]edge
	// exits lists the blocks outside the loop that edges wait for.
	exits []*ir.Block
}

// An edge leaves a block of the copy, and brings operands for the phis of wherever it will lead.
type edge struct {
	from *ir.Block
	side int
	args []*ir.Value
}

func (e edge) freq() float32 { return e.from.Freq * e.from.Odds[e.side] }

// attach makes the edge lead to a block, whose first phis get its operands.
func (e edge) attach(to *ir.Block) {
	e.from.Succs[e.side], to.Preds = to, append(to.Preds, e.from)
	for i, arg := range e.args {
		to.Phis[i].Args = append(to.Phis[i].Args, arg)
	}
}

// Copyable reports whether a loop has a shape and a true preheader, and runs no other code. An intrinsic
// with a result only takes a word from another tile.
func (a *Analysis) Copyable(l *ir.Loop) bool {
	s := a.Shape(l)
	if s == nil || a.Forest.Irreducible || s.Preheader.Terminator().Kind != ir.Jump {
		return false
	}
	return !slices.ContainsFunc(s.Blocks, func(b *ir.Block) bool {
		return slices.ContainsFunc(b.Values, func(v *ir.Value) bool { return v.Kind.IsCall() || v.Kind == ir.Intrinsic && v.Type == op.None })
	})
}

// Trips is how many trips the profile expects for each entry to the loop.
func (s *Shape) Trips() float32 { return s.Loop.Header.Freq / max(s.Preheader.Freq, 1e-12) }

// SetTrips sets the odds of a latch that has an exit.
func (s *Shape) SetTrips(trips float32) {
	out := s.Latch.SuccIndex(s.Exit)
	s.Latch.Odds[out], s.Latch.Odds[1-out] = 1/trips, 1-1/trips
}

// Copier starts a copy that is about to run the loop's first trip.
func (a *Analysis) Copier(l *ir.Loop) *Copier {
	c := &Copier{
		Shape: a.Shape(l), analysis: a,
		names: map[*ir.Value]*ir.Value{}, forms: map[*ir.Value]Linear{}, waiting: map[*ir.Block][]edge{},
	}
	c.Inner, c.entry = c.Keep, c.newBlock(c.Preheader.Freq)
	c.wait(l.Header, c.jump(c.entry, c.operands(c.Preheader, l.Header)))
	return c
}

func (c *Copier) newBlock(freq float32) *ir.Block {
	b := c.analysis.Func.NewBlock()
	b.Freq = freq
	return b
}

func (c *Copier) jump(from *ir.Block, args []*ir.Value) edge {
	from.Add(ir.Jump, op.None).Pos = c.Latch.Terminator().Pos
	from.Succs, from.Odds = append(from.Succs[:0], nil), append(from.Odds[:0], 1)
	return edge{from, 0, args}
}

func (c *Copier) branch(from *ir.Block, condition *ir.Value, odds float32, args []*ir.Value) (yes, no edge) {
	from.Add(ir.Branch, op.None, condition).Pos = c.Latch.Terminator().Pos
	from.Succs, from.Odds = append(from.Succs[:0], nil, nil), append(from.Odds[:0], odds, 1-odds)
	return edge{from, 0, args}, edge{from, 1, args}
}

func (c *Copier) wait(b *ir.Block, e edge) {
	if len(c.waiting[b]) == 0 && !c.analysis.Forest.Contains(c.Loop, b) {
		c.exits = append(c.exits, b)
	}
	c.waiting[b] = append(c.waiting[b], e)
}

func (c *Copier) name(v *ir.Value) *ir.Value {
	if copied := c.names[v]; copied != nil {
		return copied
	}
	return v
}

// operands is what the latest copy of an edge brings.
func (c *Copier) operands(from, to *ir.Block) []*ir.Value {
	args, i := make([]*ir.Value, len(to.Phis)), to.PredIndex(from)
	for j, phi := range to.Phis {
		args[j] = c.name(phi.Args[i])
	}
	return args
}

// join brings together the edges that wait for a block. It gives a block without a terminator, and the phis' values.
func (c *Copier) join(b *ir.Block) (*ir.Block, []*ir.Value) {
	edges := c.waiting[b]
	delete(c.waiting, b)
	if from := edges[0].from; len(edges) == 1 && from.Terminator().Kind == ir.Jump {
		from.Values = from.Values[:len(from.Values)-1]
		return from, edges[0].args
	}
	joined, values := c.newBlock(0), slices.Clone(edges[0].args)
	for _, e := range edges {
		joined.Freq += e.freq()
		edge{e.from, e.side, nil}.attach(joined)
	}
	for i, v := range values {
		if slices.ContainsFunc(edges, func(e edge) bool { return e.args[i] != v }) {
			values[i] = joined.AddPhi(v.Type)
			for _, e := range edges {
				values[i].Args = append(values[i].Args, e.args[i])
			}
		}
	}
	return joined, values
}

// GoesOn reports whether the copy can reach another trip of a loop.
func (c *Copier) GoesOn(l *ir.Loop) bool { return len(c.waiting[l.Header]) > 0 }

// SurelyGoesOn reports whether it does so without a test at the end of the last.
func (c *Copier) SurelyGoesOn(l *ir.Loop) bool {
	edges := c.waiting[l.Header]
	return len(edges) == 1 && edges[0].from.Terminator().Kind == ir.Jump
}

// Trip copies one trip of the loop, or of one inside it.
func (c *Copier) Trip(l *ir.Loop) { c.trip(l, nil) }

// TripWithoutTest copies a trip of the loop after which the caller knows that its latch goes round again.
func (c *Copier) TripWithoutTest() { c.trip(c.Loop, c.Latch) }

func (c *Copier) trip(l *ir.Loop, untested *ir.Block) {
	for _, b := range l.Blocks {
		switch inner := c.analysis.Forest.Of(b); {
		case len(c.waiting[b]) == 0:
		case inner != l:
			c.Inner(inner)
		case b == untested:
			c.wait(l.Header, c.jump(c.copyBlock(b), c.operands(b, l.Header)))
		default:
			c.copyEnd(b, c.copyBlock(b))
		}
	}
}

// Keep copies a loop as a loop.
func (c *Copier) Keep(l *ir.Loop) {
	var entries float32
	for _, p := range l.Header.Preds {
		if !c.analysis.Forest.Contains(l, p) {
			entries += p.Freq * p.Odds[p.SuccIndex(l.Header)]
		}
	}
	header := c.openLoop(l, l.Header.Freq/max(entries, 1e-12))
	c.Trip(l)
	for _, e := range c.waiting[l.Header] {
		e.attach(header)
	}
	delete(c.waiting, l.Header)
}

// openLoop starts the header of a new loop, which stands for l and makes so many trips.
func (c *Copier) openLoop(l *ir.Loop, trips float32) *ir.Block {
	preheader, values := c.join(l.Header)
	header := c.newBlock(preheader.Freq * max(trips, 1))
	for _, v := range values {
		header.AddPhi(v.Type)
	}
	c.jump(preheader, values).attach(header)
	c.wait(l.Header, c.jump(header, slices.Clone(header.Phis)))
	return header
}

// copyBlock copies all of a block but its terminator.
func (c *Copier) copyBlock(b *ir.Block) *ir.Block {
	to, values := c.join(b)
	for i, phi := range b.Phis {
		c.names[phi] = values[i]
	}
	for _, v := range b.Values[:len(b.Values)-1] {
		copied := c.clone(v)
		if c.names[v] = c.fold(to, copied); c.names[v] == nil {
			if c.names[v] = to.Append(copied); c.Copied != nil {
				c.Copied(copied)
			}
		}
	}
	return to
}

func (c *Copier) clone(v *ir.Value) *ir.Value {
	copied := c.analysis.Func.Clone(v)
	for i, arg := range v.Args {
		copied.Args[i] = c.name(arg)
	}
	return copied
}

func (c *Copier) copyEnd(b, to *ir.Block) {
	end := c.clone(b.Terminator())
	if only := b.OnlySucc(end); only != nil {
		c.wait(only, c.jump(to, c.operands(b, only)))
		return
	}
	to.Append(end)
	to.Succs, to.Odds, to.Cases = make([]*ir.Block, len(b.Succs)), slices.Clone(b.Odds), slices.Clone(b.Cases)
	for side, succ := range b.Succs {
		c.wait(succ, edge{to, side, c.operands(b, succ)})
	}
}

// fold gives what makes a new value unnecessary, or nil.
func (c *Copier) fold(b *ir.Block, v *ir.Value) *ir.Value {
	switch {
	case v.Kind == ir.Select && v.Args[2].Kind == ir.Const:
		return b.Func.Nowhere().Select(v.Args[0], v.Args[1], v.Args[2])
	case v.Kind == ir.Guard && v.Args[0].Kind == ir.Const && (v.Args[0].Imm != 0) == (v.Imm != 0):
		return v.Args[0]
	case v.Kind != ir.Compute || v.Op.Has(op.Vectors):
		return nil
	}
	x, y := v.Args[0], v.Args[len(v.Args)-1]
	switch {
	case x.Kind == ir.Const && y.Kind == ir.Const:
		if result := b.Func.Nowhere().Op(v.Op, v.Args...); result.Kind == ir.Const {
			return b.Append(result)
		}
	case v.Op == op.I32Eq || v.Op == op.I32Ne:
		if x, y := c.form(x), c.form(y); x.SameTerms(y) {
			result, _ := op.Eval(v.Op, uint64(uint32(x.Const)), uint64(uint32(y.Const)))
			return b.Const(op.I32, result)
		}
	case v.Type == op.I32 && IsLinear(v.Op):
		if form, ok := Apply(v.Op, c.form(x), c.form(y)); ok && form.IsConst() {
			return b.Const(op.I32, uint64(uint32(form.Const)))
		} else if ok && len(form.Terms) <= maxTerms {
			c.forms[v] = form
		}
	}
	return nil
}

// form is that of a value of the copy, or of one from before the loop.
func (c *Copier) form(v *ir.Value) Linear {
	if x, known := c.forms[v]; known {
		return x
	}
	if v.Kind != ir.Const && v.Block.ID >= c.entry.ID {
		return Opaque(v)
	}
	return c.analysis.At(v, c.Preheader)
}

// A Split divides the trips of a counted loop between a new loop and the old one.
type Split struct {
	// The new loop counts from zero by Step, until it gets to the i32 Limit, which may be zero.
	Limit *ir.Value
	Step  int32
	// Left is an i32 that is not zero if that leaves trips for the old loop.
	Left *ir.Value
	// Copies is the old trips in each new one, and Trips and LeftTrips the expected trips of the two loops.
	Copies           int
	Trips, LeftTrips float32
}

// Split writes the new loop, commits it, and gives its header. It has the old loop's checkpoint, unless trips
// have been copied before it.
func (c *Copier) Split(s Split) *ir.Block {
	const rare = 0.02
	l := c.Loop
	var skips []edge
	if s.Limit.Kind != ir.Const {
		b, values := c.join(l.Header)
		enters, skip := c.branch(b, s.Limit, 1-rare, values)
		c.wait(l.Header, enters)
		skips = append(skips, skip)
	}
	b, values := c.join(l.Header)
	if checkpoint := c.analysis.Forest.Checkpoint(l); checkpoint != nil && len(c.names) == 0 {
		b.Append(c.clone(checkpoint))
	}
	zero := b.Const(op.I32, 0)
	c.wait(l.Header, c.jump(b, values))
	header := c.openLoop(l, s.Trips)
	for range s.Copies {
		c.TripWithoutTest()
	}
	if c.GoesOn(l) {
		latch, values := c.join(l.Header)
		count := header.AddPhi(op.I32, zero)
		next := latch.Compute(op.I32Add, count, latch.Const(op.I32, uint64(uint32(s.Step))))
		again, done := c.branch(latch, latch.Compute(op.I32Ne, next, s.Limit), 1-1/max(s.Trips, 1.5), values)
		again.args = append(slices.Clone(values), next)
		again.attach(header)
		c.wait(l.Header, done)
		b, values = c.join(l.Header)
		left, finished := c.branch(b, s.Left, min(s.LeftTrips, 0.5), values)
		finished.args = c.operands(c.Latch, c.Exit)
		c.wait(l.Header, left)
		c.wait(c.Exit, finished)
	}
	c.waiting[l.Header] = append(c.waiting[l.Header], skips...)
	c.Commit(s.LeftTrips)
	return header
}

// Commit puts the copy in front of the loop. If it goes on at all, it goes on to the loop, for so many trips.
func (c *Copier) Commit(trips float32) {
	for _, b := range c.exits {
		for _, e := range c.waiting[b] {
			e.attach(b)
		}
	}
	header, before := c.Loop.Header, c.Preheader
	if c.GoesOn(c.Loop) {
		preheader, values := c.join(header)
		c.jump(preheader, values).attach(header)
		trips = max(trips, 1.5)
		if len(c.SideExits) == 0 && c.Exit != nil {
			c.SetTrips(trips)
		}
		scale := preheader.Freq * trips / max(header.Freq, 1e-12)
		for _, b := range c.Blocks {
			b.Freq *= scale
		}
	}
	header.RemovePreds(func(p *ir.Block) bool { return p == before })
	edge{from: before}.attach(c.entry)
}
