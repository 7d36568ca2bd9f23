package tcp

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAFirstFrameIsHeldOnlyAmongQuickBursts(t *testing.T) {
	var b burst
	var polls uint64
	firstIsHeld := func(frames int, took time.Duration) bool {
		polls++
		held := b.add(polls)
		for range frames - 1 {
			require.True(t, b.add(polls))
		}
		b.began = time.Now().Add(-took)
		return held
	}
	const quick, slow = -time.Hour, time.Hour // No stall of the machine changes which is which.
	burstsUntilHeld := func() (n int) {
		for !firstIsHeld(2, quick) {
			n++
		}
		return n
	}

	for range 100 {
		require.False(t, firstIsHeld(1, quick))
		require.False(t, firstIsHeld(2, quick))
		require.False(t, firstIsHeld(2, slow))
	}
	require.Equal(t, 4, burstsUntilHeld())
	require.True(t, firstIsHeld(1, quick))
	require.Equal(t, 8, burstsUntilHeld())
	require.True(t, firstIsHeld(2, slow))
	require.Equal(t, 16, burstsUntilHeld())
}
