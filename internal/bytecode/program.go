package bytecode

import (
	"sync/atomic"

	"github.com/rawvm/rawvm/internal/wasm"
)

// Program is a module's functions, each translated when first asked for. It is safe for concurrent use.
type Program struct {
	Module *wasm.Module
	funcs  []atomic.Pointer[Func]
}

// NewProgram translates nothing yet.
func NewProgram(m *wasm.Module) *Program {
	return &Program{Module: m, funcs: make([]atomic.Pointer[Func], len(m.Funcs))}
}

// Func gives a function that is not imported, always the same one. An error is a *wasm.Error.
func (p *Program) Func(fn uint32) (*Func, error) {
	if p.funcs[fn].Load() == nil {
		f, err := Translate(p.Module, fn)
		if err != nil {
			return nil, err
		}
		p.funcs[fn].CompareAndSwap(nil, f)
	}
	return p.funcs[fn].Load(), nil
}

// CheckAll validates every body and gives the first error. It keeps no bytecode.
func (p *Program) CheckAll() error {
	var t translator
	for fn := p.Module.ImportedFuncs; int(fn) < len(p.funcs); fn++ {
		if err := t.translate(p.Module, fn); err != nil {
			return err
		}
	}
	return nil
}
