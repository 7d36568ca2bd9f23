package hugepage

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/internal/shm"
)

func TestOnlyWrittenFramesCollapse(t *testing.T) {
	memory, err := unix.Mmap(-1, 0, 2*frameSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	require.NoError(t, err)
	defer func() { require.NoError(t, unix.Munmap(memory)) }()
	frame, page := memory[-shm.Address(memory)%frameSize:][:frameSize], os.Getpagesize()
	want := bytes.Repeat([]byte{1}, frameSize)

	// Where all memory is huge, the first write would otherwise fill the frame.
	_ = unix.Madvise(frame, unix.MADV_NOHUGEPAGE)
	copy(frame[page:], want)
	_ = unix.Madvise(frame, unix.MADV_HUGEPAGE)
	require.False(t, collapse(shm.Address(frame)), "a page is untouched")
	require.Zero(t, frame[0])
	require.False(t, collapse(shm.Address(frame)), "a page was only read")

	copy(frame, want)
	require.True(t, allWritten(shm.Address(frame)))
	t.Log("collapsed:", collapse(shm.Address(frame)))
	require.True(t, bytes.Equal(want, frame))
}
