package launcher

import (
	"fmt"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
	"github.com/starling-mpi/starling/internal/launcher/daemon"
	"github.com/starling-mpi/starling/internal/launcher/protocol"
	"github.com/starling-mpi/starling/internal/text/runs"
)

// A rank is the launcher's record of a process.
type rank struct {
	number int
	host   *host
	pid    int
	// program is empty in a job of one program, and else is as in "program 1, ocean".
	program string

	fence        int    // It has last arrived at a fence of this kind.
	contribution []byte // It gave this to the modex under way.

	joined, waiting, finalized bool
	aborted, ended             bool
	status                     int
	// secondary means that it has lost a peer or was told of a failure, which explains its end.
	secondary bool
}

func (r *rank) String() string {
	if r.program != "" {
		return fmt.Sprintf("rank %d (%s) on %s", r.number, r.program, r.host.Name)
	}
	return fmt.Sprintf("rank %d on %s", r.number, r.host.Name)
}

// programName returns rank.program.
func (j *Job) programName(app int) string {
	if len(j.Apps) == 1 {
		return ""
	}
	return fmt.Sprintf("program %d, %s", app, filepath.Base(j.Apps[app].Argv[0]))
}

// rankList names ranks that are in order, as in "ranks 0-3,6".
func rankList(ranks []*rank) string {
	if len(ranks) == 1 {
		return "rank " + strconv.Itoa(ranks[0].number)
	}
	numbers := make([]int, len(ranks))
	for i, r := range ranks {
		numbers[i] = r.number
	}
	list, _ := runs.Format(numbers, len(numbers))
	return "ranks " + list
}

// exited judges a rank's end. signal is empty if it ended by itself.
func (l *launcher) exited(r *rank, status int, signal string) {
	r.status = status
	c := &cause{status: status, rank: r, text: fmt.Sprintf("%v exited with status %d", r, status)}
	if signal != "" {
		c.text = fmt.Sprintf("%v (pid %d) was killed by signal %d (%s)", r, r.pid, status-128, signal)
	} else if status == 0 && r.joined {
		c.status, c.text = StatusFailed, fmt.Sprintf("%v exited without calling Finalize; call it before the program ends, or use mpi.Main, which does", r)
	}
	switch {
	case r.aborted:
	case l.interrupted:
		l.endedWhileStopping(r, c)
	case status != 0 && r.finalized && signal == "":
		l.tolerate(c)
	case status != 0:
		l.rankFailed(c)
	case r.finalized:
	case allowUnfinalized.In(l.job.Params):
		l.skipInFences(r)
	case r.joined:
		l.rankFailed(c)
	default:
		l.missing(r, "")
	}
	l.ended(r)
}

// rankFailed ends the job for a rank's end, unless the user wants the others to go on.
func (l *launcher) rankFailed(c *cause) {
	if abortOnStatus.In(l.job.Params) || c.rank.secondary && !l.warned {
		l.failOrSuspect(c)
		return
	}
	l.tolerate(c)
	if !c.rank.finalized {
		l.missing(c.rank, c.text)
	}
}

// endedWhileStopping sees to it that ranks which save their work do not wait for one that has ended.
// An end that the signal does not explain is shown, since that rank may have failed to save.
func (l *launcher) endedWhileStopping(r *rank, c *cause) {
	if r.status != 0 && !daemon.IsStop(syscall.Signal(r.status-128)) && !l.killed {
		l.failOrSuspect(c)
	}
	if !r.finalized {
		l.warnRanks(r, fmt.Sprintf("%v ended with status %d while the job was stopping", r, r.status))
	}
}

// programEnded acts on the end of an MPI program whose wrapper may go on.
func (l *launcher) programEnded(r *rank, pid int) {
	if r.inJob() && !r.aborted && !r.secondary && !allowUnfinalized.In(l.job.Params) {
		l.left(r, fmt.Sprintf("the program of %v (pid %d) ended without calling Finalize", r, pid))
	}
}

// missing sees to it that no rank waits for one whose end does not in itself end the job.
func (l *launcher) missing(r *rank, why string) {
	if r.joined {
		l.warnRanks(r, why)
	} else if l.barrier.exitedBeforeInit == nil {
		l.barrier.exitedBeforeInit = r
		l.checkMissingInit()
	}
}

func (l *launcher) ended(r *rank) {
	if r.ended {
		return
	}
	r.ended = true
	l.input.consumed(r.number, -1)
	l.answered(r, "")
	if l.running--; l.running > 0 {
		return
	}
	l.acceptSuspicion()
	linger := childLinger
	if l.terminating {
		linger /= 4
	} else if l.ending {
		linger = 0
	}
	l.broadcast(frame.Frame{Kind: protocol.Finish, Rank: l.status(), Num: int(linger.Milliseconds())})
}
