// Package ucx is the one-sided component that uses the UCX library's put, get and atomic operations,
// which RDMA adapters perform without the target's processor. Importing it registers the component;
// package mpi does.
//
// It is the default where pml/ucx runs on RDMA hardware, and works with any messaging layer and any of
// UCX's transports when the parameter osc or spml names it. See docs/one-sided.md.
package ucx

import (
	"fmt"
	"slices"

	"github.com/starling-mpi/starling/internal/ucx"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/osc"
)

const name = "ucx"

func init() {
	osc.Register(osc.Component{Name: name, Priority: 60, Help: "windows through UCX's put, get and atomics", Open: open})
}

func open(env job.Env, params *mca.Params, _ string) (osc.Module, error) {
	named := slices.Contains(osc.Framework.Requested(params), name)
	if !named && !ucx.InUse(env) {
		return nil, fmt.Errorf("%w: it is chosen only by name, or where the messaging layer uses UCX", mca.ErrUnavailable)
	}
	// A list that also names another component only states a preference.
	return openModule(env, params, named && !osc.Framework.RequestsOtherThan(params, name))
}
