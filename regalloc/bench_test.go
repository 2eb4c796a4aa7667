package regalloc

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

// program makes code shaped like a compiler's: nested loops and branches over a set of variables, with two-address
// arithmetic, guards that carry snapshots, and calls that are mostly cold.
type program struct {
	*rand.Rand
	f         *Func
	block     Block
	variables []VReg
	constants []VReg
}

func structuredFunc(instrs, variables int) *Func {
	p := program{Rand: rand.New(rand.NewPCG(1, 1)), f: &Func{}, block: Block{Freq: 1}}
	for range 16 {
		p.constants = append(p.constants, p.f.NewVReg(VRegInfo{Words: 1, Constant: true}))
	}
	p.f.Append()
	for k := range variables {
		p.variables = append(p.variables, p.value())
		p.f.Extend(p.variables[k].Def().Anywhere())
	}
	for len(p.f.Instrs) < instrs {
		p.statement(min(4, instrs/50), p.IntN(variables))
	}
	p.f.Append()
	for _, v := range p.variables {
		p.f.Extend(v.Use().Anywhere())
	}
	p.f.EndBlock(p.block)
	return p.f
}

func (p *program) value() VReg { return newWord(p.f) }

// near picks one of the n variables from focus on.
func (p *program) near(focus, n int) *VReg { return &p.variables[(focus+p.IntN(n))%len(p.variables)] }

// end closes the block with a terminator, and starts the next.
func (p *program) end(freq float32, operands ...Operand) int32 {
	p.f.Append(operands...)
	b := p.f.EndBlock(p.block)
	p.block = Block{Freq: freq}
	return b
}

func (p *program) link(from, to int32) { p.f.Blocks[from].Succs = append(p.f.Blocks[from].Succs, to) }

// assigned is the variables that statements may change.
func (p *program) assigned(focus int) (values []VReg) {
	for k := range 4 {
		values = append(values, p.variables[(focus+k)%len(p.variables)])
	}
	return values
}

func (p *program) assign(focus int, values []VReg) {
	for k, v := range values {
		p.variables[(focus+k)%len(p.variables)] = v
	}
}

func (p *program) mergeParams(focus int) {
	p.block.Params = []VReg{p.value(), p.value(), p.value(), p.value()}
	p.assign(focus, p.block.Params)
}

func (p *program) statement(depth, focus int) {
	freq := p.block.Freq
	switch kind := p.IntN(10); {
	case depth > 0 && kind < 1:
		p.block.Args = p.assigned(focus)
		entry := p.end(freq * 20)
		p.mergeParams(focus)
		p.statements(depth-1, focus)
		test := p.end(freq*19, p.near(focus, 4).Use())
		p.block.Args = p.assigned(focus)
		latch := p.end(freq)
		p.link(entry, entry+1)
		p.link(test, latch)
		p.link(test, latch+1)
		p.link(latch, entry+1)
	case depth > 0 && kind < 3:
		odds, before := []float32{0.01, 0.3, 0.9}[p.IntN(3)], p.assigned(focus)
		test := p.end(freq*odds, p.near(focus, 10).Use())
		if odds < 0.1 || p.IntN(8) == 0 {
			result, target := p.value(), p.near(focus, 4)
			p.f.AppendCall(result.Def().In(0), p.near(focus, 10).Use().In(0), p.near(focus, 10).Use().In(1))
			*target = result
		}
		p.statements(depth-1, focus)
		p.block.Args = p.assigned(focus)
		taken := p.end(freq * (1 - odds))
		p.block.Args = before
		skipped := p.end(freq)
		p.mergeParams(focus)
		p.link(test, test+1)
		p.link(test, skipped)
		p.link(taken, skipped+1)
		p.link(skipped, skipped+1)
	case kind < 4:
		p.f.Append(p.near(focus, 10).Use())
		for range 6 {
			p.f.Extend(p.near(focus, 20).Use().Anywhere())
		}
	default:
		loaded, scaled, sum, target := p.value(), p.value(), p.value(), p.near(focus, 4)
		p.f.Append(loaded.Def(), p.near(focus, 10).Use())
		p.f.Append(scaled.Def().Reusing(1), loaded.Use(), p.constants[p.IntN(16)].Use())
		p.f.Append(sum.Def().Reusing(1), target.Use(), scaled.Use())
		p.f.Append(p.near(focus, 10).Use(), sum.Use())
		*target = sum
	}
}

func (p *program) statements(depth, focus int) {
	for range 1 + p.IntN(5) {
		p.statement(depth, focus)
	}
}

// movesPerInstr is how many moves run for each instruction that does.
func movesPerInstr(f *Func, r *Result) float64 {
	var moves, instrs float64
	cursor := r.CursorAt(0)
	for _, block := range f.Blocks {
		for i := block.First; i < block.End; i++ {
			moves += float64(block.Freq) * float64(len(cursor.MovesBefore(i)))
			instrs += float64(block.Freq)
		}
	}
	return moves / instrs
}

func TestStructuredProgramsNeedFewMoves(t *testing.T) {
	f := structuredFunc(5000, 40)
	for registers, limit := range map[int]float64{4: 0.66, 12: 0.036, 54: 0.012} {
		if got := movesPerInstr(f, mustAllocate(t, machineOf(registers), f)); got > limit {
			t.Errorf("%.3f moves for each instruction with %d registers, want at most %v", got, registers, limit)
		}
	}
}

func BenchmarkAllocate(b *testing.B) {
	for _, c := range []struct{ instrs, variables, registers int }{
		{100, 10, 12}, {10_000, 20, 12}, {10_000, 20, 54}, {1_000_000, 20, 12}, {1_000_000, 500, 12},
	} {
		b.Run(fmt.Sprintf("instrs=%d/live=%d/registers=%d", c.instrs, c.variables, c.registers), func(b *testing.B) {
			measure(b, machineOf(c.registers, 15), structuredFunc(c.instrs, c.variables))
		})
	}
}

func measure(b *testing.B, m *Machine, f *Func) {
	r, err := Allocate(m, f)
	b.ReportAllocs()
	for err == nil && b.Loop() {
		_, err = Allocate(m, f)
	}
	if err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(float64(b.N*len(f.Instrs))/b.Elapsed().Seconds()/1e6, "Minstrs/s")
	b.ReportMetric(movesPerInstr(f, r), "moves/instr")
}
