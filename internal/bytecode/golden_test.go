package bytecode_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rawvm/rawvm/internal/bytecode"
	"github.com/rawvm/rawvm/internal/wasm"
	"github.com/rawvm/rawvm/loader"
)

var update = flag.Bool("update", false, "rewrite testdata/*.txt")

func load(tb testing.TB, path string) *bytecode.Program {
	tb.Helper()
	binary, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	p, err := loader.Load(binary, wasm.Supported)
	if err != nil {
		tb.Fatal(err)
	}
	return p
}

// listing adds to each instruction its weight and the slots that are live before it.
func listing(t *testing.T, p *bytecode.Program, fn uint32) string {
	f, err := p.Func(fn)
	if err != nil {
		t.Fatal(err)
	}
	live, err := bytecode.Liveness(p, f)
	if err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(f.String(), "\n")
	for pc := range f.Code {
		lines[pc+1] = fmt.Sprintf("%-56s ; weight %d, live %v", lines[pc+1], f.Weights[pc], slices.Collect(live.At(uint32(pc)).All()))
	}
	return strings.Join(lines, "\n")
}

func TestGolden(t *testing.T) {
	for _, name := range []string{"operands", "control", "vectors"} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join("testdata", name)
			p, got := load(t, path+".wasm"), ""
			for fn := range p.Module.Funcs {
				got += listing(t, p, uint32(fn))
			}
			if *update {
				if err := os.WriteFile(path+".txt", []byte(got), 0o666); err != nil {
					t.Fatal(err)
				}
			}
			if want, err := os.ReadFile(path + ".txt"); err != nil || got != string(want) {
				t.Errorf("differs from %s.txt (%v):\n%s", path, err, got)
			}
		})
	}
}

func BenchmarkTranslate(b *testing.B) {
	m := load(b, "../../bench/modules/tree.wasm").Module
	b.SetBytes(int64(m.Funcs[len(m.Funcs)-1].End - m.Funcs[m.ImportedFuncs].Start))
	for b.Loop() {
		for fn := m.ImportedFuncs; int(fn) < len(m.Funcs); fn++ {
			if _, err := bytecode.Translate(m, fn); err != nil {
				b.Fatal(err)
			}
		}
	}
}
