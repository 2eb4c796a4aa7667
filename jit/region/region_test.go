package region

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rawvm/rawvm/internal/state"
	"github.com/rawvm/rawvm/internal/wasm"
	"github.com/rawvm/rawvm/interp"
	"github.com/rawvm/rawvm/loader"
)

var update = flag.Bool("update", false, "rewrite testdata/*.ir")

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// profiled interprets a function of shapes.wat on each argument, and returns a planner and a request for it.
func profiled(t *testing.T, name string, thread bool, args []uint64) (*Planner, Request) {
	program := must(loader.Load(must(os.ReadFile("testdata/shapes.wasm")), wasm.Supported))
	instance := must(state.New(program.Module, 1, state.Imports{}, state.MaxMemoryBytes))
	t.Cleanup(instance.Memories[0].Release)
	instance.Tables[0].Elements = []uint64{instance.FuncRef(0), instance.FuncRef(1)}
	guest := interp.New(instance, program, interp.Options{CallThreshold: interp.Never, LoopThreshold: interp.Never})
	fn := uint32(slices.IndexFunc(program.Module.Funcs, func(f wasm.Func) bool { return f.Name == name }))
	for _, arg := range args {
		if event := guest.Enter(fn, []uint64{arg}); event.Kind != interp.Return {
			t.Fatalf("%s(%d) stopped with %+v", name, arg, event)
		}
	}
	request := Request{Func: fn, Loop: WholeFunction, Speculate: true, Checkpoints: true, Devirtualize: true, Budget: 1000, InlineSize: 100}
	return NewPlanner(program, guest.Profile, thread), request
}

func TestGolden(t *testing.T) {
	usuallyZero := append(make([]uint64, 40), 2)
	for _, c := range []struct {
		file, function string
		args           []uint64
		loop, unthread bool
	}{
		{file: "no-profile", function: "sum"},
		{file: "cut", function: "sum", args: []uint64{4, 6}},
		{file: "loop", function: "sum", args: []uint64{4, 6}, loop: true},
		{file: "switch", function: "choose", args: []uint64{0, 1, 0, 1, 3, 2, 4}},
		{file: "switch-likely-case", function: "choose", args: []uint64{2, 2, 2, 2, 2, 0, 9}},
		{file: "dispatch", function: "dispatch", args: usuallyZero},
		{file: "dispatch-resumed", function: "dispatch", args: []uint64{0, 2}},
		{file: "dispatch-loop", function: "dispatch", args: []uint64{0}, loop: true},
		{file: "dispatch-unthreaded", function: "dispatch", args: []uint64{0}, unthread: true},
		{file: "indirect", function: "indirect"},
		{file: "indirect-usual", function: "indirect", args: append(make([]uint64, 20), 1)},
		{file: "indirect-two", function: "indirect", args: []uint64{0, 0, 1}},
		{file: "indirect-assumed", function: "indirect", args: []uint64{1, 1}},
	} {
		t.Run(c.file, func(t *testing.T) {
			planner, request := profiled(t, c.function, !c.unthread, c.args)
			if c.loop {
				request.Loop = 0
			}
			f := must(must(planner.Plan(request)).Build(c.function))
			if err := f.Verify(); err != nil {
				t.Fatal(err)
			}
			if irreducible := f.Dominators().Loops().Irreducible; irreducible != (c.file == "dispatch-resumed") {
				t.Errorf("irreducible = %v", irreducible)
			}
			f.Renumber()
			path := "testdata/" + c.file + ".ir"
			if *update {
				must(0, os.WriteFile(path, []byte(f.String()), 0o644))
			}
			if want := strings.ReplaceAll(string(must(os.ReadFile(path))), "\r\n", "\n"); f.String() != want {
				t.Errorf("got:\n%v", f)
			}
		})
	}
}

func TestADispatchLoopIsEnteredOnlyWhereItCycles(t *testing.T) {
	planner, request := profiled(t, "dispatch", true, []uint64{0})
	if trips := planner.Trips(must(planner.program.Func(request.Func)), 0); trips != 9 {
		t.Errorf("%d trips went backwards, want 9", trips)
	}
	request.Loop = 0
	plan := must(planner.Plan(request))
	for index, want := range []bool{false, true, false, false, false} {
		if got := plan.Accepts([]uint64{uint64(index), 0, 0}); got != want {
			t.Errorf("case %d: accepted = %v", index, got)
		}
	}
}

func TestTheBudgetBoundsARegionAndItsInlining(t *testing.T) {
	planner, request := profiled(t, "indirect", true, []uint64{1, 1})
	inlined := must(planner.Plan(request))
	request.Budget = inlined.Instructions - 1
	called := must(planner.Plan(request))
	if inlined.Inlined != 1 || called.Inlined != 0 || called.Instructions >= inlined.Instructions {
		t.Errorf("got %+v and, with less room, %+v", inlined, called)
	}
	request.Budget = called.Instructions - 1
	if _, err := planner.Plan(request); err == nil || !strings.Contains(err.Error(), "max-region") {
		t.Errorf("got %v", err)
	}
}
