package coll

import (
	"cmp"
	"fmt"

	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

// This file has what revocation and the watchdog ask of a Queue. Its functions need the engine's lock.

// Counts implements revoke.Progress.
func (q *Queue) Counts() (called, ended uint64) { return q.called.Load(), q.ended.Load() }

// Idle reports whether all calls have ended.
func (q *Queue) Idle() bool { return q.ended.Load() == q.called.Load() }

// HoldsUpCaller reports whether a caller is blocked in the call that waits with a tag, or in a later one.
func (q *Queue) HoldsUpCaller(tag int) bool {
	o := q.waitingWith(tag)
	return o == nil || o.task == nil || o.task.anyFromHere(func(t *task) bool { return t.attended }) // CreateGroup is in no list.
}

// HoldsUp reports whether r is the request of the call that waits with a tag, or of a later one.
func (q *Queue) HoldsUp(tag int, r *job.Request) bool {
	o := q.waitingWith(tag)
	return o != nil && cmp.Or(o.task, q.first).anyFromHere(func(t *task) bool { return t.request == r && r != nil && t.state != ended })
}

func (t *task) anyFromHere(wanted func(*task) bool) bool {
	for t != nil && !wanted(t) {
		t = t.next
	}
	return t != nil
}

func (q *Queue) waitingWith(tag int) *operation {
	return q.findWaiting(func(o *operation) bool { return o.tag == tag })
}

// findWaiting returns the oldest operation that waits and is wanted, or nil.
func (q *Queue) findWaiting(wanted func(*operation) bool) *operation {
	if o := q.alone; o != nil && o.waiting && wanted(o) {
		return o
	}
	for t := q.first; t != nil && t.number < q.oldest()+window; t = t.next {
		if o := t.operation; o != nil && o.waiting && wanted(o) {
			return o
		}
	}
	return nil
}

// Root returns the root of the collective that waits with a tag, if it has one, for the report on a job that hangs.
// Ranks that differ in it may never read each other's messages.
func (q *Queue) Root(tag int) (root int, ok bool) {
	if o := q.waitingWith(tag); o != nil {
		return o.digester.own.root, hasRoot(o.digester.own.kind)
	}
	return 0, false
}

// CheckUnreceived is for a collective that has waited long. It looks for messages that show a rank to disagree about
// the oldest collective, or the one before. Ranks whose sizes lead them to different algorithms may each wait for
// another rank than the one that sends to them.
func (q *Queue) CheckUnreceived() {
	o := q.findWaiting(func(o *operation) bool { return o.number == q.oldest() })
	if o == nil || o.err != nil || q.state.Freed() {
		return
	}
	check := func(m job.Status) {
		if m.Tag != o.tag && max(pml.Digest(m.Tag), pml.Digest(o.tag)) < minReservedDigest {
			diff := o.digester.compare(pml.Digest(m.Tag), m.Bytes)
			q.state.Suspect(m.Source, o.number, o.name, differenceError(diff, o.root.rank, m.Source, nil))
		}
	}
	q.probeEach(o.tag, check)
	o.root.eachArrival(check)
	if o.hasTurn {
		q.serial.eachArrival(check)
	}
	q.probeEach(pml.CollectiveTag(uint8(o.number-1), 0), func(m job.Status) { // Others may still wait in the last one.
		q.state.Suspect(m.Source, o.number-1, "the collective before "+o.name,
			fmt.Errorf("%w: rank %d has sent a message that this rank did not expect; --mca mpi_check 1 tells why", job.ErrMismatch, m.Source))
	})
}

// eachArrival visits the messages that c and its subsets have received, but have yet to wait for.
func (c *Comm) eachArrival(visit func(job.Status)) {
	for _, t := range c.transfers {
		if t.receive && t.request != nil && t.request.Completed() && pml.IsCollectiveTag(t.request.Tag) {
			visit(t.request.Status)
		}
	}
	for _, sub := range c.subsets {
		sub.eachArrival(visit)
	}
}

// probeEach visits each rank's first unreceived message with a tag.
func (q *Queue) probeEach(tag int, visit func(job.Status)) {
	r := q.engine.NewRequest()
	defer q.engine.Discard(r)
	if !q.state.Context.Probe(r, pml.AnySource, tag, false) {
		return
	}
	for rank := range q.serial.world {
		if q.engine.Err() == nil && q.state.Context.Probe(r, rank, tag, false) {
			visit(r.Status)
		}
	}
}
