// Package am implements windows with shared memory within a node, and elsewhere with active messages,
// which the target's engine handles. It is all of osc/pt2pt, and what UCX has no operation for in osc/ucx.
//
// What a rank has for a peer forms one stream of records (wire.go), which the peer handles in order. So
// updates are ordered, and a reply acknowledges every request before it.
//
// All windows within the world share one Module, with one matching context and one posted receive, so a poll
// costs the same however many there are. A window that reaches beyond the world has a Module of its own, as its
// ranks agree on no other numbering than the window's, and on no context id.
//
// If the job outlives a peer, the records that it had sent are handled, and then all that waits for it fails (loss.go).
package am

import (
	"cmp"
	"slices"
	"sync"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

// A Module serves the windows that share a context. The engine's lock guards it.
type Module struct {
	env       job.Env
	engine    *job.Engine
	layer     pml.Module
	context   pml.Context
	processes []int // It has the process of each rank of the context, and is nil until the Module listens.

	windows map[uint32]*Window
	nextID  uint32

	peers   []*peer // They are indexed by rank in the context, and nil until used.
	unsent  []*peer // These may have an open batch.
	unacked []*peer // These may have requests to acknowledge.
	sends   []send
	spare   [][]byte // These are empty batches.
	inbox   inbox

	losses int   // The Module has seen this many of the engine's.
	dying  []int // These ranks are lost, but may have batches left.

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
	m.layer = layer
	m.context, err = layer.NewContext()
	return err
}

// listen binds the context and begins to take batches. It waits for the first window, so that a program
// without any pays nothing.
func (m *Module) listen(rank int, processes []int, ids []uint32) {
	if m.engine.Err() == nil {
		m.context.Bind(rank, processes, ids)
	}
	m.processes, m.peers = processes, make([]*peer, len(processes))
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
	if len(m.engine.Losses()) > m.losses {
		m.noteLosses()
	}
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
	if peer != pml.AnySource {
		peer = m.processes[peer]
	}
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

// flushAll flushes all live peers, and fails for a lost one only if it is among the members. It needs the engine's lock.
func (m *Module) flushAll(members []int) (err error) {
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
		failure := ack.peer.awaitAck(ack.position)
		if failure != nil && ack.peer.lost == nil {
			return failure
		}
		if failure != nil && slices.Contains(members, ack.peer.rank) {
			err = failure
		}
	}
	return cmp.Or(m.engine.Err(), err)
}
