package topology

import (
	"os"

	"golang.org/x/sys/unix"
)

// Discover describes the CPUs that this process may run on.
func Discover() Topology {
	mask := unix.NewCPUSet(MaxCPUs)
	if err := unix.SchedGetaffinityDynamic(0, mask); err != nil {
		return unbindable()
	}
	var ids []int
	for id, count := 0, mask.Count(); len(ids) < count; id++ {
		if mask.IsSet(id) {
			ids = append(ids, id)
		}
	}
	return Read(os.DirFS("/sys/devices/system"), ids)
}
