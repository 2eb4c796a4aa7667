package opt

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rawvm/rawvm/internal/ir"
)

var update = flag.Bool("update", false, "rewrite the expected halves of testdata/*.ir")

var passes = map[string]func(*ir.Func){
	"phis": RemoveTrivialPhis, "fold": Fold, "simplify": Simplify, "gvn": NumberValues, "dce": RemoveDeadCode,
	"licm": HoistInvariants, "split": SplitCriticalEdges, "layout": Layout,
}

// Each file is a function, a line "; after PASS..." and what those passes make of the function.
func TestGolden(t *testing.T) {
	const marker = "\n; after "
	paths, _ := filepath.Glob("testdata/*.ir")
	if len(paths) < len(passes) {
		t.Fatalf("only %d files", len(paths))
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			input, rest, _ := strings.Cut(strings.ReplaceAll(string(text), "\r\n", "\n"), marker)
			names, want, _ := strings.Cut(rest, "\n")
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
}
