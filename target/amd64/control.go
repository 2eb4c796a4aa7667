package amd64

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/rawvm/rawvm/internal/execmem"
	"github.com/rawvm/rawvm/internal/wasm"
	"github.com/rawvm/rawvm/target/amd64/asm"
)

// control is all that generated code knows of the world; a register points to it. A word for each table of the
// instance follows it, and then one for each function. Whoever fills it keeps alive what it points to.
type control struct {
	// limit is the lowest stack pointer at which a poll passes.
	limit            atomic.Uint64
	exit, copy, fill uintptr
	// record is the newest on the guest's stack, and hostStack is Go's stack pointer meanwhile.
	record, hostStack uintptr
	memoryBase        uintptr
	memory, globals   uintptr
	refBase           uint64
}

const (
	limitOffset      = int32(unsafe.Offsetof(control{}.limit))
	exitOffset       = int32(unsafe.Offsetof(control{}.exit))
	copyOffset       = int32(unsafe.Offsetof(control{}.copy))
	fillOffset       = int32(unsafe.Offsetof(control{}.fill))
	recordOffset     = int32(unsafe.Offsetof(control{}.record))
	hostStackOffset  = int32(unsafe.Offsetof(control{}.hostStack))
	memoryBaseOffset = int32(unsafe.Offsetof(control{}.memoryBase))
	memoryOffset     = int32(unsafe.Offsetof(control{}.memory))
	globalsOffset    = int32(unsafe.Offsetof(control{}.globals))
	refBaseOffset    = int32(unsafe.Offsetof(control{}.refBase))

	controlWords = int32(unsafe.Sizeof(control{})+7) / 8
)

func tableWord(table uint32) int32 { return controlWords + int32(table) }

func functionWord(m *wasm.Module, fn uint32) int32 {
	return tableWord(uint32(len(m.Tables))) + int32(fn)
}

// Go calls resume, which returns into the newest record. Generated code calls exit, which makes a record and
// returns to Go. The oldest frame of an activation returns to finish.
const switchRoutines = `
resume:
	mov.q [r13+hostStack], rsp
	mov.q rax, [r13+memoryBase]; wrgsbase.q rax
	mov.q rsp, [r13+record]
	%s
	add.q rsp, savedBytes; ret
finish:
	call [r13+exitRoutine]
finished:
exit:
	sub.q rsp, savedBytes
	%s
	mov.q [r13+record], rsp
	mov.q rsp, [r13+hostStack]; ret
`

// routines has the addresses of the code that every instance shares.
type routines struct{ resume, finish, finished, exit, copy, fill uintptr }

// sharedRoutines also readies the process for running generated code.
var sharedRoutines = sync.OnceValues(func() (*routines, error) {
	if err := checkPlatform(); err != nil {
		return nil, err
	}
	var a asm.Assembler
	names := map[string]asm.Operand{
		"hostStack": asm.Imm(hostStackOffset), "record": asm.Imm(recordOffset), "exitRoutine": asm.Imm(exitOffset),
		"memoryBase": asm.Imm(memoryBaseOffset), "savedBytes": asm.Imm(8 * returnWord),
		"share": asm.Imm(bulkShare), "twoShares": asm.Imm(2 * bulkShare),
	}
	text := fmt.Sprintf(switchRoutines, forEachSaved("%s %v, [rsp+%d];"), forEachSaved("%s [rsp+%[3]d], %[2]v;")) + bulkRoutines
	for _, in := range asm.MustParse(text, func(name string) asm.Operand {
		if _, ok := names[name]; !ok {
			names[name] = a.NewLabels(1).Target()
		}
		return names[name]
	}) {
		a.Add(&in)
	}
	base, err := new(execmem.Pool).Add(a.Layout(), a.Write)
	if err != nil {
		return nil, err
	}
	at := func(name string) uintptr { return base + uintptr(a.Offset(asm.Label(names[name].Value))) }
	r := &routines{at("resume"), at("finish"), at("finished"), at("exit"), at("copy"), at("fill")}
	return r, catchFaults(r.exit)
})

// forEachSaved formats a mnemonic, a register and its offset in a record, for each register that may hold a value.
func forEachSaved(format string) string {
	var text strings.Builder
	for class, move := range [...]string{general: "mov.q", vector: "vmovups"} {
		for _, r := range registers.Classes[class].Regs {
			fmt.Fprintf(&text, format, move, asm.Reg(r), 8*savedWord(asm.Reg(r)))
		}
	}
	return text.String()
}

// Available returns nil if generated code can run here, or else an error that says why not. The first call
// installs the handler for faults.
func Available() error {
	_, err := sharedRoutines()
	return err
}
