package speculate

// A store to a place that does not move can wait until its loop ends, if nothing in the loop can tell. Each exit
// gets a store of its own, and a guard becomes an exit like any other. A trap cannot, so the loop's checkpoint must
// show that there will be none.

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/loop"
	"github.com/rawvm/rawvm/jit/pass"
)

// maxExits bounds the copies of a store, and maxAccesses the accesses of a loop that is looked at.
const maxExits, maxAccesses = 4, 48

// loadFor has the load that gives what a store takes.
var loadFor = map[op.Op]op.Op{
	op.I32Store: op.I32Load, op.I32Store8: op.I32Load8U, op.I32Store16: op.I32Load16U,
	op.I64Store: op.I64Load, op.I64Store8: op.I64Load8U, op.I64Store16: op.I64Load16U, op.I64Store32: op.I64Load32U,
	op.F32Store: op.F32Load, op.F64Store: op.F64Load, op.V128Store: op.V128Load,
}

// A body is an innermost loop without calls, whose only traps are those of its accesses.
type body struct {
	loop             *ir.Loop
	accesses, guards []*ir.Value
	// exits has each edge that leaves, as its two ends.
	exits [][2]*ir.Block
	// sunk has one store for each place that will be written at the exits instead, and first its value on entry.
	sunk, first []*ir.Value
}

type sinker struct {
	*optimizer
	places
}

// Sink moves stores and writes of globals out of innermost loops that do not read them. It follows Forward, which
// removes the reads.
func Sink(c *pass.Context, f *ir.Func) {
	s := sinker{newOptimizer(c, f), newPlaces()}
	var bodies []*body
	for _, l := range s.Forest.Loops {
		if b := s.survey(l); b != nil && s.choose(b) {
			c.Logf("%v writes %d places only when it ends", c.Name(l), len(b.sunk))
			bodies = append(bodies, b)
		}
	}
	if len(bodies) == 0 {
		return
	}
	s.guardAgreed()
	for _, b := range bodies {
		at := ir.Before(s.Forest.Preheader(b.loop).Terminator())
		for _, store := range b.sunk {
			b.first = append(b.first, s.readOf(store, at))
		}
	}
	for _, b := range bodies {
		s.rewrite(b)
	}
	s.finish(f)
	c.Untidy = true
}

func (s *sinker) survey(l *ir.Loop) *body {
	if !l.IsInnermost() || s.Forest.Preheader(l) == nil {
		return nil
	}
	b := &body{loop: l}
	for _, block := range l.Blocks {
		for _, v := range block.Values {
			switch e := v.Effects(); {
			case isRead(v) || isWrite(v):
				b.accesses = append(b.accesses, v)
			case v.Kind == ir.Guard:
				b.guards = append(b.guards, v)
			case e.Flags&ir.Traps != 0 || (e.Reads|e.Writes)&(ir.Bytes|ir.Globals) != 0:
				return nil
			}
		}
		for _, succ := range block.Succs {
			if !s.Forest.Contains(l, succ) {
				b.exits = append(b.exits, [2]*ir.Block{block, succ})
			}
		}
	}
	if len(b.exits)+len(b.guards) > maxExits || len(b.accesses) > maxAccesses || !slices.ContainsFunc(b.accesses, isWrite) {
		return nil
	}
	return b
}

// choose picks the stores to move, if together they pay for the guards.
func (s *sinker) choose(b *body) bool {
	deal, entries := s.newBargain(), s.Forest.Preheader(b.loop).Freq
	for _, v := range b.accesses {
		if s.note(s.Analysis, v) == nil || !s.claimInBounds(&deal, b.loop, v) {
			return false
		}
	}
	var gain float32
	for _, store := range b.accesses {
		at := s.of[store]
		if !isWrite(store) || !s.Invariant(b.loop, at.address) || slices.ContainsFunc(b.sunk, func(v *ir.Value) bool { return s.of[v] == at }) {
			continue
		}
		trial, saved := deal, -2*s.cost(store)*entries
		hidden := !slices.ContainsFunc(b.accesses, func(v *ir.Value) bool {
			if s.of[v] == at && v.Kind == store.Kind && v.Op == store.Op {
				saved += float32(s.cost(v) * v.Block.Freq)
				return false
			}
			return !s.Apart(store, v) && !s.claimApart(&trial, store, v)
		})
		if hidden && saved > trial.cost-deal.cost {
			deal, gain, b.sunk = trial, gain+saved, append(b.sunk, store)
		}
	}
	if len(b.sunk) == 0 || gain <= deal.cost {
		return false
	}
	s.agreed = deal.claims
	return true
}

// readOf writes a read of what a store writes.
func (s *sinker) readOf(store *ir.Value, at ir.Cursor) *ir.Value {
	var read *ir.Value
	if store.Kind == ir.GlobalSet {
		read = at.Add(ir.GlobalGet, moved(store).Type)
	} else {
		base := s.writer.Write(at, s.of[store].address.Plus(-1, loop.Linear{Const: int32(store.Imm)}))
		read = at.Add(ir.Load, moved(store).Type, base)
	}
	read.Op, read.Index, read.Imm, read.Seen = loadFor[store.Op], store.Index, store.Imm, store.Seen
	s.of[read] = s.of[store]
	return read
}

func (s *sinker) rewrite(b *body) {
	var ends []*ir.Value
	for _, edge := range b.exits {
		ends = append(ends, edge[1].SplitEdge(edge[1].PredIndex(edge[0])).Terminator())
	}
	for _, guard := range b.guards {
		ends = append(ends, exitFor(guard))
	}
	for _, end := range ends {
		at := ir.Before(end)
		for i, store := range b.sunk {
			read := s.copyOf(b.first[i], at, func() *ir.Value { return b.first[i].Args[0] })
			s.replace(read)
			late := at.Add(store.Kind, op.None, append(slices.Clone(read.Args), read)...)
			late.Op, late.Index, late.Imm, late.Seen = store.Op, store.Index, store.Imm, store.Seen
		}
	}
	for _, v := range b.accesses {
		if slices.ContainsFunc(b.sunk, func(store *ir.Value) bool { return s.of[v] == s.of[store] }) {
			v.Block.Remove(v)
		}
	}
}

// exitFor turns a guard into a branch to a block of its own, and returns the Leave that ends that.
func exitFor(guard *ir.Value) *ir.Value {
	from := guard.Block
	from.SplitBefore(guard).Remove(guard)
	out := from.Func.NewBlock()
	out.Freq, from.Odds[0] = from.Freq*matchOdds, 1-matchOdds
	if from.AddSucc(out, matchOdds); guard.Imm == 0 {
		from.SwapSuccs()
	}
	end := from.Terminator()
	end.Kind, end.Args = ir.Branch, guard.Args[:1:1]
	guard.Kind, guard.Args, guard.Imm = ir.Leave, guard.Args[1:], 0
	return out.Append(guard)
}
