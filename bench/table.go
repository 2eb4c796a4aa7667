package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

type column struct {
	title  string
	format func(float64) string
}

func count(x float64) string   { return humanize.Comma(int64(math.Round(x))) }
func ratio(x float64) string   { return fmt.Sprintf("%.2f", x) }
func percent(x float64) string { return fmt.Sprintf("%.1f%%", 100*x) }
func seconds(x float64) string { return fmt.Sprintf("%.3f s", x) }

func printRow(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

func printHeading(title string, columns ...string) {
	fmt.Printf("\n## %s\n\n", title)
	printRow(columns...)
	fmt.Println("|---" + strings.Repeat("|--:", len(columns)-1) + "|")
}

// tabulate prints a row for each workload as soon as it is measured, and then the mean of each set and of all.
func tabulate(title string, workloads []workload, columns []column, measure func(workload) ([]float64, error)) error {
	titles := []string{"Program"}
	for _, c := range columns {
		titles = append(titles, c.title)
	}
	printHeading(title, titles...)
	show := func(name string, values []float64) {
		cells := []string{name}
		for i, c := range columns {
			cells = append(cells, c.format(values[i]))
		}
		printRow(cells...)
	}

	rows := map[string][][]float64{}
	for _, w := range workloads {
		values, err := measure(w)
		if err != nil {
			return err
		}
		show(w.name, values)
		rows[w.set], rows["all"] = append(rows[w.set], values), append(rows["all"], values)
	}
	for _, set := range slices.Concat(sets, []string{"all"}) {
		if n := len(rows[set]); n > 1 {
			show(fmt.Sprintf("**%s (%d)**", set, n), geometricMeans(rows[set]))
		}
	}
	return nil
}

func geometricMeans(rows [][]float64) []float64 {
	means := make([]float64, len(rows[0]))
	for i := range means {
		var logs float64
		for _, row := range rows {
			logs += math.Log(row[i])
		}
		means[i] = math.Exp(logs / float64(len(rows)))
	}
	return means
}
