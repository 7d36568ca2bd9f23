//go:build !race

package collectives

import "testing"

func TestSMAndHanDoNotAllocate(t *testing.T) {
	checkAllocations(t, inSharedMemory("flat"), layouts[0], 1)
	checkAllocations(t, inSharedMemory("split"), layouts[2], 2000)
	checkAllocations(t, inSharedMemory("grouped").with("coll_sm_group_size", "2"), layouts[0], 9)
	checkAllocations(t, inSegments(onNodes("a,b", false)), layouts[2], 30)
}
