package amd64

// Most operations lower to a fixed sequence, which templates.go gives as assembly text with these names:
//
//	d            the result
//	a b c        the operands, in registers; A and B are the same, but may be in memory
//	t u          vector temporaries          h  an integer temporary
//	x g          the vector and the integer scratch register
//	n            the lane; or the count of a shift by a constant, reduced to a lane's width
//	n4 n8        the lane times 16, for VINSERTPS; the count plus 8
//	=0x0f        16 bytes of memory that repeat those digits; =1.5 likewise repeats a float
//	=abs =sign   masks for a float's magnitude and sign
//	?            "s" or "d", for the precision of the operation's float operand, or else of its result
//	L1 L2 L3     labels; all from "cold:" on goes out of line
//	invalid overflow    stubs that trap
//
// A text is parsed when it is first needed.

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/trap"
	"github.com/rawvm/rawvm/target/amd64/asm"
)

// template is a parsed text. Its virtual register i stands for what words[i] names.
type template struct {
	code  []asm.Inst
	words []word
	// early says that the result may be written before an operand is read.
	early bool
}

type word struct {
	name     string
	constant op.Vector
}

const maxWords = 16

var parsed, parsedForConstantCount [op.Count]atomic.Pointer[template]

func templateFor(v *ir.Value) *template {
	text, cache := templates[v.Op], &parsed[v.Op]
	if constantCountTemplates[v.Op] != "" && v.Args[1].Kind == ir.Const {
		text, cache = constantCountTemplates[v.Op], &parsedForConstantCount[v.Op]
	}
	if cache.Load() == nil {
		cache.Store(parseTemplate(text, isSingle(v.Op)))
	}
	return cache.Load()
}

func isSingle(o op.Op) bool {
	return strings.LastIndex(o.String(), "f32") > strings.LastIndex(o.String(), "f64")
}

func parseTemplate(text string, single bool) *template {
	t, precision := &template{}, "d"
	if single {
		precision = "s"
	}
	t.code = asm.MustParse(strings.ReplaceAll(text, "?", precision), func(name string) asm.Operand {
		i := slices.IndexFunc(t.words, func(w word) bool { return w.name == name })
		if i < 0 {
			i, t.words = len(t.words), append(t.words, word{name: name})
		}
		if literal, ok := strings.CutPrefix(name, "="); ok {
			t.words[i].constant = repeated(literal, single)
		}
		return (asm.FirstVirtual + asm.Reg(i)).Operand()
	})
	written := false
	for _, in := range t.code {
		mentions := func(names ...string) bool {
			return slices.ContainsFunc(in.Args[:], func(o asm.Operand) bool {
				return o.Reg >= asm.FirstVirtual && slices.Contains(names, t.words[o.Reg-asm.FirstVirtual].name)
			})
		}
		t.early = t.early || written && mentions("a", "b", "c", "A", "B")
		written = written || mentions("d")
	}
	return t
}

func repeated(literal string, single bool) op.Vector {
	var half uint64
	width := 64
	if single {
		width = 32
	}
	x, _ := strconv.ParseFloat(literal, 64)
	switch digits, isHex := strings.CutPrefix(literal, "0x"); {
	case len(digits) == 32:
		return op.Vector{Lo: repeated("0x"+digits[16:], false).Lo, Hi: repeated("0x"+digits[:16], false).Lo}
	case isHex:
		half, _ = strconv.ParseUint(digits, 16, 64)
		width = 4 * len(digits)
	case literal == "sign":
		half = 1 << (width - 1)
	case literal == "abs":
		half = 1<<(width-1) - 1
	case single:
		half = uint64(math.Float32bits(float32(x)))
	default:
		half = math.Float64bits(x)
	}
	for ; width < 64; width *= 2 {
		half |= half << width
	}
	return op.Vector{Lo: half, Hi: half}
}

func (c *compiler) lowerByTemplate(v *ir.Value) {
	t := templateFor(v)
	var meanings [maxWords]asm.Operand
	for i, w := range t.words {
		meanings[i] = c.meaning(v, t, w)
	}
	for _, in := range t.code {
		for i, arg := range in.Args {
			if arg.Reg >= asm.FirstVirtual {
				in.Args[i] = meanings[arg.Reg-asm.FirstVirtual]
			}
		}
		if in.Op == asm.LABEL && in.Args[0].Kind == asm.Absent {
			c.cold = true
		} else {
			c.add(in)
		}
	}
}

func (c *compiler) meaning(v *ir.Value, t *template, w word) asm.Operand {
	switch w.name {
	case "d":
		if t.early {
			return c.earlyDef(v)
		}
		return c.def(v)
	case "a", "b", "c":
		return c.use(v.Args[w.name[0]-'a'])
	case "A", "B":
		return c.source(v.Args[w.name[0]-'A'])
	case "t", "u":
		return c.temporary(op.V128)
	case "h":
		return c.temporary(op.I64)
	case "x":
		return vectorScratch
	case "g":
		return scratch
	case "n":
		return asm.Imm(laneOrCount(v))
	case "n4":
		return asm.Imm(laneOrCount(v) << 4)
	case "n8":
		return asm.Imm(laneOrCount(v) + 8)
	case "L1", "L2", "L3":
		return c.newLabel().Target()
	case "invalid":
		return c.trapStub(trap.InvalidConversion).Target()
	case "overflow":
		return c.trapStub(trap.IntegerOverflow).Target()
	case "cold":
		return asm.Operand{}
	}
	return c.pooledConstant(w.constant)
}

func laneOrCount(v *ir.Value) int32 {
	if v.Op.Info().Lanes > 0 {
		return int32(v.Imm)
	}
	digits, _, _ := strings.Cut(v.Op.String()[1:], "x")
	width, _ := strconv.ParseUint(digits, 10, 8)
	return int32(v.Args[1].Imm % width)
}

// lowerShuffle handles constant indices.
func (c *compiler) lowerShuffle(v *ir.Value) {
	const zero = 0x80 // makes VPSHUFB clear a byte
	var indices [16]uint8
	var masks [2]op.Vector
	for lane := range uint8(16) {
		indices[lane] = uint8(op.EvalVector(op.I8x16ExtractLaneU, bitsOf(v.Args[2]), op.Vector{}, op.Vector{}, lane).Lo) % 32
		for side := range masks {
			index := op.Vector{Lo: zero}
			if v.Args[indices[lane]/16] == v.Args[side] {
				index.Lo = uint64(indices[lane] % 16)
			}
			masks[side] = op.EvalVector(op.I8x16ReplaceLane, masks[side], index, op.Vector{}, lane)
		}
	}
	if low, high, order, ok := asShuffleOfWords(indices); ok {
		c.emit(asm.VSHUFPS, asm.Long, c.def(v), c.use(v.Args[low]), c.use(v.Args[high]), asm.Imm(order))
		return
	}
	for side, mask := range masks {
		if (mask.Lo|mask.Hi)&(zero*0x0101010101010101) == 0 {
			c.emit(asm.VPSHUFB, asm.Long, c.def(v), c.use(v.Args[side]), c.pooledConstant(mask))
			return
		}
	}
	result := c.def(v)
	c.emit(asm.VPSHUFB, asm.Long, vectorScratch, c.use(v.Args[0]), c.pooledConstant(masks[0]))
	c.emit(asm.VPSHUFB, asm.Long, result, c.use(v.Args[1]), c.pooledConstant(masks[1]))
	c.emit(asm.VPOR, asm.Long, result, result, vectorScratch)
}

// asShuffleOfWords reports whether a shuffle moves whole 32-bit lanes, those of each half from one operand.
func asShuffleOfWords(indices [16]uint8) (low, high uint8, order int32, ok bool) {
	for i, index := range indices {
		if index != indices[i&^3]&^3+uint8(i%4) || index/16 != indices[i&^7]/16 {
			return 0, 0, 0, false
		}
		order |= int32(index/4%4) << (i / 4 * 2)
	}
	return indices[0] / 16, indices[8] / 16, order, true
}
