package amd64

// Wasm has no instruction that reverses bytes, so compilers spell it out in shifts, masks and ors. To know it in any
// spelling, follow where each byte of the result comes from.

import (
	"math/bits"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/target/amd64/asm"
)

// maxShuffleDepth bounds the search, and so its time.
const maxShuffleDepth = 5

// byteShuffle describes a value whose bytes are each zero or a byte of source. A byte of picks is zero, or one more
// than the number of that byte.
type byteShuffle struct {
	source *ir.Value
	picks  uint64
}

const unshuffled = 0x0807060504030201

// wholeBytes has 0xff for each byte of x that is not zero.
func wholeBytes(x uint64) uint64 {
	const low = 0x7f7f7f7f7f7f7f7f
	return ((x&low + low | x) &^ low >> 7) * 0xff
}

func (c *compiler) asByteShuffle(v *ir.Value, depth int) byteShuffle {
	all := ir.AllOnes(v.Type)
	itself := byteShuffle{v, unshuffled & all}
	if depth > maxShuffleDepth || v.Kind != ir.Compute || len(v.Args) != 2 || depth > 0 && c.facts[v.ID].uses > 1 {
		return itself
	}
	k, isConstant := v.Args[1].Imm, v.Args[1].Kind == ir.Const
	byBytes := isConstant && k%8 == 0 && k < ir.Bits(v.Type)
	var s byteShuffle
	switch {
	case v.Op == op.I32Or || v.Op == op.I64Or:
		s = c.asByteShuffle(v.Args[0], depth+1)
		other := c.asByteShuffle(v.Args[1], depth+1)
		if s.source != other.source || wholeBytes(s.picks)&other.picks != 0 {
			return itself
		}
		s.picks |= other.picks
	case (v.Op == op.I32And || v.Op == op.I64And) && isConstant && k == wholeBytes(k):
		s = c.asByteShuffle(v.Args[0], depth+1)
		s.picks &= k
	case byBytes && slices.Contains(byteMoves, v.Op):
		s = c.asByteShuffle(v.Args[0], depth+1)
		s.picks, _ = op.Eval(v.Op, s.picks, k)
	default:
		return itself
	}
	return s
}

var byteMoves = []op.Op{op.I32Shl, op.I32ShrU, op.I32Rotl, op.I32Rotr, op.I64Shl, op.I64ShrU, op.I64Rotl, op.I64Rotr}

func (c *compiler) lowerOr(v *ir.Value, row *integerRow) {
	s := c.asByteShuffle(v, 0)
	if s.picks == bits.ReverseBytes64(unshuffled)>>(64-ir.Bits(v.Type)) {
		c.emit(asm.BSWAP, sizeOf(v.Type), c.overwrite(v, s.source))
	} else {
		c.lowerTwoAddress(v, row)
	}
}
