#include "go_asm.h"
#include "textflag.h"

#define SIGBUS 7
#define SIGINFO_CODE 8
#define UCONTEXT_RSP 160
#define UCONTEXT_RIP 168

// func enter(c *control, routine uintptr)
// Having a frame makes it save BP. Its caller expects to lose every other register.
TEXT ·enter(SB), NOSPLIT, $8-16
	MOVQ c+0(FP), R13
	MOVQ routine+8(FP), AX
	CALL AX
	RET

// The kernel calls this with the signal in DI, its information in SI and the interrupted context in DX.
// A fault in generated code becomes a call of the exit routine, from inside the faulting instruction.
TEXT handleFault<>(SB), NOSPLIT|NOFRAME, $0
	CMPL SIGINFO_CODE(SI), $0
	JLE  foreign // sent by a process, not caused by an instruction
	MOVQ UCONTEXT_RIP(DX), AX
	MOVQ AX, CX
	SUBQ ·faults+faultHandling_codeBase(SB), CX
	CMPQ CX, ·faults+faultHandling_codeSize(SB)
	JAE  foreign
	SUBQ $8, UCONTEXT_RSP(DX)
	MOVQ UCONTEXT_RSP(DX), CX
	INCQ AX
	MOVQ AX, (CX)
	MOVQ ·faults+faultHandling_exit(SB), AX
	MOVQ AX, UCONTEXT_RIP(DX)
	RET

foreign:
	MOVQ    ·faults+faultHandling_previousSEGV(SB), AX
	CMPL    DI, $SIGBUS
	CMOVQEQ ·faults+faultHandling_previousBUS(SB), AX
	JMP     AX

// func faultHandler() uintptr
TEXT ·faultHandler(SB), NOSPLIT, $0-8
	LEAQ handleFault<>(SB), AX
	MOVQ AX, ret+0(FP)
	RET
