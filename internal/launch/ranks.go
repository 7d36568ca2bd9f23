package launch

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/starling-mpi/starling/internal/boot/frame"
	"github.com/starling-mpi/starling/internal/launch/stream"
)

// A rank is the launcher's record of a process.
type rank struct {
	number int
	host   *host
	pid    int

	fence   int    // the kind that it has last arrived at
	brought []byte // to a conference

	joined, waiting, finalized bool
	aborted, ended             bool
	status                     int
	// bystander means that it has lost a peer or was told of a failure, which explains its end.
	bystander bool
}

func (r *rank) String() string { return fmt.Sprintf("rank %d on %s", r.number, r.host.Name) }

// rankList names ranks that are in order, as in "ranks 0-3,6".
func rankList(ranks []*rank) string {
	if len(ranks) == 1 {
		return "rank " + strconv.Itoa(ranks[0].number)
	}
	var runs []string
	for i := 0; i < len(ranks); i++ {
		run, first := strconv.Itoa(ranks[i].number), i
		for i+1 < len(ranks) && ranks[i+1].number == ranks[i].number+1 {
			i++
		}
		if i > first {
			run += "-" + strconv.Itoa(ranks[i].number)
		}
		runs = append(runs, run)
	}
	return "ranks " + strings.Join(runs, ",")
}

// exited judges a rank's end. signal is empty if it ended by itself.
func (l *launcher) exited(r *rank, status int, signal string) {
	r.status = status
	c := &cause{status: status, rank: r, text: fmt.Sprintf("%v exited with status %d", r, status)}
	switch {
	case r.aborted:
	case signal != "":
		c.text = fmt.Sprintf("%v (pid %d) was killed by signal %d (%s)", r, r.pid, status-128, signal)
		l.blame(c)
	case status != 0 && r.finalized:
		l.tolerate(c)
	case status != 0 && !abortOnStatus.In(l.job.Params):
		l.tolerate(c)
		l.missing(r, c.text)
	case status != 0:
		l.blame(c)
	case r.finalized:
	case allowUnfinalized.In(l.job.Params):
		l.excuse(r)
	case r.joined:
		l.blame(&cause{status: StatusFailed, rank: r, text: fmt.Sprintf("%v exited without calling Finalize; call it before the program ends, or use mpi.Main, which does", r)})
	default:
		l.missing(r, "")
	}
	l.ended(r)
}

// missing sees to it that no rank waits for one whose end does not in itself end the job.
func (l *launcher) missing(r *rank, why string) {
	if r.joined {
		l.warnRanks(r, why)
	} else if l.barrier.absent == nil {
		l.barrier.absent = r
		l.checkAttendance()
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
	l.settle()
	linger := childLinger
	if l.ending {
		linger = 0
	}
	l.broadcast(frame.Frame{Kind: stream.Finish, Num: int(linger.Milliseconds())})
}
