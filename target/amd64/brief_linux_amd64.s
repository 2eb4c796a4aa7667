#include "go_asm.h"
#include "textflag.h"

// func callOnStack(c *control, stack uintptr, address, arg uint64) uint64
// Having a frame makes it save BP. Its caller expects to lose every other register.
TEXT ·callOnStack(SB), NOSPLIT, $8-40
	MOVQ c+0(FP), R13
	MOVQ stack+8(FP), DX
	MOVQ address+16(FP), CX
	MOVQ arg+24(FP), AX
	MOVQ SP, control_hostStack(R13)
	MOVQ DX, SP
	CALL CX
	MOVQ control_hostStack(R13), SP
	MOVQ AX, ret+32(FP)
	RET
