// Package window is the byte-level window under mpi.Window and package shmem. It checks each access,
// serves those to memory that it can address, and hands the rest to the job's osc component.
//
// Offsets count bytes. Its errors are causes, which [Window.Error] gives the form that users see.
package window

import (
	"maps"
	"slices"
	"sync"

	"github.com/starling-mpi/starling/internal/jobenv"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/osc"
	"github.com/starling-mpi/starling/pml"
)

// A Manager holds a rank's osc component and the windows that are open. A session opens and starts it,
// calls Quiesce, a barrier and Drain in Finalize, and closes it once the engine has stopped.
type Manager struct {
	engine *job.Driver
	name   string
	module osc.Module

	mu      sync.Mutex // It is never held while taking the engine's lock.
	windows map[*Window]struct{}
	stopped error
}

// Open opens the best component for a rank with the named messaging layer.
func Open(env *jobenv.Env, params *mca.Params, layer string) (*Manager, error) {
	best, err := mca.OpenBest(osc.Framework, params, func(c osc.Component) (osc.Module, error) { return c.Open(env, params, layer) })
	if err != nil {
		return nil, err
	}
	m := &Manager{engine: env.Driver(), name: best.Name, module: best.Module, windows: map[*Window]struct{}{}}
	m.engine.Lock()
	defer m.engine.Unlock()
	m.engine.OnStop(m.stop)
	return m, nil
}

// Component returns the name of the component.
func (m *Manager) Component() string { return m.name }

// Start starts the component.
func (m *Manager) Start(layer pml.Module) error { return m.module.Start(layer) }

// stop makes even direct accesses fail, so that no rank loops on the memory of one that has died.
func (m *Manager) stop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stopped = m.engine.Err()
	for w := range m.windows {
		w.close(m.stopped)
	}
}

func (m *Manager) add(w *Window) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.windows[w] = struct{}{}
	if m.stopped != nil {
		w.close(m.stopped)
	}
}

func (m *Manager) remove(w *Window) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.windows, w)
}

func (m *Manager) each(f func(*Window) error) error {
	m.mu.Lock()
	windows := slices.Collect(maps.Keys(m.windows))
	m.mu.Unlock()
	var first error
	for _, w := range windows {
		if err := f(w); first == nil {
			first = err
		}
	}
	return first
}

// Quiesce ends this rank's use of the windows that are still open, and completes its operations.
func (m *Manager) Quiesce() error {
	// A goroutine that waits for one window's lock may depend on another's being released.
	if err := m.each(func(w *Window) error { return w.shut(job.ErrClosed) }); err != nil {
		return err
	}
	return m.each((*Window).completeAll)
}

// Drains reports whether the component has a last exchange. If not, Close may take the place of Drain.
func (m *Manager) Drains() bool {
	_, ok := m.module.(osc.Drainer)
	return ok
}

// Drain frees the windows, once all ranks have quiesced. If the component has a last exchange, await
// starts that and waits for it.
func (m *Manager) Drain(await func(start func(*job.Request)) error) error {
	err := m.each((*Window).release)
	if drainer, ok := m.module.(osc.Drainer); ok && err == nil {
		return await(drainer.Drain)
	}
	return err
}

// Close frees the windows of a job that has failed.
func (m *Manager) Close() error { return m.each((*Window).release) }
