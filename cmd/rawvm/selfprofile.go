package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/pkg/profile"
)

var selfProfiles = map[string]struct {
	mode func(*profile.Profile)
	// tool reads the file that pkg/profile writes.
	tool, file string
}{
	"cpu":   {profile.CPUProfile, "pprof", "cpu.pprof"},
	"mem":   {profile.MemProfile, "pprof", "mem.pprof"},
	"trace": {profile.TraceProfile, "trace", "trace.out"},
}

// startSelfProfile profiles rawvm into a new temporary directory, unless kind is empty.
func startSelfProfile(kind string) (stop func(), err error) {
	if kind == "" {
		return func() {}, nil
	}
	p, ok := selfProfiles[kind]
	if !ok {
		return nil, usagef("--self-profile takes cpu, mem or trace, not %q", kind)
	}
	dir, err := os.MkdirTemp("", "rawvm-profile")
	if err != nil {
		return nil, usagef("--self-profile: %w", err)
	}
	// The shutdown hook would turn Ctrl-C into an exit with status 0.
	running := profile.Start(p.mode, profile.ProfilePath(dir), profile.Quiet, profile.NoShutdownHook)
	return func() {
		running.Stop()
		fmt.Fprintf(os.Stderr, "rawvm: read its own profile with: go tool %s %s\n", p.tool, filepath.Join(dir, p.file))
	}, nil
}
