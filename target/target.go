// Package target is what a back end provides: it compiles regions, and runs them until they need the driver.
//
// Compiled regions call each other directly. For anything else they return an Exit, and stay suspended in
// place. The compiled frames above one call of Enter are an activation. Activations nest, because the
// interpreter may enter compiled code while it serves an exit.
//
// Values cross as slots: one uint64 each, two for a v128.
package target

import (
	"errors"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/state"
	"github.com/rawvm/rawvm/internal/trap"
)

// Code is a compiled region.
type Code interface {
	// String is its assembly listing.
	String() string
}

// Options steer the compilation of one region.
type Options struct {
	// Schedule and Partition switch list scheduling, and spreading operations over tiles.
	Schedule, Partition bool
	// Modulo overlaps the trips of inner loops.
	Modulo bool
	// MergeChecks lets neighbouring accesses share a check of the software cache, and BulkDMA moves long
	// copies and fills by DMA.
	MergeChecks, BulkDMA bool
	// Predicates prefers guarded instructions to selects and to logic on conditions. Traces schedules across
	// blocks, and HoistLoads starts loads before their checks.
	Predicates, Traces, HoistLoads bool
	// Check runs the register allocator's checker.
	Check bool
	// Log takes one line for each decision. It may be nil.
	Log func(line string)
}

// ErrTooAmbitious says that a region would compile if it were not spread over tiles or given direct buffers.
var ErrTooAmbitious = errors.New("the plan does not fit the machine")

// Engine compiles and runs regions for one instance.
type Engine interface {
	// Compile lowers a region without critical edges whose blocks are in layout order. An error means that
	// the region is beyond the back end's limits.
	Compile(f *ir.Func, options Options) (Code, error)
	// Link makes compiled calls of a function go to code, or exit to the driver again if code is nil.
	// Frames that are running the old code go on with it.
	Link(fn uint32, code Code)

	// Enter starts an activation.
	Enter(code Code, args []uint64) *Exit
	// Resume continues the newest activation with the results that its exit asked for.
	Resume(results []uint64) *Exit
	// Unwind abandons the newest activation.
	Unwind()
	// Walk appends the positions of an activation's frames, innermost first, until there are limit in all.
	// The oldest activation is number 0.
	Walk(activation int, positions []ir.Pos, limit int) []ir.Pos

	// Interrupt asks for a Poll exit soon. Any goroutine may call it.
	Interrupt()
	Close()
}

// ExitKind is why compiled code stopped.
type ExitKind uint8

// The kinds of exit.
const (
	// Return ends the activation with the results Values.
	Return ExitKind = iota
	// Call needs the results of function Func, which is imported or not linked, for the arguments Values.
	Call
	// Request needs the results of Request for the arguments Values.
	Request
	// Leave has popped a frame of Code, which the interpreter is to finish from Snapshot, filled with Values.
	// If Ended, that was the activation's last frame. Otherwise the activation needs the frame's results.
	Leave
	// Trap leaves the activation to be walked and unwound.
	Trap
	// Poll lets the driver cancel or take a sample. It needs no results.
	Poll
	// Fault says that the back end itself went wrong, as Err explains. The engine cannot run again.
	Fault
)

// Exit is the record of a stop. It is valid until the engine next runs.
type Exit struct {
	Kind     ExitKind
	Values   []uint64
	Func     uint32
	Request  state.Request
	Code     Code
	Snapshot *ir.Snapshot
	Ended    bool
	Trap     trap.Kind
	Err      error
}
