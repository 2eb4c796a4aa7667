package sim

import (
	"sync"
	"sync/atomic"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/target/amd64"
)

// FastAvailable reports whether this computer can run the fast engine. Where it cannot, the reference engine runs.
func FastAvailable() bool { return amd64.Available() == nil }

// host compiles and runs translated code. Since translation changes no cycle, a goroutine does most of it while the
// simulation goes on.
type host struct {
	core *amd64.Core
	// standIn is the code for the addresses that have no region.
	standIn uint64
	// check, if not nil, hears of any fault in a function or its compilation. Tests set it.
	check func(error)

	// The goroutine lives while waiting has jobs, and moves them to done. It alone uses exits, the number of those of regions.
	mu            sync.Mutex
	waiting, done []*job
	isWorking     bool
	working       sync.WaitGroup
	hasDone       atomic.Bool
	exits         int
}

// job is a translation on its way to host code.
type job struct {
	// emit runs beside the simulation, and install within it. The address is 0 if there was no room.
	emit    func() *ir.Func
	install func(address uint64)
	address uint64
}

// order has a job done, now or later.
func (e *fastEngine) order(j *job) {
	if e.host.submit(j); e.tuning.waits {
		e.host.working.Wait()
		e.install()
	}
}

// install puts the jobs that are done to use.
func (e *fastEngine) install() {
	if e.host.hasDone.Load() {
		for _, j := range e.host.collect() {
			j.install(j.address)
		}
	}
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

func (h *host) submit(j *job) {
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
		j.address = h.compile(j.emit())
		h.mu.Lock()
		h.done = append(h.done, j)
		h.hasDone.Store(true)
	}
	h.isWorking = false
}

// collect takes the jobs that are done, in order.
func (h *host) collect() (jobs []*job) {
	h.mu.Lock()
	defer h.mu.Unlock()
	jobs, h.done = h.done, nil
	h.hasDone.Store(false)
	return jobs
}

// call runs a region or a gang.
func (h *host) call(address uint64, t *tile, in tallies) (exit int, out tallies) {
	number, first, second := h.core.CallBriefly(address, uint64(addressOf(t)), uint64(in.time), uint64(in.work), uint64(addressOf(&t.memory[0])))
	return int(uint32(number)), tallies{int64(first), int64(second)}
}
