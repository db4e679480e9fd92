package machine

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

func cores() int {
	// Level 0 is the fastest kind of core. Older systems have no levels.
	for _, name := range []string{"hw.perflevel0.physicalcpu", "hw.physicalcpu"} {
		if n, ok := sysctl(name); ok && n > 0 {
			return int(n)
		}
	}
	return runtime.NumCPU()
}

func freeMemory() (int64, bool) {
	pages, known := sysctl("vm.page_free_count")
	if !known {
		return 0, false
	}
	for _, reclaimable := range []string{"vm.page_pageable_external_count", "vm.page_purgeable_count"} {
		n, _ := sysctl(reclaimable)
		pages += n
	}
	return pages * int64(os.Getpagesize()), true
}

// sysctl reads a counter, whose width differs between releases.
func sysctl(name string) (int64, bool) {
	if n, err := unix.SysctlUint32(name); err == nil {
		return int64(n), true
	}
	n, err := unix.SysctlUint64(name)
	return int64(n), err == nil
}
