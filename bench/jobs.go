package main

import (
	"fmt"
	"go/format"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
)

const (
	esbuildPackages = "@esbuild/wasi-preview1@0.27.2 lodash@4.17.21"
	// minifiedLodashSum is the SHA-256 of what those versions print.
	minifiedLodashSum = "b779922042f0b177a464c21802a5baf48014d078e21ab366056b9922f7526f91"
)

// jobs times two large programs from cold, where starting and compiling matter as much as running.
func (b *bench) jobs() error {
	goroot, err := goCommand(nil, "env", "GOROOT")
	if err != nil {
		return err
	}
	gofmt, err := gofmtTask(b.scratch, filepath.Join(goroot, "src", "net", "http", "h2_bundle.go"))
	if err != nil {
		return err
	}
	if err := b.job("gofmt formats net/http/h2_bundle.go", gofmt); err != nil {
		return err
	}
	esbuild := task{
		module: filepath.Join(b.nodeModules, "@esbuild", "wasi-preview1", "esbuild.wasm"), args: []string{"--minify", "--loader=js"},
		stdin: filepath.Join(b.nodeModules, "lodash", "lodash.js"), outputSum: minifiedLodashSum,
	}
	if _, err := os.Stat(esbuild.module); err != nil {
		fmt.Fprintf(os.Stderr, "bench: leaving out esbuild; run `npm install --force --prefix DIR %s` and pass -node-modules DIR/node_modules\n", esbuildPackages)
		return nil
	}
	return b.job("esbuild minifies lodash.js", esbuild)
}

// gofmtTask builds gofmt for WASI in a directory, to format a source file.
func gofmtTask(dir, source string) (task, error) {
	t := task{module: filepath.Join(dir, "gofmt.wasm"), stdin: source}
	if _, err := goCommand([]string{"GOOS=wasip1", "GOARCH=wasm"}, "build", "-o", t.module, "cmd/gofmt"); err != nil {
		return t, err
	}
	text, err := os.ReadFile(source)
	if err != nil {
		return t, err
	}
	formatted, err := format.Source(text)
	t.outputSum = checksum(formatted)
	return t, err
}

func (b *bench) job(title string, t task) error {
	runners := append([]runner{b.ours("host"), b.ours("mesh"), b.ours("interp")}, installed(wazeroCompiler, wazeroInterpreter, wasmer, node)...)
	costs, err := b.race(runners, t)
	if err != nil {
		return err
	}
	printHeading(title, "Runtime", "Wall time", "Relative to rawvm host", "Peak memory")
	for i, spent := range costs {
		memory := "unknown"
		if spent.peakBytes > 0 {
			memory = humanize.IBytes(spent.peakBytes)
		}
		printRow(runners[i].name, seconds(spent.seconds), ratio(spent.seconds/costs[0].seconds), memory)
	}
	return nil
}
