package main

import (
	"encoding/json"
	"os"
	"path/filepath"
)

// cycleCounts is the part of the statistics file that the figures need.
type cycleCounts struct{ Total, Mesh, Compile float64 }

func (c cycleCounts) running() float64 { return c.Total - c.Compile }

// meshRun is a workload on one mesh.
type meshRun struct {
	// whole is the run at the default size and repeats.
	whole cycleCounts
	// steady is what as many repeats again add, compilation aside. That leaves out set-up and warm-up.
	steady float64
}

func (b *bench) cycles() error {
	columns := []column{
		{"Steady cycles, 1×1", count}, {"Steady cycles, 4×4", count},
		{"Speedup", ratio}, {"Whole-run speedup", ratio},
		{"Work per cycle, 1×1", ratio}, {"Work per cycle, 4×4", ratio},
		{"In compiled code, 1×1", percent}, {"In compiled code, 4×4", percent},
	}
	return tabulate("Cycles on the default machine", b.workloads, columns, func(w workload) ([]float64, error) {
		runs, err := b.runOnMeshes(w, "1x1", "4x4")
		if err != nil {
			return nil, err
		}
		one, all := runs[0], runs[1]
		return []float64{
			one.steady, all.steady,
			one.steady / all.steady, one.whole.Total / all.whole.Total,
			w.instructions / one.steady, w.instructions / all.steady,
			one.whole.Mesh / one.whole.running(), all.whole.Mesh / all.whole.running(),
		}, nil
	})
}

// runOnMeshes runs a workload, and the same with twice the repeats, on meshes of some sizes.
func (b *bench) runOnMeshes(w workload, sizes ...string) ([]meshRun, error) {
	tasks, err := w.onceAndTwice()
	runs := make([]meshRun, len(sizes))
	for i := 0; i < len(sizes) && err == nil; i++ {
		runs[i], err = b.runOnMesh(tasks, "--mesh", sizes[i])
	}
	return runs, err
}

func (b *bench) runOnMesh(tasks [2]task, flags ...string) (meshRun, error) {
	once, err := b.countCycles(tasks[0], flags...)
	if err != nil {
		return meshRun{}, err
	}
	twice, err := b.countCycles(tasks[1], flags...)
	return meshRun{once, twice.running() - once.running()}, err
}

func (b *bench) countCycles(t task, flags ...string) (cycleCounts, error) {
	var stats struct{ Cycles cycleCounts }
	file := filepath.Join(b.scratch, "stats.json")
	if _, err := b.measure(b.ours("mesh", append(flags, "--stats-json", file)...), t); err != nil {
		return cycleCounts{}, err
	}
	text, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(text, &stats)
	}
	return stats.Cycles, err
}
