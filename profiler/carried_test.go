package profiler

import (
	"slices"
	"testing"

	"github.com/rawvm/rawvm/internal/ir"
)

func TestWatchFindsTheLoopThatCarriesAValue(t *testing.T) {
	outer, inner := ir.Site{PC: 1}, ir.Site{PC: 2}
	above, left, own, store := ir.Site{PC: 3}, ir.Site{PC: 4}, ir.Site{PC: 6}, ir.Site{PC: 5}
	var w Watch
	var f Func
	w.Open()
	for row := uint64(1); row < 4; row++ {
		w.Arrive(outer, row > 1)
		for column := uint64(1); column < 4; column++ {
			w.Arrive(inner, column > 1)
			at := 64*row + 8*column
			w.Record(&f, above, at-64, 8, false)
			w.Record(&f, left, at-8, 8, false)
			w.Record(&f, store, at, 8, true)
			w.Record(&f, own, at, 8, false)
		}
	}
	for load, want := range map[ir.Site][]ir.Site{above: {outer}, left: {inner}, own: nil} {
		if got := f.Accesses[load.PC].Addresses().Carried; !slices.Equal(got, want) {
			t.Errorf("the load at %d is carried by %v, want %v", load.PC, got, want)
		}
	}
}
