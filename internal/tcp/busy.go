package tcp

import (
	"slices"

	"golang.org/x/sys/unix"
)

// Telling the poller of each packet, and hearing of it there, adds a sixth to the latency. So a few busy links are
// taken out of the poller and asked directly, until the engine sleeps. Their number bounds the cost of an idle poll.
const (
	readsUntilBusy = 16
	maxBusy        = 8
)

// noteRead records that a link has received something.
func (s *source) noteRead(l *Link) {
	if l.fd < 0 {
		return
	}
	s.recent, s.quietPolls = l, 0
	if l.busy || l.blocked {
		return
	}
	if l.reads++; l.reads < readsUntilBusy {
		return
	}
	if len(s.busy) == maxBusy {
		s.watchAgain(s.busy[0])
	}
	s.poller.Remove(l.fd)
	s.busy, l.busy = append(s.busy, l), true
}

// watchAgain gives a link back to the poller, if it is busy.
func (s *source) watchAgain(l *Link) {
	if l.reads = 0; !l.busy {
		return
	}
	s.forgetBusy(l)
	if err := s.poller.Add(l.fd); err != nil {
		l.writeErr = err
		l.scheduleIfNeeded()
	}
}

func (s *source) forgetBusy(l *Link) {
	s.busy, l.busy = slices.DeleteFunc(s.busy, func(other *Link) bool { return other == l }), false
}

// lookAtBusy reads each busy link that has something, once. The same system call says whether the poller has events.
func (s *source) lookAtBusy() (events int, askPoller bool) {
	var links [maxBusy]*Link // A read may change which links are busy.
	n := copy(links[:], s.busy)
	asked := s.asked[:0]
	for _, l := range links[:n] {
		asked = append(asked, unix.PollFd{Fd: int32(l.fd), Events: unix.POLLIN})
	}
	if n < len(s.sockets) {
		asked = append(asked, unix.PollFd{Fd: int32(s.poller.FD()), Events: unix.POLLIN})
	}
	if _, err := pollNow(asked); err != nil {
		s.cannotPoll(err)
	}
	for i, l := range links[:n] {
		if asked[i].Revents != 0 {
			events += s.read(l)
		}
	}
	return events, len(asked) > n && asked[n].Revents != 0
}
