package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
)

// sets are the directories of C workloads.
var sets = []string{"dense", "irregular", "control"}

// workload is a program that takes "[size [repeats]]" and prints "name size repeats checksum".
type workload struct {
	name, set, module string
	// size and repeats are its defaults, and instructions the Wasm instructions that it then executes.
	size, repeats int
	instructions  float64
	usual, large  task
}

// task is one run of a module, and what it must print.
type task struct {
	module string
	args   []string
	// stdin names a file, or is empty.
	stdin string
	// outputSum is the SHA-256 of the expected standard output.
	outputSum string
}

func checksum(output []byte) string { return fmt.Sprintf("%x", sha256.Sum256(output)) }

// readWorkloads reads the workloads that have one of the names, or are in a set of that name. No name means all.
func readWorkloads(dir string, names []string) ([]workload, error) {
	expected, err := os.ReadFile(filepath.Join(dir, "workloads", "expected.tsv"))
	if err != nil {
		return nil, err
	}
	var all []workload
	known := slices.Clone(sets)
	for _, set := range sets {
		sources, err := filepath.Glob(filepath.Join(dir, "workloads", set, "*.c"))
		if err != nil {
			return nil, err
		}
		for _, source := range sources {
			name := strings.TrimSuffix(filepath.Base(source), ".c")
			w := workload{name: name, set: set, module: filepath.Join(dir, "modules", name+".wasm")}
			if err := w.readExpected(string(expected)); err != nil {
				return nil, fmt.Errorf("expected.tsv: %s: %w", name, err)
			}
			all, known = append(all, w), append(known, name)
		}
	}
	return slices.DeleteFunc(all, func(w workload) bool {
		return len(names) > 0 && !slices.Contains(names, w.name) && !slices.Contains(names, w.set)
	}), checkNames("program", names, known)
}

// readExpected reads the workload's two rows: program, arguments, output and instructions.
func (w *workload) readExpected(table string) error {
	for line := range strings.Lines(table) {
		row := strings.Split(strings.TrimSpace(line), "\t")
		if len(row) != 4 || row[0] != w.name {
			continue
		}
		t := task{module: w.module, args: strings.Fields(row[1]), outputSum: checksum([]byte(row[2] + "\n"))}
		if len(t.args) > 0 {
			w.large = t
			continue
		}
		w.usual = t
		if _, err := fmt.Sscanf(row[2]+" "+row[3], w.name+" %d %d %s %f", &w.size, &w.repeats, new(string), &w.instructions); err != nil {
			return err
		}
	}
	if w.usual.module == "" || w.large.module == "" {
		return os.ErrNotExist
	}
	return nil
}

func arguments(size, repeats int) []string {
	return []string{strconv.Itoa(size), strconv.Itoa(repeats)}
}

// at is the workload with other arguments, for which wazero says what it must print.
func (w workload) at(size, repeats int) (task, error) {
	t := task{module: w.module, args: arguments(size, repeats)}
	binary, err := os.ReadFile(w.module)
	if err != nil {
		return t, err
	}
	ctx := context.Background()
	r := wazero.NewRuntime(ctx)
	defer r.Close(ctx)
	wasi_snapshot_preview1.MustInstantiate(ctx, r)
	var output bytes.Buffer
	_, err = r.InstantiateWithConfig(ctx, binary, wazero.NewModuleConfig().WithArgs(t.argv()...).WithStdout(&output))
	t.outputSum = checksum(output.Bytes())
	return t, err
}

// onceAndTwice is the workload at its size, with its repeats and with twice as many.
func (w workload) onceAndTwice() (tasks [2]task, err error) {
	for i := 0; i < len(tasks) && err == nil; i++ {
		tasks[i], err = w.at(w.size, (i+1)*w.repeats)
	}
	return tasks, err
}

// argv is the arguments as the guest sees them.
func (t task) argv() []string { return append([]string{filepath.Base(t.module)}, t.args...) }
