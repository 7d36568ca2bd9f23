package sizeclass

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPoolGivesBackTheCapacityThatWasAskedFor(t *testing.T) {
	var pool Pool[int]
	var capacities []int
	for size := range 70_000 {
		capacity := Round(size)
		if capacity < size || capacity > size+max(size/3, 31) {
			t.Fatalf("%d is rounded to %d", size, capacity)
		}
		if capacity == size {
			capacities = append(capacities, capacity)
			pool.Put(capacity, capacity)
		}
	}
	for _, capacity := range capacities {
		item, ok := pool.Get(capacity)
		require.True(t, ok)
		require.Equal(t, capacity, item)
		_, ok = pool.Get(capacity)
		require.False(t, ok)
	}
}
