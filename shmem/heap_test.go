package shmem

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/sys/shm"
)

// The model is a byte for each line of the heap, 1 if it is in use.
func TestHeapIsFirstFitAndZeroes(t *testing.T) {
	const lines = 1000
	random := rand.New(rand.NewPCG(1, 2))
	h, used := newHeap(shm.OnHeap(lines*alignment), sizeVariable), make([]byte, lines)
	var live []span
	for range 3000 {
		if len(live) > 0 && random.IntN(5) < 2 {
			i := random.IntN(len(live))
			s := live[i]
			require.Equal(t, s.end-s.start, bytes.Count(h.memory[s.start:s.end], []byte{0xff}), "a live allocation has changed")
			h.release(s)
			clear(used[s.start/alignment : s.end/alignment])
			live = slices.Delete(live, i, i+1)
			continue
		}
		n, size := 1+random.IntN(1<<random.IntN(12)), 1+random.IntN(16)
		need := (n*size + alignment - 1) / alignment
		s, err := h.take(n, size)
		first := bytes.Index(used, make([]byte, need))
		if first < 0 {
			require.ErrorContains(t, err, "raise "+sizeVariable)
			continue
		}
		require.NoError(t, err)
		require.Equal(t, span{first * alignment, (first + need) * alignment}, s)
		require.Equal(t, s.end-s.start, bytes.Count(h.memory[s.start:s.end], []byte{0}))
		copy(h.memory[s.start:], bytes.Repeat([]byte{0xff}, s.end-s.start))
		copy(used[first:], bytes.Repeat([]byte{1}, need))
		live = append(live, s)
	}
	for _, s := range live {
		h.release(s)
	}
	require.Equal(t, []span{{0, len(h.memory)}}, h.holes)
}
