package launcher

import (
	"cmp"
	"fmt"
	"time"
)

// messagePrefix starts the launcher's own messages.
func (l *launcher) messagePrefix() string { return cmp.Or(l.job.Name, "mpirun") + ": " }

// noticeWait is how long a notice is held back, so that it can be shown with a count.
const noticeWait = 250 * time.Millisecond

type notices struct {
	counts map[string]int
	held   []string
}

func (l *launcher) noticed(text string) {
	if !aggregate.In(l.job.Params) {
		l.sink.Say(l.messagePrefix() + text)
		return
	}
	n := &l.notices
	if n.counts == nil {
		n.counts = map[string]int{}
	}
	if n.counts[text]++; n.counts[text] > 1 {
		return
	}
	if n.held = append(n.held, text); len(n.held) == 1 {
		l.after(noticeWait, l.showNotices)
	}
}

func (l *launcher) showNotices() {
	for _, text := range l.notices.held {
		if count := l.notices.counts[text]; count > 1 {
			text += fmt.Sprintf(" (said %d times)", count)
		}
		l.sink.Say(l.messagePrefix() + text)
	}
	l.notices.held = nil
}
