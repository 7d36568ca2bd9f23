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

	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/osc"
)

const name = "ucx"

func init() {
	osc.Register(osc.Component{Name: name, Priority: 60, Help: "windows through UCX's put, get and atomics", Open: open})
}

func open(env job.Env, params *mca.Params, layer string) (osc.Module, error) {
	requested := osc.Framework.Requested(params)
	named := slices.Contains(requested, name)
	if !named && layer != name {
		return nil, fmt.Errorf("%w: it is chosen only by name, or with pml ucx", mca.ErrUnavailable)
	}
	// A list that also names pt2pt, which runs anywhere, only states a preference.
	return openModule(env, params, named && !slices.Contains(requested, "pt2pt"))
}
