package machine

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

type files map[string]string

func tree(layers ...files) procTree {
	root := fstest.MapFS{}
	for _, layer := range layers {
		for name, text := range layer {
			root[name] = &fstest.MapFile{Data: []byte(text + "\n")}
		}
	}
	return procTree{root}
}

// host has 8 cores of two threads each, and 1,000 KiB available.
func host() files {
	f := files{
		"proc/self/status":              "Name:\tserver\nCpus_allowed_list:\t0-15",
		"sys/devices/system/cpu/online": "0-15",
		"proc/meminfo":                  "MemTotal: 4000 kB\nMemFree: 10 kB\nMemAvailable: 1000 kB",
	}
	for cpu := range 16 {
		f[fmt.Sprintf("sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu)] = fmt.Sprintf("%d,%d", cpu%8, cpu%8+8)
	}
	return f
}

// version2 puts the process in /a/b. The names of groupFiles are relative to the mount.
func version2(groupFiles files) files {
	return withGroups(groupFiles, "0::/a/b", "30 1 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw")
}

// version1 puts the process in /docker/x/job, in a container whose mounts start at /docker/x.
func version1(groupFiles files) files {
	return withGroups(groupFiles, "5:cpuset:/other\n4:cpu,cpuacct:/docker/x/job\n3:memory:/docker/x/job\n0::/",
		"31 1 0:27 /docker/x /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n"+
			"32 1 0:28 / /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"+
			"33 1 0:29 /docker/x /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n"+
			"34 1 0:30 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw")
}

func withGroups(groupFiles files, membership, mounts string) files {
	f := files{"proc/self/cgroup": membership, "proc/self/mountinfo": mounts}
	for name, text := range groupFiles {
		f["sys/fs/cgroup/"+name] = text
	}
	return f
}

func TestCores(t *testing.T) {
	allowed := func(list string) files { return files{"proc/self/status": "Cpus_allowed_list:\t" + list} }
	quota1 := func(dir, quota string) files {
		return version1(files{dir + "/cpu.cfs_quota_us": quota, dir + "/cpu.cfs_period_us": "100000"})
	}
	for name, c := range map[string]struct {
		files files
		want  int
	}{
		"siblings count once":   {nil, 8},
		"mask of two siblings":  {allowed("0,8"), 1},
		"efficiency cores":      {files{"sys/devices/cpu_atom/cpus": "6-7,14-15"}, 6},
		"only efficiency cores": {files{"sys/devices/cpu_atom/cpus": "6-7", "proc/self/status": "Cpus_allowed_list:\t6-7"}, 2},
		"mask of spans":         {allowed("0-2,9-11"), 4},
		"mask beyond online":    {allowed("0-239"), 8},
		"unreadable mask":       {allowed("?"), 16},
		"v2 no quota":           {version2(files{"a/b/cpu.max": "max 100000"}), 8},
		"v2 own quota":          {version2(files{"a/b/cpu.max": "300000 100000"}), 3},
		"v2 tighter parent":     {version2(files{"a/b/cpu.max": "300000 100000", "a/cpu.max": "100000 50000"}), 2},
		"v2 quota at the mount": {version2(files{"cpu.max": "420000 100000"}), 4},
		"v2 another's quota":    {version2(files{"a/c/cpu.max": "100000 100000"}), 8},
		"v2 quota above cores":  {version2(files{"a/b/cpu.max": "1200000 100000"}), 8},
		"v2 sliver":             {version2(files{"a/b/cpu.max": "10000 100000"}), 1},
		"v2 zero period":        {version2(files{"a/b/cpu.max": "10000 0"}), 8},
		"v1 no quota":           {quota1("cpu,cpuacct/job", "-1"), 8},
		"v1 own quota":          {quota1("cpu,cpuacct/job", "190000"), 2},
		"v1 container's quota":  {quota1("cpu,cpuacct", "500000"), 5},
	} {
		if got := tree(host(), c.files).cores(16); got != c.want {
			t.Errorf("%s: %d cores, want %d", name, got, c.want)
		}
	}
	if got := tree(allowed("0-2")).cores(16); got != 3 {
		t.Errorf("without topology: %d cores, want 3", got)
	}
}

func TestFreeMemory(t *testing.T) {
	for name, c := range map[string]struct {
		files files
		want  int64
	}{
		"host":             {nil, 1024000},
		"v2 no limit":      {version2(files{"a/b/memory.max": "max", "a/b/memory.current": "900"}), 1024000},
		"v2 roomy limit":   {version2(files{"a/b/memory.max": "9000000"}), 1024000},
		"v2 high":          {version2(files{"a/b/memory.max": "max", "a/b/memory.high": "700"}), 700},
		"v2 over limit":    {version2(files{"a/b/memory.max": "700", "a/b/memory.current": "900"}), 0},
		"v2 fuller parent": {version2(files{"a/b/memory.max": "700", "a/memory.max": "2000", "a/memory.current": "1900"}), 100},
		"v2 page cache": {version2(files{
			"a/b/memory.max": "1000", "a/b/memory.current": "900",
			"a/b/memory.stat": "file 600\nshmem 100\nactive_file 200\ninactive_file 300",
		}), 600},
		"v1 no limit": {version1(files{"memory/job/memory.limit_in_bytes": "9223372036854771712"}), 1024000},
		"v1 page cache": {version1(files{
			"memory/memory.limit_in_bytes": "1000", "memory/memory.usage_in_bytes": "900",
			"memory/memory.stat": "inactive_file 1\ntotal_inactive_file 300\ntotal_active_file 50",
		}), 450},
	} {
		if got, known := tree(host(), c.files).freeMemory(); got != c.want || !known {
			t.Errorf("%s: %d bytes (known: %v), want %d", name, got, known, c.want)
		}
	}
	if got, known := tree(version1(files{"memory/memory.limit_in_bytes": "9223372036854771712"})).freeMemory(); known {
		t.Errorf("with no meminfo and no limit, %d bytes are said to be free", got)
	}
	if got, known := tree(version2(files{"memory.max": "500"})).freeMemory(); got != 500 || !known {
		t.Errorf("with a limit alone: %d bytes (known: %v), want 500", got, known)
	}
}

func TestThisMachine(t *testing.T) {
	if n := Cores(); n < 1 || n > runtime.NumCPU() {
		t.Errorf("%d cores on %d CPUs", n, runtime.NumCPU())
	}
	if free, known := FreeMemory(); !known || free <= 0 {
		t.Errorf("%d bytes free (known: %v)", free, known)
	}
	info, err := os.ReadFile("/proc/cpuinfo")
	if err != nil {
		t.Skip(err)
	}
	flags := strings.Fields(string(info))
	for unit, flag := range map[string]string{"AVX2": "avx2", "AVX512": "avx512f", "NEON": "asimd", "DOTPROD": "asimddp"} {
		if got, want := slices.Contains(VectorUnits(), unit), slices.Contains(flags, flag); got != want {
			t.Errorf("%s reported: %v, but in cpuinfo: %v", unit, got, want)
		}
	}
}
