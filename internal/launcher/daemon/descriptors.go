package daemon

import (
	"fmt"
	"syscall"

	"github.com/starling-mpi/starling/internal/launcher/protocol"
)

// spareDescriptors is for the launcher's own files, and for the ends that a rank is about to inherit.
const spareDescriptors = 24

// budgetDescriptors refuses a share of the job that the limit on descriptors cannot hold. Go has
// raised the soft limit to the hard one already.
func (d *daemon) budgetDescriptors(spec *protocol.Spec) error {
	need := spareDescriptors
	for _, r := range spec.Ranks {
		need += 3 // They are for PMI, control and stdout.
		if !spec.Merge {
			need++
		}
		if r.Stdin {
			need++
		}
	}
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return nil //nolint:nilerr // running out is reported too, only later
	}
	if uint64(need) > limit.Cur {
		advice := "raise the hard limit (ulimit -Hn)"
		if !spec.Merge && uint64(need-len(spec.Ranks)) <= limit.Cur {
			advice += ", or add --merge-stderr-to-stdout"
		}
		return fmt.Errorf("mpirun needs %d descriptors for the %d ranks of this host, and may open %d: %s", need, len(spec.Ranks), limit.Cur, advice)
	}
	// Output files and links to other hosts need descriptors too, so one more a rank takes ample room.
	if d.fewDescriptors = uint64(4*need) > limit.Cur; !d.fewDescriptors {
		need += len(spec.Ranks)
	}
	d.tasks.Go(func() { reserveDescriptors(need) })
	return nil
}
