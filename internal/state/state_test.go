package state

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/trap"
	"github.com/rawvm/rawvm/internal/wasm"
)

func constant(v uint64) wasm.ConstExpr { return wasm.ConstExpr{{Value: op.Vector{Lo: v}}} }

func sample(t *testing.T) *Instance {
	t.Helper()
	in, err := New(&wasm.Module{
		Types:    []wasm.Type{{}},
		Funcs:    make([]wasm.Func, 2),
		Memories: []wasm.Limits{{Min: 1, Max: 1 << 16, HasMax: true}},
		Tables:   []wasm.Table{{TableType: wasm.TableType{Elem: wasm.FuncRef, Limits: wasm.Limits{Min: 4}}}},
		Data:     []wasm.Data{{Offset: constant(8), Bytes: []byte("active")}, {Mode: wasm.Passive, Bytes: []byte("passive")}},
		Elements: []wasm.Element{{Mode: wasm.Passive, Items: []wasm.ConstExpr{{{Kind: wasm.ConstFunc, Index: 1}}}}},
	}, 1, Imports{}, 3*wasm.PageSize)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(in.Close)
	if kind := in.Initialize(); kind != trap.None {
		t.Fatal(kind)
	}
	return in
}

func TestRequests(t *testing.T) {
	in := sample(t)
	ref := in.FuncRef(1)
	steps := []struct {
		name    string
		request Request
		args    []uint64
		results []uint64
		trap    trap.Kind
		marks   bool
	}{
		{name: "grow", request: Request{Kind: MemoryGrow}, args: []uint64{2}, results: []uint64{1}},
		{name: "grow past the limit", request: Request{Kind: MemoryGrow}, args: []uint64{1}, results: []uint64{math.MaxUint32}},
		{name: "init", request: Request{Kind: MemoryInit, Y: 1}, args: []uint64{14, 4, 3}, marks: true},
		{name: "init from an active segment", request: Request{Kind: MemoryInit}, args: []uint64{0, 0, 1}, trap: trap.MemoryOutOfBounds},
		{name: "drop", request: Request{Kind: DataDrop, X: 1}},
		{name: "init after drop", request: Request{Kind: MemoryInit, Y: 1}, args: []uint64{0, 0, 1}, trap: trap.MemoryOutOfBounds},
		{name: "table.init", request: Request{Kind: TableInit}, args: []uint64{3, 0, 1}, marks: true},
		{name: "table.copy", request: Request{Kind: TableCopy}, args: []uint64{0, 2, 2}, marks: true},
		{name: "table.get", request: Request{Kind: TableGet}, args: []uint64{1}, results: []uint64{ref}},
		{name: "table.get past the end", request: Request{Kind: TableGet}, args: []uint64{4}, results: []uint64{4}, trap: trap.TableOutOfBounds},
		{name: "table.grow", request: Request{Kind: TableGrow}, args: []uint64{ref, 2}, results: []uint64{4}, marks: true},
		{name: "table.set", request: Request{Kind: TableSet}, args: []uint64{5, 0}, marks: true},
		{name: "table.size", request: Request{Kind: TableSize}, results: []uint64{6}},
	}
	for _, s := range steps {
		in.Marks = Marks{}
		slots := make([]uint64, 3)
		copy(slots, s.args)
		kind := in.Serve(s.request, slots)
		if results, marked := slots[:in.ResultSlots(s.request)], in.Marks != (Marks{}); kind != s.trap || !slices.Equal(results, s.results) || marked != s.marks {
			t.Errorf("%s: %v, results %v, marked %v; want %v, %v, %v", s.name, kind, results, marked, s.trap, s.results, s.marks)
		}
	}
	if in.Served != uint64(len(steps)) {
		t.Errorf("%d requests were counted", in.Served)
	}
	if got := string(in.Memories[0].Bytes[8:17]); got != "activeive" {
		t.Errorf("memory holds %q", got)
	}
	if got, want := in.Tables[0].Elements, []uint64{0, ref, 0, ref, ref, 0}; !slices.Equal(got, want) {
		t.Errorf("table holds %v, want %v", got, want)
	}
}

func TestFillAndCopy(t *testing.T) {
	m := sample(t).Memories[0]
	for _, n := range []int{0, 1, 16, 17, 10_000} {
		m.Fill(0, 0, wasm.PageSize)
		m.Fill(3, 7, uint64(n))
		if !bytes.Equal(m.Bytes[2:n+4], slices.Concat([]byte{0}, bytes.Repeat([]byte{7}, n), []byte{0})) {
			t.Errorf("a fill of %d bytes is wrong", n)
		}
	}
	if m.Copy(wasm.PageSize, 0, 0) != trap.None || m.Copy(1, 0, wasm.PageSize) == trap.None || m.Fill(2, 0, math.MaxUint64) == trap.None {
		t.Error("wrong bounds")
	}
}

func TestLimitsApplyToSizesAndNotToMaxima(t *testing.T) {
	var limit *LimitError
	if _, err := NewMemory(wasm.Limits{Min: 2}, wasm.PageSize); !errors.As(err, &limit) {
		t.Errorf("large memory: %v", err)
	}
	if _, err := newTable(wasm.TableType{Limits: wasm.Limits{Min: math.MaxUint32}}); !errors.As(err, &limit) {
		t.Errorf("large table: %v", err)
	}
	if _, err := newTable(wasm.TableType{Limits: wasm.Limits{Max: math.MaxUint32, HasMax: true}}); err != nil {
		t.Error(err)
	}
}

func TestAnEmptyMemoryGrows(t *testing.T) {
	m, err := NewMemory(wasm.Limits{}, MaxMemoryBytes)
	if err != nil {
		t.Fatal(err)
	}
	defer m.Release()
	if before, ok := m.Grow(1); before != 0 || !ok || m.Fill(0, 1, wasm.PageSize) != trap.None {
		t.Errorf("growth gives %d, %v", before, ok)
	}
}

func TestMemoryOutlivesItsOwner(t *testing.T) {
	owner := sample(t)
	memory := owner.Memories[0]
	user, err := New(&wasm.Module{Memories: []wasm.Limits{{}}}, 2, Imports{Memories: owner.Memories}, 0)
	if err != nil {
		t.Fatal(err)
	}
	if owner.Close(); memory.Bytes[8] != 'a' {
		t.Error("the memory changed")
	}
	if user.Close(); memory.Bytes != nil {
		t.Error("the memory was not freed")
	}
}

func TestMarksCoverEveryBlockOfARange(t *testing.T) {
	var m Marks
	if m.Range(200, 400); m != (Marks{1, 1, 1}) {
		t.Errorf("marks are %v", m[:4])
	}
	if m.All(); slices.Contains(m[:], 0) {
		t.Error("All left a block unmarked")
	}
}
