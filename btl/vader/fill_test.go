package vader

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/btl"
	"github.com/starling-mpi/starling/datatype"
)

func TestFillPacksInEveryState(t *testing.T) {
	const block, blocks, offset = 24, 1000, 100
	memory := make([]byte, 2*block*blocks)
	_, _ = rand.NewChaCha8([32]byte{}).Read(memory) // Read never fails.
	var packed []byte
	for pair := range slices.Chunk(memory, 2*block) {
		packed = append(packed, pair[:block]...)
	}
	strided := datatype.View(memory, 0, 1, datatype.Vector(blocks, block, 2*block, datatype.Of[byte]()))
	for _, src := range []datatype.Buffer{datatype.Slice(packed), strided} {
		for _, size := range []int{btl.MinFill, 8 << 10, 20_001} {
			for _, f := range []*filler{{}, {votes: maxVotes}, {untilTrial: 1}, {untilTrial: 1, votes: maxVotes}} {
				frame := make([]byte, 5+size+5)
				f.Fill(frame[5:][:size], src, offset)
				require.Equal(t, slices.Concat(make([]byte, 5), packed[offset:][:size], make([]byte, 5)), frame)
			}
		}
	}
}

func TestOneOddTrialDoesNotChangeTheStores(t *testing.T) {
	var f filler
	for i, bypassingWins := range []bool{true, false, true, true, true, false, true, false, false} {
		if bypassingWins {
			f.vote(200, 100)
		} else {
			f.vote(90, 100)
		}
		require.Equal(t, 3 <= i && i <= 7, f.bypasses(), "trial %d", i)
	}
}
