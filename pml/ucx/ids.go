//go:build cgo && linux

package ucx

import (
	"fmt"

	"github.com/starling-mpi/starling/internal/ucp"
)

// A sweep may scan all waiting messages, so a busy rank makes one only this often.
const pollsPerSweep = 1 << 16

// A queue holds the messages that no receive has taken. The module is one.
type queue interface {
	Probe(tag, mask uint64) (ucp.Envelope, bool)
	Discard(tag, mask uint64) int
	Events() uint64
}

// contextIDs hands out the ids of contexts, and drops the messages for those that were freed.
//
// UCX knows nothing of contexts. It would keep such a message for ever, and its sender might wait
// as long. So the queue is swept from time to time, and before the rank sleeps.
type contextIDs struct {
	queue  queue
	live   map[uint32]bool // the ids that are taken, and whether their contexts still want messages
	open   int             // how many do
	next   uint32
	issued uint32 // the ids below this have been used

	released    bool   // an id has been freed since the last sweep
	sweptEvents uint64 // the queue's count at the last sweep
	polls       uint
}

func (c *contextIDs) take() (uint32, error) {
	if len(c.live) == maxContexts-1 {
		return 0, fmt.Errorf("all %d communication contexts of pml/ucx are in use; free some communicators or windows", maxContexts-1)
	}
	for c.isLive(c.next) {
		c.next = (c.next + 1) % maxContexts
	}
	id := c.next
	c.next = (id + 1) % maxContexts
	if id < c.issued {
		c.queue.Discard(uint64(id), contextMask)
	}
	c.issued = max(c.issued, id+1)
	c.live[id] = true
	c.open++
	return id, nil
}

// close has an id's unexpected messages dropped from now on.
func (c *contextIDs) close(id uint32) {
	c.live[id], c.released = false, true
	c.open--
}

// release lets an id that was closed be taken again.
func (c *contextIDs) release(id uint32) { delete(c.live, id) }

func (c *contextIDs) isLive(id uint32) bool {
	_, live := c.live[id]
	return live || id == signalContext
}

func (c *contextIDs) Poll() int {
	if c.polls++; c.polls%pollsPerSweep != 0 {
		return 0
	}
	return c.sweep()
}

// sweep drops the messages for freed contexts, and returns their number.
func (c *contextIDs) sweep() int {
	noneFreed, nothingNew := c.open == int(c.issued), !c.released && c.sweptEvents == c.queue.Events()
	if noneFreed || nothingNew {
		return 0
	}
	c.released, c.sweptEvents = false, c.queue.Events()
	return c.sweepRange(0, maxContexts)
}

// sweepRange sweeps count ids from first, where count is a power of two that divides first. A probe
// shows only the oldest message of a range, so if that one is wanted the halves are searched apart.
func (c *contextIDs) sweepRange(first, count uint32) (dropped int) {
	if first >= c.issued {
		return 0
	}
	for {
		oldest, found := c.queue.Probe(uint64(first), contextMask&^uint64(count-1))
		if !found {
			return dropped
		}
		id := uint32(oldest.Tag & contextMask)
		if c.live[id] || id == signalContext {
			break
		}
		n := c.queue.Discard(uint64(id), contextMask)
		if n == 0 {
			return dropped // the worker is closing
		}
		dropped += n
	}
	if half := count / 2; half > 0 {
		dropped += c.sweepRange(first, half) + c.sweepRange(first+half, half)
	}
	return dropped
}
