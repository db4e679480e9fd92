package machine

import (
	"cmp"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strconv"
	"strings"
)

// procTree is a file system that holds Linux's proc and sys. Any file in it may be missing.
type procTree struct{ root fs.FS }

// cores falls back on the logical count where the affinity mask cannot be read.
func (p procTree) cores(logical int) int {
	online := parseCPUList(p.text("sys/devices/system/cpu/online"))
	allowed := parseCPUList(p.entry("proc/self/status", "Cpus_allowed_list:"))
	// A virtual machine's mask also names CPUs that could be added.
	allowed = slices.DeleteFunc(allowed, func(cpu int) bool { return online != nil && !slices.Contains(online, cpu) })
	// All threads wait for the slowest at every step, so Intel's efficiency cores count only where there are no others.
	efficiency := parseCPUList(p.text("sys/devices/cpu_atom/cpus"))
	if fast := slices.DeleteFunc(slices.Clone(allowed), func(cpu int) bool { return slices.Contains(efficiency, cpu) }); len(fast) > 0 {
		allowed = fast
	}
	distinct := map[string]bool{}
	for _, cpu := range allowed {
		siblings := p.text(fmt.Sprintf("sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu))
		distinct[cmp.Or(siblings, strconv.Itoa(cpu))] = true
	}
	count := float64(min(logical, cmp.Or(len(distinct), logical)))
	for _, group := range p.cgroups("cpu") {
		count = min(count, p.cpuQuota(group))
	}
	return max(1, int(math.Round(count)))
}

func (p procTree) freeMemory() (int64, bool) {
	kib, known := number(p.entry("proc/meminfo", "MemAvailable:"))
	free := kib << 10
	for _, group := range p.cgroups("memory") {
		if room, limited := p.memoryRoom(group); limited && (!known || room < free) {
			free, known = room, true
		}
	}
	return free, known
}

// text returns a file's content, or "" where it cannot be read.
func (p procTree) text(name string) string {
	data, _ := fs.ReadFile(p.root, name)
	return strings.TrimSpace(string(data))
}

// entry returns the word after key in a file of "key value" lines.
func (p procTree) entry(name, key string) string {
	for line := range strings.Lines(p.text(name)) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == key {
			return words[1]
		}
	}
	return ""
}

// number refuses "max" and -1, the two spellings of "no limit".
func number(text string) (int64, bool) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 {
		return 0, false
	}
	return n, true
}

// parseCPUList expands a list such as "0-3,8".
func parseCPUList(list string) []int {
	var cpus []int
	for span := range strings.SplitSeq(list, ",") {
		from, to, _ := strings.Cut(span, "-")
		first, ok := number(from)
		last, _ := number(to)
		for n := first; ok && n <= max(first, last); n++ {
			cpus = append(cpus, int(n))
		}
	}
	return cpus
}
