package wasm

// The limits on a module. They are far above what toolchains produce.
const (
	MaxModuleBytes  = 1 << 30
	MaxTypes        = 1_000_000
	MaxFuncs        = 4_000_000
	MaxImports      = 1_000_000
	MaxExports      = 1_000_000
	MaxGlobals      = 1_000_000
	MaxTables       = 100_000
	MaxMemories     = 100
	MaxSegments     = 10_000_000 // of data, and of elements
	MaxItems        = 10_000_000 // in one element segment
	MaxParams       = 1000       // of one function type, and as many results
	MaxLocals       = 1_000_000  // of one function, without its parameters
	MaxModuleLocals = 50_000_000 // of all functions together
	MaxBodyBytes    = 1 << 27
)

// MaxPages is the size of the largest memory with 32-bit addresses.
const MaxPages = 1 << 16
