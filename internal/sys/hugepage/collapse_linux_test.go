package hugepage

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/internal/sys/shm"
)

func TestSparseFramesStayAndOthersHaveAnAllowance(t *testing.T) {
	const frames = 8
	mapping, err := unix.Mmap(-1, 0, (frames+1)*frameSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	require.NoError(t, err)
	defer func() { require.NoError(t, unix.Munmap(mapping)) }()
	memory := mapping[-shm.Address(mapping)%frameSize:][:frames*frameSize]
	var c collapser
	// writeAndCollapse returns how many untouched bytes have become resident.
	writeAndCollapse := func(frame []byte, size int) int {
		want := bytes.Repeat([]byte{1}, size)
		_ = unix.Madvise(frame, unix.MADV_NOHUGEPAGE) // Where all memory is huge, the first write would fill the frame.
		copy(frame, want)
		require.Equal(t, size, bytes.Count(frame, want[:1]))
		require.Equal(t, frameSize-size, untouched(shm.Address(frame)), "a page that was only read is untouched")
		_ = unix.Madvise(frame, unix.MADV_HUGEPAGE)
		c.collapse(shm.Address(frame))
		_ = unix.Madvise(frame, unix.MADV_NOHUGEPAGE)
		require.True(t, bytes.Equal(want, frame[:size]))
		return frameSize - size - untouched(shm.Address(frame))
	}

	require.Zero(t, writeAndCollapse(memory[:frameSize], frameSize/32))
	grown := 0
	for frame := range slices.Chunk(memory[frameSize:], frameSize) {
		grown += writeAndCollapse(frame, frameSize/2)
	}
	require.LessOrEqual(t, grown, allowance)
	require.Equal(t, c.spent, grown)
}
