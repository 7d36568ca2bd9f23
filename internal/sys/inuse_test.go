package sys_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/sys/inuse"
)

func TestOnlySharedBytesCount(t *testing.T) {
	memory := make([]byte, 30)
	defer inuse.Hold(memory[10:20])()
	defer inuse.Hold(memory[5:5])()
	for _, tc := range []struct{ from, to, want int }{
		{0, 10, 0}, {0, 11, 1}, {12, 13, 1}, {15, 15, 0}, {19, 30, 1}, {20, 30, 0}, {0, 30, 1},
	} {
		require.Equal(t, tc.want, inuse.Windows(memory[tc.from:tc.to]), "%+v", tc)
	}
	require.Zero(t, inuse.Regions(memory))
}

func TestReleaseUndoesOneHold(t *testing.T) {
	memory := make([]byte, 8)
	first, second := inuse.Hold(memory), inuse.Hold(memory)
	require.Equal(t, 2, inuse.Windows(memory))
	first()
	first()
	require.Equal(t, 1, inuse.Windows(memory))
	second()
	require.Zero(t, inuse.Windows(memory))
}
