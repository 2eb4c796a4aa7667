// Package wasi serves wazero's WASI preview 1, and any other wazero host function, on rawvm's memory.
//
// wazero's host functions expect to be called by a module of wazero's. So each instance gets a stand-in: a
// wazero module that has nothing but a memory, whose bytes are the instance's own. The stand-in also holds the
// instance's arguments, clocks and open files.
package wasi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"sync"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/experimental/sysfs"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/rawvm/rawvm/internal/state"
)

// ModuleName is the module from which guests import WASI.
const ModuleName = wasi_snapshot_preview1.ModuleName

// Config is all that a guest can see of the world. The zero Config gives it real clocks and randomness, and
// nothing else.
type Config struct {
	// Args starts with the program's name.
	Args []string
	// Env holds entries of the form NAME=VALUE.
	Env            []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Dirs           []Dir
	// Deterministic gives a virtual clock and seeded randomness, and hides how input and output are connected.
	Deterministic bool
}

// Dir is a directory of the host that the guest sees at another path, and cannot leave.
type Dir struct {
	Host, Guest string
	ReadOnly    bool
}

// System is the world of one instance. It serves one goroutine at a time.
type System struct {
	// Exports lets host functions other than WASI's call back into the guest. It may be nil.
	Exports func(name string) (Export, bool)

	standIn api.Module
	memory  sharedMemory
	mounts  []*mount
	// terminals tells which of the three standard streams the guest should take for a terminal.
	terminals [3]bool

	// ctx is that of the call in progress. interrupted is set when it cuts a wait short.
	ctx         context.Context
	interrupted bool
	exit        *ExitError
}

// memoryOnly is the binary of `(module (memory 0))`.
const memoryOnly = "\x00asm\x01\x00\x00\x00" + "\x05\x03\x01\x00\x00"

// common is what all systems share.
type common struct {
	runtime wazero.Runtime
	standIn wazero.CompiledModule
	funcs   map[string]*Func
}

var shared = sync.OnceValue(func() common {
	ctx := context.Background()
	r := wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfigInterpreter())
	c := common{runtime: r, standIn: must(r.CompileModule(ctx, []byte(memoryOnly))), funcs: map[string]*Func{}}
	for name, definition := range must(wasi_snapshot_preview1.NewBuilder(r).Compile(ctx)).ExportedFunctions() {
		c.funcs[name] = must(Adapt(definition))
		c.funcs[name].isWASI = true
	}
	c.funcs["fd_fdstat_get"].after = (*System).markTerminal
	return c
})

// must is for steps that take no input, and so fail only if wazero itself changes.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Lookup finds a function of WASI preview 1.
func Lookup(name string) (*Func, bool) {
	f, ok := shared().funcs[name]
	return f, ok
}

// New creates the system of an instance. memory is nil if it has none.
func New(c Config, memory *state.Memory) (*System, error) {
	s := &System{memory: sharedMemory{Memory: memory}}
	config, err := s.configure(c)
	if err == nil {
		ctx := experimental.WithMemoryAllocator(context.Background(), &s.memory)
		s.standIn, err = shared().runtime.InstantiateModule(ctx, shared().standIn, config)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *System) configure(c Config) (wazero.ModuleConfig, error) {
	config := wazero.NewModuleConfig().WithName("").WithStartFunctions().WithArgs(c.Args...).WithOsyield(runtime.Gosched)
	for _, entry := range c.Env {
		name, value, _ := strings.Cut(entry, "=")
		config = config.WithEnv(name, value)
	}
	files := wazero.NewFSConfig()
	for _, dir := range c.Dirs {
		m, err := openMount(dir)
		if err != nil {
			return nil, fmt.Errorf("cannot give the guest a directory: %w", err)
		}
		s.mounts = append(s.mounts, m)
		files = files.(sysfs.FSConfig).WithSysFSMount(m, dir.Guest)
	}
	config = s.withStreams(config.WithFSConfig(files), c)
	if c.Deterministic {
		return withVirtualTime(config), nil
	}
	return s.withRealTime(config), nil
}

// Close closes the guest's files and directories. It leaves the memory and the standard streams alone.
func (s *System) Close() (err error) {
	if s.standIn != nil {
		err = s.standIn.Close(context.Background())
	}
	for _, m := range s.mounts {
		err = errors.Join(err, m.root.Close())
	}
	return err
}
