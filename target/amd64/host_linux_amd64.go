package amd64

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"golang.org/x/sys/cpu"
	"golang.org/x/sys/unix"

	"github.com/rawvm/rawvm/internal/execmem"
)

func checkPlatform() error {
	// Every CPU with BMI2 also has LZCNT.
	if !cpu.X86.HasAVX2 || !cpu.X86.HasBMI1 || !cpu.X86.HasBMI2 || !cpu.X86.HasPOPCNT {
		return errors.New("generated code needs a CPU with AVX2 and BMI2")
	}
	const hwcap2, fsgsbase = 26, 1 << 1
	auxv, err := unix.Auxv()
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(auxv, func(entry [2]uintptr) bool { return entry[0] == hwcap2 && entry[1]&fsgsbase != 0 }) {
		return errors.New("generated code needs the FSGSBASE instructions, which Linux enables from version 5.9")
	}
	return nil
}

func mapStack(words uint64) ([]uint64, error) {
	bytes, err := unix.Mmap(-1, 0, int(min(words, math.MaxInt/8)*8), unix.PROT_READ|unix.PROT_WRITE,
		unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE|unix.MAP_STACK)
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*uint64)(unsafe.Pointer(&bytes[0])), words), nil
}

func unmapStack(stack []uint64) {
	_ = unix.Munmap(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(stack))), 8*len(stack))) // fails only if nothing is mapped
}

//go:linkname entersyscall runtime.entersyscall
func entersyscall()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()

// enter calls a routine with the control block in its register.
//
//go:noescape
func enter(c *control, routine uintptr)

// execute runs generated code as if it were a system call, so that Go's collector and scheduler need not wait for
// it. In that state the goroutine must neither grow its stack nor call the race detector.
//
//go:nosplit
//go:norace
func execute(c *control, routine uintptr) {
	entersyscall()
	enter(c, routine)
	exitsyscall()
}

// faults is what the signal handler reads.
var faults faultHandling

type faultHandling struct {
	codeBase, codeSize, exit uintptr
	// The handlers that were there before get every other signal.
	previousSEGV, previousBUS uintptr
}

// faultHandler is the address of the signal handler.
func faultHandler() uintptr

// sigaction is the kernel's structure.
type sigaction struct{ handler, flags, restorer, mask uintptr }

func changeAction(signal unix.Signal, action, previous *sigaction) error {
	const maskBytes = 8
	_, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(action)), uintptr(unsafe.Pointer(previous)), maskBytes, 0, 0)
	if errno != 0 {
		return fmt.Errorf("cannot handle %s: %w", unix.SignalName(signal), errno)
	}
	return nil
}

// catchFaults makes a fault in generated code call the exit routine. The handler takes over the flags of Go's, and
// so runs on the signal stack that Go gave the thread.
func catchFaults(exit uintptr) (err error) {
	if faults.codeBase, err = execmem.Base(); err != nil {
		return err
	}
	faults.codeSize, faults.exit = execmem.ArenaSize, exit
	for signal, previous := range map[unix.Signal]*uintptr{unix.SIGSEGV: &faults.previousSEGV, unix.SIGBUS: &faults.previousBUS} {
		var action sigaction
		if err := changeAction(signal, nil, &action); err != nil {
			return err
		}
		*previous, action.handler = action.handler, faultHandler()
		if err := changeAction(signal, &action, nil); err != nil {
			return err
		}
	}
	return nil
}
