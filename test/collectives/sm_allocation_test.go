//go:build !race

package collectives

import "testing"

func TestSMAndHanDoNotAllocate(t *testing.T) {
	checkAllocations(t, inSharedMemory("flat"), 1, false)
	checkAllocations(t, inSharedMemory("split"), 2000, true)
	checkAllocations(t, inSharedMemory("grouped").with("coll_sm_group_size", "2"), 9, false)
	checkAllocations(t, inSegments(onNodes("a,b", false)), 30, true)
}
