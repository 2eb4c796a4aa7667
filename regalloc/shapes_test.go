package regalloc

import (
	"fmt"
	"testing"
)

// extremes make functions of about n instructions, in the shapes that turn a careless pass quadratic.
var extremes = []struct {
	name string
	make func(n int32) *Func
}{{"nest", deepNest}, {"dispatch", wideDispatch}, {"pile", tallPile}}

func newWord(f *Func) VReg { return f.NewVReg(VRegInfo{Words: 1}) }

// define appends an instruction that computes a new value from operands.
func define(f *Func, operands ...Operand) VReg {
	v := newWord(f)
	f.Append(operands...)
	f.Extend(v.Def())
	return v
}

func finish(f *Func, b Block, operands ...Operand) {
	f.Append(operands...)
	f.EndBlock(b)
}

// deepNest has loops inside each other, each with a counter that lives through all those within it.
func deepNest(n int32) *Func {
	f, depth := &Func{}, n/4
	counters := []VReg{define(f)}
	for level := range depth + 1 {
		block := Block{Freq: float32(level + 1), Succs: []int32{level + 1}}
		if level > 0 {
			counters = append(counters, newWord(f))
			block.Params = counters[level:][:1]
		}
		if level < depth {
			block.Args = counters[level:][:1]
		}
		finish(f, block)
	}
	for level := depth; level > 0; level-- {
		next, b := define(f, counters[level].Use()), int32(len(f.Blocks))
		finish(f, Block{Freq: float32(level + 1), Succs: []int32{b + 1, b + 2}}, next.Use())
		finish(f, Block{Freq: 1, Succs: []int32{level}, Args: []VReg{next}})
	}
	finish(f, Block{Freq: 1})
	return f
}

// wideDispatch is an interpreter's loop, in which each case changes one of more variables than there are registers.
func wideDispatch(n int32) *Func {
	const variables = 20
	f, cases := &Func{}, n/8
	var start, state []VReg
	for range variables {
		start, state = append(start, define(f)), append(state, newWord(f))
	}
	finish(f, Block{Freq: 1, Succs: []int32{1}, Args: start})
	header := Block{Freq: float32(cases), Params: state}
	for c := range cases {
		header.Succs = append(header.Succs, 2+c)
	}
	finish(f, header, state[0].Use())
	for c := range cases {
		next := append([]VReg(nil), state...)
		for k := range int32(7) {
			next[c%variables] = define(f, next[c%variables].Use(), state[(c/variables+k)%variables].Use())
		}
		finish(f, Block{Freq: 1, Succs: []int32{1}, Args: next})
	}
	return f
}

// tallPile is one block in which half the instructions make values that are all live at once.
func tallPile(n int32) *Func {
	f := &Func{}
	var snapshot []Operand
	for range n / 2 {
		snapshot = append(snapshot, define(f).Use().Anywhere())
	}
	f.AppendCall(snapshot...)
	for _, o := range snapshot {
		f.Append(o.VReg.Use())
	}
	finish(f, Block{Freq: 1})
	return f
}

func TestExtremeShapes(t *testing.T) {
	for _, shape := range extremes {
		t.Run(shape.name, func(t *testing.T) { mustAllocate(t, machineOf(12), shape.make(400)) })
	}
}

func TestQuadraticLivenessIsRefused(t *testing.T) {
	_, err := Allocate(machineOf(12), deepNest(40_000))
	expectError(t, err, "too many values are live")
}

func BenchmarkExtremes(b *testing.B) {
	for _, shape := range extremes {
		for _, n := range []int32{2_000, 20_000} {
			b.Run(fmt.Sprintf("%s/instrs=%d", shape.name, n), func(b *testing.B) { measure(b, machineOf(12), shape.make(n)) })
		}
	}
}
