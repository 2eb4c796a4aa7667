package amd64

import (
	"fmt"
	"unsafe"

	"github.com/rawvm/rawvm/internal/execmem"
	"github.com/rawvm/rawvm/internal/op"
)

// slackWords lie below the stack's limit. They have room for a small frame, for that of a callee which does not
// poll, and for a record.
const slackWords = 4 * smallFrameWords

// thread is a stack on which generated code runs, and that code. A record is named by its index in the stack.
type thread struct {
	*routines
	control *control
	// words is the control block and what follows it.
	words []uint64
	stack []uint64
	pool  execmem.Pool
}

func (t *thread) open(words int32, stackBytes uint64) (err error) {
	if t.routines, err = sharedRoutines(); err != nil {
		return err
	}
	if t.stack, err = mapStack(slackWords + stackBytes/8); err != nil {
		return fmt.Errorf("cannot reserve a stack of %d bytes: %w", stackBytes, err)
	}
	t.words = make([]uint64, words)
	t.control = (*control)(unsafe.Pointer(&t.words[0]))
	t.control.exit, t.control.copy, t.control.fill = t.exit, t.copy, t.fill
	t.resetLimit()
	return nil
}

func (t *thread) close() {
	t.pool.Close()
	unmapStack(t.stack)
	t.stack = nil
}

func (t *thread) addressOf(word int) uintptr { return uintptr(unsafe.Pointer(&t.stack[word])) }

func (t *thread) resetLimit() { t.control.limit.Store(uint64(t.addressOf(slackWords))) }

// prepare makes a record, below the word top, that calls code. It fails if the stack is exhausted.
func (t *thread) prepare(top int, code *Code, args []uint64) (record int, ok bool) {
	above := top - int(code.stackWords)
	if above < slackWords {
		return 0, false
	}
	record = above - 1 - aboveWord
	t.stack[record+returnWord], t.stack[above-1] = uint64(code.address), uint64(t.finish)
	writeValues(args, code.params, t.stack[record:], t.stack[above:])
	return record, true
}

// run continues from a record, and returns the one with which the code stops.
func (t *thread) run(record int) int {
	t.control.record = t.addressOf(record)
	execute(t.control, t.resume)
	return int(t.control.record-t.addressOf(0)) / 8
}

func (t *thread) returnAddress(record int) uintptr { return uintptr(t.stack[record+returnWord]) }

func (t *thread) read(slots []uint64, types []op.Type, record int) []uint64 {
	return readValues(slots[:0], types, t.stack[record:])
}
