package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/rawvm/rawvm/jit"
	"github.com/rawvm/rawvm/vm"
)

// runCommand is the flags of `rawvm run`, and then what it has made of them.
type runCommand struct {
	settings    settingFlags
	config      vm.Config
	guest       vm.InstanceConfig
	dirs, env   []string
	invoke      string
	timeout     time.Duration
	stats       bool
	logJIT      bool
	selfProfile string

	statsFile, profileFile outputFile

	// instance is nil until the module is linked.
	instance *vm.Instance
}

// A block of heapFloor bytes is never touched, so it takes no memory. It spaces out Go's collections while the heap is
// small, when they would otherwise hold up the goroutine that translates for the simulator.
const heapFloor = 32 << 20

func newRunCommand() *cobra.Command {
	r := &runCommand{config: vm.DefaultConfig()}
	cmd := &cobra.Command{
		Use:   "run [flags] app.wasm [args...]",
		Short: "Run a WASI program, or one export",
		Long:  "Run a WASI program, or one export. Everything after the module belongs to the guest.",
		Example: "  rawvm run --stats app.wasm\n" +
			"  rawvm run --target host --dir data::/data::ro app.wasm /data/input\n" +
			"  rawvm run --invoke add lib.wasm 2 3",
		RunE: func(_ *cobra.Command, args []string) error { return r.run(args) },
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar((*string)(&r.config.Target), "target", string(vm.TargetMesh), "`where` hot code runs: mesh, host (this CPU) or interp")
	r.settings.register(cmd)
	flags.StringVar((*string)(&r.config.Sim), "sim", string(r.config.Sim), "the simulator's `engine`: fast or reference; both give the same cycles")

	flags.StringArrayVar(&r.dirs, "dir", nil, "give the guest a directory: `HOST[::GUEST][::ro]`")
	flags.StringArrayVar(&r.env, "env", nil, "set or pass on a variable: `NAME[=VALUE]`")
	flags.StringVar(&r.invoke, "invoke", "", "call this `export` with the arguments, and print each result on a line")
	flags.BoolVar(&r.guest.Deterministic, "deterministic", false, "use a virtual clock and seeded randomness, so that two runs match exactly")

	flags.DurationVar(&r.timeout, "timeout", 0, "stop the guest after this long, such as 2s")
	flags.Uint64Var(&r.config.MaxCycles, "max-cycles", 0, "stop the guest after `N` simulated cycles")
	flags.Var((*size)(&r.config.MaxMemory), "max-memory", "limit linear memory")
	flags.Var((*size)(&r.config.MaxStack), "max-stack", "limit the call stack")

	flags.BoolVar(&r.stats, "stats", false, "print a summary of where the cycles went")
	flags.StringVar(&r.statsFile.path, "stats-json", "", "write the statistics to a JSON `file`")
	flags.StringVar(&r.profileFile.path, "pprof", "", "write the guest's profile to a `file` for go tool pprof")
	flags.BoolVar(&r.logJIT, "log-jit", false, "print a line for each decision of the JIT")
	flags.StringSliceVar(&r.config.DumpStages, "dump", nil, "print compiled code at each `stage,...`, or help to list the stages")
	flags.StringVar(&r.selfProfile, "self-profile", "", "profile rawvm itself; the `kind` is cpu, mem or trace")
	return cmd
}

func (r *runCommand) run(args []string) error {
	if asked, err := r.help(); asked {
		return err
	}
	if len(args) == 0 {
		return usagef("run needs a module, as in `rawvm run app.wasm`")
	}
	path, args := args[0], args[1:]
	runtime, err := r.prepare(path, args)
	if err != nil {
		return err
	}
	stopProfile, err := startSelfProfile(r.selfProfile)
	if err != nil {
		return err
	}
	defer stopProfile()
	if r.config.Target == vm.TargetMesh {
		defer goruntime.KeepAlive(make([]byte, heapFloor))
	}

	// The runtime is left open, since closing it would wait for the compiler and the process is about to end.
	err = stoppable(r.timeout, func(ctx context.Context) error { return r.execute(ctx, runtime, path, args) })
	if r.instance == nil {
		return err
	}
	code := report(err)
	r.summarise()
	for _, failure := range r.writeOutputs() {
		code = cmp.Or(code, report(failure))
	}
	return &vm.ExitError{Code: uint32(code)}
}

func (r *runCommand) help() (asked bool, err error) {
	if slices.Contains(r.config.DumpStages, askForHelp) {
		_, err := fmt.Println(strings.Join(jit.DumpStages(), "\n"))
		return true, err
	}
	return r.settings.help()
}

// prepare checks every flag before anything runs.
func (r *runCommand) prepare(path string, args []string) (*vm.Runtime, error) {
	if r.timeout < 0 {
		return nil, usagef("--timeout must not be negative")
	}
	if r.config.Target == "" {
		return nil, usagef("--target takes mesh, host or interp")
	}
	if err := cmp.Or(r.settings.apply(&r.config), r.prepareGuest(path, args)); err != nil {
		return nil, err
	}
	if err := checkOutputs([]string{path, r.settings.file}, &r.statsFile, &r.profileFile); err != nil {
		return nil, usageError{err}
	}
	r.config.Profile = r.profileFile.path != ""
	r.config.Dump = escaped{os.Stderr}
	if r.logJIT {
		r.config.Log = escaped{os.Stderr}
	}
	runtime, err := vm.NewRuntime(r.config)
	if err != nil {
		return nil, usageError{err}
	}
	if why := runtime.Fallback(); why != nil {
		warn(why)
	}
	return runtime, nil
}

func (r *runCommand) prepareGuest(path string, args []string) (err error) {
	g := &r.guest
	g.Stdin, g.Stdout, g.Stderr = os.Stdin, os.Stdout, os.Stderr
	// The length of the program's name moves a guest's heap, so a full path would make cycles depend on the directory.
	g.Args = []string{filepath.Base(path)}
	if r.invoke == "" {
		g.Args = append(g.Args, args...)
	}
	for _, text := range r.dirs {
		dir, err := parseDir(text)
		if err != nil {
			return err
		}
		g.Dirs = append(g.Dirs, dir)
	}
	g.Env, err = parseEnv(r.env)
	return err
}

func (r *runCommand) execute(ctx context.Context, runtime *vm.Runtime, path string, args []string) error {
	module, err := load(runtime, path)
	if err != nil {
		return err
	}
	instance, err := runtime.Link(module, r.guest)
	if err != nil {
		return about(path, err)
	}
	enter := instance.Run
	if r.invoke != "" {
		if enter, err = invocation(module, instance, r.invoke, args); err != nil {
			return usageError{err}
		}
	} else if instance.ExportedFunction("_start") == nil {
		return about(path, fmt.Errorf("%w%s", vm.ErrNotCommand, invokeHint(module)))
	}
	r.instance = instance
	if err = instance.Initialize(ctx); err == nil {
		err = enter(ctx)
	}
	if is[*vm.ModuleError](err) {
		return about(path, err)
	}
	return err
}

func (r *runCommand) summarise() {
	if r.stats {
		writeSummary(os.Stderr, r.instance.Stats())
	} else if term.IsTerminal(int(os.Stderr.Fd())) {
		fmt.Fprintln(os.Stderr, "rawvm:", headline(r.instance.Stats()))
	}
}

// writeOutputs tries each file, whatever becomes of the others.
func (r *runCommand) writeOutputs() []error {
	return []error{
		r.profileFile.write(r.instance.WriteProfile),
		r.statsFile.write(func(w io.Writer) error {
			encoder := json.NewEncoder(w)
			encoder.SetIndent("", "  ")
			return encoder.Encode(r.instance.Stats())
		}),
	}
}
