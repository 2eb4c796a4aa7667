package sim

import (
	"testing"

	"github.com/rawvm/rawvm/target/mesh"
)

// runBoth runs a program on both engines up to its first stop, compares them, and gives the fast one.
func runBoth(t *testing.T, m mesh.Machine, source string, want StopKind) *rig {
	t.Helper()
	if !FastAvailable() {
		t.Skip("there is only one engine here")
	}
	fast, reference := newRig(t, m, Options{Fast: true}, source), newRig(t, m, Options{}, source)
	fast.fast.tuning = usualTuning
	fast.fast.tuning.waits = true
	got, wanted := fast.run(want), reference.run(want)
	equal(t, "pc of the stop", got.PC, wanted.PC)
	equal(t, "trap", got.Trap, wanted.Trap)
	sameState(t, fast, reference)
	return fast
}

func (m *mode) countRegions() (regions int) {
	for _, at := range m.starts {
		regions += int(truth(at.hasRegion))
	}
	return regions
}

func TestHotCodeStopsWhereSteppedCodeWould(t *testing.T) {
	for source, want := range map[string]StopKind{
		"a: i64.add r1, r1, 8 | i64.load r2, [r1+3] | jump a":                                            Faulted,
		"const r1, 9000 | a: i64.sub r1, r1, 1 | i32.store16 [r1-2], r1 | jump a":                        Faulted,
		"i64.eqz p1, r0 | a: i64.add r1, r1, 16 | (p1) v128.store [r1], v0 | jump a":                     Faulted,
		"a: i64.add r1, r1, 1 | i64.shr_u r2, r1, 12 | i64.shl r2, r2, 32 | jumpr r2, a":                 Faulted,
		"const r1, 900 | a: i32.sub r1, r1, 1 | i32.rem_u r2, r1, r1 | jump a":                           Trapped,
		"a: i64.add r1, r1, 0x100000 | f64.convert_i64_s r2, r1 | i32.trunc_f64_u r2, r2 | jump a":       Trapped,
		"a: i64.add r1, r1, 1 | f64.div r2, r1, r1 | i64.eq p1, r1, 5000 | (p1) halt 0 | jump a":         Halted,
		"a: i64.add r1, r1, 1 | i64.eq p1, r1, 5000 | (p1) move r2, net | i32.mul r3, r1, r1 | jump a":   Deadlocked,
		"a: i64.add r1, r1, 9 | i64.load.spec r2, [r1] | check r2, b | jump a | b: i64.load r2, [r1] | ": Faulted,
	} {
		t.Run(source, func(t *testing.T) {
			if runBoth(t, mesh.DefaultMachine(), source, want).fast.careful.countRegions() == 0 {
				t.Error("nothing was translated")
			}
		})
	}
}

func TestCodeLargerThanTheCacheRunsInLonelyRegions(t *testing.T) {
	m := mesh.DefaultMachine()
	m.CodeCache = 64
	// Results are on their way across some borders between blocks.
	r := runBoth(t, m, "const r1, 2000 | a:"+nops(30)+"| i64.load r2, [0] | move r3, r2"+nops(61)+
		"| f64.add r2, r2, r2 | nop | move r3, r2 | i32.sub r1, r1, 1 | i32.ne p1, r1, 0 | (p1) jump.likely a | halt 0", Halted)
	var fetches int64
	for _, n := range r.tiles[0].fetches {
		fetches += n
	}
	if fetches < 5000 {
		t.Errorf("host code made only %d fetches", fetches)
	}
}

func TestGangGoesOnAfterATransfer(t *testing.T) {
	r := runBoth(t, mesh.DefaultMachine(), `
		route s0 | const r1, 3000
		a: i64.add net, r1, r2 | test p1:p2, r1, 7 | (p2) jump miss
		back: i64.xor r2, r2, net | i32.sub r1, r1, 1 | i32.ne p1, r1, 0 | (p1) jump.likely a | halt 0
		miss: const r3, 128 | get r0, r0, r3, 0 | wait 0 | jump back
		tile1: route s1 | b: i64.mul r1, net, 3 | i64.rotl net, r1, 5 | jump b
		.switch
		s0: tile->east | east->tile, goto s0
		s1: west->tile | tile->west, goto s1`, Halted)
	if laps := r.tiles[0].laps; laps < 2500 {
		t.Errorf("the last gang went round %d times without thawing", laps)
	}
}

func TestHeadForgetsRareCuts(t *testing.T) {
	h := head{"rare": {misses: 1}, "common": {misses: 9}, "translated": {gangs: []*gang{{}}}}
	h.weed()
	equal(t, "kept", [3]bool{h["rare"] != nil, h["common"] != nil, h["translated"] != nil}, [3]bool{false, true, true})
}
