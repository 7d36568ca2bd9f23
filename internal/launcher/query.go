package launcher

import (
	"fmt"
	"strings"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
	"github.com/starling-mpi/starling/internal/debug/hang"
)

// A stateQuery asks the ranks of a job that seems to hang what they are doing.
type stateQuery struct {
	awaited map[*rank]bool
	ranks   []hang.Rank
	stacks  []string
	then    func(*stateQuery)
}

// reportAndInterrupt interrupts the job, after showing a report on it if one is wanted.
func (l *launcher) reportAndInterrupt(status int, text string, wanted, withStacks bool) {
	if !wanted || l.ending || l.running == 0 {
		l.interrupt(status, text)
		return
	}
	l.noteInterruption(status, text)
	l.queryRanks(withStacks, func(q *stateQuery) {
		l.showReport(q, withStacks)
		l.interrupt(status, text)
	})
}

// queryRanks starts a stateQuery, in place of any that is under way.
func (l *launcher) queryRanks(withStacks bool, then func(*stateQuery)) {
	q := &stateQuery{awaited: map[*rank]bool{}, ranks: make([]hang.Rank, len(l.ranks)), stacks: make([]string, len(l.ranks)), then: then}
	for _, r := range l.ranks {
		q.ranks[r.number] = hang.Rank{Host: r.host.Name, Pid: r.pid, Status: r.state()}
		if r.program != "" {
			q.ranks[r.number].Status = r.program + ", " + r.state()
		}
		if r.inJob() {
			q.awaited[r] = true
		}
	}
	l.stateQuery = q
	if len(q.awaited) == 0 {
		l.finishQuery(q)
		return
	}
	query := frame.Frame{Kind: frame.Query}
	if withStacks {
		query.Num = 1
	}
	l.broadcast(query)
	l.after(lastWait, func() { l.finishQuery(q) })
}

func (r *rank) inJob() bool { return r.joined && !r.finalized && !r.ended }

// state is what the launcher itself knows of a rank.
func (r *rank) state() string {
	switch {
	case r.ended:
		return fmt.Sprintf("exited with status %d", r.status)
	case r.finalized:
		return "running, after Finalize"
	case r.waiting:
		return "running, waits for the other ranks in Init or Finalize"
	case r.joined:
		return "running"
	}
	return "running, has not called Init"
}

func (l *launcher) answered(r *rank, report string) {
	q := l.stateQuery
	if q == nil || !q.awaited[r] {
		return
	}
	state, stacks, _ := strings.Cut(report, "\x00")
	q.ranks[r.number].State, q.stacks[r.number] = hang.Decode(state), strings.TrimSpace(stacks)
	if delete(q.awaited, r); len(q.awaited) == 0 {
		l.finishQuery(q)
	}
}

func (l *launcher) finishQuery(q *stateQuery) {
	if l.stateQuery == q {
		l.stateQuery = nil
		q.then(q)
	}
}

func (l *launcher) showReport(q *stateQuery, withStacks bool) {
	for r := range q.awaited {
		q.ranks[r.number].Status += "; it does not answer"
	}
	lines := []string{l.messagePrefix() + "the state of each rank:", hang.Report(q.ranks)}
	for _, r := range l.ranks {
		if stacks := q.stacks[r.number]; withStacks && stacks != "" {
			lines = append(lines, fmt.Sprintf("%sthe goroutines of %v:", l.messagePrefix(), r), stacks, "")
		}
	}
	l.sink.Say(strings.Join(lines, "\n"))
}

// watchForHang looks at the ranks after an interval, and again until they hang or the job ends.
func (l *launcher) watchForHang(detector *hang.Detector) {
	l.after(detector.Interval(), func() {
		if l.ending {
			return
		}
		l.queryRanks(l.job.StackTraces, func(q *stateQuery) {
			if !l.ending && detector.Hangs(l.states(q)) {
				l.showReport(q, l.job.StackTraces)
				l.interrupt(StatusTimeout, "the ranks hang")
			} else {
				l.watchForHang(detector)
			}
		})
	})
}

// states returns the reported states of the ranks that have not ended.
func (l *launcher) states(q *stateQuery) (states []hang.State) {
	for _, r := range l.ranks {
		if !r.ended {
			states = append(states, q.ranks[r.number].State)
		}
	}
	return states
}
