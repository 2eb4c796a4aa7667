package wasi

import (
	"github.com/tetratelabs/wazero/experimental"

	"github.com/rawvm/rawvm/internal/state"
	"github.com/rawvm/rawvm/internal/wasm"
)

// sharedMemory backs the stand-in's memory with the instance's, which may be nil.
type sharedMemory struct {
	*state.Memory
	// mirroredPages is the size that the stand-in knows of.
	mirroredPages uint64
}

func (m *sharedMemory) Allocate(_, _ uint64) experimental.LinearMemory { return m }

// Reallocate catches up with the guest's growth, or grows the memory for a host function. Nil is a refusal.
func (m *sharedMemory) Reallocate(size uint64) []byte {
	if m.Memory == nil {
		return nil
	}
	pages := size / wasm.PageSize
	if pages > m.Pages() {
		if _, ok := m.Grow(pages - m.Pages()); !ok {
			return nil
		}
	}
	m.mirroredPages = pages
	return m.Bytes[:size:size]
}

// Free does nothing: proc_exit calls it, and the memory outlives that.
func (m *sharedMemory) Free() {}
