package daemon

import (
	"os"
	"sync"
	"syscall"
)

// An outbox writes to a rank's socket without waiting, so that a rank that is stopped holds up no
// order. Errors mean that the rank is gone, which its exit tells.
type outbox struct {
	socket *os.File

	mu      sync.Mutex
	backlog [][]byte // While it is not empty, a goroutine writes its first item.
}

func (o *outbox) send(data []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.backlog) == 0 {
		if data = data[o.writeNow(data):]; len(data) == 0 {
			return
		}
		go o.flush(data)
	}
	o.backlog = append(o.backlog, data)
}

// writeNow returns how many bytes are done with.
func (o *outbox) writeNow(data []byte) int {
	done := len(data)
	if raw, err := o.socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if n, err := syscall.Write(int(fd), data); err == nil || err == syscall.EAGAIN || err == syscall.EINTR {
				done = max(n, 0)
			}
		})
	}
	return done
}

func (o *outbox) flush(data []byte) {
	for data != nil {
		_, _ = o.socket.Write(data)
		o.mu.Lock()
		if o.backlog, data = o.backlog[1:], nil; len(o.backlog) > 0 {
			data = o.backlog[0]
		}
		o.mu.Unlock()
	}
}
