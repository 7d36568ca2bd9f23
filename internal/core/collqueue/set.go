// Package collqueue puts a communicator's collectives in order, prepares their buffers, and hands
// them to package coll. Package mpi keeps a Set for the rank and a Queue for each communicator.
package collqueue

import (
	"maps"
	"slices"
	"sync"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/internal/core/collqueue/executor"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
)

// A Set holds one rank's components and queues. It is safe for concurrent use.
type Set struct {
	components executor.Components[*coll.Comm]
	engine     *job.Engine

	mu       sync.Mutex
	queues   map[*Queue]struct{} // These have not been released yet.
	drainers int                 // This counts the goroutines that run non-blocking calls.
	drained  sync.Cond
}

// Open opens the components that params allow. Start follows once all ranks have opened theirs.
func Open(env job.Env, params *mca.Params) (*Set, error) {
	components, err := coll.Open(env, params)
	if err != nil {
		return nil, err
	}
	s := &Set{components: components, engine: env.Engine(), queues: map[*Queue]struct{}{}}
	s.drained.L = &s.mu
	return s, nil
}

// Start starts the components.
func (s *Set) Start() error { return s.components.Start() }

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
