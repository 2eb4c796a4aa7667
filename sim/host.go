package sim

import (
	"sync"
	"sync/atomic"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/target/amd64"
)

// FastAvailable reports whether this computer can run the fast engine. Where it cannot, the reference engine runs.
func FastAvailable() bool { return amd64.Available() == nil }

// host compiles and runs translated code. Since translation changes no cycle, a goroutine makes the regions while the
// simulation goes on.
type host struct {
	core *amd64.Core
	// standIn is the code for the addresses that have no region.
	standIn uint64
	// check, if not nil, hears of any fault in a function or its compilation. Tests set it.
	check func(error)

	// The goroutine lives while waiting has jobs, and moves them to done. It alone uses exits, the number so far.
	mu            sync.Mutex
	waiting, done []*regionJob
	isWorking     bool
	working       sync.WaitGroup
	hasDone       atomic.Bool
	exits         int
}

// openHost reports whether there is room for translated code. Without any, the fast engine steps.
func (e *fastEngine) openHost() bool {
	h := &e.host
	if h.core == nil {
		core, err := amd64.NewCore()
		if err != nil {
			return false
		}
		h.core, h.exits = core, len(e.exits)
	}
	if h.standIn == 0 {
		h.standIn = h.compile(emitStandIn(&e.tiles[0]))
	}
	return h.standIn != 0
}

func (h *host) close() {
	h.mu.Lock()
	h.waiting = nil
	h.mu.Unlock()
	if h.working.Wait(); h.core != nil {
		h.core.Close()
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

func (h *host) submit(j *regionJob) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.waiting = append(h.waiting, j); !h.isWorking {
		h.isWorking = true
		h.working.Go(h.work)
	}
}

func (h *host) work() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for len(h.waiting) > 0 {
		j := h.waiting[0]
		h.waiting[0], h.waiting = nil, h.waiting[1:]
		h.mu.Unlock()
		j.firstExit = h.exits
		j.address = h.compile(j.emit())
		h.exits += len(j.exits)
		h.mu.Lock()
		h.done = append(h.done, j)
		h.hasDone.Store(true)
	}
	h.isWorking = false
}

// collect takes the jobs that are done, in order.
func (h *host) collect() (jobs []*regionJob) {
	h.mu.Lock()
	defer h.mu.Unlock()
	jobs, h.done = h.done, nil
	h.hasDone.Store(false)
	return jobs
}

// call runs a region or a gang.
func (h *host) call(address uint64, t *tile, in tallies) (exit int, out tallies) {
	number, first, second := h.core.CallBriefly(address, uint64(addressOf(t)), uint64(in[0]), uint64(in[1]), uint64(addressOf(&t.memory[0])))
	return int(uint32(number)), tallies{int64(first), int64(second)}
}
