package poller

import (
	"errors"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

type event = unix.EpollEvent

// New returns a Poller that has no descriptors.
func New() (*Poller, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	return &Poller{fd: fd}, nil
}

func (p *Poller) control(op, fd int, events uint32) error {
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(p.fd, op, fd, &event{Events: events, Fd: int32(fd)}))
}

// Add makes fd count as ready while it is readable.
func (p *Poller) Add(fd int) error { return p.control(unix.EPOLL_CTL_ADD, fd, unix.EPOLLIN) }

// WatchWrites says whether fd also counts as ready while it is writable.
func (p *Poller) WatchWrites(fd int, on bool) error {
	if on {
		return p.control(unix.EPOLL_CTL_MOD, fd, unix.EPOLLIN|unix.EPOLLOUT)
	}
	return p.control(unix.EPOLL_CTL_MOD, fd, unix.EPOLLIN)
}

// Remove undoes Add.
func (p *Poller) Remove(fd int) { _ = p.control(unix.EPOLL_CTL_DEL, fd, 0) }

// Poll returns the number of events that it has found, and never waits.
func (p *Poller) Poll() (int, error) {
	for {
		// The call returns at once, so the scheduler need not know. The kernel writes at most len(p.events) entries.
		n, _, errno := syscall.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(p.fd),
			uintptr(unsafe.Pointer(&p.events[0])), uintptr(len(p.events)), 0, 0, 0)
		if errno == 0 {
			return int(n), nil
		} else if errno != unix.EINTR {
			return 0, os.NewSyscallError("epoll_pwait", errno)
		}
	}
}

// Event describes one that the last Poll found. An error or a hang-up counts as readable, since a read reports it.
func (p *Poller) Event(i int) (fd int, readable, writable bool) {
	e := &p.events[i]
	return int(e.Fd), e.Events&^unix.EPOLLOUT != 0, e.Events&unix.EPOLLOUT != 0
}

// start has the netpoller watch the Poller's own descriptor, so that the sleep holds no thread.
func (w *Watcher) start(readable func()) error {
	err := unix.SetNonblock(w.poller.fd, true) // This makes os.NewFile use the netpoller.
	file := os.NewFile(uintptr(w.poller.fd), "epoll")
	conn, connErr := file.SyscallConn()
	if err != nil || connErr != nil {
		return errors.Join(err, connErr, file.Close())
	}
	w.stop = func() { file.Close() }
	go func() {
		defer close(w.exited)
		_ = conn.Read(func(uintptr) (done bool) { // Read fails only when the file is closed.
			for n, _ := w.poller.Poll(); n > 0; n, _ = w.poller.Poll() {
				readable()
			}
			return false
		})
	}()
	return nil
}

// Watch asks for one report, when fd is readable.
func (w *Watcher) Watch(fd int) error {
	err := w.poller.control(unix.EPOLL_CTL_MOD, fd, unix.EPOLLIN|unix.EPOLLONESHOT)
	if errors.Is(err, unix.ENOENT) {
		err = w.poller.control(unix.EPOLL_CTL_ADD, fd, unix.EPOLLIN|unix.EPOLLONESHOT)
	}
	return err
}
