package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/rawvm/rawvm/internal/wasm"
	"github.com/rawvm/rawvm/vm"
)

// The exit codes, besides the guest's own.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitLimit       = 124
	exitInterrupted = 130
	exitTrap        = 134
	exitTerminated  = 143
)

// usageError is a mistake on the command line or in a config file.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// stopError says that something outside the guest ended it.
type stopError struct {
	reason string
	code   int
}

func (e stopError) Error() string { return e.reason }

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// report prints an error, if there is one, and gives the exit code.
func report(err error) int {
	if err == nil {
		return 0
	}
	if exit, ok := errors.AsType[*vm.ExitError](err); ok {
		return int(exit.Code)
	}
	warn(err)
	if trap, ok := errors.AsType[*vm.TrapError](err); ok {
		fmt.Fprint(os.Stderr, trap.Backtrace())
		return exitTrap
	}
	if stop, ok := errors.AsType[stopError](err); ok {
		return stop.code
	}
	switch {
	case is[usageError](err):
		return exitUsage
	case is[*vm.CycleLimitError](err):
		return exitLimit
	case is[*vm.PanicError](err):
		return exitTrap
	}
	return exitFailure
}

func warn(err error) { fmt.Fprintln(escaped{os.Stderr}, "rawvm:", err) }

// escaped keeps text from a module from controlling the terminal. It lets newlines and tabs through.
type escaped struct{ to io.Writer }

func (e escaped) Write(p []byte) (int, error) {
	var safe strings.Builder
	for text := string(p); text != ""; {
		end := strings.IndexAny(text, "\n\t")
		if end < 0 {
			end = len(text)
		}
		next := min(end+1, len(text))
		safe.WriteString(wasm.Escape(text[:end]) + text[end:next])
		text = text[next:]
	}
	if _, err := io.WriteString(e.to, safe.String()); err != nil {
		return 0, err
	}
	return len(p), nil
}

// patience is how long rawvm waits for a guest that has been told to stop. Only one that is stuck in the
// operating system, as in a write to a pipe that nobody reads, takes that long.
const patience = 3 * time.Second

// stoppable runs work with a context that ends on Ctrl-C, on SIGTERM, or after a timeout that is not zero.
func stoppable(timeout time.Duration, work func(context.Context) error) error {
	ctx, stop := context.WithCancelCause(context.Background())
	defer stop(nil)
	signals, finished := make(chan os.Signal, 1), make(chan struct{})
	defer close(finished)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	var deadline <-chan time.Time
	if timeout > 0 {
		deadline = time.After(timeout)
	}

	go func() {
		select {
		case <-finished:
			return
		case <-deadline:
			stop(stopError{fmt.Sprintf("the guest passed the timeout of %v", timeout), exitLimit})
		case s := <-signals:
			if s == syscall.SIGTERM {
				stop(stopError{"terminated", exitTerminated})
			} else {
				stop(stopError{"interrupted", exitInterrupted})
			}
		}
		select {
		case <-finished:
		case <-time.After(patience):
			os.Exit(report(fmt.Errorf("%w; it is blocked, so no statistics or profile can be written", context.Cause(ctx))))
		}
	}()
	return work(ctx)
}
