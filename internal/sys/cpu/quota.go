package cpu

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// A Quota is the processor time that the processes of a cgroup share.
type Quota struct {
	Cgroup    int // It is the inode number, which unlike the path is the same in all containers of a kernel.
	MilliCPUs int
}

// Quotas returns those of this process's cgroup and of the ancestors that it can see.
func Quotas() []Quota { return quotas(readFile("/proc/self/cgroup"), readFile("/proc/self/mountinfo")) }

func quotas(membership, mounts string) (found []Quota) {
	path, v1 := cgroupPath(membership)
	mountPoint, path := findCgroup(mounts, path, v1)
	for ; mountPoint != ""; path = filepath.Dir(path) {
		var stat syscall.Stat_t
		dir := filepath.Join(mountPoint, path)
		if milliCPUs := readQuota(dir, v1); milliCPUs > 0 && syscall.Stat(dir, &stat) == nil {
			found = append(found, Quota{int(stat.Ino), milliCPUs})
		}
		if path == "." {
			break
		}
	}
	return found
}

func listsCPU(list string) bool { return slices.Contains(strings.Split(list, ","), "cpu") }

// cgroupPath reads lines of ID:CONTROLLERS:PATH. A controller that version 1 has is absent from version 2.
func cgroupPath(membership string) (path string, v1 bool) {
	for line := range strings.SplitSeq(membership, "\n") {
		switch fields := strings.SplitN(line, ":", 3); {
		case len(fields) < 3:
		case listsCPU(fields[1]):
			return fields[2], true
		case fields[0] == "0":
			path = fields[2]
		}
	}
	return path, false
}

// findCgroup returns the mount that shows the most of a cgroup's ancestors, and the cgroup's path in it.
func findCgroup(mounts, path string, v1 bool) (mountPoint, below string) {
	for line := range strings.Lines(mounts) {
		place, system, _ := strings.Cut(line, " - ")
		if !strings.HasPrefix(system, "cgroup") {
			continue
		}
		at, kind := strings.Fields(place), strings.Fields(system)
		if len(at) < 5 || v1 && !listsCPU(kind[len(kind)-1]) || !v1 && kind[0] != "cgroup2" {
			continue
		}
		rel, err := filepath.Rel(unescape(at[3]), path)
		if err == nil && filepath.IsLocal(rel) && len(rel) >= len(below) {
			mountPoint, below = unescape(at[4]), rel
		}
	}
	return mountPoint, below
}

// unescape undoes the octal escapes of mountinfo.
func unescape(field string) string {
	if plain, err := strconv.Unquote(`"` + field + `"`); err == nil {
		return plain
	}
	return field
}

// readQuota returns thousandths of a processor, or 0 for no limit, which is written "max" or -1.
func readQuota(dir string, v1 bool) int {
	read := func(name string) string { return strings.TrimSpace(readFile(filepath.Join(dir, name))) }
	var quotaText, periodText string
	if !v1 {
		quotaText, periodText, _ = strings.Cut(read("cpu.max"), " ")
	} else if quotaText = read("cpu.cfs_quota_us"); quotaText != "-1" {
		periodText = read("cpu.cfs_period_us")
	}
	quota, _ := strconv.Atoi(quotaText)
	period, _ := strconv.Atoi(periodText)
	if quota <= 0 || period <= 0 {
		return 0
	}
	return max(quota*1000/period, 1)
}
