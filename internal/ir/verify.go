package ir

// The invariants:
//
//   - Blocks and values have distinct IDs below NumBlocks and NumValues, and know where they stand.
//   - The entry has no predecessors and leads to every block. Preds and Succs agree, and hold no block twice.
//   - A block ends with its only terminator, and has the successors that it needs, each with its odds. The
//     cases of a Switch name every successor.
//   - Parameters open the entry block, all of them, in order. Phis stand in Phis and nothing else does. The
//     results of a call directly follow it, in rising order.
//   - A definition dominates its uses; for a phi, the end of the matching predecessor.
//   - Operands have the number and types that their kind or Op asks for, and 32-bit constants are zero-extended.
//   - A snapshot has a frame, and a value of the right type for each slot.

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rawvm/rawvm/internal/op"
)

// Verify returns an error that names the first invariant that the function breaks.
func (f *Func) Verify() error {
	if err := f.verify(); err != nil {
		return fmt.Errorf("invalid IR in %s: %w", f.Name, err)
	}
	return nil
}

type verifier struct {
	f   *Func
	dom *DomTree
	// blocks and values are those in the function, by ID.
	blocks []*Block
	values []*Value
	// position is a value's index in Values, or -1 for a phi.
	position []int32
}

func (f *Func) verify() error {
	if len(f.Blocks) == 0 || len(f.Entry().Preds) > 0 {
		return errors.New("there must be an entry block without predecessors")
	}
	c := verifier{f: f, blocks: make([]*Block, f.blocks), values: make([]*Value, f.values), position: make([]int32, f.values)}
	for _, check := range []func(*Block) error{c.register, c.edges} {
		for _, b := range f.Blocks {
			if err := check(b); err != nil {
				return fmt.Errorf("%v: %w", b, err)
			}
		}
	}
	if err := c.graph(); err != nil {
		return err
	}
	c.dom = f.Dominators()
	for v := range f.All {
		for _, check := range [...]func(*verifier, *Value) error{(*verifier).operands, (*verifier).place, (*verifier).types} {
			if err := check(&c, v); err != nil {
				return fmt.Errorf("%v: %v (%v): %w", v.Block, v, v.Kind, err)
			}
		}
	}
	return nil
}

func (c *verifier) register(b *Block) error {
	if int(b.ID) >= len(c.blocks) || c.blocks[b.ID] != nil || b.Func != c.f {
		return errors.New("is listed twice, or belongs to another function")
	}
	c.blocks[b.ID] = b
	if len(b.Values) == 0 {
		return errors.New("has no terminator")
	}
	for i, v := range slices.Concat(b.Phis, b.Values) {
		at := max(i-len(b.Phis), -1)
		switch {
		case int(v.ID) >= len(c.values) || c.values[v.ID] != nil || v.Block != b:
			return fmt.Errorf("%v is listed twice, or belongs elsewhere", v)
		case (v.Kind == Phi) != (at < 0):
			return fmt.Errorf("%v: Phis must hold the phis and nothing else", v)
		case v.Kind.Terminates() != (at == len(b.Values)-1):
			return errors.New("must end with its only terminator")
		}
		c.values[v.ID], c.position[v.ID] = v, int32(at)
	}
	return nil
}

func (c *verifier) edges(b *Block) error {
	for _, other := range slices.Concat(b.Preds, b.Succs) {
		if int(other.ID) >= len(c.blocks) || c.blocks[other.ID] != other {
			return fmt.Errorf("has an edge with %v, which is not in the function", other)
		}
	}
	kind := b.Terminator().Kind
	if want := kinds[kind].succs; want != variadic && want != len(b.Succs) {
		return fmt.Errorf("%v needs %d successors", kind, want)
	}
	if len(b.Odds) != len(b.Succs) || slices.ContainsFunc(b.Odds, func(x float32) bool { return !(x >= 0 && x <= 1.001) }) {
		return errors.New("needs odds from 0 to 1 for each successor")
	}
	if (kind == Switch) != (len(b.Cases) > 0) {
		return errors.New("a switch, and only a switch, has cases")
	}
	named := slices.Compact(slices.Sorted(slices.Values(b.Cases)))
	if kind == Switch && (len(named) != len(b.Succs) || named[0] != 0 || int(named[len(named)-1]) != len(named)-1) {
		return errors.New("the cases must name every successor and nothing else")
	}
	return nil
}

// graph checks that Preds is exactly the reverse of Succs, and that every block is reachable.
func (c *verifier) graph() error {
	edges := map[[2]int32]bool{}
	for _, b := range c.f.Blocks {
		for _, s := range b.Succs {
			if edges[[2]int32{b.ID, s.ID}] {
				return fmt.Errorf("%v has the successor %v twice", b, s)
			}
			edges[[2]int32{b.ID, s.ID}] = true
		}
	}
	for _, b := range c.f.Blocks {
		for _, p := range b.Preds {
			if !edges[[2]int32{p.ID, b.ID}] {
				return fmt.Errorf("%v has the predecessor %v without a matching edge", b, p)
			}
			delete(edges, [2]int32{p.ID, b.ID})
		}
	}
	if len(edges) > 0 {
		return errors.New("a successor does not list its predecessor")
	}
	if len(c.f.ReversePostorder()) != len(c.f.Blocks) {
		return errors.New("a block is unreachable")
	}
	return nil
}

func (c *verifier) operands(v *Value) error {
	want := kinds[v.Kind].args
	if v.Kind == Phi {
		want = len(v.Block.Preds)
	}
	if want != variadic && want != len(v.Args) {
		return fmt.Errorf("needs %d operands", want)
	}
	for i, a := range v.Args {
		if a == nil || int(a.ID) >= len(c.values) || c.values[a.ID] != a {
			return fmt.Errorf("operand %d is not defined", i)
		}
		user := v.Block
		if v.Kind == Phi {
			user = user.Preds[i]
		}
		if !c.dom.Dominates(a.Block, user) || v.Kind != Phi && a.Block == user && c.position[a.ID] >= c.position[v.ID] {
			return fmt.Errorf("%v does not dominate its use", a)
		}
		if takesCall := v.Kind == Result || v.Kind == Catch; takesCall != a.Kind.IsCall() || !takesCall && a.Type == op.None {
			return fmt.Errorf("%v cannot be its operand", a)
		}
	}
	return nil
}

func (c *verifier) place(v *Value) error {
	at := int(c.position[v.ID])
	opensEntry := v.Block == c.f.Entry() && at >= 0 && at < len(c.f.Params)
	if (v.Kind == Param) != opensEntry || v.Kind == Param && v.Imm != uint64(at) {
		return errors.New("the parameters must open the entry block, in order")
	}
	if v.Kind == When && v.Block.Values[at+1].Effects().Flags&(Calls|Terminates) != 0 {
		return errors.New("cannot govern a call or a terminator")
	}
	if v.Kind == Result || v.Kind == Catch {
		call := v.Args[0]
		if call.Block != v.Block {
			return errors.New("must be in the block of its call")
		}
		before := v.Block.Values[at-1]
		if before != call && (before.Kind != Result || before.Args[0] != call || v.Kind == Result && before.Imm >= v.Imm) {
			return errors.New("must directly follow its call and the earlier results")
		}
	}
	return nil
}

func (c *verifier) types(v *Value) error {
	switch {
	case v.Kind.IsCall() != (v.Call != nil):
		return errors.New("calls, and only calls, have a CallInfo")
	case v.Kind.hasSnapshot() != (v.Snapshot != nil) || v.Snapshot != nil && len(v.Snapshot.Frames) == 0:
		return errors.New("guards, checkpoints and leaves, and only they, have a snapshot with a frame")
	case v.Kind.hasOp() && (v.Op == op.Invalid || v.Kind != kindOf(v.Op, v.Kind.IsRaw())):
		return fmt.Errorf("cannot apply %v", v.Op)
	case v.Kind == Compute && v.Imm >= uint64(max(v.Op.Info().Lanes, 1)):
		return errors.New("has no such lane")
	case v.Kind == Const && v.Type != op.V128 && (v.Imm > AllOnes(v.Type) || v.ImmHigh != 0):
		return errors.New("has bits beyond its type")
	case v.Kind == Result && (v.Args[0].Call == nil || v.Imm >= uint64(len(v.Args[0].Call.Results))):
		return errors.New("its call has no such result")
	}
	got := make([]op.Type, len(v.Args))
	for i, a := range v.Args {
		got[i] = a.Type
	}
	args, result := c.signature(v, got)
	if !slices.Equal(args, got) || result != v.Type {
		return fmt.Errorf("must take %v and give %v, not %v and %v", args, result, got, v.Type)
	}
	return nil
}

// signature is the types that v must take and give. Where it has a choice, that follows what v has.
func (c *verifier) signature(v *Value, got []op.Type) (args []op.Type, result op.Type) {
	some := max(v.Type, op.I32)
	// size is the type of an address, a length or a table index.
	size := func(t op.Type) op.Type {
		if t == op.I64 {
			return t
		}
		return op.I32
	}
	switch v.Kind {
	case Param:
		return nil, c.f.Params[v.Imm]
	case Phi:
		return slices.Repeat([]op.Type{some}, len(got)), some
	case Const, GlobalGet:
		return nil, some
	case Compute:
		return v.Op.Info().Args, v.Op.Info().Result
	case Select:
		return []op.Type{some, some, op.I32}, some
	case Load, Store, RawLoad, RawStore:
		return append([]op.Type{size(got[0])}, v.Op.Info().Args[1:]...), v.Op.Info().Result
	case MemorySize:
		return nil, size(v.Type)
	case MemoryCopy:
		return []op.Type{size(got[0]), size(got[0]), size(got[0])}, op.None
	case MemoryFill:
		return []op.Type{size(got[0]), op.I32, size(got[0])}, op.None
	case TableEntry:
		return []op.Type{size(got[0])}, op.I64
	case RefBase:
		return nil, op.I64
	case CallIndexed, TailJump:
		return append(slices.Clone(got[:max(len(got)-1, 0)]), op.I64), op.None
	case Intrinsic:
		return got, v.Type
	case Result:
		return got, v.Args[0].Call.Results[v.Imm]
	case Guard:
		return v.Snapshot.appendTypes([]op.Type{op.I32}), op.None
	case Leave, Checkpoint:
		return v.Snapshot.appendTypes(nil), op.None
	case Branch, Switch, When:
		return []op.Type{op.I32}, op.None
	case Return:
		return c.f.Results, op.None
	default:
		return got, op.None
	}
}

func (s *Snapshot) appendTypes(types []op.Type) []op.Type {
	for _, frame := range s.Frames {
		for _, slot := range frame.Slots {
			types = append(types, slot.Type)
		}
	}
	return types
}
