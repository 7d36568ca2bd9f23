package cpu

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func random(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // Read never fails.
	return b
}

func TestCopyPreemptibleIsCopy(t *testing.T) {
	offsets := []int{0, 1, MaxChunk, 3*MaxChunk + 5, 4 * MaxChunk}
	for _, to := range offsets {
		for _, from := range offsets {
			got, want := random(4*MaxChunk), random(4*MaxChunk)
			CopyPreemptible(got[to:], got[from:])
			copy(want[to:], want[from:])
			require.True(t, bytes.Equal(want, got), "from %d to %d", from, to)
		}
	}
}

func TestGrowPreemptibleKeepsTheContent(t *testing.T) {
	for _, length := range []int{0, 3, 2*MaxChunk + 1} {
		for _, n := range []int{0, 1, MaxChunk + 1} {
			s := random(length)
			grown := GrowPreemptible(s, n)
			require.True(t, bytes.Equal(s, grown))
			require.GreaterOrEqual(t, cap(grown), length+n)
		}
	}
}
