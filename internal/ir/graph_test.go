package ir

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// randomGraph has only edges, and is often irreducible.
func randomGraph(seed uint64) *Func {
	r := rand.New(rand.NewPCG(seed, 0))
	f := NewFunc("random", 0, nil, nil)
	for range 1 + r.IntN(14) {
		f.NewBlock()
	}
	for i, b := range f.Blocks {
		for range 1 + r.IntN(2) {
			to := f.Blocks[1+r.IntN(len(f.Blocks)-1)]
			if r.IntN(2) == 0 {
				to = f.Blocks[min(i+1, len(f.Blocks)-1)]
			}
			if !slices.Contains(b.Succs, to) {
				b.AddSucc(to, 0.5)
			}
		}
	}
	f.RemoveUnreachable()
	return f
}

// reaches reports whether a path that avoids a block leads from one block to another.
func reaches(from, to, avoid *Block) bool {
	found := []*Block{from}
	for i := 0; i < len(found); i++ {
		for _, s := range found[i].Succs {
			if found[i] != avoid && !slices.Contains(found, s) {
				found = append(found, s)
			}
		}
	}
	return to != avoid && slices.Contains(found, to)
}

func TestDominatorsAndLoopsMatchTheirDefinitions(t *testing.T) {
	irreducible, nested := 0, 0
	for seed := range uint64(1500) {
		f := randomGraph(seed)
		dom := f.Dominators()
		forest := dom.Loops()
		if forest.Irreducible {
			irreducible++
		}
		for _, header := range f.Blocks {
			l := forest.Headed(header)
			if l != nil && l.Depth > 1 {
				nested++
			}
			for _, b := range f.Blocks {
				if want := !reaches(f.Entry(), b, header); dom.Dominates(header, b) != want {
					t.Fatalf("seed %d: want %v dominates %v = %v", seed, header, b, want)
				}
				want := slices.ContainsFunc(header.Preds, func(latch *Block) bool {
					return dom.Dominates(header, latch) && (b == header || reaches(b, latch, header))
				})
				if got := l != nil && forest.Contains(l, b); got != want {
					t.Fatalf("seed %d: want %v in the loop of %v = %v", seed, b, header, want)
				}
			}
		}
	}
	if irreducible < 50 || nested < 50 {
		t.Errorf("only %d irreducible graphs and %d nested loops", irreducible, nested)
	}
}

func TestDeepNestsNeedNoRecursion(t *testing.T) {
	const depth = 50_000
	f := NewFunc("deep", 0, nil, nil)
	for i := range 2 * depth {
		f.Blocks[i].AddSucc(f.NewBlock(), 0.5)
	}
	for i := range depth {
		f.Blocks[2*depth-i].AddSucc(f.Blocks[1+i], 0.5)
	}
	dom := f.Dominators()
	forest := dom.Loops()
	EstimateFrequencies(dom, forest)
	if middle := f.Blocks[depth]; forest.Depth(middle) != depth || middle.Freq != maxFreq {
		t.Errorf("the innermost block has depth %d and frequency %g", forest.Depth(middle), middle.Freq)
	}
}

func TestEstimateFrequencies(t *testing.T) {
	f := mustParse(t, `func "nest" params=i32
		b0:
		v0:i32 = param n=0
		branch v0 to=b1,b5 odds=0.5,0.5
		b1:
		jump to=b2
		b2:
		branch v0 to=b2,b3 odds=0.9,0.1
		b3:
		branch v0 to=b1,b4 odds=0.75,0.25
		b4:
		jump to=b5
		b5:
		return`)
	dom := f.Dominators()
	EstimateFrequencies(dom, dom.Loops())
	for i, want := range []float64{1, 2, 20, 2, 0.5, 1} {
		if got := float64(f.Blocks[i].Freq); math.Abs(got-want) > 1e-3 {
			t.Errorf("b%d has frequency %g, want %g", i, got, want)
		}
	}
}
