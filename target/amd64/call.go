package amd64

import (
	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/target/amd64/asm"
)

var (
	outgoing = asm.RSP.At(0)
	incoming = frameTop.At(8)
)

func wordOf(area asm.Operand, word int32) asm.Operand { return area.Reg.At(area.Value + 8*word) }

// pass stores those values that travel on the stack, and opens a group that uses the others in their registers.
// It returns the number of stack words.
func (c *compiler) pass(values []*ir.Value, area asm.Operand) int32 {
	var onStack, inRegisters convention
	for _, v := range values {
		if r, word := onStack.next(v.Type); r == asm.NoReg {
			c.add(transfer(v.Type, wordOf(area, word), c.use(v)))
			c.endGroup()
		}
	}
	for _, v := range values {
		if r, _ := inRegisters.next(v.Type); r != asm.NoReg {
			c.fixed(c.vreg(v).Use(), r)
		}
	}
	return onStack.words
}

// receive has the open group define the values that arrive in registers, and then loads the others. Each value is
// number Imm among those of the types.
func (c *compiler) receive(values []*ir.Value, types []op.Type, area asm.Operand) {
	each := func(visit func(v *ir.Value, r asm.Reg, word int32)) {
		var places convention
		rest := values
		for i := 0; len(rest) > 0; i++ {
			r, word := places.next(types[i])
			if v := rest[0]; v.Imm == uint64(i) {
				if rest = rest[1:]; c.facts[v.ID].needed {
					visit(v, r, word)
				}
			}
		}
	}
	each(func(v *ir.Value, r asm.Reg, _ int32) {
		if r != asm.NoReg {
			c.fixed(c.vreg(v).Def(), r)
		}
	})
	each(func(v *ir.Value, r asm.Reg, word int32) {
		if r == asm.NoReg {
			c.endGroup()
			c.add(transfer(v.Type, c.def(v), wordOf(area, word)))
		}
	})
}

func (c *compiler) lowerParams() {
	c.receive(c.f.Entry().Values[:len(c.f.Params)], c.f.Params, incoming)
}

// lowerCall calls through the instance's table of functions, in which one that is not linked is the exit routine.
func (c *compiler) lowerCall(v *ir.Value) {
	args := v.Args
	if v.Kind == ir.CallIndexed {
		args = args[:len(args)-1]
	}
	detail := c.callDetails.New()
	*detail = callDetail{fn: v.Index, request: v.Call.Request, args: c.types.Make(len(args)), results: v.Call.Results}
	for i, a := range args {
		detail.args[i] = a.Type
	}
	c.outgoingWords = max(c.outgoingWords, c.pass(args, outgoing), stackWords(detail.results))
	kind, callee := requestSite, controlReg.At(exitOffset)
	switch v.Kind {
	case ir.Call:
		kind, callee = callSite, controlReg.At(8*functionWord(c.module, v.Index))
	case ir.CallIndexed:
		c.fixed(c.vreg(v.Args[len(args)]).Use(), calleeReg)
		kind, callee = indexedCallSite, controlReg.At(8*functionWord(c.module, 0)).Indexed(calleeReg, 3)
	}
	c.emit(asm.CALL, asm.Long, callee)
	c.mark(site{kind: kind, pos: v.Pos, call: detail})
	c.open.call, c.calls = true, true
	results := 0
	for c.following[results].Kind == ir.Result {
		results++
	}
	c.receive(c.following[:results], detail.results, outgoing)
}

func (c *compiler) popFrame() { c.emit(asm.LEA, asm.Quad, rsp, frameTop.At(0)) }

func (c *compiler) lowerReturn(v *ir.Value) {
	c.pass(v.Args, incoming)
	c.popFrame()
	c.emit(asm.RET, asm.Long)
}

func (c *compiler) lowerTailJump(v *ir.Value) {
	last := len(v.Args) - 1
	if c.pass(v.Args[:last], incoming) > 0 {
		c.unsupported("a tail jump with more arguments than registers")
	}
	address := c.fixed(c.vreg(v.Args[last]).Use(), calleeReg)
	c.popFrame()
	c.emit(asm.JMP, asm.Long, address)
}
