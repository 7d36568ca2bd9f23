// Package am implements windows with shared memory within a node, and elsewhere with active messages,
// which the target's engine handles. It is all of osc/pt2pt, and what UCX has no operation for in osc/ucx.
//
// All windows of a rank share one matching context and one posted receive, so a poll costs the same
// however many there are. What a rank has for a peer forms one stream of records (wire.go), which the
// peer handles in order. So updates are ordered, and a reply acknowledges every request before it.
package am

import (
	"slices"
	"sync"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

// A Module serves one rank's windows. The engine's lock guards it.
type Module struct {
	env     job.Env
	engine  *job.Engine
	context pml.Context

	windows map[uint32]*Window
	nextID  uint32

	peers   []*peer // They are indexed by world rank, and nil until used.
	unsent  []*peer // These may have an open batch.
	unacked []*peer // These may have requests to acknowledge.
	sends   []send
	spare   [][]byte // These are empty batches.
	inbox   inbox

	lockers    map[uint64]*job.Request // These wait for locks, and are keyed by ticket.
	nextTicket uint64

	operands sync.Pool // It holds *[maxInline]byte.
}

// A send is a message that the messaging layer has not finished with.
type send struct {
	request *job.Request
	batch   []byte
	window  *Window // It is set if the message is a part of a window's memory.
}

const (
	maxSpareBatches = 64
	stepsPerPoll    = 16
)

// New returns a Module that is not yet started.
func New(env job.Env) *Module {
	return &Module{env: env, engine: env.Engine(), windows: map[uint32]*Window{}, lockers: map[uint64]*job.Request{}}
}

// Start implements osc.Module.
func (m *Module) Start(layer pml.Module) (err error) {
	m.engine.Lock()
	defer m.engine.Unlock()
	if err := m.engine.Err(); err != nil {
		return err
	}
	m.context, err = layer.NewContext()
	return err
}

// listen waits for the first window, so that a program without any pays nothing.
func (m *Module) listen() {
	if m.peers != nil {
		return
	}
	world := make([]int, m.env.Size())
	for rank := range world {
		world[rank] = rank
	}
	m.context.Bind(m.env.Rank(), world, slices.Repeat([]uint32{m.context.ID()}, len(world)))
	m.peers = make([]*peer, len(world))
	m.inbox.buffer = make([]byte, maxBatch)
	m.receiveBatch()
	m.engine.Register(m)
}

func (m *Module) peer(rank int) *peer {
	if m.peers[rank] == nil {
		m.peers[rank] = &peer{module: m, rank: rank}
	}
	return m.peers[rank]
}

// Poll implements job.Source.
func (m *Module) Poll() (events int) {
	for events < stepsPerPoll && m.inbox.ready() && m.engine.Err() == nil {
		events++
		if !m.advanceInbox() {
			break
		}
	}
	for _, p := range m.unsent {
		p.unsent = false
		if len(p.batch) > 0 {
			p.sendBatch()
			events++
		}
	}
	m.unsent = m.unsent[:0]
	if len(m.sends) > 0 {
		events += m.reapSends()
	}
	return events
}

// Arm implements job.Source. Whatever the Module waits for is an event of the messaging layer.
func (m *Module) Arm() (fd int, idle bool) {
	finished := func(s send) bool { return s.request.Completed() }
	return -1, !m.inbox.ready() && len(m.unsent) == 0 && !slices.ContainsFunc(m.sends, finished)
}

// post starts a send, unless the engine has stopped, in which case waiting for it gives the error.
func (m *Module) post(src datatype.Buffer, to, tag int) *job.Request {
	request := m.newRequest(job.ToPeer, to)
	if m.engine.Err() == nil {
		m.context.Send(request, src, to, tag, 0)
	}
	return request
}

func (m *Module) newRequest(direction job.Direction, peer int) *job.Request {
	request := m.engine.NewRequest()
	request.Call = job.Call{Name: "one-sided access", Direction: direction, Peer: peer}
	return request
}

// track keeps a send until it is complete.
func (m *Module) track(s send) {
	if !m.finishSend(s) {
		m.sends = append(m.sends, s)
	}
}

func (m *Module) reapSends() (reaped int) {
	before := len(m.sends)
	m.sends = slices.DeleteFunc(m.sends, m.finishSend)
	return before - len(m.sends)
}

// finishSend ends a send if it is complete.
func (m *Module) finishSend(s send) bool {
	if !s.request.Completed() {
		return false
	}
	to := s.request.Call.Peer
	if _, err := m.engine.Release(s.request); err != nil {
		m.env.Fail(to, err)
	}
	if s.window != nil {
		s.window.sending--
	} else if len(m.spare) < maxSpareBatches {
		m.spare = append(m.spare, s.batch[:0])
	}
	return true
}

func (m *Module) newBatch() []byte {
	last := len(m.spare) - 1
	if last < 0 {
		return nil // It grows with use, so that small batches to many peers stay small.
	}
	batch := m.spare[last]
	m.spare[last], m.spare = nil, m.spare[:last]
	return batch
}

// flushAll needs the engine's lock.
func (m *Module) flushAll() error {
	type awaitedAck struct {
		peer     *peer
		position uint64
	}
	acks := make([]awaitedAck, 0, 32)
	m.unacked = slices.DeleteFunc(m.unacked, func(p *peer) bool {
		p.unacked = p.acked < p.issued
		return !p.unacked
	})
	for _, p := range m.unacked {
		p.requestAck(p.issued)
		acks = append(acks, awaitedAck{p, p.issued})
	}
	for _, ack := range acks {
		if err := ack.peer.awaitAck(ack.position); err != nil {
			return err
		}
	}
	return m.engine.Err()
}
