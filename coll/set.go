package coll

import (
	"errors"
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
	env       job.Env
	engine    *job.Engine
	params    *mca.Params
	modules   []mca.Opened[Module]
	observers []observer
	watched   bool // An observer or the log wants to know which algorithms run.

	pool scratchPool
	keys atomic.Uint64 // NewKey has made this many on this rank.

	mu       sync.Mutex
	queues   map[*Queue]struct{} // These have not been released yet.
	drainers int                 // This counts the goroutines that run non-blocking calls.
	drained  sync.Cond
}

// Open opens the components that params allow. Start follows once all ranks have opened theirs.
func Open(env job.Env, params *mca.Params) (*Set, error) {
	modules, err := mca.OpenAll(Framework, params, func(c Component) (Module, error) { return c.Open(env, params) })
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(modules, func(m mca.Opened[Module]) bool { return m.Name == fallback }) {
		return nil, errors.New("coll: the " + fallback + " component is not linked into this program")
	}
	s := &Set{env: env, params: params, modules: modules, engine: env.Engine(), queues: map[*Queue]struct{}{}}
	s.drained.L = &s.mu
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
		q.await(q.takeTicket())
		q.release()
		q.endTurn()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.drainers > 0 {
		s.drained.Wait()
	}
}

func (s *Set) countDrainers(change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.drainers += change; s.drainers == 0 {
		s.drained.Broadcast()
	}
}

// A candidate is a context that may take a call, with the component that made it.
type candidate struct {
	Context
	module int // This indexes the Set's modules.
}

// makeContexts asks each component for its contexts, and puts the overrides first.
func (c *Comm) makeContexts() {
	if c.Size() == 1 {
		c.candidates = []candidate{{Context: selfContext{c}}}
		return
	}
	var overrides, others []candidate
	for i, m := range c.set.modules {
		if c.transient && m.Name != fallback {
			continue
		}
		if o, ok := m.Module.(claimer); ok {
			overrides = append(overrides, candidate{o.Claim(c), i})
		}
		others = append(others, candidate{m.Module.NewContext(c), i})
	}
	c.candidates = slices.DeleteFunc(append(overrides, others...), func(each candidate) bool { return each.Context == nil })
}

// Announce names the algorithm with which a context takes its call, for coll_base_verbose.
func (c *Comm) Announce(algorithm string) {
	if c.set.watched {
		c.report(algorithm)
	}
}

func (c *Comm) report(algorithm string) {
	s := c.set
	component := s.modules[c.module].Name
	for _, o := range s.observers {
		o.Observe(c, c.kind, component, algorithm)
	}
	if !Framework.Verbose(s.params, logChanges) {
		return
	}
	if c.logged == nil {
		c.logged = new([kinds]string)
	}
	level, choice := logChanges, component+" "+algorithm
	if c.logged[c.kind] == choice {
		level = logEveryCall
	}
	c.logged[c.kind] = choice
	Framework.Logf(s.params, level, "%v on %d ranks: %s", c.kind, c.Size(), choice)
}
