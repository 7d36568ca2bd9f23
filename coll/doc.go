// Package coll is the framework of collective operations, for those who write a component.
//
// A component opens one [Module] a rank, which makes a [Context] for each communicator that it can
// serve. A context implements the collectives that it is good at, one interface each, as short
// blocking functions over a [Comm]. Its calls, the non-blocking ones too, come to it one at a time and
// in order. It may decline any with [ErrSkip], and the next in priority is tried. The tuned component
// is always open and declines nothing, so every call is served.
//
// # Rules for every collective
//
// Arguments have been checked, and this rank's sizes fit together. An argument that only the root
// uses is empty elsewhere. Buffers do not overlap, except as the interface says, and one rank may be
// in place while another is not. src is never written, unless it is dst.
//
// Buffers have any layout, and ranks may use different ones, so cut only their packed streams: their bytes in
// order, without the gaps. Reductions get packed bytes and a kernel, which is the loop that applies the user's Op to
// them. Cut those at multiples of the kernel's Unit. Unless the kernel is commutative, the lower rank is the left
// operand. A result that several ranks get has the same bits on all, and on every run.
//
// A method that takes a call says so with [Comm.Announce]. It may return with transfers open on its own Comm, but not
// on a subset, and need not return the error that its Comm has recorded.
//
// A component needs no more than that. [Set], [Queue], [Call] and [Monitor] are for Starling's core, and the
// rest of this page says how they run several collectives of a communicator at once.
//
// # Terms
//
//   - A call's number is its place among the communicator's collectives, and is the same on all ranks. The tag
//     of its messages has the number, so the messages of two calls never match each other.
//   - A call's digest is a hash of its kind, root, Op and element type. The tag has that too, but it is not matched:
//     the receiver compares it with its own, and so finds ranks that disagree.
//   - An operation is the state of a call that runs: its tag, transfers, scratch memory and error.
//   - A context is serial, unless its module is [Concurrent]. A communicator has one of each serial context, while
//     each operation has concurrent ones of its own.
//   - The turn is the right to use the serial contexts. A call needs it if one of them implements its collective, or
//     if there is a Monitor. It passes the turn on when it ends, or as soon as a concurrent context takes it.
//   - A worker is a goroutine that runs the non-blocking calls which no caller has taken.
//   - The engine is the rank's [job.Engine], which polls for messages. It has one lock.
//
// # States
//
// A blocking call that finds no other in flight runs at once, and the queue takes no lock for it. Any other call
// is a task, but for a short non-blocking one that finds no other and need not wait:
//
//	queued --(it is ready, and its caller or a worker takes it)--> running --> ended
//	   ^                                                              |
//	   +--------------(a polled call would have to wait)--------------+
//
// A task is ready when it is among the 32 oldest, has the turn or does not need it, and is not behind a call
// that has run at once. Wait runs its own task if that is ready, since a hand-over to another goroutine costs tens of
// microseconds. For the same reason, a short call that a [Poller] takes is polled: it is attempted as it starts and
// in each Test, and gets a worker only if those stop.
//
// # Invariants
//
//   - Calls get the turn in the order of their numbers. Which context takes a call never depends on what else is
//     in flight, as that differs between ranks.
//   - The oldest call is always ready, and every ready task is bound to be run. So no call waits for a later one,
//     and a legal program never deadlocks.
//   - The engine's lock guards the tasks. An operation belongs to the goroutine that runs it, and others read it only
//     under that lock while it waits.
//
// To follow a call, read queue.go, operation.go, call.go and dispatch.go, and then the component that takes it.
package coll
