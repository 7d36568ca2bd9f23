package launch

import (
	"fmt"
	"strings"

	"github.com/starling-mpi/starling/internal/boot/frame"
)

// An inquiry asks the ranks of a job that seems to hang what they are doing.
type inquiry struct {
	awaited map[*rank]bool
	states  []string // by rank
	stacks  []string
	then    func()
}

// inquire interrupts the job, after showing a report on it if one is wanted.
func (l *launcher) inquire(status int, text string, wanted, withStacks bool) {
	end := func() { l.interrupt(status, text) }
	if !wanted || l.ending || l.running == 0 {
		end()
		return
	}
	l.noteInterruption(status, text)
	q := &inquiry{awaited: map[*rank]bool{}, states: make([]string, len(l.ranks)), stacks: make([]string, len(l.ranks)), then: end}
	for _, r := range l.ranks {
		q.states[r.number] = r.state()
		if r.joined && !r.finalized && !r.ended {
			q.awaited[r] = true
		}
	}
	l.inquiry = q
	if len(q.awaited) == 0 {
		l.concludeInquiry()
		return
	}
	query := frame.Frame{Kind: frame.Query}
	if withStacks {
		query.Num = 1
	}
	l.broadcast(query)
	l.after(lastWait, l.concludeInquiry)
}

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
	q := l.inquiry
	if q == nil || !q.awaited[r] {
		return
	}
	state, stacks, _ := strings.Cut(report, "\x00")
	if state = strings.TrimSpace(state); state != "" {
		q.states[r.number] += "\n    " + strings.ReplaceAll(state, "\n", "\n    ")
	}
	q.stacks[r.number] = strings.TrimSpace(stacks)
	if delete(q.awaited, r); len(q.awaited) == 0 {
		l.concludeInquiry()
	}
}

func (l *launcher) concludeInquiry() {
	q := l.inquiry
	if q == nil {
		return
	}
	l.inquiry = nil
	lines := []string{l.voice() + "the state of each rank:"}
	for _, r := range l.ranks {
		line := fmt.Sprintf("  %v (pid %d): %s", r, r.pid, q.states[r.number])
		if q.awaited[r] {
			line += "; it does not answer"
		}
		lines = append(lines, line)
	}
	for _, r := range l.ranks {
		if stacks := q.stacks[r.number]; stacks != "" {
			lines = append(lines, fmt.Sprintf("%sthe goroutines of %v:", l.voice(), r), stacks, "")
		}
	}
	l.sink.Say(strings.Join(lines, "\n"))
	q.then()
}
