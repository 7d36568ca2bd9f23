package testjob

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// lingerLimit is how long a job's processes may take to end after the command has.
const lingerLimit = 10 * time.Second

// A Process is a live process of a job.
type Process struct {
	Pid  int
	Args []string
	Rank int // It is -1 for the launcher and its daemons.
}

// Processes returns the job's live processes, the command itself included. It needs Linux's /proc,
// and finds none elsewhere.
func (j *Job) Processes() []Process {
	var found []Process
	for _, dir := range processFolders() {
		if _, isOlder := slices.BinarySearch(j.older, dir); isOlder {
			continue
		}
		environ, _ := os.ReadFile(dir + "/environ") // A zombie's is empty.
		if !strings.Contains(string(environ), j.mark) {
			continue
		}
		p := Process{Rank: -1}
		p.Pid, _ = strconv.Atoi(filepath.Base(dir))
		args, _ := os.ReadFile(dir + "/cmdline")
		p.Args = strings.Split(strings.TrimSuffix(string(args), "\x00"), "\x00")
		for entry := range strings.SplitSeq(string(environ), "\x00") {
			if rank, isRank := strings.CutPrefix(entry, "OMPI_COMM_WORLD_RANK="); isRank {
				p.Rank, _ = strconv.Atoi(rank)
			}
		}
		found = append(found, p)
	}
	return found
}

// processFolders lists the machine's processes, sorted as text.
func processFolders() []string {
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	return dirs
}

// survivors returns the processes that are still there after a fair time to end.
func (j *Job) survivors() []Process {
	for deadline := time.Now().Add(j.linger); ; time.Sleep(5 * time.Millisecond) {
		if left := j.Processes(); len(left) == 0 || time.Now().After(deadline) {
			return left
		}
	}
}
