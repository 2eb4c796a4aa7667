package main

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/rawvm/rawvm/jit"
)

// switchNames lists the JIT's switches that are on by default.
func switchNames() (names []string) {
	for field, value := range reflect.ValueOf(jit.DefaultSettings()).Fields() {
		if value.Kind() == reflect.Bool && value.Bool() {
			names = append(names, field.Tag.Get("toml"))
		}
	}
	return names
}

// worth prints, for each switch, how much more each workload costs without it: on average, at most and at least.
func (b *bench) worth(title string, relativeCost func(w workload, flags ...string) (float64, error)) error {
	printHeading(title, "Switch", "Mean", "Most", "", "Least", "")
	for _, name := range switchNames() {
		if len(b.only) > 0 && !slices.Contains(b.only, name) {
			continue
		}
		var ratios []float64
		var rows [][]float64
		for _, w := range b.workloads {
			cost, err := relativeCost(w, "--jit", name+"=off")
			if err != nil {
				return err
			}
			ratios, rows = append(ratios, cost), append(rows, []float64{cost})
		}
		cells := []string{"`" + name + "`", ratio(geometricMeans(rows)[0])}
		for _, extreme := range []float64{slices.Max(ratios), slices.Min(ratios)} {
			cells = append(cells, ratio(extreme), b.workloads[slices.Index(ratios, extreme)].name)
			if ratio(extreme) == ratio(1) {
				cells[len(cells)-1] = ""
			}
		}
		printRow(cells...)
	}
	return nil
}

// meshSwitches uses one tile unless -flags says otherwise.
func (b *bench) meshSwitches() error {
	var size []string
	if !slices.Contains(b.flags, "--mesh") {
		size = []string{"--mesh", "1x1"}
	}
	with := map[string]float64{}
	for _, w := range b.workloads {
		counts, err := b.countCycles(w.usual, size...)
		if err != nil {
			return err
		}
		with[w.name] = counts.Mesh
	}
	return b.worth("Mesh cycles without each switch, over those with it", func(w workload, flags ...string) (float64, error) {
		counts, err := b.countCycles(w.usual, append(flags, size...)...)
		return counts.Mesh / with[w.name], err
	})
}

// hostSwitches takes the large sizes, with an eighth of their repeats.
func (b *bench) hostSwitches() error {
	tasks := map[string]task{}
	for _, w := range b.workloads {
		var size, repeats int
		_, err := fmt.Sscan(w.large.args[0]+" "+w.large.args[1], &size, &repeats)
		if err == nil {
			tasks[w.name], err = w.at(size, repeats/8)
		}
		if err != nil {
			return err
		}
	}
	return b.worth("Host time without each switch, over that with it", func(w workload, flags ...string) (float64, error) {
		// The two take turns, since a computer's speed drifts by more than most switches are worth.
		best, err := b.race([]runner{b.ours("host", flags...), b.ours("host")}, tasks[w.name])
		if err != nil {
			return 0, err
		}
		return best[0].seconds / best[1].seconds, nil
	})
}
