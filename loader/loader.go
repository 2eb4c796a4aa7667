// Package loader turns bytes into a validated module.
//
// Three checks share the work. The section reader decodes and validates everything outside function bodies,
// in time and memory bounded by the input. wazero's decoder and validator then check the module, bodies
// included. If wazero accepts it, each body is translated at its first call. If not, the module is invalid or
// newer than wazero, and the translator checks every body at once and gives the verdict.
package loader

import (
	"github.com/rawvm/rawvm/internal/bytecode"
	"github.com/rawvm/rawvm/internal/wasm"
)

// Load decodes and validates a module, which keeps binary: do not change it afterwards. A refusal is a
// *wasm.Error.
//
// wazero lets a few bad bodies through. Each fails when it is translated, and Program.CheckAll finds them all.
func Load(binary []byte, features wasm.Features) (*bytecode.Program, error) {
	d, err := decode(binary, features&wasm.Supported)
	if err != nil {
		return nil, err
	}
	program := bytecode.NewProgram(d.module)
	if !d.wazeroAccepts(d.shares()) {
		if err := program.CheckAll(); err != nil {
			return nil, err
		}
	}
	return program, nil
}
