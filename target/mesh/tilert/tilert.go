// Package tilert is the runtime that compiled code relies on in a tile: the software data cache, the pinned
// window, the paged call stack, bulk memory operations and the exits to the control processor. All of it is tile code, in the .tile
// files. The Go side lays out tile memory and names the registers and entry points.
package tilert

import (
	_ "embed"
	"fmt"
	"strings"
	"sync"

	"github.com/rawvm/rawvm/target/mesh"
)

var (
	//go:embed control.tile
	controlSource string
	//go:embed cache.tile
	cacheSource string
	//go:embed coherence.tile
	coherenceSource string
	//go:embed stage.tile
	stageSource string
	//go:embed chunk.tile
	chunkSource string
	//go:embed commit.tile
	commitSource string
	//go:embed bulk.tile
	bulkSource string
)

// Runtime is the runtime assembled for one machine, at tile code address 0. It never changes.
type Runtime struct {
	Layout
	Registers
	Code []mesh.Instr

	Boot, Resume, Idle                                        int32
	ExitReturn, ExitCall, ExitRequest, ExitLeave, ExitAbandon int32
	LoadMiss, StoreMiss, SlideStack, PushFar                  int32
	Borrow, Settle, Pin, Prefetch                             int32
	OpenCache, Recall                                         int32
	MemoryCopy, MemoryFill                                    int32
	BeginChunk, EndChunk, ChunkLoadMiss, ChunkStoreMiss       int32
	ChunkStopped, ChunkTooLong                                int32
	// ChunkFilled is like Filled, and RolledBack runs once for each round of speculation that discards a chunk.
	ChunkFilled, RolledBack int32
	// Filled is an instruction that runs once for each line that a miss fetches.
	Filled int32
	// Bulk is where the routines that are called like functions start. They end the runtime.
	Bulk int32
}

var runtimes = struct {
	sync.Mutex
	byMachine map[mesh.Machine]*Runtime
}{byMachine: map[mesh.Machine]*Runtime{}}

// For gives the runtime of a valid machine.
func For(m mesh.Machine) (*Runtime, error) {
	runtimes.Lock()
	defer runtimes.Unlock()
	if r := runtimes.byMachine[m]; r != nil {
		return r, nil
	}
	r := &Runtime{Layout: NewLayout(&m), Registers: newRegisters(&m)}
	var source strings.Builder
	fmt.Fprintf(&source, ".reg sp %s\n.reg ra %s\n.reg rl %s\n.reg tl %s\n", r.SP, r.RA, r.RL, r.TL)
	for i, reg := range r.T {
		fmt.Fprintf(&source, ".reg t%d %s\n", i, reg)
	}
	assembly, err := mesh.Assemble(source.String()+controlSource+cacheSource+coherenceSource+stageSource+chunkSource+bulkSource+commitSource, mesh.AsmOptions{Symbols: r.symbols(&m)})
	if err != nil {
		return nil, fmt.Errorf("assembling the tile runtime: %w", err)
	}
	r.Code = assembly.Tile
	for name, entry := range map[string]*int32{
		"boot": &r.Boot, "resume": &r.Resume, "idle": &r.Idle,
		"exit_return": &r.ExitReturn, "exit_call": &r.ExitCall, "exit_request": &r.ExitRequest,
		"exit_leave": &r.ExitLeave, "exit_abandon": &r.ExitAbandon,
		"load_miss": &r.LoadMiss, "store_miss": &r.StoreMiss, "slide_stack": &r.SlideStack, "push_far": &r.PushFar,
		"borrow": &r.Borrow, "settle": &r.Settle, "pin": &r.Pin, "open_cache": &r.OpenCache, "recall": &r.Recall, "prefetch": &r.Prefetch,
		"begin_chunk": &r.BeginChunk, "end_chunk": &r.EndChunk, "chunk_filled": &r.ChunkFilled, "rolled_back": &r.RolledBack,
		"chunk_load_miss": &r.ChunkLoadMiss, "chunk_store_miss": &r.ChunkStoreMiss,
		"chunk_stopped": &r.ChunkStopped, "chunk_too_long": &r.ChunkTooLong,
		"memory_copy": &r.MemoryCopy, "memory_fill": &r.MemoryFill, "in_bounds": &r.Filled, "bulk": &r.Bulk,
	} {
		*entry = assembly.Labels[name]
	}
	runtimes.byMachine[m] = r
	return r, nil
}
