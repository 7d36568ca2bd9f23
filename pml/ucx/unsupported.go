//go:build !(cgo && linux)

package ucx

import (
	"github.com/starling-mpi/starling/internal/ucx"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/pml"
)

func open(_ job.Env, params *mca.Params) (pml.Module, error) {
	return nil, ucx.Unsupported(required(params))
}
