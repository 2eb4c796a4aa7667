package sim

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rawvm/rawvm/target/mesh"
)

// rig is a machine with a program loaded. Tile N starts at the label tileN, and tile 0 otherwise at address 0.
type rig struct {
	*Sim
	t      testing.TB
	labels map[string]int32
	dram   []byte // segment 0
}

// eagerTuning translates code at once, so that even short programs run translated.
var eagerTuning = tuning{patience: 1, waits: true}

func newRig(t testing.TB, m mesh.Machine, o Options, source string) *rig {
	t.Helper()
	a, err := mesh.Assemble(strings.ReplaceAll(source, "|", "\n"), mesh.AsmOptions{})
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{Sim: New(m, o), t: t, labels: a.Labels, dram: make([]byte, 1<<15)}
	t.Cleanup(r.Close)
	if _, isTest := t.(*testing.T); isTest && r.fast != nil {
		r.fast.tuning, r.fast.host.check = eagerTuning, func(err error) {
			if err != nil {
				t.Error(err)
			}
		}
	}
	r.must(m.Validate())
	r.must(r.AppendTile(a.Tile))
	r.must(r.AppendSwitch(a.Switch))
	r.Map(0, r.dram)
	r.start()
	return r
}

func (r *rig) start() {
	for i := range r.tiles {
		if pc, ok := r.labels[fmt.Sprint("tile", i)]; ok || i == 0 {
			r.Start(i, pc)
		}
	}
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// warm puts all the code in every instruction cache, so that a test counts no misses.
func (r *rig) warm() *rig {
	load := func(c *codeCache, length int) {
		for pc := range int32(length) {
			line, tag := c.place(pc)
			c.tags[line] = tag
		}
	}
	for i := range r.tiles {
		r.tiles[i].allocate()
		r.switches[i].allocate()
		load(&r.tiles[i].cache, len(r.code))
		load(&r.switches[i].cache, len(r.switchCode))
	}
	return r
}

// run expects a stop of some kind, and counters that add up.
func (r *rig) run(want StopKind) Stop {
	r.t.Helper()
	stop := r.Run(1 << 24)
	if stop.Kind != want {
		r.t.Fatalf("stopped with %+v, want kind %d", stop, want)
	}
	r.checkSums()
	return stop
}

func (r *rig) checkSums() {
	r.t.Helper()
	for i, c := range r.Counters().Tiles {
		if sum := c.Instructions + c.Stalls.Total(); sum != r.Cycles() {
			r.t.Fatalf("tile %d accounts for %d of %d cycles: %+v", i, sum, r.Cycles(), c)
		}
	}
}

func (r *rig) r1() uint64 { return r.Reg(0, mesh.R0+1) }

// onBothEngines runs a test on each engine.
func onBothEngines(t *testing.T, test func(t *testing.T, o Options)) {
	t.Run("reference", func(t *testing.T) { test(t, Options{}) })
	t.Run("fast", func(t *testing.T) { test(t, Options{Fast: true}) })
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}
