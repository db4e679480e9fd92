package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func preferHugePages(buffer []byte) { _ = unix.Madvise(buffer, unix.MADV_HUGEPAGE) }

// peakMemory returns the most MiB that a running process has had resident, mapped files included. The rusage of
// an ended child would not do: it starts from its parent's peak.
func peakMemory(pid int) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	_, err = fmt.Sscan(rest, &kib)
	return kib / 1024, err
}

// peakMemoryWithChildren adds up the peaks, so it counts twice the pages of a program that two processes share.
func peakMemoryWithChildren(pid int) (float64, error) {
	total, err := peakMemory(pid)
	if err != nil {
		return 0, err
	}
	statuses, _ := filepath.Glob("/proc/[0-9]*/status") // the pattern is valid
	for _, path := range statuses {
		status, _ := os.ReadFile(path) // that process may have ended
		if !strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", pid)) {
			continue
		}
		child, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
		peak, err := peakMemoryWithChildren(child)
		if err != nil {
			return 0, err
		}
		total += peak
	}
	return total, nil
}

func processorName() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	for line := range strings.Lines(string(info)) {
		if key, name, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == "model name" {
			return strings.TrimSpace(name)
		}
	}
	return ""
}
