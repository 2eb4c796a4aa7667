package main

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rawvm/rawvm/internal/settings"
	"github.com/rawvm/rawvm/vm"
)

// askForHelp, as the value of a flag that takes a list, prints what the list may hold.
const askForHelp = "help"

// settingFlags choose the JIT's settings and the machine.
type settingFlags struct {
	file, mesh   string
	jit, machine []string
}

func (f *settingFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.mesh, "mesh", "", "the mesh's `size`, from 1x1 to 16x16 (default 4x4)")
	flags.StringArrayVar(&f.machine, "machine", nil, "change the machine: `key=value,...`, or help to list the keys")
	flags.StringArrayVar(&f.jit, "jit", nil, "change the JIT: `key=value,...`, or help to list the keys")
	flags.StringVar(&f.file, "config", "", "read [jit] and [machine] tables from a TOML `file`; flags override it")
}

func tablesOf(c *vm.Config) (jit, machine settings.Table) {
	return settings.Table{Name: "jit", Values: &c.JIT}, settings.Table{Name: "machine", Values: &c.Machine}
}

// help answers `--jit help` or `--machine help`, and reports whether either was given.
func (f *settingFlags) help() (asked bool, err error) {
	jit, machine := tablesOf(new(vm.DefaultConfig()))
	switch {
	case slices.Contains(f.jit, askForHelp):
		return true, jit.WriteHelp(os.Stdout)
	case slices.Contains(f.machine, askForHelp):
		return true, machine.WriteHelp(os.Stdout)
	}
	return false, nil
}

// apply changes c by the file first, and then by the flags.
func (f *settingFlags) apply(c *vm.Config) error {
	jit, machine := tablesOf(c)
	if f.file != "" {
		if err := settings.ReadFile(f.file, jit, machine); err != nil {
			return usageError{err}
		}
	}
	return cmp.Or(assign(jit, f.jit), assign(machine, f.machine), setMeshSize(machine, f.mesh))
}

func assign(table settings.Table, lists []string) error {
	for _, list := range lists {
		if err := table.Assign(list); err != nil {
			return usagef("--%s: %w", table.Name, err)
		}
	}
	return nil
}

func setMeshSize(machine settings.Table, size string) error {
	if size == "" {
		return nil
	}
	width, height, ok := strings.Cut(strings.NewReplacer("X", "x", "×", "x").Replace(size), "x")
	if !ok {
		return usagef("--mesh takes a width and a height, such as 4x4, not %q", size)
	}
	if err := cmp.Or(machine.Set("width", width), machine.Set("height", height)); err != nil {
		return usagef("--mesh: %w", err)
	}
	return nil
}

func newConfigCommand() *cobra.Command {
	var flags settingFlags
	cmd := &cobra.Command{
		Use:     "config",
		Short:   "Print the effective settings and machine as commented TOML",
		Example: "  rawvm config --mesh 8x8 --jit inline=off > big.toml",
		Args:    takesArguments(0, "only flags"),
		RunE: func(*cobra.Command, []string) error {
			if asked, err := flags.help(); asked {
				return err
			}
			config := vm.DefaultConfig()
			if err := flags.apply(&config); err != nil {
				return err
			}
			jit, machine := tablesOf(&config)
			return settings.WriteTOML(os.Stdout, jit, machine)
		},
	}
	flags.register(cmd)
	return cmd
}
