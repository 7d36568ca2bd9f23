package launcher

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
)

// A cause is a reason why the job did not succeed.
type cause struct {
	status   int
	rank     *rank  // It is nil if the cause is no single rank's.
	text     string // It is empty if there is nothing to say.
	dedupKey string // It is equal for the same abort on different ranks.
	copies   []string
	// interruption means that the job was ended from outside, whatever its ranks were doing.
	interruption bool
}

// outcome is how the job ends.
//
// When a rank dies, its peers notice and fail too, and their reports can arrive first. So the report of such a
// secondary failure is only a suspicion. It becomes the cause if no better one turns up in time.
type outcome struct {
	causes    []*cause // One that was tolerated comes before the one that ended the job.
	suspicion *cause
	suspected *rank // This rank's own failure would explain the suspicion.

	shown int // This many of failureLines have been shown.

	warned      bool // The ranks have been told of a failure.
	ending      bool // The cause is fixed, and the ranks are being ended.
	terminating bool // They have been sent a signal to end.
	killed      bool // They have been sent SIGKILL.
	interrupted bool // The job is being ended from outside.
	abandoned   bool // Nothing more is waited for.
}

func (o *outcome) status() int {
	status := 0
	for _, c := range o.causes {
		if status == 0 || c.interruption {
			status = c.status
		}
	}
	return status
}

// tolerate records a failure that sets the status but lets the other ranks go on.
func (l *launcher) tolerate(c *cause) {
	if len(l.causes) == 0 && !l.ending {
		l.causes = append(l.causes, c)
	}
}

// failOrSuspect ends the job for what a rank did, unless it may have been only the victim of another.
func (l *launcher) failOrSuspect(c *cause) {
	switch {
	case l.ending && !l.terminating && c.rank == l.suspected && !c.rank.secondary:
		l.causes[len(l.causes)-1], l.suspected = c, nil // It is late, but still the first cause.
	case l.interrupted && !c.rank.secondary && !l.warned: // It may have failed to save its work.
		l.causes = append(l.causes, c)
		l.warnRanks(c.rank, c.text)
	case l.ending:
	case !c.rank.secondary:
		l.fail(c)
	case l.warned: // It follows from a failure that was tolerated.
	case l.suspicion == nil:
		l.setSuspicion(c)
	case l.suspicion.rank == nil:
		l.suspicion = c // It has a status, and the program's own words.
	}
}

func (l *launcher) lostPeer(r *rank, peer int, why string) {
	if r.hasLeft() {
		return
	}
	r.secondary = true
	var lost *rank
	text := fmt.Sprintf("%v lost a peer: %s", r, why)
	if peer >= 0 && peer < len(l.ranks) {
		lost = l.ranks[peer]
		text = fmt.Sprintf("%v lost %v: %s", r, lost, why)
	}
	if !allowUnfinalized.In(l.job.Params) && abortOnStatus.In(l.job.Params) {
		l.suspect(lost, text)
		return
	}
	// Peers may leave. But a rank at the last fence only waits, while one that lives may need its message.
	l.after(causeWait, func() {
		if r.waiting && r.fence == frame.LastFence && (lost == nil || !lost.ended) {
			l.suspicion = cmp.Or(l.suspicion, &cause{status: StatusFailed, text: text})
			l.acceptSuspicion()
		}
	})
}

// suspect notes a sign that r has failed, or some rank if r is nil.
func (l *launcher) suspect(r *rank, text string) {
	if l.suspicion == nil && !l.ending && !l.warned {
		l.suspected = r
		l.setSuspicion(&cause{status: StatusFailed, text: text})
	}
}

// left notes that r's program has left the job without finalizing. Its exit will tell more, but until
// then this is a better cause than what its peers make of it.
func (l *launcher) left(r *rank, text string) {
	if l.interrupted {
		l.after(causeWait, func() { l.warnRanks(r, text) })
	}
	l.suspect(r, text)
	if s := l.suspicion; s != nil && !l.ending && !r.secondary && (s.rank == nil || s.rank.secondary) {
		l.suspicion, l.suspected = &cause{status: StatusFailed, rank: r, text: text}, r
	}
}

func (l *launcher) setSuspicion(suspicion *cause) {
	l.suspicion = suspicion
	l.after(causeWait, l.acceptSuspicion)
}

// acceptSuspicion takes the suspicion for the cause, if there is one.
func (l *launcher) acceptSuspicion() {
	switch {
	case l.suspicion == nil:
	case abortOnStatus.In(l.job.Params):
		l.end(l.suspicion, l.suspected)
	default:
		l.tolerate(l.suspicion)
		l.warnRanks(l.suspected, l.suspicion.text)
	}
}

// fail ends the job for a certain cause, unless it is ending already.
func (l *launcher) fail(c *cause) {
	if !l.ending {
		l.suspected = nil
		l.end(c, c.rank)
	}
}

func (l *launcher) end(c *cause, culprit *rank) {
	if l.ending {
		return
	}
	l.ending, l.causes = true, append(l.causes, c)
	if l.ranks == nil {
		l.terminate(syscall.SIGTERM)
		return
	}
	l.warnRanks(culprit, c.text)
	l.after(survivorGrace, func() { l.terminate(syscall.SIGTERM) })
}

// warnRanks tells all ranks but the culprit that the job has failed, so that none waits in vain.
func (l *launcher) warnRanks(culprit *rank, text string) {
	if l.warned {
		return
	}
	l.warned = true
	for _, r := range l.ranks {
		r.secondary = r.secondary || r != culprit
	}
	number := -1
	if culprit != nil {
		number = culprit.number
	}
	const brief = 1024
	l.broadcast(frame.Text(frame.Failed, number, StatusFailed, text[:min(len(text), brief)]))
}

var ownRank = regexp.MustCompile(`(?i)\b(rank|PE) \d+\b`)

func (l *launcher) aborted(r *rank, code int, why string) {
	r.aborted = true
	c := &cause{status: frame.AbortStatus(code), rank: r}
	c.text = fmt.Sprintf("%v aborted the job with status %d", r, c.status)
	if why != "" {
		c.text += ": " + why
	}
	c.dedupKey = strconv.Itoa(c.status) + ownRank.ReplaceAllStringFunc(why, func(mention string) string {
		return strings.TrimSuffix(mention, " "+strconv.Itoa(r.number))
	})
	if l.ending {
		if first := l.causes[len(l.causes)-1]; first.dedupKey == c.dedupKey {
			first.copies = append(first.copies, c.text)
			return
		}
	}
	l.failOrSuspect(c)
}

func (l *launcher) outputFailed(err error) {
	c := &cause{status: StatusFailed, text: fmt.Sprintf("cannot write the job's output: %v", err)}
	if errors.Is(err, syscall.EPIPE) { // As with mpirun | head, end as quietly as any other command.
		c = &cause{status: 128 + int(syscall.SIGPIPE)}
	}
	if !l.ending {
		l.ending, l.interrupted, l.causes = true, true, append(l.causes, c)
		l.terminate(syscall.SIGTERM)
	}
}

// failureLines explains why the job failed. More causes only add lines.
func (l *launcher) failureLines() (lines []string) {
	for _, c := range l.causes {
		switch {
		case c.text == "":
		case len(c.copies) > 0 && aggregate.In(l.job.Params):
			others := strconv.Itoa(len(c.copies)) + " more ranks"
			if len(c.copies) == 1 {
				others = "1 more rank"
			}
			lines = append(lines, l.messagePrefix()+c.text,
				fmt.Sprintf("%s%s did the same; --mca %s 0 shows each", l.messagePrefix(), others, aggregate.Name()))
		default:
			lines = append(lines, l.messagePrefix()+c.text)
			for _, text := range c.copies {
				lines = append(lines, l.messagePrefix()+text)
			}
		}
	}
	return lines
}
