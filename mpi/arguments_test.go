package mpi_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
)

func second[T any](_ T, err error) error        { return err }
func third[T, U any](_ T, _ U, err error) error { return err }

// sends and receives make each kind of call with the same arguments.
func sends(c *mpi.Comm, b mpi.Buffer, to, tag int) []error {
	return []error{
		c.Send(b, to, tag), c.Ssend(b, to, tag), second(c.Isend(b, to, tag).Wait()), mpi.WaitAll(c.Issend(b, to, tag)),
		second(c.Sendrecv(mpi.Buffer{}, mpi.ProcNull, 0, b, to, tag)),
	}
}

func receives(c *mpi.Comm, b mpi.Buffer, from, tag int) []error {
	return []error{
		second(c.Recv(b, from, tag)), third(mpi.WaitAny(c.Irecv(b, from, tag))),
		second(c.Sendrecv(b, from, tag, mpi.Buffer{}, mpi.ProcNull, 0)),
	}
}

func probes(c *mpi.Comm, from, tag int) []error {
	ctx := context.Background()
	return []error{
		second(c.Probe(ctx, from, tag)), third(c.Iprobe(from, tag)), second(c.Mprobe(ctx, from, tag)), second(c.Improbe(from, tag)),
		third(mpi.RecvAppend[int](c, nil, from, tag)),
	}
}

func requireAll(t *testing.T, class error, lists ...[]error) {
	t.Helper()
	for _, errs := range lists {
		for i, err := range errs {
			require.ErrorIs(t, err, class, "call %d", i)
			if class != nil {
				require.ErrorAs(t, err, new(*mpi.Error))
			}
		}
	}
}

func TestBadArguments(t *testing.T) {
	testfabric.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		good := mpi.Slice([]int{1})
		for _, rank := range []int{-1, 2, mpi.Undefined, mpi.AnyTag} {
			requireAll(t, mpi.ErrRank, sends(world, good, rank, 0), receives(world, good, rank, 0), probes(world, rank, 0))
		}
		for _, tag := range []int{-1, world.MaxTag() + 1, mpi.AnySource, 1 << 32} {
			requireAll(t, mpi.ErrTag, sends(world, good, 0, tag), receives(world, good, 0, tag), probes(world, 0, tag))
		}
		requireAll(t, mpi.ErrRank, sends(world, good, mpi.AnySource, 0))
		requireAll(t, mpi.ErrTag, sends(world, good, 0, mpi.AnyTag))
		for _, bad := range []mpi.Buffer{mpi.Slice([]string{"a"}), mpi.Ptr[int](nil), datatype.View([]byte{0}, 0, 1, datatype.Of[int16]())} {
			requireAll(t, mpi.ErrBuffer, sends(world, bad, 0, 0), receives(world, bad, 0, 0))
		}
		require.ErrorIs(t, third(mpi.RecvAppend[*int](world, nil, 0, 0)), mpi.ErrBuffer)

		// Half of a Sendrecv is wrong, so nothing is sent.
		require.ErrorIs(t, second(world.Sendrecv(good, 5, 0, good, world.Rank(), 0)), mpi.ErrRank)
		_, found, err := world.Iprobe(mpi.AnySource, mpi.AnyTag)
		require.NoError(t, err)
		require.False(t, found)
	})
}

func TestErrorSaysWhoWhatAndWhy(t *testing.T) {
	testfabric.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		reversed, err := world.Split(0, -world.Rank())
		require.NoError(t, err)
		if world.Rank() == 1 {
			var e *mpi.Error
			require.ErrorAs(t, reversed.Send(mpi.Buffer{}, reversed.Rank()-1, 7), &e)
			require.Equal(t, []any{"Send", 1, -1}, []any{e.Call, e.Rank, e.Peer})
			require.EqualError(t, e, "mpi: rank 1: Send to -1, tag 7: invalid rank: -1 is not among the communicator's ranks, 0 to 1")
		}
	})
}

func TestNilHandles(t *testing.T) {
	for _, c := range []*mpi.Comm{nil, {}} {
		requireAll(t, mpi.ErrArg, sends(c, mpi.Buffer{}, 0, 0), receives(c, mpi.Buffer{}, 0, 0), probes(c, 0, 0),
			[]error{c.Barrier(), second(c.Dup()), second(c.SplitShared()), second(c.Create([]int{0}, 0)), second(c.CreateGraph(nil, nil))},
			[]error{mpi.WaitAll(c.Iallgather(zeros(0), zeros(0))), second(mpi.AllgatherValue(c, 1))})
		require.Equal(t, []int{mpi.Undefined, 0, mpi.Undefined}, []int{c.Rank(), c.Size(), c.Translate(0, c)})
		require.NoError(t, c.Free())
	}
	var m *mpi.Message
	var g *mpi.Graph
	requireAll(t, mpi.ErrArg, []error{second(m.Recv(mpi.Buffer{})), second(mpi.AppendMessage[int](nil, m)), g.NeighborAlltoallv(nil, nil)})
	require.NoError(t, g.Free())
	require.Nil(t, m.Comm())
	for _, s := range []*mpi.Session{nil, {}} {
		require.ErrorIs(t, s.World().Barrier(), mpi.ErrArg)
		require.NoError(t, s.Finalize())
	}
}

func TestProcNull(t *testing.T) {
	testfabric.Run(t, 1, func(t *testing.T, world *mpi.Comm) {
		x := 5
		requireAll(t, nil, sends(world, mpi.Ptr(&x), mpi.ProcNull, 0), receives(world, mpi.Ptr(&x), mpi.ProcNull, 0), probes(world, mpi.ProcNull, 0))
		status, err := world.Recv(mpi.Ptr(&x), mpi.ProcNull, 3)
		require.NoError(t, err)
		require.Equal(t, mpi.Status{Source: mpi.ProcNull, Tag: mpi.AnyTag}, status)
		require.Equal(t, 5, x)
	})
}

func TestCountOf(t *testing.T) {
	type padded struct {
		A int8
		B int64
	}
	s := mpi.Status{Bytes: 18}
	require.Equal(t, []int{9, 2, mpi.Undefined, mpi.Undefined}, []int{mpi.CountOf[int16](s), mpi.CountOf[padded](s), mpi.CountOf[int32](s), mpi.CountOf[string](s)})
}
