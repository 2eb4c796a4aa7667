package state

import (
	"fmt"
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"github.com/rawvm/rawvm/internal/trap"
	"github.com/rawvm/rawvm/internal/wasm"
)

// MaxMemoryBytes is the size of the largest memory.
const MaxMemoryBytes = 1 << 32

// LimitError says that a module starts with more of something than it may have.
type LimitError struct{ What, Needed, Limit string }

func (e *LimitError) Error() string {
	return fmt.Sprintf("the module needs a %s of %s, but the limit is %s", e.What, e.Needed, e.Limit)
}

// Memory is a linear memory. Growth may move Bytes, except where the platform reserves its address range:
// there unsafe.SliceData(Bytes) is always the base, even while the memory is empty.
type Memory struct {
	Type  wasm.Limits
	Bytes []byte

	space    space
	maxPages uint64
	users    atomic.Int32
}

// NewMemory creates a memory that never exceeds maxBytes, whatever its type allows. It has one user.
func NewMemory(t wasm.Limits, maxBytes uint64) (*Memory, error) {
	maxBytes = min(maxBytes, MaxMemoryBytes)
	m := &Memory{Type: t, maxPages: maxBytes / wasm.PageSize}
	if t.Min > m.maxPages {
		return nil, &LimitError{"memory", humanize.IBytes(t.Min * wasm.PageSize), humanize.IBytes(maxBytes)}
	}
	if t.HasMax {
		m.maxPages = min(m.maxPages, t.Max)
	}
	var err error
	if m.Bytes, err = m.space.extend(t.Min * wasm.PageSize); err != nil {
		m.space.free()
		return nil, fmt.Errorf("cannot allocate a linear memory: %w", err)
	}
	m.users.Store(1)
	return m, nil
}

// Retain adds a user.
func (m *Memory) Retain() { m.users.Add(1) }

// Release removes a user, and frees the memory with the last.
func (m *Memory) Release() {
	if m.users.Add(-1) == 0 {
		m.Bytes, m.maxPages = nil, 0
		m.space.free()
	}
}

// Pages is the current size.
func (m *Memory) Pages() uint64 { return uint64(len(m.Bytes)) / wasm.PageSize }

// Grow adds zeroed pages, and gives the size before.
func (m *Memory) Grow(pages uint64) (before uint64, ok bool) {
	before = m.Pages()
	if pages > m.maxPages-before {
		return before, false
	}
	if pages == 0 {
		return before, true
	}
	bytes, err := m.space.extend((before + pages) * wasm.PageSize)
	if err != nil {
		return before, false
	}
	m.Bytes = bytes
	return before, true
}

// Copy is memory.copy. The caller marks what it wrote.
func (m *Memory) Copy(to, from, n uint64) trap.Kind {
	if !within(to, n, len(m.Bytes)) || !within(from, n, len(m.Bytes)) {
		return trap.MemoryOutOfBounds
	}
	copy(m.Bytes[to:to+n], m.Bytes[from:])
	return trap.None
}

// Fill is memory.fill. The caller marks what it wrote.
func (m *Memory) Fill(to uint64, b byte, n uint64) trap.Kind {
	if !within(to, n, len(m.Bytes)) {
		return trap.MemoryOutOfBounds
	}
	fill(m.Bytes[to:to+n], b)
	return trap.None
}

// within reports whether n items from start lie inside size, without overflow.
func within(start, n uint64, size int) bool {
	return start <= uint64(size) && n <= uint64(size)-start
}

// fill copies what it has filled so far, in pieces that stay in the processor's nearest cache.
func fill[T byte | uint64](items []T, value T) {
	const seed, piece = 16, 4096
	if value == 0 {
		clear(items)
		return
	}
	done := min(len(items), seed)
	for i := range done {
		items[i] = value
	}
	for done < len(items) {
		done += copy(items[done:], items[:min(done, piece)])
	}
}
