package p2p

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
)

var cm = testfabric.Named("cm")[0]

func TestCMFourGiBIsRefused(t *testing.T) {
	cm.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		huge := datatype.View(make([]byte, 1<<16), 0, 1, datatype.Vector(1<<16, 1<<16, 0, datatype.Of[byte]()))
		err := world.Send(huge, 1-world.Rank(), 0)
		require.ErrorIs(t, err, mpi.ErrBuffer)
		require.ErrorContains(t, err, "4294967296 bytes, where mtl/psm2sim takes at most 4294967295 (PSM2's limit is 4 GiB)")
		require.NoError(t, world.Barrier())
	})
}

func TestCMLoweredSizeLimitLosesNoMessage(t *testing.T) {
	const limit = 32 << 10
	cm.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		data := make([]byte, limit)
		if world.Rank() == 0 {
			require.ErrorContains(t, world.Send(mpi.Slice(data), 1, 0), "mtl_psm2sim_size_limit is 32768")
			require.NoError(t, world.Send(mpi.Slice(data[1:]), 1, 0))
			return
		}
		_, err := world.Recv(mpi.Slice(data), 0, 0)
		require.ErrorIs(t, err, mpi.ErrBuffer)
		message, err := world.Mprobe(t.Context(), 0, 0)
		require.NoError(t, err)
		status, err := message.Recv(mpi.Slice(data))
		require.NoError(t, err)
		require.Equal(t, limit-1, status.Bytes)
	}, mpi.WithParam("mtl_psm2sim_size_limit", "32k"))
}

// Rank 1 uses up its contexts alone, and then has gone through more than 16 bits of ids.
func TestCMContextsRunOutAndAreNeverConfused(t *testing.T) {
	testenv.NeedTime(t, "makes 65,536 communicators")
	cm.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		old, err := world.Dup()
		require.NoError(t, err)
		var hoard []*mpi.Comm
		if world.Rank() == 1 {
			require.NoError(t, old.Free())
			for err == nil {
				var c *mpi.Comm
				c, err = world.Create([]int{1}, 0)
				hoard = append(hoard, c)
			}
			require.ErrorContains(t, err, "all 65536 communication contexts of mtl/psm2sim are in use")
			require.InDelta(t, 65536, len(hoard), 4) // The library has a few of its own.
		}
		_, err = world.Dup()
		require.Error(t, err, "on both ranks")

		if world.Rank() == 0 {
			require.NoError(t, old.Ssend(mpi.Buffer{}, 1, 0), "a message for a freed context is dropped")
		}
		require.NoError(t, world.Barrier())
		for _, c := range hoard {
			require.NoError(t, c.Free())
		}
		_, err = world.Dup()
		require.NoError(t, err)
	})
}

// A short message that is sent while a long one is still being packed stays behind it.
func TestCMPackingKeepsTheOrder(t *testing.T) {
	cm.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		const n = 1 << 18
		memory := make([]int, 2*n)
		evens := datatype.View(memory, 0, 1, datatype.Vector(n, 1, 2, datatype.Of[int]()))
		if world.Rank() == 0 {
			for i := range memory {
				memory[i] = i
			}
			require.NoError(t, mpi.WaitAll(world.Isend(evens, 1, 0), world.Isend(mpi.Buffer{}, 1, 0)))
			return
		}
		for _, want := range []int{evens.Size(), 0} {
			status, err := world.Recv(evens, 0, 0)
			require.NoError(t, err)
			require.Equal(t, want, status.Bytes)
		}
		for i, got := range memory {
			if want := i * (1 - i%2); got != want {
				t.Fatalf("element %d is %d, want %d", i, got, want)
			}
		}
	})
}
