package profiler

import (
	"testing"

	"github.com/rawvm/rawvm/internal/ir"
)

func TestOnlySlotsThatNeverChangeAreConstant(t *testing.T) {
	var v Values
	for _, sample := range [][]uint64{{7, 1, 1 << 40}, {7, 2, 1 << 40}, {7, 1, 1 << 40}} {
		v.Record(sample)
	}
	for slot, want := range []bool{true, false, false, false} {
		if value, same := v.Constant(uint32(slot)); same != want || same && value != 7 {
			t.Errorf("slot %d gives %d, %v", slot, value, same)
		}
	}
}

func TestWatchFindsRangesStridesAndMeetings(t *testing.T) {
	var f Func
	var w Watch
	w.Open()
	for i := range uint64(10) {
		w.Record(&f, ir.Site{PC: 0}, 100+8*i, 4, true)
		w.Record(&f, ir.Site{PC: 1}, 104+8*i, 4, false)
		w.Record(&f, ir.Site{PC: 2}, 97+i*i, 2, false)
	}
	store, between, wandering := f.Accesses[0].Addresses(), f.Accesses[1].Addresses(), f.Accesses[2].Addresses()
	if store.Count != 10 || store.Low != 100 || store.High != 176 || !store.Strided || store.Stride != 8 || wandering.Strided {
		t.Errorf("saw %+v and %+v", store, wandering)
	}
	if !ir.SeenApart(&store, &between) || ir.SeenApart(&store, &wandering) || ir.SeenApart(&wandering, &store) {
		t.Errorf("saw %+v, %+v and %+v", store, between, wandering)
	}
}
