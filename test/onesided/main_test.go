package onesided

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
)

func TestMain(m *testing.M) {
	testjob.Main(m, map[string]func(){"alltoall32": alltoall32, "overflow": overflow})
}

// mixed has ranks 0 and 1 share memory, and rank 2 reach them by TCP, all in one process.
var mixed = testfabric.Fabric{Name: "mixed", PML: "ob1", Params: []string{"mpi_pretend_nodes=a,a,b"}}

// withUCX returns fabrics on which a parameter selects osc/ucx. That serves allocated memory only if it spans nodes.
func withUCX(param string) []testfabric.Fabric {
	fabrics := testfabric.Named("ucx", "ucx-tcp")
	for i := range fabrics {
		fabrics[i].Name = param + "-" + fabrics[i].Name
		fabrics[i].Params = []string{param + "=ucx", "mpi_pretend_nodes=a,a,b"}
	}
	fabrics[1].PML = "ob1"
	return fabrics
}

// onePerPath is testfabric.Usual, but a brief run has just one fabric for each way to reach a rank's memory.
func onePerPath(fabrics []testfabric.Fabric) []testfabric.Fabric {
	return slices.DeleteFunc(testfabric.Usual(fabrics), func(f testfabric.Fabric) bool {
		return testenv.Brief() && !slices.Contains([]string{"vader", "mixed", "osc-ucx", "spml-ucx"}, f.Name)
	})
}

// A member is one rank or PE of a test.
type member struct {
	*testing.T
	me, size int
}

func (m member) next() int     { return (m.me + 1) % m.size }
func (m member) previous() int { return (m.me + m.size - 1) % m.size }

// ok ends the test at an error.
func (m member) ok(err error) {
	if err != nil {
		m.Helper()
		m.Fatal(err)
	}
}

func errorOf[T any](_ T, err error) error { return err }

// same is require.Equal for long slices.
func same[T comparable](t testing.TB, want, got []T, what string) {
	t.Helper()
	require.Len(t, got, len(want), what)
	for i := range want {
		if want[i] != got[i] {
			t.Fatalf("%s: element %d of %d is %v, not %v", what, i, len(want), got[i], want[i])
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
