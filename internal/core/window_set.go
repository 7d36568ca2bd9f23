package core

import (
	"maps"
	"slices"
	"sync"

	"github.com/starling-mpi/starling/internal/jobenv"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/osc"
)

// A windowSet holds a rank's osc component and the windows that are open.
type windowSet struct {
	mca.Opened[osc.Module]
	engine *job.Driver

	mu      sync.Mutex // It is never held while taking the engine's lock.
	windows map[*Window]struct{}
	stopped error
}

// openWindows opens the best component for a rank with the named messaging layer.
func openWindows(env *jobenv.Env, params *mca.Params, layer string) (*windowSet, error) {
	best, err := mca.OpenBest(osc.Framework, params, func(c osc.Component) (osc.Module, error) { return c.Open(env, params, layer) })
	if err != nil {
		return nil, err
	}
	set := &windowSet{Opened: best, engine: env.Driver(), windows: map[*Window]struct{}{}}
	set.engine.Lock()
	defer set.engine.Unlock()
	set.engine.OnStop(set.stop)
	return set, nil
}

// stop makes even direct accesses fail, so that no rank loops on the memory of one that has died.
func (set *windowSet) stop() {
	set.mu.Lock()
	defer set.mu.Unlock()
	set.stopped = set.engine.Err()
	for w := range set.windows {
		w.close(set.stopped)
	}
}

func (set *windowSet) add(w *Window) {
	set.mu.Lock()
	defer set.mu.Unlock()
	set.windows[w] = struct{}{}
	if set.stopped != nil {
		w.close(set.stopped)
	}
}

func (set *windowSet) remove(w *Window) {
	set.mu.Lock()
	defer set.mu.Unlock()
	delete(set.windows, w)
}

func (set *windowSet) each(f func(*Window) error) error {
	set.mu.Lock()
	windows := slices.Collect(maps.Keys(set.windows))
	set.mu.Unlock()
	var first error
	for _, w := range windows {
		if err := f(w); first == nil {
			first = err
		}
	}
	return first
}

// quiesce ends this rank's use of the windows that are still open, and completes its operations.
func (set *windowSet) quiesce() error {
	// A goroutine that waits for one window's lock may depend on another's being released.
	if err := set.each(func(w *Window) error { return w.shut(job.ErrClosed) }); err != nil {
		return err
	}
	return set.each((*Window).completeAll)
}

// release frees the windows, once all ranks have quiesced or the job has failed.
func (set *windowSet) release() error { return set.each((*Window).release) }
