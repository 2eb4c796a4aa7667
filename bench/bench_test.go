package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rawvm/rawvm/jit"
	"github.com/rawvm/rawvm/vm"
)

func onMesh(side int) vm.Config {
	config := vm.DefaultConfig()
	config.Target, config.Machine.Width, config.Machine.Height = vm.TargetMesh, side, side
	return config
}

// check runs a task in this process, and checks its output and that compiled code took part.
func check(t *testing.T, config vm.Config, job task) *vm.Stats {
	binary, err := os.ReadFile(job.module)
	if err != nil {
		t.Fatal(err)
	}
	var output bytes.Buffer
	guest := vm.InstanceConfig{Args: job.argv(), Stdout: &output, Deterministic: true}
	if job.stdin != "" {
		input, err := os.ReadFile(job.stdin)
		if err != nil {
			t.Fatal(err)
		}
		guest.Stdin = bytes.NewReader(input)
	}
	r, err := vm.NewRuntime(config)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	module, err := r.Load(binary)
	if err != nil {
		t.Fatal(err)
	}
	instance, err := r.Instantiate(t.Context(), module, guest)
	if err == nil {
		err = instance.Run(t.Context())
	}
	if err != nil || checksum(output.Bytes()) != job.outputSum {
		t.Fatalf("%v printed %.200q, and ended with %v", job.argv(), &output, err)
	}
	s := instance.Stats()
	if s.Target != vm.TargetInterp && (s.JIT.Regions == 0 || s.JIT.Bailouts > 0) {
		t.Errorf("%d regions were compiled, and %d given up", s.JIT.Regions, s.JIT.Bailouts)
	}
	return s
}

func TestWorkloadsPrintWhatWazeroPrints(t *testing.T) {
	workloads, err := readWorkloads(".", nil)
	if err != nil || len(workloads) != 18 {
		t.Fatalf("%d workloads, %v", len(workloads), err)
	}
	configs := map[string]vm.Config{
		"interp": {Target: vm.TargetInterp},
		"host":   {Target: vm.TargetHost, CompileInForeground: true},
	}
	for _, side := range []int{1, 2, 4} {
		configs[fmt.Sprintf("%dx%d", side, side)] = onMesh(side)
	}
	for seed, name := range []string{"host", "1x1", "4x4"} {
		stressed := configs[name]
		stressed.JIT = jit.DefaultSettings()
		stressed.JIT.Stress = uint64(seed + 1)
		configs[name+"-stressed"] = stressed
	}
	for _, w := range append(workloads, furtherPrograms(".")...) {
		t.Run(w.name, func(t *testing.T) {
			t.Parallel()
			// An odd size leaves work for the loops that follow unrolled ones.
			small, err := w.at(w.size/4|1, 6)
			if err != nil {
				t.Fatal(err)
			}
			for name, config := range configs {
				t.Run(name, func(t *testing.T) { check(t, config, small) })
			}
		})
	}
}

// Whether a loop is spread rests on guesses from the profile, which no comparison of results would find wrong.
func TestFurtherProgramsGainFromTheMesh(t *testing.T) {
	for _, w := range furtherPrograms(".") {
		if w.name == "nbody" || w.name == "heat" {
			continue // their hot loops are not spread
		}
		t.Run(w.name, func(t *testing.T) {
			t.Parallel()
			job, err := w.at(w.size, w.repeats/2)
			if err != nil {
				t.Fatal(err)
			}
			if one, all := check(t, onMesh(1), job).Cycles.Mesh, check(t, onMesh(4), job).Cycles.Mesh; 2*all > one {
				t.Errorf("%d cycles on 4×4, and %d on one tile", all, one)
			}
		})
	}
}

func TestGofmtFormatsOnTheMesh(t *testing.T) {
	t.Parallel()
	neat, err := os.ReadFile("workload.go")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	source := filepath.Join(dir, "messy.go")
	messy := strings.NewReplacer("\t", "", " := ", ":=", ", ", "  ,").Replace(string(neat))
	if err := os.WriteFile(source, []byte(messy), 0o666); err != nil {
		t.Fatal(err)
	}
	gofmt, err := gofmtTask(dir, source)
	if err != nil || gofmt.outputSum == checksum([]byte(messy)) {
		t.Fatalf("there is nothing to format: %v", err)
	}
	check(t, onMesh(4), gofmt)
}

func TestWrongOutputDoesNotCount(t *testing.T) {
	b := &bench{scratch: t.TempDir()}
	// `go env GOOS` stands for a runtime that prints something else than it should.
	_, err := b.measure(runner{name: "go", command: []string{"go", "env"}}, task{module: "GOOS", outputSum: checksum(nil)})
	if err == nil || !strings.Contains(err.Error(), "printed the wrong output") {
		t.Errorf("got %v", err)
	}
}
