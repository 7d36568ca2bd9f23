package vader

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/sys/shm"
)

// The counters start just below their limit, so that they wrap early in the run.
func TestRingIsAQueueThatNeverSticks(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		l := newLayout(2, minRing<<(seed%4))
		shared := l.ring(shm.OnHeap(l.size()), 0, 1)
		start := position{frames: math.MaxUint32 - 20, bytes: math.MaxUint32 - 1023}
		shared.credit.Store(start.pack())
		for i := range shared.cells {
			shared.cells[i].header.Store(uint64(start.frames) << 32)
		}
		w, r := &writer{ring: shared, at: start, knownCredit: start.pack()}, &reader{ring: shared, at: start, credited: start}

		var model [][]byte
		largest, writePercent := []int{inlineSize + 2, l.maxFrame()}[seed%2], 30+random.IntN(50)
		for step := range 5000 {
			require.Equal(t, len(model) > 0, r.ready())
			if random.IntN(100) < writePercent {
				frame := bytes.Repeat([]byte{byte(step)}, 1+random.IntN(largest))
				room := w.reserve(len(frame))
				if room == nil {
					require.NotEmpty(t, model, "an empty ring has room for any frame")
					continue
				}
				copy(room, frame)
				w.publish()
				model = append(model, frame)
			} else if len(model) > 0 {
				require.True(t, bytes.Equal(model[0], r.peek(1)), "seed %d, step %d", seed, step)
				if r.consume() {
					r.giveCredit()
				}
				model = model[1:]
			}
		}
	}
}

func TestRingsShrinkOnFullNodes(t *testing.T) {
	for ranks, want := range map[int]int{2: 1 << 20, 8: 1 << 20, 32: 256 << 10, 256: 32 << 10, 1024: 32 << 10} {
		require.Equal(t, want, newLayout(ranks, 0).dataSize, "%d ranks", ranks)
	}
	require.Equal(t, 8<<10, newLayout(2, 5000).dataSize)
}
