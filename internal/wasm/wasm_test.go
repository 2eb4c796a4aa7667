package wasm

import (
	"math"
	"strings"
	"testing"
)

func readerOf(b string) *Reader {
	r := NewReader([]byte(b), 0, uint32(len(b)), Wasm2)
	return &r
}

func checkError(t *testing.T, r *Reader, input, want string) {
	t.Helper()
	switch err := r.Err(); {
	case want == "" && (err != nil || r.Len() != 0):
		t.Errorf("% x: error %v with %d bytes left", input, err, r.Len())
	case want != "" && (err == nil || !strings.Contains(err.Error(), want)):
		t.Errorf("% x: error %v, want %q", input, err, want)
	}
}

func TestNumbers(t *testing.T) {
	u32 := func(r *Reader) int64 { return int64(r.U32()) }
	s32 := func(r *Reader) int64 { return int64(r.S32()) }
	u64 := func(r *Reader) int64 { return int64(r.U64()) }
	nine := func(b string) string { return strings.Repeat(b, 9) }
	for _, c := range []struct {
		read  func(*Reader) int64
		input string
		want  int64
		err   string
	}{
		{u32, "\x7f", 127, ""},
		{u32, "\x83\x80\x80\x80\x00", 3, ""},
		{u32, "\xff\xff\xff\xff\x0f", math.MaxUint32, ""},
		{u32, "\xff\xff\xff\xff\x1f", 0, "too large"},
		{u32, "\x80\x80\x80\x80\x80\x00", 0, "too long"},
		{u32, "\x80", 0, "unexpected end"},
		{s32, "\x7f", -1, ""},
		{s32, "\x80\x80\x80\x80\x78", math.MinInt32, ""},
		{s32, "\xff\xff\xff\xff\x07", math.MaxInt32, ""},
		{s32, "\xff\xff\xff\xff\x0f", 0, "too large"},
		{s32, "\x80\x80\x80\x80\x70", 0, "too large"},
		{(*Reader).S33, "\xff\xff\xff\xff\x0f", math.MaxUint32, ""},
		{(*Reader).S64, nine("\x80") + "\x7f", math.MinInt64, ""},
		{(*Reader).S64, nine("\xff") + "\x00", math.MaxInt64, ""},
		{(*Reader).S64, nine("\xff") + "\x01", 0, "too large"},
		{u64, nine("\xff") + "\x01", -1, ""},
		{u64, nine("\xff") + "\x02", 0, "too large"},
	} {
		r := readerOf(c.input)
		if got := c.read(r); got != c.want {
			t.Errorf("% x: got %d, want %d", c.input, got, c.want)
		}
		checkError(t, r, c.input, c.err)
	}
}

func TestValueTypes(t *testing.T) {
	for _, c := range []struct{ input, want, err string }{
		{"\x7b", "v128", ""},
		{"\x70", "funcref", ""},
		{"\x6f", "externref", ""},
		{"\x6e", "", "garbage collection"},
		{"\x69", "", "exceptions"},
		{"\x64\x00", "", "typed function references"},
		{"\x40", "", "malformed value type 0x40"},
		{"", "", "unexpected end"},
	} {
		r := readerOf(c.input)
		if got := r.ValType().String(); c.err == "" && got != c.want {
			t.Errorf("% x: got %s, want %s", c.input, got, c.want)
		}
		checkError(t, r, c.input, c.err)
	}
}

func TestPartEndsWhereItsLengthSays(t *testing.T) {
	r := readerOf("\x01\x80\x05")
	part := r.Part()
	part.U32()
	if err := part.Err(); err == nil || err.Offset != 1 {
		t.Errorf("reading past a part gave %v", err)
	}
	if got := r.Byte(); got != 5 {
		t.Errorf("the byte after the part is %d", got)
	}
}

func TestEscape(t *testing.T) {
	if got, want := Escape("é'\x1b[2J\n\u202e"), `é'\x1b[2J\n\u202e`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
