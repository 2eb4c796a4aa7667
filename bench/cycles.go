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
	return b.tabulate("Cycles on the default machine", columns, func(w workload) ([]float64, error) {
		doubled, err := w.at(w.size, 2*w.repeats)
		if err != nil {
			return nil, err
		}
		usual := doubled
		usual.args, usual.outputSum = arguments(w.size, w.repeats), w.usual.outputSum
		one, err := b.runOnMesh("1x1", usual, doubled)
		if err != nil {
			return nil, err
		}
		all, err := b.runOnMesh("4x4", usual, doubled)
		return []float64{
			one.steady, all.steady,
			one.steady / all.steady, one.whole.Total / all.whole.Total,
			w.instructions / one.steady, w.instructions / all.steady,
			one.whole.Mesh / one.whole.running(), all.whole.Mesh / all.whole.running(),
		}, err
	})
}

func (b *bench) runOnMesh(size string, usual, doubled task) (meshRun, error) {
	once, err := b.countCycles(size, usual)
	if err != nil {
		return meshRun{}, err
	}
	twice, err := b.countCycles(size, doubled)
	return meshRun{once, twice.running() - once.running()}, err
}

func (b *bench) countCycles(size string, t task) (cycleCounts, error) {
	var stats struct{ Cycles cycleCounts }
	file := filepath.Join(b.scratch, "stats.json")
	if _, err := b.measure(b.ours("mesh", "--mesh", size, "--stats-json", file), t); err != nil {
		return cycleCounts{}, err
	}
	text, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(text, &stats)
	}
	return stats.Cycles, err
}
