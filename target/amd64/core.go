// Package amd64 compiles the IR to x86-64 code, and runs it in this process. It needs Linux, AVX2 and BMI2; see
// Available.
//
// An Engine runs the regions of one Wasm instance, as a target.Engine.
//
// A Core runs code that belongs to no instance, such as a binary translator makes. Its functions may use ir.Param,
// Phi, Const, Compute, Select, RawLoad and RawStore, and end their blocks with Jump, Branch, Switch, Return and
// TailJump. They reach their state through pointers that they take as i64 parameters:
//
//	core, err := amd64.NewCore()
//	defer core.Close()
//	code, err := core.Compile(f, false) // after opt.SplitCriticalEdges and opt.Layout
//	results, err := core.Run(code, []uint64{uint64(uintptr(unsafe.Pointer(state)))})
//
// That state must be on Go's heap or outside Go's memory, and be kept alive; code must not store Go pointers in it.
// A TailJump goes to the Address of any Code of the same Core whose parameters match its arguments and whose results
// are the same. Up to GeneralArgs integers and VectorArgs floats or vectors go with it, in registers, so that a
// chain of functions which pass on their state in the same order moves nothing. Such code is never polled: it must
// return by itself, and meanwhile does not hold up Go's collector or scheduler.
package amd64

import (
	"errors"

	"github.com/rawvm/rawvm/internal/ir"
)

// coreStackBytes need only hold one frame, since a Core's code makes no calls.
const coreStackBytes = 16 << 20

// ErrStopped says that the code of a Core ended otherwise than by returning.
var ErrStopped = errors.New("generated code trapped or used a bad address")

// Core compiles and runs code that belongs to no instance.
type Core struct {
	thread
	results []uint64
}

// NewCore returns a Core, or the error of Available.
func NewCore() (*Core, error) {
	c := &Core{}
	if err := c.open(controlWords, coreStackBytes); err != nil {
		return nil, err
	}
	return c, nil
}

// Compile lowers a function without critical edges whose blocks are in layout order. With check, it also runs the
// register allocator's checker. Any goroutine may call it, even while code runs.
func (c *Core) Compile(f *ir.Func, check bool) (*Code, error) { return compile(f, nil, &c.pool, check) }

// Run calls code. Arguments and results are slots, two for a vector. The results are valid until the next Run.
func (c *Core) Run(code *Code, args []uint64) ([]uint64, error) {
	record, ok := c.prepare(len(c.stack), code, args)
	if ok {
		record = c.run(record)
	}
	if !ok || c.returnAddress(record) != c.finished {
		return nil, ErrStopped
	}
	c.results = c.read(c.results, code.results, record)
	return c.results, nil
}

// Close frees the stack and all the code.
func (c *Core) Close() { c.close() }
