package node

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// A mark tells a job's processes from all others. It is a random soft limit on file locks, which
// Linux keeps but does not enforce. A child inherits it, whatever becomes of its parent, its group
// and its environment. Unlike a variable, it is not passed on to a batch job that a rank submits.
type mark uint64

func newMark() mark { return mark(1<<62 | rand.Uint64()>>2) }

// put marks a process, or this one if pid is 0, and returns the mark that it had. Under a finite hard
// limit it fails, and an orphan that has left its group is then not found.
func (m mark) put(pid int) (old mark) {
	var limit unix.Rlimit
	if unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) == nil {
		_ = unix.Prlimit(pid, unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: uint64(m), Max: limit.Max}, nil)
	}
	return mark(limit.Cur)
}

// bearers lists the other processes that have the mark.
func (m mark) bearers() (pids []int) {
	proc, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer proc.Close()
	names, _ := proc.Readdirnames(0) // what was read is still of use
	self := os.Getpid()
	for _, name := range names {
		var limit unix.Rlimit
		if pid, err := strconv.Atoi(name); err == nil && pid != self &&
			unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) == nil && mark(limit.Cur) == m {
			pids = append(pids, pid)
		}
	}
	return pids
}

// withDescendants lists some processes and their descendants, each once.
func withDescendants(pids ...int) (all []int) {
	seen := map[int]bool{}
	for i := 0; i < len(pids); i++ {
		if pid := pids[i]; !seen[pid] {
			seen[pid], all, pids = true, append(all, pid), append(pids, children(pid)...)
		}
	}
	return all
}

func children(pid int) []int {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	var pids []int
	for _, list := range lists {
		text, _ := os.ReadFile(list) // a thread that has just ended has none
		for word := range strings.FieldsSeq(string(text)) {
			if child, err := strconv.Atoi(word); err == nil {
				pids = append(pids, child)
			}
		}
	}
	return pids
}

// statusField returns a line of a process's status, or "" if the process has ended.
func statusField(pid int, name string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if strings.Contains(string(text), "\nState:\tZ") {
		return ""
	}
	_, rest, _ := strings.Cut(string(text), "\n"+name+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// parent returns 0 for a process that has none, or has ended.
func parent(pid int) int {
	number, _ := strconv.Atoi(statusField(pid, "PPid"))
	return number
}

func inSignalSet(pid int, set string, sig syscall.Signal) bool {
	mask, _ := strconv.ParseUint(statusField(pid, set), 16, 64)
	return mask>>(sig-1)&1 == 1
}

// handles is true of every Go program, even one whose handler will end it.
func handles(pid int, sig syscall.Signal) bool { return inSignalSet(pid, "SigCgt", sig) }
func ignores(pid int, sig syscall.Signal) bool { return inSignalSet(pid, "SigIgn", sig) }

// watch returns a descriptor for awaitEnd, or -1.
func watch(pid int) int {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return -1
	}
	return fd
}
