package amd64

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/target"
)

// longLoop is a loop around a chain of diamonds, with loads, stores, guards and calls, and more live values than
// there are registers.
func longLoop(values int) *ir.Func {
	const variables = 24
	r := rand.New(rand.NewPCG(8, 0))
	f := ir.NewFunc("long", 0, []op.Type{op.I32}, []op.Type{op.I32})
	b, header := f.Entry(), f.NewBlock()
	var live [variables]*ir.Value
	for i := range live {
		live[i] = header.AddPhi(op.I32, b.Values[0])
	}
	b.Jump(header)
	pick := func() *ir.Value { return live[r.IntN(variables)] }
	for b = header; f.NumValues() < values; {
		left, right, join := f.NewBlock(), f.NewBlock(), f.NewBlock()
		b.Branch(b.Compute(op.I32LtS, pick(), pick()), left, right, 0.5)
		sum := left.Compute(op.I32Add, pick(), left.Load(op.I32Load, 0, pick(), 8))
		left.Add(ir.Guard, op.None, pick(), pick(), pick()).Snapshot = &ir.Snapshot{Frames: []ir.Frame{{Slots: []ir.Slot{{Type: op.I32}, {Type: op.I32}}}}}
		product := right.Compute(op.I32Mul, pick(), pick())
		right.Store(op.I32Store, 0, pick(), 0, product)
		if r.IntN(8) == 0 {
			right.Add(ir.Call, op.None, pick()).Call = &ir.CallInfo{}
		}
		left.Jump(join)
		right.Jump(join)
		b, live[r.IntN(variables)] = join, join.AddPhi(op.I32, sum, product)
	}
	latch, exit := f.NewBlock(), f.NewBlock()
	b.Branch(pick(), latch, exit, 0.5)
	latch.Jump(header)
	for i, phi := range header.Phis {
		phi.Args = append(phi.Args, live[i])
	}
	exit.Add(ir.Return, op.None, pick())
	return f
}

func TestLargeRegionsCompileWhileCodeRuns(t *testing.T) {
	r := newRig(t)
	code, done := r.compileText(triangle), make(chan error)
	r.Link(0, code)
	go func() {
		_, err := r.Compile(longLoop(20_000), target.Options{Check: true})
		done <- err
	}()
	for {
		r.want(r.Enter(code, []uint64{100}), target.Return, 5050)
		select {
		case err := <-done:
			if err != nil {
				t.Fatal(err)
			}
			return
		default:
		}
	}
}

func BenchmarkCompile(b *testing.B) {
	for _, values := range []int{100, 1000, 10_000, 100_000, 1_000_000} {
		b.Run(fmt.Sprint(values), func(b *testing.B) {
			r, f := newRig(b), longLoop(values)
			b.ReportAllocs()
			for b.Loop() {
				if _, err := r.Compile(f, target.Options{}); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*f.NumValues()), "ns/value")
		})
	}
}
