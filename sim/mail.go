package sim

// A pipeline of tiles passes millions of messages of one word, mostly long before they are needed. A region takes
// such a word if it has arrived, and sends one to the lead if there is room and nothing to wake. Go does the rest.

import (
	"unsafe"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/target/mesh"
)

const (
	sliceCapacity = 2 * sliceLength

	boxWords = int64(unsafe.Offsetof(mailbox{}.words))
	boxTaken = int64(unsafe.Offsetof(mailbox{}.taken))
	// A message of one word takes mailWords in its box, with these offsets in bytes.
	mailWords                         = messageHeader + 1
	mailArrival, mailLength, mailWord = 0, 8, 8 * messageHeader
)

// isWordMail reports whether an instruction always sends or receives a message of one word.
func (in *instr) isWordMail() bool {
	return (in.Kind == mesh.Send || in.Kind == mesh.Receive) && in.Imm == 1 && in.Guard == mesh.NoReg
}

// now is the cycle in which the current node issues, after a stall of so many cycles.
func (x *regionEmitter) now(stall int64) *ir.Value {
	// The debt is added first, since the tally's lower count may be negative without it.
	left := x.compute(op.I64ShrS, x.plus(x.carried[0], x.debt.time+stall<<tallyBits), x.i64(tallyBits))
	return x.compute(op.I64Add, left, x.get(addressOf(&x.tile.until), op.I64))
}

// element is the address of a slice's element, given the address of the slice. It leaves unless the index is below
// the word at offset bound.
func (x *regionEmitter) element(slice *ir.Value, offset int64, index *ir.Value, size, bound uintptr) *ir.Value {
	x.leaveIf(x.compute(op.I64GeU, index, x.rawLoad(op.I64Load, slice, offset+int64(bound))))
	return x.compute(op.I64Add, x.rawLoad(op.I64Load, slice, offset), x.compute(op.I64Mul, index, x.i64(int64(size))))
}

func (x *regionEmitter) receive(in *instr, now *ir.Value) {
	box := x.element(x.base, int64(addressOf(&x.tile.inbox)-x.origin), x.read(in.A, op.I64), unsafe.Sizeof(mailbox{}), sliceLength)
	taken := x.rawLoad(op.I64Load, box, boxTaken)
	m := x.element(box, boxWords, taken, 8, sliceLength)
	x.leaveIf(x.compute(op.I64GtS, x.rawLoad(op.I64Load, m, mailArrival), now))
	x.leaveIf(x.compute(op.I64Ne, x.rawLoad(op.I64Load, m, mailLength), x.i64(1)))
	x.write(in, x.rawLoad(op.I64Load, m, mailWord))
	x.rawStore(op.I64Store, box, boxTaken, x.plus(taken, mailWords))
}

func (x *regionEmitter) send(in *instr, now *ir.Value) {
	t, lead := x.tile, &x.tile.sim.tiles[0]
	self := x.plus(x.base, int64(addressOf(&t.part)-x.origin))
	x.leaveIf(x.isSet(in.A))
	x.leaveIf(x.compute(op.I64Ne, x.get(addressOf(&t.dma.journal.posted), op.I64), x.i64(0))) // linkFree does not show those yet
	x.leaveIf(x.compute(op.I64GtS, x.get(addressOf(&t.linkFree), op.I64), now))
	x.leaveIf(x.compute(op.I64Eq, x.rawLoad(op.I64Load, x.i64(int64(addressOf(&lead.blocker))), 0), self))
	box := x.element(x.i64(int64(addressOf(&lead.inbox))), 0, x.get(addressOf(&t.number), op.I64), unsafe.Sizeof(mailbox{}), sliceLength)
	length := x.rawLoad(op.I64Load, box, boxWords+int64(sliceLength))
	last := x.element(box, boxWords, x.plus(length, mailWords-1), 8, sliceCapacity)
	x.rawStore(op.I64Store, last, mailArrival-mailWord, x.compute(op.I64Add, now, x.get(addressOf(&t.travelToLead), op.I64)))
	x.rawStore(op.I64Store, last, mailLength-mailWord, x.i64(1))
	x.rawStore(op.I64Store, last, 0, x.read(in.B, op.I64))
	x.rawStore(op.I64Store, box, boxWords+int64(sliceLength), x.plus(length, mailWords))
	x.set(addressOf(&t.linkFree), x.plus(now, 1))
}
