package p2p

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/fixture"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/pml"
)

// The layer "counted" is ob1, and counts how often that is probed.
type (
	countedModule struct {
		pml.Module
		watches bool
	}
	countedContext struct{ pml.Watcher }
)

var (
	watches  = mca.Bool("pml_counted_watches", true, "be a pml.Watcher")
	probes   atomic.Int64
	watching sync.WaitGroup
)

func init() {
	pml.Register(pml.Component{Name: "counted", OnlyByName: true, Open: func(env job.Env, params *mca.Params) (pml.Module, error) {
		layer, _ := pml.Framework.Lookup("ob1")
		inner, err := layer.Open(env, params)
		return countedModule{inner, watches.In(params)}, err
	}})
}

func (m countedModule) NewContext() (pml.Context, error) {
	inner, err := m.Module.NewContext()
	if !m.watches {
		return struct{ pml.Context }{inner}, err
	}
	return countedContext{inner.(pml.Watcher)}, err
}

func (c countedContext) Probe(r *job.Request, from, tag int, claim bool) bool {
	probes.Add(1)
	return c.Watcher.Probe(r, from, tag, claim)
}

func (c countedContext) Watch(r *job.Request, from, tag int) {
	c.Watcher.Watch(r, from, tag)
	watching.Done()
}

// Half of the goroutines wait for a tag of their own, and the others all for the same one.
func TestWaitingProbesCostOtherMessagesNothing(t *testing.T) {
	const goroutines = 200
	for _, checked := range []string{"false", "true"} {
		testfabric.Run(t, 1, func(t *testing.T, world *mpi.Comm) {
			tagOf := func(i int) int { return 1 + i%2*i }
			var sum atomic.Int64
			var all sync.WaitGroup
			watching.Add(goroutines)
			for i := range goroutines {
				all.Go(func() {
					got, _, err := mpi.RecvAppend[int64](world, nil, mpi.AnySource, tagOf(i))
					if err != nil || len(got) != 1 || tagOf(int(got[0])) != tagOf(i) {
						t.Errorf("goroutine %d: got %v, %v", i, got, err)
						return
					}
					sum.Add(got[0])
				})
			}
			watching.Wait()
			probes.Store(0)
			for range 100 {
				require.NoError(t, world.Send(mpi.Buffer{}, 0, 0))
				_, err := world.Recv(mpi.Buffer{}, 0, 0)
				require.NoError(t, err)
			}
			require.Zero(t, probes.Load())

			for i := range goroutines {
				require.NoError(t, world.Ssend(mpi.Ptr(new(int64(i))), 0, tagOf(i)))
			}
			all.Wait()
			require.EqualValues(t, goroutines*(goroutines-1)/2, sum.Load())
			require.EqualValues(t, 2*goroutines, probes.Load(), "one to see the size, and one to claim")
		}, mpi.WithParam("pml", "counted"), mpi.WithParam("mpi_check", checked))
	}
}

// While a probe waits, the layers that leave matching to a fabric take its messages over. They must
// stay in order, and their credit must keep moving.
func TestFloodPassesAWaitingProbe(t *testing.T) {
	const count = 2000
	testfabric.Each(t, 2, func(t *testing.T, world *mpi.Comm) {
		if world.Rank() == 1 {
			for i := range count {
				send(t, world, i, 8+i%3*500, 0, i%5)
			}
			return
		}
		ctx, cancel := context.WithCancel(t.Context())
		ended := make(chan error)
		go func() {
			_, err := world.Mprobe(ctx, mpi.AnySource, 9)
			ended <- err
		}()
		for i := range count {
			if i == count*3/4 {
				cancel()
				require.ErrorIs(t, <-ended, context.Canceled)
			}
			if i%2 == 0 {
				status, err := world.Probe(t.Context(), mpi.AnySource, mpi.AnyTag)
				require.NoError(t, err)
				require.Equal(t, i%5, status.Tag)
			}
			expect(t, world, i, 8+i%3*500, 1, i%5)
		}
		cancel()
	}, withLimit(128<<10))
}

func TestFreeEndsAWaitingProbe(t *testing.T) {
	testfabric.Run(t, 1, func(t *testing.T, world *mpi.Comm) {
		c, err := world.Dup()
		require.NoError(t, err)
		watching.Add(1)
		go func() {
			watching.Wait()
			if err := c.Free(); err != nil {
				t.Error(err)
			}
		}()
		_, err = c.Probe(t.Context(), 0, 0)
		require.ErrorIs(t, err, mpi.ErrClosed)
	}, mpi.WithParam("pml", "counted"))
}

func TestProbeWaitsOnALayerThatCannotWatch(t *testing.T) {
	testfabric.Run(t, 1, func(t *testing.T, world *mpi.Comm) {
		sent := world.Isend(mpi.Slice([]int{7}), 0, 0) // Only a poll brings it.
		got, _, err := mpi.RecvAppend[int](world, nil, 0, 0)
		require.NoError(t, errors.Join(err, mpi.WaitAll(sent)))
		require.Equal(t, []int{7}, got)
	}, mpi.WithParam("pml", "counted"), mpi.WithParam("pml_counted_watches", "false"))
}

func checkProbe(t *testing.T, world *mpi.Comm) {
	for _, n := range []int{0, small, large} {
		if world.Rank() == 0 {
			meet(t, world)
			send(t, world, 1, n, 1, 9)
			continue
		}
		_, found, err := world.Iprobe(mpi.AnySource, 9)
		require.NoError(t, err)
		require.False(t, found)
		meet(t, world)

		want := mpi.Status{Source: 0, Tag: 9, Bytes: n, Count: mpi.Undefined}
		status, err := world.Probe(t.Context(), mpi.AnySource, mpi.AnyTag)
		require.NoError(t, err)
		require.Equal(t, want, status)
		require.Equal(t, n/8, mpi.CountOf[float64](status))
		status, found, err = world.Iprobe(0, 9)
		require.NoError(t, err)
		require.True(t, found)
		require.Equal(t, want, status)
		expect(t, world, 1, n, 0, 9)
	}
}

func checkMatchedProbeHidesTheMessage(t *testing.T, world *mpi.Comm) {
	for _, n := range []int{0, small, large} {
		if world.Rank() == 0 {
			first := world.Issend(mpi.Slice(payload(1, n)), 1, 0)
			send(t, world, 2, n, 1, 0)
			meet(t, world)
			require.False(t, first.Test(), "a probe alone completes no synchronous send")
			require.False(t, first.Cancel(), "a send cannot be withdrawn")
			meet(t, world)
			require.NoError(t, mpi.WaitAll(first))
			continue
		}
		m, err := world.Mprobe(t.Context(), 0, 0)
		require.NoError(t, err)
		expect(t, world, 2, n, 0, 0)
		none, err := world.Improbe(0, 0)
		require.NoError(t, err)
		require.Nil(t, none)
		meet(t, world)
		meet(t, world)

		_, err = m.Recv(mpi.Slice([]*int{nil}))
		require.ErrorIs(t, err, mpi.ErrBuffer)
		copied := *m
		got, err := mpi.AppendMessage([]byte{9}, m)
		require.NoError(t, err)
		requirePayload(t, 1, n, got[1:])
		_, err = copied.Irecv(mpi.Slice(got)).Wait()
		require.ErrorIs(t, err, mpi.ErrClosed)
	}
}

func checkProbeEndsWithItsContext(t *testing.T, world *mpi.Comm) {
	if world.Rank() == 0 {
		meet(t, world)
		send(t, world, 1, small, 1, 0)
		return
	}
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
	defer cancel()
	_, err := world.Mprobe(ctx, 0, 0)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	meet(t, world)
	_, err = world.Probe(t.Context(), 0, 0)
	require.NoError(t, err)
	_, err = world.Mprobe(ctx, 0, 0)
	require.ErrorIs(t, err, context.DeadlineExceeded)

	_, _, err = mpi.RecvAppend[complex128](world, nil, 0, 0)
	require.ErrorIs(t, err, mpi.ErrBuffer, "40 bytes are two and a half")
	expect(t, world, 1, small, 0, 0)
}

func checkEachMessageGoesToOneProber(t *testing.T, world *mpi.Comm) {
	const workers, messages = 6, 600
	if world.Rank() == 0 {
		for i := range messages {
			send(t, world, i, i*97, 1, i)
		}
		return
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	received := make([][]byte, messages)
	var count atomic.Int32
	require.NoError(t, errors.Join(fixture.Together(workers, func(int) error {
		defer cancel()
		for {
			m, err := world.Mprobe(ctx, mpi.AnySource, mpi.AnyTag)
			if errors.Is(err, context.Canceled) {
				return nil
			}
			data, recvErr := mpi.AppendMessage([]byte{}, m)
			if err := errors.Join(err, recvErr); err != nil {
				return err
			}
			if received[m.Tag] = data; count.Add(1) == messages {
				return nil
			}
		}
	})...))
	for tag, data := range received {
		require.NotNil(t, data, "message %d", tag)
		requirePayload(t, tag, tag*97, data)
	}
}
