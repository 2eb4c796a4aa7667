package tls

import (
	"math"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

// A ledger is what the lead tile has learnt of a loop. It lasts from one entry to the next, unless another loop
// takes its place in tile memory.
type ledger struct {
	// balance is what the rounds have gained, in the time of one trip on one tile.
	balance *ir.Value
	// most is the length of a chunk. It doubles after a whole round, up to room, and halves after any other.
	most, room *ir.Value
	// patience is how often a chunk's fuel has been doubled.
	patience *ir.Value
}

const (
	// A loop starts with credit for one lost round and a half, or for none if a trip takes more than heavyCycles:
	// then the loops inside it deserve their turn. It can save up for maxLostRounds.
	heavyCycles, maxLostRounds = 50_000, 16
	// A chunk's fuel is fuelMargin times the trips that its inner loops are expected to make, and leastFuel more.
	fuelMargin, leastFuel = 32, 1 << 12
)

func (l *ledger) words() []**ir.Value { return []**ir.Value{&l.balance, &l.most, &l.room, &l.patience} }

func (l *ledger) isSolvent(at ir.Cursor) *ir.Value { return at.Op(op.I32GeS, l.balance, at.I32(0)) }

// record gives the ledger's tile address, and the first word, by which it is known as this plan's.
func (s *speculator) record() (address int32, owner int64) {
	pos := s.shape.Latch.Terminator().Pos
	place := ir.Mix(0, uint64(s.analysis.Func.Index)) + uint64(len(s.Kernels))
	hash := ir.Mix(ir.Mix(ir.Mix(uint64(pos.Func), uint64(pos.PC)), place), math.Float64bits(s.work))
	return tilert.Ledgers + int32(place%tilert.NumLedgers)*tilert.LedgerBytes, int64(hash | 1)
}

func (p *plan) roundCost() int64 { return p.inTrips(float64(p.chunk)*p.tripCycles + p.overhead) }

func (p *plan) maxBalance() int64 { return p.inTrips(entryCycles) + maxLostRounds*p.roundCost() }

func (s *speculator) load(at ir.Cursor) ledger {
	credit := s.inTrips(entryCycles)
	if s.work < heavyCycles {
		credit += s.roundCost() * 3 / 2
	}
	l := ledger{at.I32(credit), at.I32(s.chunk), at.I32(s.room), at.I32(0)}
	address, owner := s.record()
	known := at.Op(op.I32Eq, loadWord(at, op.I32Load, address), at.I32(owner))
	for i, word := range l.words() {
		*word = at.Select(loadWord(at, op.I32Load, address+4+4*int32(i)), *word, known)
	}
	return l
}

func (s *speculator) save(at ir.Cursor, l ledger) {
	address, owner := s.record()
	storeWord(at, op.I32Store, address, at.I32(owner))
	for i, word := range l.words() {
		storeWord(at, op.I32Store, address+4+4*int32(i), *word)
	}
}

// loss is what it costs to leave some trips to the loop itself, which has lost its checkpoint. Inner loops keep theirs.
func (s *speculator) loss(at ir.Cursor, left *ir.Value) *ir.Value {
	const shift = 3
	if s.loop.IsInnermost() {
		return left
	}
	return at.Op(op.I32ShrU, at.Op(op.I32Add, left, at.I32(1<<shift-1)), at.I32(shift))
}

func (p *plan) fuel(at ir.Cursor, l ledger, chunk *ir.Value) *ir.Value {
	each := at.I64(int64(min(fuelMargin*p.innerTrips+1, math.MaxInt32)))
	fuel := at.Op(op.I64Add, at.Op(op.I64Mul, at.Op(op.I64ExtendI32U, chunk), each), at.I64(leastFuel))
	return at.Op(op.I64Shl, fuel, at.Op(op.I64ExtendI32U, l.patience))
}

// An outcome is how a round went: it committed done trips, in chunks of some length, and all of them if whole.
type outcome struct{ chunk, done, whole, cause *ir.Value }

// account enters a round, and says whether to try another. One that fails for want of room or fuel is not charged,
// since that will not happen again.
func (p *plan) account(at ir.Cursor, l ledger, o outcome) (next ledger, hopeful *ir.Value) {
	const fraction = 4
	is := func(why int64) *ir.Value { return at.Op(op.I32Eq, o.cause, at.I32(why)) }
	shrinks := at.Op(op.I32And, is(tilert.Overflowed), at.Op(op.I32GtU, o.chunk, at.I32(1)))
	cost := at.Op(op.I32ShrU, at.Op(op.I32Mul, o.chunk, at.I32(int64(p.tripCycles/p.work*(1<<fraction)))), at.I32(fraction))
	cost = at.Op(op.I32Add, cost, at.I32(p.inTrips(p.overhead)))
	full := maxU(at, at.I32(p.maxBalance()), at.Op(op.I32Mul, cost, at.I32(maxLostRounds)))
	cost = at.Select(at.I32(0), cost, at.Op(op.I32Or, shrinks, is(tilert.TooLong)))
	balance, half := at.Op(op.I32Sub, at.Op(op.I32Add, l.balance, o.done), cost), at.Op(op.I32ShrU, o.chunk, at.I32(1))

	next.balance = at.Select(balance, full, at.Op(op.I32LtS, balance, full))
	next.room = at.Select(half, l.room, shrinks)
	longer, shorter := maxU(at, l.most, at.Op(op.I32Shl, o.chunk, at.I32(1))), maxU(at, half, at.I32(p.leastChunk))
	next.most = minU(at, at.Select(longer, shorter, o.whole), next.room)
	next.patience = at.Op(op.I32Add, l.patience, at.Op(op.I32Mul, is(tilert.TooLong), at.I32(3)))
	return next, at.Op(op.I32And, next.isSolvent(at), at.Op(op.I32Or, shrinks, at.Op(op.I32Ne, o.done, at.I32(0))))
}
