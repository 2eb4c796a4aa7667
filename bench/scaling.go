package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// meshes double from one tile to 64, with a gap.
var meshes = []string{"1x1", "2x1", "2x2", "4x2", "4x4", "8x8"}

// rawcc is Rawcc's speedup on 16 tiles for programs of the same families (Taylor et al., HPCA 2003).
var rawcc = map[string]float64{
	"jacobi": 9.3, "life": 12.0, "mxm": 8.9, "cholesky": 9.2, "vpenta": 12.1, "swim": 8.3, "fpppp": 6.1, "sha": 2.3,
}

// speedups gives the speedup on each mesh after the first.
func (b *bench) speedups(w workload, sizes ...string) ([]float64, error) {
	runs, err := b.runOnMeshes(w, sizes...)
	var all []float64
	for _, run := range runs[1:] {
		all = append(all, runs[0].steady/run.steady)
	}
	return all, err
}

func (b *bench) scaling() error {
	var columns []column
	for _, size := range meshes[1:] {
		columns = append(columns, column{strings.Replace(size, "x", "×", 1), ratio})
	}
	var lines []line
	workloads := slices.DeleteFunc(slices.Clone(b.workloads), func(w workload) bool { return w.set == "control" })
	err := tabulate("Speedup over one tile", workloads, columns, func(w workload) ([]float64, error) {
		speedups, err := b.speedups(w, meshes...)
		lines = append(lines, line{w.name, append([]float64{1}, speedups...)})
		return speedups, err
	})
	if err != nil || b.plot == "" {
		return err
	}
	return os.WriteFile(b.plot, []byte(plot(lines)), 0o666)
}

// largeScaling takes only a few repeats of the large sizes, which is enough for steady cycles.
func (b *bench) largeScaling() error {
	const repeats = 6
	workloads := slices.DeleteFunc(slices.Clone(b.workloads), func(w workload) bool { return w.set != "dense" })
	return tabulate("Speedup at the large sizes", workloads, []column{{"4×4", ratio}, {"8×8", ratio}}, func(w workload) (_ []float64, err error) {
		if w.size, err = strconv.Atoi(w.large.args[0]); err != nil {
			return nil, err
		}
		w.repeats = repeats
		return b.speedups(w, "1x1", "4x4", "8x8")
	})
}

// furtherPrograms have parallel loops in other styles than the workloads. The sizes and repeats are their defaults.
func furtherPrograms(dir string) []workload {
	all := []workload{
		{name: "blur", size: 300, repeats: 16}, {name: "lu", size: 160, repeats: 6}, {name: "nbody", size: 256, repeats: 12},
		{name: "nearest", size: 3000, repeats: 12}, {name: "paths", size: 100, repeats: 5}, {name: "spmv", size: 4000, repeats: 30},
		{name: "blend", size: 100000, repeats: 40}, {name: "fir", size: 30000, repeats: 30},
		{name: "heat", size: 20000, repeats: 60}, {name: "julia", size: 128, repeats: 10},
	}
	for i := range all {
		all[i].module = filepath.Join(dir, "modules", all[i].name+".wasm")
	}
	return all
}

func (b *bench) further() error {
	return tabulate("Further programs", furtherPrograms(b.dir), []column{{"Speedup on 4×4", ratio}}, func(w workload) ([]float64, error) {
		return b.speedups(w, "1x1", "4x4")
	})
}

// A line is a program's speedup on each of meshes.
type line struct {
	name     string
	speedups []float64
}

// plot draws a small chart for each program, with both axes doubling.
func plot(lines []line) string {
	const perRow, cell, margin, step = 5, 170, 34, 20.0
	doublings := []float64{0, 1, 2, 3, 4, 6}
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="10">`+"\n",
		perRow*cell, (len(lines)+perRow-1)/perRow*cell+24)
	svg.WriteString(`<rect width="100%" height="100%" fill="white"/>` + "\n" +
		`<text x="8" y="16" font-size="12">Speedup over one tile (up) by number of tiles (across). The dashes are linear speedup, and the ring is Rawcc's.</text>` + "\n")
	for i, l := range lines {
		fmt.Fprintf(&svg, `<g transform="translate(%d,%d)">`+"\n", i%perRow*cell+margin, i/perRow*cell+cell)
		for d := 0.0; d <= 6; d += 2 {
			fmt.Fprintf(&svg, `<path d="M0,%[1]gh120M%[2]g,0v-120" stroke="#ddd"/><text x="-4" y="%[3]g" text-anchor="end">%[4]g</text>`+
				`<text x="%[2]g" y="12" text-anchor="middle">%[4]g</text>`+"\n", -d*step, d*step, 3-d*step, math.Exp2(d))
		}
		fmt.Fprintf(&svg, `<path d="M0,0L120,-120" stroke="#999" stroke-dasharray="3"/><text x="4" y="-106" font-size="12">%s</text>`+"\n", l.name)
		svg.WriteString(`<polyline fill="none" stroke="#1f66b5" stroke-width="2" points="`)
		for j, speedup := range l.speedups {
			fmt.Fprintf(&svg, "%g,%.1f ", doublings[j]*step, -math.Log2(speedup)*step)
		}
		svg.WriteString(`"/>` + "\n")
		if published, ok := rawcc[l.name]; ok {
			fmt.Fprintf(&svg, `<circle cx="%g" cy="%.1f" r="3" fill="none" stroke="#c33"/>`+"\n", 4*step, -math.Log2(published)*step)
		}
		svg.WriteString("</g>\n")
	}
	return svg.String() + "</svg>\n"
}
