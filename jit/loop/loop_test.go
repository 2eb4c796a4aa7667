package loop_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/loop"
)

func analyze(t *testing.T, text string) *loop.Analysis {
	t.Helper()
	f, err := ir.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return loop.Analyze(f)
}

func TestTripsMatchRunningTheLoop(t *testing.T) {
	values := []int32{0, 1, 7, 12, -1, -12, math.MaxInt32, math.MaxInt32 - 5, math.MinInt32, math.MinInt32 + 6}
	counted := 0
	for _, test := range []op.Op{op.I32Ne, op.I32LtS, op.I32LeS, op.I32GtS, op.I32GeS, op.I32LtU, op.I32LeU, op.I32GtU, op.I32GeU} {
		for _, step := range []int32{1, 3, -1, -4} {
			for _, first := range values {
				for _, bound := range values {
					a := analyze(t, fmt.Sprintf(`func "f"
b0:
  v0:i32 = const %d
  v1:i32 = const %d
  v2:i32 = const %d
  jump to=b1
b1:
  v3:i32 = phi v0 v4
  v4:i32 = i32.add v3 v1
  v5:i32 = %v v3 v2
  branch v5 to=b1,b2
b2:
  return`, first, step, bound, test))
					got, known := a.ConstantTrips(a.Forest.Loops[0])
					const patience = 100
					want := int64(1)
					for i := first; want < patience; i, want = i+step, want+1 {
						if again, _ := op.Eval(test, uint64(uint32(i)), uint64(uint32(bound))); again == 0 {
							break
						}
					}
					if known && min(got, patience) != want {
						t.Errorf("from %d by %d while %v %d: %d trips, want %d", first, step, test, bound, got, want)
					}
					if known {
						counted++
					}
				}
			}
		}
	}
	if counted < 1500 {
		t.Errorf("only %d loops were counted", counted)
	}
}

func TestPointerBumpedThroughAnInnerLoop(t *testing.T) {
	a := analyze(t, `func "f" params=i32,i32
b0:
  v0:i32 = param n=0
  v1:i32 = param n=1
  v2:i32 = const 16
  v3:i32 = const 160
  v4:i32 = const 3
  v5:i32 = const 4
  jump to=b1
b1:
  v6:i32 = phi v0 v9
  v7:i32 = i32.add v6 v3
  jump to=b2
b2:
  v8:i32 = phi v6 v9
  v9:i32 = i32.add v8 v2
  v10:i32 = i32.shl v9 v4
  v11:i32 = i32.or v10 v5
  v12:i32 = i32.load v11 offset=2
  v13:i32 = i32.ne v7 v9
  branch v13 to=b2,b3
b3:
  v14:i32 = i32.lt_u v9 v1
  branch v14 to=b1,b4
b4:
  return`)
	load := a.Func.Blocks[2].Values[3]
	if got, want := a.Address(load).String(), "134+128*trips(b2)+1280*trips(b1)+8*v0"; got != want {
		t.Errorf("address %s, want %s", got, want)
	}
	if trips, _ := a.ConstantTrips(a.Forest.Loops[1]); trips != 10 {
		t.Errorf("%d inner trips, want 10", trips)
	}
	if c := a.Counted(a.Forest.Loops[0]); c == nil || c.Step != 160 || c.First.String() != "160+1*v0" {
		t.Errorf("outer count %+v", c)
	}
}
