package main

import (
	"context"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/rawvm/rawvm/internal/settings"
	"github.com/rawvm/rawvm/internal/wasm"
	"github.com/rawvm/rawvm/vm"
)

// invocation checks an export's arguments, and gives a function that calls it and prints its results.
func invocation(module *vm.Module, instance *vm.Instance, name string, args []string) (func(context.Context) error, error) {
	f := instance.ExportedFunction(name)
	if f == nil {
		if names := module.FunctionNames(); len(names) > 0 {
			return nil, settings.Unknown("exported function", name, names)
		}
		return nil, fmt.Errorf("cannot invoke %q: the module exports no functions", name)
	}
	params := f.ParamTypes()
	if len(args) != len(params) {
		return nil, fmt.Errorf("%s takes %v, but was given %s", name, wasm.TypeList(params), counted(len(args), "argument"))
	}
	var slots []uint64
	for i, t := range params {
		value, ok := parseValue(t, args[i])
		if !ok {
			return nil, fmt.Errorf("argument %d of %s must be of type %v, not %q", i+1, name, t, args[i])
		}
		slots = append(slots, value...)
	}
	return func(ctx context.Context) error {
		results, err := f.Call(ctx, slots...)
		for _, t := range f.ResultTypes() {
			if err != nil {
				break
			}
			_, err = fmt.Println(formatValue(t, results))
			results = results[t.Repr().Slots():]
		}
		return err
	}, nil
}

// invokeHint continues the message about a module that has no _start.
func invokeHint(module *vm.Module) string {
	const most = 5
	names := module.FunctionNames()
	if len(names) == 0 {
		return ""
	}
	if len(names) > most {
		names = append(slices.Clip(names[:most]), "...")
	}
	return "; use --invoke to call one of " + wasm.Escape(strings.Join(names, ", "))
}

func parseValue(t vm.ValueType, text string) (slots []uint64, ok bool) {
	switch t {
	case vm.I32:
		return parseInteger(text, 32)
	case vm.I64:
		return parseInteger(text, 64)
	case vm.V128:
		return parseInteger(text, 128)
	case vm.F32:
		x, err := strconv.ParseFloat(text, 32)
		return []uint64{uint64(math.Float32bits(float32(x)))}, err == nil
	case vm.F64:
		x, err := strconv.ParseFloat(text, 64)
		return []uint64{math.Float64bits(x)}, err == nil
	case vm.ExternRef:
		if text != "null" {
			return parseInteger(text, 32)
		}
	}
	return []uint64{0}, text == "null"
}

// parseInteger takes a signed or unsigned number, in decimal or after 0x in hexadecimal, and gives its slots.
func parseInteger(text string, bits uint) (slots []uint64, ok bool) {
	base := 10
	if strings.HasPrefix(strings.TrimPrefix(text, "-"), "0x") {
		base = 0
	}
	n, ok := new(big.Int).SetString(text, base)
	if !ok {
		return nil, false
	}
	negative := n.Sign() < 0
	if negative {
		n.Add(n, new(big.Int).Lsh(big.NewInt(1), bits))
	}
	if n.Sign() < 0 || n.BitLen() > int(bits) || negative && n.BitLen() < int(bits) {
		return nil, false
	}
	for range (bits + 63) / 64 {
		slots = append(slots, new(big.Int).And(n, new(big.Int).SetUint64(math.MaxUint64)).Uint64())
		n.Rsh(n, 64)
	}
	return slots, true
}

func formatValue(t vm.ValueType, slots []uint64) string {
	switch x := slots[0]; {
	case t == vm.I32:
		return fmt.Sprint(int32(x))
	case t == vm.I64:
		return fmt.Sprint(int64(x))
	case t == vm.F32:
		return fmt.Sprint(math.Float32frombits(uint32(x)))
	case t == vm.F64:
		return fmt.Sprint(math.Float64frombits(x))
	case t == vm.V128:
		return fmt.Sprintf("0x%016x%016x", slots[1], x)
	case x == 0:
		return "null"
	case t == vm.ExternRef:
		return fmt.Sprint(x)
	}
	return t.String()
}
