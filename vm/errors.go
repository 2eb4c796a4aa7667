package vm

import (
	"errors"
	"fmt"
	"strings"

	"github.com/rawvm/rawvm/internal/state"
	"github.com/rawvm/rawvm/internal/trap"
	"github.com/rawvm/rawvm/internal/wasi"
	"github.com/rawvm/rawvm/internal/wasm"
)

type (
	// ModuleError says that a module is malformed, invalid, too large, or needs an unsupported feature.
	ModuleError = wasm.Error
	// LimitError says that a module's memory or table starts larger than it may be.
	LimitError = state.LimitError
	// ExitError says that the guest ended itself, with the status Code.
	ExitError = wasi.ExitError
	// PanicError says that the host function Func panicked with Cause.
	PanicError = wasi.PanicError
)

// ErrClosed is the error of using an instance or a runtime after its Close.
var ErrClosed = errors.New("the instance or its runtime is closed")

// CycleLimitError says that an instance has passed Config.MaxCycles.
type CycleLimitError struct{ Limit uint64 }

func (e *CycleLimitError) Error() string {
	return fmt.Sprintf("the guest passed the limit of %d cycles", e.Limit)
}

// LinkError says that an import cannot be satisfied.
type LinkError struct {
	Module, Name string
	// Want is what the module imports. Have is what goes by that name, and is empty if nothing does.
	Want, Have string
}

func (e *LinkError) Error() string {
	name := wasm.Escape(e.Module + "." + e.Name)
	if e.Have == "" {
		return fmt.Sprintf("unknown import %s: the module wants a %s", name, e.Want)
	}
	return fmt.Sprintf("incompatible import type for %s: the module wants a %s, but it is a %s", name, e.Want, e.Have)
}

// TrapKind is the cause of a trap.
type TrapKind = trap.Kind

// The causes.
const (
	TrapUnreachable          = trap.Unreachable
	TrapDivideByZero         = trap.DivideByZero
	TrapIntegerOverflow      = trap.IntegerOverflow
	TrapInvalidConversion    = trap.InvalidConversion
	TrapMemoryOutOfBounds    = trap.MemoryOutOfBounds
	TrapTableOutOfBounds     = trap.TableOutOfBounds
	TrapUndefinedElement     = trap.UndefinedElement
	TrapUninitializedElement = trap.UninitializedElement
	TrapIndirectCallMismatch = trap.IndirectCallMismatch
	TrapStackExhausted       = trap.StackExhausted
)

// TrapError says that the guest trapped. The instance can still be called.
type TrapError struct {
	Kind TrapKind
	// Frames is the guest's stack, innermost first. Truncated says that outer frames are left out.
	Frames    []Frame
	Truncated bool
}

// Frame is a call in progress.
type Frame struct {
	// Name comes from the module, and may hold any character.
	Name  string
	Index uint32
	// Offset is where the instruction stands in the module's binary.
	Offset uint32
}

func (f Frame) String() string {
	return fmt.Sprintf("%s (function %d, offset %#x)", wasm.Escape(f.Name), f.Index, f.Offset)
}

func (e *TrapError) Error() string { return "trap: " + e.Kind.String() }

// Backtrace gives an indented line for each frame, or for each run of equal frames.
func (e *TrapError) Backtrace() string {
	var text strings.Builder
	for frames := e.Frames; len(frames) > 0; {
		run := 1
		for run < len(frames) && frames[run] == frames[0] {
			run++
		}
		fmt.Fprintf(&text, "  at %v", frames[0])
		if run > 1 {
			fmt.Fprintf(&text, ", %d times", run)
		}
		text.WriteByte('\n')
		frames = frames[run:]
	}
	if e.Truncated {
		text.WriteString("  and more frames\n")
	}
	return text.String()
}
