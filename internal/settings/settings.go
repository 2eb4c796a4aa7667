// Package settings reads and prints flat structs of settings, as key=value lists and as TOML.
//
// A field's `toml` tag is its key and its `comment` tag its help. Fields are integers, switches or strings.
package settings

import (
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

// Table is a struct of settings under a name.
type Table struct {
	Name string
	// Values points to the struct. Its Validate names the key that is wrong.
	Values interface{ Validate() error }
}

type field struct {
	key, help string
	value     reflect.Value
}

func (t Table) fields() (fields []field) {
	for f, value := range reflect.ValueOf(t.Values).Elem().Fields() {
		if key := f.Tag.Get("toml"); key != "" && key != "-" {
			fields = append(fields, field{key, f.Tag.Get("comment"), value})
		}
	}
	return fields
}

func (t Table) field(key string) (field, error) {
	var keys []string
	for _, f := range t.fields() {
		if f.key == key {
			return f, nil
		}
		keys = append(keys, f.key)
	}
	return field{}, Unknown(t.Name+" key", key, keys)
}

// Set gives a key the value that text spells.
func (t Table) Set(key, text string) error {
	f, err := t.field(key)
	if err != nil {
		return err
	}
	if expected := f.set(text); expected != "" {
		return fmt.Errorf("%s must be %s, not %q", key, expected, text)
	}
	return t.Values.Validate()
}

// Assign applies a list such as "inline=off,call-threshold=0".
func (t Table) Assign(list string) error {
	items := strings.Split(list, ",")
	for i := 0; i < len(items); i++ {
		key, text, hasValue := strings.Cut(items[i], "=")
		f, err := t.field(strings.TrimSpace(key))
		if err != nil {
			return err
		}
		if !hasValue {
			return fmt.Errorf("%s needs a value, as in %s=%s", f.key, f.key, f.text())
		}
		// A string may hold commas, so it runs on to the next assignment.
		for f.value.Kind() == reflect.String && i+1 < len(items) && !strings.Contains(items[i+1], "=") {
			i++
			text += "," + items[i]
		}
		if err := t.Set(f.key, strings.TrimSpace(text)); err != nil {
			return err
		}
	}
	return nil
}

// set says what was expected, if text is not that.
func (f field) set(text string) (expected string) {
	switch {
	case f.value.Kind() == reflect.String:
		f.value.SetString(text)
	case f.value.Kind() == reflect.Bool:
		on, ok := switchWords[strings.ToLower(text)]
		if !ok {
			return "on or off"
		}
		f.value.SetBool(on)
	case f.value.CanInt():
		n, err := strconv.ParseInt(plainNumber(text), 10, f.value.Type().Bits())
		if err != nil {
			return "a whole number"
		}
		f.value.SetInt(n)
	default:
		n, err := strconv.ParseUint(plainNumber(text), 10, f.value.Type().Bits())
		if err != nil {
			return "a whole number, 0 or more"
		}
		f.value.SetUint(n)
	}
	return ""
}

var switchWords = map[string]bool{"on": true, "true": true, "off": false, "false": false}

// plainNumber spells out a size such as 64KiB, and leaves other text alone.
func plainNumber(text string) string {
	if bytes, err := humanize.ParseBytes(text); err == nil && strings.HasSuffix(text, "B") {
		return strconv.FormatUint(bytes, 10)
	}
	return text
}

// text is the value as Assign takes it.
func (f field) text() string {
	switch {
	case f.value.Kind() != reflect.Bool:
		return fmt.Sprint(f.value)
	case f.value.Bool():
		return "on"
	}
	return "off"
}

// WriteHelp lists each key with its value and its help.
func (t Table) WriteHelp(w io.Writer) error {
	columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, f := range t.fields() {
		fmt.Fprintf(columns, "%s=%s\t%s\n", f.key, f.text(), f.help)
	}
	return columns.Flush()
}
