package session

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/starling-mpi/starling/internal/shm"
	"github.com/starling-mpi/starling/job"
)

// maxHeapSegment keeps an absurd size an error: Go's allocator would end the process instead.
const maxHeapSegment = 64 << 30

// Segment implements job.Env. The first rank makes the memory and posts it to the others.
func (e *Env) Segment(ranks []int, key string, size int) (job.Segment, error) {
	for _, rank := range ranks {
		if e.Node(rank) != e.Node(e.rank) {
			return nil, fmt.Errorf("rank %d is on another node, and cannot share memory", rank)
		}
	}
	var p parcel
	switch {
	case size == 0:
		return heapSegment{}, nil
	case ranks[0] != e.rank:
		p = e.mailbox.await(e.Context(), label{ranks[0], key})
	case e.seat.siblings == nil && (e.node != nil || canShareMemory()):
		p = e.node.share(ranks[1:], key, size)
	default:
		p = e.shareHeap(ranks[1:], key, size)
	}
	if errors.Is(p.err, job.ErrPeerLost) {
		return nil, p.err
	}
	if p.err != nil {
		return nil, fmt.Errorf("cannot share %d bytes of memory: %w", size, p.err)
	}
	if got := len(p.segment.Bytes()); got != size {
		p.segment.Unmap()
		return nil, fmt.Errorf("%w: rank %d shares %d bytes where rank %d expects %d", job.ErrMismatch, ranks[0], got, e.rank, size)
	}
	return p.segment, nil
}

// shareHeap serves ranks that are goroutines, so that the race detector sees what they share.
func (e *Env) shareHeap(ranks []int, key string, size int) parcel {
	p := parcel{err: fmt.Errorf("the limit within one process is %d", maxHeapSegment)}
	if 0 < size && size <= maxHeapSegment {
		p = parcel{segment: heapSegment(shm.OnHeap(size))}
	}
	for _, rank := range ranks {
		e.sibling(rank).mailbox.deliver(label{e.rank, key}, p)
	}
	return p
}

type heapSegment []byte

func (s heapSegment) Bytes() []byte { return s }
func (heapSegment) Unmap()          {}
func (heapSegment) Retire()         {}

// Process implements job.Env.
func (e *Env) Process(rank int) (pid int, err error) {
	switch {
	case e.sibling(rank) != nil:
		return os.Getpid(), nil
	case e.Node(rank) != e.Node(e.rank):
		return 0, fmt.Errorf("rank %d is on another node", rank)
	}
	return e.node.process(rank)
}

// Ring implements job.Env.
func (e *Env) Ring(rank int) {
	if sibling := e.sibling(rank); sibling != nil {
		sibling.Wake()
	} else if e.Node(rank) == e.Node(e.rank) {
		e.node.ring(rank)
	}
}

// A mailbox keeps the segments that have arrived until they are asked for.
type mailbox struct {
	mu    sync.Mutex
	slots map[label]chan parcel
}

type label struct {
	owner int
	key   string
}

// A parcel is a segment, or the reason why there is none.
type parcel struct {
	segment job.Segment
	err     error
}

func (m *mailbox) slot(l label) chan parcel {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.slots == nil {
		m.slots = map[label]chan parcel{}
	}
	if m.slots[l] == nil {
		m.slots[l] = make(chan parcel, 1)
	}
	return m.slots[l]
}

func (m *mailbox) deliver(l label, p parcel) {
	select {
	case m.slot(l) <- p:
	default: // the owner has used a key twice
		p.discard()
	}
}

func (m *mailbox) await(ctx context.Context, l label) parcel {
	select {
	case p := <-m.slot(l):
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.slots, l)
		return p
	case <-ctx.Done():
		return parcel{err: context.Cause(ctx)}
	}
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

func (p parcel) discard() {
	if p.segment != nil {
		p.segment.Unmap()
	}
}
