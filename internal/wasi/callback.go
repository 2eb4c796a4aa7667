package wasi

import (
	"context"
	"fmt"

	"github.com/tetratelabs/wazero/api"

	"github.com/rawvm/rawvm/internal/wasm"
)

// Export is a function of the guest that a host function may call.
type Export struct {
	Type *wasm.FuncType
	// Call takes its arguments from slots and leaves its results there.
	Call func(ctx context.Context, slots []uint64) error
}

// guestModule is the stand-in, with the guest's exported functions. wazero seals its interfaces, so they can
// be implemented only by embedding them.
type guestModule struct {
	api.Module
	system *System
}

func (g guestModule) ExportedFunction(name string) api.Function {
	if g.system.Exports == nil {
		return nil
	}
	export, ok := g.system.Exports(name)
	if !ok {
		return nil
	}
	return guestFunction{export: export, system: g.system}
}

type guestFunction struct {
	api.Function
	export Export
	system *System
}

// Definition is nil, since wazero never saw the function.
func (f guestFunction) Definition() api.FunctionDefinition { return nil }

func (f guestFunction) Call(ctx context.Context, params ...uint64) ([]uint64, error) {
	t := f.export.Type
	if len(params) != len(t.Params) {
		return nil, fmt.Errorf("%d arguments for a function of type %v", len(params), t)
	}
	slots := make([]uint64, max(len(t.Params), len(t.Results)))
	copy(slots, params)
	if err := f.CallWithStack(ctx, slots); err != nil {
		return nil, err
	}
	return slots[:len(t.Results)], nil
}

func (f guestFunction) CallWithStack(ctx context.Context, slots []uint64) error {
	defer f.system.mirrorGrowth()
	zeroExtend(f.export.Type.Params, slots)
	return f.export.Call(ctx, slots)
}
