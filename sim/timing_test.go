package sim

import (
	"testing"

	"github.com/rawvm/rawvm/target/mesh"
)

// A timing is a program for the default machine, with "|" for a line break, and what it costs tile 0 up to and
// including its halt. The comments give the cycles in which its instructions issue, counting from 0.
type timing struct {
	name, source string
	cycles       uint64
	stalls       Stalls
}

func checkTimings(t *testing.T, warm bool, timings []timing) {
	onBothEngines(t, func(t *testing.T, o Options) {
		for _, c := range timings {
			t.Run(c.name, func(t *testing.T) {
				r := newRig(t, mesh.DefaultMachine(), o, c.source)
				if warm {
					r.warm()
				}
				r.run(Halted)
				equal(t, "cycles", r.Cycles(), c.cycles)
				equal(t, "stalls", r.Counters().Tiles[0].Stalls, c.stalls)
			})
		}
	})
}

func TestPipelineTiming(t *testing.T) {
	checkTimings(t, true, []timing{
		// 0, 1, 2, 3, 4.
		{"ALU", "const r1, 1 | i64.add r1, r1, r1 | field r1, r1, 0, 4, 1 | consthi r1, r1, 2 | halt 0", 5, Stalls{}},
		// The use issues at the latency, and the halt one later.
		{"multiply", "i32.mul r1, r1, r1 | move r2, r1 | halt 0", 4, Stalls{Operand: 1}},
		{"load", "i64.load r1, [3] | move r2, r1 | halt 0", 5, Stalls{Operand: 2}},
		{"float add", "f64.add r1, r1, r1 | move r2, r1 | halt 0", 6, Stalls{Operand: 3}},
		{"float multiply", "f32.mul r1, r1, r1 | move r2, r1 | halt 0", 6, Stalls{Operand: 3}},
		{"float compare", "f64.lt p1:p2, r1, r1 | (p2) nop | halt 0", 6, Stalls{Operand: 3}},
		{"float convert", "f64.convert_i32_s r1, r1 | move r2, r1 | halt 0", 6, Stalls{Operand: 3}},
		{"integer divide", "i32.div_u r1, r1, 3 | move r2, r1 | halt 0", 44, Stalls{Operand: 41}},
		{"f32 root", "f32.sqrt r1, r1 | move r2, r1 | halt 0", 12, Stalls{Operand: 9}},
		{"f64 divide", "f64.div r1, r1, r1 | move r2, r1 | halt 0", 22, Stalls{Operand: 19}},
		// 0, 1, 2, then 4 for the first sum.
		{"pipelined", "f64.add r1, r0, r0 | f64.add r2, r0, r0 | f64.add r3, r0, r0 | move r4, r1 | halt 0", 6, Stalls{Operand: 1}},
		// 0, 1 on the other divider, 2, then 21 when the float divider is free, 42 when the integer one is, 43.
		{"dividers", "i64.div_u r1, r0, 3 | f64.div r2, r0, r0 | nop | f32.div r3, r0, r0 | i32.rem_u r4, r0, 3 | halt 0", 44, Stalls{Operand: 38}},
		// The sum is written at 4, so the load must write at 5, and issues at 2.
		{"writes stay in order", "f64.add r1, r0, r0 | i64.load r1, [0] | halt 0", 4, Stalls{Operand: 1}},
		// 0, 1, 2, 3: an instruction under a false guard neither waits nor makes others wait.
		{"false guard", "f64.div r1, r0, r0 | (p0) f64.div r2, r1, r1 | move r3, r2 | halt 0", 4, Stalls{}},
		// 0, 2, 4, then 8 for the product, 10.
		{"vectors", "i32x4.add v1, v0, v0 | v128.not v1, v1 | f32x4.mul v2, v1, v1 | move v3, v2 | halt 0", 11, Stalls{Operand: 6}},
	})
}

func TestBranchTiming(t *testing.T) {
	const set = "i64.eqz p1, r0 | "
	checkTimings(t, true, []timing{
		{"jump", "jump a | nop | a: call r1, b | nop | b: halt 0", 3, Stalls{}},
		{"taken as predicted", set + "(p1) jump.likely a | nop | a: halt 0", 3, Stalls{}},
		{"not taken as predicted", set + "(p0) jump a | a: halt 0", 3, Stalls{}},
		// 0, 1, then 5.
		{"taken by surprise", set + "(p1) jump a | nop | a: halt 0", 6, Stalls{Branch: 3}},
		{"not taken by surprise", set + "(p0) jump.likely a | a: halt 0", 6, Stalls{Branch: 3}},
		{"indirect", "const r1, a | jumpr r1, 0 | nop | a: halt 0", 6, Stalls{Branch: 3}},
		// 0, 1, 5: the penalty hides the latency.
		{"penalty and latency overlap", "f64.add r1, r0, r0 | jumpr r0, a | a: move r2, r1 | halt 0", 7, Stalls{Branch: 3}},
		// 0, 3 when the load is done, 4; or 7 if it was outside.
		{"check passes", "i32.load.spec r1, [0] | check r1, a | a: halt 0", 5, Stalls{Operand: 2}},
		{"check fails", "i32.load.spec r1, [65533] | check r1, a | nop | a: halt 0", 8, Stalls{Operand: 2, Branch: 3}},
		// One constant, 100 trips of 3 instructions, 3 for the wrong guess at the end, and the halt.
		{"loop", "const r1, 100 | a: i32.sub r1, r1, 1 | i32.ne p1, r1, 0 | (p1) jump.likely a | halt 0", 305, Stalls{Branch: 3}},
	})
}

func TestInstructionCacheTiming(t *testing.T) {
	checkTimings(t, false, []timing{
		// Block 0 is behind the west port of row 0, one hop away: 5 there, 40, 5 back, 16 words.
		{"first block", "halt 0", 67, Stalls{Code: 66}},
		// Block 1 is behind the east port, 4 hops away: 8 + 40 + 8 + 16 = 72. Block 0 is still there afterwards.
		{"second block", "jump b | a: halt 0" + nops(14) + "| b: jump a", 141, Stalls{Code: 66 + 72}},
		// Block 2 is behind the west port of row 1, two hops and a turn away: 7 + 40 + 7 + 16 = 70.
		{"third block", "jump b" + nops(31) + "| b: halt 0", 138, Stalls{Code: 66 + 70}},
		// Address 16384 shares a line, and a port, with address 0.
		{"conflict", "jump b | a: halt 0" + nops(16382) + "| b: jump a", 201, Stalls{Code: 3 * 66}},
		// The switch starts at 67, has its block at 133 and stops; the second route issues at 134.
		{"switch", "route 0 | route 0 | halt 0 | .switch | stop", 136, Stalls{Code: 66, Network: 67}},
	})
}

func nops(n int) (source string) {
	for range n {
		source += "|nop"
	}
	return source
}

func TestStaticNetworkTiming(t *testing.T) {
	const (
		receiver = "route in | move r1, net | halt 0 | "
		rest     = " | sleep r1, r0, 1 | .switch | in: east->tile, stop | out: tile->west, stop | on: east->west, stop"
	)
	checkTimings(t, true, []timing{
		// Sent at 1 with latency 1, so used at 1 + 1 + 2 + hops.
		{"one hop", receiver + "tile1: route out | const net, 7" + rest, 7, Stalls{Network: 4}},
		{"two hops", receiver + "tile1: route on | sleep r1, r0, 1 | tile2: route out | const net, 7" + rest, 8, Stalls{Network: 5}},
		{"latency adds", receiver + "tile1: route out | f64.add net, r0, r0" + rest, 10, Stalls{Network: 7}},
		// The switch moves the sum of cycle 1 at 6, and only then the constant of cycle 2. They are back at 7 and 8.
		{"issue order", "route 0 | f64.add net, r0, r0 | const net, 1 | move r1, net | move r1, net | halt 0 | .switch | tile->tile, goto 0", 10, Stalls{Network: 4}},
		// Four words at 1 to 4 fill the FIFO. The switch takes the first at 6, so the fifth issues at 7.
		{"full FIFO", "route 0 | f64.add net, r0, r0 | const net, 2 | const net, 3 | const net, 4 | const net, 5 | halt 0 | .switch | tile->tile, goto 0", 9, Stalls{Network: 2}},
		// The switch branches at 3 and stops at 4, or at 7 if it guessed wrong. The second route issues one later.
		{"switch guesses right", "route 0 | const net, 1 | route 1 | halt 0 | .switch | if.likely tile 1 | stop", 7, Stalls{Network: 3}},
		{"switch guesses wrong", "route 0 | const net, 1 | route 1 | halt 0 | .switch | if tile 1 | stop", 10, Stalls{Network: 6}},
	})
}

func TestDynamicNetworkTiming(t *testing.T) {
	const rest = " | sleep r1, r0, 1"
	checkTimings(t, true, []timing{
		// Sent at 0, so received at 4 + hops, and 1 more for a turn.
		{"straight", "const r1, 3 | recv r2, r1, 1 | halt 0 | tile3: send r0, r5, 1" + rest, 9, Stalls{Network: 6}},
		{"turn", "const r1, 15 | sleep r2, r1, 1 | halt 0 | tile15: send r0, r5, 1" + rest, 13, Stalls{Idle: 10}},
		// The first word at 5, the last at 35.
		{"long", "const r1, 1 | recv r2, r1, 31 | halt 0 | tile1: send r0, r5, 31" + rest, 37, Stalls{Network: 34}},
		// The put's 16 words hold the link from 1 to 16.
		{"queue at the sender", "const r1, 128 | put r0, r0, r1, 0 | send r0, r0, 1 | halt 0", 19, Stalls{Network: 15}},
		// Both arrive at 5, and are taken at 5 to 8 and 9 to 12.
		{"queue at the receiver", "const r1, 1 | const r2, 4 | recv r8, r1, 4 | recv r8, r2, 4 | halt 0 | tile1: tile4: send r0, r5, 4" + rest, 14, Stalls{Network: 9}},
	})
}

func TestDRAMTiming(t *testing.T) {
	const eight = "| get r0, r0, r1, 0 | put r1, r0, r1, 0 | put r1, r0, r1, 0 | put r1, r0, r1, 0 | put r1, r0, r1, 0 | put r1, r0, r1, 0 | put r1, r0, r1, 0 | put r1, r0, r1, 0"
	checkTimings(t, true, []timing{
		// Issued at 1: 5 to the port, 40, 5 back and 16 words make 67.
		{"get", "const r1, 128 | get r0, r0, r1, 3 | wait 3 | halt 0", 69, Stalls{Memory: 65}},
		{"other tag", "const r1, 128 | get r0, r0, r1, 3 | wait 4 | halt 0", 4, Stalls{}},
		// The answer to a put is one word: 1 + 5 + 40 + 5 + 1 = 52.
		{"put", "const r1, 128 | put r0, r0, r1, 3 | wait 3 | halt 0", 54, Stalls{Memory: 50}},
		// The second request leaves at 2 for the east port, and its reply is there at 58. It follows the first at 67.
		{"two ports", "const r1, 256 | get r0, r0, r1, 3 | wait 3 | halt 0", 85, Stalls{Memory: 81}},
		// Tile 1's request of cycle 1 and tile 0's of cycle 2 both arrive at 7. Tile 0 wins: 7 + 40 + 5 + 16 = 68.
		{"tie at a port", "const r1, 128 | nop | get r0, r0, r1, 0 | wait 0 | halt 0 | tile1: const r1, 128 | get r0, r0, r1, 0 | sleep r1, r0, 1", 70, Stalls{Memory: 65}},
		// A cycle later it loses, and waits for the other's 16 words until 23: 23 + 40 + 5 + 16 = 84.
		{"queue at a port", "const r1, 128 | nop | nop | get r0, r0, r1, 0 | wait 0 | halt 0 | tile1: const r1, 128 | put r0, r0, r1, 0 | sleep r1, r0, 1", 86, Stalls{Memory: 80}},
		// Eight issue at 1 to 8. The ninth waits for the first to end at 52.
		{"outstanding", "const r1, 8" + eight + "| put r1, r0, r1, 0 | halt 0", 54, Stalls{Memory: 43}},
	})
}
