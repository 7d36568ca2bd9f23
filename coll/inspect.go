package coll

import "fmt"

// Idle reports whether all calls have ended. It may be called with the engine's lock held.
func (q *Queue) Idle() bool { return q.served.Load() == q.issued.Load() }

// RunsInBackground reports whether there are calls, and no caller is blocked in the queue for any of them.
// It may be called with the engine's lock held.
func (q *Queue) RunsInBackground() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	served := q.served.Load()
	return q.draining && q.issued.Load()-served <= uint64(len(q.backlog))+1
}

// CheckUnreceived is for a collective that has waited long. It needs the engine's lock, which
// keeps the collective in its wait.
func (q *Queue) CheckUnreceived() { q.executor.CheckUnreceived() }

// DescribeRoot names the root of a collective that is waiting, if it has one, for the report on a job that hangs.
// Ranks that differ in it may never read each other's messages. It needs the engine's lock, which keeps
// the collective in its wait.
func (q *Queue) DescribeRoot() string {
	if own := q.digester.own; hasRoot(own.kind) {
		return fmt.Sprintf(", with root %d", own.root)
	}
	return ""
}
