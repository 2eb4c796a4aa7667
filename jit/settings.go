package jit

import (
	"fmt"
	"regexp"
)

// Settings say when to compile, and how.
type Settings struct {
	CallThreshold uint64 `toml:"call-threshold" json:"call-threshold" comment:"calls before a function is compiled; 0 compiles it whole at first use"`
	LoopThreshold uint64 `toml:"loop-threshold" json:"loop-threshold" comment:"trips before a loop is compiled; 0 compiles it whole at first use"`
	FailureLimit  int    `toml:"failure-limit" json:"failure-limit" comment:"failed guards before a region is recompiled; it doubles each time"`
	DeoptLimit    int    `toml:"deopt-limit" json:"deopt-limit" comment:"recompiles of a region after which no path is cut off"`
	Only          string `toml:"only" json:"only" comment:"compile and dump only the functions whose names match this regular expression"`
	MaxRegion     int    `toml:"max-region" json:"max-region" comment:"Wasm instructions beyond which a region stays interpreted"`
	InlineSize    int    `toml:"inline-size" json:"inline-size" comment:"Wasm instructions beyond which a callee is not inlined"`
	Verify        bool   `toml:"verify" json:"verify" comment:"check the IR after every pass, and the register allocation"`
	Stress        uint64 `toml:"stress" json:"stress" comment:"a seed with which guards fail at random, to test deoptimisation; 0 is off"`

	Speculate     bool `toml:"speculate" json:"speculate" comment:"cut off paths that have never run"`
	Values        bool `toml:"values" json:"values" comment:"take sizes, strides and pointers that have never changed for constants"`
	Thread        bool `toml:"thread" json:"thread" comment:"jump straight to the case of a br_table whose index is constant"`
	Inline        bool `toml:"inline" json:"inline" comment:"inline small, hot callees"`
	Devirtualize  bool `toml:"devirtualize" json:"devirtualize" comment:"call the commonest target of a call_indirect directly"`
	Fold          bool `toml:"fold" json:"fold" comment:"fold constants and apply algebraic rules"`
	GVN           bool `toml:"gvn" json:"gvn" comment:"remove repeated computations, loads and guards"`
	LICM          bool `toml:"licm" json:"licm" comment:"move invariant computations out of loops"`
	Nests         bool `toml:"nests" json:"nests" comment:"interchange, tile, and unroll and jam the loops of a nest"`
	Vectorize     bool `toml:"vectorize" json:"vectorize" comment:"compute neighbouring elements as vectors on the host"`
	Unroll        bool `toml:"unroll" json:"unroll" comment:"run several trips of a loop for each test, or all of them without any"`
	Peel          bool `toml:"peel" json:"peel" comment:"copy the first trip of a loop when that saves work in the others"`
	Reuse         bool `toml:"reuse" json:"reuse" comment:"keep loaded values in registers, within a trip and for the next"`
	Induction     bool `toml:"induction" json:"induction" comment:"share induction variables, and move constants into offsets"`
	HoistChecks   bool `toml:"hoist-checks" json:"hoist-checks" comment:"make a guest's own index checks once, before the loop"`
	Promote       bool `toml:"promote" json:"promote" comment:"remove redundant loads and stores, and keep memory and globals in registers across loops"`
	SpeculateData bool `toml:"speculate-data" json:"speculate-data" comment:"move or keep loads across stores that have not been seen to alias them"`
	IfConvert     bool `toml:"if-convert" json:"if-convert" comment:"turn short, unpredictable branches into selects"`
	Schedule      bool `toml:"schedule" json:"schedule" comment:"reorder instructions to hide latencies"`
	Modulo        bool `toml:"modulo" json:"modulo" comment:"overlap the trips of inner loops on the mesh"`
	DirectBuffers bool `toml:"direct-buffers" json:"direct-buffers" comment:"stream the arrays of regular loops by DMA, without cache checks"`
	Pin           bool `toml:"pin" json:"pin" comment:"keep the top of the shadow stack or a small hot table in tile memory"`
	Prefetch      bool `toml:"prefetch" json:"prefetch" comment:"fetch the lines of indexed accesses a trip ahead, if DRAM is slow enough"`
	MergeChecks   bool `toml:"merge-checks" json:"merge-checks" comment:"let neighbouring accesses share a check of the software cache"`
	BulkDMA       bool `toml:"bulk-dma" json:"bulk-dma" comment:"do long memory.copy and memory.fill by DMA"`
	ParallelLoops bool `toml:"parallel-loops" json:"parallel-loops" comment:"spread the trips of loops over tiles"`
	Stages        bool `toml:"stages" json:"stages" comment:"let other tiles run ahead of a loop's recurrences and stores"`
	Partition     bool `toml:"partition" json:"partition" comment:"spread the operations of large blocks over tiles"`

	Hyperblocks    bool `toml:"hyperblocks" json:"hyperblocks" comment:"run short sides of a branch under predicates, on the mesh"`
	Superblocks    bool `toml:"superblocks" json:"superblocks" comment:"copy small blocks into the likely paths that meet at them, on the mesh"`
	GlobalSchedule bool `toml:"global-schedule" json:"global-schedule" comment:"fill stalls with work from the blocks that follow, on the mesh"`
	HoistLoads     bool `toml:"hoist-loads" json:"hoist-loads" comment:"start loads and their uses early, and check them where they were, on the mesh"`
	SpeculateLoops bool `toml:"speculate-loops" json:"speculate-loops" comment:"spread loops whose trips only a check after the fact shows to be independent"`
}

// DefaultSettings switches every optimisation on. Compiling an instruction costs about as much as interpreting
// it 170 times, which sets the scale of the thresholds and of the failure limit.
func DefaultSettings() Settings {
	return Settings{
		CallThreshold: 200, LoopThreshold: 200, FailureLimit: 50, DeoptLimit: 6, MaxRegion: 1 << 18, InlineSize: 120,
		Speculate: true, Values: true, Thread: true, Inline: true, Devirtualize: true,
		HoistChecks: true, Promote: true, SpeculateData: true,
		Fold: true, GVN: true, LICM: true, Schedule: true, Partition: true, ParallelLoops: true, SpeculateLoops: true, Stages: true,
		IfConvert: true, Hyperblocks: true, Superblocks: true, GlobalSchedule: true, HoistLoads: true,
		DirectBuffers: true, Pin: true, Prefetch: true, MergeChecks: true, BulkDMA: true,
		Nests: true, Vectorize: true, Unroll: true, Peel: true, Reuse: true, Induction: true, Modulo: true,
	}
}

// Validate names the first key whose value is not allowed.
func (s Settings) Validate() error {
	for _, bound := range []struct {
		key          string
		value, least int
	}{
		{"failure-limit", s.FailureLimit, 1},
		{"deopt-limit", s.DeoptLimit, 0},
		{"max-region", s.MaxRegion, 1},
		{"inline-size", s.InlineSize, 0},
	} {
		if bound.value < bound.least {
			return fmt.Errorf("%s must be at least %d, not %d", bound.key, bound.least, bound.value)
		}
	}
	if _, err := regexp.Compile(s.Only); err != nil {
		return fmt.Errorf("only: %w", err)
	}
	return nil
}
