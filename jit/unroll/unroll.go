package unroll

import (
	"math"
	"math/bits"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/loop"
	"github.com/rawvm/rawvm/jit/pass"
)

// A goal is the size that a body is unrolled up to, and the most copies for that.
type goal struct{ size, copies int }

var (
	// A tile pays for every instruction of the loop's control, and needs independent work to fill its latencies.
	meshGoal = goal{160, 16}
	// The host overlaps trips by itself.
	hostGoal = goal{32, 4}
)

const (
	// minGroups is how many unrolled trips a loop must be expected to make when a loop for the rest is needed.
	minGroups = 3
	// minShare is the share of a region's busiest block below which a loop is not worth its code.
	minShare = 0.01
)

// A plan unrolls a loop by copies. If its trips are constant, the first few are peeled to leave a multiple.
type plan struct {
	loop   *ir.Loop
	peeled int
	split  loop.Split
}

// Unroll makes innermost counted loops run several trips for each test.
func Unroll(c *pass.Context, f *ir.Func) {
	a := loop.Analyze(f)
	var busiest float32
	for _, l := range a.Forest.Loops {
		busiest = max(busiest, l.Header.Freq)
	}
	p := planner{Context: c, analysis: a, writer: a.Writer(), room: codeSize(c) / 4}
	var plans []*plan
	var loops []*ir.Loop
	for _, l := range a.Forest.Loops {
		if !l.IsInnermost() || l.Header.Freq < minShare*busiest || !worthCopying(a, l) {
			continue
		}
		if next := p.plan(l); next != nil {
			plans, loops = append(plans, next), append(loops, l)
		}
	}
	if len(plans) == 0 {
		return
	}
	a.Close(loops)
	for _, p := range plans {
		copier := a.Copier(p.loop)
		for range p.peeled {
			copier.TripWithoutTest()
		}
		copier.Split(p.split)
	}
	f.RemoveUnreachable()
	c.Untidy, c.Unrolled = true, true
}

type planner struct {
	*pass.Context
	analysis *loop.Analysis
	writer   *loop.Writer
	room     int
}

func (p *planner) plan(l *ir.Loop) *plan {
	shape, count := p.analysis.Shape(l), p.analysis.Counted(l)
	if count == nil {
		return nil
	}
	want, body := meshGoal, 0
	if p.Machine == nil {
		want = hostGoal
	}
	for _, b := range shape.Blocks {
		for _, v := range b.Values {
			body += size(p.Context, v)
		}
	}
	if len(shape.Blocks) > 1 {
		want.size /= 4 // only the test is saved, since the copies do not mingle
	}
	body = max(body-2, 1)
	most := min(min(want.size, p.room)/body, want.copies)
	var made *plan
	if trips, known := p.analysis.ConstantTrips(l); known {
		made = p.planConstant(l, trips, most)
	} else {
		made = p.planCounted(l, count, min(most, int(min(shape.Trips(), math.MaxInt16))/minGroups))
	}
	if made != nil {
		p.room -= body * (made.split.Copies + made.peeled)
		p.Logf("%v is unrolled %d times, with %d trips peeled", p.Name(l), made.split.Copies, made.peeled)
	}
	return made
}

// pace is the stride of some address in a loop. Counting in those bytes lets the test share that variable.
func (p *planner) pace(l *ir.Loop) int64 {
	const longest = 1 << 16
	for _, v := range l.Header.Values {
		if v.IsAccess() {
			if stride := int64(p.analysis.Address(v).Stride(l)); stride != 0 && max(stride, -stride) <= longest {
				return stride
			}
		}
	}
	return 1
}

func (p *planner) planConstant(l *ir.Loop, trips int64, most int) *plan {
	pace := p.pace(l)
	copies := min(int64(most), trips/2)
	if copies < 2 || trips*max(pace, -pace) > math.MaxInt32 {
		return nil
	}
	for n := copies; n >= 2 && 2*n > copies; n-- {
		if trips%n == 0 {
			copies = n
			break
		}
	}
	at := ir.Before(p.analysis.Shape(l).Preheader.Terminator())
	return &plan{loop: l, peeled: int(trips % copies), split: loop.Split{
		Limit: at.I32(trips / copies * copies * pace), Step: int32(copies * pace), Left: at.I32(0),
		Copies: int(copies), Trips: float32(trips / copies),
	}}
}

func (p *planner) planCounted(l *ir.Loop, count *loop.Count, most int) *plan {
	if most < 2 {
		return nil
	}
	copies := 1 << (bits.Len(uint(most)) - 1)
	shape, pace := p.analysis.Shape(l), p.pace(l)
	at := ir.Before(shape.Preheader.Terminator())
	trips, valid := count.Emit(at, p.writer.Counters(at))
	// A count that cannot be relied on, or whose bytes would wrap, leaves every trip to the old loop.
	valid = at.Op(op.I32And, valid, at.Op(op.I64LeU, trips, at.I64(math.MaxInt32/max(pace, -pace))))
	trips = at.Op(op.I32WrapI64, trips)
	limit := at.Op(op.I32Mul, at.Op(op.I32And, trips, at.I32(int64(-copies))), at.I32(pace))
	return &plan{loop: l, split: loop.Split{
		Limit: at.Add(ir.Select, op.I32, limit, at.I32(0), valid), Step: int32(int64(copies) * pace),
		Left:   at.Op(op.I32And, trips, at.I32(int64(copies-1))),
		Copies: copies, Trips: shape.Trips() / float32(copies), LeftTrips: float32(copies) / 2,
	}}
}
