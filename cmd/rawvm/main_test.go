package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/google/pprof/profile"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/rawvm/rawvm/vm"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"rawvm": main}) }

const library = "testdata/modules/library.wasm"

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/scripts",
		Setup: func(env *testscript.Env) error {
			env.Setenv("LIBRARY", resolve(library))
			env.Setenv("WORLD", resolve("testdata/modules/world.wasm"))
			env.Setenv("EXAMPLE", resolve("../../examples/mandelbrot.wasm"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "refuses": refuses, "binary": writeBinary, "profiled": profiled,
		},
	})
}

func exitCode(err error) string {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return strconv.Itoa(exit.ExitCode())
	} else if err != nil {
		return err.Error()
	}
	return "0"
}

// exits CODE ARGS... runs rawvm and checks its exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	if code := exitCode(ts.Exec("rawvm", args[1:]...)); code != args[0] {
		ts.Fatalf("the exit code is %s, want %s", code, args[0])
	}
}

// refuses CODE PATTERN ARGS... also checks that all the output is one line on standard error.
func refuses(ts *testscript.TestScript, _ bool, args []string) {
	exits(ts, false, append([]string{args[0]}, args[2:]...))
	line, rest, _ := strings.Cut(ts.ReadFile("stderr"), "\n")
	if rest != "" || ts.ReadFile("stdout") != "" || !regexp.MustCompile(args[1]).MatchString(line) {
		ts.Fatalf("want one line that matches %s", args[1])
	}
}

// binary FILE TEXT writes the bytes that TEXT spells as a Go string.
func writeBinary(ts *testscript.TestScript, _ bool, args []string) {
	contents, err := strconv.Unquote(`"` + args[1] + `"`)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(contents), 0o666))
}

// profiled PROFILE STATS checks that a profile counts calls, and as many cycles as the statistics do.
func profiled(ts *testscript.TestScript, _ bool, args []string) {
	p, err := profile.ParseData([]byte(ts.ReadFile(args[0])))
	ts.Check(err)
	var stats vm.Stats
	ts.Check(json.Unmarshal([]byte(ts.ReadFile(args[1])), &stats))
	var calls, cycles int64
	for _, sample := range p.Sample {
		calls, cycles = calls+sample.Value[0], cycles+sample.Value[1]
	}
	if calls == 0 || uint64(cycles) != stats.Cycles.Total {
		ts.Fatalf("the profile has %d calls and %d cycles, and the statistics %d cycles", calls, cycles, stats.Cycles.Total)
	}
}

func TestSignalsStopTheGuestAndLeaveWholeFiles(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a process cannot be sent a signal")
	}
	for _, c := range []struct {
		target, export string
		signal         os.Signal
		code           string
	}{
		{"mesh", "spin", os.Interrupt, "130"},
		{"host", "spin", os.Interrupt, "130"},
		{"interp", "spin", syscall.SIGTERM, "143"},
		{"mesh", "read", os.Interrupt, "130"},
	} {
		dir := t.TempDir()
		file := filepath.Join(dir, "stats.json")
		cmd := exec.CommandContext(t.Context(), "rawvm", "run", "--target", c.target, "--stats-json", file, "--invoke", c.export, library)
		_, inErr := cmd.StdinPipe()
		output, outErr := cmd.StdoutPipe()
		if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
			t.Fatal(err)
		}
		_, readErr := bufio.NewReader(output).ReadString('\n')
		if err := errors.Join(readErr, cmd.Process.Signal(c.signal)); err != nil {
			t.Fatal(err)
		}
		code := exitCode(cmd.Wait())
		text, _ := os.ReadFile(file)
		if files, _ := os.ReadDir(dir); code != c.code || !json.Valid(text) || len(files) != 1 {
			t.Errorf("%v: exit code %s, files %v, statistics %.40q", c, code, files, text)
		}
	}
}
