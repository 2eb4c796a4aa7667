package jit_test

import (
	"testing"

	"github.com/rawvm/rawvm/vm"
)

// Each guess holds for nearly 400 calls and then fails. The result or trap, the memory and the global must be the
// interpreter's, and the log must show that the guess was made and how it ended.
func TestGuessesThatFailLate(t *testing.T) {
	for _, c := range []struct {
		export string
		traps  bool
		// onMesh is for a guess that the host has no use for.
		onMesh bool
		lines  []string
	}{
		{export: "call target", traps: true, lines: []string{"goes to double"}},
		{export: "value", lines: []string{"takes 2 values in fill", "same-value does not hold in fill"}},
		{export: "alias by ranges", lines: []string{"1 moved out of loops", "no-alias does not hold in scale"}},
		{export: "alias by comparison", onMesh: true, lines: []string{"1 comparisons"}},
		{export: "cut-off path", lines: []string{"inlines path", "1 paths cut off"}},
		{export: "hoisted load never reached", lines: []string{"moved out of loops", "in-bounds does not hold in sometimes"}},
		{export: "hoisted load that traps", traps: true, lines: []string{"moved out of loops", "in-bounds does not hold in sometimes"}},
		{export: "sunk store and a trap", traps: true, lines: []string{"writes 2 places only when it ends", "does not hold in sunk"}},
	} {
		want := runModule(t, "guesses", vm.TargetInterp, c.export, nil)
		if want.trapped != c.traps {
			t.Errorf("%s gives %s", c.export, want.result)
		}
		for _, target := range []vm.Target{vm.TargetMesh, vm.DefaultConfig().Target} {
			for stress := range uint64(2) {
				got := runModule(t, "guesses", target, c.export, func(config *vm.Config) { config.JIT.Stress = stress })
				if got.result != want.result {
					t.Errorf("%s on %v gives %s, want %s\n%s", c.export, target, got.result, want.result, got.log)
				}
				if stress == 0 && (target == vm.TargetMesh || !c.onMesh) {
					got.expectLines(t, c.export, c.lines)
					if got.JIT.Deopts == 0 && !c.onMesh {
						t.Errorf("%s on %v: no guard failed", c.export, target)
					}
				}
			}
		}
	}
}

func TestOnlyValuesThatChangedAreGivenUp(t *testing.T) {
	got := runModule(t, "guesses", vm.TargetMesh, "value again", nil)
	got.expectLines(t, "value again", []string{"takes 2 values in fill", "same-value does not hold", "takes 1 values in fill"})
}

func TestCalleeThatCompletesANestIsInlined(t *testing.T) {
	got := runModule(t, "guesses", vm.TargetMesh, "rows", func(config *vm.Config) { config.JIT.InlineSize = 5 })
	got.expectLines(t, "rows", []string{"rows loop 0: inlines fill"})
}
