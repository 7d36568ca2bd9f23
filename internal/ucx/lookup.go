//go:build cgo && linux

package ucx

import (
	"sync"

	"github.com/starling-mpi/starling/job"
)

// A lookup asks the launcher for a peer's address. That can take any time, so a goroutine does it
// without the engine's lock, and what needs the peer waits here.
type lookup struct {
	peer    int
	sends   []*operation // They keep their order.
	waiting []*job.Request

	address []byte
	err     error
}

// lookups are those that are under way.
type lookups struct {
	byPeer map[int]*lookup // The engine's lock guards it.

	mu       sync.Mutex
	answered []*lookup
}

// Connect completes r once there is an endpoint for a peer, which Attach needs.
func (w *Worker) Connect(r *job.Request, peer int) {
	switch {
	case bool(w.c.closing):
		r.Complete(job.ErrClosed)
	case w.endpoints.Get(peer) != 0:
		r.Complete(nil)
	default:
		l := w.lookUp(peer)
		l.waiting = append(l.waiting, r)
	}
}

func (w *Worker) lookUp(peer int) *lookup {
	if l := w.lookups.byPeer[peer]; l != nil {
		return l
	}
	l := &lookup{peer: peer}
	w.lookups.byPeer[peer] = l
	go func() { // Close does not wait for it, as only the launcher can end a Get.
		l.address, l.err = w.addressOf(peer)
		w.lookups.mu.Lock()
		w.lookups.answered = append(w.lookups.answered, l)
		w.lookups.mu.Unlock()
		w.env.Engine().Wake()
	}()
	return l
}

func (ls *lookups) anyAnswered() bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return len(ls.answered) > 0
}

// finishLookups connects to the peers whose addresses have come, and queues the sends to them.
func (w *Worker) finishLookups() (count int) {
	w.lookups.mu.Lock()
	answered := w.lookups.answered
	w.lookups.answered = nil
	w.lookups.mu.Unlock()

	for _, l := range answered {
		delete(w.lookups.byPeer, l.peer)
		err := l.err
		if err == nil {
			err = w.connect(l.peer, l.address)
		}
		if err != nil {
			err = w.lose(l.peer, err)
		}
		for _, op := range l.sends {
			if r := op.request; err != nil {
				w.recycle(op)
				complete(r, err)
				continue
			}
			op.c.target = w.endpoints[l.peer]
			w.enqueue(op)
		}
		for _, r := range l.waiting {
			r.Complete(err)
		}
	}
	return len(answered)
}
