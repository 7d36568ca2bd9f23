package job

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// A watcher reports when descriptors become readable. They are one-shot entries of a kqueue, on
// which a goroutine blocks.
type watcher struct {
	kqueue int
	exited chan struct{}
}

func newWatcher(readable func()) (*watcher, error) {
	kqueue, err := unix.Kqueue()
	if err != nil {
		return nil, os.NewSyscallError("kqueue", err)
	}
	unix.CloseOnExec(kqueue)
	w := &watcher{kqueue: kqueue, exited: make(chan struct{})}
	if err := w.change(unix.Kevent_t{Filter: unix.EVFILT_USER, Flags: unix.EV_ADD}); err != nil {
		return nil, errors.Join(err, unix.Close(kqueue))
	}
	go func() {
		defer close(w.exited)
		var events [1]unix.Kevent_t
		for {
			_, err := unix.Kevent(kqueue, nil, events[:], nil)
			if errors.Is(err, unix.EINTR) {
				continue
			}
			if err != nil || events[0].Filter == unix.EVFILT_USER {
				return
			}
			readable()
		}
	}()
	return w, nil
}

func (w *watcher) change(event unix.Kevent_t) error {
	_, err := unix.Kevent(w.kqueue, []unix.Kevent_t{event}, nil, nil)
	return os.NewSyscallError("kevent", err)
}

func (w *watcher) watch(fd int) error {
	return w.change(unix.Kevent_t{Ident: uint64(fd), Filter: unix.EVFILT_READ, Flags: unix.EV_ADD | unix.EV_ONESHOT})
}

func (w *watcher) close() {
	if w == nil {
		return
	}
	if w.change(unix.Kevent_t{Filter: unix.EVFILT_USER, Fflags: unix.NOTE_TRIGGER}) == nil {
		<-w.exited
	}
	unix.Close(w.kqueue)
}
