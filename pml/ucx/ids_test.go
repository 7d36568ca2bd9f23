//go:build cgo && linux

package ucx

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/ucp"
)

// A listQueue is a queue of tags, oldest first.
type listQueue struct {
	tags   []uint64
	events uint64
	probes int
}

func (q *listQueue) arrive(id uint32) {
	q.events++
	q.tags = append(q.tags, encode(id, 3, -int(q.events)))
}

func (q *listQueue) Probe(tag, mask uint64) (ucp.Envelope, bool) {
	q.probes++
	if i := slices.IndexFunc(q.tags, func(t uint64) bool { return (t^tag)&mask == 0 }); i >= 0 {
		return ucp.Envelope{Tag: q.tags[i]}, true
	}
	return ucp.Envelope{}, false
}

func (q *listQueue) Discard(tag, mask uint64) int {
	before := len(q.tags)
	q.tags = slices.DeleteFunc(q.tags, func(t uint64) bool { return (t^tag)&mask == 0 })
	return before - len(q.tags)
}

func (q *listQueue) Events() uint64 { return q.events }

func newIDs(t *testing.T, taken int) (*contextIDs, *listQueue) {
	q := &listQueue{}
	ids := &contextIDs{queue: q, live: map[uint32]bool{}}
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
		ids.close(id)
		ids.release(id)
	}
	q.arrive(7)
	for _, want := range []uint32{7, maxContexts - 2} {
		id, err := ids.take()
		require.NoError(t, err)
		require.Equal(t, want, id)
	}
	require.Empty(t, q.tags, "a new context inherits a message")
}

func TestSweepDropsExactlyTheMessagesOfFreedContexts(t *testing.T) {
	const contexts = 70
	ids, q := newIDs(t, contexts)
	random := rand.New(rand.NewPCG(5, 6))
	for _, freed := range random.Perm(contexts) {
		if ids.close(uint32(freed)); freed%2 == 0 { // the others still have receives
			ids.release(uint32(freed))
		}
		for range random.IntN(20) {
			q.arrive(random.Uint32N(contexts))
		}
		want := slices.DeleteFunc(slices.Clone(q.tags), func(tag uint64) bool { return !ids.live[uint32(tag&contextMask)] })
		nothingStale := len(want) == len(q.tags)
		idle := ids.sweep() == 0
		require.Equal(t, want, q.tags)
		require.Equal(t, nothingStale, idle)
	}
}

func TestSweepProbesOnlyWhenSomethingMayBeStale(t *testing.T) {
	ids, q := newIDs(t, 2)
	q.arrive(1)
	ids.sweep()
	require.Zero(t, q.probes, "no context has been freed")

	ids.close(1)
	for range pollsPerSweep { // a rank that never sleeps
		ids.Poll()
	}
	require.Empty(t, q.tags)

	q.probes = 0
	ids.sweep()
	require.Zero(t, q.probes, "nothing has arrived")
}
