// Package pt2pt is the one-sided component that runs over any messaging layer. Importing it registers
// the component; package mpi does.
//
// The ranks of a node map each other's allocated windows, and use plain loads, stores and the
// processor's atomic instructions. Other operations travel as messages, and the target's engine applies
// them with the same instructions. See docs/one-sided.md.
package pt2pt

import (
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/osc"
	"github.com/starling-mpi/starling/osc/internal/am"
)

func init() {
	osc.Register(osc.Component{
		Name: "pt2pt", Aliases: []string{"yoda"}, Priority: 20,
		Help: "windows through shared memory within a node, and through messages elsewhere",
		Open: func(env job.Env, _ *mca.Params, _ string) (osc.Module, error) { return am.New(env), nil },
	})
}
