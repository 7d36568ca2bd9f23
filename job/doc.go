// Package job is what a rank offers to its components: its place among the other ranks ([Env]), and the
// progress engine that drives them ([Engine]). Programs that only use MPI never import it.
//
// A [Request] is an operation in flight, which a component completes. A [Source] is the part of a component
// that has to be polled for that to happen, such as a transport. To arm a Source is to ask it to wake the
// engine at its next event, so that polling can stop. A waiter is a goroutine that is blocked until a Request
// completes. Each Engine also has one background goroutine. A [Driver] is the Engine with the methods that
// only its owner calls. A process is this rank or a peer, named by its index in the table of [Env].
//
// # Who polls
//
// A waiter that polls for itself sees its message soonest, as no goroutine has to be woken. But many that
// poll would fight for the lock, one that polls for ever wastes a core, and operations must advance while
// nobody waits. So at most one waiter, the poller, polls for all, and the background goroutine fills the gaps.
//
//	A waiter:
//
//	    enters --(nobody polls or wakes)--> polling --(its request completes)--> leaves
//	     |  ^                                  |                                   ^
//	     |  |                                  | (no event for a while)            |
//	     |  |                                  v                                   |
//	     +--|---------(otherwise)---------> parked --(unparked)--> waking --(request complete)
//	        |                                                        |
//	        +----------------(request not complete)------------------+
//
//	The background goroutine:
//
//	    standing by --(a tick with no poll, or called for)--> polling --(all idle)--> asleep
//	      ^    ^                                               |   ^                   | |
//	      |    +-----------(a waiter polls or wakes)-----------+   +----(an event)-----+ |
//	      +------------------------------(someone calls Lock)----------------------------+
//
// A parked waiter is blocked on a channel. It is unparked when its request completes, when the poller leaves
// and appoints it as successor, or when the engine stops, and is waking until it has the lock again. While any
// is waking, a new waiter parks at once and leaves the core to it. How the poller passes the time between
// polls, and how soon it parks, depends on whom the rank shares its core with ([Oversubscription]).
//
// While it stands by, the background goroutine checks once a tick that somebody has polled. That lets transfers
// overlap with computation. A tick is a millisecond, or four where processes share the cores or others have long
// done all the polling. The goroutine is called for at once by a poller that parks, and when a goroutine waits on a
// channel from [Driver.Done] while there is no poller. Asleep, it has armed every Source and waits for their file
// descriptors, so an idle rank uses no processor time.
//
// # Failures
//
// An error has one of three scopes:
//
//	scope         arises from                       fails                    is kept by
//	peer          its death                         what needs that peer     Engine.Lost
//	communicator  a collective that is half done    its calls                package revoke
//	engine        Abort, or a lost launcher         everything               Engine.Err
//
// Whoever notices a death calls [Env.Fail], which alone decides whether that ends the job. By default it does,
// and stops the engine. Otherwise the next poll has the messaging layer take what the peer had sent and fail
// the operations that need it, and then records the [Loss].
//
// # Invariants
//
//   - The engine's one lock guards all components and all Requests. Sources are polled and armed under it,
//     and never block.
//   - While anyone is parked, somebody is bound to poll. That is the poller, a waking waiter, which appoints
//     a successor before it leaves, or the background goroutine.
//   - Only the background goroutine arms and sleeps. A Source arms first and looks for work second, while its
//     peer publishes first and looks whether it is armed second, so at least one of them sees the other.
//   - Whoever calls [Engine.Lock] may give a Source work that it was not armed for, so that ends the sleep.
//   - Once the engine has stopped, no Source is polled again, and every wait for a Request that is not
//     complete fails with the same error.
//   - A loss is recorded once, between the polls of two Sources, and each Source is polled again before a sleep.
package job
