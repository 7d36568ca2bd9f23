//go:build cgo && linux

package ucx

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/testkit/fixture"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/pml"
)

func (r *testRank) send(size, peer int, mode pml.Mode) (request *job.Request) {
	r.locked(func() {
		request = r.env.Engine().NewRequest()
		r.Send(request, datatype.Slice(make([]byte, size)), peer, 0, mode)
	})
	return request
}

func (r *testRank) wait(request *job.Request) (err error) {
	r.locked(func() { _, err = r.env.Engine().Wait(request) })
	return err
}

// takeNext waits for a message, starts to receive it and returns its length.
func (r *testRank) takeNext(dst []byte) (length int) {
	r.env.Engine().Lock()
	defer r.env.Engine().Unlock()
	for ; ; r.env.Driver().Try() {
		if m, envelope, found := r.Claim(0, 0); found {
			r.RecvClaimed(nil, datatype.Slice(dst), m, nil)
			return envelope.Length
		}
	}
}

func TestComponentsShareOneWorker(t *testing.T) {
	onEachTransport(t, func(t *testing.T, a, _ *testRank) {
		again, err := Open(a.env, a.params, true)
		require.NoError(t, err)
		require.Same(t, a.Worker, again)
		require.NoError(t, again.Start())
		a.await(a.Drain) // Finalizing drains once more.

		_, err = Open(a.env, fixture.Params(t, "pml_ucx_tls=none pml_ucx_devices=any"), false)
		require.ErrorIs(t, err, mca.ErrUnavailable)
	})
}

func TestEndpointsAreMadeOnFirstUse(t *testing.T) {
	testenv.UseUCX(t, "sm")
	ranks := startJob(t, 3)
	require.NoError(t, ranks[0].wait(ranks[0].send(0, 2, 0)))
	finalize(ranks)
	require.Contains(t, ranks[0].log.String(), "connected to rank 2")
	require.NotContains(t, ranks[0].log.String(), "connected to rank 1")
	require.NotContains(t, ranks[1].log.String(), "connected to rank")
}

// A slowLauncher answers no Get until its channel is closed.
type slowLauncher struct {
	job.Env
	answer chan struct{}
}

func (s slowLauncher) Get(rank int, key string) ([]byte, error) {
	<-s.answer
	return s.Env.Get(rank, key)
}

func TestSlowLauncherHoldsUpOnlyItsPeer(t *testing.T) {
	onEachTransport(t, func(t *testing.T, a, b *testRank) {
		launcher := slowLauncher{a.env, make(chan struct{})}
		a.locked(func() {
			a.Worker.env = launcher
			for length := range 10 {
				a.Send(nil, datatype.Slice(make([]byte, length)), 1, 0, pml.More)
			}
		})
		last := a.send(10, 1, pml.Sync)
		require.NoError(t, a.wait(a.send(0, 0, 0))) // That needs the lock, and UCX.
		a.takeNext(nil)
		close(launcher.answer)

		for length := range 11 {
			require.Equal(t, length, b.takeNext(make([]byte, 10)), "the order has changed")
		}
		require.NoError(t, a.wait(last))
	})
}

func TestAdapterCacheIsOffWhereUCXHasOne(t *testing.T) {
	const name = "UCX_IB_REG_METHODS"
	t.Setenv(name, "rcache")
	for minor, want := range map[int]string{13: "direct", 15: "direct", 16: "rcache"} {
		undo := library{minor: minor}.withoutAdapterCache()
		require.Equal(t, want, os.Getenv(name))
		undo()
		require.Equal(t, "rcache", os.Getenv(name))
	}
}

func TestReceivingIntoNothingReleasesTheSender(t *testing.T) {
	onEachTransport(t, func(t *testing.T, a, b *testRank) {
		for _, size := range []int{0, 20_000, 1 << 20} {
			sent := a.send(size, 1, pml.Sync)
			b.takeNext(nil)
			require.NoError(t, a.wait(sent))
		}
	})
}

func TestSendAfterDrainFails(t *testing.T) {
	onEachTransport(t, func(t *testing.T, a, _ *testRank) {
		a.await(a.Drain)
		require.ErrorIs(t, a.wait(a.send(0, 1, 0)), job.ErrClosed)
	})
}

// Another component may have drained the Worker when a layer drops a message.
func TestDroppingAfterDrainDoesNothing(t *testing.T) {
	onEachTransport(t, func(t *testing.T, a, _ *testRank) {
		a.await(a.Drain)
		a.locked(func() { require.NotPanics(t, func() { a.RecvClaimed(nil, datatype.Buffer{}, 0, nil) }) })
	})
}

func TestOneProcessLoadsOneUCX(t *testing.T) {
	folder := testenv.UseUCX(t, "sm")
	_, err := load(*prefix)
	require.NoError(t, err)
	_, err = load(folder)
	require.ErrorContains(t, err, "has already loaded UCX")
}
