package sys_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/sys/sizeclass"
)

func TestPoolGivesBackTheCapacityThatWasAskedFor(t *testing.T) {
	var pool sizeclass.Pool[int]
	var capacities []int
	for size := range 70_000 {
		capacity := sizeclass.Round(size)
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
