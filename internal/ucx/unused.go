package ucx

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
)

// sysClasses is where the kernel lists devices.
const sysClasses = "/sys/class"

type workerKey struct{}

// InUse reports whether a component has opened the rank's Worker.
func InUse(env job.Env) bool {
	_, err := env.Shared(workerKey{}, func() (io.Closer, error) { return nil, mca.ErrUnavailable })
	return err == nil
}

// NoticeUnused tells the user why UCX was passed over, if this host has an RDMA adapter. The job would
// otherwise run over TCP, many times slower, with nothing to show for it.
func NoticeUnused(env job.Env, why error) {
	adapters, _ := os.ReadDir(filepath.Join(sysClasses, "infiniband")) // It is absent where no RDMA driver is loaded.
	if len(adapters) == 0 || env.Size() == 1 {
		return
	}
	cause := strings.TrimPrefix(why.Error(), mca.ErrUnavailable.Error()+": ")
	env.Notice(fmt.Sprintf("there is an RDMA adapter, but UCX is not used, so messages between hosts go by TCP: %s "+
		"(--mca pml ob1 chooses that without this notice)", cause))
}
