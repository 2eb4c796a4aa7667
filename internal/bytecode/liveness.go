package bytecode

import (
	"errors"
	"iter"
	"math/bits"
	"slices"

	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/wasm"
)

// SlotSet is a set of a frame's slots. It names a v128 by its first slot alone.
type SlotSet []uint64

// Has reports whether a slot is in the set.
func (s SlotSet) Has(slot Slot) bool { return s[slot/64]>>(slot%64)&1 != 0 }

// All gives the slots in rising order.
func (s SlotSet) All() iter.Seq[Slot] {
	return func(yield func(Slot) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(Slot(i*64 + bits.TrailingZeros64(word))) {
					return
				}
			}
		}
	}
}

func (s SlotSet) add(slot Slot)    { s[slot/64] |= 1 << (slot % 64) }
func (s SlotSet) remove(slot Slot) { s[slot/64] &^= 1 << (slot % 64) }

// Live says which slots of a function may be read before they are next written.
//
// It follows a threaded jump (see Threaded) straight to where it ends up, or else in a function compiled from Go
// every local would be live everywhere. Slots that are live at the dispatch loop's header may therefore be dead
// before such a jump. On that path nothing reads them, and any value serves.
type Live struct {
	m *wasm.Module
	f *Func
	// starts holds the first pc of each block and then the end of the code. block gives each pc's block.
	starts, block []uint32
	// sets holds the slots live at the start of each block, in words words each.
	sets  []uint64
	words int
}

// The limits on an analysis, in words kept and in words and instructions visited.
const (
	maxLiveWords = 1 << 24
	maxLiveWork  = 1 << 29
)

// ErrTooComplex says that a function has too many blocks and slots to analyse.
var ErrTooComplex = errors.New("too many blocks and slots for liveness analysis")

// Liveness analyses a function of a program. Its only error is ErrTooComplex.
func Liveness(p *Program, f *Func) (*Live, error) {
	l := &Live{m: p.Module, f: f, words: int(f.FrameSlots/64 + 1)}
	l.findBlocks()
	blocks, edges := len(l.starts)-1, 0
	for _, targets := range f.Switches {
		edges += len(targets)
	}
	sweep := uint64(len(f.Code)) + uint64(2*blocks+edges)*uint64(l.words)
	if uint64(blocks)*uint64(l.words) > maxLiveWords {
		return nil, ErrTooComplex
	}
	l.sets = make([]uint64, blocks*l.words)
	live := make(SlotSet, l.words)
	// Jumps go forward except to a loop's header, so each sweep from the end settles one more level of loops.
	for work, changed := sweep, true; changed; work += sweep {
		if work > maxLiveWork {
			return nil, ErrTooComplex
		}
		changed = false
		for _, start := range slices.Backward(l.starts[:blocks]) {
			if l.scan(live, start); !slices.Equal(live, l.entry(start)) {
				copy(l.entry(start), live)
				changed = len(f.Loops) > 0
			}
		}
	}
	return l, nil
}

// At gives the slots that are live just before the instruction at pc. The caller must not change the set.
// It costs nothing at the start of a block, and otherwise a scan from the block's end.
func (l *Live) At(pc uint32) SlotSet {
	if l.StartsBlock(pc) {
		return l.entry(pc)
	}
	live := make(SlotSet, l.words)
	l.scan(live, pc)
	return live
}

// StartsBlock reports whether pc is the first, a jump's target, or follows a jump, Switch, Return or Unreachable.
func (l *Live) StartsBlock(pc uint32) bool { return l.starts[l.block[pc]] == pc }

// Threaded reports whether the instruction at pc is a Jump to a loop that opens with a Switch on a slot that was
// set to a constant just before. If so, it gives the pc that the Switch will choose.
func (l *Live) Threaded(pc uint32) (uint32, bool) {
	if l.StartsBlock(pc) {
		return 0, false
	}
	table, entry, ok := l.f.Dispatch(pc)
	if !ok {
		return 0, false
	}
	return l.f.Switches[table][entry], true
}

// Dispatch gives the entry of Switches[table] that is chosen when the instruction before pc sets the index of a
// Switch that opens a loop, and the one at pc jumps to that loop. Other jumps may lead straight to pc.
func (f *Func) Dispatch(pc uint32) (table, entry uint32, ok bool) {
	jump := &f.Code[pc]
	if jump.Kind != Jump || pc == 0 || f.Code[jump.Imm].Kind != Loop {
		return 0, 0, false
	}
	set, dispatch := &f.Code[pc-1], &f.Code[jump.Imm+1]
	if set.Kind != Const || dispatch.Kind != Switch || dispatch.A != set.Dst {
		return 0, 0, false
	}
	return dispatch.C, uint32(min(set.Imm, uint64(len(f.Switches[dispatch.C])-1))), true
}

func (l *Live) findBlocks() {
	code := l.f.Code
	l.block = make([]uint32, len(code)+1)
	const starts = 1
	l.block[0] = starts
	for pc := range code {
		in := &code[pc]
		if in.Kind.jumps() {
			l.block[in.Imm] = starts
		}
		if in.Kind.jumps() || !in.Kind.FallsThrough() {
			l.block[pc+1] = starts
		}
	}
	for _, targets := range l.f.Switches {
		for _, pc := range targets {
			l.block[pc] = starts
		}
	}
	for pc, mark := range l.block {
		if mark == starts {
			l.starts = append(l.starts, uint32(pc))
		}
		l.block[pc] = uint32(len(l.starts) - 1)
	}
}

// entry is the set of the block that starts at pc.
func (l *Live) entry(pc uint32) SlotSet { return l.sets[int(l.block[pc])*l.words:][:l.words:l.words] }

// scan computes the slots live at a pc from the sets of its block's successors.
func (l *Live) scan(live SlotSet, from uint32) {
	clear(live)
	join := func(pc uint32) {
		for i, word := range l.entry(pc) {
			live[i] |= word
		}
	}
	end := l.starts[l.block[from]+1]
	last := &l.f.Code[end-1]
	if target, ok := l.Threaded(end - 1); ok {
		join(target)
		live.add(l.f.Code[end-2].Dst)
	} else if last.Kind.jumps() {
		join(uint32(last.Imm))
	} else if last.Kind == Switch {
		for _, target := range l.f.Switches[last.C] {
			join(target)
		}
	}
	if last.Kind.FallsThrough() {
		join(end)
	}
	for pc := end; pc > from; pc-- {
		l.transfer(live, &l.f.Code[pc-1])
	}
}

// transfer turns the slots live after an instruction into those live before it.
func (l *Live) transfer(live SlotSet, in *Instr) {
	if in.Kind.HasDst() {
		live.remove(in.Dst)
	}
	switch in.Kind {
	case Call:
		live.passCall(in.A, l.m.Signature(uint32(in.Imm)))
	case CallIndirect:
		live.passCall(in.A, &l.m.Types[l.f.IndirectCalls[in.C].Type].Func)
		live.add(in.B)
	case Request:
		site := &l.f.Requests[in.Imm]
		live.passThrough(in.A, site.Params, site.Results)
	case Return:
		live.passThrough(in.A, l.f.Results, nil)
	default:
		operands := [...]Slot{in.A, in.B, in.C}
		for _, slot := range operands[:in.arity()] {
			live.add(slot)
		}
	}
}

func (s SlotSet) passCall(first Slot, typ *wasm.FuncType) {
	s.passThrough(first, wasm.Reprs(typ.Params), wasm.Reprs(typ.Results))
}

// passThrough accounts for an instruction whose arguments and results start at a slot.
func (s SlotSet) passThrough(first Slot, params, results []op.Type) {
	for slot := range Slot(op.Slots(results)) {
		s.remove(first + slot)
	}
	for _, typ := range params {
		s.add(first)
		first += Slot(typ.Slots())
	}
}

// arity is how many of A, B and C an instruction reads, apart from calls, requests and returns.
func (in *Instr) arity() int {
	switch in.Kind {
	case Compute:
		return len(in.Op.Info().Args)
	case Move, ComputeImm, Load, GlobalSet, JumpIf, JumpIfZero, Switch:
		return 1
	case Store:
		return 2
	case Select, MemoryCopy, MemoryFill:
		return 3
	}
	return 0
}
