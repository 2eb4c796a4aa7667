package sim

import (
	"unsafe"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/target/mesh"
)

// tally is what a path has cost that the tile's counters do not show yet. Its operand stalls are the remainder.
//
// A tally is a constant of each place in a region. Where paths meet, the first one found sets it, and the others add
// their difference to the counters. The hottest path through a loop thus counts once a trip.
type tally struct{ cycles, instructions, penalty, probed int64 }

// regionExit is a way from a region back to Go, which finishes the bookkeeping.
type regionExit struct {
	state
	tally
	// patience counts down the times that an exit to code which had never run is taken.
	patience int32
	region   *region
}

// noExit is what host code returns when it finds no host code to chain to. It has left the tile up to date.
const noExit = 0

// sliceLength locates the length of a slice, relative to its address.
const sliceLength = unsafe.Sizeof(uintptr(0))

type regionEmitter struct {
	lowering
	engine *fastEngine
	region *region
	tally  tally
	at     *node // that is being emitted
	// waiting are the blocks that are still to be emitted, and meetings those where paths meet.
	waiting  []resumption
	meetings map[*node]resumption
}

// resumption is a block that goes on with a node, or with one of its ways.
type resumption struct {
	block *ir.Block
	tally tally
	node  *node
	fork  fork
	way   int
}

// loopTrips is how often a loop is assumed to go round.
const loopTrips = 8

func (e *fastEngine) emitRegion(t *tile, r *region, root *node) *ir.Func {
	x := &regionEmitter{lowering: lowering{emitter: newEmitter(t), tile: t}, engine: e, region: r, meetings: map[*node]resumption{}}
	x.leaveIf = func(condition *ir.Value) { x.exitIf(condition, x.newExit(x.at)) }
	if x.at = root; !root.isHead {
		x.checkTime()
	}
	x.checkCache(root.pc)
	for n := root; ; {
		for n != nil {
			n = x.arrive(n)
		}
		if len(x.waiting) == 0 {
			return x.finish()
		}
		next := x.waiting[len(x.waiting)-1]
		x.waiting = x.waiting[:len(x.waiting)-1]
		x.enter(next.block)
		x.at, x.tally = next.node, next.tally
		x.follow(next.fork, next.way == 0)
		n = x.take(next.way)
	}
}

func (x *regionEmitter) newExit(n *node) int {
	e := x.engine
	exit := regionExit{state: n.state, tally: x.tally, region: x.region}
	if n.ending == isUnmet {
		exit.patience = x.region.patience
	}
	e.exits = append(e.exits, exit)
	return len(e.exits) - 1
}

// checkTime leaves unless the tile's turn lasts until the next check.
func (x *regionEmitter) checkTime() {
	end := x.plus(x.get(addressOf(&x.tile.clock), op.I64), x.tally.cycles+x.at.span)
	x.leaveIf(x.compute(op.I64GtS, end, x.get(addressOf(&x.tile.until), op.I64)))
}

// pay brings the counters up to where they lack only another tally.
func (x *regionEmitter) pay(left tally) {
	t := x.tile
	x.add(addressOf(&t.clock), x.tally.cycles-left.cycles)
	x.add(addressOf(&t.instructions), x.tally.instructions-left.instructions)
	x.add(addressOf(&t.stalls[branchStall]), x.tally.penalty-left.penalty)
	x.count(x.region.probed, x.tally.probed-left.probed)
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
		x.exit(x.newExit(n))
		return nil
	}
	if meeting, ok := x.meetings[n]; ok {
		x.pay(meeting.tally)
		x.block.Jump(meeting.block)
		return nil
	}
	if n.preds > 1 {
		b := x.newBlock(x.block.Freq)
		x.meetings[n] = resumption{block: b, tally: x.tally}
		x.block.Jump(b)
		if x.enter(b); n.isHead {
			b.Freq *= loopTrips
			x.checkTime()
		}
	}

	in := &x.engine.code[n.pc]
	if len(n.ways) == 1 {
		return x.take(0)
	}
	f, order := x.fork(in), n.hottestFirst()
	sides := [2]*ir.Block{x.newBlock(x.block.Freq * n.ways[0].odds), x.newBlock(x.block.Freq * n.ways[1].odds)}
	x.block.Branch(f.condition, sides[0], sides[1], n.ways[0].odds)
	x.waiting = append(x.waiting, resumption{sides[order[1]], x.tally, n, f, order[1]})
	x.proceed(sides[order[0]])
	x.follow(f, order[0] == 0)
	return x.take(order[0])
}

// take emits the current node's instruction as it goes one way, and returns the node that follows.
func (x *regionEmitter) take(number int) *node {
	n, t := x.at, x.tile
	in, w := &x.engine.code[n.pc], n.ways[number]
	var target *ir.Value
	switch {
	case number == 1:
	case len(n.ways) == 1 && in.Guard != mesh.NoReg:
		x.lowerGuarded(in)
	case in.Kind == mesh.Wait:
		x.catchUp()
		x.leaveIf(x.compute(op.I64Ne, x.get(addressOf(&t.dma.transfers)+sliceLength, op.I64), x.i64(0)))
	default:
		if x.lower(in); in.isIndirect() {
			target = x.target(in)
			x.leaveIf(x.compute(op.I64GeU, target, x.get(addressOf(&t.entries)+sliceLength, op.I64)))
		}
		x.link(in, n.pc)
	}

	x.tally.cycles += w.cycles
	x.tally.penalty += w.penalty
	x.tally.instructions++
	if in.probe != 0 {
		if issues := x.engine.probes.sets[in.probe].issues; issues == x.region.probed {
			x.tally.probed++
		} else {
			x.count(issues, 1)
		}
	}
	if target != nil {
		x.chain(target)
	} else if x.at = w.to; w.to.ending == goesOn && !t.cache.sameBlock(n.pc, w.to.pc) {
		x.checkCache(w.to.pc)
	}
	return w.to
}

// chain goes on with the host code for an address.
func (x *regionEmitter) chain(pc *ir.Value) {
	x.pay(tally{})
	x.rawStore(op.I32Store, x.base, int64(addressOf(&x.tile.pc)-x.origin), x.as(pc, op.I32))
	table, offset := x.get(addressOf(&x.tile.entries), op.I64), int64(8*pc.Imm)
	if pc.Kind != ir.Const {
		table, offset = x.compute(op.I64Add, table, x.compute(op.I64Shl, pc, x.i64(3))), 0
	}
	x.block.Add(ir.TailJump, op.None, x.base, x.rawLoad(op.I64Load, table, offset))
}
