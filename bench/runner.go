package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

// runner is a way to run a module: a command line that the module and its arguments complete.
type runner struct {
	name    string
	command []string
	// separator, if any, goes between the module and its arguments.
	separator []string
}

// nodeScript runs a WASI command.
const nodeScript = `
const args = process.argv.slice(1);
const wasi = new (require("node:wasi").WASI)({version: "preview1", args, returnOnExit: true});
const compiled = new WebAssembly.Module(require("node:fs").readFileSync(args[0]));
process.exit(wasi.start(new WebAssembly.Instance(compiled, wasi.getImportObject())));
`

// The peers.
var (
	wazeroCompiler    = runner{"wazero", []string{"wazero", "run"}, nil}
	wazeroInterpreter = runner{"wazero -interpreter", []string{"wazero", "run", "-interpreter"}, nil}
	wasmer            = runner{"wasmer --cranelift", []string{"wasmer", "run", "--cranelift", "--disable-cache"}, []string{"--"}}
	node              = runner{"node", []string{"node", "--no-warnings", "-e", nodeScript, "--"}, nil}
)

// installed gives the peers that are on the PATH, and says which are not.
func installed(peers ...runner) []runner {
	return slices.DeleteFunc(peers, func(r runner) bool {
		_, err := exec.LookPath(r.command[0])
		if err != nil {
			fmt.Fprintf(os.Stderr, "bench: leaving out %s, which is not on the PATH\n", r.name)
		}
		return err != nil
	})
}

func (b *bench) ours(target string, flags ...string) runner {
	return runner{name: "rawvm " + target, command: slices.Concat([]string{b.rawvm, "run", "--target", target}, b.flags, flags)}
}

// cost is what a process took. peakBytes is zero where the system does not tell.
type cost struct {
	seconds   float64
	peakBytes uint64
}

// measure runs a task once, and checks its output.
func (b *bench) measure(r runner, t task) (cost, error) {
	line := slices.Concat(r.command, []string{t.module}, r.separator, t.args)
	cmd := exec.Command(line[0], line[1:]...)
	if t.stdin != "" {
		input, err := os.Open(t.stdin)
		if err != nil {
			return cost{}, err
		}
		defer input.Close()
		cmd.Stdin = input
	}
	// Output goes to a file, because Node cannot give a Go guest a pipe.
	output, err := os.Create(filepath.Join(b.scratch, "stdout"))
	if err != nil {
		return cost{}, err
	}
	defer output.Close()
	var complaints bytes.Buffer
	cmd.Stdout, cmd.Stderr = output, &complaints

	start := time.Now()
	if err := cmd.Run(); err != nil {
		return cost{}, fmt.Errorf("%s on %v: %w\n%.2000s", r.name, t.argv(), err, &complaints)
	}
	spent := cost{time.Since(start).Seconds(), peakBytes(cmd.ProcessState)}
	printed, err := os.ReadFile(output.Name())
	if err == nil && checksum(printed) != t.outputSum {
		err = fmt.Errorf("%s on %v printed the wrong output: %.200q", r.name, t.argv(), printed)
	}
	return spent, err
}

// race gives each runner's fastest run. They take turns, so that a noisy moment does not fall on one alone.
func (b *bench) race(runners []runner, t task) ([]cost, error) {
	best := make([]cost, len(runners))
	for round := range b.repeats {
		for i, r := range runners {
			spent, err := b.measure(r, t)
			if err != nil {
				return nil, err
			}
			if round == 0 || spent.seconds < best[i].seconds {
				best[i] = spent
			}
		}
	}
	return best, nil
}
