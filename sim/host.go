package sim

import (
	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/target/amd64"
)

// FastAvailable reports whether this computer can run the fast engine. Where it cannot, the reference engine runs.
func FastAvailable() bool { return amd64.Available() == nil }

// host compiles and runs translated code.
type host struct {
	core *amd64.Core
	// toGo is code that returns noExit. It stands in for the regions that do not exist.
	toGo uint64
	// check, if not nil, hears of any fault in a function or its compilation. Tests set it.
	check func(error)
}

// openHost reports whether there is room for translated code. Without any, the fast engine steps.
func (e *fastEngine) openHost() bool {
	if e.host.core == nil {
		core, err := amd64.NewCore()
		if err != nil {
			return false
		}
		e.host.core = core
	}
	if e.host.toGo == 0 {
		x := newEmitter(&e.tiles[0])
		x.exit(noExit)
		e.host.toGo = e.host.compile(x.finish())
		e.growEntries()
	}
	return e.host.toGo != 0
}

func (e *fastEngine) close() {
	if e.host.core != nil {
		e.host.core.Close()
	}
}

// compile gives the address of a function's code, or 0 if there is no room for it.
func (h *host) compile(f *ir.Func) uint64 {
	if h.check != nil {
		h.check(f.Verify())
	}
	code, err := h.core.Compile(f, h.check != nil)
	if h.check != nil {
		h.check(err)
	}
	if err != nil {
		return 0
	}
	return code.Address()
}

func (h *host) call(address uint64, t *tile) int {
	exit, _, _ := h.core.CallBriefly(address, uint64(addressOf(t)), 0, 0, 0)
	return int(uint32(exit))
}
