//go:build linux && amd64

package state

import "golang.org/x/sys/unix"

// Reservation is the span of addresses that a memory owns from its base. It covers the widest access at any
// 32-bit address plus any 32-bit offset, and all of it beyond the memory's size faults.
const Reservation = 2<<32 + 1<<16

// space is a reserved range of addresses, of which the first size bytes are accessible.
type space struct {
	reserved []byte
	size     uint64
}

func (s *space) extend(size uint64) (bytes []byte, err error) {
	if s.reserved == nil {
		s.reserved, err = unix.Mmap(-1, 0, Reservation, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
		if err != nil {
			return nil, err
		}
	}
	if size > s.size {
		if err := unix.Mprotect(s.reserved[s.size:size], unix.PROT_READ|unix.PROT_WRITE); err != nil {
			return nil, err
		}
	}
	s.size = size
	return s.reserved[:size:size], nil
}

func (s *space) free() {
	_ = unix.Munmap(s.reserved) // fails only if nothing was reserved
	*s = space{}
}
