// Package core is MPI without a language. Packages mpi, shmem and mpigob are thin over it: they add Go's types
// and the manual's words, and leave state, checks and protocols to it. Its calls take a [datatype.Buffer] or
// bytes, so an element's type need only be known at run time.
//
// A [Session] is one rank's membership of a job, and owns the engine and the components. A process is a rank of
// the world, and a [Group] is an ordered set of processes. A [Comm] is a local group, a remote group and a context.
// The context is the messaging layer's space for matching, and the communicator's collectives take their order
// from a queue of package coll. A [Request] is the handle of a non-blocking call, and a [Message] is one that a
// probe has claimed. A [Window] is memory on each rank of a communicator that all of them can access.
//
//	Session --- Comm --+-- Send, Recv, Probe ------------------------> pml.Context --+
//	   |         ^     +-- Run, Start ------------------> coll.Queue --------^       |
//	   |         |     +-- Derive, Agree --> agreement -------^                      +--> job.Driver
//	   +------ Window ---- Put, Get, Atomic, Lock --> mapped memory, or osc.Window --+
//	   +------ watchdog -- looks at the waits, and fails those that cannot end ------+
//
// # States
//
//	A Session:  joining --(Init returns)--> running --(Finalize)--> leaving --(all ranks have come)--> closed
//	A Comm:     usable --(Free)--> freed, or --(a rank leaves a collective half done)--> revoked --(Free)--> freed
//	A Request:  pending --(its component completes it)--> complete --(Wait)--> consumed
//	A Window:   open --(Free or Finalize)--> closed --(its calls and all ranks have finished)--> released
//
// The files join.go and leave.go hold a Session's steps in their order. When the engine stops, as it does if
// the job fails, all of these fail their calls with its error, whatever their state.
//
// # Errors
//
// A cause says what is wrong, and wraps a class such as [ErrArg]. Its final form is an [Error], which adds the
// rank, the call and the language's [Advice], and whose making aborts the job if errors are fatal. Calls return
// the final form unless they say that their error is a cause, which the language finishes with CallError.
//
// # Invariants
//
//   - The engine's one lock guards the communicators, the requests and the watchdog. A function whose name ends in
//     AndUnlock is entered with it. An error gets its final form without it.
//   - Arguments are checked here, once, so components can trust them.
//   - A call that makes something on all ranks succeeds on all or fails on all. A rank that cannot take part does
//     not return early, but brings its failure to the agreement; see package agreement.
//   - Each rank chooses the id of its own context, and senders stamp the receiver's. So ranks only exchange ids.
//   - A handle remembers the generation of its pooled job.Request, so a stale copy never touches a later operation.
//   - A language declares its types from these, as in "type Comm core.Comm", and its methods only convert and call.
//     They are inlined, so that a small message costs no call for the language.
package core
