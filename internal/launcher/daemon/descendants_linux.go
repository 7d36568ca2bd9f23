package daemon

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/internal/sys/proc"
)

// A mark tells a job's processes from all others. It is a random soft limit on file locks, which
// Linux keeps but does not enforce. A child inherits it, whatever becomes of its parent, its group
// and its environment. Unlike a variable, it is not passed on to a batch job that a rank submits.
//
// Its last seven digits are 0, unless the job was started within another. Then they are the launcher's
// pid, and the rest is the outer job's, which so finds the processes of a launcher that it has killed.
type mark uint64

const (
	firstMark, endOfMarks mark = 4e18, 9e18
	innerMarks            mark = 1e7 // It is more than any pid.
)

// newMark is told whether this process runs only one job, so that its pid stands for that.
func newMark(dedicated bool) mark {
	if own := markOf(self); dedicated && firstMark <= own && own < endOfMarks {
		return own.outermost() + mark(os.Getpid())
	}
	return (firstMark + rand.N(endOfMarks-firstMark)).outermost()
}

func (m mark) outermost() mark { return m - m%innerMarks }

// pattern is a regular expression for the marks of the job's processes.
func (m mark) pattern() string {
	if m == m.outermost() {
		return fmt.Sprintf(`%d[0-9]\{7\}`, m/innerMarks)
	}
	return fmt.Sprint(m)
}

// markOf returns 0 for a process that has ended, or is another user's.
func markOf(pid int) mark {
	var limit unix.Rlimit
	_ = unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit)
	return mark(limit.Cur)
}

// put marks a process, and returns the mark that it had. Under a finite hard
// limit it fails, and an orphan that has left its group is then not found.
func (m mark) put(pid int) (old mark) {
	var limit unix.Rlimit
	if unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) == nil {
		_ = unix.Prlimit(pid, unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: uint64(m), Max: limit.Max}, nil)
	}
	return mark(limit.Cur)
}

// processes lists the other processes that have the mark.
func (m mark) processes() (pids []int) {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0) // What was read is still of use.
	launcher := os.Getpid()
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil && pid != launcher {
			if theirs := markOf(pid); theirs == m || theirs.outermost() == m {
				pids = append(pids, pid)
			}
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
		text, _ := os.ReadFile(list) // A thread that has just ended has none.
		for word := range strings.FieldsSeq(string(text)) {
			if child, err := strconv.Atoi(word); err == nil {
				pids = append(pids, child)
			}
		}
	}
	return pids
}

func inSignalSet(pid int, set string, sig syscall.Signal) bool {
	mask, _ := strconv.ParseUint(proc.Status(pid, set), 16, 64)
	return mask>>(sig-1)&1 == 1
}

// handles is true of every Go program, even one whose handler will end it.
func handles(pid int, sig syscall.Signal) bool { return inSignalSet(pid, "SigCgt", sig) }
func ignores(pid int, sig syscall.Signal) bool { return inSignalSet(pid, "SigIgn", sig) }

func isPython(pid int) bool {
	program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
	return strings.HasPrefix(filepath.Base(program), "python")
}

// watch returns a descriptor for awaitEnd, or -1.
func watch(pid int) int {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return -1
	}
	return fd
}
