//go:build cgo && linux

package ucx

import "fmt"

// A rank that never sleeps sweeps this often.
const pollsPerSweep = 1 << 16

// A queue holds the messages that no receive has taken. The module is one.
type queue interface {
	// Flush drops the messages of freed contexts, stashes the others, and returns how many there were.
	Flush() int
	Events() uint64
}

// contextIDs hands out the ids of contexts, and drops the messages for those that were freed.
//
// UCX knows nothing of contexts. It would keep such a message for ever, and its sender might wait
// as long. So the queue is swept from time to time, and before the rank sleeps. A sweep empties it,
// as each later one would otherwise scan the same messages again.
type contextIDs struct {
	queue  queue
	taken  map[uint32]bool
	next   uint32
	issued uint32 // The ids below this have been used.

	anyClosed   bool
	swept       bool   // There has been a sweep since an id was last closed.
	sweptEvents uint64 // The queue had this count at the last sweep.
	polls       uint
}

func (c *contextIDs) take() (uint32, error) {
	if len(c.taken) == maxContexts-1 {
		return 0, fmt.Errorf("all %d communication contexts of pml/ucx are in use; free some communicators or windows", maxContexts-1)
	}
	for c.taken[c.next] || c.next == signalContext {
		c.next = (c.next + 1) % maxContexts
	}
	id := c.next
	c.next = (id + 1) % maxContexts
	if id < c.issued {
		c.queue.Flush()
	}
	c.issued = max(c.issued, id+1)
	c.taken[id] = true
	return id, nil
}

// noteClosed notes that a context wants no more messages.
func (c *contextIDs) noteClosed() { c.anyClosed, c.swept = true, false }

// release lets the id of a closed context be taken again.
func (c *contextIDs) release(id uint32) { delete(c.taken, id) }

func (c *contextIDs) Poll() int {
	if c.polls++; c.polls%pollsPerSweep != 0 {
		return 0
	}
	return c.sweep()
}

// sweep flushes the queue if it may hold a message for a freed context.
func (c *contextIDs) sweep() int {
	if !c.anyClosed || c.swept && c.sweptEvents == c.queue.Events() {
		return 0
	}
	c.swept, c.sweptEvents = true, c.queue.Events()
	return c.queue.Flush()
}
