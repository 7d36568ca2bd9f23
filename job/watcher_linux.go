package job

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// A watcher reports when descriptors become readable.
//
// The sources' descriptors are not given to Go's netpoller, which would wake a thread for every
// packet even while a waiter polls. They sit in an epoll set of their own, as one-shot entries that
// are silent until armed, and the netpoller watches that.
type watcher struct {
	epoll  int
	file   *os.File
	exited chan struct{}
}

func newWatcher(readable func()) (*watcher, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	if err := unix.SetNonblock(epoll, true); err != nil { // This makes os.NewFile use the netpoller.
		return nil, errors.Join(err, unix.Close(epoll))
	}
	w := &watcher{epoll: epoll, file: os.NewFile(uintptr(epoll), "epoll"), exited: make(chan struct{})}
	conn, err := w.file.SyscallConn()
	if err != nil {
		return nil, errors.Join(err, w.file.Close())
	}
	go func() {
		defer close(w.exited)
		var events [16]unix.EpollEvent
		_ = conn.Read(func(uintptr) (done bool) { // Read fails only when the file is closed.
			for {
				n, err := unix.EpollWait(epoll, events[:], 0)
				if n > 0 {
					readable()
				} else if !errors.Is(err, unix.EINTR) {
					return false
				}
			}
		})
	}()
	return w, nil
}

func (w *watcher) watch(fd int) error {
	event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT}
	err := unix.EpollCtl(w.epoll, unix.EPOLL_CTL_MOD, fd, &event)
	if errors.Is(err, unix.ENOENT) {
		err = unix.EpollCtl(w.epoll, unix.EPOLL_CTL_ADD, fd, &event)
	}
	return os.NewSyscallError("epoll_ctl", err)
}

func (w *watcher) close() {
	if w != nil {
		w.file.Close()
		<-w.exited
	}
}
