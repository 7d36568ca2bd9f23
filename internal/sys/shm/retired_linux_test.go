package shm

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func create(t *testing.T, size int) *Mapping {
	m, handle, err := Create(size)
	require.NoError(t, err)
	handle.Close()
	return m
}

func overlap(a, b []byte) bool {
	return Address(a) < Address(b)+uintptr(len(b)) && Address(b) < Address(a)+uintptr(len(a))
}

func TestRetiredRangesAreUsedAgainAfterQuarantine(t *testing.T) {
	for _, size := range []int{os.Getpagesize(), 64 << 20} {
		retired = rangePool{}
		wait := min(quarantineRanges, quarantineBytes/size)
		lastUse := map[uintptr]int{}
		for round := range 3 * wait {
			m := create(t, size)
			if last, used := lastUse[Address(m.Bytes())]; used {
				require.Greater(t, round-last, wait)
			}
			lastUse[Address(m.Bytes())] = round
			require.Zero(t, m.Bytes()[size-1])
			m.Bytes()[size-1] = 1
			m.Retire()
		}
		require.Len(t, lastUse, wait+1)
	}
}

func TestAStaleSliceInUseKeepsItsRange(t *testing.T) {
	retired = rangePool{}
	first := create(t, 64<<20)
	stale := first.Bytes()
	first.Retire()
	for round := range 50 {
		m := create(t, 64<<20)
		require.False(t, overlap(stale, m.Bytes()), "round %d", round)
		stale[32<<20] = 1
		m.Retire()
	}
}

func TestStaleSlicesNeverFault(t *testing.T) {
	retired = rangePool{}
	var stale [][]byte
	for round := range 200 {
		m := create(t, (round+1)<<20+1)
		stale = append(stale, m.Bytes())
		m.Retire()
		create(t, 1<<20).Unmap()
	}
	total := retired.quarantined
	for _, pages := range retired.free {
		total += len(pages)
	}
	require.Less(t, total, 4<<30, "growing mappings fit into joined ranges")
	for _, s := range stale {
		s[0], s[len(s)-1] = 1, 1
	}
}
