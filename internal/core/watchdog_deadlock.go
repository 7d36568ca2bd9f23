package core

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/starling-mpi/starling/internal/bootstrap"
	"github.com/starling-mpi/starling/internal/debug/hang"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

// Finalize and a window's Free wait for all ranks, and are often deferred. On a rank that has failed they
// would hide its panic or its error for ever. So a call that only releases gives up, which fails the job
// and lets the rank go on to show the cause: after a grace during a panic, and otherwise in a deadlock.
//
// To find a deadlock, ranks form a binary tree. Once such a call has waited for long, each rank tells its
// parent when it and all below it become stuck, or cease to be. The root declares a deadlock when that has
// held for longer than a retraction takes to reach it.

const (
	// The grace lets all ranks arrive if the program recovers from the panic.
	panicGrace = 5 * time.Second
	// Nothing has recovered from a panic that Finalize itself was deferred by, and little can follow it.
	shortPanicGrace = 500 * time.Millisecond
	// A rank that has given up has this long to show the real cause, before the launcher is told.
	causeGrace   = time.Second
	confirmation = 2 * time.Second
)

var errGaveUp = errors.New("gave up")

// releases is a watchdog's record of the calls that only release, and its node of the tree.
type releases struct {
	releasing []*string // These name the calls under way.

	watching      bool
	stuckChildren [2]bool
	stuckSince    time.Time // It is zero unless the parent has been told that this subtree is stuck.
	declared      time.Time // It is zero until all ranks are known to be stuck.
}

// release marks a call that only releases, until end is called. Both take the engine's lock.
func (w *watchdog) release(call string, state hang.PanicState, grace time.Duration) (end func()) {
	w.engine.Lock()
	defer w.engine.Unlock()
	w.releasing = append(w.releasing, &call)
	var timer *time.Timer
	if state != hang.NoPanic {
		timer = time.AfterFunc(grace, func() {
			w.engine.Lock()
			defer w.engine.Unlock()
			if slices.Contains(w.releasing, &call) {
				w.giveUp(call, fmt.Sprintf("it was called during a panic, and the other ranks did not come within %v", grace))
			}
		})
	}
	return func() {
		w.engine.Lock()
		defer w.engine.Unlock()
		w.releasing = slices.DeleteFunc(w.releasing, func(other *string) bool { return other == &call })
		if timer != nil {
			timer.Stop()
		}
	}
}

func (w *watchdog) giveUp(call, why string) {
	if w.engine.Err() != nil {
		return
	}
	err := fmt.Errorf("%w: %s on rank %d %w, as %s", job.ErrMismatch, call, w.session.env.Rank(), errGaveUp, why)
	w.engine.Stop(err)
	conn := w.session.conn
	time.AfterFunc(causeGrace, func() { conn.Lost(bootstrap.NoRank, err) })
}

func (w *watchdog) watchForDeadlock(waits []job.Wait) {
	rank := w.session.env.Rank()
	if len(w.releasing) > 0 && time.Since(w.quietSince) >= stuckAfter/2 && slices.ContainsFunc(waits, isLong) {
		w.handleDeadlockMsg(rank, startWatching)
	}
	if !w.watching {
		return
	}
	stuck := w.stuck(waits) && !slices.Contains(w.stuckChildren[:len(w.children())], false)
	switch {
	case !stuck && !w.stuckSince.IsZero():
		w.stuckSince, w.declared = time.Time{}, time.Time{}
		w.tellParent(subtreeMoves)
	case !stuck:
	case w.stuckSince.IsZero():
		w.stuckSince = time.Now()
		w.tellParent(subtreeStuck)
	case w.declared.IsZero():
		if rank == 0 && time.Since(w.stuckSince) >= confirmation {
			w.handleDeadlockMsg(rank, deadlocked)
		}
	case len(w.releasing) > 0 && time.Since(w.declared) >= longWait: // By now the children have been told.
		w.giveUp(*w.releasing[0], "every rank waits in a call that no other rank will meet")
	}
}

func (w *watchdog) handleDeadlockMsg(from int, kind controlKind) {
	switch {
	case kind == subtreeStuck || kind == subtreeMoves:
		w.stuckChildren[(from-1)%2] = kind == subtreeStuck
	case kind == deadlocked && !w.stuckSince.IsZero():
		w.declared = time.Now()
		w.tellChildren(kind, from)
	case kind == startWatching && !w.watching:
		w.watching = true
		w.tellChildren(kind, from)
		if from >= w.session.env.Rank() {
			w.tellParent(kind)
		}
	}
}

func (w *watchdog) children() (ranks []int) {
	first := 2*w.session.env.Rank() + 1
	for child := first; child < min(first+2, w.session.env.Size()); child++ {
		ranks = append(ranks, child)
	}
	return ranks
}

func (w *watchdog) tellChildren(kind controlKind, except int) {
	for _, child := range w.children() {
		if child != except {
			w.send(child, controlMsg{Kind: kind})
		}
	}
}

func (w *watchdog) tellParent(kind controlKind) {
	if rank := w.session.env.Rank(); rank > 0 {
		w.send((rank-1)/2, controlMsg{Kind: kind})
	}
}

// checkCollectives has each collective that waits long look for a rank that disagrees about it.
func (w *watchdog) checkCollectives(waits []job.Wait) {
	for _, wait := range waits {
		call := wait.Awaited[0].Call
		if c := w.comm(call.Context); c != nil && isLong(wait) && isCollectiveStep(call) && pml.IsCollectiveTag(call.Tag) {
			c.queue.CheckUnreceived()
		}
	}
}
