//go:build cgo && linux

package ucx

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/pml"
)

func TestComponentsShareOneWorker(t *testing.T) {
	onEachTransport(t, func(t *testing.T, a, _ *testRank) {
		again, err := Open(a.env, a.params, true)
		require.NoError(t, err)
		require.Same(t, a.Worker, again)
		require.NoError(t, again.Start())
		a.await(a.Drain) // Finalizing drains once more.

		params, err := mca.Load(mca.Sources{Program: []mca.Setting{{Name: "pml_ucx_tls", Value: "none"}, {Name: "pml_ucx_devices", Value: "any"}}})
		require.NoError(t, err)
		_, err = Open(a.env, params, false)
		require.ErrorIs(t, err, mca.ErrUnavailable)
	})
}

func TestEndpointsAreMadeOnFirstUse(t *testing.T) {
	testenv.UseUCX(t, "sm")
	ranks := startJob(t, 3)
	ranks[0].await(func(r *job.Request) { ranks[0].Send(r, datatype.Buffer{}, 2, 0, 0) })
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
		var last *job.Request
		a.locked(func() {
			a.Worker.env = launcher
			for length := range 10 {
				a.Send(nil, datatype.Slice(make([]byte, length)), 1, 7, pml.More)
			}
			last = a.env.Driver().NewRequest()
			a.Send(last, datatype.Slice(make([]byte, 10)), 1, 7, pml.Sync)
		})
		a.await(func(r *job.Request) { a.Send(r, datatype.Buffer{}, 0, 0, 0) }) // That needs the lock, and UCX.
		a.dropNext(0)
		close(launcher.answer)

		for length := 0; length <= 10; {
			b.locked(func() {
				b.env.Driver().Try()
				if m, envelope, found := b.Claim(7, 0xff); found {
					require.Equal(t, length, envelope.Length, "the order has changed")
					b.RecvClaimed(nil, datatype.Slice(make([]byte, length)), m, nil)
					length++
				}
			})
		}
		a.locked(func() {
			_, err := a.env.Driver().Wait(last)
			require.NoError(t, err)
		})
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
			var sent *job.Request
			a.locked(func() {
				sent = a.env.Driver().NewRequest()
				a.Send(sent, datatype.Slice(make([]byte, size)), 1, 7, pml.Sync)
			})
			for dropped := false; !dropped; {
				b.locked(func() {
					b.env.Driver().Try()
					var m Message
					if m, _, dropped = b.Claim(7, 0xff); dropped {
						b.RecvClaimed(nil, datatype.Buffer{}, m, nil)
					}
				})
			}
			a.locked(func() {
				_, err := a.env.Driver().Wait(sent)
				require.NoError(t, err)
			})
		}
	})
}

func TestSendAfterDrainFails(t *testing.T) {
	onEachTransport(t, func(t *testing.T, a, _ *testRank) {
		a.await(a.Drain)
		require.ErrorIs(t, a.try(func(r *job.Request) error {
			a.Send(r, datatype.Buffer{}, 1, 0, 0)
			return nil
		}), job.ErrClosed)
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
