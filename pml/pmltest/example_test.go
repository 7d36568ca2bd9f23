package pmltest_test

import (
	"testing"

	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/pml/pmltest"
)

// A layer's test imports the layer, which registers it, and runs the kit once for each setting that
// changes how messages travel.
func ExampleRun() {
	testContract := func(t *testing.T) {
		pmltest.Run(t, "mylayer")
		pmltest.Run(t, "mylayer", mca.Setting{Name: "pml_mylayer_eager_limit", Value: "0"})
	}
	_ = testContract
}
