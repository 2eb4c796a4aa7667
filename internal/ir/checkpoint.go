package ir

import (
	"slices"

	"github.com/rawvm/rawvm/internal/op"
)

// Preheader is the block that only jumps to a loop and is its only way in, or nil.
func (n *LoopForest) Preheader(l *Loop) *Block {
	var preheader *Block
	for _, p := range l.Header.Preds {
		if int(p.ID) < len(n.innermost) && n.Contains(l, p) {
			continue
		}
		if preheader != nil || len(p.Succs) > 1 {
			return nil
		}
		preheader = p
	}
	return preheader
}

// Checkpoint is the checkpoint that stands before a loop with no write in between, or nil. A pass can therefore
// put anything into a preheader without a thought for it.
func (n *LoopForest) Checkpoint(l *Loop) *Value {
	preheader := n.Preheader(l)
	if preheader == nil {
		return nil
	}
	for _, v := range slices.Backward(preheader.Values) {
		if v.Kind == Checkpoint {
			return v
		}
		if v.Effects().Writes != 0 {
			break
		}
	}
	return nil
}

// Sink moves a checkpoint down its block, as far as the first write or the terminator.
func (v *Value) Sink() {
	values := v.Block.Values
	for i := slices.Index(values, v); i+2 < len(values) && values[i+1].Effects().Writes == 0; i++ {
		values[i], values[i+1] = values[i+1], v
	}
}

// Assume sinks a checkpoint, and puts just before it a guard that the condition is not zero.
func (v *Value) Assume(condition *Value, why Reason) *Value {
	v.Sink()
	guard := Before(v).Add(Guard, op.None, slices.Concat([]*Value{condition}, v.Args)...)
	guard.Imm, guard.Snapshot = 1, &Snapshot{Reason: why, Frames: v.Snapshot.Frames}
	return guard
}
