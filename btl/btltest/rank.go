package btltest

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/starling-mpi/starling/btl"
	"github.com/starling-mpi/starling/internal/jobenv"
)

// A rank drives one instance of the transport, and is its Sink.
type rank struct {
	job    *testJob
	id     int
	member jobenv.Member
	env    *jobenv.Env
	module btl.Module
	routes []*route // They lead from this rank, and are indexed by peer.

	polling bool // The engine is polling the transport's sources.
	calling bool // This rank is within a call to the transport.
	polls   atomic.Int64
	asleep  atomic.Bool
}

func (r *rank) fault(format string, args ...any) {
	r.job.fail(fmt.Errorf("rank %d: %w", r.id, fmt.Errorf(format, args...)))
}

func (r *rank) planRoutes() {
	for _, to := range r.job.ranks {
		r.routes = append(r.routes, &route{from: r, to: to})
	}
}

func (r *rank) open() (err error) {
	if r.env, err = jobenv.Join(r.member, r.job.params); err != nil {
		return err
	}
	module, err := r.job.open(r.env, r.job.params)
	if err != nil {
		return fmt.Errorf("cannot open the transport: %w", err)
	}
	r.module = module
	return r.env.Exchange(nil)
}

func (r *rank) start() error {
	r.locked(func() {
		r.env.Driver().Register(pollStart{r})
		r.env.Driver().OnStop(func() {
			if !r.job.ending.Load() {
				r.fault("%w", r.env.Engine().Err())
			}
		})
	})
	if err := r.module.Start(r); err != nil {
		return fmt.Errorf("cannot start the transport: %w", err)
	}
	r.locked(func() { r.env.Driver().Register(pollEnd{r}) })
	r.env.Start()
	return nil
}

func (r *rank) close() (err error) {
	if r.module != nil {
		err = r.module.Close()
	}
	if r.env != nil {
		err = errors.Join(err, r.env.Close())
	}
	return errors.Join(err, r.member.Conn.Close(true))
}

func (r *rank) locked(f func()) {
	r.env.Engine().Lock()
	defer r.env.Engine().Unlock()
	r.asleep.Store(false)
	if r.env.Engine().Err() == nil {
		f()
	}
}

// send plans frames for a peer, and sends as many as there is room for.
func (r *rank) send(to int, specs ...frameSpec) { r.locked(func() { r.routes[to].send(specs...) }) }

// pollStart and pollEnd are registered around the transport's sources, to see when those are polled
// and armed.
type (
	pollStart struct{ *rank }
	pollEnd   struct{ *rank }
)

func (s pollStart) Poll() int {
	s.polling = true
	s.asleep.Store(false)
	s.polls.Add(1)
	return 0
}

func (pollStart) Arm() (int, bool) { return -1, true }

func (s pollEnd) Poll() int {
	s.polling = false
	return 0
}

func (s pollEnd) Arm() (int, bool) {
	s.asleep.Store(true)
	s.job.notify()
	return -1, true
}

// mayCall checks the circumstances of a call to the Sink.
func (r *rank) mayCall(method string, peer int) bool {
	switch {
	case !r.polling || r.calling:
		r.fault("%s was called from somewhere other than Poll", method)
	case peer < 0 || peer >= len(r.routes):
		r.fault("%s names peer %d in a job of %d ranks", method, peer, len(r.routes))
	}
	return r.job.ctx.Err() == nil
}

func (r *rank) routeFrom(peer int) *route { return r.job.ranks[peer].routes[r.id] }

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
