package coll

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
)

// The levels of coll_base_verbose.
const (
	logChanges   = 1  // It logs a communicator's first use of a collective, and each change of algorithm.
	logEveryCall = 60 // Users call this level "trace".
)

// A Set holds one rank's open components, best first, and its queues. It is safe for concurrent use.
type Set struct {
	env        job.Env
	engine     *job.Engine
	params     *mca.Params
	modules    []mca.Opened[Module]
	candidates []candidate // Each Comm makes the contexts of these.
	observers  []observer
	watched    bool // An observer or the log wants to know which algorithms run.

	pool scratchPool
	keys atomic.Uint64 // NewKey has made this many on this rank.

	workers sync.WaitGroup
	polled  polledQueues

	mu     sync.Mutex
	queues map[*Queue]struct{} // These have not been released yet.
}

// Open opens the components that params allow. Start follows once all ranks have opened theirs.
func Open(env job.Env, params *mca.Params) (*Set, error) {
	modules, err := mca.OpenAll(Framework, params, func(c Component) (Module, error) { return c.Open(env, params) })
	if err != nil {
		return nil, err
	}
	s := &Set{env: env, params: params, modules: modules, candidates: candidatesOf(modules), engine: env.Engine(), queues: map[*Queue]struct{}{}}
	for _, m := range modules {
		if o, ok := m.Module.(observer); ok {
			s.observers = append(s.observers, o)
		}
	}
	s.watched = len(s.observers) > 0 || Framework.Verbose(params, logChanges)
	return s, nil
}

// Start starts the components.
func (s *Set) Start() error {
	for _, m := range s.modules {
		if starter, ok := m.Module.(Starter); ok {
			if err := starter.Start(); err != nil {
				return fmt.Errorf("coll %s: %w", m.Name, err)
			}
		}
	}
	return nil
}

// Close frees the queues that are left, and returns when their calls and goroutines have ended.
// The engine must have stopped, and the caller must not hold its lock.
func (s *Set) Close() {
	s.mu.Lock()
	queues := slices.Collect(maps.Keys(s.queues))
	s.mu.Unlock()
	for _, q := range queues {
		q.Free()
		q.Flush()
	}
	s.workers.Wait()
}

// report tells the observers and the log which algorithm takes a call.
func (s *Set) report(c *Comm, algorithm string) {
	component := s.modules[c.module].Name
	for _, o := range s.observers {
		o.Observe(c, c.kind, component, algorithm)
	}
	if !Framework.Verbose(s.params, logChanges) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	level, choice, key := logChanges, component+" "+algorithm, logKey{kind: c.kind}
	if c.peers != nil {
		key.subset = &c.peers[0]
	}
	if c.queue.logged == nil {
		c.queue.logged = map[logKey]string{}
	} else if c.queue.logged[key] == choice {
		level = logEveryCall
	}
	c.queue.logged[key] = choice
	Framework.Logf(s.params, level, "%v on %d ranks: %s", c.kind, c.Size(), choice)
}

// A logKey names a collective of a communicator, or of one of its subsets.
type logKey struct {
	kind   Kind
	subset *int // It points at the subset's ranks, and is nil for the whole.
}
