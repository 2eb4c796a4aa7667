package main

import (
	"os"
	"syscall"
)

func peakBytes(p *os.ProcessState) uint64 { return uint64(p.SysUsage().(*syscall.Rusage).Maxrss) << 10 }
