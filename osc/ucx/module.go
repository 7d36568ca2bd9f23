//go:build cgo && linux

package ucx

import (
	"slices"

	"github.com/starling-mpi/starling/internal/ucx"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/osc"
	"github.com/starling-mpi/starling/osc/internal/am"
	"github.com/starling-mpi/starling/pml"
)

type module struct {
	env    job.Env
	engine *job.Engine
	worker *ucx.Worker
	am     *am.Module
}

func openModule(env job.Env, params *mca.Params, required bool) (osc.Module, error) {
	worker, err := ucx.Open(env, params, required)
	if err != nil {
		return nil, err
	}
	return &module{env, env.Engine(), worker, am.New(env)}, nil
}

func (m *module) Start(layer pml.Module) error {
	if err := m.worker.Start(); err != nil {
		return err
	}
	return m.am.Start(layer)
}

func (m *module) Drain(r *job.Request) { m.worker.Drain(r) }

func (m *module) NewWindow(g osc.Group, spec osc.Spec) (osc.Window, error) {
	base, err := m.am.NewWindow(g, spec)
	if err != nil {
		return nil, err
	}
	world := g.WorldRanks()
	elsewhere := func(rank int) bool { return m.env.Node(rank) != m.env.Node(world[0]) }
	if spec.Allocate && !slices.ContainsFunc(world, elsewhere) {
		return base, nil // Every rank maps all of it, and nothing is faster than that.
	}

	w := &window{Window: base.(*am.Window), module: m, world: world, targets: map[int]*target{}}
	own, _ := base.Memory(g.Rank())
	key, err := w.register(own)
	if w.keys, err = g.Exchange(key, err); err != nil {
		_ = w.closeAccess() // This can only repeat err.
		w.Discard()
		return nil, err
	}
	return w, nil
}

// wait starts an operation and waits for it. It needs the engine's lock, and lets go of it meanwhile.
func (m *module) wait(t *target, start func(*job.Request) error) error {
	r, err := m.begin(t, start)
	if err == nil {
		_, err = m.engine.Wait(r)
	}
	return err
}

// begin starts an operation that the caller will wait for. It needs the engine's lock.
func (m *module) begin(t *target, start func(*job.Request) error) (*job.Request, error) {
	if err := m.engine.Err(); err != nil {
		return nil, err
	}
	r := m.engine.NewRequest()
	r.Call = job.Call{Name: "one-sided access", Direction: job.FromPeer, Peer: t.peer}
	if err := start(r); err != nil {
		m.engine.Discard(r)
		return nil, err
	}
	return r, nil
}
