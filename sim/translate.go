package sim

import (
	"unsafe"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/target/mesh"
)

// Regions hand each other five registers: the tile, its two tallies, its memory, and the pc, which only the stand-in
// for a missing region looks at. They return an exit and the tallies.
var (
	regionParams  = []op.Type{op.I64, op.I64, op.I64, op.I64, op.I32}
	regionResults = []op.Type{op.I32, op.I64, op.I64}
)

// tallies count what a tile has done since it entered host code. Each of the two words packs two counts, the lower of
// which stays below 1<<tallyBits in a turn, so that a path pays with two additions of small constants.
//
// time has the clock less the end of the turn, above the issues of one probe set. work has branch stalls
// above instructions. Operand stalls are the remainder of the clock.
type tallies struct{ time, work int64 }

const tallyBits = 21

func newTallies(cycles, probed, penalty, instructions int64) tallies {
	return tallies{cycles<<tallyBits + probed, penalty<<tallyBits + instructions}
}

func (t tallies) counts() (cycles, probed, penalty, instructions int64) {
	const mask = 1<<tallyBits - 1
	return t.time >> tallyBits, t.time & mask, t.work >> tallyBits, t.work & mask
}

func (t tallies) plus(u tallies) tallies { return tallies{t.time + u.time, t.work + u.work} }

// regionExit is a way from a region back to Go, which finishes the bookkeeping.
type regionExit struct {
	state
	// patience counts down the times that an exit to code which had never run is taken.
	patience int32
	debt     tallies
	region   *region
}

// noExit is what the stand-in for a missing region returns.
const noExit = 0

// sliceLength locates the length of a slice, relative to its address.
const sliceLength = unsafe.Sizeof(uintptr(0))

// regionEmitter may run beside the simulation, so it reads only its order and what never changes in the machine.
type regionEmitter struct {
	lowering
	*regionOrder
	// debt is what the path has cost that the tallies in registers do not show yet. It is a constant of each place.
	// Where paths meet, the first one sets it and the others pay the difference, so a loop's hottest path pays once a trip.
	debt tallies
	at   *node // that is being emitted
	// waiting are the other sides of branches, and meetings the blocks where paths meet.
	waiting  []resumption
	meetings map[*node]resumption
}

// resumption is a block that goes on with a node, or with one of its ways.
type resumption struct {
	block   *ir.Block
	debt    tallies
	carried [2]*ir.Value
	node    *node
	fork    fork
	way     int
}

// loopTrips is how often a loop is assumed to go round.
const loopTrips = 8

func newRegionLowering(t *tile) lowering {
	x := newEmitter(t, regionParams, regionResults)
	params := x.block.Values
	x.carried = []*ir.Value{params[1], params[2]}
	return lowering{emitter: x, tile: t, memory: params[3]}
}

func (l *lowering) setPC(pc *ir.Value) {
	l.rawStore(op.I32Store, l.base, int64(addressOf(&l.tile.pc)-l.origin), pc)
}

// emitStandIn makes the code that regions chain to where there is no region.
func emitStandIn(t *tile) *ir.Func {
	l := newRegionLowering(t)
	l.setPC(l.block.Values[len(regionParams)-1])
	l.exit(noExit)
	return l.finish()
}

func (o *regionOrder) emit() *ir.Func {
	x := &regionEmitter{lowering: newRegionLowering(o.runner), regionOrder: o, meetings: map[*node]resumption{}}
	x.leaveIf = func(condition *ir.Value) { x.exitIf(condition, x.newExit()) }
	if x.at = o.root; !o.root.isHead {
		x.checkTime()
	}
	for n := o.root; ; {
		for n != nil {
			n = x.arrive(n)
		}
		if len(x.waiting) == 0 {
			return x.finish()
		}
		next := x.waiting[len(x.waiting)-1]
		x.waiting = x.waiting[:len(x.waiting)-1]
		x.enter(next.block)
		x.at, x.debt = next.node, next.debt
		copy(x.carried, next.carried[:])
		x.follow(next.fork, next.way == 0)
		n = x.take(next.way)
	}
}

func (x *regionEmitter) newExit() int {
	exit := regionExit{state: x.at.state, debt: x.debt, region: x.region}
	if x.at.ending == isUnmet {
		exit.patience = x.patience
	}
	x.exits = append(x.exits, exit)
	return x.firstExit + len(x.exits) - 1
}

// checkTime leaves unless the tile's turn lasts until the next check.
func (x *regionEmitter) checkTime() {
	x.leaveIf(x.compute(op.I64GeS, x.carried[0], x.i64((1-x.at.span)<<tallyBits-x.debt.time)))
}

// pay brings the tallies up to where they lack only another debt.
func (x *regionEmitter) pay(left tallies) {
	x.carried[0] = x.plus(x.carried[0], x.debt.time-left.time)
	x.carried[1] = x.plus(x.carried[1], x.debt.work-left.work)
}

func (x *regionEmitter) jump(meeting resumption) {
	x.pay(meeting.debt)
	for i, phi := range meeting.block.Phis {
		phi.Args = append(phi.Args, x.carried[i])
	}
	x.block.Jump(meeting.block)
}

// arrive emits a node, unless it has been already. It returns the node that comes next in the same block, if any.
func (x *regionEmitter) arrive(n *node) *node {
	x.at = n
	if n.preds > 1 || n.ending != goesOn {
		x.catchUp()
	}
	switch n.ending {
	case chains:
		x.chain(x.i64(int64(n.pc)))
		return nil
	case steps, isUnmet:
		x.exit(x.newExit())
		return nil
	}
	if n.preds > 1 {
		meeting, isMade := x.meetings[n]
		if isMade {
			x.jump(meeting)
			return nil
		}
		meeting = resumption{block: x.newBlock(x.block.Freq), debt: x.debt}
		for range x.carried {
			meeting.block.AddPhi(op.I64)
		}
		x.meetings[n] = meeting
		x.jump(meeting)
		copy(x.carried, meeting.block.Phis)
		if x.enter(meeting.block); n.isHead {
			x.block.Freq *= loopTrips
			x.checkTime()
		}
	}
	if len(n.ways) == 1 {
		return x.take(0)
	}

	var f fork
	if n.isUnfetched {
		x.catchUp()
		f.condition = x.compute(op.I32Eqz, x.misses(n.pc))
	} else {
		f = x.fork(&n.in)
	}
	order := n.hottestFirst()
	sides := [2]*ir.Block{x.newBlock(x.block.Freq * n.ways[0].odds), x.newBlock(x.block.Freq * n.ways[1].odds)}
	x.block.Branch(f.condition, sides[0], sides[1], n.ways[0].odds)
	x.waiting = append(x.waiting, resumption{sides[order[1]], x.debt, [2]*ir.Value(x.carried), n, f, order[1]})
	x.proceed(sides[order[0]])
	x.follow(f, order[0] == 0)
	return x.take(order[0])
}

// take emits the current node as it goes one way, and returns the node that follows.
func (x *regionEmitter) take(number int) *node {
	n, t := x.at, x.tile
	in, w := &n.in, n.ways[number]
	var target *ir.Value
	switch {
	case n.isUnfetched:
		x.fetch(number)
		return w.to
	case number == 1:
	case !x.region.mode.canTranslate(in):
		x.catchUp()
		x.leaveIf(x.isSet(in.Guard))
	case len(n.ways) == 1 && in.Guard != mesh.NoReg:
		x.lowerGuarded(in)
	case in.Kind == mesh.Wait:
		// Transfers that have ended may stay listed, since nothing but the reference engine's check can tell.
		x.catchUp()
		x.awaitTransfer(x.get(addressOf(&t.dma.ends[in.tag]), op.I64), w)
	case in.isPostable:
		x.catchUp()
		x.post(in, w)
	case in.Kind == mesh.Receive:
		x.catchUp()
		x.receive(in, x.now(w.cycles-1))
	case in.Kind == mesh.Send:
		x.catchUp()
		x.send(in, x.now(w.cycles-1))
	default:
		if x.lower(in); in.isIndirect() {
			target = x.target(in)
			x.leaveIf(x.compute(op.I64GeU, target, x.get(addressOf(&t.entries)+sliceLength, op.I64)))
		}
		x.link(in, n.pc)
	}

	isTallied := n.issues != nil && n.issues == x.tallied
	if n.issues != nil && !isTallied {
		x.count(n.issues, 1)
	}
	x.debt = x.debt.plus(newTallies(w.cycles, int64(truth(isTallied)), w.penalty, 1))
	if target != nil {
		x.chain(target)
	}
	return w.to
}

// fetch sees to the instruction cache. A lonely region takes a miss in its stride, without even a branch unless
// results are on their way, since in a large program every few blocks miss.
func (x *regionEmitter) fetch(way int) {
	n, t := x.at, x.tile
	hasBranched := len(n.ways) == 2
	switch {
	case hasBranched && way == 0:
	case !x.region.mode.isLonely || !hasBranched && n.pending != pending{}:
		x.checkCache(n.pc)
	default:
		port := t.sim.dram.portOf(t.cache.blockAddress(n.pc))
		misses, total := x.i64(1), addressOf(&t.fetches[port])
		if !hasBranched {
			misses = x.as(x.misses(n.pc), op.I64)
		}
		offset, tag := x.tag(n.pc)
		x.rawStore(op.I32Store, x.memory, offset, tag)
		x.set(total, x.compute(op.I64Add, x.get(total, op.I64), misses))
		cycles := x.compute(op.I64Mul, misses, x.i64(t.sim.dram.lonelyFetch(&t.part, port)<<tallyBits))
		x.carried[0] = x.compute(op.I64Add, x.carried[0], cycles)
	}
}

// chain goes on with the host code for an address.
func (x *regionEmitter) chain(pc *ir.Value) {
	x.pay(tallies{})
	table, offset := x.get(addressOf(&x.tile.entries), op.I64), int64(8*pc.Imm)
	if pc.Kind != ir.Const {
		table, offset = x.compute(op.I64Add, table, x.compute(op.I64Shl, pc, x.i64(3))), 0
	}
	x.block.Add(ir.TailJump, op.None,
		x.base, x.carried[0], x.carried[1], x.memory, x.as(pc, op.I32), x.rawLoad(op.I64Load, table, offset))
}
