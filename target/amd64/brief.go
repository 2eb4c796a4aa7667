package amd64

// CallBriefly is Run for code of one i64 parameter and one integer result, at the Address of a Code, in a few
// nanoseconds. The code must neither trap nor fault. It holds up Go's collector, so it must return within
// milliseconds.
func (c *Core) CallBriefly(address, arg uint64) uint64 {
	return callOnStack(c.control, c.addressOf(len(c.stack)-1), address, arg)
}
