//go:build !linux

package main

import (
	"errors"
	"fmt"
)

func preferHugePages([]byte) {}

func peakMemory(int) (float64, error) {
	return 0, fmt.Errorf("peak memory is read only on Linux: %w", errors.ErrUnsupported)
}

func peakMemoryWithChildren(pid int) (float64, error) { return peakMemory(pid) }

func processorName() string { return "" }
