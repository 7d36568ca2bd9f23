package scale_test

import (
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpitest"
)

// under returns the start of a command line that sets limits on descriptors, as ulimit's flags do.
func under(flags string, limit int) []string {
	return []string{"sh", "-c", fmt.Sprintf(`ulimit %s %d && exec "$@"`, flags, limit), "sh"}
}

// exchange runs a full exchange, with words in front of mpirun and between it and the program.
func exchange(t *testing.T, ranks int, before []string, between ...string) testjob.Result {
	mpirun := []string{testjob.Build(t, "cmd/mpirun"), "-np", strconv.Itoa(ranks), "--oversubscribe"}
	return testjob.Command{Args: slices.Concat(before, mpirun, between, []string{testjob.Program(t, "exchange")})}.Run(t)
}

func requireChecked(t *testing.T, ranks int, r testjob.Result) {
	require.Equal(t, slices.Repeat([]string{"checked"}, ranks), r.OK().Lines())
}

func TestFullExchangeWithFourDescriptorsARank(t *testing.T) {
	ranks := pick(32, 256)
	limit := 4 * ranks
	t.Run("a soft limit is raised", func(t *testing.T) {
		requireChecked(t, ranks, exchange(t, ranks, under("-Sn", limit)))
	})
	t.Run("mpirun names the way out of a hard limit", func(t *testing.T) {
		r := exchange(t, ranks, under("-n", limit)).Exits(1,
			fmt.Sprintf("for the %d ranks of this host, and may open %d", ranks, limit), "ulimit -Hn", "--merge-stderr-to-stdout")
		require.Empty(t, r.Stdout)
	})
	// TCP has fewer ranks, since all of them shake hands with all.
	for btl, ranks := range map[string]int{"self,vader": ranks, "self,tcp": pick(32, 96)} {
		t.Run("a hard limit holds "+btl, func(t *testing.T) {
			requireChecked(t, ranks, exchange(t, ranks, under("-n", 4*ranks), "--merge-stderr-to-stdout", "--mca", "btl", btl))
		})
	}
}

// 256 ranks of a host make more connections than it has ports. This is the same in small.
func TestTCPConnectionsSharePorts(t *testing.T) {
	const ranks = 24
	fewPorts := []string{"unshare", "--map-root-user", "--net", "sh", "-c",
		`ip link set lo up && echo 40000 40149 >/proc/sys/net/ipv4/ip_local_port_range && exec "$@"`, "sh"}
	if output, err := exec.Command(fewPorts[0], append(fewPorts[1:], "true")...).CombinedOutput(); err != nil {
		testenv.Missing(t, fmt.Sprintf("cannot make a network namespace: %v: %s", err, output))
	}
	requireChecked(t, ranks, exchange(t, ranks, fewPorts, "--mca", "btl", "self,tcp"))
}

func TestRanksThatRunOutOfDescriptorsSaySo(t *testing.T) {
	const ranks = 24
	for _, options := range []string{
		"--mca btl self,tcp --mca btl_tcp_timeout 3",
		"--mca btl self,vader --mca btl_vader_eager_limit 0 --mca btl_vader_large_messages read", // which links each pair
	} {
		exchange(t, ranks, nil, append(strings.Fields(options), under("-n", ranks)...)...).Exits(1, "too many open files", "raise ulimit")
	}
}

func TestManyRanksInOneProcess(t *testing.T) {
	size := pick(256, 1024)
	mpitest.Run(t, size, func(t *testing.T, world *mpi.Comm) {
		me := world.Rank()
		require.NoError(t, passRound(world))

		sum, all := []int{0}, make([]int, size)
		require.NoError(t, world.Allreduce(mpi.Slice(sum), mpi.Slice([]int{me}), mpi.Sum))
		require.Equal(t, size*(size-1)/2, sum[0])
		require.NoError(t, world.Allgather(mpi.Slice(all), mpi.Slice([]int{me})))
		for rank, value := range all {
			if value != rank {
				t.Fatalf("Allgather gave %d for rank %d", value, rank)
			}
		}

		row, err := world.Split(me/16, -me)
		require.NoError(t, err)
		require.Equal(t, []int{15 - me%16, 16}, []int{row.Rank(), row.Size()})
		require.NoError(t, exchangeWithAll(row))
	})
}
