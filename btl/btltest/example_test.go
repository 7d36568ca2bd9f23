package btltest_test

import (
	"testing"

	"github.com/starling-mpi/starling/btl"
	"github.com/starling-mpi/starling/btl/btltest"
	"github.com/starling-mpi/starling/mca"
)

func ExampleRun() {
	// In a test file of a package that registers a transport named "unix":
	testContract := func(t *testing.T) {
		btltest.Run(t, "unix", mca.Setting{Name: "btl_unix_eager_limit", Value: "1k"})
	}
	_ = testContract
}

func ExampleShaky() {
	// In an init function. A job then selects it with --mca btl self,unsteady.
	btl.Register(btl.Component{Name: "unsteady", OnlyByName: true, Open: btltest.Shaky("tcp", 42)})
}
