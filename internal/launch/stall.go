package launch

import (
	"fmt"
	"slices"
	"time"

	"github.com/starling-mpi/starling/internal/hang"
)

// watchForStall tells the user, once, if the job seems to hang, and leaves it running. Each look
// comes after twice the wait of the last, so a long job is hardly disturbed.
func (l *launcher) watchForStall(wait time.Duration) {
	again := func() { l.watchForStall(2 * wait) }
	l.after(wait, func() {
		l.askIfStalled(false, again, func(first *inquiry) {
			// Stacks stop a rank for a moment, so only ranks that wait are asked for them.
			l.askIfStalled(true, again, func(second *inquiry) {
				if _, atWork := l.evidence(second); atWork || activity(first) != activity(second) {
					again()
					return
				}
				l.showReport(second, false)
				l.sink.Say(fmt.Sprintf("%severy rank waits, so the job seems to hang; Ctrl-C ends it (--mca %s 0 hides this notice)\n%s",
					l.voice(), hangNotice.Name(), hang.Advice))
			})
		})
	})
}

// askIfStalled calls yes if each rank has been blocked in a call for half of mpi_hang_notice. If the
// job is ending it calls neither function, and leaves the last inquiry alone.
func (l *launcher) askIfStalled(withStacks bool, no func(), yes func(*inquiry)) {
	if l.ending {
		return
	}
	if len(l.ranks) == 0 || slices.ContainsFunc(l.ranks, func(r *rank) bool { return !r.inJob() }) {
		no()
		return
	}
	long := hangNotice.In(l.job.Params) / 2
	l.ask(withStacks, func(q *inquiry) {
		switch {
		case l.ending:
		case slices.ContainsFunc(q.ranks, func(r hang.Rank) bool { return !r.BlockedFor(long) }):
			no()
		default:
			yes(q)
		}
	})
}

func activity(q *inquiry) (sum uint64) {
	for _, r := range q.ranks {
		sum += r.Activity
	}
	return sum
}
