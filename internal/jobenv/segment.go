package jobenv

import (
	"errors"
	"fmt"
	"os"

	"github.com/starling-mpi/starling/internal/sys/shm"
	"github.com/starling-mpi/starling/job"
)

// maxHeapSegment keeps an absurd size an error: Go's allocator would end the process instead.
const maxHeapSegment = 64 << 30

// maxKey is the longest key of a segment.
const maxKey = 1024

// Segment implements job.Env. The first rank makes the memory and sends it to the others.
func (e *Env) Segment(ranks []int, key string, size int) (job.Segment, error) {
	for _, rank := range ranks {
		if e.Node(rank) != e.Node(e.rank) {
			return nil, fmt.Errorf("rank %d is on another node, and cannot share memory", rank)
		}
	}
	var p segmentResult
	switch {
	case len(key) > maxKey:
		return nil, fmt.Errorf("the key of a segment has %d bytes, and the limit is %d", len(key), maxKey)
	case size == 0:
		return heapSegment{}, nil
	case ranks[0] != e.rank:
		p = e.awaitSegment(segmentID{ranks[0], key})
	case e.member.siblings == nil && (e.node != nil || canShareMemory()):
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
func (e *Env) shareHeap(ranks []int, key string, size int) segmentResult {
	p := segmentResult{err: fmt.Errorf("the limit within one process is %d", maxHeapSegment)}
	if 0 < size && size <= maxHeapSegment {
		p = segmentResult{segment: heapSegment(shm.OnHeap(size))}
	}
	for _, rank := range ranks {
		e.sibling(rank).deliver(segmentID{e.rank, key}, p)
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
		sibling.engine.Wake()
	} else if e.Node(rank) == e.Node(e.rank) {
		e.node.ring(rank)
	}
}
