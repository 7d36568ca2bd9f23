// Package am implements windows with shared memory within a node, and with messages that the
// target's engine serves elsewhere. It is all of osc/pt2pt, and what UCX has no operation for in osc/ucx.
//
// All windows of a rank share one matching context and one posted receive, so a poll costs the same
// however many there are. What a rank has for a peer forms one stream of records (wire.go), which the
// peer handles in order. So updates are ordered, and an answer vouches for every request before it.
package am

import (
	"slices"
	"sync"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

// A Relay serves one rank's windows. The engine's lock guards it.
type Relay struct {
	env     job.Env
	engine  *job.Engine
	context pml.Context

	windows map[uint32]*Window
	nextID  uint32

	peers  []*peer // by world rank; nil until used
	unsent []*peer // those that may have an open batch
	owing  []*peer // those that may have requests to vouch for
	sends  []send
	spare  [][]byte // batches
	inbox  inbox

	lockers    map[uint64]*job.Request // who waits for a lock, by ticket
	nextTicket uint64

	operands sync.Pool // of *[maxInline]byte
}

// A send is a message that the messaging layer has not finished with.
type send struct {
	request *job.Request
	batch   []byte
	lender  *Window // if the message is a part of its memory
}

const (
	maxSpareBatches = 64
	stepsPerPoll    = 16
)

// New returns a Relay that is not yet started.
func New(env job.Env) *Relay {
	return &Relay{env: env, engine: env.Engine(), windows: map[uint32]*Window{}, lockers: map[uint64]*job.Request{}}
}

// Start implements osc.Module.
func (r *Relay) Start(layer pml.Module) (err error) {
	r.engine.Lock()
	defer r.engine.Unlock()
	if err := r.engine.Err(); err != nil {
		return err
	}
	r.context, err = layer.NewContext()
	return err
}

// listen waits for the first window, so that a program without any pays nothing.
func (r *Relay) listen() {
	if r.peers != nil {
		return
	}
	world := make([]int, r.env.Size())
	for rank := range world {
		world[rank] = rank
	}
	r.context.Bind(r.env.Rank(), world, slices.Repeat([]uint32{r.context.ID()}, len(world)))
	r.peers = make([]*peer, len(world))
	r.inbox.buffer = make([]byte, maxBatch)
	r.receiveBatch()
	r.engine.Register(r)
}

func (r *Relay) peer(rank int) *peer {
	if r.peers[rank] == nil {
		r.peers[rank] = &peer{relay: r, rank: rank}
	}
	return r.peers[rank]
}

// Poll implements job.Source.
func (r *Relay) Poll() (events int) {
	for events < stepsPerPoll && r.inbox.ready() && r.engine.Err() == nil {
		events++
		if !r.advanceInbox() {
			break
		}
	}
	for _, p := range r.unsent {
		p.unsent = false
		if len(p.batch) > 0 {
			p.push()
			events++
		}
	}
	r.unsent = r.unsent[:0]
	if len(r.sends) > 0 {
		events += r.reapSends()
	}
	return events
}

// Arm implements job.Source. Whatever the Relay waits for is an event of the messaging layer.
func (r *Relay) Arm() (fd int, idle bool) {
	finished := func(s send) bool { return s.request.Completed() }
	return -1, !r.inbox.ready() && len(r.unsent) == 0 && !slices.ContainsFunc(r.sends, finished)
}

// post starts a send, unless the engine has stopped, in which case waiting for it gives the error.
func (r *Relay) post(src datatype.Buffer, to, tag int) *job.Request {
	request := r.newRequest(job.ToPeer, to)
	if r.engine.Err() == nil {
		r.context.Send(request, src, to, tag, 0)
	}
	return request
}

func (r *Relay) newRequest(direction job.Direction, peer int) *job.Request {
	request := r.engine.NewRequest()
	request.Call = job.Call{Name: "one-sided access", Direction: direction, Peer: peer}
	return request
}

// track sees a send to its end.
func (r *Relay) track(s send) {
	if !r.retire(s) {
		r.sends = append(r.sends, s)
	}
}

func (r *Relay) reapSends() (reaped int) {
	before := len(r.sends)
	r.sends = slices.DeleteFunc(r.sends, r.retire)
	return before - len(r.sends)
}

// retire ends a send if it is complete.
func (r *Relay) retire(s send) bool {
	if !s.request.Completed() {
		return false
	}
	to := s.request.Call.Peer
	if _, err := r.engine.Release(s.request); err != nil {
		r.env.Fail(to, err)
	}
	if s.lender != nil {
		s.lender.lent--
	} else if len(r.spare) < maxSpareBatches {
		r.spare = append(r.spare, s.batch[:0])
	}
	return true
}

func (r *Relay) newBatch() []byte {
	last := len(r.spare) - 1
	if last < 0 {
		return nil // it grows with use, so that small batches to many peers stay small
	}
	batch := r.spare[last]
	r.spare[last], r.spare = nil, r.spare[:last]
	return batch
}

// flushAll needs the engine's lock.
func (r *Relay) flushAll() error {
	type debt struct {
		peer *peer
		mark uint64
	}
	debts := make([]debt, 0, 32)
	r.owing = slices.DeleteFunc(r.owing, func(p *peer) bool {
		p.owing = p.done < p.issued
		return !p.owing
	})
	for _, p := range r.owing {
		p.ask(p.issued)
		debts = append(debts, debt{p, p.issued})
	}
	for _, d := range debts {
		if err := d.peer.await(d.mark); err != nil {
			return err
		}
	}
	return r.engine.Err()
}
