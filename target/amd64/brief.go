package amd64

// CallBriefly is Run for the code at an Address, with up to four i64 parameters and three integer results, in a few
// nanoseconds. The code must neither trap nor fault. It holds up Go's collector, so it must return within
// milliseconds.
func (c *Core) CallBriefly(address, a0, a1, a2, a3 uint64) (r0, r1, r2 uint64) {
	return callOnStack(c.control, c.addressOf(len(c.stack)-1), address, a0, a1, a2, a3)
}
