package vm_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/rawvm/rawvm/vm"
)

// The module's visit(n) adds up what its import env.host gives for 0 to n-1.
func Example() {
	ctx := context.Background()
	runtime, err := vm.NewRuntime(vm.DefaultConfig())
	if err != nil {
		log.Fatal(err)
	}
	defer runtime.Close()

	i32 := []vm.ValueType{vm.I32}
	runtime.DefineFunc("env", "host", i32, i32, func(_ context.Context, _ *vm.Instance, slots []uint64) error {
		slots[0] *= slots[0]
		return nil
	})

	binary, err := os.ReadFile("testdata/tiers.wasm")
	if err != nil {
		log.Fatal(err)
	}
	module, err := runtime.Load(binary)
	if err != nil {
		log.Fatal(err)
	}
	instance, err := runtime.Instantiate(ctx, module, vm.InstanceConfig{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(instance.ExportedFunction("visit").Call(ctx, 1000))
	// Output: [332833500] <nil>
}
