// Package poller wraps epoll and kqueue, for descriptors that are kept out of Go's netpoller. That would
// wake a thread for every packet, even while a waiter polls.
package poller

import "golang.org/x/sys/unix"

// A Poller says which descriptors are ready, at a cost that does not grow with those that are not.
type Poller struct {
	fd     int
	events [16]event
}

// FD returns a descriptor that is readable while any of the Poller's is ready.
func (p *Poller) FD() int { return p.fd }

// Close frees the Poller, and leaves its descriptors open.
func (p *Poller) Close() { unix.Close(p.fd) }

// A Watcher is a goroutine that sleeps until a descriptor becomes readable. Each is silent until Watch
// is called for it, and again once it has been reported.
type Watcher struct {
	poller *Poller
	stop   func()
	exited chan struct{}
}

// NewWatcher returns a Watcher that reports by calling readable.
func NewWatcher(readable func()) (*Watcher, error) {
	p, err := New()
	if err != nil {
		return nil, err
	}
	w := &Watcher{poller: p, exited: make(chan struct{})}
	if err := w.start(readable); err != nil {
		return nil, err
	}
	return w, nil
}

// Close ends the goroutine. It does nothing if w is nil.
func (w *Watcher) Close() {
	if w != nil {
		w.stop()
		<-w.exited
	}
}
