// Package machine reports the processors and memory that this process may use.
package machine

import (
	"runtime"

	"golang.org/x/sys/cpu"
)

// Cores returns how many physical cores the process may use, at least one. It honours the affinity mask and
// cgroup CPU quotas, counts SMT siblings once, and leaves out the efficiency cores of Apple and Intel.
func Cores() int { return max(1, cores()) }

// FreeMemory returns how much more memory the process can take without swapping or passing a cgroup's limit.
// Page cache that the system can reclaim counts as free.
func FreeMemory() (bytes int64, known bool) { return freeMemory() }

// VectorUnits returns those of "AVX2", "AVX512", "NEON" and "DOTPROD" that the processor has.
func VectorUnits() []string {
	const arm = runtime.GOARCH == "arm64" // NEON is part of the architecture
	var units []string
	for _, unit := range []struct {
		name    string
		present bool
	}{
		{"AVX2", cpu.X86.HasAVX2},
		{"AVX512", cpu.X86.HasAVX512F},
		{"NEON", arm},
		{"DOTPROD", cpu.ARM64.HasASIMDDP || arm && runtime.GOOS == "darwin"},
	} {
		if unit.present {
			units = append(units, unit.name)
		}
	}
	return units
}
