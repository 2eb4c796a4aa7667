// Command bench measures rawvm and prints the figures as Markdown tables.
//
//	go run ./bench [-figures cycles,interp,mesh,host,jobs] [-programs dense,sha] [-repeats 3]
//
// It builds the rawvm command and runs it as a user would. Every run must print its expected output before its
// cycles or time count. Wall times are of whole processes, without compile caches, beside whichever of wazero,
// wasmer and node are on the PATH. Sets are summarised by geometric mean.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rawvm/rawvm/internal/settings"
)

// figures lists the tables in the order in which they are printed.
var figures = []struct {
	name    string
	measure func(*bench) error
}{
	{"cycles", (*bench).cycles},
	{"further", (*bench).further},
	{"scaling", (*bench).scaling},
	{"large", (*bench).largeScaling},
	{"mesh-switches", (*bench).meshSwitches},
	{"host-switches", (*bench).hostSwitches},
	{"interp", (*bench).interpreterTime},
	{"mesh", (*bench).meshTime},
	{"host", (*bench).hostTime},
	{"jobs", (*bench).jobs},
}

// bench is what all figures share.
type bench struct {
	workloads []workload
	repeats   int
	// rawvm is the built command, and flags what each of its runs is given.
	rawvm string
	flags []string
	// only lists the switches to measure, or is empty for all.
	only []string

	// dir is this package's directory.
	dir         string
	plot        string
	scratch     string
	nodeModules string
}

func main() {
	var names []string
	for _, f := range figures {
		names = append(names, f.name)
	}
	b := new(bench)
	chosen := flag.String("figures", "cycles,interp,mesh,host,jobs", "the tables to print, among "+strings.Join(names, ","))
	programs := flag.String("programs", "", "the workloads, or sets of them, to run (default all)")
	flags := flag.String("flags", "", "more flags for rawvm run, such as '--jit inline=off'")
	flag.IntVar(&b.repeats, "repeats", 3, "a wall time is the best of this many runs")
	flag.StringVar(&b.nodeModules, "node-modules", "node_modules", "where to find the npm packages of the esbuild job")
	flag.StringVar(&b.plot, "plot", "", "an SVG file in which to plot the scaling figure")
	only := flag.String("switches", "", "the switches whose worth to measure (default all)")
	flag.Parse()
	b.flags, b.only = strings.Fields(*flags), list(*only)

	err := errors.Join(checkNames("figure", list(*chosen), names), checkNames("switch", b.only, switchNames()))
	if flag.NArg() > 0 || b.repeats < 1 {
		err = errors.New("there are no arguments besides flags, and -repeats must be at least 1")
	}
	if err == nil {
		err = b.run(list(*chosen), list(*programs))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func list(text string) []string {
	return strings.FieldsFunc(text, func(c rune) bool { return c == ',' })
}

func checkNames(what string, names, known []string) error {
	for _, name := range names {
		if !slices.Contains(known, name) {
			return settings.Unknown(what, name, known)
		}
	}
	return nil
}

func (b *bench) run(chosen, programs []string) error {
	var err error
	if b.dir, err = goCommand(nil, "list", "-f", "{{.Dir}}", "github.com/rawvm/rawvm/bench"); err != nil {
		return err
	}
	if b.workloads, err = readWorkloads(b.dir, programs); err != nil {
		return err
	}
	if b.scratch, err = os.MkdirTemp("", "rawvm-bench"); err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch)
	b.rawvm = filepath.Join(b.scratch, "rawvm.exe")
	if _, err := goCommand(nil, "build", "-o", b.rawvm, "github.com/rawvm/rawvm/cmd/rawvm"); err != nil {
		return err
	}
	for _, f := range figures {
		if slices.Contains(chosen, f.name) {
			if err := f.measure(b); err != nil {
				return err
			}
		}
	}
	return nil
}

// goCommand runs the go command with more environment variables, and gives its output.
func goCommand(env []string, args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%v: %w", cmd, err)
	}
	return strings.TrimSpace(string(out)), nil
}
