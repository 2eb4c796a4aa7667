package sim

import (
	"encoding/binary"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/trap"
	"github.com/rawvm/rawvm/target/mesh"
)

func TestResults(t *testing.T) {
	onBothEngines(t, func(t *testing.T, o Options) {
		for source, want := range map[string]uint64{
			"const r1, -5":                                                                                             1<<64 - 5,
			"const32 r1, 0xfffffffb":                                                                                   1<<32 - 5,
			"const r1, -5 | consthi r1, r1, 7":                                                                         7<<32 | (1<<32 - 5),
			"const r1, -1 | i32.add r1, r1, -1":                                                                        1<<32 - 2,
			"const r1, -1 | i32.eq r1, r1, -1":                                                                         1,
			"const r1, 1 | i64.add r1, r1, -3":                                                                         1<<64 - 2,
			"f32.add r1, r0, 0x3f800000":                                                                               uint64(math.Float32bits(1)),
			"const r1, 0xabc | field r1, r1, 4, 4, 8":                                                                  0xb00,
			"const r1, -1 | field r1, r1, 0, 64, 0":                                                                    math.MaxUint64,
			"const r1, 6 | test p1:p2, r1, 1 | (p1) const r1, 1 | (p2) const r1, 2":                                    2,
			"const r2, 4 | consthi r3, r0, 1 | select r1, r2, r0, r3":                                                  4,
			"const r2, -2 | i64.store [1], r2 | i32.load16_s r1, [1]":                                                  1<<32 - 2,
			"const r2, -8 | i32.store8 [r2+9], r2 | i64.load r1, [0]":                                                  0xf800,
			"const r1, 9 | consthi r2, r0, 1 | i64.load.spec r1, [r2]":                                                 0,
			"const r1, 9 | i32.div_u.spec r1, r1, 0 | check r1, a | const r1, 5 | a:":                                  0,
			"i32.div_u.spec r1, r1, 0 | const r1, 3 | check r1, a | const r1, 5 | a:":                                  3,
			"i32.div_u.spec r1, r1, 0 | i32.div_u.spec r1, r1, 1 | check r1, a | const r1, 5 | a:":                     5,
			"const r1, a | callr r1, r1, 1 | a: nop":                                                                   2,
			"const r2, 3 | i32x4.splat v1, r2 | v128.store [5], v1 | v128.load v2, [9] | i64x2.extract_lane r1, v2, 1": 3,
			"route 0 | const net, 21 | i64.add r1, net, net | halt 0 | .switch | tile->tile, stop | .tile":             42,
			"route 0 | const net, 8 | move p1, net | (p1) const r1, 1 | halt 0 | .switch | tile->tile, stop | .tile":   1,
			"const r5, 5 | const r6, 6 | send r0, r5, 2 | recv r0, r0, 2":                                              6,
		} {
			r := newRig(t, mesh.DefaultMachine(), o, source+"| halt 0")
			r.run(Halted)
			equal(t, source, r.r1(), want)
		}
	})
}

func TestMulticast(t *testing.T) {
	onBothEngines(t, func(t *testing.T, o Options) {
		r := newRig(t, mesh.DefaultMachine(), o, `
			route spread | const net, 20 | i64.add r1, net, 0 | i64.add r1, r1, net | halt 0
			tile1: route beside | i64.add net, net, 1 | sleep r1, r0, 1
			tile4: route below | i64.mul net, net, 5 | sleep r1, r0, 1
			.switch
			spread: tile->east, tile->south | east->tile | south->tile, stop
			beside: west->tile | tile->west, stop
			below: north->tile | tile->north, stop`)
		r.run(Halted)
		equal(t, "sum", r.r1(), 121)
		words := map[string]uint64{}
		for _, l := range r.Counters().Links {
			if l.X == 0 && l.Y == 0 {
				words[l.To] = l.Words
			}
		}
		if want := map[string]uint64{"east": 1, "south": 1, "tile": 2}; !reflect.DeepEqual(words, want) {
			t.Errorf("switch 0,0 sent %v, want %v", words, want)
		}
	})
}

// A store changes the tile's copy alone, and a change to the DRAM does not reach that copy, until a transfer says so.
func TestDataLivesInTileMemory(t *testing.T) {
	onBothEngines(t, func(t *testing.T, o Options) {
		r := newRig(t, mesh.DefaultMachine(), o, `
			const r2, 8 | const r3, 124 | consthi r3, r3, 0x20 | get r0, r3, r2, 0 | wait 0
			i64.load r1, [0] | i64.add r1, r1, 1 | i64.store [0], r1 | halt 1
			i64.load r1, [0] | put r0, r3, r2, 0 | halt 2
			wait 0 | halt 3`)
		segment := make([]byte, 256)
		r.Map(2, segment)
		word := func() uint64 { return binary.LittleEndian.Uint64(segment[124:]) }
		segment[124], segment[131] = 41, 1
		equal(t, "code", r.run(Halted).Code, 1)
		equal(t, "DRAM after the store", word(), 1<<56|41)
		equal(t, "tile memory", r.Memory(0)[0], 42)
		segment[124] = 99
		r.run(Halted)
		equal(t, "the stale copy", r.r1(), 1<<56|42)
		equal(t, "DRAM before its port serves the put", word(), 1<<56|99)
		r.run(Halted)
		equal(t, "DRAM after the put", word(), 1<<56|42)
		c := r.Counters()
		equal(t, "bytes", [2]uint64{c.DMABytesRead, c.DMABytesWritten}, [2]uint64{8, 8})
		equal(t, "east port", c.Ports[1], PortCounters{Y: 0, Side: "east", Requests: 2, Words: 2})
	})
}

func TestMaskedPut(t *testing.T) {
	onBothEngines(t, func(t *testing.T, o Options) {
		r := newRig(t, mesh.DefaultMachine(), o, "const r1, 125 | const r2, 100 | putm r0, r1, r2, 7, 10 | wait 7 | halt 0")
		copy(r.Memory(0), "abcdefghijkl")
		copy(r.Memory(0)[100:], []byte{0b10001101, 0b110})
		copy(r.dram[125:], "............")
		r.run(Halted)
		equal(t, "DRAM", string(r.dram[125:137]), "a.cd...h.j..")
	})
}

func TestTrapAndReset(t *testing.T) {
	onBothEngines(t, func(t *testing.T, o Options) {
		r := newRig(t, mesh.DefaultMachine(), o, `
			route in | move r1, net | f64.div r2, r2, r2 | bad: i32.rem_s r1, r1, r0
			again: move r2, r2 | halt 0 | route in | move r1, net
			tile1: route out | a: const net, 1 | jump a
			.switch | in: east->tile, goto in | out: tile->west, goto out`)
		equal(t, "stop", r.run(Trapped), Stop{Kind: Trapped, PC: r.labels["bad"], Trap: trap.DivideByZero})
		equal(t, "pc", r.PC(0), r.labels["bad"])
		r.Reset(0)
		r.Start(0, r.labels["again"])
		before, idle := r.Cycles(), r.Counters().Tiles[1].Stalls.Idle
		r.run(Halted)
		equal(t, "cycles once the trap has drained the divide", r.Cycles()-before, 2)
		equal(t, "idle cycles of the other tile", r.Counters().Tiles[1].Stalls.Idle-idle, 2)
		r.run(Deadlocked) // no word is left over
	})
}

func wantError(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got error %v, want one with %q", err, text)
		}
	}
}

func TestFaults(t *testing.T) {
	onBothEngines(t, func(t *testing.T, o Options) {
		for source, want := range map[string]string{
			"nop | i32.load r1, [65533]":                        "tile 0,0 at 1 (i32.load r1, [65533]), cycle 67: address 0xfffd is outside tile memory",
			"consthi r1, r0, 1 | i32.store [r1], r1":            "address 0x100000000 is outside",
			"v128.load v1, [-1]":                                "outside tile memory",
			"nop":                                               "at 1, cycle 67: there is no code",
			"consthi r1, r0, 1 | jumpr r1, 0":                   "there is no code",
			"const r1, 16385 | get r0, r0, r1, 0":               "at most 16384 bytes",
			"const r1, 65535 | const r2, 2 | put r1, r0, r2, 0": "outside tile memory",
			"const r1, 65535 | putm r0, r0, r1, 0, 9":           "the mask",
			"const r1, 32767 | const r2, 2 | get r0, r1, r2, 0": "not mapped",
			"const r1, -1 | const r2, 2 | get r0, r1, r2, 0":    "not mapped",
			"const r1, 16 | send r1, r1, 1":                     "no tile 16",
			"const r1, -1 | recv r1, r1, 1":                     "no tile",
			"send r0, r0, 2 | recv r1, r0, 1":                   "has 2 words",
			"route 5 | move r1, net":                            "switch 0,0 at 5",
			"route 0 | move r1, net | .switch | west->tile":     "off the mesh",
		} {
			wantError(t, newRig(t, mesh.DefaultMachine(), o, source).run(Faulted).Err, want)
		}
	})
}

func TestBuffersInFlight(t *testing.T) {
	const get, put = "const r1, 64 | get r1, r0, r1, 1 | ", "const r1, 64 | put r1, r0, r1, 1 | "
	for source, want := range map[string]StopKind{
		get + "i64.load r2, [57]":                                    Faulted,
		get + "i64.load r2, [56]":                                    Halted,
		get + "i32.store8 [127], r2":                                 Faulted,
		get + "wait 2 | i64.load r2, [64]":                           Faulted,
		get + "wait 1 | i64.load r2, [64]":                           Halted,
		get + "put r1, r0, r1, 1":                                    Faulted,
		put + "i64.load r2, [64]":                                    Halted,
		put + "i64.store [64], r2":                                   Faulted,
		put + "get r1, r0, r1, 1":                                    Faulted,
		put + "get r0, r0, r1, 2 | wait 2 | i64.store [64], r2":      Halted,
		"const r1, 64 | putm r0, r0, r1, 0, 9 | i32.store8 [65], r1": Faulted,
	} {
		t.Run(source, func(t *testing.T) {
			if stop := newRig(t, mesh.DefaultMachine(), Options{}, source+"| halt 0").run(want); want == Faulted {
				wantError(t, stop.Err, "in flight since 1 (")
			}
		})
	}
}

func TestDeadlockSaysWhatEachPartWaitsFor(t *testing.T) {
	onBothEngines(t, func(t *testing.T, o Options) {
		r := newRig(t, mesh.DefaultMachine(), o, `
			route in | move r1, net
			tile1: route down | a: const net, 1 | jump a
			tile2: const r1, 7 | recv r1, r1, 1
			tile3: route down | route down
			.switch | in: east->tile | down: tile->south, goto down`)
		wantError(t, r.run(Deadlocked).Err,
			"tile 0,0 at 1 (move r1, net) waits for a word from its switch",
			"switch 0,0 at 0 (east->tile) waits for a word from switch 1,0",
			"tile 1,0 at 3 (const net, 1) waits for room to send a word to its switch",
			"switch 1,0 at 1 (tile->south, goto 1) waits for room to send a word to switch 1,1",
			"tile 2,0 at 6 (recv r1, r1, 1) waits for a message from tile 3,1",
			"tile 3,0 at 8 (route 1) waits for its switch to halt")
	})
}

func TestHaltKeepsLatencies(t *testing.T) {
	onBothEngines(t, func(t *testing.T, o Options) {
		r := newRig(t, mesh.DefaultMachine(), o, "f64.div r1, r1, r1 | halt -3 | move r2, r1 | halt 0").warm()
		equal(t, "stop", r.run(Halted), Stop{Kind: Halted, PC: 1, Code: -3})
		equal(t, "pc", r.PC(0), 2)
		r.run(Halted)
		equal(t, "cycles", r.Cycles(), 22)
	})
}

func TestStopsOfOneCycleComeInTileOrder(t *testing.T) {
	r := newRig(t, mesh.DefaultMachine(), Options{}, "tile9: tile0: tile3: halt 0").warm()
	for _, want := range []int{0, 3, 9} {
		equal(t, "tile", r.run(Halted).Tile, want)
		equal(t, "cycles", r.Cycles(), 1)
	}
}

func TestAnotherTileFaults(t *testing.T) {
	onBothEngines(t, func(t *testing.T, o Options) {
		r := newRig(t, mesh.DefaultMachine(), o, "a: jump a | tile5: i64.load r1, [-8]")
		equal(t, "tile", r.run(Faulted).Tile, 5)
	})
}

func TestPatchAndProbe(t *testing.T) {
	onBothEngines(t, func(t *testing.T, o Options) {
		r := newRig(t, mesh.DefaultMachine(), o, `
			const r1, 0 | const r2, 1000
			loop: call r9, stub | guarded: (p5) nop | i32.sub r2, r2, 1 | i32.ne p1, r2, 0 | (p1) jump.likely loop | halt 0
			stub: jump one
			one: i64.add r1, r1, 1 | jumpr r9, 0
			two: i64.add r1, r1, 2 | jumpr r9, 0`)
		r.Probe(r.labels["stub"], 1)
		r.Probe(r.labels["guarded"], 1)
		r.Probe(r.labels["guarded"], 70)
		r.run(Halted)
		first := r.Cycles()
		equal(t, "sum", r.r1(), 1000)
		r.must(r.Patch(r.labels["stub"], mesh.Instr{Kind: mesh.Jump, Imm: r.labels["two"]}))
		r.Start(0, 0)
		r.run(Halted)
		equal(t, "sum after the patch", r.r1(), 2000)
		equal(t, "cycles, with the block fetched again", r.Cycles(), 2*first)
		equal(t, "probes", [3]uint64{r.Probed(1), r.Probed(70), r.Probed(2)}, [3]uint64{4000, 2000, 0})
	})
}

func TestInvalidCodeIsRefused(t *testing.T) {
	s := New(mesh.DefaultMachine(), Options{})
	bad := mesh.Instr{Kind: mesh.Const, Dst: mesh.R0 + 64}
	wantError(t, s.AppendTile([]mesh.Instr{{}, bad}), "tile address 1: const r64, 0: the machine has no register r64")
	equal(t, "next address", s.NextTileAddress(), 0)
	wantError(t, s.AppendSwitch([]mesh.SwitchInstr{{Control: mesh.GotoIf}}), "switch address 0")
	equal(t, "next switch address", s.NextSwitchAddress(), 0)
	equal(t, "error", s.AppendTile([]mesh.Instr{{}}), nil)
	wantError(t, s.Patch(0, bad), "no register r64")
	wantError(t, s.Run(Forever).Err, "every tile is off")
}

func TestControlProcessorReachesRegisters(t *testing.T) {
	r := newRig(t, mesh.DefaultMachine(), Options{}, "(p3) i64x2.replace_lane v2, v1, r1, 0 | halt 0")
	r.SetReg(0, mesh.P0+3, 8)
	r.SetReg(0, mesh.R0+1, 5)
	r.SetVector(0, mesh.V0+1, op.Vector{Lo: 1, Hi: 2})
	r.run(Halted)
	equal(t, "vector", r.Vector(0, mesh.V0+2), op.Vector{Lo: 5, Hi: 2})
}
