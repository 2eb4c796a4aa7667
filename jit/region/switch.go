package region

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
)

// outlet is where some of the entries of a Switch go: to one block, or to the Leave that those of a fate share.
type outlet struct {
	// edge is the first of its entries.
	edge    int32
	entries int32
	weight  float32
}

// A case is tested for before the Switch, to spare the indirect jump, if it has more than likelyCase of the
// weight or is among no more than fewCases. At most fewCases are.
const likelyCase, fewCases = 2.0 / 3, 3

// table is a Switch that is being built.
type table struct {
	outlets []outlet
	// cases has the outlet of each entry.
	cases []int32
}

func (t *table) weight() (total float32) {
	for _, o := range t.outlets {
		total += o.weight
	}
	return total
}

func (t *table) likeliest() int {
	best := 0
	for i, o := range t.outlets {
		if o.weight > t.outlets[best].weight {
			best = i
		}
	}
	return best
}

// remove takes out an outlet that a test has dealt with. Its entries become tested.
func (t *table) remove(i int) {
	t.outlets = slices.Delete(t.outlets, i, i+1)
	for j, c := range t.cases {
		if int(c) == i {
			t.cases[j] = tested
		} else if int(c) > i {
			t.cases[j]--
		}
	}
}

// tested is the case of an entry that cannot get as far as the Switch.
const tested = -1

// finalCases sends tested entries anywhere, and drops those that the last one stands for.
func (t *table) finalCases() []int32 {
	cases := t.cases
	for i, c := range cases {
		cases[i] = max(c, 0)
	}
	for len(cases) > 1 && cases[len(cases)-2] == cases[len(cases)-1] {
		cases = cases[:len(cases)-1]
	}
	return cases
}

func (f *frame) dispatch(b *block, index *ir.Value) int32 {
	t := f.outlets(b)
	if only := t.outlets[0].edge; len(t.outlets) == 1 && f.fates[only] == kept {
		return f.jump(f.edges[only].to)
	}
	for tests := 0; tests < fewCases && len(t.outlets) > 1; tests++ {
		i := t.likeliest()
		top := t.outlets[i]
		first, odds := top.edge-b.firstEdge, top.weight/t.weight()
		scattered := slices.ContainsFunc(t.cases[first:][:top.entries], func(c int32) bool { return int(c) != i })
		if scattered || len(t.outlets) > fewCases && odds <= likelyCase {
			break
		}
		hit := f.inRange(index, first, top.entries, int(first+top.entries) == len(t.cases))
		t.remove(i)
		if len(t.outlets) == 1 && f.fates[top.edge] == kept && f.fates[t.outlets[0].edge] == cut && f.allGuardable(b) {
			f.guard(hit, true, f.here())
			return f.jump(f.edges[top.edge].to)
		}
		f.follow(top.edge, odds)
		if len(t.outlets) == 1 {
			f.follow(t.outlets[0].edge, 1-odds)
			f.end(ir.Branch, hit)
			return nowhere
		}
		rest := f.sideBlock(1 - odds)
		f.end(ir.Branch, hit)
		f.block = rest
	}
	total := t.weight()
	for _, o := range t.outlets {
		f.follow(o.edge, o.weight/total)
	}
	f.block.Cases = t.finalCases()
	f.end(ir.Switch, index)
	return nowhere
}

// outlets groups the entries of a block's Switch.
func (f *frame) outlets(b *block) table {
	var outlets []outlet
	cases := make([]int32, b.endEdge-b.firstEdge)
	numbers := map[int32]int32{}
	key, number := int32(0), int32(-1)
	for j := b.firstEdge; j < b.endEdge; j++ {
		previous := key
		if key = f.edges[j].to; f.fates[j] != kept {
			key = -int32(f.fates[j])
		}
		if key != previous || number < 0 {
			var known bool
			if number, known = numbers[key]; !known {
				number = int32(len(outlets))
				numbers[key], outlets = number, append(outlets, outlet{edge: j})
			}
		}
		o := &outlets[number]
		weight := float32(f.taken[j])
		if o.entries == 0 {
			weight = f.weight(b, j)
		}
		o.entries++
		o.weight += weight
		cases[j-b.firstEdge] = number
	}
	return table{outlets, cases}
}

// allGuardable reports whether each edge of a block that is cut off may become a guard.
func (f *frame) allGuardable(b *block) bool {
	for j := b.firstEdge; j < b.endEdge; j++ {
		if f.fates[j] == cut && !f.guardable(b, j) {
			return false
		}
	}
	return true
}

// inRange tests whether index is one of n from first, or if the range is open, any from first.
func (f *frame) inRange(index *ir.Value, first, n int32, open bool) *ir.Value {
	switch {
	case open:
		return f.computeImm(op.I32GeU, index, uint64(first))
	case n == 1:
		return f.computeImm(op.I32Eq, index, uint64(first))
	default:
		return f.computeImm(op.I32LtU, f.computeImm(op.I32Sub, index, uint64(first)), uint64(n))
	}
}

// follow adds the IR edge for an entry of a Switch.
func (f *frame) follow(edge int32, odds float32) {
	if f.fates[edge] == kept {
		f.link(f.edges[edge].to, odds)
	} else {
		f.leaveAside(f.fates[edge], odds, f.here())
	}
}
