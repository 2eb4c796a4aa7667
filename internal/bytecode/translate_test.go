package bytecode

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/wasm"
)

// moduleWith has one function, from an i32 to nothing, whose body starts at offset 0x10. Type 1 gives 1000 results.
func moduleWith(body string) *wasm.Module {
	const start = 0x10
	return &wasm.Module{
		Binary: append(make([]byte, start), body...),
		Types: []wasm.Type{
			{Func: wasm.FuncType{Params: []wasm.ValType{wasm.I32}}},
			{Func: wasm.FuncType{Results: slices.Repeat([]wasm.ValType{wasm.I32}, wasm.MaxParams)}, Canonical: 1},
		},
		Funcs:    []wasm.Func{{Start: start, End: uint32(start + len(body)), Name: "f"}, {Type: 1}},
		Tables:   []wasm.Table{{TableType: wasm.TableType{Elem: wasm.ExternRef}}},
		Memories: []wasm.Limits{{}},
		Globals:  []wasm.Global{{GlobalType: wasm.GlobalType{Type: wasm.I32}}},
	}
}

func TestAnErrorNamesFunctionOffsetAndCause(t *testing.T) {
	_, err := Translate(moduleWith("\x00\x20\x00\x42\x01\x6a\x0b"), 0)
	const want = `invalid module: type mismatch: i32.add needs i32, but finds i64 (in function 0 "f", at offset 0x15)`
	if err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestRefusals(t *testing.T) {
	for body, want := range map[string]string{
		"":                             "malformed module: unexpected end",
		"\x00\x02\x40\x0b":             "malformed module: unexpected end",
		"\x00\x0b\x01":                 "malformed module: section size mismatch",
		"\x00\x05\x0b":                 "malformed module: else without an if",
		"\x00\xff\x0b":                 "malformed module: illegal opcode 0xff",
		"\x00\xfc\x7f\x0b":             "malformed module: illegal opcode 0xfc 127",
		"\x00\xfc\x09\x00\x0b":         "malformed module: data count section required",
		"\x00\x1a\x0b":                 "invalid module: type mismatch: drop needs an operand",
		"\x00\x41\x00\x0b":             "invalid module: type mismatch: the stack holds 1 more",
		"\x00\x00\x42\x00\x45\x1a\x0b": "invalid module: type mismatch: i32.eqz needs i32",
		"\x00\x20\x01\x0b":             "invalid module: unknown local 1",
		"\x00\x0c\x01\x0b":             "invalid module: unknown label 1",
		"\x00\x02\x02\x0b\x0b":         "invalid module: unknown type 2",
		"\x00\x20\x00\x24\x00\x0b":     "invalid module: global is immutable",
		"\x00\xd2\x00\x1a\x0b":         "invalid module: undeclared function reference",
		"\x00\x00\x11\x00\x00\x0b":     "invalid module: type mismatch: call_indirect needs a table of functions",
		"\x00\x00\x28\x03\x00\x1a\x0b": "invalid module: alignment must not be larger",
		"\x00\x00\xfd\x1d\x02\x1a\x0b": "invalid module: invalid lane index 2",
		"\x01\xff\xff\xff\x7f\x7f\x0b": "module too large: too many locals",
		"\x00\xfb\x00\x00\x0b":         "unsupported feature: garbage collection",
		"\x01\x01\x6e\x0b":             "unsupported feature: garbage collection",
		"\x00\x1f\x40\x00\x0b\x0b":     "unsupported feature: exceptions",
		"\x00\x06\x40\x0b\x0b":         "unsupported feature: legacy exceptions",
		"\x00\x12\x00\x0b":             "unsupported feature: tail calls",
		"\x00\x14\x00\x0b":             "unsupported feature: typed function references",
		"\x00\xfd\x80\x02\x0b":         "unsupported feature: relaxed SIMD",
		"\x00\xfe\x03\x00\x0b":         "unsupported feature: threads",
		"\x00\x00\x28\x42\x00\x00\x0b": "unsupported feature: multiple memories",
	} {
		if _, err := Translate(moduleWith(body), 0); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", body, err, want)
		}
	}
}

// Each of these would take minutes if some step were quadratic.
func TestHugeBodies(t *testing.T) {
	const n = 100_000
	repeat := strings.Repeat
	for name, body := range map[string]string{
		"nested blocks":             repeat("\x02\x40", n) + repeat("\x0b", n),
		"nested loops":              repeat("\x03\x40", n) + repeat("\x20\x00\x0d\x00\x0b\x0b", n/2),
		"sets under a deep stack":   repeat("\x20\x00", n) + repeat("\x41\x00\x21\x00", n) + "\x00",
		"blocks above a deep stack": repeat("\x20\x00", n) + repeat("\x02\x40\x0b", n) + "\x00",
		"a table of wide branches":  "\x02\x01\x41\x00\x10\x01\x20\x00\x0e\xa0\x8d\x06" + repeat("\x00", n+1) + "\x0b\x00",
	} {
		m := moduleWith("\x00" + body + "\x0b")
		f, err := Translate(m, 0)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if len(f.Code) > 3*n {
			t.Errorf("%s: %d instructions", name, len(f.Code))
		}
	}
}

func TestLimits(t *testing.T) {
	for name, body := range map[string]string{
		"operands":    strings.Repeat("\x10\x01", 2000),
		"loop stacks": strings.Repeat("\x10\x01", 100) + strings.Repeat("\x03\x40\x0b", 100),
	} {
		var refusal *wasm.Error
		if _, err := Translate(moduleWith("\x00"+body+"\x00\x0b"), 0); !errors.As(err, &refusal) || refusal.Kind != wasm.TooLarge {
			t.Errorf("%s: got %v", name, err)
		}
	}
	// 500,000 locals and 10,000 branches.
	p := NewProgram(moduleWith("\x01\xa0\xc2\x1e\x7f" + strings.Repeat("\x20\x00\x0d\x00", 10_000) + "\x0b"))
	f, err := p.Func(0)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Liveness(p, f); !errors.Is(err, ErrTooComplex) {
		t.Errorf("liveness: got %v", err)
	}
}

// checkBounds checks what the interpreter relies on without checking.
func checkBounds(t *testing.T, f *Func) {
	t.Helper()
	if f.Code[len(f.Code)-1].Kind.FallsThrough() {
		t.Fatalf("runs off the end:\n%v", f)
	}
	for pc, in := range f.Code {
		slots := []Slot{in.A, in.B, in.C}[:in.arity()]
		if in.Kind.HasDst() {
			slots = append(slots, in.Dst+Slot(in.Type.Slots())-1)
		}
		var targets []uint32
		if in.Kind.jumps() {
			targets = []uint32{uint32(in.Imm)}
		} else if in.Kind == Switch {
			targets = f.Switches[in.C]
		}
		if slices.ContainsFunc(slots, func(s Slot) bool { return s >= f.FrameSlots }) ||
			in.Kind == Return && int(in.A)+op.Slots(f.Results) > int(f.FrameSlots) ||
			slices.ContainsFunc(targets, func(to uint32) bool {
				return int(to) >= len(f.Code) || int(to) <= pc && (f.Code[to].Kind != Loop || pc >= int(f.Loops[f.Code[to].C].End))
			}) {
			t.Fatalf("pc %d is out of bounds:\n%v", pc, f)
		}
	}
}

// pieces are instructions that often make a valid body in any order.
var pieces = []string{
	"\x00", "\x02\x40", "\x02\x7f", "\x03\x40", "\x03\x00", "\x04\x40", "\x04\x7f", "\x05", "\x0b", "\x0b", "\x0b", "\x0c\x00", "\x0c\x01",
	"\x0d\x00", "\x0d\x01", "\x0e\x01\x00\x01", "\x0f", "\x10\x00", "\x1a", "\x1b", "\x20\x00", "\x20\x00", "\x20\x00", "\x21\x00", "\x22\x00",
	"\x41\x01", "\x41\x01", "\x45", "\x6a", "\x28\x00\x00", "\xfd\x11", "\xfd\x53", "\xfd\x5c\x00\x00",
}

func TestRandomBodiesAreRefusedOrSound(t *testing.T) {
	r, accepted := rand.New(rand.NewPCG(1, 2)), 0
	for range 3000 {
		// A body grows by any piece that leaves its only fault at its end, and now and then by a random byte.
		body := "\x00"
		for range 40 {
			piece := pieces[r.IntN(len(pieces))]
			if r.IntN(20) == 0 {
				piece = string([]byte{byte(r.Uint32())})
			}
			m := moduleWith(body + piece)
			f, err := Translate(m, 0)
			if err == nil {
				accepted++
				checkBounds(t, f)
				if _, err := Liveness(NewProgram(m), f); err != nil {
					t.Fatal(err)
				}
			} else if strings.Contains(err.Error(), "unexpected end") {
				body += piece
			}
		}
	}
	if accepted < 1000 {
		t.Errorf("only %d bodies were valid", accepted)
	}
}

func TestAProgramTranslatesOnce(t *testing.T) {
	p := NewProgram(moduleWith("\x00\x0b"))
	first, _ := p.Func(0)
	if again, err := p.Func(0); err != nil || first == nil || again != first {
		t.Errorf("got %p and %p, %v", first, again, err)
	}
	if err := p.CheckAll(); err == nil || !strings.Contains(err.Error(), "in function 1") {
		t.Errorf("the empty body gives %v", err)
	}
}
