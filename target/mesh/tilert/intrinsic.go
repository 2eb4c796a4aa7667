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
	Join                       // (tile): the next word that the tile sends at the end of an ir.Fork
)
