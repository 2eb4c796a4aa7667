package vm

import (
	"errors"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
)

// maxBacktrace is the number of frames that a trap keeps.
const maxBacktrace = 100

// walk visits up to limit frames of the activations from floor up, innermost first, inlined ones included.
func (in *Instance) walk(floor, limit int, visit func(ir.Pos)) {
	open := in.open
	for i := len(in.activations) - 1; i >= floor && limit > 0 && in.fault == nil; i-- {
		t := in.activations[i]
		if open[t]--; t == interpreted {
			in.positions = in.thread.Walk(open[t], in.positions[:0], limit)
		} else {
			in.positions = in.engine.Walk(open[t], in.positions[:0], limit)
		}
		for j := range in.positions {
			for at := &in.positions[j]; at != nil && limit > 0; at = at.Caller {
				visit(*at)
				limit--
			}
		}
	}
}

// withBacktrace adds the frames of the current invocation to a trap, which may come from one that it called.
func (in *Instance) withBacktrace(err error) error {
	inner, ok := errors.AsType[*TrapError](err)
	if !ok || inner.Truncated || error(inner) != err { //nolint:errorlint // a host function's wrapping must be kept
		return err
	}
	frames := slices.Clone(inner.Frames)
	in.walk(in.current.floor, maxBacktrace+1-len(frames), func(at ir.Pos) {
		frame := Frame{Name: in.state.Module.FuncName(at.Func), Index: at.Func}
		if code, err := in.module.program.Func(at.Func); err == nil {
			frame.Offset = code.Code[at.PC].Offset
		}
		frames = append(frames, frame)
	})
	return &TrapError{Kind: inner.Kind, Frames: frames[:min(len(frames), maxBacktrace)], Truncated: len(frames) > maxBacktrace}
}
