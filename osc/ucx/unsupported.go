//go:build !(cgo && linux)

package ucx

import (
	"github.com/starling-mpi/starling/internal/ucx"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/osc"
)

func openModule(_ job.Env, _ *mca.Params, required bool) (osc.Module, error) {
	return nil, ucx.Unsupported(required)
}
