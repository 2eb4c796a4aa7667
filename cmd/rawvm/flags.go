package main

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/rawvm/rawvm/vm"
)

// size is a flag's number of bytes, such as 512MiB.
type size uint64

func (s *size) String() string { return humanize.IBytes(uint64(*s)) }

func (s *size) Type() string { return "size" }

func (s *size) Set(text string) error {
	bytes, err := humanize.ParseBytes(text)
	if err != nil || bytes == 0 {
		return errors.New("expected a size above zero, such as 512MiB or 1.5GB")
	}
	*s = size(bytes)
	return nil
}

// parseDir reads HOST[::GUEST][::ro]. The guest sees a directory under the host's name unless it is given another.
func parseDir(text string) (vm.Dir, error) {
	paths, readOnly := strings.CutSuffix(text, "::ro")
	host, guest, _ := strings.Cut(paths, "::")
	if host == "" || strings.Contains(guest, "::") {
		return vm.Dir{}, usagef("--dir takes HOST[::GUEST][::ro], not %q", text)
	}
	switch info, err := os.Stat(host); {
	case err != nil:
		return vm.Dir{}, usagef("--dir %s: %w", host, withoutPath(err))
	case !info.IsDir():
		return vm.Dir{}, usagef("--dir %s: not a directory", host)
	}
	return vm.Dir{Host: host, Guest: cmp.Or(guest, filepath.ToSlash(host)), ReadOnly: readOnly}, nil
}

// parseEnv reads entries of the form NAME[=VALUE]. A bare name passes on rawvm's own variable, if that is set.
func parseEnv(entries []string) (env []string, err error) {
	for _, entry := range entries {
		name, value, isSet := strings.Cut(entry, "=")
		if name == "" {
			return nil, usagef("--env takes NAME[=VALUE], not %q", entry)
		}
		if !isSet {
			value, isSet = os.LookupEnv(name)
		}
		if isSet {
			env = append(env, name+"="+value)
		}
	}
	return env, nil
}
