package footprint_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/jit/footprint"
	"github.com/rawvm/rawvm/jit/loop"
)

// describe follows a trip of a loop whose pointer v10 moves by 256 bytes, and whose body starts in b1 and ends by
// jumping to b9. v1 is another parameter, and v2 to v7 are the constants 0, 1, 2, 4, 8 and 256.
func describe(t *testing.T, body string) string {
	t.Helper()
	f, err := ir.Parse(`func "f" params=i32,i32
b0:
  v0:i32 = param n=0
  v1:i32 = param n=1
  v2:i32 = const 0
  v3:i32 = const 1
  v4:i32 = const 2
  v5:i32 = const 4
  v6:i32 = const 8
  v7:i32 = const 256
  jump to=b1
b1:
  v10:i32 = phi v0 v11
` + body + `
b9:
  v11:i32 = i32.add v10 v7
  v12:i32 = i32.ne v11 v1
  branch v12 to=b1,b10
b10:
  return`)
	if err != nil {
		t.Fatal(err)
	}
	a := loop.Analyze(f)
	found, err := footprint.Of(a, a.Forest.Loops[0], 10_000)
	if err != nil {
		return err.Error()
	}
	var lines []string
	for _, access := range found.Accesses {
		lines = append(lines, fmt.Sprintf("%v %v%v certain=%v exposed=%v", access.Value.Op, access.Base, access.Spans, access.Certain, access.Exposed))
	}
	return strings.Join(lines, "\n")
}

func TestFootprints(t *testing.T) {
	const moving = "0+256*trips(b1)+1*v0"
	for name, c := range map[string]struct{ body, want string }{
		"a triangle is exact": {`  jump to=b2
b2:
  v20:i32 = phi v3 v21
  v22:i32 = i32.shl v20 v5
  jump to=b3
b3:
  v23:i32 = phi v2 v24
  v25:i32 = i32.add v22 v23
  v26:i32 = i32.add v25 v10
  i32.store8 v26 v2
  v24:i32 = i32.add v23 v3
  v27:i32 = i32.ne v24 v20
  branch v27 to=b3,b4
b4:
  v21:i32 = i32.add v20 v3
  v28:i32 = i32.ne v21 v5
  branch v28 to=b2,b9`, "i32.store8 " + moving + "[{16 17} {32 34} {48 51}] certain=true exposed=false"},

		"a table is bounded by its index": {`  v20:i32 = i32.load8_u v10
  v21:i32 = i32.shl v20 v4
  v22:i32 = i32.load v21 offset=4000
  jump to=b9`, "i32.load8_u " + moving + "[{0 1}] certain=true exposed=true\ni32.load 0[{4000 5024}] certain=false exposed=true"},

		"scratch is not exposed, unless its store may be skipped": {`  i32.store v1 v2
  v20:i32 = i32.load v1
  branch v20 to=b2,b3
b2:
  i32.store v1 v2 offset=4
  jump to=b3
b3:
  v21:i32 = i32.load v1 offset=4
  jump to=b9`, `i32.store 0+1*v1[{0 4}] certain=true exposed=false
i32.load 0+1*v1[{0 4}] certain=true exposed=false
i32.store 0+1*v1[{4 8}] certain=false exposed=false
i32.load 0+1*v1[{4 8}] certain=true exposed=true`},

		"where a search ended is not known": {`  jump to=b2
b2:
  v20:i32 = phi v2 v21
  v22:i32 = i32.add v10 v20
  v23:i32 = i32.load8_u v22
  branch v23 to=b3,b4
b3:
  v21:i32 = i32.add v20 v3
  v24:i32 = i32.ne v21 v6
  branch v24 to=b2,b4
b4:
  i32.store8 v22 v2
  jump to=b9`, "the address at 0:0 depends on data"},

		"a pointer from memory is not known": {`  v20:i32 = i32.load v10
  v21:i32 = i32.load v20
  jump to=b9`, "the address at 0:0 depends on data"},

		"nor is a loop up to a parameter": {`  jump to=b2
b2:
  v20:i32 = phi v2 v21
  v21:i32 = i32.add v20 v3
  v22:i32 = i32.ne v21 v1
  branch v22 to=b2,b9`, "the trips of the loop at 0:0 are not constant"},
	} {
		if got := describe(t, c.body); got != c.want {
			t.Errorf("%s: got\n%s\nwant\n%s", name, got, c.want)
		}
	}
}
