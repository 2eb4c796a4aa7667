package execmem

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

func mapTwice(size int) (writable []byte, executable uintptr, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("cannot map executable memory: %w", err)
		}
	}()
	file, err := unix.MemfdCreate("rawvm-code", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, 0, err
	}
	defer unix.Close(file)
	if err := unix.Ftruncate(file, int64(size)); err != nil {
		return nil, 0, err
	}
	if writable, err = unix.Mmap(file, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED); err != nil {
		return nil, 0, err
	}
	code, err := unix.Mmap(file, 0, size, unix.PROT_READ|unix.PROT_EXEC, unix.MAP_SHARED)
	if err != nil {
		_ = unix.Munmap(writable) // it was just mapped
		return nil, 0, err
	}
	return writable, uintptr(unsafe.Pointer(&code[0])), nil
}

func discard(pages []byte) {
	_ = unix.Madvise(pages, unix.MADV_REMOVE) // if refused, the pages only wait to be used again
}
