package collectives

import (
	"sync"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
)

// An observer is a component that serves no communicator, and notes which algorithms the others run.
type observer struct {
	env job.Env
	mu  sync.Mutex
	// first is the choice for the latest call. What that builds on comes later, and is not kept.
	first choice
}

// A choice names the component and the algorithm that have taken a call.
type choice struct{ component, algorithm string }

// A rankKey names one rank of one job.
type rankKey struct {
	job  string
	rank int
}

var (
	observerJob = mca.String("coll_observer_job", "", "name under which the test finds this job's observers")
	observers   sync.Map // It maps a rankKey to its *observer.
)

func init() {
	coll.Register(coll.Component{Name: "observer", Always: true, Open: func(env job.Env, params *mca.Params) (coll.Module, error) {
		w := &observer{env: env}
		observers.Store(rankKey{observerJob.In(params), env.Rank()}, w)
		return w, nil
	}})
}

func observerOf(job string, rank int) *observer {
	w, _ := observers.LoadAndDelete(rankKey{job, rank})
	return w.(*observer)
}

func (*observer) NewContext(*coll.Comm) coll.Context { return nil }

func (w *observer) Observe(_ *coll.Comm, _ coll.Kind, component, algorithm string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.first == (choice{}) {
		w.first = choice{component, algorithm}
	}
}

// take returns the first choice since it was last called.
func (w *observer) take() choice {
	w.mu.Lock()
	defer w.mu.Unlock()
	first := w.first
	w.first = choice{}
	return first
}
