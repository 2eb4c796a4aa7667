package vm

import (
	"context"
	"sync"
)

// watch interrupts an instance when a context ends. It outlasts the call that set it up, so further calls with
// the same context cost nothing. An interrupt only asks for a poll, so a stale one does no harm.
type watch struct {
	done <-chan struct{}
	stop func() bool

	// mutex keeps interrupts, which come from other goroutines, away from an engine that is closed.
	mutex sync.Mutex
	ended bool
}

func (in *Instance) follow(ctx context.Context) {
	w := &in.watch
	if done := ctx.Done(); done != nil && done != w.done {
		w.drop()
		w.done, w.stop = done, context.AfterFunc(ctx, in.interrupt)
	}
}

func (w *watch) drop() {
	if w.stop != nil {
		w.stop()
	}
}

func (w *watch) end() {
	w.drop()
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.ended = true
}

// interrupt makes whichever tier is running poll soon. Any goroutine may call it.
func (in *Instance) interrupt() {
	in.watch.mutex.Lock()
	defer in.watch.mutex.Unlock()
	if in.watch.ended {
		return
	}
	in.thread.Interrupt()
	if in.engine != nil {
		in.engine.Interrupt()
	}
}

// checkStop gives the reason, if any, for which the guest must not go on.
func (in *Instance) checkStop() error {
	switch ctx := in.current.ctx; {
	case in.fault != nil:
		return in.fault
	case in.closed.Load():
		return ErrClosed
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return in.checkCycles()
}

func (in *Instance) checkCycles() error {
	if limit := in.runtime.config.MaxCycles; limit != 0 && in.cycles().Total > limit {
		return &CycleLimitError{limit}
	}
	return nil
}
