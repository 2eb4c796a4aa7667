package sim

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rawvm/rawvm/target/mesh"
)

func BenchmarkNew(b *testing.B) {
	for b.Loop() {
		New(mesh.DefaultMachine(), Options{Fast: true}).Close()
	}
}

// benchmark runs a program that never halts for b.N cycles on each engine.
func benchmark(b *testing.B, source string) {
	for _, o := range []Options{{Fast: false}, {Fast: true}} {
		b.Run(map[bool]string{false: "reference", true: "fast"}[o.Fast], func(b *testing.B) {
			r := newRig(b, mesh.DefaultMachine(), o, source)
			b.ResetTimer()
			equal(b, "stop", r.Run(uint64(b.N)), Stop{Kind: Limit})
			var instructions uint64
			for _, c := range r.Counters().Tiles {
				instructions += c.Instructions
			}
			b.ReportMetric(float64(instructions)/b.Elapsed().Seconds()/1e6, "Minstr/s")
		})
	}
}

const checkedSum = `
	i32.add r1, r1, 8 | field r2, r1, 7, 8, 3 | i64.load r3, [r2+4096] | i32.and r1, r1, 1023 | i64.add r3, r3, r1
	i64.load.spec r4, [r3] | test p1, r3, -65536 | (p1) jump 0 | f64.add r5, r5, r4 | i32.ne p1, r1, 0`

func BenchmarkOneTile(b *testing.B) { benchmark(b, checkedSum+"| jump 0") }

func BenchmarkTransfers(b *testing.B) {
	benchmark(b, checkedSum+"| (p1) jump.likely 0 | const r7, 128 | wait 1 | get r0, r0, r7, 0 | put r7, r7, r7, 1 | wait 0 | jump 0")
}

func BenchmarkRing(b *testing.B) {
	benchmark(b, `
		route s0 | jump go | tile1: route s1 | jump go | tile4: route s4 | jump go | tile5: route s5
		go: move net, r1
		loop: i64.add net, r1, 1 | i64.xor r2, r2, r1 | i64.add r3, r3, r2 | i64.add r1, net, r3 | i64.rotl r2, r2, 3 | jump loop
		.switch
		s0: tile->east | south->tile, goto s0
		s1: tile->south | west->tile, goto s1
		s5: tile->west | north->tile, goto s5
		s4: tile->north | east->tile, goto s4`)
}

// BenchmarkIndependentTiles has all 16 tiles fetch and sum lines by themselves.
func BenchmarkIndependentTiles(b *testing.B) {
	var starts strings.Builder
	for i := range 16 {
		fmt.Fprintf(&starts, "tile%d: ", i)
	}
	benchmark(b, starts.String()+checkedSum+"| (p1) jump.likely 0 | const r7, 128 | get r0, r0, r7, 0 | wait 0 | jump 0")
}
