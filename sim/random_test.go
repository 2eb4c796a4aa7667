package sim

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/target/mesh"
)

var seeds = flag.Int("seeds", 24, "the number of random programs to compare the engines on")

// generator writes a random program in which all tiles run one loop. It appends each exchange to the programs of
// all the parts involved at once, so they agree on an order and cannot deadlock.
//
// r0 is zero, r1 to r8 hold data, r9 to r11 addresses, r12 a return address and r13 the trips left. Loads and
// stores use the first 4 KiB of tile memory, and transfers a buffer for each tag after that.
type generator struct {
	*rand.Rand
	m               mesh.Machine
	tiles, switches []strings.Builder
	cold            strings.Builder // tile code off the main path
	labels          int
	// spread makes the other tiles behave as the compiler's workers do: they only compute and exchange words.
	spread bool
}

func (g *generator) emit(tile int, format string, args ...any) {
	fmt.Fprintf(&g.tiles[tile], format+"\n", args...)
}

func (g *generator) label() string {
	g.labels++
	return fmt.Sprint("l", g.labels)
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) data() string      { return fmt.Sprint("r", 1+g.IntN(8)) }
func (g *generator) predicate() string { return fmt.Sprint("p", g.IntN(3)) }

func (g *generator) holding(t op.Type) string {
	if t == op.V128 {
		return fmt.Sprint("v", g.IntN(4))
	}
	return g.data()
}

func (g *generator) guard() string {
	if g.IntN(6) > 0 {
		return ""
	}
	return "(" + g.predicate() + ") "
}

func (g *generator) operation(want func(op.Op) bool) op.Op {
	for {
		o := op.Op(1 + g.IntN(int(op.Count)-1))
		if want(o) && (!o.Has(op.Vectors) || g.IntN(10) == 0) {
			return o
		}
	}
}

// compute gives an operation that cannot trap.
func (g *generator) compute() string {
	o := g.operation(func(o op.Op) bool { return !o.Has(op.Loads | op.Stores) })
	info := o.Info()
	name, operands := info.Name, []string{g.holding(info.Result)}
	for _, t := range info.Args {
		operands = append(operands, g.holding(t))
	}
	if len(info.Args) == 2 && info.Args[1] != op.F64 && !o.Has(op.Vectors) && g.IntN(3) == 0 {
		operands[2] = fmt.Sprint(pick(g, 0, 1, -1, 7, 64, int32(g.Uint32())))
	}
	if info.Lanes > 0 {
		operands = append(operands, fmt.Sprint(g.IntN(int(info.Lanes))))
	}
	if o.Has(op.Compares) {
		operands[0] = pick(g, operands[0], g.predicate(), "p0:p1", "p2:p0")
	}
	if o.Has(op.Traps) {
		name += ".spec"
	}
	return name + " " + strings.Join(operands, ", ")
}

func (g *generator) arithmetic() string {
	d, a, b := g.data(), g.data(), g.data()
	switch g.IntN(16) {
	case 0:
		return fmt.Sprintf("%s %s, %d", pick(g, "const", "const32"), d, int32(g.Uint32()))
	case 1:
		return fmt.Sprintf("consthi %s, %s, %d", d, a, g.Uint32())
	case 2:
		return fmt.Sprintf("field %s, %s, %d, %d, %d", d, a, g.IntN(64), 1+g.IntN(64), pick(g, 0, 3, g.IntN(64)))
	case 3:
		return fmt.Sprintf("test %s, %s, %s", pick(g, d, "p1", "p1:p2"), a, pick(g, b, "1", "-256"))
	case 4:
		return pick(g, "select "+d+", "+a+", "+b+", "+g.data(), "select v0, v1, v2, "+a)
	case 5:
		return pick(g, "move "+d+", "+a, "move p0, p2", "move v1, v3", "nop")
	case 6, 7, 8:
		return fmt.Sprintf("%s %s, %s, %s", pick(g, "i64.add", "i64.xor", "i64.mul", "i64.sub"), d, a, pick(g, b, "r13", "77777"))
	}
	return g.compute()
}

func (g *generator) access(tile int) {
	o := g.operation(func(o op.Op) bool { return o.Has(op.Loads | op.Stores) })
	g.emit(tile, "field r9, %s, %d, 11, 0", g.data(), g.IntN(8))
	address := pick(g, "[r9]", "[r9+77]", "[64]")
	if info := o.Info(); o.Has(op.Stores) {
		g.emit(tile, "%s%s %s, %s", g.guard(), o, address, g.holding(info.Args[1]))
	} else {
		g.emit(tile, "%s%s %s, %s", g.guard(), o, g.holding(info.Result), address)
	}
}

// miss imitates a software cache's check, with a slow path that transfers.
func (g *generator) miss(tile int) {
	slow, back, d := g.label(), g.label(), g.data()
	g.emit(tile, "field r9, %s, %d, 3, 0 | i64.eqz r9, r9 | field r9, r9, 0, 1, 30 | i64.load.spec %s, [r9+8]", pick(g, "r13", g.data()), g.IntN(3), d)
	g.emit(tile, "%s | %s:", pick(g, "check "+d+", "+slow, "test p3, r9, -4096 | (p3) jump "+slow), back)
	fmt.Fprintf(&g.cold, "%s: call r12, fetch | i64.load %s, [4096] | jump %s\n", slow, d, back)
}

func (g *generator) transfer(tile int) {
	tag := 1 + g.IntN(3)
	g.emit(tile, "wait %d | const r9, %d | i64.load %s, [r9] | i64.store [r9+8], %s", tag, 4096+1024*tag, g.data(), g.data())
	g.emit(tile, "field r10, %s, 0, 10, %d | const r11, %d", g.data(), g.IntN(3), pick(g, 0, 8, 128, g.IntN(500)))
	g.emit(tile, "%s%s", g.guard(), pick(g,
		fmt.Sprint("get r9, r10, r11, ", tag), fmt.Sprint("put r9, r10, r11, ", tag), fmt.Sprintf("putm r9, r10, r9, %d, %d", tag, g.IntN(300))))
}

func (g *generator) local(tile, depth int) {
	switch n := g.IntN(40); {
	case n < 4:
		g.access(tile)
	case n < 28 || g.spread && tile != 0:
		g.emit(tile, "%s", g.guard()+g.arithmetic())
	case n < 31:
		g.miss(tile)
	case n < 32:
		g.transfer(tile)
	case n < 33:
		g.emit(tile, "%s", pick(g, g.guard()+"call r12, stub", "const r9, leaf | "+g.guard()+"callr r12, r9, 0"))
	case n < 37 && depth < 2:
		over := g.label()
		g.emit(tile, "(%s) %s %s", g.predicate(), pick(g, "jump", "jump.likely"), over)
		for range g.IntN(5) {
			g.local(tile, depth+1)
		}
		g.emit(tile, "%s:", over)
	case n < 38 && depth == 0:
		again := g.label()
		g.emit(tile, "const r14, %d | %s:", 1+g.IntN(6), again)
		for range g.IntN(6) {
			g.local(tile, depth+1)
		}
		g.emit(tile, "i32.sub r14, r14, 1 | i32.ne p3, r14, 0 | (p3) jump.likely %s", again)
	case n < 39 && tile == 0:
		g.emit(tile, "field r9, r13, 0, 5, 0 | i32.eq p3, r9, %d | (p3) %s", g.IntN(32), pick(g, "halt 1", "halt 2", "i32.div_u r9, r9, r0"))
	}
}

// word sends a word from one tile to another over the static network, and perhaps to the tiles on the way.
func (g *generator) word(from, to int) {
	g.emit(from, "%s", pick(g, "move net, "+g.data(), "f64.mul net, r1, r2", "i64.add net, r3, r13", "i64.load net, [64]", "i32.lt_u net, r4, r5", "move net, p1"))
	take := func(tile int) {
		g.emit(tile, "%s", pick(g, "move "+g.data()+", net", "i64.xor r1, net, r2", "f64.add r3, net, net", "i64.store [72], net", "move p2, net", "i64x2.splat v0, net"))
	}
	in := mesh.Tile
	for at := from; ; {
		x, y := g.m.Position(at)
		toX, toY := g.m.Position(to)
		out := mesh.Tile
		switch {
		case x != toX:
			out = map[bool]mesh.Link{true: mesh.East, false: mesh.West}[x < toX]
		case y != toY:
			out = map[bool]mesh.Link{true: mesh.South, false: mesh.North}[y < toY]
		}
		fmt.Fprintf(&g.switches[at], "%v->%v", in, out)
		if out != mesh.Tile && g.IntN(5) == 0 {
			fmt.Fprintf(&g.switches[at], ", %v->tile", in)
			take(at)
		}
		g.switches[at].WriteString("\n")
		if out == mesh.Tile {
			take(at)
			return
		}
		dx, dy := out.Step()
		at, in = at+dx+dy*g.m.Width, out.Opposite()
	}
}

func (g *generator) message(from, to int) {
	words := 1 + g.IntN(min(4, g.m.MessageWords))
	g.emit(from, "const r9, %d | send r9, r%d, %d", to, 1+g.IntN(4), words)
	g.emit(to, "const r9, %d | %s r%d, r9, %d", from, pick(g, "recv", "sleep"), 1+g.IntN(4), words)
}

func (g *generator) body(length int) {
	n := len(g.tiles)
	for range length {
		switch a, b, k := g.IntN(n), g.IntN(n), g.IntN(20); {
		case k < 4 && n > 1:
			g.word(a, b)
		case k < 5 && (!g.spread || g.IntN(4) == 0):
			g.message(a, b)
		default:
			g.local(pick(g, 0, a), 0)
		}
	}
}

// program has the lead wake the others several times, and tell them after each trip whether there is another.
func (g *generator) program() string {
	n := g.m.Tiles()
	g.tiles, g.switches = make([]strings.Builder, n), make([]strings.Builder, n)
	g.emit(0, "const r15, %d | round: const r13, %d", 2+g.IntN(6), 1+g.IntN(90))
	for t := n - 1; t >= 0; t-- {
		if t > 0 {
			g.emit(0, "const r9, %d | const r10, work%[1]d | send r9, r10, 1", t)
			g.emit(t, "tile%d: sleep r9, r0, 1 | jumpr r9, 0 | work%[1]d:", t)
		}
		g.emit(t, "route enter%d", t)
		fmt.Fprintf(&g.switches[t], "enter%d:\n", t)
	}
	g.body(g.IntN(10))
	for t := range n {
		g.emit(t, "loop%d:", t)
		fmt.Fprintf(&g.switches[t], "turn%d:\n", t)
	}
	g.body(5 + g.IntN(30*n))
	g.emit(0, "i32.sub r13, r13, 1 | %s", pick(g,
		"i32.ne p3, r13, 0 | move net, p3 | (p3) jump.likely loop0",
		"i32.eqz p3, r13 | (p3) jump done | const net, 1 | jump loop0 | done: const net, 0",
		"i32.eqz p3, r13 | (p3) jump done | const net, 1 | jump loop0 | done: const net, 0"))
	for t := range n {
		g.verdict(t)
	}
	g.body(g.IntN(10))
	g.emit(0, "abandon: i32.sub r15, r15, 1 | i32.ne p3, r15, 0 | (p3) jump round | halt 0")

	var text strings.Builder
	for t := range n {
		text.WriteString(g.tiles[t].String())
		if t > 0 {
			fmt.Fprintf(&text, "jump tile%d\n", t)
		}
		fmt.Fprintf(&text, ".switch\n%sstop\n.tile\n", &g.switches[t])
	}
	fmt.Fprintf(&text, `%s
		stub: jump leaf
		leaf: %s | jumpr r12, 0
		other: %s | jumpr r12, 0
		fetch: const r9, 4096 | field r10, r1, 0, 5, 7 | const r11, 128 | get r9, r10, r11, 0 | wait 0 | jumpr r12, 0`,
		&g.cold, g.arithmetic(), g.arithmetic())
	return text.String()
}

// verdict broadcasts the lead's word along row 0 and down each column.
func (g *generator) verdict(tile int) {
	x, y := g.m.Position(tile)
	from := mesh.North
	if y == 0 {
		from = map[bool]mesh.Link{true: mesh.Tile, false: mesh.West}[x == 0]
	}
	moves := &g.switches[tile]
	if y == 0 && x+1 < g.m.Width {
		fmt.Fprintf(moves, "%v->east, ", from)
	}
	if y+1 < g.m.Height {
		fmt.Fprintf(moves, "%v->south, ", from)
	}
	if tile > 0 {
		fmt.Fprintf(moves, "%v->tile, ", from)
		g.emit(tile, "i32.ne p3, net, 0 | (p3) jump.likely loop%d", tile)
	}
	fmt.Fprintf(moves, "if.likely %v turn%d\n", from, tile)
}

func (g *generator) machine() mesh.Machine {
	m := mesh.DefaultMachine()
	m.Width, m.Height = pick(g, 1, 2, 2, 3, 4), pick(g, 1, 1, 2, 3)
	if g.IntN(2) == 0 {
		return m
	}
	m.ALULatency, m.LoadLatency, m.FloatAddLatency = pick(g, 1, 1, 2), pick(g, 1, 3, 7), pick(g, 2, 4, 9)
	m.IntDivideLatency, m.VectorOccupancy, m.BranchPenalty = pick(g, 1, 12), pick(g, 1, 3), pick(g, 0, 1, 5)
	m.DataMemory, m.CodeCache, m.CodeBlock = pick(g, 16<<10, 40_000), pick(g, 64, 256, 4096, 4096), pick(g, 1, 4, 32)
	m.FIFODepth, m.MessageLatency, m.MessageWords = pick(g, 1, 2, 3, 8), pick(g, 1, 6), pick(g, 2, 31)
	m.DMAOutstanding, m.DRAMLatency, m.DRAMInterleave = pick(g, 1, 2, 8), pick(g, 1, 25), pick(g, 8, 64, 1024)
	return m
}

func (g *generator) fill(bytes []byte) {
	for i := range bytes {
		bytes[i] = byte(g.Uint32())
	}
}

// sameState compares everything that the control processor can see.
func sameState(t *testing.T, got, want *rig) {
	t.Helper()
	equal(t, "cycles", got.Cycles(), want.Cycles())
	equal(t, "probes", [2]uint64{got.Probed(0), got.Probed(1)}, [2]uint64{want.Probed(0), want.Probed(1)})
	a, b := got.Counters(), want.Counters()
	for i := range got.tiles {
		x, y := &got.tiles[i], &want.tiles[i]
		equal(t, "counters", a.Tiles[i], b.Tiles[i])
		equal(t, fmt.Sprint("pc of tile ", i), x.pc, y.pc)
		for r := mesh.R0; r < mesh.Net; r++ {
			if x.regs[r] != y.regs[r] || r < mesh.P0 && x.deferred[r] != y.deferred[r] {
				t.Errorf("%v of tile %d: got %#x, want %#x, or its deferred trap differs", r, i, x.regs[r], y.regs[r])
			}
		}
		equal(t, "vectors", [4]op.Vector(x.vectors[:]), [4]op.Vector(y.vectors[:]))
		equal(t, "same tile memory", bytes.Equal(x.memory, y.memory), true)
	}
	if !t.Failed() && !reflect.DeepEqual(a, b) {
		t.Errorf("counters: got %+v, want %+v", a, b)
	}
	equal(t, "same DRAM", bytes.Equal(got.dram, want.dram), true)
	if t.Failed() {
		t.FailNow()
	}
}

func TestEnginesAgreeOnRandomPrograms(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { compareEngines(t, seed) })
	}
}

// This program sends a message from a path that has paid ahead for a probe, which must not borrow from its clock.
func TestEnginesAgreeOnTheTimeAfterPathsMeet(t *testing.T) { compareEngines(t, 1166) }

func compareEngines(t *testing.T, seed uint64) {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	g.m, g.spread = g.machine(), g.IntN(3) > 0
	source := g.program()
	t.Cleanup(func() {
		if t.Failed() && testing.Verbose() {
			t.Logf("on %+v:\n%s", g.m, source)
		}
	})
	fast, reference := newRig(t, g.m, Options{Fast: true}, source), newRig(t, g.m, Options{}, source)
	if fast.fast != nil {
		fast.fast.tuning = pick(g, eagerTuning, tuning{region: 4, warm: 2, head: 2, gang: 1, patience: 1, waits: true}, tuning{region: 20, warm: 4, head: 3, gang: 3, patience: 9, waits: g.IntN(2) == 0})
	}
	both := func(do func(r *rig)) { do(fast); do(reference) }
	g.fill(fast.dram)
	copy(reference.dram, fast.dram)
	for i := range fast.tiles {
		g.fill(fast.Memory(i)[:4096])
		copy(reference.Memory(i), fast.Memory(i))
	}
	for range 12 {
		address, counter := g.Int32N(fast.NextTileAddress()), g.IntN(2)
		both(func(r *rig) { r.Probe(address, counter) })
	}

	for {
		limit := fast.Cycles() + pick[uint64](g, 1, 50, 5000, 1<<24, 1<<24)
		stop := fast.Run(limit)
		if stop.Kind == Limit {
			limit = fast.Cycles()
		}
		equal(t, "stop", stop, reference.Run(max(limit, fast.Cycles())))
		if stop.Kind != Limit || g.IntN(3) == 0 { // looking makes the fast engine catch up
			sameState(t, fast, reference)
			fast.checkSums()
		}
		switch {
		case stop.Kind == Limit:
		case stop.Kind == Trapped && g.IntN(4) == 0:
			// The lead gives up this round.
			both(func(r *rig) { r.Reset(0); r.start(); r.Start(0, r.labels["abandon"]) })
		case stop.Kind == Trapped:
			both(func(r *rig) { r.Start(0, stop.PC+1) })
		case stop.Kind != Halted:
			t.Fatalf("stopped with %+v", stop)
		case stop.Code == 0:
			return
		case stop.Code == 2:
			jump := mesh.Instr{Kind: mesh.Jump, Imm: fast.labels[pick(g, "leaf", "other")]}
			both(func(r *rig) { r.must(r.Patch(r.labels["stub"], jump)) })
		}
	}
}
