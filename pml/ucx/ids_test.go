//go:build cgo && linux

package ucx

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// A countingQueue knows only how many messages it holds.
type countingQueue struct {
	messages, flushes int
	events            uint64
}

func (q *countingQueue) arrive() { q.events, q.messages = q.events+1, q.messages+1 }

func (q *countingQueue) Flush() (count int) {
	q.flushes++
	count, q.messages = q.messages, 0
	return count
}

func (q *countingQueue) Events() uint64 { return q.events }

func newIDs(t *testing.T, taken int) (*contextIDs, *countingQueue) {
	q := &countingQueue{}
	ids := &contextIDs{queue: q, taken: map[uint32]bool{}}
	for want := range uint32(taken) {
		if id, err := ids.take(); id != want || err != nil {
			t.Fatalf("got id %d and error %v, want %d", id, err, want)
		}
	}
	return ids, q
}

func TestIDsWrapAroundAndRunOut(t *testing.T) {
	ids, q := newIDs(t, maxContexts-1)
	_, err := ids.take()
	require.ErrorContains(t, err, "all 524287 communication contexts of pml/ucx are in use")

	for _, id := range []uint32{maxContexts - 2, 7} {
		ids.noteClosed()
		ids.release(id)
	}
	q.arrive()
	for _, want := range []uint32{7, maxContexts - 2} {
		id, err := ids.take()
		require.NoError(t, err)
		require.Equal(t, want, id)
	}
	require.Zero(t, q.messages, "a new context inherits a message")
}

func TestSweepFlushesOnlyWhenSomethingMayBeStale(t *testing.T) {
	ids, q := newIDs(t, 2)
	q.arrive()
	ids.sweep()
	require.Zero(t, q.flushes, "no context has been freed")

	ids.noteClosed()
	for range pollsPerSweep { // This rank never sleeps.
		ids.Poll()
	}
	require.Zero(t, q.messages)

	q.flushes = 0
	ids.sweep()
	require.Zero(t, q.flushes, "nothing has arrived")
}
