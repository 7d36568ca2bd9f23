package coll

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/starling-mpi/starling/internal/revoke"
	"github.com/starling-mpi/starling/internal/sys/race"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

// A Queue numbers a communicator's collectives and runs them. Its methods are safe for concurrent use, and must be
// called without the engine's lock unless they say otherwise.
type Queue struct {
	// The calls up to number ended have all ended. While the engine runs only collectives are counted before
	// Free, so all ranks number them alike.
	called, ended atomic.Uint64
	freed         atomic.Bool

	set      *Set
	engine   *job.Engine
	state    *revoke.State // The engine's lock guards it.
	monitors []Monitor
	logged   map[logKey]string // The Set's lock guards it.

	contexts    sync.Once
	serialKinds kindSet    // Some serial context implements each of these.
	shortcut    Shortcut   // It is nil unless the best context is one, and may go first.
	serial      Comm       // The serial contexts were made for it. It belongs to the call that has the turn.
	alone       *operation // It serves the calls that find no other in flight, and is nil after release.

	tasks
}

// NewQueue returns the queue of a communicator whose context has been bound to these ranks. It
// involves no other rank and no component. The queue owns the context, and frees it.
func (s *Set) NewQueue(state *revoke.State, rank int, world []int) *Queue {
	q := &Queue{set: s, engine: s.engine, state: state}
	q.serial = Comm{queue: q, rank: rank, world: world}
	q.alone = q.newOperation()
	q.serial.operation = q.alone
	q.changed.L = q.engine
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queues[q] = struct{}{}
	return q
}

// AddMonitor must come before the queue's first call.
func (q *Queue) AddMonitor(m Monitor) { q.monitors = append(q.monitors, m) }

func (q *Queue) makeContexts() {
	q.alone.root.makeContexts()
	for i, each := range q.alone.root.candidates {
		if each.serial {
			q.serialKinds |= each.kinds
		}
		if i == 0 && each.serial && q.monitors == nil {
			q.shortcut, _ = each.Context.(Shortcut)
		}
	}
}

// oldest returns the number of the first call that has not ended.
func (q *Queue) oldest() uint64 { return q.ended.Load() + 1 }

// Run runs a collective and returns its error. It keeps no pointer to call.
func (q *Queue) Run(call *Call) error { return q.run(call, nil) }

// RunFunc runs f as a collective of the caller's own: all ranks call it at the same point. f may use
// everything that Comm has, but must not call q. The name is for reports.
func (q *Queue) RunFunc(kind Kind, name string, f func(*Comm) error) error {
	return q.run(&Call{Kind: kind, Name: name}, f)
}

func (q *Queue) run(call *Call, f func(*Comm) error) error {
	if race.Enabled {
		// A collective orders the program's use of a window with the poller's, but through other processes,
		// which the detector cannot see. The engine's lock shows it the same order.
		q.lockAndSchedule()
		defer q.lockAndSchedule()
	}
	q.contexts.Do(q.makeContexts)
	if !q.beginAlone() {
		return q.runAsTask(call, f)
	}
	err := q.alone.run(call, f)
	q.endAlone()
	return err
}

// beginAlone numbers a call and gives it q.alone, unless another is in flight or the queue has been freed.
func (q *Queue) beginAlone() bool {
	ended := q.ended.Load()
	if q.freed.Load() || !q.called.CompareAndSwap(ended, ended+1) { // Free sets freed before it takes a number.
		return false
	}
	q.alone.number, q.alone.hasTurn, q.alone.polled = ended+1, true, false
	return true
}

// endAlone counts before it looks for later calls, and those are counted before they look for earlier ones. So at
// least one of them sees the other.
func (q *Queue) endAlone() {
	if q.ended.Add(1) != q.called.Load() {
		q.lockAndSchedule()
	}
}

func (q *Queue) lockAndSchedule() {
	q.engine.Lock()
	defer q.engine.Unlock()
	q.schedule()
}

func (q *Queue) runAsTask(call *Call, f func(*Comm) error) error {
	q.engine.Lock()
	if q.freed.Load() {
		q.engine.Unlock()
		return job.ErrClosed
	}
	t := q.enqueue(f != nil || q.needsTurn(call.Kind))
	q.takeWhenReady(t)
	q.engine.Unlock()
	defer func() {
		q.engine.Lock()
		defer q.engine.Unlock()
		q.end(t)
		q.schedule()
	}()
	return t.operation.run(call, f)
}

func (q *Queue) needsTurn(kind Kind) bool { return q.serialKinds.has(kind) || q.monitors != nil }

// Start is Run without waiting: it completes r, a new Request, with the error. The caller may reuse
// call and its slices at once.
func (q *Queue) Start(r *job.Request, call *Call) {
	q.contexts.Do(q.makeContexts)
	alone := q.beginAlone()
	polled := alone && q.canPoll(call)
	if polled { // Most short calls end in this attempt, and never need a task.
		q.alone.polled = true
		if err := q.alone.run(call, nil); err != errSuspended { //nolint:errorlint // it is never wrapped
			q.endAlone()
			q.engine.Lock()
			r.Complete(err)
			q.engine.Unlock()
			return
		}
	}
	q.engine.Lock()
	defer q.engine.Unlock()
	var t *task
	switch {
	case alone:
		t = q.enqueueOldest(q.needsTurn(call.Kind))
	case q.freed.Load():
		r.Complete(job.ErrClosed)
		return
	default:
		t = q.enqueue(q.needsTurn(call.Kind))
	}
	t.request, t.call = r, *call
	t.call.Dsts, t.call.Srcs, t.call.Counts = slices.Clone(call.Dsts), slices.Clone(call.Srcs), slices.Clone(call.Counts)
	if polled {
		t.polled = t.next == nil
		q.suspend(t)
	}
	q.schedule()
}

// Join runs the call that will complete r, if it is ready and nobody has taken it, for a caller that is about to
// wait for r. It needs the engine's lock, and lets go of it meanwhile.
func (q *Queue) Join(r *job.Request, generation uint64) {
	if t := q.firstReady(func(t *task) bool { return t.request == r }); t != nil && r.Generation() == generation {
		t.polled, t.attended = false, true
		q.perform(t)
		q.schedule()
	}
}

// CreateGroup runs f at once, outside the order of the queue, on a Comm whose rank i is the communicator's
// ranks[i]. Just those ranks call it, with a tag from 0 up that nothing else uses meanwhile.
func (q *Queue) CreateGroup(name string, ranks []int, tag int, f func(*Comm) error) error {
	o := q.newOperation()
	o.name, o.number, o.tag = name, revoke.Now, pml.MinCollectiveTag-1-tag
	defer o.root.freeContexts()
	return o.finish(f(o.root.Subset(ranks)))
}

// Free frees the communicator once the calls made so far have ended. It does not wait for
// them. Later calls fail with job.ErrClosed.
func (q *Queue) Free() {
	q.engine.Lock()
	defer q.engine.Unlock()
	if q.freed.Swap(true) {
		return
	}
	t := q.enqueue(false)
	if t.fence = true; t.number == q.oldest() {
		q.perform(t)
	}
	q.schedule()
}

// Flush returns once the calls made so far have ended, and so have let go of their buffers. The engine must have stopped.
func (q *Queue) Flush() {
	q.engine.Lock()
	defer q.engine.Unlock()
	t := q.enqueue(false)
	t.fence = true
	q.takeWhenReady(t)
	q.end(t)
	q.schedule()
}

// release frees the communicator. No call runs any more.
func (q *Queue) release() {
	q.contexts.Do(func() {}) // A later call must make none.
	q.alone.root.freeContexts()
	q.serial.freeContexts()
	for _, o := range q.idle {
		o.root.freeContexts()
	}
	q.engine.Lock()
	q.state.Free()
	q.alone.recycle()
	q.alone, q.serial.operation = nil, nil
	q.engine.Unlock()
	q.set.mu.Lock()
	defer q.set.mu.Unlock()
	delete(q.set.queues, q)
}
