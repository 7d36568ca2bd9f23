package mtl_test

import (
	"fmt"
	"strings"

	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mtl"
)

// A layer declines where its fabric is missing.
func open(job.Env, *mca.Params) (mtl.Module, error) {
	return nil, fmt.Errorf("%w: no port is active", mca.ErrUnavailable)
}

func init() {
	mtl.Register(mtl.Component{Name: "myfabric", Priority: 30, Help: "my network", Open: open})
}

// A job that insists on the layer is told why it cannot have it.
func Example() {
	_, err := mpi.Init(mpi.WithParam("pml", "cm"), mpi.WithParam("mtl", "myfabric"))
	reason, _, _ := strings.Cut(fmt.Sprint(err), ";") // The rest is about the other components.
	fmt.Println(reason)
	// Output: mpi: rank 0: Init: no pml component can be used: cm: no mtl component can be used: myfabric: unavailable: no port is active
}
