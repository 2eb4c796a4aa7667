package ir

// Slab hands out small slices from larger allocations. The zero Slab is ready for use.
type Slab[T any] struct {
	free  []T
	chunk int
}

// Chunks double between these lengths, so that a small function wastes little and a large one allocates rarely.
const minChunk, maxChunk = 16, 512

// Make returns n zero elements. Appending to them copies, and so never disturbs a neighbour.
func (s *Slab[T]) Make(n int) []T {
	if n > len(s.free) {
		s.chunk = min(max(2*s.chunk, minChunk), maxChunk)
		s.free = make([]T, max(n, s.chunk))
	}
	made := s.free[:n:n]
	s.free = s.free[n:]
	return made
}

// New returns one zero element.
func (s *Slab[T]) New() *T { return &s.Make(1)[0] }

// Clone returns a copy of elements.
func (s *Slab[T]) Clone(elements []T) []T {
	made := s.Make(len(elements))
	copy(made, elements)
	return made
}
