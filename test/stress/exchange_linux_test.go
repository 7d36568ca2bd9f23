package stress

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
)

// exchangeWith has a message in flight to and from each of some peers, all at once, and checks them.
func exchangeWith(world *mpi.Comm, peers ...int) error {
	me, size := world.Rank(), world.Size()
	got := make([]int, len(peers))
	var requests []mpi.Request
	for i, peer := range peers {
		requests = append(requests, world.Irecv(mpi.Ptr(&got[i]), peer, 0), world.Isend(mpi.Ptr(new(me*size+peer)), peer, 0))
	}
	if err := mpi.WaitAll(requests...); err != nil {
		return err
	}
	for i, peer := range peers {
		if got[i] != peer*size+me {
			return fmt.Errorf("got %d from rank %d", got[i], peer)
		}
	}
	return nil
}

func exchangeWithNeighbours(world *mpi.Comm) error {
	me, size := world.Rank(), world.Size()
	return exchangeWith(world, (me+1)%size, (me+size-1)%size)
}

func exchangeWithAll(world *mpi.Comm) error {
	peers := make([]int, world.Size())
	for i := range peers {
		peers[i] = i
	}
	return exchangeWith(world, peers...)
}

func exchangeAndSay(world *mpi.Comm) error {
	err := exchangeWithAll(world)
	if err == nil {
		fmt.Println("checked")
	}
	return err
}

func requireChecked(t *testing.T, ranks int, r testjob.Result) {
	require.Equal(t, slices.Repeat([]string{"checked"}, ranks), r.OK().Lines())
}

func TestFullExchangeWithFourDescriptorsARank(t *testing.T) {
	ranks := testenv.Pick(32, 256)
	limit := 4 * ranks
	t.Run("a soft limit is raised", func(t *testing.T) {
		requireChecked(t, ranks, runJob(t, "exchange", ranks, under("-Sn", limit)))
	})
	t.Run("mpirun names the way out of a hard limit", func(t *testing.T) {
		r := runJob(t, "exchange", ranks, under("-n", limit)).Exits(1,
			fmt.Sprintf("for the %d ranks of this host, and may open %d", ranks, limit), "ulimit -Hn", "--merge-stderr-to-stdout")
		require.Empty(t, r.Stdout)
	})
	// TCP has fewer ranks, since all of them shake hands with all.
	for btl, ranks := range map[string]int{"self,vader": ranks, "self,tcp": testenv.Pick(32, 96)} {
		t.Run("a hard limit holds "+btl, func(t *testing.T) {
			testenv.NeedTime(t, "starts dozens of processes again")
			requireChecked(t, ranks, runJob(t, "exchange", ranks, under("-n", 4*ranks), "--merge-stderr-to-stdout", "--mca", "btl", btl))
		})
	}
}

// 256 ranks of a host make more connections than it has ports. This is the same in small.
func TestTCPConnectionsSharePorts(t *testing.T) {
	testenv.NeedTime(t, "makes hundreds of connections")
	const ranks = 24
	fewPorts := inNamespace(t, "net", "ip link set lo up; echo 40000 40149 >/proc/sys/net/ipv4/ip_local_port_range")
	requireChecked(t, ranks, runJob(t, "exchange", ranks, fewPorts, "--mca", "btl", "self,tcp"))
}

func TestRanksThatRunOutOfDescriptorsSaySo(t *testing.T) {
	testenv.NeedTime(t, "waits for a timeout")
	const ranks = 24
	for _, options := range []string{
		"--mca btl self,tcp --mca btl_tcp_timeout 3",
		"--mca btl self,vader --mca btl_vader_eager_limit 0 --mca btl_vader_large_messages read", // This links each pair.
	} {
		runJob(t, "exchange", ranks, nil, append(strings.Fields(options), under("-n", ranks)...)...).Exits(1, "too many open files", "raise ulimit")
	}
}

func TestManyRanksInOneProcess(t *testing.T) {
	size := testenv.Pick(256, 1024)
	testfabric.Run(t, size, func(t *testing.T, world *mpi.Comm) {
		me := world.Rank()
		require.NoError(t, exchangeWithNeighbours(world))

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
