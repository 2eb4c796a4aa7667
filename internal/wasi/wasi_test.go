package wasi

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/rawvm/rawvm/internal/state"
	"github.com/rawvm/rawvm/internal/wasm"
)

// WASI's error numbers.
const (
	errFault    = 21
	errIsDir    = 31
	errLoop     = 32
	errNoSys    = 52
	errNotDir   = 54
	errPerm     = 63
	errReadOnly = 69
)

// Places in the guest's memory. Texts go from texts up.
const (
	result = 0
	vector = 64
	texts  = 1024
	buffer = 32768
)

// guest calls WASI as a program would.
type guest struct {
	*testing.T
	system *System
	memory *state.Memory
	next   uint64
}

func newGuest(t *testing.T, c Config) *guest {
	t.Helper()
	memory, err := state.NewMemory(wasm.Limits{Min: 1, Max: 4, HasMax: true}, state.MaxMemoryBytes)
	if err != nil {
		t.Fatal(err)
	}
	system, err := New(c, memory)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := system.Close(); err != nil {
			t.Error(err)
		}
		memory.Release()
	})
	return &guest{t, system, memory, texts}
}

// try passes an int or uint64 as it is, and a string as its address and length.
func (g *guest) try(ctx context.Context, name string, args ...any) (uint64, error) {
	var slots []uint64
	for _, arg := range args {
		switch arg := arg.(type) {
		case int:
			slots = append(slots, uint64(arg))
		case uint64:
			slots = append(slots, arg)
		case string:
			slots = append(slots, g.next, uint64(len(arg)))
			g.next += uint64(copy(g.memory.Bytes[g.next:], arg))
		}
	}
	f, _ := Lookup(name)
	if len(slots) != len(f.Type.Params) {
		g.Fatalf("%s takes %v, not %d arguments", name, f.Type, len(slots))
	}
	err := g.system.Call(ctx, f, slots)
	return slots[0], err
}

func (g *guest) expect(want uint64, name string, args ...any) {
	g.Helper()
	if errno, err := g.try(g.Context(), name, args...); errno != want || err != nil {
		g.Errorf("%s%v gave %d, %v; want %d", name, args, errno, err, want)
	}
}

func (g *guest) word(address int) uint64 {
	return uint64(binary.LittleEndian.Uint32(g.memory.Bytes[address:]))
}

func (g *guest) setVector(address, length int) {
	binary.LittleEndian.PutUint64(g.memory.Bytes[vector:], uint64(length)<<32|uint64(address))
}

func (g *guest) write(fd uint64, text string) {
	g.Helper()
	g.setVector(buffer, copy(g.memory.Bytes[buffer:], text))
	g.expect(0, "fd_write", fd, vector, 1, result)
}

func (g *guest) read(fd uint64, n int) string {
	g.Helper()
	g.setVector(buffer, n)
	g.expect(0, "fd_read", fd, vector, 1, result)
	return string(g.memory.Bytes[buffer:][:g.word(result)])
}

// subscribe writes subscriptions for poll_oneoff at buffer: a timeout, then a read of standard input.
func (g *guest) subscribe(timeout time.Duration) {
	const size, tag, timeoutField, tagRead = 48, 8, 24, 1
	clear(g.memory.Bytes[buffer:][:2*size])
	binary.LittleEndian.PutUint64(g.memory.Bytes[buffer+timeoutField:], uint64(timeout))
	g.memory.Bytes[buffer+size+tag] = tagRead
}

func (g *guest) clock(id int) time.Duration {
	g.expect(0, "clock_time_get", id, 0, result)
	return time.Duration(binary.LittleEndian.Uint64(g.memory.Bytes[result:]))
}

func (g *guest) random() string {
	g.expect(0, "random_get", buffer, 16)
	return string(g.memory.Bytes[buffer:][:16])
}

func TestArgumentsEnvironmentAndStreams(t *testing.T) {
	var stdout, stderr bytes.Buffer
	g := newGuest(t, Config{
		Args: []string{"app", "", "b c"}, Env: []string{"A=1=2"},
		Stdin: strings.NewReader("input"), Stdout: &stdout, Stderr: &stderr,
	})
	for name, want := range map[string]string{"args_get": "app\x00\x00b c\x00", "environ_get": "A=1=2\x00"} {
		g.expect(0, name, vector, buffer)
		if got := string(g.memory.Bytes[buffer:][:len(want)]); got != want {
			t.Errorf("%s wrote %q, want %q", name, got, want)
		}
	}
	g.write(1, g.read(0, 2))
	g.write(2, g.read(0, 100))
	if rest := g.read(0, 100); stdout.String() != "in" || stderr.String() != "put" || rest != "" {
		t.Errorf("read %q, %q and %q", &stdout, &stderr, rest)
	}
}

func TestGrowthIsMirrored(t *testing.T) {
	g := newGuest(t, Config{})
	g.expect(errFault, "random_get", wasm.PageSize, 16)
	g.memory.Grow(2)
	g.expect(0, "random_get", 3*wasm.PageSize-16, 16)
	if bytes.Equal(g.memory.Bytes[3*wasm.PageSize-16:], make([]byte, 16)) {
		t.Error("nothing was written to the new page")
	}
}

func TestInstanceWithoutMemory(t *testing.T) {
	system, err := New(Config{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer system.Close()
	(&guest{T: t, system: system}).expect(errFault, "random_get", 0, 1)
}

func TestExitIsTypedAndLeavesTheMemory(t *testing.T) {
	g := newGuest(t, Config{})
	g.memory.Bytes[9] = 9
	_, exited := g.try(t.Context(), "proc_exit", 7)
	_, later := g.try(t.Context(), "random_get", 0, 16)
	for _, err := range []error{exited, later} {
		if exit, ok := errors.AsType[*ExitError](err); !ok || exit.Code != 7 {
			t.Errorf("got %v, want exit status 7", err)
		}
	}
	if g.memory.Bytes[9] != 9 {
		t.Error("the memory changed")
	}
}

func TestPanicOfWASIIsAnError(t *testing.T) {
	// The size of this many subscriptions wraps to zero.
	errno, err := newGuest(t, Config{}).try(t.Context(), "poll_oneoff", 0, 0, 1<<28, result)
	if _, ok := errors.AsType[*PanicError](err); !ok && errno != errFault {
		t.Errorf("got %d, %v", errno, err)
	}
}

func TestWaitsEndWithTheContext(t *testing.T) {
	source, sink := io.Pipe()
	g := newGuest(t, Config{Stdin: source})
	cause := errors.New("enough")
	g.setVector(buffer, 4)
	g.subscribe(time.Hour)
	for name, args := range map[string][]any{"fd_read": {0, vector, 1, result}, "poll_oneoff": {buffer, texts, 2, result}} {
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Millisecond, cause)
		if _, err := g.try(ctx, name, args...); !errors.Is(err, cause) {
			t.Errorf("%s gave %v", name, err)
		}
		if _, err := g.try(ctx, "poll_oneoff", buffer, texts, 1, result); !errors.Is(err, cause) {
			t.Errorf("a sleep gave %v", err)
		}
		cancel()
	}
	go io.WriteString(sink, "late") //nolint:errcheck // the read below checks it
	if got := g.read(0, 4); got != "late" {
		t.Errorf("the next read gave %q", got)
	}
}

func TestPollWaitsForInput(t *testing.T) {
	source, sink := io.Pipe()
	g := newGuest(t, Config{Stdin: source})
	events := func(timeout time.Duration) uint64 {
		g.subscribe(timeout)
		g.expect(0, "poll_oneoff", buffer, texts, 2, result)
		return g.word(result)
	}
	if n := events(0); n != 1 {
		t.Errorf("%d events without input, want only the clock's", n)
	}
	if _, err := io.WriteString(sink, "x"); err != nil {
		t.Fatal(err)
	}
	if n, text := events(time.Hour), g.read(0, 9); n != 2 || text != "x" {
		t.Errorf("%d events and %q with input", n, text)
	}
}

func TestGuestCannotMakeStreamsNonBlocking(t *testing.T) {
	const nonBlocking = 4
	source, sink, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer source.Close()
	defer sink.Close()
	g := newGuest(t, Config{Stdin: source, Stdout: sink, Stderr: sink})
	for fd := range 3 {
		g.expect(errNoSys, "fd_fdstat_set_flags", fd, nonBlocking)
	}
}

func TestTerminalsAreCharacterDevices(t *testing.T) {
	g := newGuest(t, Config{Stdout: io.Discard, Stderr: io.Discard})
	g.system.terminals[1] = true
	for fd, want := range map[int]bool{1: true, 2: false} {
		g.expect(0, "fd_fdstat_get", fd, buffer)
		// This is the test of C's isatty.
		if got := g.memory.Bytes[buffer] == 2 && g.word(buffer+8)&0x24 == 0; got != want {
			t.Errorf("isatty(%d) is %v", fd, got)
		}
	}
}

func TestClocksAndRandomnessAreRealByDefault(t *testing.T) {
	a, b := newGuest(t, Config{}), newGuest(t, Config{})
	if a.random() == b.random() {
		t.Error("two guests drew the same bytes")
	}
	if now := time.Unix(0, int64(a.clock(0))); time.Since(now).Abs() > time.Minute {
		t.Errorf("the guest's time is %v", now)
	}
}

func TestDeterministicGuestsSeeTheSame(t *testing.T) {
	a := newGuest(t, Config{Deterministic: true, Stdin: strings.NewReader("abcdef")})
	b := newGuest(t, Config{Deterministic: true, Stdin: iotest.OneByteReader(strings.NewReader("abcdef"))})
	if a.random() != b.random() || a.clock(0) != b.clock(0) || a.read(0, 4) != b.read(0, 4) || a.read(0, 4) != b.read(0, 4) {
		t.Error("two guests saw different things")
	}
	before := a.clock(1)
	a.subscribe(time.Hour)
	a.expect(0, "poll_oneoff", buffer, texts, 1, result)
	if slept := a.clock(1) - before; slept != time.Hour+time.Microsecond {
		t.Errorf("an hour's sleep took %v", slept)
	}
}

func TestOtherHostModules(t *testing.T) {
	ctx := t.Context()
	r := wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfigInterpreter())
	defer r.Close(ctx)
	oops := errors.New("oops")
	host := must(r.NewHostModuleBuilder("env").
		NewFunctionBuilder().WithFunc(func(x int32) int32 { return -x }).Export("negate").
		NewFunctionBuilder().WithFunc(func() { panic(oops) }).Export("fail").
		NewFunctionBuilder().WithFunc(func(m context.Context, guest api.Module, pages uint32) uint32 {
		address := must(guest.ExportedFunction("allocate").Call(m))[0]
		guest.Memory().WriteByte(uint32(address), 42)
		before, _ := guest.Memory().Grow(pages)
		return before
	}).Export("grow").Compile(ctx)).ExportedFunctions()

	g := newGuest(t, Config{})
	g.system.Exports = func(string) (Export, bool) {
		return Export{&wasm.FuncType{Results: []wasm.ValType{wasm.I32}}, func(_ context.Context, slots []uint64) error {
			before, _ := g.memory.Grow(1)
			slots[0] = before * wasm.PageSize
			return nil
		}}, true
	}
	call := func(name string, arg uint64) (uint64, error) {
		slots := []uint64{arg}
		err := g.system.Call(ctx, must(Adapt(host[name])), slots)
		return slots[0], err
	}
	if got, err := call("negate", 1); got != math.MaxUint32 || err != nil {
		t.Errorf("negate gave %#x, %v", got, err)
	}
	if _, err := call("fail", 0); !errors.Is(err, oops) {
		t.Errorf("fail gave %v", err)
	}
	if got, err := call("grow", 1); got != 2 || err != nil || g.memory.Pages() != 3 || g.memory.Bytes[wasm.PageSize] != 42 {
		t.Errorf("grow gave %d, %v and left %d pages", got, err, g.memory.Pages())
	}
	if got, err := call("grow", 1); got != 0 || err != nil || g.memory.Pages() != 4 {
		t.Errorf("growth past the maximum gave %d, %v and left %d pages", got, err, g.memory.Pages())
	}
}

func BenchmarkNew(b *testing.B) {
	for b.Loop() {
		must(New(Config{}, nil)).Close()
	}
}

func BenchmarkCall(b *testing.B) {
	system := must(New(Config{}, must(state.NewMemory(wasm.Limits{Min: 1}, wasm.PageSize))))
	defer system.Close()
	f, _ := Lookup("args_sizes_get")
	slots := make([]uint64, 2)
	for b.Loop() {
		if err := system.Call(b.Context(), f, slots); err != nil {
			b.Fatal(err)
		}
	}
}
