// Package window keeps the old names for the tests that still use them.
package window

import (
	"reflect"

	"github.com/starling-mpi/starling/internal/core"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/osc"
)

// Of returns the core's Window under an mpi.Window.
func Of(w any) *core.Window {
	return reflect.ValueOf(w).Convert(reflect.TypeFor[*core.Window]()).Interface().(*core.Window)
}

// Operation is core.Operation.
var Operation = core.Operation

// A Manager names an osc component.
type Manager string

// Component returns the name.
func (m Manager) Component() string { return string(m) }

// Open opens the best osc component.
func Open(env job.Env, params *mca.Params, layer string) (Manager, error) {
	best, err := mca.OpenBest(osc.Framework, params, func(c osc.Component) (osc.Module, error) { return c.Open(env, params, layer) })
	return Manager(best.Name), err
}
