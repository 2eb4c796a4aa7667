package sim_test

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/rawvm/rawvm/sim"
	"github.com/rawvm/rawvm/target/mesh"
	"github.com/rawvm/rawvm/vm"
)

var full = flag.Bool("full", false, "compare the engines on each workload at its default size, on every machine")

// smallRuns are the workloads, with a size and a number of repeats that take a few million cycles.
var smallRuns = []string{
	"adpcm 4096 3", "aes 512 4", "btrix 8 3", "cholesky 40 3", "fpppp 256 6", "jacobi 100 4", "life 64 8", "moldyn 200 2",
	"mxm 56 1", "qsort-callback 1500 1", "sha 16384 2", "strsearch 6000 3", "swim 40 3", "tomcatv 40 3", "tree 2500 1",
	"unstructured 1000 3", "vm 40 1", "vpenta 40 6",
}

func machines() []mesh.Machine {
	usual := mesh.DefaultMachine()
	single, cramped, slow := usual, usual, usual
	single.Width, single.Height = 1, 1
	cramped.Width, cramped.Height, cramped.DataMemory, cramped.CodeCache, cramped.FIFODepth = 2, 2, 16<<10, 256, 2
	slow.Width, slow.Height, slow.LoadLatency, slow.FloatMultiplyLatency, slow.BranchPenalty, slow.DRAMLatency = 3, 3, 5, 7, 1, 90
	return []mesh.Machine{usual, cramped, single, slow}
}

func runWorkload(t *testing.T, args []string, m mesh.Machine, engine vm.Simulator) (string, *vm.Stats) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	binary, err := os.ReadFile("../bench/modules/" + args[0] + ".wasm")
	must(err)
	runtime, err := vm.NewRuntime(vm.Config{Target: vm.TargetMesh, Sim: engine, Machine: m})
	must(err)
	defer runtime.Close()
	module, err := runtime.Load(binary)
	must(err)
	var output strings.Builder
	instance, err := runtime.Instantiate(t.Context(), module, vm.InstanceConfig{Args: args, Stdout: &output})
	must(err)
	must(instance.Run(t.Context()))
	return output.String(), instance.Stats()
}

func TestEnginesAgreeOnWorkloads(t *testing.T) {
	if !sim.FastAvailable() {
		t.Skip("there is only one engine here")
	}
	for i, run := range smallRuns {
		args, all := strings.Fields(run), machines()
		if *full {
			args = args[:1]
		} else {
			all = []mesh.Machine{all[0], all[1+i%(len(all)-1)]}
		}
		for _, m := range all {
			t.Run(fmt.Sprintf("%s/%dx%d", args[0], m.Width, m.Height), func(t *testing.T) {
				t.Parallel()
				output, got := runWorkload(t, args, m, vm.SimFast)
				wantOutput, want := runWorkload(t, args, m, vm.SimReference)
				if output != wantOutput || want.Cycles.Mesh == 0 {
					t.Errorf("printed %q, want %q after %d cycles", output, wantOutput, want.Cycles.Mesh)
				}
				counters := func(s *vm.Stats) []any { return []any{*s.Cycles, *s.Cache, s.Tiles, s.Links, s.DRAMPorts} }
				if !reflect.DeepEqual(counters(got), counters(want)) {
					t.Errorf("counted %+v, want %+v", counters(got), counters(want))
				}
			})
		}
	}
}
