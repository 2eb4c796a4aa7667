package profiler

import (
	"math"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
)

// Values is what the first slots of a frame held whenever they were sampled at one place.
type Values struct {
	// Entries counts the samples that were the first in a call, or in a trip of the loop around the place.
	Entries uint32
	slots   []uint64
}

const (
	// maxSlots keeps samples small in a function with very many locals.
	maxSlots = 256
	changed  = math.MaxUint64
)

// Record takes a sample.
func (v *Values) Record(slots []uint64) {
	if v.slots == nil {
		v.slots = slices.Clone(slots[:min(len(slots), maxSlots)])
	}
	for i, known := range v.slots {
		if slots[i] != known {
			v.slots[i] = changed
		}
	}
}

// Constant is the i32 that a slot has always held.
func (v *Values) Constant(slot uint32) (uint32, bool) {
	if int(slot) >= len(v.slots) || v.slots[slot] > math.MaxUint32 {
		return 0, false
	}
	return uint32(v.slots[slot]), true
}

// Access is the history of a load or store.
type Access struct {
	seen ir.Addresses
	// last is its latest address, in the window of that number, and step how far that was from the one before.
	last   uint64
	window uint32
	step   int32
	// Of all the steps that followed another, repeats were the same as that.
	steps, repeats uint32
	stepped        bool
}

// Addresses sums up the history, and shares nothing with it that will change.
func (a *Access) Addresses() ir.Addresses {
	seen := a.seen
	seen.Strided = a.repeats > a.steps/2
	return seen
}

const (
	maxMet = 6
	// Touches are remembered for so many granules of memory.
	granules, granuleBytes = 512, 8
)

// Watch finds which accesses meet within a window of execution.
type Watch struct {
	window uint32
	recent [granules]granule
	// now counts arrivals at the headers of loops, and loops has those of this window.
	now   uint32
	loops []visit
}

// visit says when a loop was last entered, and when its latest trip began.
type visit struct {
	header         ir.Site
	entered, began uint32
}

type granule struct {
	number      uint64
	window      uint32
	load, store touch
}

// touch is the latest access of one sort to a granule, with a bit for each byte that it has touched there.
type touch struct {
	by    *Access
	bytes uint8
	when  uint32
}

// Open starts a window.
func (w *Watch) Open() { w.window, w.loops = w.window+1, w.loops[:0] }

// Arrive notes the start of a loop's trip, which is its first unless it came round again.
func (w *Watch) Arrive(header ir.Site, again bool) {
	i := slices.IndexFunc(w.loops, func(l visit) bool { return l.header == header })
	if i < 0 {
		i, w.loops = len(w.loops), append(w.loops, visit{header: header})
	}
	w.now++
	if w.loops[i].began = w.now; !again {
		w.loops[i].entered = w.now
	}
}

// Record notes an execution of an access of a function.
func (w *Watch) Record(f *Func, site ir.Site, address, width uint64, stores bool) {
	a := f.Accesses[site.PC]
	if a == nil {
		if a = (&Access{seen: ir.Addresses{Site: site, Low: address}}); f.Accesses == nil {
			f.Accesses = map[uint32]*Access{}
		}
		f.Accesses[site.PC] = a
	}
	end := address + width
	a.seen.Count, a.seen.Low, a.seen.High = a.seen.Count+1, min(a.seen.Low, address), max(a.seen.High, end)
	a.advance(address, w.window)
	for at := address; at < end; at += granuleBytes - at%granuleBytes {
		w.touch(a, at/granuleBytes, uint8((1<<(end-at)-1)<<(at%granuleBytes)), stores)
	}
}

func (a *Access) advance(address uint64, window uint32) {
	step := int32(address - a.last)
	if a.window == window && max(step, -step) > ir.LeapBytes {
		a.seen.Leaps++
	}
	if a.window == window && a.stepped {
		if a.steps++; step == a.step {
			a.repeats, a.seen.Stride = a.repeats+1, step
		}
	}
	a.last, a.window, a.step, a.stepped = address, window, step, a.window == window
}

func (w *Watch) touch(a *Access, number uint64, bytes uint8, stores bool) {
	g := &w.recent[ir.Mix(0, number)%granules]
	if g.number != number || g.window != w.window {
		*g = granule{number: number, window: w.window}
	}
	a.meet(g.store, bytes)
	own := &g.load
	if stores {
		a.meet(g.load, bytes)
		own = &g.store
	} else if g.store.bytes&bytes != 0 {
		w.carry(a, g.store.when)
	}
	if own.by != a {
		*own = touch{by: a}
	}
	own.bytes, own.when = own.bytes|bytes, w.now
}

// carry notes the loops that have gone round since a store whose bytes a load takes.
func (w *Watch) carry(load *Access, stored uint32) {
	for _, l := range w.loops {
		if l.entered <= stored && stored < l.began && len(load.seen.Carried) < maxMet && !slices.Contains(load.seen.Carried, l.header) {
			load.seen.Carried = append(load.seen.Carried, l.header)
		}
	}
}

func (a *Access) meet(earlier touch, bytes uint8) {
	switch {
	case earlier.bytes&bytes == 0 || slices.Contains(a.seen.Met, earlier.by.seen.Site):
	case len(a.seen.Met) < maxMet:
		a.seen.Met = append(a.seen.Met, earlier.by.seen.Site)
	default:
		a.seen.Crowded = true
	}
}
