package profiler

import (
	"encoding/binary"
	"io"
	"maps"
	"slices"

	"github.com/google/pprof/profile"

	"github.com/rawvm/rawvm/internal/wasm"
)

// Measure is what the weights of a profile's stacks count, in pprof's terms.
type Measure struct{ Name, Unit string }

// The measures.
var (
	Cycles = Measure{"cycles", "count"}
	Time   = Measure{"cpu", "nanoseconds"}
)

// maxDepth is the number of innermost frames that a stack keeps, so that deep recursion does not fill memory.
const maxDepth = 256

// Recorder gathers the samples of one instance and writes them for `go tool pprof`.
type Recorder struct {
	module  *wasm.Module
	measure Measure
	// stacks is keyed by the function indices of a stack, four bytes each.
	stacks map[string]*totals
	key    []byte
}

type totals struct{ calls, weight uint64 }

// NewRecorder starts an empty profile.
func NewRecorder(m *wasm.Module, measure Measure) *Recorder {
	return &Recorder{module: m, measure: measure, stacks: map[string]*totals{}}
}

// AddStack charges a weight to a stack of function indices, innermost first. It does not keep the slice.
func (r *Recorder) AddStack(stack []uint32, weight uint64) {
	if weight > 0 {
		r.totalsOf(stack).weight += weight
	}
}

// AddCalls counts calls of a function.
func (r *Recorder) AddCalls(fn uint32, calls uint64) {
	if calls > 0 {
		r.totalsOf([]uint32{fn}).calls += calls
	}
}

// Clone is a copy that can be added to on its own.
func (r *Recorder) Clone() *Recorder {
	clone := NewRecorder(r.module, r.measure)
	for key, t := range r.stacks {
		clone.stacks[key] = new(*t)
	}
	return clone
}

func (r *Recorder) totalsOf(stack []uint32) *totals {
	r.key = r.key[:0]
	for _, fn := range stack[:min(len(stack), maxDepth)] {
		r.key = binary.BigEndian.AppendUint32(r.key, fn)
	}
	t := r.stacks[string(r.key)]
	if t == nil {
		t = new(totals)
		r.stacks[string(r.key)] = t
	}
	return t
}

// Write writes the profile in pprof's compressed format. Equal samples give equal bytes.
func (r *Recorder) Write(w io.Writer) error {
	// Saying that the functions are known keeps pprof from looking for a native binary.
	mapping := &profile.Mapping{ID: 1, File: "wasm", HasFunctions: true}
	p := &profile.Profile{
		SampleType:        []*profile.ValueType{{Type: "calls", Unit: "count"}, {Type: r.measure.Name, Unit: r.measure.Unit}},
		DefaultSampleType: r.measure.Name,
		Mapping:           []*profile.Mapping{mapping},
	}
	locations := map[uint32]*profile.Location{}
	for _, key := range slices.Sorted(maps.Keys(r.stacks)) {
		sample := &profile.Sample{Value: []int64{int64(r.stacks[key].calls), int64(r.stacks[key].weight)}}
		for frame := range slices.Chunk([]byte(key), 4) {
			fn := binary.BigEndian.Uint32(frame)
			if locations[fn] == nil {
				id := uint64(len(p.Location) + 1)
				function := &profile.Function{ID: id, Name: wasm.Escape(r.module.FuncName(fn))}
				locations[fn] = &profile.Location{ID: id, Mapping: mapping, Line: []profile.Line{{Function: function}}}
				p.Function, p.Location = append(p.Function, function), append(p.Location, locations[fn])
			}
			sample.Location = append(sample.Location, locations[fn])
		}
		p.Sample = append(p.Sample, sample)
	}
	return p.Write(w)
}
