//go:build !linux || !amd64

package amd64

func callOnStack(_ *control, _ uintptr, _, _, _, _, _ uint64) (r0, r1, r2 uint64) { panic(errPlatform) }
