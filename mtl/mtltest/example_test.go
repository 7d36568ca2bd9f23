package mtltest_test

import (
	"testing"

	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/mtl/mtltest"
)

// A layer's whole test is one call.
func ExampleRun() {
	_ = func(t *testing.T) {
		mtltest.Run(t, "psm2sim", mca.Setting{Name: "mtl_psm2sim_latency", Value: "10us"})
	}
}
