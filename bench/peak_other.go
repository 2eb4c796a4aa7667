//go:build !linux

package main

import "os"

func peakBytes(*os.ProcessState) uint64 { return 0 }
