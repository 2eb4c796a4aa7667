package wasi

import (
	"errors"
	"io"
	"os"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental/sys"
	"golang.org/x/term"
)

// withStreams never hands wazero an *os.File, whose descriptor a Go guest would leave non-blocking for every
// other process that shares it.
func (s *System) withStreams(config wazero.ModuleConfig, c Config) wazero.ModuleConfig {
	if !c.Deterministic {
		s.terminals = [...]bool{isTerminal(c.Stdin), isTerminal(c.Stdout), isTerminal(c.Stderr)}
	}
	if c.Stdin != nil {
		config = config.WithStdin(&input{system: s, source: c.Stdin, steady: c.Deterministic && !isTerminal(c.Stdin)})
	}
	if c.Stdout != nil {
		config = config.WithStdout(struct{ io.Writer }{c.Stdout})
	}
	if c.Stderr != nil {
		config = config.WithStderr(struct{ io.Writer }{c.Stderr})
	}
	return config
}

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// markTerminal amends the answer of fd_fdstat_get. wazero calls every wrapped stream a block device, and C's
// library would then hold back a program's lines and prompts until it exits.
func (s *System) markTerminal(fd, address, errno uint64) {
	const (
		blockDevice, characterDevice = 1, 2
		rightsOffset                 = 8
		rightSeek, rightTell         = 1 << 2, 1 << 5
	)
	if errno != 0 || fd >= uint64(len(s.terminals)) || !s.terminals[fd] {
		return
	}
	if stat := s.memory.Bytes[address:]; stat[0] == blockDevice {
		stat[0] = characterDevice
		stat[rightsOffset] &^= rightSeek | rightTell
	}
}

// input is a standard input whose waits end with the context of the call. A read of the source cannot be
// stopped, so it runs in a goroutine and into a buffer of its own; what it brings late is kept for the next call.
type input struct {
	system *System
	source io.Reader
	// steady makes every read full and every poll succeed, so that nothing depends on when bytes arrive.
	steady bool

	buffer []byte
	// reading is not nil while a read is under way, and gives its outcome.
	reading chan chunk
	unread  chunk
}

type chunk struct {
	bytes []byte
	err   error
}

const (
	maxRead  = 1 << 20
	pollRead = 1 << 10
)

func (in *input) Read(p []byte) (int, error) {
	if !in.await(min(len(p), maxRead), nil) {
		return 0, sys.EINTR
	}
	if len(in.unread.bytes) == 0 {
		// A terminal has more to give after an end of file, so an error is reported once.
		err := in.unread.err
		in.unread.err = nil
		return 0, err
	}
	n := copy(p, in.unread.bytes)
	in.unread.bytes = in.unread.bytes[n:]
	return n, nil
}

// Poll reports whether a read would not wait. A negative timeout is none.
func (in *input) Poll(flag sys.Pflag, timeoutMillis int32) (bool, sys.Errno) {
	if flag != sys.POLLIN {
		return false, sys.ENOTSUP
	}
	if in.steady {
		return true, 0
	}
	var timeout <-chan time.Time
	if timeoutMillis >= 0 {
		// Even input that is ready takes a moment to fetch.
		timeout = time.After(max(time.Duration(timeoutMillis)*time.Millisecond, time.Millisecond))
	}
	return in.await(pollRead, timeout), 0
}

// await waits until there is something unread, asking the source for at most size bytes.
func (in *input) await(size int, timeout <-chan time.Time) bool {
	if len(in.unread.bytes) > 0 || in.unread.err != nil {
		return true
	}
	if in.reading == nil {
		if len(in.buffer) < size {
			in.buffer = make([]byte, size)
		}
		in.reading = make(chan chunk, 1)
		go in.fetch(in.buffer[:size], in.reading)
	}
	select {
	case in.unread = <-in.reading:
		in.reading = nil
		return true
	case <-timeout:
	case <-in.system.ctx.Done():
		in.system.interrupted = true
	}
	return false
}

func (in *input) fetch(buffer []byte, done chan<- chunk) {
	atLeast := 1
	if in.steady {
		atLeast = len(buffer)
	}
	n, err := io.ReadAtLeast(in.source, buffer, atLeast)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = io.EOF
	}
	done <- chunk{buffer[:n], err}
}
