// Package pass is what the passes outside internal/opt know of the compilation that they are part of.
//
// A pass that wants to assume something of a loop asks for its checkpoint and whether it may, writes the
// condition into the preheader, and has it guarded:
//
//	if at := c.Checkpoint(forest, l); c.MayAssume(at, ir.NoAlias) {
//		c.Assume(at, ir.Before(at).Op(op.I32LtU, end, start), ir.NoAlias)
//	}
//
// If that guard ever fails, the code is dropped, and MayAssume says no to that reason at that loop from then on.
package pass

import (
	"fmt"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/target/mesh"
)

// Context belongs to the compilation of one region. The zero Context suits a test.
type Context struct {
	// Machine is nil on the host.
	Machine *mesh.Machine
	// Log, if not nil, takes a line for each decision.
	Log func(line string)
	// NameLoop, if not nil, names the guest's loop around a position.
	NameLoop func(ir.Pos) string
	// Refuted holds what has been assumed in vain.
	Refuted map[Assumption]bool
	// Acyclic says that the region is known to have no loops.
	Acyclic bool
	// GuessAliases says that accesses which the profile has seen apart may be taken to stay so, with a check.
	GuessAliases bool
	// Stress is the seed of the setting of that name.
	Stress uint64
	// Untidy is set by a pass that leaves work for the scalar passes. They are not repeated without it.
	Untidy bool
	// Reorderable has the headers of the loops in which a guard has ruled out traps and overlapping arrays.
	Reorderable map[*ir.Block]bool
	// Unrolled says that trips have been copied, so that many addresses differ by constants.
	Unrolled bool
	// Kernels are the functions that passes have outlined for other tiles. They go through the later passes too.
	Kernels []*ir.Func
	Stats   Stats
}

// Stats counts what the passes have done.
type Stats struct {
	IfConversions, ParallelLoops int
}

// Add adds the counts of another region.
func (s *Stats) Add(other Stats) {
	s.IfConversions += other.IfConversions
	s.ParallelLoops += other.ParallelLoops
}

// Assumption is a kind of guess at a place in the guest.
type Assumption struct {
	Func, PC uint32
	Reason   ir.Reason
}

// AssumptionAt is a guess made where a snapshot resumes.
func AssumptionAt(s *ir.Snapshot, why ir.Reason) Assumption {
	return Assumption{s.Innermost().Func, s.Innermost().PC, why}
}

// Logf explains a decision.
func (c *Context) Logf(format string, args ...any) {
	if c.Log != nil {
		c.Log(fmt.Sprintf(format, args...))
	}
}

// Name names a loop for the log, as in "main loop 2". It does no work until it is printed.
func (c *Context) Name(l *ir.Loop) fmt.Stringer { return loopName{c, l.Header} }

type loopName struct {
	context *Context
	header  *ir.Block
}

func (n loopName) String() string {
	if n.context.NameLoop == nil {
		return fmt.Sprint("loop ", n.header)
	}
	// A rotated loop's latch is in no inner loop, and its jump stays where it is when other values move.
	latest := n.header.Preds[0]
	for _, p := range n.header.Preds {
		if p.Freq > latest.Freq {
			latest = p
		}
	}
	return n.context.NameLoop(latest.Terminator().Pos)
}

// Checkpoint is a loop's checkpoint, or nil if it has none. It is left just before the preheader's terminator.
func (c *Context) Checkpoint(forest *ir.LoopForest, l *ir.Loop) *ir.Value {
	checkpoint := forest.Checkpoint(l)
	if checkpoint != nil {
		checkpoint.Sink()
	}
	return checkpoint
}

// MayAssume reports whether there is a checkpoint, and no guess of this kind has failed there.
func (c *Context) MayAssume(checkpoint *ir.Value, why ir.Reason) bool {
	return checkpoint != nil && !c.Refuted[AssumptionAt(checkpoint.Snapshot, why)]
}

// Assume guards, at a checkpoint, that an i32 is not zero. That may be computed anywhere before the loop.
func (c *Context) Assume(checkpoint, condition *ir.Value, why ir.Reason) {
	if condition.Kind != ir.Const || condition.Imm == 0 {
		checkpoint.Assume(condition, why)
	}
}
