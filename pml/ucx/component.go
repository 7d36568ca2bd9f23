// Package ucx is the point-to-point layer that hands matching and transport to the UCX library, which
// is how Starling reaches InfiniBand and RoCE. Importing it registers the component; package mpi does.
//
// It is the default where UCX reports RDMA hardware, and runs on any of UCX's transports when the
// parameter pml names it. The library is loaded at run time, which needs Linux and cgo. See
// docs/ucx.md.
package ucx

import (
	"errors"
	"slices"

	"github.com/starling-mpi/starling/internal/ucx"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/pml"
)

const name = "ucx"

func init() {
	pml.Register(pml.Component{Name: name, Priority: 51, Help: "messages through the UCX library, for InfiniBand and RoCE", Open: openOrExplain})
}

func openOrExplain(env job.Env, params *mca.Params) (pml.Module, error) {
	module, err := open(env, params)
	if errors.Is(err, mca.ErrUnavailable) {
		ucx.NoticeUnused(env, err)
	}
	return module, err
}

// required reports whether the user insists on UCX. A list that also names other layers only states
// a preference.
func required(params *mca.Params) bool {
	return slices.Contains(pml.Framework.Requested(params), name) && !pml.Framework.RequestsOtherThan(params, name)
}
