package opt

// Value numbering walks the dominator tree with one hash table. A value that is already there, in a block that
// dominates this one, replaces its twin; one that does not dominate it will never be of use again.
//
// A read of state is keyed by the version of that state too. Each write starts a version, and so does a block
// whose predecessors disagree, or a loop that writes. A load looks back past stores that cannot touch its bytes,
// and if it meets the store of exactly those, takes the value that was stored.

import (
	"math/bits"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
)

// maxLookBack bounds the writes that a read looks past.
const maxLookBack = 24

// version is an index into numberer.writes. The version on entry to the function is 0.
type version int32

// versions has one for each bit of ir.State.
type versions [4]version

type write struct {
	// by is nil where paths meet.
	by     *ir.Value
	before version
}

type numbered struct {
	value *ir.Value
	at    version
}

type numberer struct {
	substitution
	dom     *ir.DomTree
	forest  *ir.LoopForest
	effects []ir.Effects
	table   []numbered
	writes  []write
	// atEnd is the versions that each block leaves, once it is done.
	atEnd []versions
	done  []bool
}

// NumberValues deletes computations, reads and guards that repeat a dominating one, and reads of what has just
// been written.
func NumberValues(f *ir.Func) {
	n := numberer{
		substitution: newSubstitution(f), dom: f.Dominators(), writes: make([]write, 1, 64),
		atEnd: make([]versions, f.NumBlocks()), done: make([]bool, f.NumBlocks()),
	}
	size := 0
	for _, b := range f.Blocks {
		size += len(b.Values)
	}
	n.table = make([]numbered, 1<<bits.Len(uint(size+size/4)))
	n.forest = n.dom.Loops()
	n.effects = loopEffects(f, n.forest)
	for _, b := range n.dom.Preorder() {
		now := n.atStart(b)
		b.Values = slices.DeleteFunc(b.Values, func(v *ir.Value) bool {
			n.rewrite(v)
			twin := n.visit(v, &now)
			if twin != nil {
				n.set(v, twin)
			}
			return twin != nil
		})
		n.atEnd[b.ID], n.done[b.ID] = now, true
	}
	n.rewritePhis(f)
}

func (n *numberer) newVersion(by *ir.Value, before version) version {
	n.writes = append(n.writes, write{by, before})
	return version(len(n.writes) - 1)
}

func (n *numberer) atStart(b *ir.Block) (now versions) {
	var changed ir.State
	first, loop := true, n.forest.Headed(b)
	for _, p := range b.Preds {
		switch {
		case loop != nil && n.forest.Contains(loop, p):
			changed |= n.effects[loop.Index].Writes
		case !n.done[p.ID]:
			changed = ir.AllState
		case first:
			now, first = n.atEnd[p.ID], false
		default:
			for part, other := range n.atEnd[p.ID] {
				if other != now[part] {
					changed |= 1 << part
				}
			}
		}
	}
	n.advance(&now, changed, nil)
	return now
}

func (n *numberer) advance(now *versions, changed ir.State, by *ir.Value) {
	for ; changed != 0; changed &= changed - 1 {
		part := bits.TrailingZeros8(uint8(changed))
		now[part] = n.newVersion(by, now[part])
	}
}

// visit returns the value that makes v redundant, or nil.
func (n *numberer) visit(v *ir.Value, now *versions) *ir.Value {
	e := v.Effects()
	switch {
	case e.Writes != 0:
		n.advance(now, e.Writes, v)
		return nil
	case e.Flags&(ir.Pinned|ir.Terminates|ir.Calls) != 0:
		return nil
	case e.Reads == 0 || v.Kind == ir.Guard:
		return n.lookUp(v, 0)
	}
	// A load also depends on the memory's size, but what was in bounds stays so.
	at := now[bits.TrailingZeros8(uint8(e.Reads))]
	for range maxLookBack {
		w := n.writes[at]
		if w.by != nil && supplies(w.by, v) {
			return w.by.Args[len(w.by.Args)-1]
		}
		if w.by == nil || !disjoint(w.by, v) {
			break
		}
		at = w.before
	}
	return n.lookUp(v, at)
}

// supplies reports whether a read gives exactly the value that a write took.
func supplies(w, r *ir.Value) bool {
	if w.Kind == ir.GlobalSet {
		return r.Kind == ir.GlobalGet && w.Index == r.Index && w.Args[0].Type == r.Type
	}
	// An offset does not wrap, so a load with a larger one than the store's might still trap.
	if gap, known := distance(w, r); !known || gap != 0 || r.Imm > w.Imm {
		return false
	}
	width := w.Op.Info().Width
	whole := r.Type == op.V128 || uint64(width)*8 == ir.Bits(r.Type)
	return w.Args[1].Type == r.Type && r.Op.Info().Width == width && whole
}

// disjoint reports whether a write surely leaves alone what a read gives.
func disjoint(w, r *ir.Value) bool {
	if w.Kind == ir.GlobalSet {
		return r.Kind == ir.GlobalGet && w.Index != r.Index
	}
	gap, known := distance(w, r)
	return known && gap >= uint32(w.Op.Info().Width) && -gap >= uint32(r.Op.Info().Width)
}

// distance is how far a load's bytes lie above a store's, modulo 2^32, if their 32-bit addresses differ by a
// constant. Two indices may name one imported memory, so nothing is known across them.
func distance(w, r *ir.Value) (gap uint32, known bool) {
	if w.Kind != ir.Store || r.Kind != ir.Load || w.Index != r.Index || r.Args[0].Type != op.I32 {
		return 0, false
	}
	storeBase, from := splitAddress(w.Args[0])
	loadBase, to := splitAddress(r.Args[0])
	return uint32(to + r.Imm - from - w.Imm), storeBase == loadBase
}

// splitAddress takes a constant off an address. The base of a constant is nil.
func splitAddress(address *ir.Value) (base *ir.Value, constant uint64) {
	if address.Kind == ir.Const {
		return nil, address.Imm
	}
	if x, k, ok := withConst(address, op.I32Add); ok {
		return x, k
	}
	return address, 0
}

// lookUp returns a twin of v that dominates it, or else enters v in the table.
func (n *numberer) lookUp(v *ir.Value, at version) *ir.Value {
	args := significant(v)
	hash := ir.Mix(uint64(v.Kind)|uint64(v.Op)<<8|uint64(v.Index)<<24, uint64(at)<<32)
	hash = ir.Mix(ir.Mix(hash, v.Imm), v.ImmHigh)
	for _, a := range args {
		if a != nil {
			hash = ir.Mix(hash, uint64(a.ID))
		}
	}
	mask := uint64(len(n.table) - 1)
	for i := hash & mask; ; i = (i + 1) & mask {
		entry := &n.table[i]
		if w := entry.value; w != nil {
			if entry.at != at || w.Kind != v.Kind || w.Op != v.Op || w.Type != v.Type || w.Index != v.Index ||
				w.Imm != v.Imm || w.ImmHigh != v.ImmHigh || significant(w) != args {
				continue
			}
			if n.dom.Dominates(w.Block, v.Block) {
				return w
			}
		}
		*entry = numbered{v, at}
		return nil
	}
}

// significant is the operands that tell v from others of its kind, in a fixed order if they commute.
func significant(v *ir.Value) (args [3]*ir.Value) {
	if v.Kind == ir.Guard {
		return [3]*ir.Value{v.Args[0]}
	}
	copy(args[:], v.Args)
	if len(v.Args) == 2 && args[0].ID > args[1].ID && v.Op.Has(op.Commutes) {
		args[0], args[1] = args[1], args[0]
	}
	return args
}
