// Package onesided tests mpi.Window in whole jobs, over every fabric and osc component.
package onesided

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
)

// mixed has ranks 0 and 1 share memory, and rank 2 reach them by TCP, all in one process.
var mixed = testfabric.Fabric{Name: "mixed", PML: "ob1", Params: []string{"mpi_pretend_nodes=a,a,b"}}

// withUCX returns fabrics for osc/ucx. It serves an allocated window only if that spans nodes.
func withUCX() []testfabric.Fabric {
	fabrics := testfabric.Named("ucx", "ucx-tcp")
	for i := range fabrics {
		fabrics[i].Name = "osc-" + fabrics[i].Name
		fabrics[i].Params = []string{"osc=ucx", "mpi_pretend_nodes=a,a,b"}
	}
	fabrics[1].PML = "ob1"
	return fabrics
}

// setups returns the fabrics that the suite runs on.
func setups() []testfabric.Fabric {
	return testfabric.Usual(slices.Concat(testfabric.All(), []testfabric.Fabric{mixed}, withUCX()))
}

// A kind is one of the two ways to make a window.
type kind struct {
	*testing.T
	world     *mpi.Comm
	allocated bool
}

// eachKind runs a check for both kinds of window.
func eachKind(t *testing.T, world *mpi.Comm, name string, check func(kind)) {
	t.Helper()
	for _, allocated := range []bool{true, false} {
		// Not a subtest, whose failure would leave this rank running and the others waiting.
		func() {
			defer func() {
				if t.Failed() {
					t.Logf("in %s, allocated: %v", name, allocated)
				}
			}()
			check(kind{t, world, allocated})
		}()
	}
}

// open makes a window of n zeroed elements.
func open[T any](k kind, n int) *mpi.Window[T] {
	k.Helper()
	var w *mpi.Window[T]
	var err error
	if k.allocated {
		w, err = mpi.AllocWindow[T](k.world, n)
	} else {
		w, err = mpi.NewWindow(k.world, make([]T, n))
	}
	require.NoError(k, err)
	return w
}

// ok ends the test at an error.
func (k kind) ok(err error) {
	if err != nil {
		k.Helper()
		k.Fatal(err)
	}
}

// same is require.Equal for long slices.
func same[T comparable](k kind, want, got []T, what string) {
	k.Helper()
	require.Len(k, got, len(want), what)
	for i := range want {
		if want[i] != got[i] {
			k.Fatalf("%s: element %d of %d is %v, not %v", what, i, len(want), got[i], want[i])
		}
	}
}
