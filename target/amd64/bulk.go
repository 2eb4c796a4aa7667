package amd64

// A short copy or fill of a known length is done inline, and leaves its bounds to the guard pages: it reads
// everything before it writes, and writes its last byte first, so that a fault comes before any change.

import (
	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/trap"
	"github.com/rawvm/rawvm/target/amd64/asm"
)

const (
	widestPiece                  = 16
	maxInlineCopy, maxInlineFill = 6 * widestPiece, 12 * widestPiece
)

// pieces covers a length, last first, with accesses of one width that may overlap.
type pieces struct{ length, width int32 }

func inlinePieces(length *ir.Value, limit uint64) (pieces, bool) {
	p := pieces{int32(length.Imm), widestPiece}
	if length.Kind != ir.Const || length.Imm < 4 || length.Imm > limit {
		return p, false
	}
	for p.width > p.length {
		p.width /= 2
	}
	return p, true
}

func (p pieces) count() int32 { return (p.length + p.width - 1) / p.width }

func (p pieces) typ() op.Type { return [...]op.Type{4: op.F32, 8: op.F64, 16: op.V128}[p.width] }

// at is piece number i of the memory from an address on.
func (p pieces) at(address asm.Operand, i int32) asm.Operand {
	o := address.Reg.At(min((p.count()-1-i)*p.width, p.length-p.width))
	o.Kind = asm.Segment
	return o
}

func (c *compiler) lowerMemoryCopy(v *ir.Value) {
	c.checkMemory(v, v.Args[0].Type)
	p, ok := inlinePieces(v.Args[2], maxInlineCopy)
	if !ok {
		c.callBulkRoutine(v, copyOffset, asm.RDI, asm.RSI)
		return
	}
	c.accessed = v
	to, from := c.use(v.Args[0]), c.use(v.Args[1])
	var held [maxInlineCopy / widestPiece]asm.Operand
	for i := range p.count() {
		held[i] = c.temporary(op.V128)
		c.add(transfer(p.typ(), held[i], p.at(from, i)))
	}
	for i := range p.count() {
		c.add(transfer(p.typ(), p.at(to, i), held[i]))
	}
}

func (c *compiler) lowerMemoryFill(v *ir.Value) {
	c.checkMemory(v, v.Args[0].Type)
	p, ok := inlinePieces(v.Args[2], maxInlineFill)
	if !ok {
		c.callBulkRoutine(v, fillOffset, asm.RDI)
		return
	}
	c.accessed = v
	if value := v.Args[1]; value.Kind == ir.Const {
		c.add(c.vectorConstant(vectorScratch, op.EvalVector(op.I8x16Splat, bitsOf(value), op.Vector{}, op.Vector{}, 0)))
	} else {
		c.emit(asm.VMOVD, asm.Long, vectorScratch, c.use(value))
		c.emit(asm.VPBROADCASTB, asm.Long, vectorScratch, vectorScratch)
	}
	to := c.use(v.Args[0])
	for i := range p.count() {
		c.add(transfer(p.typ(), p.at(to, i), vectorScratch))
	}
}

// callBulkRoutine checks the ranges that start at the addresses, and calls a routine until it has nothing left to
// do, with a poll between calls.
func (c *compiler) callBulkRoutine(v *ir.Value, routine int32, addresses ...asm.Reg) {
	for i, r := range [...]asm.Reg{asm.RDI, asm.RSI, asm.RDX} {
		c.fixed(c.vreg(v.Args[i]).Use(), r)
	}
	for _, r := range [...]asm.Reg{asm.RDI, asm.RSI, asm.RDX, asm.RAX, asm.RCX} {
		c.fixed(c.newVReg(op.I64, nil).Def(), r)
	}
	for _, r := range bulkVectorRegs {
		c.fixed(c.newVReg(op.V128, nil).Def(), r)
	}
	outside, again, more := c.trapStub(trap.MemoryOutOfBounds), c.newLabel(), c.newLabel()
	c.follow(memoryOffset)
	for _, r := range addresses {
		c.emit(asm.LEA, asm.Quad, asm.RAX.Operand(), r.At(0).Indexed(asm.RDX, 0))
		c.emit(asm.CMP, asm.Quad, asm.RAX.Operand(), scratchReg.At(memoryLength))
		c.jumpIf(asm.Above, outside)
	}
	c.bind(again)
	c.emit(asm.CALL, asm.Long, controlReg.At(routine))
	c.emit(asm.TEST, asm.Long, asm.RDX.Operand(), asm.RDX.Operand())
	c.jumpIf(asm.NotEqual, more)
	c.cold = true
	c.bind(more)
	c.emit(asm.CMP, asm.Quad, rsp, controlReg.At(limitOffset))
	c.jumpIf(asm.AboveOrEqual, again)
	c.stop(site{kind: pollSite, pos: v.Pos})
	c.jump(again)
}

// bulkVectorRegs are those that the routines destroy, besides the scratch register.
var bulkVectorRegs = [...]asm.Reg{asm.X0 + 12, asm.X0 + 13, asm.X0 + 14}

// The routines take offsets in memory and a length: to in RDI, from or the byte in RSI, and the length in RDX. They
// do at most a share, and leave in those registers what remains. A short range is two overlapping accesses; a long
// one is its two ends and a loop whose stores are aligned.
const bulkRoutines = `
copy:
	mov.q r12, [r13+memoryBase]
	lea.q rax, [r12+rdi]; lea.q rcx, [r12+rsi]
	cmp rdx, 32; ja copy33
	cmp rdx, 16; jae copy16
	cmp rdx, 8; jae copy8
	cmp rdx, 4; jae copy4
	test rdx, rdx; je done
	mov rsi, rdx; shr rsi, 1
	movzxb rdi, [rcx]; movzxb r12, [rcx+rsi]; movzxb rcx, [rcx+rdx-1]
	mov.b [rax], rdi; mov.b [rax+rsi], r12; mov.b [rax+rdx-1], rcx
done:
	xor rdx, rdx; ret
copy4:
	mov rsi, [rcx]; mov rdi, [rcx+rdx-4]; mov [rax], rsi; mov [rax+rdx-4], rdi
	xor rdx, rdx; ret
copy8:
	mov.q rsi, [rcx]; mov.q rdi, [rcx+rdx-8]; mov.q [rax], rsi; mov.q [rax+rdx-8], rdi
	xor rdx, rdx; ret
copy16:
	vmovups x14, [rcx]; vmovups x15, [rcx+rdx-16]; vmovups [rax], x14; vmovups [rax+rdx-16], x15
	xor rdx, rdx; ret
copy33:
	cmp rdx, 64; ja copy65
	vmovups.y x14, [rcx]; vmovups.y x15, [rcx+rdx-32]; vmovups.y [rax], x14; vmovups.y [rax+rdx-32], x15
	vzeroupper; xor rdx, rdx; ret
copy65:
	mov r12, rdx; cmp rdx, twoShares; jb copyShare; mov r12, share
copyShare:
	sub.q rcx, rax; neg.q rcx; cmp.q rcx, rdx; jb backward // rcx is to less from
	neg.q rcx
	sub rdx, r12; add rdi, r12; add rsi, r12
	mov.q [rsp-8], rax; lea.q r12, [rax+r12-32]
	vmovups.y x12, [rax+rcx]; vmovups.y x13, [r12+rcx]
	add.q rax, 32; and.q rax, -32
forwardLoop:
	vmovups.y x14, [rax+rcx]; vmovups.y [rax], x14
	add.q rax, 32; cmp.q rax, r12; jb forwardLoop
	mov.q rax, [rsp-8]; vmovups.y [r12], x13; vmovups.y [rax], x12
	vzeroupper; ret
backward:
	neg.q rcx
	sub rdx, r12; add.q rax, rdx; lea.q r12, [rax+r12-32]
	mov.q [rsp-8], r12
	vmovups.y x12, [rax+rcx]; vmovups.y x13, [r12+rcx]
	and.q r12, -32
backwardLoop:
	vmovups.y x14, [r12+rcx]; vmovups.y [r12], x14
	sub.q r12, 32; cmp.q r12, rax; ja backwardLoop
	mov.q r12, [rsp-8]; vmovups.y [r12], x13; vmovups.y [rax], x12
	vzeroupper; ret

fill:
	mov.q rax, [r13+memoryBase]; add.q rax, rdi
	vmovd x15, rsi; vpbroadcastb x15, x15
	cmp rdx, 32; ja fill33
	cmp rdx, 16; jae fill16
	cmp rdx, 8; jae fill8
	cmp rdx, 4; jae fill4
	test rdx, rdx; je done
	mov.b [rax], rsi; mov.b [rax+rdx-1], rsi; shr rdx, 1; mov.b [rax+rdx], rsi
	xor rdx, rdx; ret
fill4:
	vmovss [rax], x15; vmovss [rax+rdx-4], x15
	xor rdx, rdx; ret
fill8:
	vmovsd [rax], x15; vmovsd [rax+rdx-8], x15
	xor rdx, rdx; ret
fill16:
	vmovups [rax], x15; vmovups [rax+rdx-16], x15
	xor rdx, rdx; ret
fill33:
	mov r12, rdx; cmp rdx, twoShares; jb fillShare; mov r12, share
fillShare:
	sub rdx, r12; add rdi, r12
	vpbroadcastb.y x15, x15; lea.q r12, [rax+r12-32]
	vmovups.y [rax], x15; vmovups.y [r12], x15
	add.q rax, 32; and.q rax, -32; cmp.q rax, r12; jae filled
fillLoop:
	vmovups.y [rax], x15
	add.q rax, 32; cmp.q rax, r12; jb fillLoop
filled:
	vzeroupper; ret
`

// bulkShare takes well under a millisecond, or a few if every page is new.
const bulkShare = 1 << 20
