package self

import (
	"encoding/binary"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/starling-mpi/starling/job"
)

const (
	inboxSize  = 256 << 10
	prefixSize = 8 // The prefix holds the sender and the length.
)

// An inbox holds the frames for one rank, from all its senders.
type inbox struct {
	rank    int
	engine  *job.Engine
	exposed exposures
	pending atomic.Bool

	mu       sync.Mutex
	frames   []byte
	blocked  []*endpoint // These senders found the inbox full.
	writable []int       // These peers' inboxes were full, and have room again.
	armed    bool
}

func (*inbox) Close() error { return nil }

// notify tells the owner that there is something to collect. It needs mu.
func (in *inbox) notify() {
	in.pending.Store(true)
	if in.armed {
		in.armed = false
		in.engine.Wake()
	}
}

func (in *inbox) arm() (idle bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.armed = true
	return !in.pending.Load()
}

// collect takes the frames, in exchange for a spare buffer, and tells blocked senders of the room.
func (in *inbox) collect(spare []byte) (frames []byte, writable []int) {
	in.mu.Lock()
	in.pending.Store(false)
	frames, writable, blocked := in.frames, in.writable, in.blocked
	in.frames, in.writable, in.blocked = spare[:0], nil, nil
	in.mu.Unlock()

	for _, e := range blocked {
		e.from.mu.Lock()
		e.from.writable = append(e.from.writable, in.rank)
		e.from.notify()
		e.from.mu.Unlock()
	}
	return frames, writable
}

func nextFrame(frames []byte) (from int, frame, rest []byte) {
	end := prefixSize + int(binary.LittleEndian.Uint32(frames[4:]))
	return int(binary.LittleEndian.Uint32(frames)), frames[prefixSize:end], frames[end:]
}

type endpoint struct{ from, to *inbox }

// Reserve keeps the inbox locked until Commit.
func (e *endpoint) Reserve(n int) []byte {
	in := e.to
	in.mu.Lock()
	start := len(in.frames)
	if start+prefixSize+n > inboxSize {
		if !slices.Contains(in.blocked, e) {
			in.blocked = append(in.blocked, e)
		}
		in.mu.Unlock()
		return nil
	}
	in.frames = slices.Grow(in.frames, prefixSize+n)[:start+prefixSize+n]
	binary.LittleEndian.PutUint32(in.frames[start:], uint32(e.from.rank))
	binary.LittleEndian.PutUint32(in.frames[start+4:], uint32(n))
	return in.frames[start+prefixSize:]
}

func (e *endpoint) Commit(bool) {
	e.to.notify()
	e.to.mu.Unlock()
}
