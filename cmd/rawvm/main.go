// Command rawvm runs WebAssembly programs on a simulated tiled processor, and says where the cycles went.
// docs/cli.md is its manual.
package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/rawvm/rawvm/internal/settings"
	"github.com/rawvm/rawvm/vm"
)

func main() { os.Exit(report(newRootCommand().Execute())) }

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "rawvm",
		Short:         "Run WebAssembly on a simulated tiled processor, and see where the cycles went",
		Example:       "  rawvm run --stats app.wasm",
		SilenceErrors: true,
		SilenceUsage:  true,
		Args:          cobra.ArbitraryArgs,
		RunE:          refuseCommand,
		Version:       fmt.Sprintf("%s (%s, %s/%s)", vm.Version(), runtime.Version(), runtime.GOOS, runtime.GOARCH),
	}
	root.Flags().SetInterspersed(false)
	root.SetVersionTemplate("rawvm {{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return usagef("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(newRunCommand(), newConfigCommand(), &cobra.Command{
		Use:   "validate app.wasm",
		Short: "Check a whole module without running it",
		Args:  takesArguments(1, "one module"),
		RunE:  func(_ *cobra.Command, args []string) error { return validate(args[0]) },
	}, &cobra.Command{
		Use:   "version",
		Short: "Print rawvm's version",
		Args:  takesArguments(0, "no arguments"),
		Run:   func(*cobra.Command, []string) { fmt.Println("rawvm", root.Version) },
	})
	return root
}

func refuseCommand(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		root.SetOut(os.Stderr)
		return errors.Join(root.Help(), &vm.ExitError{Code: exitUsage})
	}
	if info, err := os.Stat(args[0]); err == nil && info.Mode().IsRegular() {
		return usagef("unknown command %q; to run that file, use `rawvm run %s`", args[0], args[0])
	}
	var names []string
	for _, cmd := range root.Commands() {
		names = append(names, cmd.Name())
	}
	return usageError{settings.Unknown("command", args[0], names)}
}

func takesArguments(n int, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != n {
			return usagef("%s takes %s", cmd.Name(), what)
		}
		return nil
	}
}

func validate(path string) error {
	r, err := vm.NewRuntime(vm.Config{Target: vm.TargetInterp})
	if err != nil {
		return err
	}
	module, err := load(r, path)
	if err != nil {
		return err
	}
	return about(path, module.Validate())
}

func load(r *vm.Runtime, path string) (*vm.Module, error) {
	binary, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, withoutPath(err))
	}
	module, err := r.Load(binary)
	return module, about(path, err)
}

// about names the file that an error, if any, concerns.
func about(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", path, err)
}

// withoutPath drops the system call and the path from a file error, for a message that has its own.
func withoutPath(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err
	}
	return err
}
