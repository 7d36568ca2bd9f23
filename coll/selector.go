package coll

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
)

// The levels of coll_base_verbose.
const (
	logChanges   = 1  // a communicator's first use of a collective, and each change of algorithm
	logEveryCall = 60 // "trace"
)

// A Selector holds one rank's open components, and the order in which they are offered each
// collective. It is safe for concurrent use.
type Selector struct {
	env       job.Env
	params    *mca.Params
	providers []mca.Opened[Provider]
	order     [Custom][]int // indexes into providers
	observers []Observer
	watched   bool // somebody wants to know which algorithms run
	grace     time.Duration

	pool scratchPool
	keys atomic.Uint64 // how many this rank has given out

	mu       sync.Mutex
	queues   map[*Queue]struct{} // those not yet released
	drainers int                 // goroutines that run non-blocking calls
	drained  sync.Cond
}

// Open opens the components that params allow. As in every framework, Start follows once all ranks
// have opened theirs.
func Open(env job.Env, params *mca.Params) (*Selector, error) {
	providers, err := mca.OpenAll(Framework, params, func(c Component) (Provider, error) { return c.Open(env, params) })
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(providers, func(p mca.Opened[Provider]) bool { return p.Name == complete }) {
		return nil, errors.New("coll: the " + complete + " component is not linked into this program")
	}
	s := &Selector{env: env, params: params, providers: providers, grace: mismatchGrace.In(params), queues: map[*Queue]struct{}{}}
	s.drained.L = &s.mu
	for kind := range Custom {
		s.order[kind] = s.rankProviders(kind)
	}
	for _, p := range providers {
		if o, ok := p.Module.(Observer); ok {
			s.observers = append(s.observers, o)
		}
	}
	s.watched = len(s.observers) > 0 || Framework.Verbose(params, logChanges)
	return s, nil
}

// rankProviders puts those that claim a collective before the others.
func (s *Selector) rankProviders(kind Kind) []int {
	var claimers, others []int
	for i, p := range s.providers {
		if c, ok := p.Module.(Claimer); ok && c.Claims(kind) {
			claimers = append(claimers, i)
		} else {
			others = append(others, i)
		}
	}
	return append(claimers, others...)
}

// Start starts the components.
func (s *Selector) Start() error {
	for _, p := range s.providers {
		if starter, ok := p.Module.(Starter); ok {
			if err := starter.Start(); err != nil {
				return fmt.Errorf("coll %s: %w", p.Name, err)
			}
		}
	}
	return nil
}

// Close frees the queues that are left, and returns when their calls and goroutines have ended.
// The engine must have stopped, and the caller must not hold its lock.
func (s *Selector) Close() {
	s.mu.Lock()
	queues := slices.Collect(maps.Keys(s.queues))
	s.mu.Unlock()
	for _, q := range queues {
		q.await(q.takeTicket())
		q.release()
		q.leave()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.drainers > 0 {
		s.drained.Wait()
	}
}

func (s *Selector) countDrainers(change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.drainers += change; s.drainers == 0 {
		s.drained.Broadcast()
	}
}

// selectModules asks each provider for its module.
func (c *Comm) selectModules() {
	c.modules = make([]Module, len(c.selector.providers))
	for i, p := range c.selector.providers {
		if !c.transient || p.Name == complete {
			c.modules[i] = p.Module.Module(c)
		}
	}
}

// Announce names the algorithm with which a module takes its call, for coll_base_verbose.
func (c *Comm) Announce(algorithm string) {
	if c.selector.watched {
		c.report(algorithm)
	}
}

func (c *Comm) report(algorithm string) {
	s := c.selector
	component := s.providers[c.provider].Name
	for _, o := range s.observers {
		o.Observe(c, c.kind, component, algorithm)
	}
	if !Framework.Verbose(s.params, logChanges) {
		return
	}
	if c.logged == nil {
		c.logged = new([Custom]string)
	}
	level, choice := logChanges, component+" "+algorithm
	if c.logged[c.kind] == choice {
		level = logEveryCall
	}
	c.logged[c.kind] = choice
	Framework.Logf(s.params, level, "%v on %d ranks: %s", c.kind, c.Size(), choice)
}
