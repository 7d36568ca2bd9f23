package poller

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

type event = unix.Kevent_t

// New returns a Poller that has no descriptors.
func New() (*Poller, error) {
	fd, err := unix.Kqueue()
	if err != nil {
		return nil, os.NewSyscallError("kqueue", err)
	}
	unix.CloseOnExec(fd)
	return &Poller{fd: fd}, nil
}

func (p *Poller) change(e event) error {
	_, err := unix.Kevent(p.fd, []event{e}, nil, nil)
	return os.NewSyscallError("kevent", err)
}

func (p *Poller) control(fd int, filter int16, flags uint16) error {
	return p.change(event{Ident: uint64(fd), Filter: filter, Flags: flags})
}

// Add makes fd count as ready while it is readable.
func (p *Poller) Add(fd int) error { return p.control(fd, unix.EVFILT_READ, unix.EV_ADD) }

// WatchWrites says whether fd also counts as ready while it is writable.
func (p *Poller) WatchWrites(fd int, on bool) error {
	if on {
		return p.control(fd, unix.EVFILT_WRITE, unix.EV_ADD)
	}
	return p.control(fd, unix.EVFILT_WRITE, unix.EV_DELETE)
}

// Remove undoes Add.
func (p *Poller) Remove(fd int) {
	_ = p.control(fd, unix.EVFILT_READ, unix.EV_DELETE)
	_ = p.WatchWrites(fd, false)
}

// Poll returns the number of events that it has found, and never waits.
func (p *Poller) Poll() (int, error) { return p.wait(p.events[:], &unix.Timespec{}) }

func (p *Poller) wait(events []event, timeout *unix.Timespec) (int, error) {
	for {
		if n, err := unix.Kevent(p.fd, nil, events, timeout); !errors.Is(err, unix.EINTR) {
			return max(n, 0), os.NewSyscallError("kevent", err)
		}
	}
}

// Event describes one that the last Poll found.
func (p *Poller) Event(i int) (fd int, readable, writable bool) {
	e := &p.events[i]
	return int(e.Ident), e.Filter == unix.EVFILT_READ, e.Filter == unix.EVFILT_WRITE
}

// start blocks a thread on the kqueue, until a user event ends that.
func (w *Watcher) start(readable func()) error {
	p := w.poller
	if err := p.control(0, unix.EVFILT_USER, unix.EV_ADD); err != nil {
		p.Close()
		return err
	}
	w.stop = func() {
		if p.change(event{Filter: unix.EVFILT_USER, Fflags: unix.NOTE_TRIGGER}) == nil {
			<-w.exited
		}
		p.Close() // This also ends the wait.
	}
	go func() {
		defer close(w.exited)
		for {
			if _, err := p.wait(p.events[:1], nil); err != nil || p.events[0].Filter == unix.EVFILT_USER {
				return
			}
			readable()
		}
	}()
	return nil
}

// Watch asks for one report, when fd is readable.
func (w *Watcher) Watch(fd int) error {
	return w.poller.control(fd, unix.EVFILT_READ, unix.EV_ADD|unix.EV_ONESHOT)
}
