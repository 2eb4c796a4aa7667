package sim

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/trap"
	"github.com/rawvm/rawvm/target/mesh"
)

// exchange is execute for an instruction that may name the port.
func (t *tile) exchange(in *instr) int32 {
	if in.takesWord {
		t.regs[mesh.Net] = t.in.pop(t.clock)
	}
	next := t.execute(in)
	if stopped := next == t.pc; in.Dst == mesh.Net && !stopped {
		t.out.push(t.regs[mesh.Net], t.clock+in.portLatency())
	}
	return next
}

// portLatency is when the switch can take a result. It takes one more cycle to enter the FIFO.
func (in *instr) portLatency() int64 { return int64(in.latency) + 1 }

// execute does what an instruction whose guard holds means, in the tile's current cycle. It returns the next pc.
func (t *tile) execute(in *instr) int32 {
	a, b := t.regs[in.A], t.regs[in.B]
	imm := uint64(int64(in.Imm))
	if in.UseImm {
		b = imm
	}
	a, b = narrowed(a, in.narrowA), narrowed(b, in.narrowB)
	if in.isVector {
		return t.executeVector(in, a, b)
	}

	var result uint64
	switch in.Kind {
	case mesh.Compute:
		var cause trap.Kind
		if result, cause = op.Eval(in.Op, a, b); cause != trap.None {
			if !in.Speculative {
				return t.trap(cause)
			}
			result = 0
		}
		t.noteTrap(in, cause != trap.None)
	case mesh.Move:
		result = a
		if in.Dst.File() == mesh.PredicateFile {
			result = truth(a != 0)
		}
	case mesh.Const:
		result = imm
	case mesh.Const32:
		result = imm & math.MaxUint32
	case mesh.ConstHigh:
		result = imm<<32 | a&math.MaxUint32
	case mesh.Field:
		result = bits.RotateLeft64(a, int(in.rotation)) & in.mask
	case mesh.Test:
		result = truth(a&b != 0)
	case mesh.Select:
		if result = b; t.regs[in.C] != 0 {
			result = a
		}
	case mesh.Load:
		bytes, ok := t.access(in, a+imm)
		if !ok {
			return t.pc
		}
		result = op.Extend(in.Op, readScalar(bytes))
	case mesh.Store:
		bytes, ok := t.access(in, a+imm)
		if !ok {
			return t.pc
		}
		writeScalar(bytes, b)
		return t.pc + 1
	default:
		return t.executeControl(in, a, b)
	}
	t.regs[in.Dst] = result
	if in.Dst2 != mesh.NoReg {
		t.regs[in.Dst2] = result ^ 1
	}
	return t.pc + 1
}

func narrowed(v uint64, isNarrow bool) uint64 {
	if isNarrow {
		return v & math.MaxUint32
	}
	return v
}

func (t *tile) noteTrap(in *instr, trapped bool) {
	if in.Speculative {
		t.deferred[in.Dst] = truth(trapped)
	}
}

func (t *tile) trap(cause trap.Kind) int32 {
	t.sim.stop(t.clock, Stop{Kind: Trapped, Tile: t.number, PC: t.pc, Trap: cause})
	t.drain()
	return t.pc
}

// refuse is a fault of the current instruction, where the pc stays.
func (t *tile) refuse(format string, args ...any) int32 {
	t.fault(t.pc, format, args...)
	t.drain()
	return t.pc
}

func (t *tile) executeVector(in *instr, a, b uint64) int32 {
	operand := func(r mesh.Reg, scalar uint64) op.Vector {
		if r.File() == mesh.VectorFile {
			return t.vectors[r-mesh.V0]
		}
		return op.Vector{Lo: scalar}
	}
	result, second := operand(in.A, a), operand(in.B, b)
	switch in.Kind {
	case mesh.Compute:
		result = op.EvalVector(in.Op, result, second, operand(in.C, 0), uint8(in.Imm))
		t.noteTrap(in, false)
	case mesh.Select:
		if t.regs[in.C] == 0 {
			result = second
		}
	case mesh.Load, mesh.Store:
		bytes, ok := t.access(in, a+uint64(int64(in.Imm)))
		if !ok {
			return t.pc
		}
		if in.Kind == mesh.Store {
			writeScalar(bytes[:8], second.Lo)
			writeScalar(bytes[8:], second.Hi)
			return t.pc + 1
		}
		result = op.Vector{Lo: readScalar(bytes[:8]), Hi: readScalar(bytes[8:])}
	}
	if in.Dst.File() == mesh.VectorFile {
		t.vectors[in.Dst-mesh.V0] = result
	} else {
		t.regs[in.Dst] = result.Lo
	}
	return t.pc + 1
}

// executeControl does the instructions that compute nothing.
func (t *tile) executeControl(in *instr, a, b uint64) int32 {
	next := t.pc + 1
	switch in.Kind {
	case mesh.Call, mesh.CallReg:
		t.regs[in.Dst] = uint64(next)
	}
	switch in.Kind {
	case mesh.Jump, mesh.Call:
		if !in.predictsTaken() {
			t.mispredict()
		}
		return in.Imm
	case mesh.JumpReg, mesh.CallReg:
		t.mispredict()
		return codeAddress(a + uint64(int64(in.Imm)))
	case mesh.Check:
		if t.deferred[in.A] != 0 {
			t.mispredict()
			return in.Imm
		}
	case mesh.Get, mesh.Put, mesh.PutMasked:
		return t.startTransfer(in, a, b, t.regs[in.C])
	case mesh.Wait:
		t.dma.retire(t.dma.through(int(in.tag)))
	case mesh.Send:
		return t.send(in, a)
	case mesh.Receive, mesh.Sleep:
		return t.receive(in, a)
	case mesh.Route:
		t.sim.switches[t.number].start(in.Imm, t.clock+1)
	case mesh.Halt:
		t.sim.stop(t.clock, Stop{Kind: Halted, Tile: t.number, PC: t.pc, Code: in.Imm})
	}
	return next
}

// codeAddress narrows the target of an indirect jump, without making a bad one good.
func codeAddress(target uint64) int32 { return int32(min(target, math.MaxInt32)) }

var zeroes [16]byte

// access finds the bytes of a load or store, or faults. A speculative load outside the memory finds zeroes.
func (t *tile) access(in *instr, address uint64) (bytes []byte, ok bool) {
	width := uint64(in.width)
	outside := !t.holds(address, width)
	t.noteTrap(in, outside)
	switch {
	case outside && in.Speculative:
		return zeroes[:width], true
	case outside:
		t.refuse("address %#x is outside tile memory", address)
		return nil, false
	case t.isWatched() && !in.Speculative && !t.mayTouch(span{int(address), int(width)}, in.Kind == mesh.Store):
		return nil, false
	}
	return t.memory[address : address+width], true
}

func (t *tile) holds(address, length uint64) bool {
	size := uint64(len(t.memory))
	return address <= size && length <= size-address
}

func readScalar(bytes []byte) uint64 {
	switch len(bytes) {
	case 8:
		return binary.LittleEndian.Uint64(bytes)
	case 4:
		return uint64(binary.LittleEndian.Uint32(bytes))
	case 2:
		return uint64(binary.LittleEndian.Uint16(bytes))
	}
	return uint64(bytes[0])
}

func writeScalar(bytes []byte, value uint64) {
	switch len(bytes) {
	case 8:
		binary.LittleEndian.PutUint64(bytes, value)
	case 4:
		binary.LittleEndian.PutUint32(bytes, uint32(value))
	case 2:
		binary.LittleEndian.PutUint16(bytes, uint16(value))
	default:
		bytes[0] = byte(value)
	}
}
