package jobenv

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/starling-mpi/starling/job"
)

// A mailbox keeps the segments that have arrived until they are asked for.
type mailbox struct {
	mu    sync.Mutex
	slots map[segmentID]chan segmentResult

	engineWaits atomic.Int32 // While it is not 0, a delivery must wake the engine.
}

type segmentID struct {
	owner int
	key   string
}

// A segmentResult is a segment, or the reason why there is none.
type segmentResult struct {
	segment job.Segment
	err     error
}

func (m *mailbox) slot(l segmentID) chan segmentResult {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.slots == nil {
		m.slots = map[segmentID]chan segmentResult{}
	}
	if m.slots[l] == nil {
		m.slots[l] = make(chan segmentResult, 1)
	}
	return m.slots[l]
}

func (m *mailbox) forget(l segmentID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.slots, l)
}

func (e *Env) deliver(l segmentID, p segmentResult) {
	select {
	case e.mailbox.slot(l) <- p:
		if e.mailbox.engineWaits.Load() > 0 {
			e.engine.Wake()
		}
	default: // The owner has used a key twice.
		p.discard()
	}
}

// briefWait is how long a rank waits for a segment outside the engine. A wait of the engine's begins
// by spinning, which would keep the goroutine that reads the socket from a rank's only core.
const briefWait = 10 * time.Millisecond

// awaitSegment ends with an error if the engine stops or the owner is lost.
func (e *Env) awaitSegment(l segmentID) segmentResult {
	slot := e.mailbox.slot(l)
	var overdue <-chan time.Time
	if e.started.Load() { // Before Start, no component may be polled.
		overdue = time.After(briefWait)
	}
	for {
		select {
		case p := <-slot:
			e.mailbox.forget(l)
			return p
		case <-e.engine.Context().Done():
			return segmentResult{err: context.Cause(e.engine.Context())}
		case <-overdue:
			if err := e.awaitInEngine(arrival{slot, l.owner, e.Engine()}); err != nil {
				return segmentResult{err: err}
			}
		}
	}
}

// awaitInEngine serves the other ranks meanwhile, and shows in the report on a job that hangs.
func (e *Env) awaitInEngine(a arrival) error {
	e.mailbox.engineWaits.Add(1)
	defer e.mailbox.engineWaits.Add(-1)
	e.engine.Lock()
	defer e.engine.Unlock()
	if err := e.engine.Until(context.Background(), a); err != nil || len(a.slot) > 0 {
		return err
	}
	return e.engine.Lost(a.owner)
}

// An arrival is the job.Explainer that holds once a slot is filled, or never will be.
type arrival struct {
	slot   chan segmentResult
	owner  int
	engine *job.Engine
}

func (a arrival) Holds() bool { return len(a.slot) > 0 || a.engine.Lost(a.owner) != nil }

func (a arrival) Explain() job.Call {
	return job.Call{Name: "the set-up of shared memory", Direction: job.FromPeer, Peer: a.owner}
}

func (m *mailbox) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, slot := range m.slots {
		select {
		case p := <-slot:
			p.discard()
		default:
		}
	}
}

func (p segmentResult) discard() {
	if p.segment != nil {
		p.segment.Unmap()
	}
}
