package collectives

import (
	"sync"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
)

// A witness is a component that serves no communicator, and notes which algorithms the others run.
type witness struct {
	// first is the choice for the latest call. What that builds on comes later, and is not kept.
	first choice
}

// A choice names who has taken a call.
type choice struct{ component, algorithm string }

// A seat names one rank of one job.
type seat struct {
	job  string
	rank int
}

var (
	witnessJob = mca.String("coll_witness_job", "", "name under which the test finds this job's witnesses")
	witnesses  sync.Map // of seat to *witness
)

func init() {
	coll.Register(coll.Component{Name: "witness", Open: func(env job.Env, params *mca.Params) (coll.Module, error) {
		w := new(witness)
		witnesses.Store(seat{witnessJob.In(params), env.Rank()}, w)
		return w, nil
	}})
	coll.Framework.Imply("witness")
}

func witnessOf(job string, rank int) *witness {
	w, _ := witnesses.LoadAndDelete(seat{job, rank})
	return w.(*witness)
}

func (*witness) NewContext(*coll.Comm) coll.Context { return nil }

func (w *witness) Observe(_ *coll.Comm, _ coll.Kind, component, algorithm string) {
	if w.first == (choice{}) {
		w.first = choice{component, algorithm}
	}
}

// take returns the first choice since it was last called.
func (w *witness) take() choice {
	first := w.first
	w.first = choice{}
	return first
}
