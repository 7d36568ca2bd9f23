package btltest

import (
	"strings"
	"sync/atomic"

	"github.com/starling-mpi/starling/btl"
	"github.com/starling-mpi/starling/internal/testkit/harness"
)

// A network is all instances of the transport in one job.
type network struct {
	*harness.Job
	ranks  []*rank
	unseen atomic.Int64 // It counts planned frames that have not arrived, and lent bodies that are not back.
}

func open(j *harness.Job) *network {
	n := &network{Job: j, ranks: make([]*rank, len(j.Ranks))}
	j.Each(func(r *harness.Rank) { n.ranks[r.ID] = &rank{Rank: r, all: n, module: harness.Open(r, btl.Framework)} })
	for _, from := range n.ranks {
		for _, to := range n.ranks {
			from.routes = append(from.routes, &route{from: from, to: to})
		}
	}
	return n
}

func (n *network) countDone() {
	n.Progress()
	n.unseen.Add(-1)
}

// awaitArrival waits for all that has been planned.
func (n *network) awaitArrival() { n.Await(func() bool { return n.unseen.Load() == 0 }, "%v", n) }

// String says what the routes are waiting for.
func (n *network) String() string {
	var waits []string
	for _, r := range n.ranks {
		for _, route := range r.routes {
			if waitingFor := route.waitingFor(); waitingFor != "" {
				waits = append(waits, waitingFor)
			}
		}
	}
	return strings.Join(waits, "; ")
}

// A rank drives one instance of the transport, and is its Sink.
type rank struct {
	*harness.Rank
	all    *network
	module btl.Module
	routes []*route // They lead from this rank, and are indexed by peer.

	polling bool // The engine is polling the transport's sources.
	calling bool // This rank is within a call to the transport.
}

func (r *rank) start() error {
	r.Locked(func() { r.Engine.Register(pollMark{r, true}) })
	err := r.module.Start(r)
	r.Locked(func() { r.Engine.Register(pollMark{r, false}) })
	return err
}

// A pollMark is registered on either side of the transport's sources, to see when those are polled.
type pollMark struct {
	rank   *rank
	before bool
}

func (m pollMark) Poll() int {
	m.rank.polling = m.before
	return 0
}

func (pollMark) Arm() (int, bool) { return -1, true }

// send plans frames for a peer, and sends as many as there is room for.
func (r *rank) send(to int, specs ...frameSpec) { r.Locked(func() { r.routes[to].send(specs...) }) }

// mayCall checks the circumstances of a call to the Sink.
func (r *rank) mayCall(method string, peer int) bool {
	switch {
	case !r.polling || r.calling:
		r.Errorf("%s was called from somewhere other than Poll", method)
	case peer < 0 || peer >= len(r.routes):
		r.Errorf("%s names peer %d in a job of %d ranks", method, peer, len(r.routes))
	}
	return !r.Failed()
}

func (r *rank) routeFrom(peer int) *route { return r.all.ranks[peer].routes[r.ID] }

func (r *rank) Deliver(peer int, frame []byte) {
	if r.mayCall("Deliver", peer) {
		r.routeFrom(peer).deliver(frame)
	}
}

func (r *rank) Land(peer int, head []byte, n int) []byte {
	if r.mayCall("Land", peer) {
		return r.routeFrom(peer).land(head, n)
	}
	return nil
}

func (r *rank) Landed(peer int) {
	if r.mayCall("Landed", peer) {
		r.routeFrom(peer).landed()
	}
}

func (r *rank) Writable(peer int) {
	if r.mayCall("Writable", peer) {
		r.routes[peer].resume()
	}
}

func (r *rank) Streamed(peer int) {
	if r.mayCall("Streamed", peer) {
		r.routes[peer].streamed()
	}
}
