//go:build !(linux && amd64)

package state

import (
	"errors"
	"math"
)

// space is a slice on Go's heap.
type space struct{ bytes []byte }

func (s *space) extend(size uint64) ([]byte, error) {
	if size > math.MaxInt {
		return nil, errors.New("it exceeds the address space")
	}
	s.bytes = append(s.bytes, make([]byte, int(size)-len(s.bytes))...)
	return s.bytes[:size:size], nil
}

func (s *space) free() { s.bytes = nil }
