// Package shmem_test tests package shmem in whole jobs, over every fabric and osc component.
package shmem_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/shmem"
)

func TestMain(m *testing.M) {
	testjob.Main(m, map[string]func(){"alltoall32": alltoall32, "abort": abortTogether, "overflow": overflow})
}

// mixed has PEs that share memory and others that they reach by TCP, all in one process.
var mixed = testfabric.Fabric{Name: "mixed", PML: "ob1", Params: []string{"mpi_pretend_nodes=a,a,b"}}

// setups returns every fabric, and two for osc/ucx, which serves a heap only if that spans nodes.
func setups() []testfabric.Fabric {
	ucx := testfabric.Named("ucx", "ucx-tcp")
	for i := range ucx {
		ucx[i].Name = "spml-" + ucx[i].Name
		ucx[i].Params = []string{"spml=ucx", "mpi_pretend_nodes=a,a,b"}
	}
	ucx[1].PML = "ob1"

	// Without pretend nodes, a heap is shared memory whatever the messaging layer.
	apart := testfabric.Named("tcp", "cm", "ucx")
	for i := range apart {
		apart[i].Name += "-apart"
		apart[i].Params = append(apart[i].Params, "spml=yoda", "mpi_pretend_nodes=a,b,c")
	}
	unbuffered := mixed
	unbuffered.Name, unbuffered.Params = "mixed-unbuffered", append([]string{"pml_ob1_unexpected_limit=0"}, mixed.Params...)
	return testfabric.Usual(slices.Concat(testfabric.All(), []testfabric.Fabric{mixed, unbuffered}, apart, ucx))
}

const heapSize = 4 << 20

// A pe is one PE of a test.
type pe struct {
	*testing.T
	world    *shmem.World
	me, size int
}

// run runs a job with a heap of heapSize.
func run(t *testing.T, f testfabric.Fabric, pes int, body func(pe)) {
	t.Setenv("SHMEM_SYMMETRIC_SIZE", "4m")
	f.Run(t, pes, func(t *testing.T, c *mpi.Comm) {
		p := open(t, c)
		body(p)
		p.ok(p.world.Close())
	})
}

func open(t *testing.T, c *mpi.Comm) pe {
	world, err := shmem.Open(c)
	require.NoError(t, err)
	return pe{t, world, world.Me(), world.Size()}
}

func (p pe) next() int     { return (p.me + 1) % p.size }
func (p pe) previous() int { return (p.me + p.size - 1) % p.size }

// ok ends the test at an error.
func (p pe) ok(err error) {
	if err != nil {
		p.Helper()
		p.Fatal(err)
	}
}

func alloc[T any](p pe, n int) shmem.Sym[T] {
	p.Helper()
	s, err := shmem.Alloc[T](p.world, n)
	p.ok(err)
	return s
}

func errorOf[T any](_ T, err error) error { return err }

// same is require.Equal for long slices.
func same[T comparable](p pe, want, got []T, what string) {
	p.Helper()
	require.Len(p, got, len(want), what)
	for i := range want {
		if want[i] != got[i] {
			p.Fatalf("%s: element %d of %d is %v, not %v", what, i, len(want), got[i], want[i])
		}
	}
}

// pattern returns n values that no other seed gives.
func pattern(seed, n int) []int64 {
	values := make([]int64, n)
	for i := range values {
		values[i] = int64(seed+1)<<32 | int64(i)
	}
	return values
}
