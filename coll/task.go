package coll

import (
	"fmt"
	"runtime/debug"
	"sync"

	"github.com/starling-mpi/starling/internal/revoke"
	"github.com/starling-mpi/starling/job"
)

// window is how far past a communicator's oldest call another may start. It bounds the goroutines and the scratch
// memory of thousands of calls in flight, and keeps two that run at once from having the same tag.
const window = 32

// A task is a call that may have others beside it. The functions of this file need the engine's lock, unless
// they say otherwise.
type task struct {
	next      *task
	number    uint64
	state     taskState
	needsTurn bool // It is cleared when the call passes the turn on.
	fence     bool // The task runs no collective: it is a Free or a Flush, and is ready only once it is the oldest.
	attended  bool // A caller is blocked in the queue for it.
	operation *operation

	// These are for a non-blocking call.
	request   *job.Request
	call      Call
	polled    bool // Start and Test attempt it, and no worker takes it.
	attempts  int  // A polled call has been suspended this often.
	idlePolls int  // The engine has polled this often since then.
}

type taskState uint8

const (
	queued taskState = iota
	running
	ended
)

var taskPool = sync.Pool{New: func() any { return new(task) }}

// tasks is a Queue's record of its tasks.
type tasks struct {
	first, last *task        // They are listed by number, from the oldest that has not ended.
	changed     sync.Cond    // It is signalled when a task may have become ready.
	idle        []*operation // No task uses these.
	starting    bool         // A new worker has yet to look for a task.
	listed      bool         // The queue is among the Set's polledQueues.
}

func (q *Queue) enqueue(needsTurn bool) *task {
	t := taskPool.Get().(*task)
	t.number, t.needsTurn = q.called.Add(1), needsTurn
	if q.first == nil {
		q.first = t
	} else {
		q.last.next = t
		q.first.polled = false // The program may wait for the new call, which may wait for this one.
	}
	q.last = t
	return t
}

// enqueueOldest makes a task of the call that has found no other in flight. Later ones may have come since.
func (q *Queue) enqueueOldest(needsTurn bool) *task {
	t := taskPool.Get().(*task)
	t.number, t.needsTurn, t.next = q.oldest(), needsTurn, q.first
	if q.first = t; t.next == nil {
		q.last = t
	}
	return t
}

// firstReady returns the first task that may start and is wanted, or nil.
func (q *Queue) firstReady(wanted func(*task) bool) *task {
	oldest := q.oldest()
	if q.first == nil || q.first.number != oldest { // A call that has found no other in flight may still be running.
		return nil
	}
	turnIsTaken := false
	for t := q.first; t != nil && t.number < oldest+window; t = t.next {
		waits := t.needsTurn && turnIsTaken || t.fence && t != q.first
		if t.state == queued && !waits && wanted(t) {
			return t
		}
		turnIsTaken = turnIsTaken || t.needsTurn
	}
	return nil
}

func (t *task) needsWorker() bool { return !t.attended && !t.polled }

// schedule sees to it that the ready tasks are run. It follows every change to the tasks. A worker that takes
// one calls it again, so each ready task gets a goroutine, and a series of calls in turn needs only one.
func (q *Queue) schedule() {
	q.changed.Broadcast()
	if !q.starting && q.firstReady((*task).needsWorker) != nil {
		q.starting = true
		q.set.workers.Go(q.work)
	}
}

// work is the body of a worker. It takes the engine's lock itself.
func (q *Queue) work() {
	q.engine.Lock()
	q.starting = false
	for t := q.firstReady((*task).needsWorker); t != nil; t = q.firstReady((*task).needsWorker) {
		q.perform(t)
	}
	q.schedule()
	q.engine.Unlock()
}

// takeWhenReady blocks the caller of a task until it may run it.
func (q *Queue) takeWhenReady(t *task) {
	t.attended = true
	q.schedule()
	for q.firstReady(func(ready *task) bool { return ready == t }) == nil {
		q.changed.Wait()
	}
	q.take(t)
}

func (q *Queue) take(t *task) {
	t.state = running
	if !t.fence {
		if last := len(q.idle) - 1; last >= 0 {
			t.operation, q.idle = q.idle[last], q.idle[:last]
		} else {
			t.operation = q.newOperation()
		}
		o := t.operation
		o.task, o.number, o.hasTurn, o.polled = t, t.number, t.needsTurn, t.polled
	}
	q.schedule()
}

// perform runs a ready task that has no caller to return to, and lets go of the lock meanwhile. If an Op
// calls runtime.Goexit, the lock is released for good.
func (q *Queue) perform(t *task) {
	q.take(t)
	q.engine.Unlock()
	if t.fence {
		q.release()
		q.engine.Lock()
		q.end(t)
		return
	}
	var err error
	returned := false
	defer func() {
		value := recover() // Nobody else could, on a worker. So a panic becomes the request's error.
		if !returned {
			err = fmt.Errorf("%w: %w\n\n%s", revoke.ErrRevoked, unwindError(value), debug.Stack())
		}
		q.engine.Lock()
		q.complete(t, err)
		if !returned && value == nil {
			q.schedule()
			q.engine.Unlock()
		}
	}()
	err = t.operation.run(&t.call, nil)
	returned = true
}

func (q *Queue) complete(t *task, err error) {
	if err == errSuspended { //nolint:errorlint // it is never wrapped
		q.suspend(t)
		return
	}
	t.request.Complete(err)
	q.end(t)
}

// giveBack takes the operation from a task that no longer runs.
func (q *Queue) giveBack(t *task) {
	if t.operation != nil {
		q.idle, t.operation = append(q.idle, t.operation), nil
	}
}

// end counts a task as ended, once all before it are. It may let go of the lock meanwhile.
func (q *Queue) end(t *task) {
	q.giveBack(t)
	t.state = ended
	if t != q.first {
		t.needsTurn, t.attended, t.call = false, false, Call{}
		return
	}
	for t != nil && t.state == ended {
		q.ended.Add(1)
		q.first, *t = t.next, task{}
		taskPool.Put(t)
		t = q.first
	}
	if t != nil && t.state == running { // A revocation may have been waiting for the calls before this one.
		q.engine.Unlock()
		_ = q.state.Admit(q.oldest()) // The call meets the error in its own wait.
		q.engine.Lock()
	}
}
