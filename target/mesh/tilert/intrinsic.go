package tilert

// Intrinsic is the Index of an ir.Intrinsic on the mesh.
type Intrinsic uint32

// The intrinsics, with their operands.
const (
	Get       Intrinsic = iota // (tile address, address in linear memory, bytes)
	Put                        // likewise
	AwaitGets                  // waits for every Get, and any Put before the last
	AwaitPuts                  // waits for every Put, and any Get before the last
	Borrow                     // empties the cache, so that direct buffers may use its data area
	Settle                     // writes back what Pending lists, and waits for every transfer
	Pin                        // (address, bytes, written): makes whole lines the pinned window
	Prefetch                   // (address): starts to fetch its line into the cache, if it is in bounds
	// StartTrial (cycles) says that what follows, up to an EndTrial, should take fewer cycles than that. It gives
	// an i32 that is zero once the control processor has found that it does not.
	StartTrial
	EndTrial
	Join      // (tile): the next word that the tile sends at the end of an ir.Fork
	Send      // (tile, word): sends a word, which the tile takes with Join
	OpenCache // (pages): gives a worker an empty cache, only for reading a memory of that size
	Recall    // ends an ir.Fork at once, and drops whatever has been sent
)
