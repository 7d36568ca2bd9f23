package p2p

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/pml"
)

// The layer "silent" is ob1 behind a fabric that queues a message in a poll, and reports no event for that.
type (
	silentModule struct {
		pml.Module
		polls *int
	}
	silentContext struct {
		pml.Watcher
		polls *int // They are counted from the first Probe, and the message shows after one.
	}
)

func init() {
	pml.Register(pml.Component{Name: "silent", OnlyByName: true, Open: func(env job.Env, params *mca.Params) (pml.Module, error) {
		layer, _ := pml.Framework.Lookup("ob1")
		inner, err := layer.Open(env, params)
		m := silentModule{inner, new(int)}
		env.Engine().Register(m)
		return m, err
	}})
}

func (m silentModule) Poll() (events int) {
	if *m.polls > 0 {
		*m.polls++
	}
	return 0
}

func (silentModule) Arm() (fd int, idle bool) { return -1, true }

func (m silentModule) NewContext() (pml.Context, error) {
	inner, err := m.Module.NewContext()
	return silentContext{inner.(pml.Watcher), m.polls}, err
}

func (c silentContext) Probe(r *job.Request, from, tag int, claim bool) bool {
	*c.polls = max(*c.polls, 1)
	return *c.polls > 1 && c.Watcher.Probe(r, from, tag, claim)
}

// Watch would hear only of later messages, so it fails where it would hang.
func (silentContext) Watch(r *job.Request, _, _ int) { r.Complete(job.ErrMismatch) }

func TestProbeFindsAMessageThatCameWithNoEvent(t *testing.T) {
	testfabric.Run(t, 1, func(t *testing.T, world *mpi.Comm) {
		var got int
		require.NoError(t, world.Send(mpi.Slice([]int{7}), 0, 0))
		_, err := world.Sendrecv(mpi.Buffer{}, 0, 1, mpi.Buffer{}, 0, 1) // The first message has then arrived.
		require.NoError(t, err)

		_, err = world.Probe(t.Context(), 0, 0)
		require.NoError(t, err, "the probe has begun to watch for a message that was there")
		_, err = world.Recv(mpi.Ptr(&got), 0, 0)
		require.NoError(t, err)
		require.Equal(t, 7, got)
	}, mpi.WithParam("pml", "silent"))
}

// Each message is received from its ring, from among the unexpected ones or by a posted receive, as chance has it.
func TestWildcardsAndProbesKeepEachSendersOrder(t *testing.T) {
	const tasks = 300
	size := func(task int) int { return []int{0, 8, 256, 8, 20_000}[task%5] }
	testfabric.On(t, testfabric.Named("vader"), 4, func(t *testing.T, world *mpi.Comm) {
		room := make([]byte, size(4))
		if world.Rank() == 0 {
			asked := make([]int, world.Size())
			for turn := range tasks * (world.Size() - 1) {
				var probed mpi.Status
				var err error
				if turn%3 == 0 {
					probed, err = world.Probe(t.Context(), mpi.AnySource, mpi.AnyTag)
					require.NoError(t, err)
				}
				status, err := world.Recv(mpi.Slice(room), mpi.AnySource, mpi.AnyTag)
				require.NoError(t, err)
				require.True(t, turn%3 != 0 || probed.Source == status.Source, "Recv must match what Probe has found")
				task := asked[status.Source]
				require.Equal(t, mpi.Status{Source: status.Source, Tag: task, Bytes: task % 9, Count: task % 9}, status)
				asked[status.Source]++
				send(t, world, task, size(task), status.Source, task)
			}
			return
		}
		for task := range tasks {
			require.NoError(t, world.Send(mpi.Slice(room[:task%9]), 0, task))
			want := mpi.Status{Tag: task, Bytes: size(task), Count: mpi.Undefined}
			status, err := world.Probe(t.Context(), 0, mpi.AnyTag)
			require.NoError(t, err)
			require.Equal(t, want, status)
			if task%2 == 0 {
				status, _, err = world.Iprobe(mpi.AnySource, task)
				require.NoError(t, err)
				require.Equal(t, want, status, "Iprobe must find what Probe has")
			}
			expect(t, world, task, size(task), 0, task)
		}
	})
}
