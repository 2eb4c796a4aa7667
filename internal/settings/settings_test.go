package settings

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

type knobs struct {
	Size      int    `toml:"cache-size" comment:"bytes in the cache"`
	Threshold uint64 `toml:"call-threshold" comment:"calls before compiling"`
	Inline    bool   `toml:"inline" comment:"inline callees"`
	Only      string `toml:"only" comment:"a pattern"`
}

func (k knobs) Validate() error {
	if k.Size < 0 {
		return errors.New("cache-size is negative")
	}
	return nil
}

func check(t *testing.T, input string, got, want knobs, err error, wantErr string) {
	t.Helper()
	if wantErr == "" && (err != nil || got != want) || wantErr != "" && (err == nil || !strings.Contains(err.Error(), wantErr)) {
		t.Errorf("%q gave %+v, %v; want %+v, %q", input, got, err, want, wantErr)
	}
}

func TestAssign(t *testing.T) {
	for _, c := range []struct {
		list string
		want knobs
		err  string
	}{
		{"cache-size=64KiB, inline=on,call-threshold=010", knobs{Size: 65536, Inline: true, Threshold: 10}, ""},
		{"only=a{1,2},b,inline=true", knobs{Only: "a{1,2},b", Inline: true}, ""},
		{"inlien=on", knobs{}, `unknown jit key "inlien"; the nearest is "inline"`},
		{"size=1", knobs{}, `the nearest is "cache-size"`},
		{"inline", knobs{}, "inline needs a value, as in inline=off"},
		{"inline=2", knobs{}, `inline must be on or off, not "2"`},
		{"call-threshold=-1", knobs{}, "call-threshold must be a whole number, 0 or more"},
		{"cache-size=1.5", knobs{}, "cache-size must be a whole number"},
		{"cache-size=-1", knobs{}, "cache-size is negative"},
	} {
		var got knobs
		err := Table{"jit", &got}.Assign(c.list)
		check(t, c.list, got, c.want, err, c.err)
	}
}

func read(t *testing.T, text string) (got knobs, err error) {
	name := filepath.Join(t.TempDir(), "f.toml")
	if err := os.WriteFile(name, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	err = ReadFile(name, Table{"jit", &got}, Table{"machine", new(knobs)})
	return got, err
}

func TestReadFile(t *testing.T) {
	const windows = "# caf\u00e9\r\n[jit]\r\ninline = true\r\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		text string
		want knobs
		err  string
	}{
		{"[jit]\ncache-size = 0x1_0\ninline = 'on'\n[machine]\ncache-size = 3", knobs{Size: 16, Inline: true}, ""},
		{"jit.cache-size = '1KiB'", knobs{Size: 1024}, ""},
		{`jit = {only = "a\\.b"}`, knobs{Only: `a\.b`}, ""},
		{"\ufeff" + windows, knobs{Inline: true}, ""},
		{utf16, knobs{Inline: true}, ""},
		{strings.Replace(windows, "\u00e9", "\xe9", 1), knobs{Inline: true}, ""},
		{"[jit]\n\ncall_threshold = 1", knobs{}, `f.toml:3: unknown jit key "call_threshold"; the nearest is "call-threshold"`},
		{"\n[machin]", knobs{}, `f.toml:2: unknown table "machin"; the nearest is "machine"`},
		{"inline = true", knobs{}, `f.toml:1: "inline" must stand under [jit] or [machine]`},
		{"[jit]\r\ncache-size = true", knobs{}, `f.toml:2: cache-size must be a whole number, not "true"`},
		{"[jit]\ncache-size = -1", knobs{}, "f.toml:2: cache-size is negative"},
		{"[jit]\nonly = ['a']", knobs{}, "f.toml:2: only must be a single value"},
		{"[jit]\ninline = true\ninline = false", knobs{}, "f.toml:3:"},
		{"[jit]\ninline = off", knobs{}, `f.toml:2: "inline = off"`},
	} {
		got, err := read(t, c.text)
		check(t, c.text, got, c.want, err, c.err)
	}
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	want := knobs{Size: 3, Threshold: 7, Inline: true, Only: `^it's "\d"`}
	var text strings.Builder
	if err := WriteTOML(&text, Table{"jit", &want}, Table{"machine", new(knobs)}); err != nil {
		t.Fatal(err)
	}
	got, err := read(t, text.String())
	check(t, text.String(), got, want, err, "")
	if !strings.Contains(text.String(), "# bytes in the cache\n") {
		t.Errorf("no help in:\n%s", &text)
	}
}

func TestNearestOfTwoLongerNames(t *testing.T) {
	if err := Unknown("key", "inlin", []string{"inline-size", "inline"}); !strings.HasSuffix(err.Error(), `"inline"`) {
		t.Error(err)
	}
}
