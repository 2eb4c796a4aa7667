package wasi

import (
	"context"
	"errors"
	"fmt"

	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/sys"

	"github.com/rawvm/rawvm/internal/wasm"
)

// Func is a host function of wazero's. It holds no state, so instances share it.
type Func struct {
	Name string
	Type wasm.FuncType

	call api.GoModuleFunction
	// isWASI says that it needs the stand-in itself, and not a module that wraps it.
	isWASI bool
	// after, if not nil, amends what the function did. It is given the first two arguments and the result.
	after func(s *System, first, second, result uint64)
}

// ExitError says that the guest ended itself.
type ExitError struct{ Code uint32 }

func (e *ExitError) Error() string { return fmt.Sprintf("exit status %d", e.Code) }

// PanicError says that a host function panicked. WASI's do for a few absurd arguments.
type PanicError struct {
	Func  string
	Cause error
}

// Panicked is the error for a value recovered from the host function name.
func Panicked(name string, value any) *PanicError {
	cause, ok := value.(error)
	if !ok {
		cause = fmt.Errorf("%v", value)
	}
	return &PanicError{name, cause}
}

func (e *PanicError) Error() string {
	return fmt.Sprintf("host function %s failed: %v", e.Func, e.Cause)
}

func (e *PanicError) Unwrap() error { return e.Cause }

// valueTypes pairs wazero's types with ours.
var valueTypes = map[api.ValueType]wasm.ValType{
	api.ValueTypeI32:       wasm.I32,
	api.ValueTypeI64:       wasm.I64,
	api.ValueTypeF32:       wasm.F32,
	api.ValueTypeF64:       wasm.F64,
	api.ValueTypeExternref: wasm.ExternRef,
}

// Adapt takes a function from a module built with wazero's HostModuleBuilder.
func Adapt(definition api.FunctionDefinition) (*Func, error) {
	f := &Func{Name: definition.Name()}
	switch code := definition.GoFunction().(type) {
	case api.GoModuleFunction:
		f.call = code
	case api.GoFunction:
		f.call = api.GoModuleFunc(func(ctx context.Context, _ api.Module, slots []uint64) { code.Call(ctx, slots) })
	default:
		return nil, fmt.Errorf("%s is not a host function", definition.DebugName())
	}
	var paramsOK, resultsOK bool
	f.Type.Params, paramsOK = adaptTypes(definition.ParamTypes())
	f.Type.Results, resultsOK = adaptTypes(definition.ResultTypes())
	if !paramsOK || !resultsOK {
		return nil, fmt.Errorf("%s may take and give only numbers and externref", definition.DebugName())
	}
	return f, nil
}

func adaptTypes(theirs []api.ValueType) (ours []wasm.ValType, ok bool) {
	ours = make([]wasm.ValType, len(theirs))
	for i, t := range theirs {
		if ours[i], ok = valueTypes[t]; !ok {
			return nil, false
		}
	}
	return ours, true
}

// Call runs f on the arguments in slots, and leaves its results there. It does not mark what f writes.
//
// The error is an *ExitError, a *PanicError, or the cause of ctx if that ended a read, a poll or a sleep.
func (s *System) Call(ctx context.Context, f *Func, slots []uint64) (err error) {
	if s.exit != nil {
		return s.exit
	}
	outer := s.ctx
	s.ctx, s.interrupted = ctx, false
	defer func() {
		s.ctx = outer
		if cause := recover(); cause != nil {
			err = s.recovered(f, cause)
		}
	}()

	s.mirrorGrowth()
	slots = slots[:max(len(f.Type.Params), len(f.Type.Results))]
	switch {
	case !f.isWASI:
		f.call.Call(ctx, guestModule{s.standIn, s}, slots)
	case f.after == nil:
		f.call.Call(ctx, s.standIn, slots)
	default:
		first, second := slots[0], slots[1]
		f.call.Call(ctx, s.standIn, slots)
		f.after(s, first, second, slots[0])
	}
	if s.interrupted {
		return context.Cause(ctx)
	}
	zeroExtend(f.Type.Results, slots)
	return nil
}

// zeroExtend clears the upper halves of 32-bit values, which wazero's users may leave set.
func zeroExtend(types []wasm.ValType, slots []uint64) {
	for i, t := range types {
		if t == wasm.I32 || t == wasm.F32 {
			slots[i] = uint64(uint32(slots[i]))
		}
	}
}

func (s *System) recovered(f *Func, value any) error {
	err := Panicked(f.Name, value)
	if exit, ok := errors.AsType[*sys.ExitError](err); ok {
		s.exit = &ExitError{exit.ExitCode()}
		return s.exit
	}
	return err
}

// mirrorGrowth tells the stand-in of pages that the guest has added.
func (s *System) mirrorGrowth() {
	if m := &s.memory; m.Memory != nil && m.Pages() != m.mirroredPages {
		s.standIn.Memory().Grow(uint32(m.Pages() - m.mirroredPages))
	}
}
