package mtl_test

import (
	"fmt"

	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/mtl"
)

// A layer registers itself from an init function, and declines where its fabric is missing.
func ExampleRegister() {
	open := func(job.Env, *mca.Params) (mtl.Module, error) {
		return nil, fmt.Errorf("%w: no port is active", mca.ErrUnavailable)
	}
	mtl.Register(mtl.Component{Name: "myfabric", Priority: 30, Help: "my network", Open: open})
}
