package inuse

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlySharedBytesCount(t *testing.T) {
	memory := make([]byte, 30)
	defer Hold(memory[10:20])()
	defer Hold(memory[5:5])()
	for _, tc := range []struct{ from, to, want int }{
		{0, 10, 0}, {0, 11, 1}, {12, 13, 1}, {15, 15, 0}, {19, 30, 1}, {20, 30, 0}, {0, 30, 1},
	} {
		require.Equal(t, tc.want, Windows(memory[tc.from:tc.to]), "%+v", tc)
	}
	require.Zero(t, Regions(memory))
}

func TestReleaseUndoesOneHold(t *testing.T) {
	memory := make([]byte, 8)
	first, second := Hold(memory), Hold(memory)
	require.Equal(t, 2, Windows(memory))
	first()
	first()
	require.Equal(t, 1, Windows(memory))
	second()
	require.Zero(t, Windows(memory))
}
