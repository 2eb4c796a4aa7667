package profiler

import (
	"bytes"
	"maps"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/rawvm/rawvm/internal/wasm"
)

func TestRecorderWritesWhatPprofReads(t *testing.T) {
	original := NewRecorder(&wasm.Module{Funcs: []wasm.Func{{Name: "main"}, {Name: "odd\nname"}, {}}}, Cycles)
	original.AddStack([]uint32{1, 0}, 10)
	r := original.Clone()
	original.AddStack([]uint32{1, 0}, 1000)
	r.AddStack([]uint32{1, 0}, 5)
	r.AddStack([]uint32{0}, 2)
	r.AddCalls(0, 1)
	r.AddCalls(2, 7)
	r.AddCalls(1, 0)

	var file bytes.Buffer
	if err := r.Write(&file); err != nil {
		t.Fatal(err)
	}
	p, err := profile.Parse(&file)
	if err != nil {
		t.Fatal(err)
	}
	got := map[string][2]int64{}
	for _, sample := range p.Sample {
		var names []string
		for _, location := range sample.Location {
			names = append(names, location.Line[0].Function.Name)
		}
		got[strings.Join(names, " < ")] = [2]int64(sample.Value)
	}
	want := map[string][2]int64{"main": {1, 2}, `odd\nname < main`: {0, 15}, "func[2]": {7, 0}}
	if !maps.Equal(got, want) || p.DefaultSampleType != "cycles" {
		t.Errorf("got %v in %s, want %v in cycles", got, p.DefaultSampleType, want)
	}
}
