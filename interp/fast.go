package interp

// The fast path is a few hundred small functions, the handlers, which fastgen writes. Each executes its cells and
// then calls the handler of the next. Its arguments stay in the same registers throughout, so this is threaded
// code, but for the returns: Go has no tail calls. A chain of handlers therefore unwinds to runFast at each
// jump, call and return, and at cells that are marked to keep it short. (Chaining forward jumps gained nothing.)
//
// One switch over the same handlers does less for each dispatch, but shares one indirect jump among them all, which
// a processor predicts badly. It was a fifth slower over the workloads, and half as fast on long loop bodies.
//
// Instructions are counted without touching a counter for each. The deadline is the address that ip would have
// reached on spending its budget in a straight line, and every jump moves both by the same distance.

import (
	"unsafe"

	"github.com/rawvm/rawvm/internal/bytecode"
)

type pointer = unsafe.Pointer

// A handler executes cells from ip on, in the frame fp and the memory of size bytes at mem. It gives the new ip,
// fp and deadline. A nil fp says that the cell at ip needs step, or that the deadline has passed.
type handler func(ip *cell, fp pointer, deadline uintptr, mem pointer, size uint64, t *Thread) (*cell, pointer, uintptr)

const (
	// endsChain is added to the code of a cell that only runFast may start. It exceeds every other code.
	endsChain code = 1 << 11
	// maxChain keeps the handlers' returns within a processor's stack of predictions.
	maxChain = 16
	// maxFastBulk is the most bytes that a handler copies, fills or clears, so that a budget also bounds time.
	maxFastBulk = 1024
)

var handlers [2 * endsChain]handler

func install(generated []handler) {
	copy(handlers[:], generated)
	for i := range generated {
		handlers[int(endsChain)+i] = unwind
	}
}

func decline(ip *cell, _ pointer, deadline uintptr, _ pointer, _ uint64, _ *Thread) (*cell, pointer, uintptr) {
	return ip, nil, deadline
}

func unwind(ip *cell, fp pointer, deadline uintptr, _ pointer, _ uint64, _ *Thread) (*cell, pointer, uintptr) {
	return ip, fp, deadline
}

// handler indexes the table without a check.
func (c *cell) handler() handler {
	return *(*handler)(unsafe.Add(pointer(&handlers), uintptr(c.code)*unsafe.Sizeof(handlers[0])))
}

// runFast executes cells until one needs step, or until a loop, call or return finds the budget spent.
func (t *Thread) runFast(budget uint64) {
	var memory []byte
	if len(t.inst.Memories) > 0 {
		memory = t.inst.Memories[0].Bytes
	}
	ip, fp := t.top().at, pointer(&t.slots[t.top().base])
	deadline := ip.address() + uintptr(budget)*cellBytes
	for fp != nil {
		ip, fp, deadline = handlers[ip.code%endsChain](ip, fp, deadline, pointer(unsafe.SliceData(memory)), uint64(len(memory)), t)
	}
	t.top().at = ip
	t.executed += budget - uint64(int(deadline-ip.address())/int(cellBytes))
}

// limitChains marks cells so that no path calls more than maxChain handlers in a row.
func limitChains(cells []cell, code []bytecode.Instr) {
	depths := make([]uint8, len(cells))
	for pc := range cells {
		c := &cells[pc]
		if c.code == slow {
			continue
		}
		depth, end := depths[pc], pc+c.code.parts()
		if depth == maxChain {
			c.code, depth = c.code+endsChain, 0
		}
		if last := code[end-1].Kind; last.FallsThrough() && last != bytecode.Call && last != bytecode.CallIndirect {
			depths[end] = max(depths[end], depth+1)
		}
	}
}
