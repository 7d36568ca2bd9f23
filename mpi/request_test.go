package mpi_test

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
)

func requireSpent(t *testing.T, r mpi.Request) {
	t.Helper()
	<-r.Done()
	require.True(t, r.Test())
	require.False(t, r.Cancel())
	status, err := r.Wait()
	require.NoError(t, err)
	require.Zero(t, status)
}

func TestOnlyWaitConsumesARequest(t *testing.T) {
	requireSpent(t, mpi.Request{})
	testfabric.Run(t, 1, func(t *testing.T, world *mpi.Comm) {
		var got [3]int16
		r := world.Irecv(mpi.Slice(got[:]), 0, 4)
		require.False(t, r.Test())
		require.NoError(t, world.Send(mpi.Slice([]int16{1, 2}), 0, 4))
		<-r.Done()
		require.True(t, r.Test())
		status, err := r.Wait()
		require.NoError(t, err)
		require.Equal(t, mpi.Status{Source: 0, Tag: 4, Bytes: 4, Count: 2}, status)

		// These reuse what r pointed to.
		var later []mpi.Request
		for range 3 {
			later = append(later, world.Irecv(mpi.Buffer{}, 0, 5))
		}
		requireSpent(t, r)
		for _, r := range later {
			require.True(t, r.Cancel())
		}
		err = mpi.WaitAll(later...)
		require.ErrorIs(t, err, mpi.ErrCanceled)
		require.Len(t, err.(interface{ Unwrap() []error }).Unwrap(), 3)
	})
}

func TestOneOfManyWaitersGetsTheResult(t *testing.T) {
	testfabric.Run(t, 1, func(t *testing.T, world *mpi.Comm) {
		for range 100 {
			r := world.Irecv(mpi.Buffer{}, 0, 9)
			var results atomic.Int32
			var waiters sync.WaitGroup
			for g := range 4 {
				waiters.Go(func() {
					var status mpi.Status
					if g%2 == 0 {
						status, _ = r.Wait()
					} else {
						_, status, _ = mpi.WaitAny(r)
					}
					results.Add(int32(status.Tag))
				})
			}
			require.NoError(t, world.Ssend(mpi.Buffer{}, 0, 9))
			waiters.Wait()
			require.EqualValues(t, 9, results.Load())
		}
	})
}

func TestWaitAny(t *testing.T) {
	testfabric.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		order := []int{3, 1, 40, 2}
		if world.Rank() == 0 {
			for _, tag := range order {
				require.NoError(t, world.Send(mpi.Buffer{}, 1, tag))
				require.NoError(t, world.Barrier())
			}
			return
		}
		requests := make([]mpi.Request, 41)
		for _, tag := range order {
			requests[tag] = world.Irecv(mpi.Buffer{}, 0, tag)
		}
		for _, tag := range order {
			i, status, err := mpi.WaitAny(requests...)
			require.NoError(t, err)
			require.Equal(t, [2]int{tag, tag}, [2]int{i, status.Tag})
			require.NoError(t, world.Barrier())
		}
		i, _, err := mpi.WaitAny(requests...)
		require.NoError(t, err)
		require.Equal(t, mpi.Undefined, i)
	})
}

func TestWaitAnyStarvesNoClient(t *testing.T) {
	testfabric.Run(t, 4, func(t *testing.T, world *mpi.Comm) {
		const each = 50
		for i := 0; i < each+1 && world.Rank() > 0; i++ {
			require.NoError(t, world.Send(mpi.Buffer{}, 0, 0))
		}
		if world.Rank() > 0 {
			require.NoError(t, world.Send(mpi.Buffer{}, 0, 1))
			return
		}
		requests := make([]mpi.Request, 3)
		for _, client := range []int{2, 0, 1} {
			_, err := world.Recv(mpi.Buffer{}, client+1, 1) // All its messages are here by now.
			require.NoError(t, err)
			requests[client] = world.Irecv(mpi.Buffer{}, client+1, 0)
		}
		for turn := range 3 * each {
			client, _, err := mpi.WaitAny(requests...)
			require.NoError(t, err)
			require.Equal(t, (turn+2)%3, client)
			requests[client] = world.Irecv(mpi.Buffer{}, client+1, 0)
		}
		require.NoError(t, mpi.WaitAll(requests...))
	})
}

func TestDroppedRequestsAreCollected(t *testing.T) {
	testfabric.Run(t, 1, func(t *testing.T, world *mpi.Comm) {
		const rounds = 30_000
		before := testenv.LiveHeap()
		for range rounds {
			tested, watched := world.Irecv(mpi.Buffer{}, 0, 0), world.Irecv(mpi.Buffer{}, 0, 0)
			done := watched.Done()
			world.Isend(mpi.Buffer{}, 0, 0)
			world.Issend(mpi.Buffer{}, 0, 0)
			barrier := world.Ibarrier()
			for !tested.Test() || !barrier.Test() {
				continue
			}
			<-done
		}
		require.Less(t, testenv.LiveHeap()-before, 10*rounds, "bytes that stay")
	}, mpi.WithParam("mpi_check", "0"))
}
