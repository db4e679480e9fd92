package machine

import (
	"math"
	"path"
	"slices"
	"strings"
)

// cgroup is the folder of one control group.
type cgroup struct {
	dir     string
	unified bool // version 2
}

// cgroups returns every group whose limits on a controller bind the process: its own and all visible above
// it, in both versions, since a system may mount both.
func (p procTree) cgroups(controller string) []cgroup {
	var groups []cgroup
	for line := range strings.Lines(p.text("proc/self/mountinfo")) {
		before, after, _ := strings.Cut(line, " - ")
		mount := strings.Fields(before)
		system := strings.Fields(after)
		if len(mount) < 5 || len(system) < 3 {
			continue
		}
		unified := system[0] == "cgroup2"
		if !unified && (system[0] != "cgroup" || !listed(system[2], controller)) {
			continue
		}
		top := unescapeMount.Replace(mount[3])
		mountPoint := unescapeMount.Replace(mount[4])
		for dir := below(top, p.ownGroup(controller, unified)); ; dir = path.Dir(dir) {
			groups = append(groups, cgroup{path.Join(".", mountPoint, dir), unified})
			if dir == "/" {
				break
			}
		}
	}
	return groups
}

var unescapeMount = strings.NewReplacer(`\040`, " ", `\134`, `\`)

func listed(list, name string) bool { return slices.Contains(strings.Split(list, ","), name) }

// ownGroup returns the path of the process in a controller's hierarchy.
func (p procTree) ownGroup(controller string, unified bool) string {
	if unified {
		controller = "" // version 2's line names none
	}
	for line := range strings.SplitSeq(p.text("proc/self/cgroup"), "\n") {
		if parts := strings.SplitN(line, ":", 3); len(parts) == 3 && listed(parts[1], controller) {
			return parts[2]
		}
	}
	return "/"
}

// below returns a group's rooted path within a mount that shows the hierarchy from top down, as a container's does.
func below(top, group string) string {
	rest, inside := strings.CutPrefix(group+"/", strings.TrimSuffix(top, "/")+"/")
	if !inside {
		return "/"
	}
	return path.Clean("/" + rest)
}

// cpuQuota returns how many CPUs' worth of time a group may use, or infinity.
func (p procTree) cpuQuota(group cgroup) float64 {
	var quotaText, periodText string
	if group.unified {
		quotaText, periodText, _ = strings.Cut(p.text(group.dir+"/cpu.max"), " ")
	} else {
		quotaText = p.text(group.dir + "/cpu.cfs_quota_us")
		periodText = p.text(group.dir + "/cpu.cfs_period_us")
	}
	quota, limited := number(quotaText)
	period, _ := number(periodText)
	if !limited || period == 0 {
		return math.Inf(1)
	}
	return float64(quota) / float64(period)
}

// memoryRoom returns how far a group is from its limit, once its page cache is reclaimed.
func (p procTree) memoryRoom(group cgroup) (room int64, limited bool) {
	limits := []string{"limit_in_bytes"}
	usage := "usage_in_bytes"
	statPrefix := "total_"
	if group.unified {
		limits = []string{"max", "high"}
		usage = "current"
		statPrefix = ""
	}
	const unlimited = 1 << 62 // version 1 spells "no limit" as a number above this
	limit := int64(unlimited)
	for _, name := range limits {
		if n, ok := number(p.text(group.dir + "/memory." + name)); ok {
			limit = min(limit, n)
		}
	}
	used, _ := number(p.text(group.dir + "/memory." + usage))
	for _, key := range []string{"active_file", "inactive_file"} {
		cached, _ := number(p.entry(group.dir+"/memory.stat", statPrefix+key))
		used -= cached
	}
	return max(0, limit-max(0, used)), limit < unlimited
}
