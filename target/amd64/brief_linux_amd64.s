#include "go_asm.h"
#include "textflag.h"

// func callOnStack(c *control, stack uintptr, address, a0, a1, a2, a3 uint64) (r0, r1, r2 uint64)
// Having a frame makes it save BP. Its caller expects to lose every other register.
TEXT ·callOnStack(SB), NOSPLIT, $8-80
	MOVQ c+0(FP), R13
	MOVQ stack+8(FP), SI
	MOVQ address+16(FP), DI
	MOVQ a0+24(FP), AX
	MOVQ a1+32(FP), CX
	MOVQ a2+40(FP), DX
	MOVQ a3+48(FP), BX
	MOVQ SP, control_hostStack(R13)
	MOVQ SI, SP
	CALL DI
	MOVQ control_hostStack(R13), SP
	MOVQ AX, r0+56(FP)
	MOVQ CX, r1+64(FP)
	MOVQ DX, r2+72(FP)
	RET
