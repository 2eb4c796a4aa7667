package vm

import "testing"

// BenchmarkCrossing times a call in, a call out to the host, and a call from one tier to the other and back.
func BenchmarkCrossing(b *testing.B) {
	for _, target := range []Target{TargetInterp, TargetMesh, TargetHost} {
		for _, c := range []struct {
			name, function string
			count          int
		}{{"in", "descend", 0}, {"out", "visit", 1000}, {"between", "ping", 1000}} {
			b.Run(string(target)+"/"+c.name, func(b *testing.B) {
				config := DefaultConfig()
				config.Target, config.CompileInForeground, config.JIT.Only = target, true, c.function
				f, slots, ctx := newGuest(b, config, identity).ExportedFunction(c.function), make([]uint64, 1), b.Context()
				for b.Loop() {
					slots[0] = uint64(c.count)
					if err := f.CallWithStack(ctx, slots); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*max(c.count, 1)), "ns/op")
			})
		}
	}
}
