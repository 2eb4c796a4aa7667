package ir

import (
	"os"
	"strings"
	"testing"
)

func mustParse(t *testing.T, text string) *Func {
	t.Helper()
	f, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func everything(t testing.TB) string {
	text, err := os.ReadFile("testdata/everything.ir")
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func TestEveryKindPrintsAsItWasParsed(t *testing.T) {
	text := everything(t)
	f := mustParse(t, text)
	if got := f.String(); got != text {
		t.Errorf("printed as:\n%s", got)
	}
	seen := map[Kind]bool{}
	for v := range f.All {
		seen[v.Kind] = true
	}
	if len(seen) != int(numKinds) {
		t.Errorf("the example has %d kinds of %d", len(seen), numKinds)
	}
}

func TestFaultsAreNamed(t *testing.T) {
	for _, c := range []struct{ body, want string }{
		{"v1:i32 = i32.frob v0", `line 4: unknown operation "i32.frob"`},
		{"v1:i33 = const 1", `unknown type "i33"`},
		{"v1:i32 = const one", "expected a number"},
		{"v99999999:i32 = const 1", "expected a name"},
		{"v0:i32 = const 1", "v0 is defined twice"},
		{"return offset=1", "offset=1 does not suit return"},
		{"v1:i32 = const 1", "must end with its only terminator"},
		{"return|return", "must end with its only terminator"},
		{"jump to=b7", "b7, which is not in the function"},
		{"jump to=b0", "entry block without predecessors"},
		{"return|b1:|return", "unreachable"},
		{"branch v0 to=b1,b1|b1:|return", "successor b1 twice"},
		{"branch v0 to=b1|b1:|return", "needs 2 successors"},
		{"branch v0 to=b1,b2 odds=2,1|b1:|return|b2:|return", "odds"},
		{"branch v0 to=b1,b2|b1:|jump to=b2|b2: preds=b1|return", "does not list its predecessor"},
		{"jump to=b1|b1: preds=b0,b1|return", "without a matching edge"},
		{"switch v0 to=b1,b2 cases=0,0|b1:|return|b2:|return", "name every successor"},
		{"global.set v5 slot=0|return", "operand 0 is not defined"},
		{"v1:i32 = i32.eqz v1|return", "v1 does not dominate"},
		{"branch v0 to=b1,b2|b1:|v1:i32 = const 1|jump to=b2|b2:|v2:i32 = phi v1 v1|return", "v1 does not dominate"},
		{"jump to=b1|b1:|v1:i32 = phi v0 v0|return", "needs 1 operands"},
		{"v1:i32 = param n=0|return", "parameters must open the entry"},
		{"v1:i64 = i64.add v0 v0|return", "must take [i64 i64]"},
		{"v1:i64 = i32.add v0 v0|return", "and give i32"},
		{"v1:i32 = const 0x100000000|return", "bits beyond its type"},
		{"return v0", "must take []"},
		{"v1 = call func=0 results=i32|v2:i32 = const 1|v3:i32 = result v1 n=0|return", "directly follow its call"},
		{"v1 = call func=0|v2:i32 = result v1 n=0|return", "no such result"},
		{"v1 = call func=0|global.set v1 slot=0|return", "v1 cannot be its operand"},
		{"guard v0 want=1|return", "snapshot with a frame"},
		{"leave v0 frame=0:0", "must take []"},
	} {
		text := "func \"f\" params=i32\nb0:\nv0:i32 = param n=0\n" + strings.ReplaceAll(c.body, "|", "\n")
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.body, err, c.want)
		}
	}
}

func TestOrdered(t *testing.T) {
	f := mustParse(t, `func "f" params=i32
		b0:
		v0:i32 = param n=0
		v1:i32 = const 3
		v2:i32 = i32.load v0
		v3:i32 = i32.load v1
		v4:i32 = i32.div_s v0 v0
		v5:i32 = i32.div_s v0 v1
		v6 = i32.store v0 v0
		v7:i32 = global.get slot=0
		v8 = global.set v0 slot=0
		v9 = guard v0 want=1 frame=0:0
		v10 = call func=0
		return`)
	values := f.Entry().Values
	for _, c := range []struct {
		a, b int
		want bool
	}{
		{2, 3, false}, {2, 4, true}, {2, 5, false}, {2, 6, true}, {2, 7, false}, {2, 8, true}, {2, 9, true},
		{4, 6, true}, {5, 6, false}, {6, 7, false}, {7, 8, true}, {7, 9, false}, {8, 9, true}, {7, 10, true}, {5, 10, false},
	} {
		if a, b := values[c.a], values[c.b]; Ordered(a, b) != c.want || Ordered(b, a) != c.want {
			t.Errorf("%s and %s: want ordered = %v", a.Text(), b.Text(), c.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(everything(f))
	f.Fuzz(func(t *testing.T, text string) {
		if parsed, err := Parse(text); err == nil {
			printed := parsed.String()
			if again := mustParse(t, printed).String(); again != printed {
				t.Errorf("%s\nbecame\n%s", printed, again)
			}
		}
	})
}
