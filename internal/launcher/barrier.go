package launcher

import (
	"fmt"
	"slices"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
	"github.com/starling-mpi/starling/internal/launcher/protocol"
)

// A barrier counts the ranks at a fence, whether they came by PMI or in frames.
type barrier struct {
	used             bool  // Some rank has called Init.
	exitedBeforeInit *rank // It is the first rank that did.
	waiting          int
	skipped          int // This many ranks have ended and are not waited for.

	awaitingResult bool // All have arrived at a modex, and rank 0 has yet to answer.
}

func (l *launcher) joined(r *rank) {
	r.joined, l.barrier.used = true, true
	l.checkMissingInit()
}

// checkMissingInit fails a job in which some ranks would wait in Init for one that has ended.
func (l *launcher) checkMissingInit() {
	r := l.barrier.exitedBeforeInit
	switch {
	case r == nil || !l.barrier.used:
	case r.status != 0:
		l.warnRanks(r, l.causes[0].text)
	default:
		l.fail(&cause{status: StatusFailed, rank: r, text: fmt.Sprintf("%v exited without calling Init, while other ranks called it", r)})
	}
}

func (l *launcher) arrived(r *rank, fence int, contribution []byte) {
	if !r.waiting {
		r.waiting, r.fence, r.contribution = true, fence, contribution
		l.barrier.waiting++
		l.checkBarrier()
	}
}

// skipInFences lets the other ranks pass fences without one that has ended.
func (l *launcher) skipInFences(r *rank) {
	if r.waiting {
		r.waiting = false
		l.barrier.waiting--
	}
	l.barrier.skipped++
	l.finishModex(r, nil)
	l.checkBarrier()
}

func (l *launcher) checkBarrier() {
	b, first := &l.barrier, l.ranks[0]
	switch {
	case b.awaitingResult || b.waiting == 0 || b.waiting+b.skipped < len(l.ranks):
	case first.waiting && first.fence == frame.ModexFence:
		b.awaitingResult = true
		var contributions []byte
		for _, r := range l.ranks {
			contributions = frame.Frame{Kind: frame.Contribution, Rank: r.number, Data: r.contribution}.Append(contributions)
		}
		for chunk := range slices.Chunk(contributions, shipChunk) {
			first.host.orders.Put(frame.Frame{Kind: protocol.ModexData, Data: chunk})
		}
	default:
		l.release(nil)
	}
}

func (l *launcher) finishModex(r *rank, result []byte) {
	if r.number == 0 && l.barrier.awaitingResult {
		l.release(result)
	}
}

func (l *launcher) release(result []byte) {
	l.barrier.waiting, l.barrier.awaitingResult = 0, false
	for _, r := range l.ranks {
		r.waiting, r.contribution = false, nil
	}
	l.broadcast(frame.Frame{Kind: frame.Release, Data: result})
}

// hasLeft reports whether r has been let through the last fence, after which its peers hang up.
func (r *rank) hasLeft() bool { return r.fence == frame.LastFence && !r.waiting }
