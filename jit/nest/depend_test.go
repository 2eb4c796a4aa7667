package nest

import (
	"math/rand/v2"
	"testing"
)

func TestSolvableMatchesTryingEverything(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	between := func(low, high int64) int64 { return low + random.Int64N(high-low+1) }
	solved := 0
	const problems = 3000
	for range problems {
		var terms []term
		sums := map[int64]bool{0: true}
		for _, size := range []int64{200, 30, 8} {
			times, low := between(1, size)*(2*between(0, 1)-1), between(-4, 2)
			d := Distance{low, low + between(0, 4)}
			next := map[int64]bool{}
			for sum := range sums {
				for n := d.Low; n <= d.High; n++ {
					next[sum+n*times] = true
				}
			}
			terms, sums = append(terms, newTerm(times, d)), next
		}
		low, patience, want := between(-200, 200), maxGuesses, false
		for sum := range sums {
			want = want || low <= sum && sum <= low+6
		}
		if got := solvable(terms, low, low+6, &patience); got != want {
			t.Fatalf("%v from %d: got %v", terms, low, got)
		}
		if want {
			solved++
		}
	}
	if solved < problems/10 || solved > problems*9/10 {
		t.Errorf("%d of %d problems had a solution", solved, problems)
	}
}
