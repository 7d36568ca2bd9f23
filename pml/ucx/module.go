//go:build cgo && linux

package ucx

import (
	"fmt"

	"github.com/starling-mpi/starling/internal/sys/hugepage"
	"github.com/starling-mpi/starling/internal/ucx"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/pml"
	"github.com/starling-mpi/starling/pml/internal/offload"
)

type module struct {
	env      job.Env
	worker   *ucx.Worker
	ids      contextIDs
	contexts map[uint32]*context // Freed contexts are not here.
	watched  []*context          // Probes may wait in these.
	gate     *offload.Gate
	signals  signals
	draining bool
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
	worker, err := ucx.Open(env, params, required(params))
	if err != nil {
		return nil, err
	}
	m := &module{env: env, worker: worker, contexts: map[uint32]*context{}, promoter: hugepage.NewPromoter(params)}
	m.ids = contextIDs{queue: m, taken: map[uint32]bool{}}
	m.gate = offload.NewGate(env, params, m)
	m.signals.gate = m.gate
	return m, nil
}

func (m *module) Start() error {
	if err := m.worker.Start(); err != nil {
		return err
	}
	m.env.Engine().Register(m)
	return nil
}

func (m *module) Limits() pml.Limits { return pml.Limits{MaxTag: maxTag} }

func (m *module) NewContext() (pml.Context, error) {
	id, err := m.ids.take()
	if err != nil {
		return nil, err
	}
	m.contexts[id] = &context{Context: m.gate.NewContext(id), module: m}
	return m.contexts[id], nil
}

// Poll implements job.Source.
func (m *module) Poll() int { return m.advance() + m.ids.Poll() }

// Arm implements job.Source. What it finds to do may give UCX work, so the engine must poll again.
func (m *module) Arm() (fd int, idle bool) { return -1, m.ids.sweep()+m.advance() == 0 }

func (m *module) advance() (events int) {
	if len(m.watched) > 0 {
		events = m.stashArrivals()
	}
	if !m.signals.listening {
		m.listen()
		events++
	}
	if !m.gate.Idle() {
		events += m.gate.Poll()
	}
	return events
}

func (m *module) Drain(r *job.Request) {
	m.draining = true
	m.worker.Drain(r)
}

// Close has nothing to free: the worker is the Env's, since osc/ucx may share it.
func (m *module) Close() error { return nil }
