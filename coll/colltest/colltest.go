// Package colltest checks a component of package coll against a serial model of each collective.
//
// [Run] does that in one call. A [Plan] checks chosen collectives and sizes in a job that the caller
// starts, to reach one algorithm, or with ranks that are processes.
//
// The calls differ in size, root, layout, operation and manner: in place or not, blocking or not. One
// operation does not commute. The memory in and around each buffer is compared.
package colltest

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/internal/testkit/harness"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/mpi"
)

// Run checks the component that is registered under name, on 1 to 17 ranks that are goroutines. The
// component is tried first, and coll/tuned takes the calls that it declines. It must take some, so give
// the parameters that it needs for that, such as mpi_pretend_nodes.
//
// Run counts the process's goroutines and descriptors, so no other test may run beside it.
func Run(t *testing.T, name string, params ...mca.Setting) {
	t.Helper()
	announced.Clear()
	kit.Run(t, name, append(preferring(name), params...))
	if err := checkAnnounced(name); err != nil {
		t.Error(err)
	}
}

func preferring(name string) []mca.Setting {
	return []mca.Setting{{Name: "coll", Value: name + ",colltest"}, {Name: "coll_" + name + "_priority", Value: "100"}}
}

var kit = harness.Kit[coll.Opener]{Name: "coll", Framework: coll.Framework, Patience: 2 * time.Minute, Checks: []harness.Check{
	check("Small", 1, Plan{}),
	check("Small", 2, Plan{}),
	check("Small", 3, Plan{}),
	check("Small", 4, Plan{}),
	check("Small", 5, Plan{}),
	check("Small", 6, Plan{}),
	check("Small", 8, Plan{}),
	check("Small", 17, Plan{}),
	check("Large", 2, Plan{Sizes: []int{601, 20_003}, Calls: 4}),
	check("Large", 5, Plan{Sizes: []int{601, 4203}, Calls: 4, LargeCases: true}),
	// Every send then waits for its receive, which shows up an algorithm that counts on buffering.
	check("Unbuffered", 2, Plan{}, mpi.WithParam("pml_base_unexpected_limit", "0")),
	check("Unbuffered", 7, Plan{}, mpi.WithParam("pml_base_unexpected_limit", "0")),
	testfabric.Check("ConcurrentOn2", 2, checkOverlap),
	testfabric.Check("ConcurrentOn5", 5, checkOverlap),
}}

// check counts each call as progress, so that a long plan does not seem stuck.
func check(name string, ranks int, plan Plan, opts ...mpi.Option) harness.Check {
	return testfabric.Check(fmt.Sprint(name, "On", ranks), ranks, func(r *harness.Rank, world *mpi.Comm) {
		watched := plan
		watched.Around = func(_ Call, run func() error) error {
			r.Progress()
			return run()
		}
		watched.check(r, world)
	}, opts...)
}

func checkOverlap(r *harness.Rank, world *mpi.Comm) { Plan{}.checkProgram(r, world, 1) }

// announced has a key for each component that has taken a call since Run began.
var announced sync.Map

// An observer is a component that serves no communicator, and fills announced.
type observer struct{}

func init() {
	coll.Register(coll.Component{Name: "colltest", OnlyByName: true, Help: "notes which components take calls, for colltest.Run",
		Open: func(job.Env, *mca.Params) (coll.Module, error) { return observer{}, nil }})
}

func (observer) NewContext(*coll.Comm) coll.Context { return nil }

func (observer) Observe(_ *coll.Comm, _ coll.Kind, component, _ string) {
	announced.Store(component, true)
}

// checkAnnounced keeps a component from passing on the work of others.
func checkAnnounced(name string) error {
	component, _ := coll.Framework.Lookup(name)
	if _, ok := announced.Load(component.Name); !ok {
		for other := range announced.Range {
			return fmt.Errorf("%s has left all calls to others, such as %s: does it call Comm.Announce, and has it the parameters that it needs?", name, other)
		}
	}
	return nil
}
