package settings

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// WriteTOML prints tables as a file that ReadFile takes, with each key's help above it.
func WriteTOML(w io.Writer, tables ...Table) error {
	var sections []string
	for _, t := range tables {
		text, err := toml.Marshal(t.Values)
		if err != nil {
			return err
		}
		sections = append(sections, "["+t.Name+"]\n"+string(text))
	}
	_, err := io.WriteString(w, strings.Join(sections, "\n"))
	return err
}

// ReadFile applies a TOML file to the tables. An error in it starts with "name:line:".
func ReadFile(name string, tables ...Table) error {
	raw, err := os.ReadFile(name)
	if err != nil {
		return err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), raw)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	// The decoder checks all of TOML's rules but forgets the lines, and the parser under it does the reverse.
	if err := toml.Unmarshal(text, new(map[string]any)); err != nil {
		syntax, ok := errors.AsType[*toml.DecodeError](err)
		if !ok {
			return fmt.Errorf("%s: %w", name, err)
		}
		line, _ := syntax.Position()
		source := strings.TrimSpace(strings.Split(string(text), "\n")[line-1])
		return fmt.Errorf("%s:%d: %.60q: %w", name, line, source, err)
	}
	r := fileReader{tables: tables}
	r.parser.Reset(text)
	if err := r.read(); err != nil {
		return fmt.Errorf("%s:%d: %w", name, r.parser.Shape(r.lastKey).Start.Line, err)
	}
	return nil
}

type fileReader struct {
	parser  unstable.Parser
	tables  []Table
	lastKey unstable.Range
}

func (r *fileReader) read() (err error) {
	var heading []string
	for err == nil && r.parser.NextExpression() {
		if node := r.parser.Expression(); node.Kind == unstable.KeyValue {
			err = r.assign(heading, node)
		} else {
			heading = r.extend(nil, node)
			_, err = r.table(strings.Join(heading, "."))
		}
	}
	return err
}

// extend adds the parts of a node's key to a path.
func (r *fileReader) extend(path []string, node *unstable.Node) []string {
	path = slices.Clone(path)
	for part := node.Key(); part.Next(); {
		path, r.lastKey = append(path, string(part.Node().Data)), part.Node().Raw
	}
	return path
}

func (r *fileReader) table(name string) (Table, error) {
	var names []string
	for _, t := range r.tables {
		if t.Name == name {
			return t, nil
		}
		names = append(names, t.Name)
	}
	return Table{}, Unknown("table", name, names)
}

func (r *fileReader) assign(path []string, node *unstable.Node) error {
	path, value := r.extend(path, node), node.Value()
	if len(path) == 1 {
		return r.assignOutsideTables(path, value)
	}
	t, err := r.table(path[0])
	if err != nil {
		return err
	}
	key, text := strings.Join(path[1:], "."), string(value.Data)
	switch value.Kind {
	case unstable.Array, unstable.InlineTable:
		return fmt.Errorf("%s must be a single value", key)
	case unstable.Integer:
		// The decoder has checked its syntax, which is part of Go's.
		n, _ := strconv.ParseInt(text, 0, 64)
		text = strconv.FormatInt(n, 10)
	}
	return t.Set(key, text)
}

// assignOutsideTables allows only a whole table, as in `jit = {inline = false}`.
func (r *fileReader) assignOutsideTables(path []string, value *unstable.Node) error {
	if value.Kind != unstable.InlineTable {
		var headings []string
		for _, t := range r.tables {
			headings = append(headings, "["+t.Name+"]")
		}
		return fmt.Errorf("%q must stand under %s", path[0], strings.Join(headings, " or "))
	}
	for entry := value.Children(); entry.Next(); {
		if entry.Node().Kind != unstable.KeyValue {
			continue
		}
		if err := r.assign(path, entry.Node()); err != nil {
			return err
		}
	}
	return nil
}
