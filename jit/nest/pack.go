package nest

// Compilers have usually unrolled a loop before we see it, so vectors are found within one trip: stores to
// neighbouring bytes, or sums side by side, start a pack, and the operands of a pack are packed in turn. Each lane
// does exactly what its scalar did. A pack runs where the last of its members stood.

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
)

const (
	vectorBytes = 16
	// maxPacked bounds the values of a loop that is packed.
	maxPacked = 600
)

var shapes = map[op.Type]string{op.I32: "i32x4", op.I64: "i64x2", op.F32: "f32x4", op.F64: "f64x2"}

func lanesOf(t op.Type) int { return vectorBytes * 8 / int(ir.Bits(t)) }

func laneOp(t op.Type, name string) op.Op {
	o, _ := op.ByName(shapes[t] + "." + name)
	return o
}

// vectorOp applies v's operation to each lane, and is op.Invalid if the host has no single instruction for that.
func vectorOp(v *ir.Value) op.Op {
	if v.Kind != ir.Compute || shapes[v.Type] == "" {
		return op.Invalid
	}
	switch _, name, _ := strings.Cut(v.Op.Info().Name, "."); name {
	case "and", "or", "xor":
		o, _ := op.ByName("v128." + name)
		return o
	case "add", "sub", "div", "sqrt", "neg", "abs":
		return laneOp(v.Type, name)
	case "mul", "shl", "shr_s", "shr_u":
		if v.Type != op.I64 {
			return laneOp(v.Type, name)
		}
	}
	return op.Invalid
}

// isWhole reports whether an access moves all of a value that can be a lane.
func (x *Access) isWhole() bool {
	t := x.Type
	if x.Writes() {
		t = x.Args[1].Type
	}
	return shapes[t] != "" && uint64(x.width())*8 == ir.Bits(t)
}

// A pack is scalars as one vector. Unless it computes them itself, it is put together from them.
type pack struct {
	members  []*ir.Value
	computes bool
	operands []*pack
	position int
	vector   *ir.Value
}

type packer struct {
	*Nest
	block    *ir.Block
	access   map[*ir.Value]*Access
	position map[*ir.Value]int
	packs    []*pack
	known    map[[4]*ir.Value]*pack
	// home is a pack that computes a scalar, and stays marks the scalars that are still needed.
	home  map[*ir.Value]*pack
	stays map[*ir.Value]bool
}

// newPacker packs a loop that is one block.
func (n *Nest) newPacker() *packer {
	p := &packer{
		Nest: n, block: n.Loop.Header, access: map[*ir.Value]*Access{}, position: map[*ir.Value]int{},
		known: map[[4]*ir.Value]*pack{}, home: map[*ir.Value]*pack{}, stays: map[*ir.Value]bool{},
	}
	for i, v := range p.block.Values {
		p.position[v] = i
	}
	for _, x := range n.Accesses {
		p.access[x.Value] = x
	}
	p.packStores()
	sums := slices.DeleteFunc(slices.Clone(p.block.Phis), func(phi *ir.Value) bool { return phi.Type != op.F32 && phi.Type != op.F64 })
	for len(sums) > 0 && len(sums) >= lanesOf(sums[0].Type) {
		lanes := lanesOf(sums[0].Type)
		if !slices.ContainsFunc(sums[:lanes], func(phi *ir.Value) bool { return phi.Type != sums[0].Type }) {
			p.pack(sums[:lanes])
		}
		sums = sums[lanes:]
	}
	p.markStaying()
	return p
}

// follows reports whether y's bytes come directly after x's.
func follows(x, y *Access) bool {
	return x.Op == y.Op && x.isWhole() && x.Address.SameTerms(y.Address) && int64(y.Address.Const-x.Address.Const) == x.width()
}

func (p *packer) packStores() {
	stores := slices.DeleteFunc(slices.Clone(p.Accesses), func(x *Access) bool { return !x.Writes() })
	slices.SortStableFunc(stores, func(x, y *Access) int { return cmp.Compare(x.Address.Const, y.Address.Const) })
	for _, x := range stores {
		var run []*ir.Value
		for last := x; p.home[last.Value] == nil; {
			if run = append(run, last.Value); len(run) > 1 && int64(len(run))*x.width() == vectorBytes {
				p.pack(run)
				break
			}
			next := slices.IndexFunc(stores, func(y *Access) bool { return follows(last, y) })
			if next < 0 {
				break
			}
			last = stores[next]
		}
	}
}

func isShift(v *ir.Value) bool { return v.Is(op.I32Shl) || v.Is(op.I32ShrS) || v.Is(op.I32ShrU) }

// alike reports whether one vector operation can stand for the members.
func (p *packer) alike(members []*ir.Value) bool {
	first := members[0]
	for i, v := range members {
		switch {
		case v.Block != p.block || v.Kind != first.Kind || v.Op != first.Op || slices.Contains(members[:i], v):
			return false
		case v.IsAccess():
			if i > 0 && !follows(p.access[members[i-1]], p.access[v]) {
				return false
			}
		case v.Kind != ir.Phi && vectorOp(v) == op.Invalid || isShift(v) && v.Args[1] != first.Args[1]:
			return false
		}
	}
	return true
}

// packedOperands is the range of a value's operands that become vectors.
func packedOperands(v *ir.Value) (from, to int) {
	switch {
	case v.IsAccess():
		return 1, len(v.Args)
	case isShift(v):
		return 0, 1
	default:
		return 0, len(v.Args)
	}
}

func (p *packer) pack(members []*ir.Value) *pack {
	var key [4]*ir.Value
	if copy(key[:], members); p.known[key] != nil {
		return p.known[key]
	}
	k := &pack{members: members, computes: p.alike(members), position: -1}
	p.known[key] = k
	for _, v := range members {
		if at, inside := p.position[v]; inside || v.Block == p.block {
			k.position = max(k.position, at)
		}
	}
	p.packs = append(p.packs, k)
	if !k.computes {
		return k
	}
	for _, v := range members {
		p.home[v] = k
	}
	for i, to := packedOperands(members[0]); i < to; i++ {
		operands := make([]*ir.Value, len(members))
		for lane, v := range members {
			operands[lane] = v.Args[i]
		}
		k.operands = append(k.operands, p.pack(operands))
	}
	return k
}

func (p *packer) markStaying() {
	var stay func(values ...*ir.Value)
	stay = func(values ...*ir.Value) {
		for _, v := range values {
			if v.Block == p.block && !p.stays[v] {
				p.stays[v] = true
				stay(v.Args...)
			}
		}
	}
	for _, k := range p.packs {
		first := k.members[0]
		if from, to := packedOperands(first); k.computes {
			stay(first.Args[:from]...)
			stay(first.Args[to:]...)
		} else {
			stay(k.members...)
		}
	}
	for v := range p.block.Func.All {
		if v.Block != p.block {
			for _, arg := range v.Args {
				if p.home[arg] == nil {
					stay(arg)
				}
			}
		} else if v.Kind == ir.Store && p.home[v] == nil || v.Kind == ir.Checkpoint || v.Kind.Terminates() {
			stay(v)
		}
	}
}

// saving is the instructions that a trip saves, out of how many.
func (p *packer) saving() (saved, of int) {
	for _, v := range p.block.Values {
		// Addresses are mostly free, and go along with their accesses.
		if v.IsAccess() || v.Type != op.I32 || p.home[v] != nil {
			if of++; !p.stays[v] {
				saved++
			}
		}
	}
	for _, k := range p.packs {
		switch {
		case k.computes && k.members[0].Kind != ir.Phi:
			saved--
		case !k.computes && k.position >= 0:
			saved -= len(slices.Compact(slices.Clone(k.members)))
		}
	}
	return saved, of
}

// keepsOrder reports whether the accesses of a trip that touch the same bytes would stay in their order.
func (p *packer) keepsOrder() bool {
	places := map[*ir.Value][]int{}
	for _, x := range p.Accesses {
		if p.stays[x.Value] {
			places[x.Value] = []int{p.position[x.Value]}
		}
	}
	for _, k := range p.packs {
		for _, v := range k.members {
			if k.computes && v.IsAccess() {
				places[v] = append(places[v], k.position)
			}
		}
	}
	for i, y := range p.Accesses {
		for _, x := range p.Accesses[:i] {
			if before, after := places[x.Value], places[y.Value]; len(before) > 0 && len(after) > 0 && slices.Max(before) >= slices.Min(after) && p.Depends(x, y, Same) {
				return false
			}
		}
	}
	return true
}

// apply writes the vectors, and deletes the scalars that they replace.
func (p *packer) apply() {
	old, firstNew := slices.Clone(p.block.Values), int32(p.block.Func.NumValues())
	// What is put together from phis alone goes first, and everything else after its last member.
	place := func(k *pack) ir.Cursor {
		switch {
		case k.position < 0:
			return ir.Before(p.Preheader.Terminator())
		case !slices.Contains(k.members, old[k.position]):
			return ir.Before(old[0])
		default:
			return ir.Before(old[k.position+1])
		}
	}
	for _, k := range p.packs {
		k.write(place(k))
	}
	for _, k := range p.packs {
		from, _ := packedOperands(k.members[0])
		for i, operand := range k.operands {
			k.vector.Args[from+i] = operand.vector
		}
	}
	after := ir.Before(p.Exit.SplitEdge(p.Exit.PredIndex(p.Latch)).Terminator())
	for _, v := range slices.Collect(p.block.Func.All) {
		for i, arg := range v.Args {
			if k := p.home[arg]; k != nil && v.Block != p.block && !p.stays[arg] {
				v.Args[i] = compute(after, laneOp(arg.Type, "extract_lane"), slices.Index(k.members, arg), k.vector)
			}
		}
	}
	replaced := func(v *ir.Value) bool { return !p.stays[v] && v.ID < firstNew }
	p.block.Phis, p.block.Values = slices.DeleteFunc(p.block.Phis, replaced), slices.DeleteFunc(p.block.Values, replaced)
}

func compute(at ir.Cursor, o op.Op, lane int, args ...*ir.Value) *ir.Value {
	v := at.Add(ir.Compute, o.Info().Result, args...)
	v.Op, v.Imm = o, uint64(lane)
	return v
}

// write makes the pack's vector, still with the scalar operands of its first member.
func (k *pack) write(at ir.Cursor) {
	switch first := k.members[0]; {
	case !k.computes:
		k.vector = compute(at, laneOp(first.Type, "splat"), 0, first)
		for lane, v := range k.members {
			if v != first {
				k.vector = compute(at, laneOp(first.Type, "replace_lane"), lane, k.vector, v)
			}
		}
	case first.Kind == ir.Phi:
		k.vector = first.Block.AddPhi(op.V128, first.Args...)
	case first.Kind == ir.Load:
		k.vector = at.Add(ir.Load, op.V128, first.Args...)
		k.vector.Op, k.vector.Imm = op.V128Load, first.Imm
	case first.Kind == ir.Store:
		k.vector = at.Add(ir.Store, op.None, first.Args...)
		k.vector.Op, k.vector.Imm = op.V128Store, first.Imm
	default:
		k.vector = compute(at, vectorOp(first), 0, first.Args...)
	}
}
