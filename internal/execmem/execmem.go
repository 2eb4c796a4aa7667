// Package execmem provides memory for generated code.
//
// The process has one arena, made at first use and mapped twice: once to write and once to execute. All code
// thus lies in one range of addresses, by which a fault handler knows it.
package execmem

import (
	"errors"
	"slices"
	"sync"
)

const (
	// ArenaSize bounds the code of a process. Only pages in use take memory.
	ArenaSize = 1 << 30
	// Alignment is that of every piece of code.
	Alignment = 64

	chunkSize = 64 << 10
)

var (
	// ErrFull says that the arena has no room.
	ErrFull = errors.New("the space for generated code is full")
	// ErrClosed says that the pool was closed.
	ErrClosed = errors.New("the pool of generated code is closed")
)

// span is the bytes of the arena from start up to end.
type span struct{ start, end int }

type arena struct {
	writable []byte
	base     uintptr

	mu sync.Mutex
	// free is sorted, and no two of its spans touch.
	free []span
}

var theArena = sync.OnceValues(func() (*arena, error) {
	writable, base, err := mapTwice(ArenaSize)
	return &arena{writable: writable, base: base, free: []span{{0, ArenaSize}}}, err
})

// Base is the address from which the arena is executable.
func Base() (uintptr, error) {
	a, err := theArena()
	return a.base, err
}

func (a *arena) take(size int) (span, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	i := slices.IndexFunc(a.free, func(s span) bool { return s.end-s.start >= size })
	if i < 0 {
		return span{}, false
	}
	taken := span{a.free[i].start, a.free[i].start + size}
	if a.free[i].start = taken.end; a.free[i].start == a.free[i].end {
		a.free = slices.Delete(a.free, i, i+1)
	}
	return taken, true
}

func (a *arena) give(s span) {
	discard(a.writable[s.start:s.end])
	a.mu.Lock()
	defer a.mu.Unlock()
	from, _ := slices.BinarySearchFunc(a.free, s.start, func(f span, start int) int { return f.start - start })
	to := from
	if to < len(a.free) && a.free[to].start == s.end {
		s.end = a.free[to].end
		to++
	}
	if from > 0 && a.free[from-1].end == s.start {
		from--
		s.start = a.free[from].start
	}
	a.free = slices.Replace(a.free, from, to, s)
}

// Pool is code that is freed all at once. The zero Pool is empty. It is safe for concurrent use.
type Pool struct {
	mu     sync.Mutex
	chunks []span
	rest   span
	closed bool
}

// Add makes room for size bytes, has write fill them, and returns the address at which they execute.
func (p *Pool) Add(size int, write func(code []byte, address uintptr)) (uintptr, error) {
	a, err := theArena()
	if err != nil {
		return 0, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return 0, ErrClosed
	}
	if p.rest.end-p.rest.start < size {
		chunk, ok := a.take(roundUp(size, chunkSize))
		if !ok {
			return 0, ErrFull
		}
		p.chunks, p.rest = append(p.chunks, chunk), chunk
	}
	start := p.rest.start
	p.rest.start += roundUp(size, Alignment)
	write(a.writable[start:start+size:start+size], a.base+uintptr(start))
	return a.base + uintptr(start), nil
}

// Read returns a copy of code that Add wrote, or nil once the pool is closed.
func (p *Pool) Read(address uintptr, size int) []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil
	}
	a, _ := theArena()
	return slices.Clone(a.writable[address-a.base:][:size])
}

// Close frees the code, none of which may be running.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, chunk := range p.chunks {
		a, _ := theArena()
		a.give(chunk)
	}
	p.chunks, p.closed = nil, true
}

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }
