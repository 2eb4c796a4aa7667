package amd64

//go:noescape
func callOnStack(c *control, stack uintptr, address, a0, a1, a2, a3 uint64) (r0, r1, r2 uint64)
