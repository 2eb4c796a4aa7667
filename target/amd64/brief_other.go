//go:build !linux || !amd64

package amd64

func callOnStack(*control, uintptr, uint64, uint64) uint64 { return 0 } // no Core can be made here
