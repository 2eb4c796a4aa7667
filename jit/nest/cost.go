package nest

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/jit/loop"
	"github.com/rawvm/rawvm/target/mesh"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

// A model is what the choice of an order needs to know of the target.
type model struct {
	// line is the bytes of a cache line, and room those that a nest can count on finding again.
	line, room int64
	// sums is how many values an inner loop may carry, and size how many operations it may have.
	sums, size int64
	// lanes is the most to jam, for a loop with one level of loops inside it and for one with two.
	lanes [2]int64
	tiles int64
	// issue is the operations that start in a cycle.
	issue float64
	// timing gives latencies, in which the host is much like the default machine.
	timing mesh.Machine
	// streams says that the nest will be given direct buffers and have its loads reused.
	streams bool
}

func newModel(m *mesh.Machine) *model {
	if m == nil {
		return &model{line: 64, room: 192 << 10, sums: 8, size: 96, lanes: [2]int64{8, 1}, tiles: 1, issue: 4, timing: mesh.DefaultMachine()}
	}
	layout := tilert.NewLayout(m)
	return &model{
		line: tilert.LineBytes, room: int64(layout.DataEnd - layout.DataStart), sums: int64(m.IntRegs / 4), size: 200,
		lanes: [2]int64{4, 4}, tiles: int64(m.Tiles()), issue: 1, timing: *m, streams: true,
	}
}

const (
	// minTrips is the fewest trips of a loop that is worth moving inwards, or of a tile.
	minTrips = 8
	// minInnerTrips is the fewest of an inner loop that is worth jamming, and would not be unrolled completely.
	minInnerTrips = 12
	// minGain is the share of its time that a jam must save.
	minGain = 0.1
	// bufferedTrips is how many trips' bytes direct buffers hold at once.
	bufferedTrips = 4
)

// traffic is the bytes of new lines that the accesses need on a trip of a loop.
func (m *model) traffic(n *Nest, l *ir.Loop) (bytes int64) {
	for _, g := range n.arrays() {
		bytes += min(abs(g.leader.stride(l)), m.line)
	}
	return bytes
}

// prefersInterchange reports whether a band walks its arrays across their rows.
func (m *model) prefersInterchange(b *Band) bool {
	return b.Inner.Loop.IsInnermost() && b.expectedTrips() >= minTrips && 2*m.traffic(b.Nest, b.Loop) < m.traffic(b.Nest, b.Inner.Loop)
}

// tileFor is the largest tile whose lines are still cached when the outer loop's next trip wants them again, or zero
// if the whole inner loop's are, or none's. Tiles leave the outer loop no checkpoint, and so no direct buffers.
func (m *model) tileFor(b *Band) int64 {
	inner, arrays := b.Inner.Loop, b.arrays()
	fits := func(trips int64) bool {
		var bytes int64
		for _, g := range arrays {
			if x := g.leader; abs(x.stride(b.Loop)) < m.line {
				touched := m.occupies(m.line, x.stride(inner), trips)
				for _, l := range x.Loops[2:] {
					touched = m.occupies(touched, x.stride(l), b.trips[l])
				}
				bytes += touched
			}
		}
		return bytes <= m.room
	}
	if all := b.trips[inner]; !m.streams && b.expectedTrips() >= minTrips && !fits(all) {
		for trips := min(all/2, m.room/m.line) / minTrips * minTrips; trips > 0; trips -= minTrips {
			if all%trips == 0 && fits(trips) {
				return trips
			}
		}
	}
	return 0
}

// occupies is how much of the cache some bytes take when they recur at a stride. Strides that are multiples of a
// large power of two reach only some of its sets.
func (m *model) occupies(bytes, stride, trips int64) int64 {
	const pageBytes = 4096
	stride = abs(stride)
	return min(bytes+(trips-1)*min(stride, max(bytes, min(stride&-stride, pageBytes))), maxReach)
}

// busiest is the innermost loop whose header runs most often.
func (n *Nest) busiest() (best *ir.Loop) {
	for _, b := range n.Blocks {
		if l := n.analysis.Forest.Headed(b); l != nil && l.IsInnermost() && (best == nil || b.Freq > best.Header.Freq) {
			best = l
		}
	}
	return best
}

// lanesFor is the number of lanes that is worth jamming, or 1. The outermost loop to be jammed is the one that is
// likely to be spread over the tiles.
func (m *model) lanesFor(j *jam, outermost bool) int64 {
	inner := j.busiest()
	height := inner.Depth - j.Loop.Depth
	if height > len(m.lanes) || j.trips[inner] < minInnerTrips {
		return 1
	}
	trips, constant := j.trips[j.Loop]
	if !constant {
		trips = j.expectedTrips() / 2
	}
	body := m.measure(j, inner)
	alone := m.cycles(j, body, 1)
	best, least := int64(1), alone*(1-minGain)
	for lanes := int64(2); lanes <= min(m.lanes[height-1], trips); lanes++ {
		if lanes*body.sums > m.sums || lanes*(body.operations+int64(len(body.accesses))) > m.size || !m.buffersHold(j, lanes) || !j.allows(lanes) {
			break
		}
		cycles := m.cycles(j, body, lanes)
		if constant {
			// What is left over runs slowly, and makes the nest twice as long.
			cycles += alone * (2*float64(trips%lanes)/float64(trips) + float64(min(trips%lanes, 1))*minGain/3)
		}
		if outermost && constant {
			cycles *= m.imbalance(trips/lanes) / m.imbalance(trips)
		}
		if cycles < least || cycles == least && best > 1 {
			best, least = lanes, cycles
		}
	}
	return best
}

// imbalance is how much longer some trips take on the tiles than an equal share of them would. The last tile may
// have one more, and each waits for about a quarter of a trip before its first bytes arrive.
func (m *model) imbalance(trips int64) float64 {
	if m.tiles == 1 {
		return 1
	}
	return float64((4*((trips+m.tiles-1)/m.tiles)+1)*m.tiles) / float64(4*trips)
}

// buffersHold reports whether a nest that could be streamed by its outer loop still can be.
func (m *model) buffersHold(j *jam, lanes int64) bool {
	var halo, fresh int64
	for _, g := range j.arrays() {
		stride := abs(g.leader.stride(j.Loop))
		halo, fresh = halo+max(g.high-g.low-stride, 0), fresh+stride*bufferedTrips
	}
	return !m.streams || halo+fresh > m.room || halo+fresh*lanes <= m.room
}

// A body is what one trip of an innermost loop does, apart from counting.
type body struct {
	loop     *ir.Loop
	accesses []*Access
	// sums counts the values that it carries, and recurrence is the longest latency from one to its next.
	operations, sums, recurrence int64
}

func (m *model) measure(j *jam, l *ir.Loop) *body {
	b, shape := &body{loop: l}, j.analysis.Shape(l)
	for _, x := range j.Accesses {
		if slices.Contains(x.Loops, l) {
			b.accesses = append(b.accesses, x)
		}
	}
	ready := map[*ir.Value]int64{}
	for _, phi := range l.Header.Phis {
		if _, counts := j.analysis.Step(phi); !counts {
			ready[phi], b.sums = 0, b.sums+1
		}
	}
	data := map[*ir.Value]bool{}
	for _, block := range shape.Blocks {
		for _, v := range block.Values {
			for _, arg := range v.Args {
				if at, carried := ready[arg]; carried && v.Kind == ir.Compute {
					ready[v] = max(ready[v], at+int64(m.timing.UnitLatency(v.Op.Info().Unit)))
				}
				data[v] = data[v] || data[arg] || arg.Kind == ir.Load
			}
			if data[v] && !v.IsAccess() {
				b.operations++
			}
		}
	}
	for _, phi := range l.Header.Phis {
		b.recurrence = max(b.recurrence, ready[shape.Next(phi)])
	}
	return b
}

// cycles estimates the time of one lane's trip of the inner loop.
func (m *model) cycles(j *jam, b *body, lanes int64) float64 {
	// A load is free if its bytes are touched anyway: in this trip, or with direct buffers in a neighbouring one.
	var made []loop.Linear
	for lane := range int32(lanes) {
		for _, x := range b.accesses {
			address, stride := x.Address.Plus(lane, loop.Linear{Const: x.Address.Stride(j.Loop)}), x.stride(b.loop)
			if x.Writes() || !slices.ContainsFunc(made, func(other loop.Linear) bool {
				gap := int64(address.Const - other.Const)
				near := gap == 0 || stride != 0 && gap%stride == 0 && abs(gap/stride) <= 2
				return near && (m.streams || !j.varies[x.Value]) && other.SameTerms(address)
			}) {
				made = append(made, address)
			}
		}
	}
	return max(float64(int64(len(made))+lanes*b.operations)/m.issue, float64(b.recurrence)) / float64(lanes)
}
