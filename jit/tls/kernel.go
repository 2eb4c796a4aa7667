package tls

import (
	"math"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/loop"
	"github.com/rawvm/rawvm/jit/parallel"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

// roundInputs is what the lead tile passes to the kernel for one round.
type roundInputs struct {
	// left is the trips still to run, of which each tile takes chunk, with so much fuel for its inner loops.
	left, chunk, fuel *ir.Value
	// memory is the size of linear memory in pages.
	memory *ir.Value
	// state has the header's phis, and ambient the speculator's.
	state, ambient []*ir.Value
}

// roundParams counts those that every kernel has.
const roundParams = 4

// maxFreeTrips is the most trips of an inner loop that take no fuel, if their number is a constant.
const maxFreeTrips = 1 << 12

// ownWords is the Index of raw accesses to the words that the runtime keeps for speculation.
const ownWords = math.MaxUint16

func loadWord(at ir.Cursor, o op.Op, address int32) *ir.Value {
	v := at.Add(ir.RawLoad, o.Info().Result, at.I32(int64(address)))
	v.Op, v.Index = o, ownWords
	return v
}

func storeWord(at ir.Cursor, o op.Op, address int32, value *ir.Value) {
	v := at.Add(ir.RawStore, op.None, at.I32(int64(address)), value)
	v.Op, v.Index = o, ownWords
}

// stopUnless writes a guard that gives up the chunk.
func stopUnless(at ir.Cursor, condition *ir.Value, why ir.Reason) {
	guard := at.Add(ir.Guard, op.None, condition)
	guard.Imm, guard.Snapshot = 1, &ir.Snapshot{Reason: why, Frames: []ir.Frame{{Func: guard.Pos.Func, PC: guard.Pos.PC}}}
}

func minU(at ir.Cursor, a, b *ir.Value) *ir.Value { return at.Select(a, b, at.Op(op.I32LtU, a, b)) }

func maxU(at ir.Cursor, a, b *ir.Value) *ir.Value { return at.Select(a, b, at.Op(op.I32GtU, a, b)) }

// finishKernel makes the loop's copy run one chunk, and return a place for the verdict and then some outputs.
func (s *speculator) finishKernel(k *parallel.Kernel, steps map[*ir.Value]*ir.Value, in *roundInputs, outputs []*ir.Value) {
	k.Func.Speculative = true
	for _, v := range s.accesses {
		k.Copies[v].Exact = v.Kind == ir.Load && s.needsExactMarks(v)
	}
	at, chunk := k.Entry(), k.Pass(in.chunk)
	storeWord(at, op.I64Store, tilert.MemorySize, at.Op(op.I64Shl, at.Op(op.I64ExtendI32U, k.Pass(in.memory)), at.I64(16)))
	// Only the first tile is sure to see the loop's real data, so only it may go on for ever.
	storeWord(at, op.I64Store, s.layout.Fuel, at.Select(k.Pass(in.fuel), at.I64(math.MaxInt64), k.Rank))
	first := at.Op(op.I32Mul, k.Rank, chunk)
	s.startPhis(k, steps, in, first)

	if s.count != nil {
		k.Latch.KeepOnlySucc(k.Header)
	}
	latch := k.Header.SplitEdge(k.Header.PredIndex(k.Latch))
	latch.Terminator().Kind, latch.Terminator().Args = ir.Branch, []*ir.Value{nil}
	latch.Succs, latch.Odds = append(latch.Succs, k.Trap(latch)), append(latch.Odds, 0)
	trips := minU(at, chunk, at.Op(op.I32Sub, k.Pass(in.left), first))
	parallel.EndAfter(k.Header, latch, trips, s.chunk)
	k.Return(latch.Succs[1], outputs)
	end := k.Exit.Terminator()
	k.Func.Results, end.Args = slices.Insert(k.Func.Results, 0, op.I32), slices.Insert(end.Args, 0, k.Rank)

	s.checkCounts(k, in, at.Op(op.I32Add, first, trips))
	s.passAmbient(k, in)
	k.Func.RemoveUnreachable()
	loop.MendFrequencies(k.Func)
	s.burnFuel(k)
}

// startPhis gives the header's phis their values for trip number first of the round.
func (s *speculator) startPhis(k *parallel.Kernel, steps map[*ir.Value]*ir.Value, in *roundInputs, first *ir.Value) {
	at, entry, back := k.Entry(), k.Header.PredIndex(k.Func.Entry()), k.Header.PredIndex(k.Latch)
	// The first tile is told its repeated values. It computes them in vain, from a trip that is sure to run.
	earlier, before := at.Op(op.I32Sub, first, at.Op(op.I32Ne, first, at.I32(0))), map[*ir.Value]*ir.Value{}
	for i, c := range s.carried {
		if c.role == induction {
			before[k.Copies[c.phi]] = advance(at, k.Pass(in.state[i]), steps[c.phi], earlier)
		}
	}
	for i, c := range s.carried {
		phi, now := k.Copies[c.phi], k.Pass(in.state[i])
		switch c.role {
		case induction:
			phi.Args[entry] = advance(at, now, steps[c.phi], first)
		case counting:
			phi.Args[entry] = at.Select(advance(at, now, phi.Args[back].Args[1], first), now, k.Rank)
		case reduction:
			phi.Args[entry] = c.Start(at, now, k.Rank)
		case repeated:
			phi.Args[entry] = at.Select(repeat(k, phi.Args[back], before), now, k.Rank)
		}
	}
}

// checkCounts makes sure that the floats which count end as the chunk from trip number next assumes.
func (s *speculator) checkCounts(k *parallel.Kernel, in *roundInputs, next *ir.Value) {
	at := ir.Before(k.Exit.Terminator())
	for i, c := range s.carried {
		if c.role == counting {
			last, bits := k.Copies[c.next], floatOps[c.phi.Type].bits
			assumed := advance(at, k.Pass(in.state[i]), last.Args[1], next)
			stopUnless(at, at.Op(equality[bits.Info().Result], at.Op(bits, last), at.Op(bits, assumed)), ir.ColdPath)
		}
	}
}

// passAmbient gives each tile its own copy of the globals, which a chunk must leave as it found them, as it does
// the pointer of the shadow stack.
func (s *speculator) passAmbient(k *parallel.Kernel, in *roundInputs) {
	for i, v := range s.ambient {
		passed := k.Pass(in.ambient[i])
		if !isGlobal(v) {
			for use := range k.Func.All {
				for j, arg := range use.Args {
					if sameAmbient(v, arg) {
						use.Args[j] = passed
					}
				}
			}
			continue
		}
		k.Entry().Add(ir.GlobalSet, op.None, passed).Index = v.Index
		at := ir.Before(k.Exit.Terminator())
		now := readAmbient(at, v)
		stopUnless(at, at.Op(equality[now.Type], now, passed), ir.ColdPath)
	}
}

// equality compares bits. A global of a kernel must have one of its types.
var equality = map[op.Type]op.Op{op.I32: op.I32Eq, op.I64: op.I64Eq}

func readAmbient(at ir.Cursor, like *ir.Value) *ir.Value {
	kind := like.Kind
	if kind == ir.GlobalSet {
		kind = ir.GlobalGet
	}
	v := at.Add(kind, ambientType(like))
	v.Index = like.Index
	return v
}

func ambientType(v *ir.Value) op.Type {
	if v.Kind == ir.GlobalSet {
		return v.Args[0].Type
	}
	return v.Type
}

// burnFuel bounds the inner loops, which stale data could keep going. A counted one pays for its trips in advance.
func (s *speculator) burnFuel(k *parallel.Kernel) {
	a := loop.Analyze(k.Func)
	writer := a.Writer()
	for _, l := range a.Forest.Loops {
		if trips, known := a.ConstantTrips(l); l.Header == k.Header || known && trips <= maxFreeTrips {
			continue
		}
		at := ir.Before(l.Header.Terminator())
		trips := at.I64(1)
		if count := a.Counted(l); count != nil && len(a.Shape(l).SideExits) == 0 {
			at = ir.Before(a.Shape(l).Preheader.Terminator())
			counted, valid := count.Emit(at, func(outer *ir.Loop) *ir.Value { return writer.Write(at, loop.Counter(outer)) })
			trips = at.Select(counted, at.I64(1<<40), valid)
		}
		fuel := at.Op(op.I64Sub, loadWord(at, op.I64Load, s.layout.Fuel), trips)
		storeWord(at, op.I64Store, s.layout.Fuel, fuel)
		stopUnless(at, at.Op(op.I64GeS, fuel, at.I64(0)), ir.TripsApart)
	}
}
