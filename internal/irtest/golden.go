// Package irtest runs golden tests of passes over the IR.
package irtest

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rawvm/rawvm/internal/ir"
)

var update = flag.Bool("update", false, "rewrite the expected halves of testdata/*.ir")

// Golden checks each file of testdata/*.ir, which is a function, a line "; after PASS..." and what those passes
// make of the function. Every pass must be named in some file.
func Golden(t *testing.T, passes map[string]func(*ir.Func)) {
	const marker = "\n; after "
	paths, _ := filepath.Glob("testdata/*.ir")
	named := map[string]bool{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		input, rest, _ := strings.Cut(strings.ReplaceAll(string(text), "\r\n", "\n"), marker)
		names, want, _ := strings.Cut(rest, "\n")
		for _, name := range strings.Fields(names) {
			named[name] = true
		}
		t.Run(filepath.Base(path), func(t *testing.T) {
			f, err := ir.Parse(input)
			for _, name := range strings.Fields(names) {
				if err == nil {
					passes[name](f)
					err = f.Verify()
				}
			}
			if err == nil && *update {
				want = f.String()
				err = os.WriteFile(path, []byte(input+marker+names+"\n"+want), 0o644)
			}
			if err != nil {
				t.Fatal(err)
			}
			if got := f.String(); got != want {
				t.Errorf("got:\n%s", got)
			}
		})
	}
	for name := range passes {
		if !named[name] {
			t.Errorf("no file tests %s", name)
		}
	}
}
