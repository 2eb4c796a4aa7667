package regalloc

import (
	"math"
	"slices"
)

// sized is s with length n and arbitrary contents.
func sized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// zeroed is s with n zero elements.
func zeroed[T any](s []T, n int) []T {
	s = sized(s, n)
	clear(s)
	return s
}

// extent is the elements [first, end) of some slice, or a range of positions.
type extent struct{ first, end int32 }

func within[T any](s []T, e extent) []T { return s[e.first:e.end:e.end] }

// since is the extent of what has been appended to s since it had the length first.
func since[T any](s []T, first int) extent { return extent{int32(first), int32(len(s))} }

// lists is one list for each of a dense range of keys. Items are added in any order, then sealed, then read.
type lists[T any] struct {
	added []keyed[T]
	start []int32
	items []T
}

type keyed[T any] struct {
	key  int32
	item T
}

func (l *lists[T]) reset() { l.added = l.added[:0] }

func (l *lists[T]) add(key int32, item T) { l.added = append(l.added, keyed[T]{key, item}) }

// seal groups the items of keys below n, keeping their order.
func (l *lists[T]) seal(n int) {
	l.start, l.items = zeroed(l.start, n+2), sized(l.items, len(l.added))
	for i := range l.added {
		l.start[l.added[i].key+2]++
	}
	for k := 2; k < len(l.start); k++ {
		l.start[k] += l.start[k-1]
	}
	for i := range l.added {
		at := &l.start[l.added[i].key+1]
		l.items[*at] = l.added[i].item
		*at++
	}
}

func (l *lists[T]) of(key int32) []T { return within(l.items, extent{l.start[key], l.start[key+1]}) }

// ranking orders indices by key, and equals by index. Sorting plain integers is several times faster than sorting
// with a comparison.
type ranking []ranked

type ranked uint64

func (r *ranking) add(key uint32, index int) { *r = append(*r, ranked(key)<<32|ranked(index)) }

func (r *ranking) sorted() ranking {
	slices.Sort(*r)
	return *r
}

func (r ranked) key() uint32  { return uint32(r >> 32) }
func (r ranked) index() int32 { return int32(r) }

// floatKey orders numbers that are not negative.
func floatKey(x float32) uint32 { return math.Float32bits(x) }

// root finds the representative of x in a union-find forest whose roots are their own parents.
func root(parent []int32, x int32) int32 {
	for parent[x] != x {
		parent[x] = parent[parent[x]]
		x = parent[x]
	}
	return x
}
