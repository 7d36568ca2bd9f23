// Package coll is the framework of collective operations, for those who write a component.
//
// A component opens one [Module] a rank, which makes a [Context] for each communicator that it can
// serve. A context implements the collectives that it is good at, one interface each, as short
// blocking functions over a [Comm]. Its calls, the non-blocking ones too, come to it one at a time and
// in order. It may decline any with [ErrSkip], and the next in priority is tried. The tuned component
// is always open and declines nothing, so every call is served.
//
// A component needs no more than that. [Set], [Queue], [Call] and [Monitor] are for Starling's core, and the
// rest of this page says how they run several collectives of a communicator at once.
//
// # Terms
//
//   - A call's number is its place among the communicator's collectives, and is the same on all ranks. The tag
//     of its messages has the number, so the messages of two calls never match each other.
//   - An operation is the state of a call that runs: its tag, transfers, scratch memory and error.
//   - A context is serial, unless its module is [Concurrent]. A communicator has one of each serial context, while
//     each operation has concurrent ones of its own.
//   - The turn is the right to use the serial contexts. A call needs it if one of them implements its collective.
//     It passes the turn on when it ends, or as soon as a concurrent context takes it.
//   - A worker is a goroutine that runs the non-blocking calls for which no caller waits.
//
// # States
//
// A blocking call that finds no other in flight runs at once, and takes no lock. Any other call is a task:
//
//	queued --(it is ready, and its caller or a worker takes it)--> running --> ended
//	   ^                                                              |
//	   +--------------(a polled call would have to wait)--------------+
//
// A task is ready when it is among the 32 oldest, and has the turn or does not need it. Whoever waits for a ready
// task runs it, since a hand-over to another goroutine costs tens of microseconds. For the same reason, a short call
// that a [Poller] takes is polled: it is attempted as it starts and in each Test, and gets a worker only if those stop.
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
