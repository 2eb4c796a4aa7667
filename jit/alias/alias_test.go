package alias

import (
	"strings"
	"testing"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/jit/loop"
)

// Each case's accesses stand in a loop whose counter v4 runs from 0 to 9. v0 and v1 are unknown.
func TestApart(t *testing.T) {
	for _, c := range []struct {
		name, code string
		apart      bool
	}{
		{"neighbouring fields", "i32.store v0 v1 offset=4|i32.store v0 v1", true},
		{"overlapping fields", "i32.store v0 v1 offset=3|i32.store v0 v1", false},
		{"two pointers", "i32.store v0 v1|i32.store v1 v1", false},
		{"two memories", "i32.store v0 v1 offset=4|i32.store v0 v1 memory=1", false},
		{"a wrapping sum", "v5:i32 = const -4|v6:i32 = i32.add v0 v5|i32.store v6 v1 offset=4|i32.store v0 v1", false},
		{"beyond a masked index", "v5:i32 = const 60|v6:i32 = i32.and v1 v5|i32.store v6 v1|i32.store v2 v1 offset=64", true},
		{"within a masked index", "v5:i32 = const 60|v6:i32 = i32.and v1 v5|i32.store v6 v1|i32.store v2 v1 offset=63", false},
		{"beyond a counter", "v5:i32 = i32.add v0 v4|i32.store8 v5 v1|i32.store8 v0 v1 offset=10", true},
		{"within a counter", "v5:i32 = i32.add v0 v4|i32.store8 v5 v1|i32.store8 v0 v1 offset=9", false},
		{"fields of any two elements", "v5:i32 = const 3|v6:i32 = i32.shl v0 v5|v7:i32 = i32.shl v1 v5|i32.store v6 v1 offset=4|i32.store v7 v1", true},
		{"elements of a size that wraps", "v5:i32 = const 12|v6:i32 = i32.mul v0 v5|v7:i32 = i32.mul v1 v5|i32.store v6 v1 offset=4|i32.store v7 v1", false},
		{"two globals", "global.set v0 slot=0|global.set v0 slot=1", true},
		{"a global and memory", "global.set v0 slot=0|i32.store v0 v1", true},
		{"a fill", "memory.fill v0 v1 v1|i32.store v0 v1", false},
	} {
		f, err := ir.Parse(strings.ReplaceAll(`func "f" index=0 params=i32,i32|b0:|v0:i32 = param n=0|v1:i32 = param n=1|v2:i32 = const 0|`+
			`v3:i32 = const 1|v19:i32 = const 10|jump to=b1|b1: preds=b0,b1|v4:i32 = phi v2 v20|`+c.code+
			`|v20:i32 = i32.add v4 v3|v21:i32 = i32.ne v20 v19|branch v21 to=b1,b2 odds=0.9,0.1|b2:|return`, "|", "\n"))
		if err != nil {
			t.Fatalf("%s: %v", c.name, err)
		}
		a, values := Analyze(loop.Analyze(f)), f.Blocks[1].Values
		x, y := values[len(values)-5], values[len(values)-4]
		if a.Apart(x, y) != c.apart || a.Apart(y, x) != c.apart {
			t.Errorf("%s: want apart to be %v", c.name, c.apart)
		}
	}
}
