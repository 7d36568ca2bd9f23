package hugepage

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/sys/shm"
)

func alignedFrames(n int) []byte {
	memory := make([]byte, (n+1)*frameSize)
	return memory[-shm.Address(memory)%frameSize:][:n*frameSize]
}

// use passes the time that promotions may take after each use.
func use(p Promoter, memory []byte, times int) (promoted bool) {
	for range times {
		promoted = p.Use(memory) || promoted
		time.Sleep(time.Minute)
	}
	return promoted
}

func TestOnlyBusyFramesArePromoted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		memory := alignedFrames(3)
		var attempts [3]atomic.Int64
		var delay atomic.Int64
		p := newPromoter(func(frame uintptr) bool {
			index := (frame - shm.Address(memory)) / frameSize
			attempts[index].Add(1)
			time.Sleep(time.Duration(delay.Load()))
			return index == 1
		})
		after := func(times int) []int64 {
			use(p, memory[frameSize/2:2*frameSize], times)
			return []int64{attempts[0].Load(), attempts[1].Load(), attempts[2].Load()}
		}
		require.Equal(t, []int64{0, 0, 0}, after(3))
		require.Equal(t, []int64{0, 1, 0}, after(1))
		require.Equal(t, []int64{2, 1, 0}, after(4+32), "a refusal is tried again sooner")

		delay.Store(int64(time.Second))
		require.Equal(t, []int64{3, 1, 0}, after(1000), "a slow kernel is not asked again")
	})
}

func TestALargeBufferWaitsLonger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		memory, p := alignedFrames(16), newPromoter(func(uintptr) bool { return true })
		require.False(t, use(p, memory, 16))
		require.True(t, use(p, memory, 1))
		require.False(t, use(p, memory, 1))
	})
}

func TestOneBufferAmongManyWaitsLonger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		memory, p := alignedFrames(32), newPromoter(func(uintptr) bool { return true })
		use(p, memory, 1)
		require.False(t, use(p, memory[:frameSize], 7))
		require.True(t, use(p, memory[:frameSize], 1))
	})
}

func TestUseNeverWaitsForTheKernel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answers := make(chan bool)
		memory, p := alignedFrames(1), newPromoter(func(uintptr) bool { return <-answers })
		require.False(t, use(p, memory, 100))
		answers <- true
	})
}
