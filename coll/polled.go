package coll

import (
	"errors"
	"slices"

	"github.com/starling-mpi/starling/job"
)

const (
	// A polled call gets a worker once the engine has polled this often since the last attempt. The program then
	// waits for something else, or for this call in a way that makes no attempts.
	maxIdlePolls = 16
	// It gets one after this many attempts too, as only a wait notices that a rank has failed or hangs.
	maxAttempts = 4096
)

// errSuspended is the outcome of an attempt that leaves its call to a task.
var errSuspended = errors.New("coll: call suspended")

// Suspend is for a [Poller] that is about to wait, and returns nil if it may. Otherwise the call counts as
// abandoned for now: the context returns the error, and is given the same call again before any other.
func (c *Comm) Suspend() error {
	if !c.polled {
		return nil
	}
	c.err, c.abandoned = errSuspended, true
	return c.err
}

// canPoll needs the turn. A user's Op or a monitor might block.
func (q *Queue) canPoll(call *Call) bool {
	if _, builtIn := call.Op.Code(); reduces(call.Kind) && !builtIn || q.monitors != nil {
		return false
	}
	for i := range q.alone.root.candidates {
		if each := &q.alone.root.candidates[i]; each.kinds.has(call.Kind) {
			p, ok := each.Context.(Poller)
			return ok && each.serial && p.CanPoll(call.Kind, max(call.Dst.Size(), call.Src.Size()))
		}
	}
	return false
}

// Advance attempts the call that will complete r, if it is polled, and reports whether it has. It never waits. It needs
// the engine's lock, and lets go of it meanwhile.
func (q *Queue) Advance(r *job.Request, generation uint64) bool {
	t := q.first
	if t == nil || !t.polled || t.state != queued || t.request != r || r.Generation() != generation {
		return false
	}
	q.perform(t)
	q.schedule()
	return true
}

// suspend queues a task again. It needs the engine's lock.
func (q *Queue) suspend(t *task) {
	q.giveBack(t)
	t.attempts++
	t.state, t.polled, t.idlePolls = queued, t.polled && t.attempts < maxAttempts, 0
	p := &q.set.polled
	if !p.registered {
		p.registered = true
		q.engine.Register(p)
	}
	if !q.listed {
		q.listed, p.queues = true, append(p.queues, q)
	}
}

// polledQueues is the job.Source that gives a worker to the polled calls that nobody attempts any more.
type polledQueues struct {
	queues     []*Queue
	registered bool
}

func (p *polledQueues) Poll() (events int) {
	if len(p.queues) > 0 {
		p.handOver(maxIdlePolls)
	}
	return 0
}

func (p *polledQueues) Arm() (fd int, idle bool) {
	p.handOver(0)
	return -1, true
}

func (p *polledQueues) handOver(afterPolls int) {
	p.queues = slices.DeleteFunc(p.queues, func(q *Queue) bool {
		if t := q.first; t != nil && t.polled && t.state == queued {
			if t.idlePolls++; t.idlePolls <= afterPolls {
				return false
			}
			t.polled = false
			q.schedule()
		}
		q.listed = false
		return true
	})
}
