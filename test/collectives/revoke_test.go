package collectives

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
)

// faultySum adds, but calls fault in its place on rank 0, which combines in every algorithm.
func faultySum(c *mpi.Comm, fault func()) mpi.Op {
	return mpi.NewOp(func(a, b int) int {
		if c.Rank() == 0 {
			fault()
		}
		return a + b
	}).Commutative()
}

func badOperand() { panic("bad operand") }

func requireRevoked(t *testing.T, err error, cause string) {
	t.Helper()
	require.ErrorIs(t, err, mpi.ErrRevoked)
	require.ErrorContains(t, err, cause)
}

// sumWithFault runs an Allreduce on a goroutine of its own. It then overwrites the buffer, so that the race
// detector sees any later use.
func sumWithFault(t *testing.T, c *mpi.Comm, count int, fault func(), blocking bool) (panicked any, err error) {
	data := slices.Repeat([]int{1}, count)
	var call sync.WaitGroup
	call.Go(func() {
		defer func() { panicked = recover() }()
		if buf := mpi.Slice(data); blocking {
			err = c.Allreduce(buf, buf, faultySum(c, fault))
		} else {
			r := c.Iallreduce(buf, buf, faultySum(c, fault))
			<-r.Done()
			_, err = r.Wait()
		}
		assert.True(t, err != nil || slices.Equal(data, slices.Repeat([]int{c.Size()}, count)), "a wrong sum")
	})
	call.Wait()
	clear(data)
	return panicked, err
}

func checkFaultsRevoke(t *testing.T, world *mpi.Comm) {
	for _, count := range []int{1, 100, 40_000} {
		for _, blocking := range []bool{true, false} {
			for i, fault := range []func(){badOperand, runtime.Goexit} {
				c, cause := dup(t, world), []string{"panic: bad operand", "runtime.Goexit"}[i]
				panicked, err := sumWithFault(t, c, count, fault, blocking)
				switch {
				case c.Rank() == 0 && blocking:
					require.Equal(t, []any{"bad operand", nil}[i], panicked)
				case c.Rank() == 0 || err != nil:
					requireRevoked(t, err, cause)
				}
				_, err = mpi.AllreduceValue(c, 100, mpi.Sum)
				requireRevoked(t, err, cause)
				requireRevoked(t, err, "has failed on rank 0")
				require.NoError(t, c.Free())
			}
		}
	}
	requireUsable(t, world)
}

func TestFaultyOperationRevokes(t *testing.T) { onEveryDataPath(t, []int{2, 4}, checkFaultsRevoke) }

func TestFaultyOperationRevokesUnderCheck(t *testing.T) {
	setup{}.with("mpi_check", "1").launch(t, 3, func(t *testing.T, world *mpi.Comm, _ *observer) { checkFaultsRevoke(t, world) })
}

func TestFaultyOperationRevokesOnEveryFabric(t *testing.T) { testfabric.Each(t, 3, checkFaultsRevoke) }

func TestRevocationEndsPendingCalls(t *testing.T) {
	testfabric.Each(t, 2, func(t *testing.T, world *mpi.Comm) {
		c, peer := dup(t, world), 1-world.Rank()
		word, long := mpi.Ptr(new(int)), mpi.Slice(make([]byte, 1<<20))
		posted, watched, sent := c.Irecv(mpi.Ptr(new(int)), peer, 0), c.Irecv(mpi.Ptr(new(int)), mpi.AnySource, 1), c.Issend(long, peer, 2)
		watchedDone, sentDone := watched.Done(), sent.Done()
		blocked := make(chan error)
		go func() { _, err := c.Recv(mpi.Ptr(new(int)), peer, 3); blocked <- err }()
		go func() { _, err := c.Probe(context.Background(), peer, 4); blocked <- err }()

		// Each rank takes the other for the root, so only the revocation can end the second call.
		faulty, queued := c.Iallreduce(word, word, faultySum(c, badOperand)), c.Ibcast(mpi.Ptr(new(int)), peer)
		if _, err := faulty.Wait(); c.Rank() == 0 {
			requireRevoked(t, err, "collectives.badOperand")
		}
		<-watchedDone
		<-sentDone
		errs := []error{<-blocked, <-blocked, c.Send(word, peer, 0)}
		for _, r := range []mpi.Request{queued, posted, watched, sent, c.Ibarrier()} {
			errs = append(errs, mpi.WaitAll(r))
		}
		_, err := c.Dup()
		for _, err := range append(errs, err) {
			requireRevoked(t, err, "Iallreduce has failed on rank 0: panic: bad operand")
		}
		requireUsable(t, world)
	})
}

// Rank 2 starts only when rank 0 has told it of the panic.
func TestEarlierCallsSurviveARevocation(t *testing.T) {
	setup{}.with("coll", "tuned").with("coll_tuned_allreduce_algorithm", "basic_linear").launch(t, 3, func(t *testing.T, world *mpi.Comm, _ *observer) {
		c, value := dup(t, world), 7*(1-min(world.Rank(), 1))
		if c.Rank() == 2 {
			require.NoError(t, world.Barrier())
		}
		require.NoError(t, c.Bcast(mpi.Ptr(&value), 0))
		require.Equal(t, 7, value)
		_, _ = sumWithFault(t, c, 1, badOperand, true)
		if c.Rank() != 2 {
			require.NoError(t, world.Barrier())
		}
		requireRevoked(t, c.Barrier(), "bad operand")
	})
}

// Rank 1 expects more segments than the root sends, or fewer, so one of them cannot finish the call.
func TestMismatchThatCannotFinishRevokes(t *testing.T) {
	s := setup{}.with("coll_tuned_bcast_algorithm", "pipeline").with("coll_base_mismatch_grace", "10ms")
	for _, sizes := range [][]int{{200_000, 1 << 20}, {1 << 20, 200_000}} {
		s.launch(t, 2, func(t *testing.T, world *mpi.Comm, _ *observer) {
			c := dup(t, world)
			if err := c.Bcast(mpi.Slice(make([]byte, sizes[c.Rank()])), 0); c.Rank() == 1 {
				require.ErrorIs(t, err, mpi.ErrMismatch)
			}
			err := c.Barrier()
			requireRevoked(t, err, "Bcast has failed on rank 1")
			require.ErrorIs(t, err, mpi.ErrMismatch)
			requireUsable(t, world)
		})
	}
}

// awaitRevocation has rank 0 fail a collective, and returns once this rank's calls fail.
func awaitRevocation(t *testing.T, c *mpi.Comm) {
	_, _ = sumWithFault(t, c, 1, badOperand, true)
	requireRevoked(t, c.Barrier(), "bad operand")
}

func TestDoneAfterRevocation(t *testing.T) {
	testfabric.Each(t, 2, func(t *testing.T, world *mpi.Comm) {
		c := dup(t, world)
		r := c.Irecv(mpi.Ptr(new(int)), 1-c.Rank(), 0)
		awaitRevocation(t, c)
		select {
		case <-r.Done():
		default:
			t.Error("Done is open, though nothing can match the receive")
		}
		requireRevoked(t, mpi.WaitAll(r), "bad operand")
	})
}

// The revocation finds rank 1 waiting for its send, with its receive posted.
func TestRevocationEndsSendrecv(t *testing.T) {
	testfabric.Each(t, 2, func(t *testing.T, world *mpi.Comm) {
		c := dup(t, world)
		var exchange sync.WaitGroup
		var err error
		if c.Rank() == 1 {
			exchange.Go(func() { _, err = c.Sendrecv(mpi.Ptr(new(int)), 0, 0, mpi.Slice(make([]byte, 1<<20)), 0, 0) })
		} else {
			_, err := c.Probe(t.Context(), 1, 0)
			require.NoError(t, err)
		}
		awaitRevocation(t, c)
		if exchange.Wait(); c.Rank() == 1 {
			requireRevoked(t, err, "bad operand")
		}
	})
}

// A rank may hear of the revocation later than the one that drops its message, even if that one calls Free.
func TestDroppedSsendFails(t *testing.T) {
	testfabric.Each(t, 4, func(t *testing.T, world *mpi.Comm) {
		for range 5 {
			c := dup(t, world)
			var sends []mpi.Request
			for peer := range c.Size() {
				sends = append(sends, c.Issend(mpi.Ptr(new(int)), peer, 0))
			}
			awaitRevocation(t, c)
			require.NoError(t, c.Free())
			for _, r := range sends {
				requireRevoked(t, mpi.WaitAll(r), "bad operand")
			}
		}
	})
}
