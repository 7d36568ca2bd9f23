package hugepage

import (
	"bytes"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/shm"
)

func alignedFrames(n int) []byte {
	memory := make([]byte, (n+1)*frameSize)
	return memory[-shm.Address(memory)%frameSize:][:n*frameSize]
}

func TestOnlyBusyFramesArePromoted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		memory := alignedFrames(3)
		attempts, delay := map[uintptr]int{}, time.Duration(0)
		p := Promoter{map[uintptr]int{}, func(frame uintptr) bool {
			index := (frame - shm.Address(memory)) / frameSize
			attempts[index]++
			time.Sleep(delay)
			return index == 1
		}}
		use := func(times int) {
			for range times {
				p.Use(memory[frameSize/2 : 2*frameSize])
			}
		}
		use(3)
		require.Empty(t, attempts)
		use(1)
		require.Equal(t, map[uintptr]int{1: 1}, attempts)
		use(4 + 32)
		require.Equal(t, map[uintptr]int{0: 2, 1: 1}, attempts, "a refusal is tried again sooner")

		delay = time.Second
		use(1000)
		require.Equal(t, map[uintptr]int{0: 3, 1: 1}, attempts, "a slow kernel is not asked again")
	})
}

func TestALargeBufferWaitsLonger(t *testing.T) {
	memory := alignedFrames(16)
	p := Promoter{map[uintptr]int{}, func(uintptr) bool { return true }}
	for range 15 {
		require.False(t, p.Use(memory))
	}
	require.True(t, p.Use(memory))
	require.False(t, p.Use(memory))
}

func TestPromotionKeepsTheContent(t *testing.T) {
	memory := alignedFrames(2)
	copy(memory[frameSize-3:], "across")
	want := bytes.Clone(memory)
	p := NewPromoter(nil)
	for range 10 {
		p.Use(memory[1000:])
	}
	require.True(t, bytes.Equal(want, memory))
}
