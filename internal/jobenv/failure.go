package jobenv

import (
	"fmt"

	"github.com/starling-mpi/starling/job"
)

// This file holds the policy: which failures end the job.

// Survive lets the job go on when a peer dies. disconnect is the method of a pml.Survivor, so under any other
// messaging layer a death still stops the engine. Survive comes before Start.
func (e *Env) Survive(disconnect func(job.Loss)) { e.disconnect = disconnect }

// Fail implements job.Env.
func (e *Env) Fail(peer int, cause error) {
	leaving := e.leaving.Load()
	if e.engine.Err() != nil || e.engine.Lost(peer) != nil || leaving && !e.MayLeaveFirst() {
		return
	}
	e.member.Conn.Lost(peer, cause)
	switch err := fmt.Errorf("%w: rank %d on %s: %w", job.ErrPeerLost, peer, e.Host(peer), cause); {
	case leaving: // Only mpirun knows whether the peer had the right to hang up.
	case e.disconnect != nil && peer != e.rank:
		e.engine.Lose(job.Loss{Process: peer, Err: err}, e.disconnect)
	default:
		e.engine.Stop(err)
	}
}

// jobFailed stops the engine when the launcher says that the job is over.
func (e *Env) jobFailed(_ int, cause error) {
	e.engine.Lock()
	defer e.engine.Unlock()
	e.engine.Stop(fmt.Errorf("%w: %w", job.ErrPeerLost, cause))
}
