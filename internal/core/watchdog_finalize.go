package core

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"time"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/internal/debug/hang"
	"github.com/starling-mpi/starling/job"
)

// A rank in Finalize is not dead: it serves its windows and finishes what it has started. But it starts
// nothing new, so a wait for that can never end. A rank that waits long for a peer subscribes to it, and
// the peer answers once it is in Finalize. So no rank hears from a peer that it has never waited for.

// finalizeFlags say what a rank in Finalize will do no more. They only ever gain bits.
type finalizeFlags uint8

const (
	noMessages finalizeFlags = 1 << iota
	noCollectives
	inPanic
)

// A sendID names a send in terms that its receiver understands.
type sendID struct {
	Comm        commID
	Source, Tag int32
}

type finalizeTracker struct {
	// These are about this rank.
	finalizing  *job.Wait // It is nil before Finalize.
	began       time.Time
	panicState  hang.PanicState
	served      bool // Another goroutine has waited for messages during Finalize, or may have.
	own         finalizeFlags
	refused     map[sendID]bool
	subscribers map[int]finalizeFlags // Each has been told this much.

	// These are about the peers that this rank has subscribed to.
	hasLostWaits   bool      // Some have failed, so later ones need not be long first.
	localOnlySince time.Time // Since then there has been a wait that only this rank can end.
	warned         bool
	peers          map[int]finalizeFlags
	pendingReplies map[*job.Request]*pendingReply
	freed          map[uint32]*Comm // These have been freed, but have a request that the program still tests or awaits.
}

// A pendingReply records that a peer has been asked whether it will receive a send.
type pendingReply struct {
	generation uint64 // It is that of the send's request.
	peer       int
	send       sendID
	refused    bool
}

// beginFinalize takes the engine's lock.
func (w *watchdog) beginFinalize(state hang.PanicState) {
	stack := make([]uintptr, 16)
	wait := &job.Wait{Awaited: []job.Awaited{{Call: job.Call{Name: "Finalize"}}}, Context: context.Background(), Stack: stack[:runtime.Callers(1, stack)]}
	w.engine.Lock()
	defer w.engine.Unlock()
	w.finalizing, w.began, w.panicState = wait, time.Now(), state
}

// withFinalize puts one wait for all of Finalize, whose last fence the engine knows nothing of, in the place
// of its steps.
func (w *watchdog) withFinalize(waits []job.Wait) []job.Wait {
	if w.finalizing == nil {
		return waits
	}
	w.finalizing.For = time.Since(w.began)
	waits = slices.DeleteFunc(waits, func(wait job.Wait) bool { return wait.Awaited[0].Call.Context == w.session.finalizeComm.label })
	return append(waits, *w.finalizing)
}

// announceFinalize tells the subscribers what has changed. A rank that is sure to be panicking keeps
// silent, as it is about to fail the job, and their errors must not come first.
func (w *watchdog) announceFinalize(waits []job.Wait) {
	if w.finalizing == nil || !isLong(*w.finalizing) || w.panicState == hang.Unrecovered {
		return
	}
	var messages, collectives bool
	for _, wait := range waits[:len(waits)-1] {
		if call := wait.Awaited[0].Call; isCollectiveStep(call) {
			collectives = true
		} else if call.Direction != job.NoPeer {
			// A goroutine that serves other ranks may go on during Finalize. A Done channel may be its, or nobody's.
			w.served, messages = true, messages || !wait.Watched
		}
	}
	for _, c := range w.session.comms {
		collectives = collectives || c != w.session.finalizeComm && !c.queue.Idle()
	}
	if len(w.subscribers) == 0 {
		return
	}
	if w.own&noMessages == 0 && !messages && !w.mayBeBetweenCalls() {
		w.own |= noMessages
	}
	if !collectives {
		w.own |= noCollectives
	}
	if w.panicState != hang.NoPanic {
		w.own |= inPanic
	}
	for peer, told := range w.subscribers {
		if told != w.own {
			w.subscribers[peer] = w.own
			w.send(peer, controlMsg{Kind: inFinalize, Flags: w.own})
		}
	}
}

// mayBeBetweenCalls reports whether a goroutine that is in no call now is likely to make another.
func (w *watchdog) mayBeBetweenCalls() bool {
	if w.served { // Any event since the sample may have ended the call that it found the goroutine in.
		return !w.allInCalls() || w.goroutines.activity != w.activity
	}
	return time.Since(w.quietSince) < longWait && !w.allInCalls()
}

// comm returns the communicator of a call, or nil if it has none or that has been revoked.
func (w *watchdog) comm(label uint32) *Comm {
	if c := cmp.Or(w.session.comms[label], w.freed[label]); c != nil && c.revoked == nil {
		return c
	}
	return nil
}

// forgetFreed keeps the freed communicators that somebody waits on, or is about to.
func (w *watchdog) forgetFreed(waits []job.Wait) {
	if len(w.freed) == 0 {
		return
	}
	awaited := map[uint32]bool{}
	for _, wait := range waits {
		for _, a := range wait.Awaited {
			awaited[a.Call.Context] = true
		}
	}
	maps.DeleteFunc(w.freed, func(label uint32, c *Comm) bool { return !awaited[label] && c.queue.Idle() })
}

func (w *watchdog) handleFinalizeMsg(from int, n controlMsg) {
	switch n.Kind {
	case subscribe:
		w.subscribers[from] = 0
	case inFinalize:
		w.peers[from] = n.Flags
	case isReceived:
		if w.refuse(n.Send) {
			w.send(from, controlMsg{Kind: notReceived, Send: n.Send})
		}
	case notReceived:
		for _, q := range w.pendingReplies {
			q.refused = q.refused || q.peer == from && q.send == n.Send
		}
	}
}

// refuse reports whether a send is unmatched. It claims the message, so that nothing can read the
// sender's buffer once that is in use again.
func (w *watchdog) refuse(send sendID) bool {
	for _, c := range w.session.comms {
		if c.id == send.Comm && w.engine.Err() == nil {
			for c.unwrapped.Probe(w.engine.NewRequest(), int(send.Source), int(send.Tag), true) {
				w.refused[send] = true
			}
		}
	}
	return w.refused[send]
}

// A lostStep is a wait inside a collective that a rank in Finalize has not called, nor therefore any later one.
type lostStep struct {
	job.Awaited
	queue  *coll.Queue
	cause  error
	blocks bool // A goroutine is blocked on that collective or a later one, and nothing else can end its wait.
}

// failLostWaits fails each blocked call whose operations all need a rank that is in Finalize.
func (w *watchdog) failLostWaits(waits []job.Wait) (failed bool) {
	var steps []*lostStep
	for _, wait := range waits {
		if a := wait.Awaited[0]; isCollectiveStep(a.Call) {
			if cause := w.whyLost(wait, a, waits); cause != nil {
				queue := w.comm(a.Call.Context).queue
				cause = fmt.Errorf("%w; a collective needs every rank to call it", cause)
				steps = append(steps, &lostStep{a, queue, cause, queue.HoldsUpCaller(a.Call.Tag)})
			}
		}
	}
	for _, wait := range waits {
		if wait.Watched || isCollectiveStep(wait.Awaited[0].Call) {
			continue
		}
		causes, heldBy := make([]error, len(wait.Awaited)), make([]*lostStep, len(wait.Awaited))
		for i, a := range wait.Awaited {
			causes[i] = w.whyLost(wait, a, waits)
			if j := slices.IndexFunc(steps, func(s *lostStep) bool { return s.queue.HoldsUp(s.Call.Tag, a.Request) }); j >= 0 {
				causes[i], heldBy[i] = steps[j].cause, steps[j]
			}
		}
		if slices.Contains(causes, nil) {
			continue
		}
		for i, a := range wait.Awaited {
			if heldBy[i] != nil {
				heldBy[i].blocks = true
			} else if w.fail(a, causes[i]) {
				failed = true
			}
		}
	}
	for _, step := range steps {
		if step.blocks && w.fail(step.Awaited, step.cause) {
			failed = true
		}
	}
	return failed
}

// fail leaves a receive alone if a message has matched it, and otherwise withdraws it, so that nothing
// writes to its buffer later.
func (w *watchdog) fail(a job.Awaited, cause error) bool {
	if a.Request.Completed() || w.engine.Err() != nil {
		return false
	}
	switch c, other := w.comm(a.Call.Context), w.engine.NewRequest(); {
	case a.Call.Direction == job.ToPeer:
		delete(w.pendingReplies, a.Request)
	case a.Posted && !c.context.Cancel(a.Request):
		return false
	case c != nil && !c.freed && !isCollectiveStep(a.Call) && c.context.Probe(other, a.Call.Peer, AnyTag, false):
		cause = fmt.Errorf("%w; a message with tag %d is there, and a Recv needs a send with its tag", cause, other.Tag)
	}
	a.Request.Abandon(cause)
	return true
}

// whyLost returns an error if only ranks that are in Finalize could end a call. It asks them if need be.
func (w *watchdog) whyLost(wait job.Wait, a job.Awaited, all []job.Wait) error {
	call := a.Call
	c := w.comm(call.Context)
	if call.Context == 0 && call.Peer == AnySource { // Any rank may store what WaitUntil waits for.
		c = w.session.world
	}
	if c == nil || call.Direction == job.NoPeer || hasDeadline(wait) {
		return nil
	}
	var cause error
	switch {
	case call.Peer == AnySource:
		cause = w.whyAllLost(wait, c)
	case isCollectiveStep(call):
		return w.whyPeerLost(wait, c.remote.processes[call.Peer], noCollectives)
	case c.remote.has(call.Peer):
		cause = w.whyPeerLost(wait, c.remote.processes[call.Peer], noMessages)
	}
	// Another goroutine of this rank could send to AnySource, or cancel the context.
	ends := wait.Context.Done()
	endsHere := call.Peer == AnySource || ends != nil && ends != w.engine.Context().Done()
	switch {
	case cause == nil || call.Direction == job.ToPeer && !w.isRefused(c, a):
		return nil
	case endsHere && !w.stuck(all):
		w.warnOfLocalOnlyWait(wait, call)
		return nil
	}
	return cause
}

// warnOfLocalOnlyWait tells the user, once, of a wait that only this rank's own goroutines can still end.
func (w *watchdog) warnOfLocalOnlyWait(wait job.Wait, call job.Call) {
	if w.localOnlySince.IsZero() {
		w.localOnlySince = time.Now()
	}
	after := 2 * hang.Notice.In(w.session.params)
	if !w.warned && after > 0 && min(wait.For, time.Since(w.localOnlySince)) >= after {
		w.warned = true
		w.session.env.Notice(fmt.Sprintf("rank %d waits in %s, but the ranks that it waits for have called Finalize: it hangs, unless"+
			" one of its own goroutines ends the wait (--mca %s 0 hides this notice)", w.session.env.Rank(), w.session.nameCall(call), hang.Notice.Name()))
	}
}

func (w *watchdog) whyPeerLost(wait job.Wait, peer int, needed finalizeFlags) error {
	known, subscribed := w.peers[peer]
	switch {
	case !subscribed && isLong(wait) && peer != w.session.env.Rank():
		w.peers[peer] = 0
		w.send(peer, controlMsg{Kind: subscribe})
	case known&needed != 0 && known&inPanic != 0:
		return fmt.Errorf("%w: rank %d has called Finalize during a panic", job.ErrPeerLost, peer)
	case known&needed != 0:
		return fmt.Errorf("%w: rank %d has called Finalize, so this wait can never end", job.ErrPeerLost, peer)
	}
	return nil
}

// whyAllLost subscribes to one member after the other, as one that is not in Finalize is enough to keep waiting.
func (w *watchdog) whyAllLost(wait job.Wait, c *Comm) (cause error) {
	for _, peer := range c.remote.processes {
		if peer == w.session.env.Rank() {
			continue
		}
		lost := w.whyPeerLost(wait, peer, noMessages)
		if lost == nil {
			return nil
		}
		cause = cmp.Or(cause, lost)
	}
	if c.remote.size() > 2 {
		return fmt.Errorf("%w: all other ranks have called Finalize, so this wait can never end", job.ErrPeerLost)
	}
	return cause
}

// isRefused asks the receiver, since a receive that it posted before Finalize may yet take the message.
func (w *watchdog) isRefused(c *Comm, send job.Awaited) bool {
	q := w.pendingReplies[send.Request]
	if q == nil || q.generation != send.Request.Generation() {
		q = &pendingReply{generation: send.Request.Generation(), peer: c.remote.processes[send.Call.Peer], send: sendID{c.id, int32(c.rank), int32(send.Call.Tag)}}
		w.pendingReplies[send.Request] = q
		w.send(q.peer, controlMsg{Kind: isReceived, Send: q.send})
	}
	return q.refused
}
