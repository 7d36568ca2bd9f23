package coll

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/starling-mpi/starling/internal/revoke"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

// A Queue runs a communicator's collectives one at a time, in the order of the calls. That is legal
// because any collective may synchronise, and it lets every algorithm be a blocking function.
//
// A blocking call runs on its caller's goroutine, when its turn comes. Non-blocking calls are run by
// one goroutine, which ends when none is left. The methods are safe for concurrent use, and must be
// called without the engine's lock.
type Queue struct {
	// Each call takes a ticket. One that finds the queue empty costs two atomic additions. While the engine
	// runs only collectives take one before Free, so all ranks number their collectives alike by it.
	issued, served atomic.Uint64

	set      *Set
	state    *revoke.State
	executor *rootComm

	// These belong to the call whose turn it is.
	comm     *Comm
	running  operation
	digester digester
	stage    stage
	released bool
	monitors []Monitor

	mu       sync.Mutex
	turn     sync.Cond // It is signalled when served changes.
	backlog  []task
	draining bool
}

// A task is a non-blocking call.
type task struct {
	ticket     uint64
	call       Call
	custom     func(*Comm) error
	request    *job.Request // It is nil for Free.
	generation uint64       // This tells the call from later ones that reuse the request.
}

// NewQueue returns the queue of a communicator whose context has been bound to these ranks. It
// involves no other rank and no component. The queue owns the context, and frees it.
func (s *Set) NewQueue(state *revoke.State, rank int, world []int) *Queue {
	q := &Queue{set: s, state: state, digester: digester{ranks: len(world)}}
	q.running.digester = &q.digester
	q.executor = s.newExecutor(state, rank, world, &q.running)
	q.comm = q.executor.Comm()
	q.turn.L = &q.mu
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queues[q] = struct{}{}
	return q
}

// Counts implements revoke.Progress.
func (q *Queue) Counts() (called, ended uint64) { return q.issued.Load(), q.served.Load() }

// Run runs a collective and returns its error. It keeps no pointer to call.
func (q *Queue) Run(call *Call) error { return q.serve(q.takeTicket(), call, nil) }

// Do runs f in turn, as a collective of the caller's own: all ranks call it at the same point. f
// may use everything that Comm has, but must not call q. The name is for reports.
func (q *Queue) Do(name string, f func(*Comm) error) error {
	return q.serve(q.takeTicket(), &Call{Kind: Custom, Name: name}, f)
}

// Start is Run without waiting: it completes r, a new Request, with the error. The caller may reuse
// call and its slices at once.
func (q *Queue) Start(r *job.Request, call *Call) {
	t := task{call: *call, request: r, generation: r.Generation()}
	t.call.Dsts, t.call.Srcs, t.call.Counts = slices.Clone(call.Dsts), slices.Clone(call.Srcs), slices.Clone(call.Counts)
	q.enqueue(t)
}

// Go is Do without waiting: it completes r, a new Request, with the error.
func (q *Queue) Go(r *job.Request, name string, f func(*Comm) error) {
	q.enqueue(task{call: Call{Kind: Custom, Name: name}, custom: f, request: r, generation: r.Generation()})
}

// CreateGroup runs f at once, outside the order of the queue, on a Comm whose rank i is the communicator's
// ranks[i]. Just those ranks call it, with a tag from 0 up that nothing else uses meanwhile.
func (q *Queue) CreateGroup(name string, ranks []int, tag int, f func(*Comm) error) error {
	return q.executor.CreateGroup(name, ranks, pml.MinCollectiveTag-1-tag, f)
}

// Free frees the communicator once the calls made so far have ended. It does not wait for
// them. Later calls fail with job.ErrClosed.
func (q *Queue) Free() {
	if served := q.served.Load(); !q.issued.CompareAndSwap(served, served+1) {
		q.enqueue(task{})
		return
	}
	q.release()
	q.endTurn()
}

// Flush returns once the calls made so far have ended, and so have let go of their buffers.
func (q *Queue) Flush() {
	q.await(q.takeTicket())
	q.endTurn()
}

// serve is the one place through which every collective passes.
func (q *Queue) serve(ticket uint64, call *Call, custom func(*Comm) error) error {
	if q.served.Load() != ticket {
		q.await(ticket)
	}
	returned := false
	defer func() {
		if returned {
			q.endTurn()
		} else { // The panic is recovered only to name it. Raised again before this returns, it keeps its stack.
			q.unwind(recover())
		}
	}()
	err := job.ErrClosed
	if !q.released {
		err = q.state.Admit(ticket + 1)
	}
	if err == nil {
		q.running.Name, q.running.Number, q.running.Tag = call.Name, ticket+1, q.digester.begin(ticket+1, call)
		if q.monitors != nil {
			defer q.after()
			err = q.before(call)
		}
		switch {
		case err != nil:
		case custom != nil:
			err = custom(q.comm)
		case call.Kind == Barrier: // A barrier has no buffers to stage.
			err = q.comm.Barrier()
		default:
			err = q.stage.run(q.comm, call)
		}
		err = q.executor.Finish(err)
	}
	returned = true
	return err
}

// unwind ends the turn of a call that has panicked with a value, or has called runtime.Goexit.
func (q *Queue) unwind(value any) {
	q.executor.Abandon(unwindError(value))
	q.endTurn()
	if value != nil {
		panic(value)
	}
}

const goexit = "the operation has called runtime.Goexit"

var errGoexit = fmt.Errorf("%w: %s", revoke.ErrRevoked, goexit)

// unwindError says why a call has not returned, given what recover has.
func unwindError(value any) error {
	if value == nil {
		return errors.New(goexit)
	}
	return fmt.Errorf("panic: %v", value)
}

func (q *Queue) takeTicket() uint64 { return q.issued.Add(1) - 1 }

func (q *Queue) await(ticket uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.served.Load() != ticket {
		q.turn.Wait()
	}
}

// endTurn lets the next call run. It counts before it looks for waiters, and a waiter takes its ticket before it
// looks at the count, so at least one of them sees the other.
func (q *Queue) endTurn() {
	if q.served.Add(1) != q.issued.Load() {
		q.mu.Lock()
		q.turn.Broadcast()
		q.mu.Unlock()
	}
}

func (q *Queue) enqueue(t task) {
	q.mu.Lock()
	defer q.mu.Unlock()
	t.ticket = q.takeTicket()
	q.backlog = append(q.backlog, t)
	if !q.draining {
		q.draining = true
		q.set.countDrainers(+1)
		go q.drain()
	}
}

func (q *Queue) drain() {
	drained := false
	defer func() {
		if drained {
			q.set.countDrainers(-1)
		} else { // An operation has called runtime.Goexit.
			go q.drain()
		}
	}()
	for !drained {
		q.mu.Lock()
		if drained = len(q.backlog) == 0; drained {
			q.draining = false
			q.mu.Unlock()
		} else {
			q.performNextAndUnlock()
		}
	}
}

// RunIfNext runs the call that will complete that generation of r, if it is the next and has not begun. A
// caller that is about to wait for r anyway thus saves two hand-overs between threads, which cost
// tens of microseconds.
func (q *Queue) RunIfNext(r *job.Request, generation uint64) {
	q.mu.Lock()
	if len(q.backlog) == 0 || q.backlog[0].request != r || q.backlog[0].generation != generation {
		q.mu.Unlock()
		return
	}
	q.performNextAndUnlock()
}

func (q *Queue) performNextAndUnlock() {
	t := q.backlog[0]
	q.backlog[0] = task{}
	if len(q.backlog) == 1 {
		q.backlog = q.backlog[:0] // This keeps its memory for the next call.
	} else {
		q.backlog = q.backlog[1:]
	}
	q.mu.Unlock()
	q.perform(&t)
}

func (q *Queue) perform(t *task) {
	if t.request == nil {
		q.await(t.ticket)
		q.release()
		q.endTurn()
		return
	}
	err := errGoexit // It stays if serve neither returns nor panics.
	defer func() {
		// No caller could recover a panic on this goroutine, so it becomes the request's error.
		if value := recover(); value != nil {
			err = fmt.Errorf("%w: %w\n\n%s", revoke.ErrRevoked, unwindError(value), debug.Stack())
		}
		q.set.engine.Lock()
		defer q.set.engine.Unlock()
		t.request.Complete(err)
	}()
	err = q.serve(t.ticket, &t.call, t.custom)
}

// release frees the communicator. It needs the turn.
func (q *Queue) release() {
	if q.released {
		return
	}
	q.released = true
	q.executor.Free()
	s := q.set
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.queues, q)
}
