package regalloc

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// twoSided is a block that defines n values on each side of a predicate, and only then reads them.
func twoSided(n int, yes, no Side) *Func {
	f := &Func{}
	for range n {
		for _, side := range []Side{yes, no} {
			f.Append(f.NewVReg(VRegInfo{Words: 1, Side: side}).Def())
		}
	}
	for v := range VReg(2 * n) {
		f.Append(v.Use())
	}
	f.Append()
	f.EndBlock(Block{Freq: 1})
	return f
}

func TestOnlyOppositeSidesShareRegisters(t *testing.T) {
	const registers = 4
	m, p, q := machineOf(registers), SideOf(0), SideOf(1)
	shared, err := Allocate(m, twoSided(registers, p, p.Opposite()))
	if err != nil || len(shared.Moves) > 0 {
		t.Fatalf("both sides should fit in the registers of one: %v, %+v", err, shared)
	}
	if err := Check(m, twoSided(registers, p, p.Opposite()), shared); err != nil {
		t.Error(err)
	}
	for _, sides := range [][2]Side{{p, p}, {p, q}, {p, q.Opposite()}, {p, Always}, {Always, Always}} {
		f := twoSided(registers, sides[0], sides[1])
		if Check(m, f, shared) == nil {
			t.Errorf("the checker lets sides %v share", sides)
		}
		if r, err := Allocate(m, f); err != nil || r.SpillWords == 0 || Check(m, f, r) != nil {
			t.Errorf("sides %v should be spilled: %v, %+v", sides, err, r)
		}
	}
}

func TestSharingSurvivesSpills(t *testing.T) {
	sides := []Side{Always, SideOf(0), SideOf(0).Opposite(), SideOf(1), SideOf(1).Opposite()}
	for seed := range uint64(300) {
		random, f := rand.New(rand.NewPCG(seed, 0)), &Func{}
		for range 5 + random.IntN(60) {
			side, known := sides[random.IntN(len(sides))], len(f.VRegs)
			f.Append(f.NewVReg(VRegInfo{Words: 1, Side: side}).Def())
			for range min(known, 2) {
				if v := VReg(random.IntN(known)); slices.Contains([]Side{Always, side}, f.VRegs[v].Side) {
					f.Extend([]Operand{v.Use(), v.LateUse()}[random.IntN(2)])
				}
			}
		}
		f.Append()
		f.EndBlock(Block{Freq: 1})
		m := machineOf(3 + random.IntN(6))
		r, err := Allocate(m, f)
		if err == nil {
			err = Check(m, f, r)
		}
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
}
