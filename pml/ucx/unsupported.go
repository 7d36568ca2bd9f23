//go:build !(cgo && linux)

package ucx

import (
	"github.com/starling-mpi/starling/internal/ucp"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/pml"
)

func open(_ job.Env, params *mca.Params) (pml.Module, error) {
	return nil, ucp.Unsupported(required(params))
}
