package vader

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFillCopiesInEveryState(t *testing.T) {
	src := make([]byte, 5001)
	_, _ = rand.NewChaCha8([32]byte{}).Read(src) // Read never fails.
	for _, f := range []*filler{{}, {untilTrial: 1}, {untilTrial: 1, votes: maxVotes}} {
		dst := make([]byte, len(src))
		f.Fill(dst, src)
		require.True(t, bytes.Equal(src, dst))
	}
}

func TestOneOddTrialDoesNotChangeTheStores(t *testing.T) {
	var f filler
	for i, bypassingWins := range []bool{true, false, true, true, true, false, true, false, false} {
		if bypassingWins {
			f.vote(200, 100)
		} else {
			f.vote(110, 100)
		}
		require.Equal(t, 3 <= i && i <= 7, f.bypasses(), "trial %d", i)
	}
}
