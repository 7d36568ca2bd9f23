package launcher

import (
	"fmt"
	"slices"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
	"github.com/starling-mpi/starling/internal/launcher/protocol"
)

// A barrier counts the ranks at a fence, whether they came by PMI or in frames.
type barrier struct {
	used    bool  // some rank has called Init
	absent  *rank // the first that ended without calling it
	waiting int
	excused int // ranks that have ended and are not waited for

	concluding bool // all have arrived at a conference, and rank 0 has yet to answer
}

func (l *launcher) joined(r *rank) {
	r.joined, l.barrier.used = true, true
	l.checkAttendance()
}

// checkAttendance fails a job in which some ranks would wait in Init for one that has ended.
func (l *launcher) checkAttendance() {
	r := l.barrier.absent
	switch {
	case r == nil || !l.barrier.used:
	case r.status != 0:
		l.warnRanks(r, l.causes[0].text)
	default:
		l.fail(&cause{status: StatusFailed, rank: r, text: fmt.Sprintf("%v exited without calling Init, while other ranks called it", r)})
	}
}

func (l *launcher) arrived(r *rank, fence int, brought []byte) {
	if !r.waiting {
		r.waiting, r.fence, r.brought = true, fence, brought
		l.barrier.waiting++
		l.checkBarrier()
	}
}

// excuse lets the other ranks pass fences without one that has ended.
func (l *launcher) excuse(r *rank) {
	if r.waiting {
		r.waiting = false
		l.barrier.waiting--
	}
	l.barrier.excused++
	l.concluded(r, nil)
	l.checkBarrier()
}

func (l *launcher) checkBarrier() {
	b, first := &l.barrier, l.ranks[0]
	switch {
	case b.concluding || b.waiting == 0 || b.waiting+b.excused < len(l.ranks):
	case first.waiting && first.fence == frame.Conference:
		b.concluding = true
		var agenda []byte
		for _, r := range l.ranks {
			agenda = frame.Frame{Kind: frame.Brought, Rank: r.number, Data: r.brought}.Append(agenda)
		}
		for chunk := range slices.Chunk(agenda, shipChunk) {
			first.host.orders.Put(frame.Frame{Kind: protocol.Agenda, Data: chunk})
		}
	default:
		l.release(nil)
	}
}

func (l *launcher) concluded(r *rank, conclusion []byte) {
	if r.number == 0 && l.barrier.concluding {
		l.release(conclusion)
	}
}

func (l *launcher) release(conclusion []byte) {
	l.barrier.waiting, l.barrier.concluding = 0, false
	for _, r := range l.ranks {
		r.waiting, r.brought = false, nil
	}
	l.broadcast(frame.Frame{Kind: frame.Release, Data: conclusion})
}

// hasLeft reports whether r has been let through the last fence, after which its peers hang up.
func (r *rank) hasLeft() bool { return r.fence == frame.LastFence && !r.waiting }
