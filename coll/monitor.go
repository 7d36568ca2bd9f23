package coll

import (
	"github.com/starling-mpi/starling/pml"
)

// A Monitor is told of each call on a Queue, in the call's turn.
type Monitor interface {
	// Before may use c as a function given to [Queue.Do] may. An error takes the place of the call, and
	// of later monitors, so it must come on all ranks alike.
	Before(c *Comm, call Call) error
	// After follows each call, even one that has failed.
	After(name string)
}

// AddMonitor must come before the queue's first call.
func (q *Queue) AddMonitor(m Monitor) { q.monitors = append(q.monitors, m) }

// before gives the monitors a digest that is the same on ranks that disagree about the call.
func (q *Queue) before(call *Call) error {
	defer func(tag int) { q.running.Tag = tag }(q.running.Tag)
	q.running.Tag = pml.CollectiveTag(uint8(q.running.Number), monitorDigest)
	for _, m := range q.monitors {
		if err := m.Before(q.comm, *call); err != nil {
			return err
		}
	}
	return nil
}

func (q *Queue) after() {
	for _, m := range q.monitors {
		m.After(q.running.Name)
	}
}
