package amd64

//go:noescape
func callOnStack(c *control, stack uintptr, address, arg uint64) uint64
