package launcher

import (
	"fmt"
	"slices"
	"time"

	"github.com/starling-mpi/starling/internal/debug/hang"
)

// watchForStall tells the user, once, if the job seems to hang, and leaves it running. Each look
// comes after twice the wait of the last, so a long job is hardly disturbed.
func (l *launcher) watchForStall(wait time.Duration) {
	l.after(wait, func() {
		switch {
		case l.ending: // The last stateQuery must be left alone.
		case len(l.ranks) == 0 || slices.ContainsFunc(l.ranks, func(r *rank) bool { return !r.inJob() }):
			l.watchForStall(2 * wait)
		default:
			l.queryRanks(false, func(q *stateQuery) { l.reportIfStalled(q, wait) })
		}
	})
}

func (l *launcher) reportIfStalled(q *stateQuery, wait time.Duration) {
	long := hang.Notice.In(l.job.Params) / 2
	switch {
	case l.ending:
	case slices.ContainsFunc(q.ranks, func(r hang.Rank) bool { return !r.StalledFor(long) }):
		l.watchForStall(2 * wait)
	default:
		l.showReport(q, false)
		l.sink.Say(fmt.Sprintf("%severy rank waits, so the job seems to hang, unless a timer, which Starling cannot see, is to wake one;"+
			" Ctrl-C ends it (--mca %s 0 hides this notice)\n%s", l.messagePrefix(), hang.Notice.Name(), hang.Advice))
	}
}
