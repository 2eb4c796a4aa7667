package state

// RequestKind is a rare operation.
type RequestKind uint8

// The requests. Their arguments and results are those of the Wasm instruction.
const (
	MemoryGrow      RequestKind = iota // X is the memory
	MemoryInit                         // X is the memory, Y the segment
	DataDrop                           // X is the segment
	TableGet                           // X is the table
	TableSet                           // X is the table
	TableSize                          // X is the table
	TableGrow                          // X is the table
	TableFill                          // X is the table
	TableCopy                          // to table X from table Y
	TableInit                          // X is the table, Y the segment
	ElemDrop                           // X is the segment
	RefFunc                            // X is the function
	SharedGlobalGet                    // X is an imported mutable global
	SharedGlobalSet                    // X is an imported mutable global
	// CallForeign is a call_indirect through table X with type Y whose element is not a function of this
	// instance with exactly that type. The driver serves it, since it may call another instance.
	CallForeign
)

// Request is a rare operation with its immediates.
type Request struct {
	Kind RequestKind
	X, Y uint32
}
