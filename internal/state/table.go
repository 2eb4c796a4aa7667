package state

import (
	"fmt"

	"github.com/rawvm/rawvm/internal/trap"
	"github.com/rawvm/rawvm/internal/wasm"
)

// MaxTableElements is the size of the largest table, as in the WebAssembly JavaScript interface.
const MaxTableElements = 10_000_000

// Table holds references, one a word. Null is zero.
type Table struct {
	Type     wasm.TableType
	Elements []uint64
}

func newTable(t wasm.TableType) (*Table, error) {
	if t.Min > MaxTableElements {
		return nil, &LimitError{"table", fmt.Sprint(t.Min, " elements"), fmt.Sprint(MaxTableElements)}
	}
	return &Table{Type: t, Elements: make([]uint64, t.Min)}, nil
}

func (t *Table) grow(n, ref uint64) (before uint64, ok bool) {
	before = uint64(len(t.Elements))
	if n > MaxTableElements-before || t.Type.HasMax && before+n > t.Type.Max {
		return before, false
	}
	t.Elements = append(t.Elements, make([]uint64, n)...)
	fill(t.Elements[before:], ref)
	return before, true
}

func (t *Table) fill(to, ref, n uint64) trap.Kind {
	if !within(to, n, len(t.Elements)) {
		return trap.TableOutOfBounds
	}
	fill(t.Elements[to:to+n], ref)
	return trap.None
}

func (t *Table) copyFrom(source *Table, to, from, n uint64) trap.Kind {
	if !within(to, n, len(t.Elements)) || !within(from, n, len(source.Elements)) {
		return trap.TableOutOfBounds
	}
	copy(t.Elements[to:to+n], source.Elements[from:])
	return trap.None
}
