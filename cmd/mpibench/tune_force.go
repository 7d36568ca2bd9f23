package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/internal/params/catalog"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/mpi"
)

const (
	forcerName = "tune"
	tunedName  = "tuned"
	builtIn    = "ignore" // This choice leaves the algorithm to tuned's table.
	useRules   = "coll_tuned_use_dynamic_rules"
)

// withoutRules keeps the rules of an earlier tuning from passing for the defaults.
var withoutRules = mpi.WithParam(useRules, "0")

// A forcer is a coll component that gives a communicator an algorithm of its own. Parameters are fixed
// for a job, so it opens tuned again with other ones. It also sees which algorithms really run.
type forcer struct {
	env    job.Env
	params []catalog.Param // They are tuned's.
	next   coll.Module     // It serves the communicator that is being made.
	ran    choice          // It is the first since the field was cleared.
}

// A choice is the component that has taken a call, and its algorithm.
type choice struct{ component, algorithm string }

func registerForcer(open coll.Opener) {
	coll.Register(coll.Component{Name: forcerName, Priority: 100, Always: true, Open: open, Help: "forces an algorithm of tuned on one communicator"})
}

func (f *forcer) open(env job.Env, params *mca.Params) (coll.Module, error) {
	var text bytes.Buffer
	var described catalog.Catalog
	if err := mca.WriteInfo(&text, params, "--param", "coll", tunedName, "--level", "9", "--json"); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text.Bytes(), &described); err != nil {
		return nil, err
	}
	f.env, f.params = env, described.Params
	return f, nil
}

func (f *forcer) param(name string) catalog.Param {
	return f.params[slices.IndexFunc(f.params, func(p catalog.Param) bool { return p.Name == name })]
}

func (f *forcer) NewContext(c *coll.Comm) coll.Context {
	if f.next == nil {
		return nil
	}
	return f.next.NewContext(c)
}

func (f *forcer) Observe(_ *coll.Comm, _ coll.Kind, component, algorithm string) {
	if f.ran.component == "" {
		f.ran = choice{component, algorithm}
	}
}

// observe does a round, and returns what took its first collective.
func (f *forcer) observe(do round) (choice, error) {
	f.ran = choice{}
	_, err := do()
	return f.ran, err
}

func algorithmParam(c *collective) string { return "coll_tuned_" + c.name + "_algorithm" }

// algorithms returns the names that tuned accepts for a collective.
func (f *forcer) algorithms(c *collective) (names []string, err error) {
	if p := f.param(useRules); p.Value != "false" {
		return nil, fmt.Errorf("it measures against the defaults, so run it without %s (%s)", useRules, p.Source)
	}
	for _, choice := range f.param(algorithmParam(c)).Choices {
		if choice.Name != builtIn {
			names = append(names, choice.Name)
		}
	}
	return names, nil
}

// force returns a copy of world on which tuned takes every call, with the algorithm where it applies.
func (f *forcer) force(world *mpi.Comm, c *collective, algorithm string) (*mpi.Comm, error) {
	// The job's own settings stay out, as they would not be in the rules either.
	var sources mca.Sources
	for _, p := range f.params {
		sources.Program = append(sources.Program, mca.Setting{Name: p.Name, Value: p.Default})
	}
	sources.Program = append(sources.Program, mca.Setting{Name: algorithmParam(c), Value: algorithm})
	params, err := mca.Load(sources)
	if err != nil {
		return nil, err
	}
	comm, err := world.Dup()
	if err != nil {
		return nil, err
	}
	tuned, _ := coll.Framework.Lookup(tunedName) // Package mpi links it.
	if f.next, err = tuned.Open(f.env, params); err != nil {
		return nil, err
	}
	defer func() { f.next = nil }()
	// A communicator gets its contexts in its first collective.
	if ran, err := f.observe(barrier(&bench{Comm: comm})); err != nil {
		return nil, err
	} else if ran.component != forcerName {
		return nil, fmt.Errorf("coll %s comes before %s, so no algorithm can be forced; lower its priority", ran.component, forcerName)
	}
	return comm, nil
}
