package stress

import (
	"flag"
	"fmt"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
)

var stall = flag.Duration("stall", 0, "how long ranks stall, under the default timeouts")

// stalling has rank 1 stop and rank 2 sleep, while the others send them more than any buffer holds.
func stalling(world *mpi.Comm) error {
	pause, err := time.ParseDuration(os.Args[1])
	must(err)
	must(checkedWork(world, 1))
	switch world.Rank() {
	case 1:
		fmt.Println("stopping", os.Getpid())
		must(syscall.Kill(os.Getpid(), syscall.SIGSTOP))
	case 2:
		time.Sleep(pause)
	}

	const messages, size = 1000, 30_000
	var requests []mpi.Request
	data := make([]byte, size)
	for i := range 2 * messages {
		switch world.Rank() {
		case 0, 3:
			requests = append(requests, world.Isend(mpi.Slice(data), 1+i%2, 1))
		default:
			_, err := world.Recv(mpi.Slice(data), mpi.AnySource, 1)
			must(err)
		}
	}
	must(mpi.WaitAll(requests...))
	return checkedWork(world, 1)
}

func TestAStalledRankIsNotTakenForDead(t *testing.T) {
	pause, timeouts := *stall, []string(nil)
	if pause == 0 {
		testenv.NeedLong(t, "waits for seconds")
		pause, timeouts = 6*time.Second, []string{"OMPI_MCA_plm_base_heartbeat_timeout=4", "OMPI_MCA_btl_tcp_timeout=4"}
	}
	job := testjob.Command{
		Args:  []string{"mpirun", "--mca", "plm", "fork", "-H", "a:2,b:2", testjob.Program(t, "stalling"), pause.String()},
		Env:   timeouts,
		Limit: pause + testjob.DefaultLimit,
	}.Start(t)
	var pid int
	_, err := fmt.Sscanf(job.Await("\n", 1), "stopping %d", &pid)
	require.NoError(t, err)
	time.Sleep(pause)
	require.NoError(t, syscall.Kill(pid, syscall.SIGCONT))
	r := job.Wait().OK()
	require.Len(t, r.Lines(), 1, r)
}
