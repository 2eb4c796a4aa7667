package regalloc

import (
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the expected allocations in testdata")

func mustAllocate(t testing.TB, m *Machine, f *Func) *Result {
	t.Helper()
	r, err := Allocate(m, f)
	if err == nil {
		err = Check(m, f, r)
	}
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestQuality(t *testing.T) {
	const separator = "-- allocated --\n"
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatal("no cases: ", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			input, want, _ := strings.Cut(string(text), separator)
			l := parse(t, input)
			got := l.print(mustAllocate(t, l.m, l.f))
			if *update {
				if err := os.WriteFile(path, []byte(input+separator+got), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if got != want {
				t.Errorf("got\n%s\nwant\n%s", got, want)
			}
		})
	}
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}

func TestImpossibleFunctionsAreErrors(t *testing.T) {
	for body, want := range map[string]string{
		"op =a =b =c; end":                         "needs more registers",
		"op =a =b; op !t a b; end":                 "needs more registers",
		"op =a =b; op =c +a +b; end":               "needs more registers",
		"op =a =b; op a@0 b@0; end":                "two values at once",
		"op =a; op =b@0 +a@0; end":                 "two values at once",
		"op =a; op a@0 !t@0; end":                  "two values at once",
		"op =a; op =b^2 =c^2 a; end":               "reuses operand 2 twice",
		"op =a; op =b^1 a?; end":                   "can only reuse a Use",
		"op =a; op =b^5 a; end":                    "must exist",
		"op =a@2; end":                             "cannot allocate",
		"op =a; call +a; end":                      "through the call",
		"op a; op =a; end":                         "before it is defined",
		"op =a; op =a; end":                        "defined twice",
		"op =#1; end":                              "constant with a definition",
		"end =a":                                   "terminator of block 0 defines",
		"copy #1; end":                             "needs a Def and then a Use",
		"br -> x y; x 1:; op =a; end; y 1:; end a": "does not dominate",
		"br -> x y; x 1:; jump -> y; y 1:; end":    "is critical",
		"jump -> x(#1); x 1:; end":                 "1 arguments to the 0 parameters",
		"jump #1 -> x(#1); x(p) 1:; end":           "has operands",
		"jump -> x(#1); x(%p) 1:; end":             "differs in class",
		"jump -> entry":                            "cannot have block 0",
		"end; x 1:; jump -> x":                     "after none of its predecessors",
	} {
		t.Run(body, func(t *testing.T) {
			l := parse(t, "registers 2 2\nentry 1:\n"+strings.ReplaceAll(body, ";", "\n"))
			_, err := Allocate(l.m, l.f)
			expectError(t, err, want)
		})
	}
}

// A damaged function is either refused or allocated correctly, and leaves nothing behind for the next one.
func TestDamagedFunctionsDoNotPanic(t *testing.T) {
	refused := 0
	for seed := range uint64(programs) {
		random := rand.New(rand.NewPCG(seed, 1))
		m := testMachines[1+random.IntN(3)]
		f := randomFunc(m, seed, 6, 5)
		f.Append(f.NewVReg(VRegInfo{Words: 1}).Def())
		f.Append()
		f.Blocks[len(f.Blocks)-1].End += 2
		n := int32(random.IntN(len(f.VRegs)+4) - 2)
		o, in := &f.Operands[random.IntN(len(f.Operands))], &f.Instrs[random.IntN(len(f.Instrs))]
		b, v := &f.Blocks[random.IntN(len(f.Blocks))], &f.VRegs[random.IntN(len(f.VRegs))]
		[]func(){
			func() { o.VReg = VReg(n) },
			func() { o.Role = Role(n % 6) },
			func() { o.Where, o.Reg = Where(n%6), Reg(random.IntN(8)) },
			func() { in.End += n%3 - 1 },
			func() { in.Call, in.Copy = n%2 == 0, n%3 == 0 },
			func() { b.End += n%3 - 1 },
			func() { b.Succs = append(b.Succs, n%8) },
			func() { b.Params = append(b.Params, VReg(n)) },
			func() { *v = VRegInfo{Class(n % 4), uint8(random.IntN(4)), n%5 == 0, n%2 == 0, Always} },
		}[random.IntN(9)]()
		if r, err := Allocate(m, f); err != nil {
			refused++
		} else if err := Check(m, f, r); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
	if refused == 0 || refused == programs {
		t.Errorf("%d of %d functions were refused", refused, programs)
	}
}
