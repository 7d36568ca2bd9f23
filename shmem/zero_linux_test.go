package shmem

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/internal/sys/shm"
)

func TestZeroTouchesNoNewPage(t *testing.T) {
	const size = 256 << 20
	first, handle, err := shm.Create(size)
	require.NoError(t, err)
	first.Unmap()
	defer handle.Close()
	views := make([][]byte, 2) // Each of two PEs has one.
	for i := range views {
		mapping, err := shm.Map(handle, size)
		require.NoError(t, err)
		defer mapping.Unmap()
		views[i] = mapping.Bytes()
	}
	cost := func() int64 {
		var stat unix.Stat_t
		require.NoError(t, unix.Fstat(handle.FD, &stat))
		return stat.Blocks
	}

	page := os.Getpagesize()
	marks := []int{63, 64, page - 1, page, pagesPerQuery * page / 2, size/2 - 1, size/2 + page, size - 65, size - 64}
	for _, at := range marks {
		views[1][at] = 1
	}
	before := cost()
	zero(views[0][64 : size-64])
	require.LessOrEqual(t, cost(), before)
	for _, at := range marks {
		require.Equal(t, at < 64 || at >= size-64, views[1][at] == 1, "byte %d", at)
	}
}
