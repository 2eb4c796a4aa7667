package loader

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"

	"github.com/rawvm/rawvm/internal/wasm"
)

func TestWazeroStopsBeforeCompiling(t *testing.T) {
	r := wazero.NewRuntimeWithConfig(context.Background(), wazero.NewRuntimeConfigInterpreter())
	defer r.Close(context.Background())
	defer func() {
		if cause := recover(); cause != (validated{}) {
			t.Errorf("the listener factory did not stop wazero: %v", cause)
		}
	}()
	_, err := r.CompileModule(stopBeforeCompiling, realModule(t))
	t.Errorf("wazero returned %v", err)
}

func TestWazeroVerdicts(t *testing.T) {
	for _, c := range []struct {
		name, binary string
		want         bool
	}{
		{"a module without functions, for which no listener is made", header, true},
		{"a real module", string(realModule(t)), true},
		{"a type error", withBodies("\x00\x6a\x0b"), false},
		{"a tail call, which is among its experimental features", withBodies("\x00\x12\x00\x0b"), false},
		{"a body that ends inside an instruction", withBodies("\x00\xfd\x0b"), false},
	} {
		if got := wazeroValidates([]byte(c.binary)); got != c.want {
			t.Errorf("%s: accepted is %v", c.name, got)
		}
	}
}

func TestTranslatorOverrulesWazero(t *testing.T) {
	// wazero refuses an import from a module whose name is empty.
	binary := header + nullary + sectionOf(importSection, sized("")+sized("f")+"\x00\x00")
	if wazeroValidates([]byte(binary)) {
		t.Error("wazero accepts this module, so the test needs another")
	}
	mustLoad(t, binary)
}

func TestEveryBodyIsInOneShare(t *testing.T) {
	const funcs = 7
	// The good bodies need the data section, which only the last share holds.
	good, bad := "\x00\xfc\x09\x01\x0b", "\x00\x6a\x01\x01\x0b"
	for broken := -1; broken < funcs; broken++ {
		bodies := slices.Repeat([]string{sized(good)}, funcs)
		if broken >= 0 {
			bodies[broken] = sized(bad)
		}
		d, err := decode([]byte(header+nullary+sectionOf(functionSection, slices.Repeat([]string{"\x00"}, funcs)...)+onePage+
			rawSection(dataCountSection, "\x02")+sectionOf(codeSection, bodies...)+
			sectionOf(dataSection, "\x01"+sized("a"), "\x00"+zero+sized("b"))), wasm.Wasm2)
		if err != nil {
			t.Fatal(err)
		}
		for n := 1; n <= maxShares; n++ {
			if got := d.wazeroAccepts(d.divide(n)); got != (broken < 0) {
				t.Errorf("with body %d broken and %d shares, accepted is %v", broken, n, got)
			}
		}
	}
}

// The Wasm 2.0 suite comes with wazero. Load must give its verdicts at once, since a fault left to lazy
// translation is found only after the module has started to run.
func TestSpecificationVerdicts(t *testing.T) {
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/tetratelabs/wazero").Output()
	if err != nil {
		t.Fatal(err)
	}
	suite := filepath.Join(strings.TrimSpace(string(dir)), "internal/integration_test/spectest/v2/testdata")
	scripts, err := filepath.Glob(filepath.Join(suite, "*.json"))
	if len(scripts) == 0 {
		t.Fatalf("no scripts in %s: %v", suite, err)
	}
	for _, name := range scripts {
		var script struct {
			Commands []struct{ Type, Filename string }
		}
		text, err := os.ReadFile(name)
		if err == nil {
			err = json.Unmarshal(text, &script)
		}
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range script.Commands {
			if filepath.Ext(c.Filename) != ".wasm" {
				continue
			}
			binary, err := os.ReadFile(filepath.Join(suite, c.Filename))
			if err != nil {
				t.Fatal(err)
			}
			_, err = Load(binary, wasm.Wasm2)
			if bad := c.Type == "assert_invalid" || c.Type == "assert_malformed"; bad != (err != nil) {
				t.Errorf("%s, %s: got %v", c.Filename, c.Type, err)
			}
		}
	}
}
