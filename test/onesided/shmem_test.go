package onesided

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/shmem"
)

const heapSize = 4 << 20

// A pe is one PE of a test.
type pe struct {
	member
	world *shmem.World
}

// run runs a job with a heap of heapSize.
func run(t *testing.T, f testfabric.Fabric, pes int, body func(pe)) {
	t.Setenv("SHMEM_SYMMETRIC_SIZE", "4m")
	f.Run(t, pes, func(t *testing.T, c *mpi.Comm) {
		p := openPE(t, c)
		body(p)
		p.ok(p.world.Close())
	})
}

func openPE(t *testing.T, c *mpi.Comm) pe {
	world, err := shmem.Open(c)
	require.NoError(t, err)
	return pe{member{t, world.Me(), world.Size()}, world}
}

func alloc[T any](p pe, n int) shmem.Sym[T] {
	p.Helper()
	s, err := shmem.Alloc[T](p.world, n)
	p.ok(err)
	return s
}

func TestSHMEM(t *testing.T) {
	// Without pretend nodes, a heap is shared memory whatever the messaging layer.
	apart := testfabric.Named("tcp", "cm", "ucx")
	for i := range apart {
		apart[i].Name += "-apart"
		apart[i].Params = append(apart[i].Params, "spml=yoda", "mpi_pretend_nodes=a,b,c")
	}
	unbuffered := mixed
	unbuffered.Name, unbuffered.Params = "mixed-unbuffered", append([]string{"pml_ob1_unexpected_limit=0"}, mixed.Params...)
	for _, f := range onePerPath(slices.Concat(testfabric.All(), []testfabric.Fabric{mixed, unbuffered}, apart, withUCX("spml"))) {
		t.Run(f.Name, func(t *testing.T) {
			run(t, f, 3, func(p pe) {
				checkRandomOperations[int](p)
				checkRandomOperations[uint32](p)
				checkRandomOperations[float64](p)
				checkRandomOperations[celsius](p)
				checkLongTransfers(p)
				checkStructs(p)
				checkSignals(p)
				checkFence(p)
				checkAllocAndFreeComplete(p)
				checkContendedCounter(p)
				checkTargetThatComputes(p)
				checkCollectives(p, p.world.Team)
				checkReduceInPlace(p)
				checkTeam(p, 2, -2, 2)
				checkBadAccess(p)
				checkDisagreement(p)
				checkHeapIsReused(p) // This also finds any allocation that a failed call has kept.
				checkMutexWithComputingTarget(p)
				checkExclusion(p)
				checkTryLock(p)
			})
		})
	}
}

// oshrun runs a job with some options, and then words that may hold spaces.
func oshrun(t *testing.T, options string, more ...string) testjob.Result {
	args := append(strings.Fields("oshrun --mca btl_tcp_if_include lo "+options), more...)
	return testjob.Command{Args: args}.Run(t)
}
