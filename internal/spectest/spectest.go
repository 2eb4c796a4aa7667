// Package spectest runs the WebAssembly specification's test scripts, in the layout that wabt's wast2json
// writes: NAME.json lists the commands, and names the binary modules beside it.
package spectest

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/rawvm/rawvm/vm"
)

//go:embed host.wasm
var hostModule []byte

// Result is the outcome of one script.
type Result struct {
	// Skipped counts assertions about the text format, which rawvm does not read.
	Passed, Skipped int
	// Failures has a line for each command that failed.
	Failures []string
	// Stats has an entry for each instance that the script created.
	Stats []*vm.Stats
}

type command struct {
	Type       string
	Line       int
	Filename   string
	ModuleType string `json:"module_type"`
	Name, As   string
	Text       string
	Action     action
	Expected   []value
}

type action struct {
	Type, Module, Field string
	Args                []value
}

// script is the state of a run. The newest instance is named by the empty string too.
type script struct {
	ctx       context.Context
	files     fs.FS
	dir       string
	runtime   *vm.Runtime
	named     map[string]*vm.Instance
	instances []*vm.Instance
}

// Run runs the script in the JSON file name. An error means that it could not start.
func Run(ctx context.Context, files fs.FS, name string, config vm.Config) (Result, error) {
	text, err := fs.ReadFile(files, name)
	if err != nil {
		return Result{}, err
	}
	var parsed struct{ Commands []command }
	if err := json.Unmarshal(text, &parsed); err != nil {
		return Result{}, fmt.Errorf("%s: %w", name, err)
	}
	runtime, err := vm.NewRuntime(config)
	if err != nil {
		return Result{}, err
	}
	defer runtime.Close()
	s := &script{ctx: ctx, files: files, dir: path.Dir(name), runtime: runtime, named: map[string]*vm.Instance{}}
	host, err := s.instantiate(hostModule)
	if err != nil {
		return Result{}, err
	}
	runtime.Register("spectest", host)

	var result Result
	for _, c := range parsed.Commands {
		if c.ModuleType == "text" {
			result.Skipped++
		} else if err := s.run(c); err != nil {
			result.Failures = append(result.Failures, fmt.Sprintf("%s: line %d: %s: %v", name, c.Line, c.Type, err))
		} else {
			result.Passed++
		}
	}
	for _, instance := range s.instances {
		result.Stats = append(result.Stats, instance.Stats())
	}
	return result, nil
}

func (s *script) run(c command) error {
	if c.Filename != "" {
		binary, err := fs.ReadFile(s.files, path.Join(s.dir, c.Filename))
		if err != nil {
			return err
		}
		return s.runModule(c, binary)
	}
	if c.Type == "register" {
		instance, err := s.instance(c.Name)
		if err == nil {
			s.runtime.Register(c.As, instance)
		}
		return err
	}
	results, err := s.perform(c.Action)
	switch c.Type {
	case "action":
		return err
	case "assert_return":
		if err != nil {
			return err
		}
		return match(results, c.Expected)
	case "assert_trap", "assert_exhaustion":
		return expectTrap(err, c.Text)
	}
	return errors.New("unknown command")
}

func (s *script) runModule(c command, binary []byte) error {
	if c.Type == "assert_invalid" || c.Type == "assert_malformed" {
		_, err := s.load(binary)
		if _, refused := errors.AsType[*vm.ModuleError](err); !refused {
			return mismatch(err, c.Text)
		}
		return nil
	}
	instance, err := s.instantiate(binary)
	switch c.Type {
	case "module":
		s.named[""], s.named[c.Name] = instance, instance
		return err
	case "assert_uninstantiable":
		return expectTrap(err, c.Text)
	case "assert_unlinkable":
		if _, refused := errors.AsType[*vm.LinkError](err); !refused || !strings.HasPrefix(err.Error(), c.Text) {
			return mismatch(err, c.Text)
		}
		return nil
	}
	return errors.New("unknown command")
}

func (s *script) load(binary []byte) (*vm.Module, error) {
	module, err := s.runtime.Load(binary)
	if err != nil {
		return nil, err
	}
	return module, module.Validate()
}

// instantiate keeps an instance that fails to start, since its functions may already be in a shared table.
func (s *script) instantiate(binary []byte) (*vm.Instance, error) {
	module, err := s.load(binary)
	if err != nil {
		return nil, err
	}
	instance, err := s.runtime.Link(module, vm.InstanceConfig{})
	if err != nil {
		return nil, err
	}
	s.instances = append(s.instances, instance)
	return instance, instance.Initialize(s.ctx)
}

func (s *script) instance(name string) (*vm.Instance, error) {
	if instance := s.named[name]; instance != nil {
		return instance, nil
	}
	return nil, fmt.Errorf("no instance %q", name)
}

func (s *script) perform(a action) ([]uint64, error) {
	instance, err := s.instance(a.Module)
	if err != nil {
		return nil, err
	}
	if global := instance.ExportedGlobal(a.Field); a.Type == "get" && global != nil {
		return global.Slots(), nil
	}
	function := instance.ExportedFunction(a.Field)
	if a.Type != "invoke" || function == nil {
		return nil, fmt.Errorf("cannot %s %q", a.Type, a.Field)
	}
	args, _, err := encode(a.Args)
	if err != nil {
		return nil, err
	}
	return function.Call(s.ctx, args...)
}

// expectTrap allows the script's text to go on, as in "uninitialized element 2".
func expectTrap(err error, text string) error {
	if trap, ok := errors.AsType[*vm.TrapError](err); !ok || !strings.HasPrefix(text, trap.Kind.String()) {
		return mismatch(err, text)
	}
	return nil
}

func mismatch(err error, want string) error {
	if err == nil {
		return fmt.Errorf("no error, want %q", want)
	}
	return fmt.Errorf("%w, want %q", err, want)
}
