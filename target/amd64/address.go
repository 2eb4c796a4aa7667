package amd64

// The base of the instance's memory is the base of the segment GS. Besides a register, that saves most address
// arithmetic: with a prefix the CPU adds base, scaled index and displacement modulo 2^32, exactly as i32.add does,
// and only then adds the segment. A Wasm access's own offset must not wrap, so it joins such a sum only if it
// cannot carry.

import (
	"math"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/target/amd64/asm"
)

// sum is base + index<<scale + offset. Either value may be nil.
type sum struct {
	base, index *ir.Value
	scale       uint8
	offset      int64
	// narrow says that only the low 32 bits count.
	narrow bool
}

func isAdd(v *ir.Value) bool { return v.Is(op.I32Add) || v.Is(op.I64Add) }

// scaleOf reports whether v is a shift that an address mode can do.
func scaleOf(v *ir.Value) (uint8, bool) {
	if !v.Is(op.I32Shl) && !v.Is(op.I64Shl) {
		return 0, false
	}
	return uint8(v.Args[1].Imm), v.Args[1].Kind == ir.Const && v.Args[1].Imm <= 3
}

// absorbs reports whether taking in v's computation makes it unnecessary, and does not move it into a loop.
func (c *compiler) absorbs(v *ir.Value) bool {
	facts := &c.facts[v.ID]
	if facts.uses > 1 && facts.uses > facts.addressUses {
		return false
	}
	return v.Block == c.at.Block || isAdd(v) && v.Args[1].Kind == ir.Const
}

// peel moves the constants that v adds into the offset, and returns what is left, if anything.
func (c *compiler) peel(s *sum, v *ir.Value) *ir.Value {
	for range maxPeeled {
		switch {
		case v.Kind == ir.Const && s.addOffset(v):
			return nil
		case s.narrow && v.Is(op.I32WrapI64) && c.absorbs(v), s.narrow && v.Is(op.I64ExtendI32U):
		case isAdd(v) && c.absorbs(v) && v.Args[1].Kind == ir.Const && s.addOffset(v.Args[1]):
		default:
			return v
		}
		v = v.Args[0]
	}
	return v
}

// maxPeeled keeps the work for one address constant, however long a chain leads to it.
const maxPeeled = 8

func (s *sum) addOffset(constant *ir.Value) bool {
	offset := s.offset + int64(constant.Imm)
	if !s.narrow && offset != int64(int32(offset)) {
		return false
	}
	s.offset = offset
	return true
}

// split makes a and b the two terms of a sum.
func (c *compiler) split(s *sum, a, b *ir.Value) {
	s.base, s.index = c.peel(s, a), c.peel(s, b)
	if s.base == nil {
		s.base, s.index = s.index, nil
	}
	if s.index != nil && !c.absorbScale(s) {
		s.base, s.index = s.index, s.base
		c.absorbScale(s)
	}
}

func (c *compiler) absorbScale(s *sum) bool {
	scale, ok := scaleOf(s.index)
	if ok = ok && c.absorbs(s.index); ok {
		s.index, s.scale = s.index.Args[0], scale
		if inner := (sum{narrow: true}); s.narrow {
			s.index = c.peel(&inner, s.index)
			s.offset += inner.offset << scale
		}
	}
	return ok
}

// decompose finds the address mode that computes v + offset.
func (c *compiler) decompose(v *ir.Value, offset int64, narrow bool) sum {
	s := sum{offset: offset, narrow: narrow}
	switch v = c.peel(&s, v); {
	case v == nil:
	case isAdd(v) && c.absorbs(v):
		c.split(&s, v.Args[0], v.Args[1])
	default:
		if s.index = v; !c.absorbScale(&s) {
			s.base, s.index = v, nil
		}
	}
	return s
}

func (c *compiler) addressMode(kind asm.Kind, s sum) asm.Operand {
	o := asm.Operand{Kind: kind, Reg: asm.NoReg, Index: asm.NoReg, Value: int32(s.offset)}
	if s.base != nil {
		o.Reg = c.use(s.base).Reg
	}
	if s.index != nil {
		o.Index, o.Scale = c.use(s.index).Reg, s.scale
	}
	return o
}

// upperBound is a number that the i32 v never exceeds.
func upperBound(v *ir.Value) uint64 { return boundWithin(v, 3) }

func boundWithin(v *ir.Value, depth int) uint64 {
	switch {
	case v.Kind == ir.Const:
		return v.Imm
	case v.Op == op.I32Load8U:
		return math.MaxUint8
	case v.Op == op.I32Load16U:
		return math.MaxUint16
	case depth == 0 || v.Kind != ir.Compute || len(v.Args) != 2 || v.Args[1].Kind != ir.Const:
		return math.MaxUint32
	}
	switch k := v.Args[1].Imm; v.Op {
	case op.I32And:
		return k
	case op.I32ShrU:
		return math.MaxUint32 >> (k & 31)
	case op.I32Shl:
		return min(boundWithin(v.Args[0], depth-1)<<(k&31), math.MaxUint32)
	case op.I32Add:
		return min(boundWithin(v.Args[0], depth-1)+k, math.MaxUint32)
	default:
		return math.MaxUint32
	}
}

// cannotCarry reports whether the address of a load or store, with its offset, always fits in 32 bits.
func cannotCarry(access *ir.Value) bool {
	return access.Imm == 0 || upperBound(access.Args[0])+access.Imm <= math.MaxUint32
}

// hasNearOffset reports whether the offset of a load or store can be a displacement.
func hasNearOffset(access *ir.Value) bool { return access.Imm == uint64(int32(access.Imm)) }

// address is the memory that a load or store touches. It may use the scratch register, unless the offset is near.
func (c *compiler) address(access *ir.Value) asm.Operand {
	pointer, kind := access.Args[0], asm.Memory
	if access.Kind == ir.Load || access.Kind == ir.Store {
		c.checkMemory(access, pointer.Type)
		c.accessed, kind = access, asm.Segment
	}
	switch {
	case kind == asm.Segment && cannotCarry(access):
		s := c.decompose(pointer, int64(access.Imm), true)
		if s.index != nil || s.base != pointer || !hasNearOffset(access) {
			kind = asm.Segment32
		}
		return c.addressMode(kind, s)
	case !hasNearOffset(access):
		c.emit(asm.MOV, asm.Quad, scratch, c.pooledConstant(op.Vector{Lo: access.Imm}))
		return c.addressMode(kind, sum{base: pointer}).Indexed(scratchReg, 0)
	case kind == asm.Memory:
		return c.addressMode(kind, c.decompose(pointer, int64(access.Imm), false))
	}
	return c.addressMode(kind, sum{base: pointer, offset: int64(access.Imm)})
}

func (c *compiler) checkMemory(v *ir.Value, address op.Type) {
	if v.Index != 0 || address != op.I32 {
		c.unsupported("a second memory, or one of 64 bits,")
	}
}

// canFold reports whether v is a load that the value being lowered can perform itself.
func (c *compiler) canFold(v *ir.Value) bool {
	if v.Kind != ir.Load && v.Kind != ir.RawLoad {
		return false
	}
	facts := &c.facts[v.ID]
	return facts.uses == 1 && facts.epoch == c.facts[c.at.ID].epoch && hasNearOffset(v) && isWhole(v.Op, v.Type)
}

// isWhole reports whether a load or store moves all of a value of the type.
func isWhole(o op.Op, t op.Type) bool { return t == op.V128 || 8*uint64(o.Info().Width) == ir.Bits(t) }
