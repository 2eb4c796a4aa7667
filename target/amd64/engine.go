package amd64

import (
	"cmp"
	"math"
	"slices"
	"unsafe"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/state"
	"github.com/rawvm/rawvm/internal/trap"
	"github.com/rawvm/rawvm/target"
)

// Options configure an Engine.
type Options struct {
	// MaxStack bounds the bytes of compiled frames, over all activations.
	MaxStack uint64
}

// Engine compiles and runs the regions of one instance. Any goroutine may call Compile and Interrupt at any time.
type Engine struct {
	thread
	instance    *state.Instance
	activations []activation
	exitRecord  target.Exit
	// codes has all that was ever linked or entered, in order of address.
	codes  []*Code
	recent [recentSites]suspension
}

var _ target.Engine = (*Engine)(nil)

// activation is suspended in a record.
type activation struct {
	record int
	// awaits is what Resume must supply, and returns is what the oldest frame will give.
	awaits, returns []op.Type
	// empty says that there was no room for its first frame.
	empty bool
}

// suspension is the meaning of a return address.
type suspension struct {
	address uintptr
	code    *Code
	site    *site
}

const recentSites = 128

// New returns an engine for the instance, or the error of Available.
func New(inst *state.Instance, o Options) (*Engine, error) {
	e, m := &Engine{instance: inst}, inst.Module
	if err := e.open(functionWord(m, uint32(len(m.Funcs))), o.MaxStack); err != nil {
		return nil, err
	}
	e.control.globals, e.control.refBase = uintptr(unsafe.Pointer(unsafe.SliceData(inst.Globals))), inst.RefBase()
	if len(inst.Memories) > 0 {
		memory := inst.Memories[0]
		e.control.memory, e.control.memoryBase = uintptr(unsafe.Pointer(memory)), uintptr(unsafe.Pointer(unsafe.SliceData(memory.Bytes)))
	}
	for i, table := range inst.Tables {
		e.words[tableWord(uint32(i))] = uint64(uintptr(unsafe.Pointer(table)))
	}
	for fn := range uint32(len(m.Funcs)) {
		e.Link(fn, nil)
	}
	return e, nil
}

// Compile implements target.Engine.
func (e *Engine) Compile(f *ir.Func, options target.Options) (target.Code, error) {
	code, err := compile(f, e.instance.Module, &e.pool, options.Check)
	if err != nil {
		return nil, err
	}
	return code, nil
}

// Link implements target.Engine.
func (e *Engine) Link(fn uint32, code target.Code) {
	address := e.exit
	if code != nil {
		address = e.adopt(code).address
	}
	e.words[functionWord(e.instance.Module, fn)] = uint64(address)
}

func (e *Engine) adopt(compiled target.Code) *Code {
	code := compiled.(*Code)
	if !code.known {
		code.known = true
		e.codes = slices.Insert(e.codes, e.codesBelow(code.address), code)
	}
	return code
}

func (e *Engine) codesBelow(address uintptr) int {
	n, _ := slices.BinarySearchFunc(e.codes, address, func(c *Code, at uintptr) int { return cmp.Compare(c.address, at) })
	return n
}

func (e *Engine) suspendedAt(address uintptr) (*Code, *site) {
	s := &e.recent[address/4%recentSites]
	if s.address != address {
		code := e.codes[e.codesBelow(address)-1]
		*s = suspension{address, code, code.siteBefore(address)}
	}
	return s.code, s.site
}

func (e *Engine) newest() *activation { return &e.activations[len(e.activations)-1] }

// Enter implements target.Engine.
func (e *Engine) Enter(code target.Code, args []uint64) *target.Exit {
	top := len(e.stack)
	if len(e.activations) > 0 {
		top = e.newest().record
	}
	entered := e.adopt(code)
	record, ok := e.prepare(top, entered, args)
	e.activations = append(e.activations, activation{record: record, returns: entered.results, empty: !ok})
	if !ok {
		return e.trapped(trap.StackExhausted)
	}
	return e.proceed()
}

// Resume implements target.Engine.
func (e *Engine) Resume(results []uint64) *target.Exit {
	a := e.newest()
	writeValues(results, a.awaits, e.stack[a.record:], e.stack[a.record+aboveWord:])
	return e.proceed()
}

// Unwind implements target.Engine.
func (e *Engine) Unwind() { e.activations = e.activations[:len(e.activations)-1] }

// newExit starts the record of an exit, with no values.
func (e *Engine) newExit(kind target.ExitKind) *target.Exit {
	e.exitRecord = target.Exit{Kind: kind, Values: e.exitRecord.Values[:0]}
	return &e.exitRecord
}

func (e *Engine) trapped(cause trap.Kind) *target.Exit {
	exit := e.newExit(target.Trap)
	exit.Trap = cause
	return exit
}

// proceed runs the newest activation, and explains why it stopped.
func (e *Engine) proceed() *target.Exit {
	a := e.newest()
	a.record, a.awaits = e.run(a.record), nil
	address := e.returnAddress(a.record)
	if address == e.finished {
		exit := e.newExit(target.Return)
		exit.Values = e.read(exit.Values, a.returns, a.record)
		e.Unwind()
		return exit
	}
	switch code, s := e.suspendedAt(address); s.kind {
	case trapSite:
		return e.trapped(s.trap)
	case entrySite, pollSite:
		if a.record+aboveWord+code.wordsAbove(s)-int(code.frameWords) <= slackWords {
			return e.trapped(trap.StackExhausted)
		}
		e.resetLimit()
		return e.newExit(target.Poll)
	case leaveSite:
		return e.left(a, code, s.leave)
	default:
		return e.called(a, s)
	}
}

func (e *Engine) called(a *activation, s *site) *target.Exit {
	exit := e.newExit(target.Call)
	switch s.kind {
	case requestSite:
		exit.Kind, exit.Request = target.Request, s.call.request
	case indexedCallSite:
		exit.Func = uint32(e.stack[a.record+int(savedWord(calleeReg))])
	default:
		exit.Func = s.call.fn
	}
	exit.Values, a.awaits = e.read(exit.Values, s.call.args, a.record), s.call.results
	return exit
}

// left collects a snapshot's values, and moves the record up so that it stands for the return of the frame.
func (e *Engine) left(a *activation, code *Code, detail *leaveDetail) *target.Exit {
	exit := e.newExit(target.Leave)
	exit.Code, exit.Snapshot = code, detail.snapshot
	for _, at := range detail.values {
		words := e.stack[a.record:]
		if at.constant {
			words = code.constants
		}
		exit.Values = appendSlots(exit.Values, at.typ, words[at.word:])
	}
	a.record, a.awaits = a.record+1+int(code.frameWords), code.results
	if exit.Ended = e.returnAddress(a.record) == e.finish; exit.Ended {
		e.Unwind()
	}
	return exit
}

// Walk implements target.Engine.
func (e *Engine) Walk(activation int, positions []ir.Pos, limit int) []ir.Pos {
	a := e.activations[activation]
	for record := a.record; !a.empty && len(positions) < limit && e.returnAddress(record) != e.finish; {
		code, s := e.suspendedAt(e.returnAddress(record))
		positions = append(positions, s.pos)
		record += 1 + code.wordsAbove(s)
	}
	return positions
}

// Interrupt implements target.Engine.
func (e *Engine) Interrupt() { e.control.limit.Store(math.MaxUint64) }

// Close implements target.Engine.
func (e *Engine) Close() { e.close() }
