package loader

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/rawvm/rawvm/internal/state"
	"github.com/rawvm/rawvm/internal/wasm"
)

func number(n int) string { return string(binary.AppendUvarint(nil, uint64(n))) }

func sized(s string) string { return number(len(s)) + s }

func vector(entries ...string) string { return number(len(entries)) + strings.Join(entries, "") }

func sectionOf(id sectionID, entries ...string) string { return rawSection(id, vector(entries...)) }

func rawSection(id sectionID, contents string) string {
	return string([]byte{byte(id)}) + sized(contents)
}

func nameSection(contents string) string { return rawSection(customSection, sized("name")+contents) }

const (
	billions = "\xff\xff\xff\xff\x0f"
	zero     = "\x41\x00\x0b" // i32.const 0, end
)

var (
	nullary = sectionOf(typeSection, "\x60\x00\x00")
	onePage = sectionOf(memorySection, "\x00\x01")
)

// withBodies is a module of nullary functions. Each body starts with its locals.
func withBodies(bodies ...string) string {
	code := make([]string, len(bodies))
	for i, body := range bodies {
		code[i] = sized(body)
	}
	return header + nullary + sectionOf(functionSection, slices.Repeat([]string{"\x00"}, len(bodies))...) + sectionOf(codeSection, code...)
}

func mustLoad(t testing.TB, binary string) *wasm.Module {
	t.Helper()
	program, err := Load([]byte(binary), wasm.Supported)
	if err != nil {
		t.Fatal(err)
	}
	return program.Module
}

func realModule(t testing.TB) []byte {
	t.Helper()
	binary, err := os.ReadFile("../bench/modules/tree.wasm")
	if err != nil {
		t.Fatal(err)
	}
	return binary
}

func TestRefusalsNameTheirCause(t *testing.T) {
	for _, c := range []struct{ binary, want string }{
		{"", "malformed module: the file is empty"},
		{"\ufeff\n(module)", "this is the text format"},
		{";; hello\n(module)", "this is the text format"},
		{"\x7fELF\x02\x01\x01\x00\x00", `not a WebAssembly file: it starts with "\x7fELF`},
		{"\x00as", "truncated: it ends inside its header"},
		{magic + "\x0d\x00\x01\x00", "unsupported feature: this is a component"},
		{magic + "\x02\x00\x00\x00", "unknown binary version 02 00 00 00"},
		{header + nullary[:4], "truncated: it ends inside the type section"},
		{header + nullary + sectionOf(functionSection, "\x00"), "no code section; the file may be truncated"},
		{header + onePage + nullary, "the type section is repeated or out of order"},
		{header + sectionOf(functionSection, "\x03"), "invalid module: unknown type 3 (in the function section, at offset 0xc)"},
		{header + sectionOf(exportSection, sized("a")+"\x09\x00"), "malformed import or export kind 9"},
		{withBodies("\x00\x6a\x0b"), "invalid module: type mismatch"},

		{header + sectionOf(typeSection, "\x5f\x00"), "unsupported feature: garbage collection"},
		{header + sectionOf(typeSection, "\x4e\x00"), "unsupported feature: garbage collection"},
		{header + sectionOf(typeSection, "\x60\x01\x64\x70\x00"), "unsupported feature: typed function references"},
		{header + nullary + sectionOf(tagSection, "\x00\x00"), "unsupported feature: exceptions"},
		{header + sectionOf(memorySection, "\x04\x01"), "memory64"},
		{header + sectionOf(memorySection, "\x03\x01\x01"), "unsupported feature: threads"},
		{header + sectionOf(memorySection, "\x08\x01\x00"), "unsupported feature: custom page sizes"},
		{header + sectionOf(memorySection, "\x00\x01", "\x00\x01"), "unsupported feature: multiple memories"},
		{header + sectionOf(globalSection, "\x7f\x00\x41\x01\x41\x01\x6a\x0b"), "unsupported feature: extended constant"},
		{withBodies("\x00\x12\x00\x0b"), "unsupported feature: tail calls"},
		{withBodies("\x00\x06\x40\x0b\x0b"), "unsupported feature: legacy exceptions"},
		{withBodies("\x00\x1f\x40\x00\x0b\x0b"), "unsupported feature: exceptions"},
		{withBodies("\x00\xfe\x03\x00\x0b"), "unsupported feature: threads"},
		{withBodies("\x00\x41\x00\xfb\x1c\x1a\x0b"), "unsupported feature: garbage collection"},
		{withBodies("\x00\x00\xfd\x80\x02\x1a\x0b"), "unsupported feature: relaxed SIMD"},
		{withBodies("\x00\x00\xfc\x13\x00\x0b"), "unsupported feature: wide arithmetic"},

		{header + sectionOf(typeSection, "\x60"+sized(strings.Repeat("\x7f", 1001))+"\x00"), "too large: 1001 parameters, and the limit is 1000"},
	} {
		_, err := Load([]byte(c.binary), wasm.Supported)
		if _, typed := errors.AsType[*wasm.Error](err); !typed || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%.40q: got %v, want %q", c.binary, err, c.want)
		}
	}
}

// wazero would allocate gigabytes for each of these.
func TestDeclaredCountsAllocateNothing(t *testing.T) {
	manyLocals := "\x01" + number(wasm.MaxLocals) + "\x7f\x0b"
	refused := []string{
		withBodies("\x01" + billions + "\x7f\x0b"),
		withBodies(slices.Repeat([]string{manyLocals}, 1000)...),
		withBodies("\x00\x41\x00\x0e" + billions + "\x0b"),
		header + sectionOf(typeSection, "\x60"+billions),
		header + sectionOf(elementSection, "\x01\x00"+billions),
		header + sectionOf(dataSection, "\x01"+billions),
		header + rawSection(customSection, billions),
	}
	for id := typeSection; id <= dataCountSection; id++ {
		refused = append(refused, header+rawSection(id, billions))
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for _, binary := range refused {
		if _, err := Load([]byte(binary), wasm.Supported); err == nil {
			t.Errorf("%.40q was accepted", binary)
		}
	}
	mustLoad(t, withBodies("\x00\x0b")+nameSection("\x01"+sized(billions)+"\x02"+sized(billions)))
	runtime.ReadMemStats(&after)
	if n := after.TotalAlloc - before.TotalAlloc; n > 4<<20 {
		t.Errorf("%d bytes were allocated", n)
	}
}

func TestLimitsFitAFunctionReference(t *testing.T) {
	if wasm.MaxFuncs > 1<<state.FuncIndexBits || wasm.MaxTypes > 1<<state.TypeIndexBits {
		t.Error("a function reference cannot hold every index")
	}
}

func TestModuleIsDescribed(t *testing.T) {
	m := mustLoad(t, header+
		sectionOf(typeSection, "\x60\x00\x00", "\x60\x01\x7f\x00", "\x60\x00\x00")+
		sectionOf(importSection, sized("env")+sized("f")+"\x00\x01", sized("env")+sized("g")+"\x03\x7b\x00")+
		sectionOf(functionSection, "\x00", "\x02", "\x00")+
		sectionOf(globalSection, "\x7f\x01\x41\x7f\x0b")+
		sectionOf(exportSection, sized("run")+"\x00\x01", sized("other")+"\x00\x02")+
		sectionOf(codeSection, sized("\x00\x0b"), sized("\x00\x0b"), sized("\x00\x01\x0b"))+
		nameSection("\x01"+sized(vector("\x02"+sized("named"), "\x09"+sized("beyond")))))
	for fn, want := range []string{"env.f", "run", "named", "func[3]"} {
		if got := m.FuncName(uint32(fn)); got != want {
			t.Errorf("function %d is called %q, want %q", fn, got, want)
		}
	}
	if m.Types[1].Canonical != 1 || m.Types[2].Canonical != 0 {
		t.Errorf("types: %+v", m.Types)
	}
	if g := m.Globals[1]; g.Slot != 2 || m.GlobalSlots != 3 || g.Init[0].Value.Lo != 0xffffffff {
		t.Errorf("global: %+v, of %d slots", g, m.GlobalSlots)
	}
	if f := m.Funcs[3]; string(m.Binary[f.Start:f.End]) != "\x00\x01\x0b" || f.Declared || !m.Funcs[1].Declared {
		t.Errorf("functions: %+v", m.Funcs)
	}
}

func TestDamageNeverPanics(t *testing.T) {
	whole := realModule(t)
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 400 {
		binary := slices.Clone(whole)
		if i%4 == 0 {
			binary = binary[:random.IntN(len(binary))]
		} else {
			// Most of the declarations are in the first few hundred bytes.
			binary[random.IntN(len(binary)>>(i%4*2))] = byte(random.Uint32())
		}
		if _, err := Load(binary, wasm.Supported); err != nil {
			if _, typed := errors.AsType[*wasm.Error](err); !typed {
				t.Errorf("an error of type %T: %v", err, err)
			}
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add([]byte(withBodies("\x01\x02\x7f\x20\x00\x1a\x0b") + nameSection("\x01"+sized(vector("\x00"+sized("f"))))))
	f.Add([]byte(header + sectionOf(tableSection, "\x70\x00\x01") + onePage + sectionOf(globalSection, "\x7f\x00"+zero) +
		sectionOf(elementSection, "\x04"+zero+vector("\xd0\x70\x0b")) + sectionOf(dataSection, "\x00"+zero+sized("x"))))
	f.Fuzz(func(t *testing.T, binary []byte) {
		if program, err := Load(binary, wasm.Supported); (program == nil) == (err == nil) {
			t.Errorf("got %v and %v", program, err)
		}
	})
}

func BenchmarkLoad(b *testing.B) {
	body := "\x00" + strings.Repeat("\x41\x01\x41\x02\x6a\x1a", 300) + "\x0b"
	for name, binary := range map[string]string{
		"small":    string(realModule(b)),
		"code":     withBodies(slices.Repeat([]string{body}, 10_000)...),
		"segments": header + onePage + sectionOf(dataSection, slices.Repeat([]string{"\x00" + zero + sized("data")}, 100_000)...),
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(binary)))
			for b.Loop() {
				mustLoad(b, binary)
			}
		})
	}
}
