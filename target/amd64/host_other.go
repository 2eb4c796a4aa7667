//go:build !linux || !amd64

package amd64

import "errors"

var errPlatform = errors.New("generated code needs linux/amd64")

func checkPlatform() error              { return errPlatform }
func catchFaults(uintptr) error         { return errPlatform }
func mapStack(uint64) ([]uint64, error) { return nil, errPlatform }
func unmapStack([]uint64)               {}
func execute(*control, uintptr)         { panic(errPlatform) }
