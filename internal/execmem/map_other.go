//go:build !linux

package execmem

import "errors"

func mapTwice(int) (writable []byte, executable uintptr, err error) {
	return nil, 0, errors.New("executable memory needs Linux")
}

func discard([]byte) {}
