package vm

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rawvm/rawvm/internal/state"
	"github.com/rawvm/rawvm/internal/trap"
	"github.com/rawvm/rawvm/internal/wasi"
)

// Instance is a module with state of its own. Close it to free its memory and compiled code.
type Instance struct {
	runtime *Runtime
	module  *Module
	state   *state.Instance
	imports []imported
	// system is nil unless the instance uses WASI.
	system *wasi.System

	tiers
	driver
	watch   watch
	sampler *sampler

	created     time.Time
	initialized bool
	// known says that other instances may hold references to its functions.
	known atomic.Bool
	// users counts the calls in progress, and one more until Close. The last to go releases everything.
	users  atomic.Int32
	closed atomic.Bool
	// final is what Stats gives after that.
	final *Stats
}

// Initialize finishes what Link began: it applies the active segments, and calls the start function and then a
// WASI reactor's _initialize. Its errors are those of Function.Call.
func (in *Instance) Initialize(ctx context.Context) error {
	if !in.acquire() {
		return ErrClosed
	}
	defer in.relinquish()
	if in.initialized {
		return errors.New("the instance is already initialized")
	}
	in.initialized = true
	if kind := in.state.Initialize(); kind != trap.None {
		return &TrapError{Kind: kind}
	}
	if m := in.state.Module; m.HasStart {
		if err := in.call(ctx, m.Start, nil, 0); err != nil {
			return err
		}
	}
	if f := in.ExportedFunction("_initialize"); f != nil {
		return f.callEntryPoint(ctx)
	}
	return nil
}

// ErrNotCommand is the error of running a module that does not export _start.
var ErrNotCommand = errors.New("the module exports no function _start")

// Run calls a WASI command's _start. Its errors are those of Function.Call, but an exit with status 0 is none.
func (in *Instance) Run(ctx context.Context) error {
	f := in.ExportedFunction("_start")
	if f == nil {
		return ErrNotCommand
	}
	err := f.callEntryPoint(ctx)
	if exit, ok := errors.AsType[*ExitError](err); ok && exit.Code == 0 {
		return nil
	}
	return err
}

func (f *Function) callEntryPoint(ctx context.Context) error {
	if f.params+f.results > 0 {
		return fmt.Errorf("%s has the type %v, but must take and give nothing", f.name, f.signature)
	}
	return f.CallWithStack(ctx, nil)
}

// Close frees the instance, after waiting for any region that is being compiled. A memory lives on while
// other instances import it. Any goroutine may call Close: a call in progress then ends with ErrClosed, and
// frees the instance as it does.
func (in *Instance) Close() error {
	if in.closed.Swap(true) {
		return nil
	}
	in.runtime.forget(in)
	if in.users.Add(-1) == 0 {
		return in.release()
	}
	in.interrupt()
	return nil
}

// acquire keeps the instance's resources until relinquish, unless they are gone.
func (in *Instance) acquire() bool {
	for n := in.users.Load(); n > 0; n = in.users.Load() {
		if in.users.CompareAndSwap(n, n+1) {
			return true
		}
	}
	return false
}

func (in *Instance) relinquish() {
	if in.users.Add(-1) == 0 {
		_ = in.release() // Close has returned, so there is nobody to tell
	}
}

func (in *Instance) release() (err error) {
	in.watch.end()
	in.queue.stop()
	if in.thread != nil {
		in.final = in.count()
	}
	if in.engine != nil {
		in.engine.Close()
	}
	if in.system != nil {
		err = in.system.Close()
	}
	in.state.Close()
	in.tiers = tiers{} // whoever keeps the handle must not keep the stacks
	return err
}
