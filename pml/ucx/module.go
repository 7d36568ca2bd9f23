//go:build cgo && linux

package ucx

import (
	"fmt"

	"github.com/starling-mpi/starling/internal/hugepage"
	"github.com/starling-mpi/starling/internal/ucp"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/pml"
)

type module struct {
	env      job.Env
	worker   *ucp.Worker
	ids      contextIDs
	promoter hugepage.Promoter
}

func open(env job.Env, params *mca.Params) (pml.Module, error) {
	if env.Size() > maxRanks {
		err := fmt.Errorf("the job has %d ranks, and UCX's tags have room for %d; use --mca pml ob1", env.Size(), maxRanks)
		if !required(params) {
			err = fmt.Errorf("%w: %w", mca.ErrUnavailable, err)
		}
		return nil, err
	}
	worker, err := ucp.Open(env, params, required(params))
	if err != nil {
		return nil, err
	}
	return &module{env, worker, contextIDs{queue: worker, live: map[uint32]struct{}{}}, hugepage.NewPromoter(params)}, nil
}

func (m *module) Start() error {
	if err := m.worker.Start(); err != nil {
		return err
	}
	m.env.Engine().Register(&m.ids)
	return nil
}

func (m *module) Limits() pml.Limits { return pml.Limits{MaxTag: maxTag} }

func (m *module) NewContext() (pml.Context, error) {
	id, err := m.ids.take()
	if err != nil {
		return nil, err
	}
	return &context{module: m, id: id}, nil
}

func (m *module) Drain(r *job.Request) { m.worker.Drain(r) }

// Close has nothing to free: the worker is the Env's, since osc/ucx may share it.
func (m *module) Close() error { return nil }
