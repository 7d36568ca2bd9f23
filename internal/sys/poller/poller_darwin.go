package tcp

import (
	"os"

	"golang.org/x/sys/unix"
)

// A poller says which sockets are ready, at a cost that does not grow with those that are not. Its
// own descriptor is readable while any is.
type poller struct {
	fd     int
	events [16]unix.Kevent_t
}

func newPoller() (*poller, error) {
	fd, err := unix.Kqueue()
	if err != nil {
		return nil, os.NewSyscallError("kqueue", err)
	}
	unix.CloseOnExec(fd)
	return &poller{fd: fd}, nil
}

func (p *poller) change(fd int, filter int16, flags uint16) error {
	_, err := unix.Kevent(p.fd, []unix.Kevent_t{{Ident: uint64(fd), Filter: filter, Flags: flags}}, nil, nil)
	return os.NewSyscallError("kevent", err)
}

func (p *poller) add(fd int) error { return p.change(fd, unix.EVFILT_READ, unix.EV_ADD) }

func (p *poller) watchWrites(fd int, on bool) error {
	if on {
		return p.change(fd, unix.EVFILT_WRITE, unix.EV_ADD)
	}
	return p.change(fd, unix.EVFILT_WRITE, unix.EV_DELETE)
}

func (p *poller) remove(fd int) {
	_ = p.change(fd, unix.EVFILT_READ, unix.EV_DELETE)
	_ = p.watchWrites(fd, false)
}

func (p *poller) ready() ([]unix.Kevent_t, error) {
	n, err := unix.Kevent(p.fd, nil, p.events[:], &unix.Timespec{})
	if err != nil && !isTransient(err) {
		return nil, os.NewSyscallError("kevent", err)
	}
	return p.events[:max(n, 0)], nil
}

func describe(e *unix.Kevent_t) (fd int, readable, writable bool) {
	return int(e.Ident), e.Filter == unix.EVFILT_READ, e.Filter == unix.EVFILT_WRITE
}

func (p *poller) close() { unix.Close(p.fd) }
